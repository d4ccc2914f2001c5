"""Put the files that only the client has into the store, once, for the workers to read."""

from __future__ import annotations

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path
from xml.etree import ElementTree

from lsm_cloud.inputs import files
from lsm_cloud.pipeline.job import Job
from lsm_cloud.store import Artefact
from lsm_cloud.tiles.cluster import ask_workers

FILES_AT_ONCE = 8


def send(job: Job, locations: set[str]) -> dict[str, str]:
    """The address of a stored copy of each file or folder that some worker does not have."""
    own = sorted(location for location in locations if not files.remote(location))
    if not own:
        return {}
    here = _as_seen(own)
    theirs = ask_workers(job.runner.client, partial(_as_seen, own)).values()
    missing = [
        location
        for location in own
        if not theirs or any(seen[location] != here[location] for seen in theirs)
    ]

    def identify(location: str) -> str:
        job.runner.go_on()
        return files.identify([location], job.store)

    def upload(location: str, copy: Artefact) -> None:
        job.runner.go_on()
        copy.ensure(partial(_copy, location, "files"))

    with ThreadPoolExecutor(FILES_AT_ONCE) as pool:
        contents = pool.map(identify, missing)
        copies = {
            location: job.artefact("sent", content, files.name(location))
            for location, content in zip(missing, contents, strict=True)
        }
        # Equal files in two folders make one copy.
        distinct = {copy: location for location, copy in copies.items()}
        new = [copy for copy in distinct if not copy.done]
        sent = pool.map(upload, map(distinct.get, new), new)
        for done, _ in enumerate(chain(new[:1], sent)):
            job.runner.progress("sending files", done, len(new))
    return {
        location: job.store.address(copy.name(f"files/{files.name(location)}"))
        for location, copy in copies.items()
    }


def _as_seen(locations: Sequence[str]) -> dict[str, tuple[int, int] | None]:
    """Each file's size and time, or None where this process cannot read it."""
    seen: dict[str, tuple[int, int] | None] = dict.fromkeys(locations)
    for location in locations:
        path = files.filesystem(location)[1]
        if os.access(path, os.R_OK):
            stat = Path(path).stat()
            seen[location] = stat.st_size, stat.st_mtime_ns
    return seen


def _copy(location: str, folder: str, copy: Artefact) -> None:
    """Store a file with its side files, or a whole folder. A VRT takes its sources along."""
    path = Path(files.filesystem(location)[1])
    if files.suffix(location) != ".vrt":
        for member in map(Path, files.members([location])):
            name = member.relative_to(path.parent).as_posix()
            copy.store.upload(member, copy.name(f"{folder}/{name}"))
        return
    mosaic = ElementTree.parse(path).getroot()
    nodes = [*mosaic.iter("SourceFilename"), *mosaic.iter("SourceDataset")]
    numbers: dict[Path, int] = {}
    for node in nodes:
        start = path.parent if node.get("relativeToVRT") == "1" else Path()
        if (source := start / (node.text or "")).exists():
            node.text = f"{numbers.setdefault(source, len(numbers))}/{source.name}"
            node.set("relativeToVRT", "1")
    for source, number in numbers.items():
        _copy(str(source), f"{folder}/{number}", copy)
    copy.write(f"{folder}/{path.name}", ElementTree.tostring(mosaic))
