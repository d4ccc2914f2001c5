"""All that the viewer's page may ask for, by name. A server, a folder and a report share it."""

import math
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from itertools import islice
from typing import Any, Self

import numpy as np

from lsm_cloud.geo import crs
from lsm_cloud.geo.grid import Window
from lsm_cloud.mapper import on_threads
from lsm_cloud.report import pictures, shading
from lsm_cloud.report.results import Results
from lsm_cloud.store import fingerprint
from lsm_cloud.store.versions import read_manifest
from lsm_cloud.viewer import places, tiles
from lsm_cloud.viewer.layers import Layer, pictured, reason_layers, study_layers, version_layers
from lsm_cloud.viewer.reasons import Reasons
from lsm_cloud.viewer.tiles import Tile

# Raise it when a name comes to stand for other data, so that no page is given an older folder's.
FORMAT = 2
# Above this level a served tile comes from the report's picture, however coarse that is.
LAST_LEVEL_READ = 3
# The slopes' histories are dealt out to this many files.
HISTORY_FILES, MOST_HISTORIES_IN_A_PAGE = 16, 200
LISTED = ("name", "title", "role", "version", "zero", "farthest", "usual")
NUMBER = "(0|[1-9][0-9]{0,8})"
TILE_NAME = re.compile(f"{NUMBER}/(?:about|(exact|{NUMBER})/{NUMBER}_{NUMBER})")
CELL_NAME = re.compile(f"why/{NUMBER}_{NUMBER}")


