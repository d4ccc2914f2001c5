"""Find the rasters that a STAC API or static catalogue has for an area."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

import pystac
from pystac_client import Client, ItemSearch
from pystac_client.exceptions import APIError
from pystac_client.stac_api_io import StacApiIO

from lsm_cloud.errors import InputError, PassingError
from lsm_cloud.io import files, formats, signing

# Copernicus covers all land with 26,450 items.
MOST_ITEMS = 50_000
AZURE_BLOBS = ".blob.core.windows.net"
_MALFORMED = pystac.STACError, pystac.STACTypeError, ValueError, KeyError, TypeError
Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Asset:
    """A raster file, and what its item says that the file itself may not."""

    href: str
    stated: Mapping[str, Any]
    """Any of `scale`, `offset`, `nodata`, `unit` and `legend`."""


def _halves(box: Box) -> list[Box]:
    """A box whose longitudes may pass 180°, as one or two that do not."""
    west, south, east, north = box
    south, north = max(south, -90), min(north, 90)
    shifted = [(max(west + turn, -180), min(east + turn, 180)) for turn in (-360, 0, 360)]
    return [(left, south, right, north) for left, right in shifted if left < right]


def _touches(bbox: list[float] | None, box: Box) -> bool:
    if not bbox:
        return True
    (west, south), (east, north) = bbox[:2], bbox[len(bbox) // 2 :][:2]
    return any(
        a[0] <= b[2] and a[2] >= b[0] and a[1] <= b[3] and a[3] >= b[1]
        for a in _halves((west, south, east + 360 * (east < west), north))
        for b in _halves(box)
    )


def _walk(node: Any, collection: str | None, seen: set[str]) -> Iterator[pystac.Item]:
    """The items of a static catalogue, without opening those of other collections."""
    if isinstance(node, pystac.Item):
        yield node
    elif node.get_self_href() not in seen:
        seen.add(node.get_self_href())
        collection = None if node.id == collection else collection
        if collection is None:
            yield from node.get_items()
        elif not isinstance(node, pystac.Collection):
            yield from (item for item in node.get_items() if item.collection_id == collection)
        for child in node.get_children():
            yield from _walk(child, collection, seen)


def _items(address: str, collection: str | None, when: str | None, box: Box) -> Iterable[Any]:
    io = StacApiIO(max_retries=files.retry_policy(), timeout=60)
    root = io.read_json(address)
    if root.get("type") == "Collection":
        # An API's collection lists no items of its own; the API's root searches them.
        links = {link["rel"]: link["href"] for link in root.get("links", [])}
        if "items" in links and "root" in links:
            return _items(links["root"], root["id"], when, box)
    if any("item-search" in name for name in root.get("conformsTo", [])):
        client = Client.open(address, stac_io=io)
        wanted = [collection] if collection else None
        searches = [
            client.search(method="GET", collections=wanted, bbox=b, datetime=when)
            for b in _halves(box)
        ]
        return (item for search in searches for item in search.items())
    node = type(pystac.read_dict(root)).from_file(address, _StaticIO(io))
    # The client's own reading of "2021" or "2020-06/2021", so that both kinds agree.
    limits = ItemSearch("", datetime=when).get_parameters().get("datetime", "../..").split("/")
    return (
        item
        for item in _walk(node, collection, set())
        if _touches(item.bbox, box) and _within(item, limits[0], limits[-1])
    )


class _StaticIO(pystac.stac_io.DefaultStacIO):
    """A reader of static catalogues that has the API client's retries."""

    def __init__(self, io: StacApiIO) -> None:
        super().__init__()
        self.io = io

    def read_text_from_href(self, href: str) -> str:
        return self.io.read_text(href)


def _period(item: pystac.Item) -> tuple[Any, Any]:
    common = item.common_metadata
    return common.start_datetime or item.datetime, common.end_datetime or item.datetime


def _within(item: pystac.Item, first: str, last: str) -> bool:
    start, end = _period(item)
    parse = pystac.utils.str_to_datetime
    return (first == ".." or end >= parse(first)) and (last == ".." or start <= parse(last))