@dataclass(frozen=True, eq=False)
class Atlas:
    """A version's layers and lists, as JSON.

    The names are `places`, `landslides`, `slopes`, `history/<part>`, `why/<row>_<col>`, and for a
    layer `<layer>/about`, `<layer>/<level>/<row>_<col>` and `<layer>/exact/<row>_<col>`. Layers
    go by their number, so no name that a user chose becomes part of a path.
    """

    study: Results
    layers: Sequence[Layer]
    most: int | None = None
    """The longest that a list may be."""
    explain: Callable[[int, int], Any] | None = None
    """Asks the model for the reasons at a cell, in place of the layers that estimate them."""
    _thinned: dict[Layer, Layer | None] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @classmethod
    def of(cls, study: Results, others: Iterable[int] = (), live: bool = False) -> Self:
        """Gather a version's layers, and those that compare it with some other versions.

        A `live` atlas is a server's, which can ask the model about a cell.
        """
        reasons = Reasons.of(study)
        explain = reasons.explainer() if live and reasons else None
        layers = [*study_layers(study), *reason_layers(None if explain else reasons)]
        for manifest in study.store.each(lambda own: read_manifest(study.store, own), list(others)):
            layers += version_layers(study, manifest["version"], manifest["contents"])
        return cls(study, layers, explain=explain)

    @cached_property
    def folder(self) -> str:
        """The folder of the data, whose name changes with what it holds."""
        names = [layer.name for layer in self.layers]
        return f"data-{fingerprint(FORMAT, self.study.contents, names)[:12]}"

    def index(self) -> dict[str, Any]:
        """Describe the map, without reading any of it."""
        grid = self.study.grid
        return {
            "bounds": grid.bounds(grid.extent),
            "cell": grid.resolution,
            "crs": crs.describe(grid.crs),
            "globe": places.globe(grid),
            "side": tiles.SIDE,
            "landslides": "inventory" in self.study.contents or "samples" in self.study.tables,
            "historyFiles": HISTORY_FILES,
            "explains": bool(self.explain),
            "shading": shading.CONSTANTS,
            "layers": [
                {
                    **{key: getattr(layer, key) for key in LISTED},
                    "id": number,
                    "bounds": layer.grid.bounds(layer.grid.extent),
                    "cell": layer.grid.resolution,
                    "top": tiles.top_level(layer),
                }
                for number, layer in enumerate(self.layers)
            ],
        }

    def find(self, name: str) -> Callable[[], Any] | None:
        """Find how to make one thing, or None for a name that the page would never ask for."""
        if self.explain and (found := CELL_NAME.fullmatch(name)):
            (down, across), whole = map(int, found.groups()), self.study.grid.extent
            cell = Window(whole.row + down, whole.col + across, 1, 1)
            return partial(self.explain, cell.row, cell.col) if cell.clip(whole).cells else None
        if not (found := TILE_NAME.fullmatch(name)):
            return self._lists.get(name)
        number, kind, level, row, col = found.groups()
        if int(number) >= len(self.layers):
            return None
        layer = self.layers[int(number)]
        if not kind:
            return partial(self._about, layer)
        tile, extent = Tile(int(level or 0), int(row), int(col)), layer.grid.extent
        if tile.level > tiles.top_level(layer) or not tile.window(extent).clip(extent).cells:
            return None
        if kind != "exact":
            return lambda: tiles.encode(self._classes(layer, tile))
        return (lambda: tiles.encode(layer.read(tile.window(extent)))) if layer.measured else None

    def prepare(self) -> None:
        """Make what each first view needs, and whose work grows with the study."""
        for name in ("slopes", "landslides"):
            self._lists[name]()

    def give_all(self, keep: Callable[[str, Any], None]) -> None:
        """Make everything, and hand each part to `keep` by name, on several threads."""

        def give_layer(number: int) -> None:
            layer, names = self.layers[number], []

            def keep_tile(name: str, values: np.ndarray) -> None:
                names.append(name)
                keep(f"{number}/{name}", tiles.encode(values))

            for tile in tiles.tiles_at(layer, tiles.top_level(layer)):
                tiles.build(layer, tile, keep_tile)
            # With the list, a page can tell a file that was lost from ground with no data.
            keep(f"{number}/about", self._about(layer) | {"tiles": names})

        list(on_threads(give_layer, range(len(self.layers))))
        for name, make in self._lists.items():
            keep(name, make())

    @cached_property
    def _lists(self) -> dict[str, Callable[[], Any]]:
        def listed(items: Callable[[Results], Iterator[Any]]) -> dict[str, Any]:
            found = items(self.study)
            return {"items": list(islice(found, self.most)), "more": next(found, None) is not None}

        histories = {f"history/{n}": partial(self._history, n) for n in range(HISTORY_FILES)}
        return histories | {
            "places": lambda: listed(places.named_places),
            "slopes": cache(lambda: listed(places.moving_slopes)),
            "landslides": cache(lambda: places.landslide_dots(self.study)),
        }

    @cached_property
    def _histories(self) -> list[dict[str, Any]]:
        return places.histories(self.study, self.most and MOST_HISTORIES_IN_A_PAGE)

    def _history(self, part: int) -> list[Any]:
        return self._histories[part::HISTORY_FILES]

    def _about(self, layer: Layer) -> dict[str, Any]:
        if not (palette := layer.palette()):
            return {"labels": list(map(str, layer.names()))}
        return {
            "colours": list(palette.colours),
            "labels": list(palette.labels),
            "ordered": palette.ordered,
            "exact": layer.measured,
            "effects": [None if math.isnan(effect) else effect for effect in layer.effects],
        }

    def _classes(self, layer: Layer, tile: Tile) -> np.ndarray | None:
        if tile.level and (thinned := self._picture(layer)):
            step = thinned.grid.resolution / layer.grid.resolution
            if 2 << tile.level > step or tile.level > LAST_LEVEL_READ:
                return tiles.from_picture(layer, thinned, tile)
        return tiles.build(layer, tile)

    def _picture(self, layer: Layer) -> Layer | None:
        """Give the layer as the report has it, unless that was drawn in other classes."""
        with self._lock:
            if layer.picture and layer not in self._thinned:
                thinned = pictured(layer, pictures.stored_picture(layer.picture))
                ours, its = (
                    own and list(own.labels) for own in (layer.palette(), thinned.palette())
                )
                self._thinned[layer] = thinned if ours == its else None
            return self._thinned.get(layer)