def _asset(item: pystac.Item, key: str | None, shown: str) -> Asset:
    rasters = [
        name
        for name, asset in item.assets.items()
        if "tiff" in (asset.media_type or "")
        or files.suffix(asset.href) in formats.RASTERS - formats.PICTURES
    ]
    data = [name for name in rasters if "data" in (item.assets[name].roles or ())] or rasters
    if key not in item.assets if key else len(data) != 1:
        raise InputError(
            f"The item {item.id} of {shown} has the assets {', '.join(item.assets) or '(none)'}. "
            "Name the one to read with the key `asset`."
        )
    asset = item.assets[key or data[0]]
    given = asset.extra_fields
    band = {**given, **(given.get("raster:bands") or given.get("bands") or [{}])[0]}
    band = {name.removeprefix("raster:"): value for name, value in band.items()}
    stated = {name: band[name] for name in ("scale", "offset", "nodata", "unit") if name in band}
    if classes := band.get("classification:classes"):
        stated["legend"] = {
            entry["value"]: entry.get("title") or entry.get("description") or entry.get("name")
            for entry in classes
        }
    return Asset(asset.get_absolute_href() or asset.href, stated)


def search(
    address: str,
    collection: str | None,
    asset: str | None,
    when: str | None,
    box: Box,
    locate: Callable[[str], str] = str,
) -> list[Asset]:
    """The assets that touch a box in degrees, newest first: where they overlap, the first wins."""
    items = find_items(address, collection, when, box)
    assets = [_asset(item, asset, files.unsigned(address)) for item in items]
    found = locations([each.href for each in assets], locate)
    return [replace(each, href=href) for each, href in zip(assets, found, strict=True)]


def locations(hrefs: list[str], locate: Callable[[str], str]) -> list[str]:
    """Where assets are read: in S3 as `locate` says, and in a private Azure container signed."""
    containers = [_azure_container(href) for href in hrefs]
    examples = dict(zip(containers, hrefs, strict=True))
    private = {name for name, href in examples.items() if name and _is_refused(href)}
    return [
        href.replace("://", signing.MARK, 1) if name in private else locate(href)
        for name, href in zip(containers, hrefs, strict=True)
    ]


def _azure_container(href: str) -> tuple[str, str] | None:
    """The account and container of an unsigned address in Azure's blob storage."""
    url = urlsplit(href)
    if files.on_the_web(href) and url.netloc.endswith(AZURE_BLOBS) and not url.query:
        return url.netloc, url.path.lstrip("/").partition("/")[0]
    return None


def _is_refused(href: str) -> bool:
    """Whether a request is refused at all. Azure may hide a private container behind a 404."""
    try:
        with files.opened(href):
            return False
    except PassingError:
        raise
    except InputError:
        return True


def find_items(
    address: str, collection: str | None, when: str | None, box: Box
) -> list[pystac.Item]:
    """The items that touch a box in degrees, newest first."""
    shown = files.unsigned(address)
    try:
        found = list(islice(_items(address, collection, when, box), MOST_ITEMS + 1))
    except (APIError, OSError, *_MALFORMED) as error:
        cause = " ".join(str(error.__cause__ or error).split())[:300]
        kind = files.ServerBusyError if files.server_failed(error) else InputError
        raise kind(
            files.unsigned(f"Cannot search the STAC catalogue {shown}: {cause}. ")
            + "Check the keys `stac`, `collection` and `datetime`."
        ) from None
    if not found or len(found) > MOST_ITEMS:
        raise InputError(
            f"The STAC catalogue {shown} has {f'over {MOST_ITEMS:,}' if found else 'no'} items "
            f"{f'of the collection {collection!r} ' if collection else ''}for longitude "
            f"{box[0]:.3f} to {box[2]:.3f}, latitude {box[1]:.3f} to {box[3]:.3f}. "
            "Check the keys `collection` and `datetime`, and the boundary."
        )
    collections = sorted({item.collection_id for item in found if item.collection_id})
    if not collection and len(collections) > 1:
        raise InputError(
            f"The STAC catalogue {shown} has several collections here ({', '.join(collections)}). "
            "Choose one with the key `collection`."
        )
    items = sorted({item.id: item for item in found}.values(), key=lambda item: item.id)
    items.sort(key=lambda item: _period(item)[1], reverse=True)
    return items
