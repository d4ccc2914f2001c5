"""What a sheet says of its map: how it was tested, how to use it, and what it was made from."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from lsm_cloud.report.results import Results
from lsm_cloud.report.verdict import independent_test, later_verdict

TITLES = {
    "planning_zone": "Landslide susceptibility: zones for planning",
    "refined_zone": "Landslide susceptibility, raised by motion",
    "zone": "Landslide susceptibility",
    "reach": "Where landslide debris can reach",
    "activity": "Ground motion from radar",
}
ZONE_CAVEAT = (
    "The zones rank ground by how much it resembles the places where landslides were mapped. They "
    "do not say when a landslide will occur, or how large it will be. A low zone is not a safe one."
)
SITE_CAVEAT = "This map does not replace a survey of a site. Do not enlarge it."
MOST_SOURCES = 8


def shares(study: Results, shown: str) -> pd.DataFrame | None:
    """By zone, the share of the `land` and of the `landslides` that tested the map."""
    if shown not in ("zone", "planning_zone"):
        return None
    columns = {"area_share": "land", "landslide_share": "landslides"}
    # No landslides test the planning zones as drawn, so `method` gives those before painting.
    table = study.tables[f"{shown}s"].set_index("zone").filter(list(columns))
    return table.rename(columns=columns).dropna(axis=1)


def method(study: Results, shown: str) -> Iterator[str]:
    """How the map was made and tested."""
    contents, settings = study.contents, study.provenance["settings"]
    if score := contents.get("score"):
        yield (
            f"The model ({contents['model']['name']}) learnt from "
            f"{contents['samples']['landslides']:,} landslides and "
            f"{len(contents['model']['features'])} factors. On held-out ground {_auc(score)} "
            f"{later_verdict(score)}"
        ).rstrip()
    elif source := contents.get("transfer"):
        yield (
            f"The model is that of {source['study']}, version {source['version']}. On held-out "
            f"ground there {_auc(source['score'])}"
        )
        if test := independent_test(study):
            yield f"On {test['landslides']:,} landslides here {_auc(test)}"
    if shown == "planning_zone":
        rules = settings["planning"]
        said = [f"Patches under {rules['min_area']:,.0f} m² are merged with their neighbours."]
        zones = study.tables["planning_zones"]
        high = zones[zones["zone"] >= 4]
        if slid := high["generalised_landslide_share"].sum():
            said.append(
                f"Zones 4 and 5 then hold an estimated {slid:.0%} of the held-out landslides, on "
                f"{high['generalised_area_share'].sum():.0%} of the land."
            )
        if rules["reach"]:
            said.append("Ground that debris can reach is then raised to the zone of its source.")
        if rules["landslides"] and contents.get("landslides"):
            said.append("Mapped landslides are put in the highest zone, and not counted as a test.")
        if "planning_overrides" in study.tables:
            count = len(study.tables["planning_overrides"])
            said.append(f"The report gives the reason for each override by a geologist ({count}).")
        yield " ".join(said)


def _auc(score: Mapping[str, Any]) -> str:
    return (
        f"its AUC is {score['auc']:.2f} (95% interval {score['auc_low']:.2f} to "
        f"{score['auc_high']:.2f}); slope alone gives {score['slope_only_auc']:.2f}, a guess 0.5."
    )


def caveat(study: Results, shown: str) -> str:
    maps = study.contents["maps"]
    said = [ZONE_CAVEAT] if "zone" in maps else []
    if "reach" not in maps:
        said.append("How far debris can run is not shown.")
    if shown in ("reach", "activity"):
        said.append("Ground that is not marked is not shown to be safe.")
    return " ".join([*said, SITE_CAVEAT])


def survey(study: Results, drawn: bool) -> str:
    """What is known of where landslides were looked for, if no boundary is `drawn`."""
    given = study.provenance["settings"].get("inventory")
    if drawn or not given:
        return ""
    if isinstance(given.get("surveyed"), Mapping):
        return "Only part was surveyed. To draw its boundary, run the study again."
    if given.get("surveyed"):
        return "All of the mapped ground was surveyed for landslides."
    return "No surveyed boundary was given, so all of the mapped ground is taken as surveyed."


def sources(study: Results) -> Iterator[str]:
    """Each kind of input, with the names of its files."""
    settings = study.provenance["settings"]
    yield f"Heights: {_file(settings['dem'])}, on cells of {study.grid.resolution:.4g} m."
    if given := settings.get("inventory"):
        names = [own.get("source") or given.get("source") or _file(own) for own in given["path"]]
        yield f"Landslides: {_some(names)}."
    if layers := settings["layers"]:
        named = [f"{name.replace('_', ' ')} ({_file(own)})" for name, own in layers.items()]
        yield f"Layers: {_some(named)}."
    if tracks := study.contents.get("deformation", {}).get("tracks"):
        dated = [n + f" (to {own['newest']})" * bool(own["newest"]) for n, own in tracks.items()]
        yield f"Radar: {_some(dated)}."
    if isinstance(drawn := settings.get("runout", {}).get("sources"), Mapping):
        yield f"Sources of debris: {_file(drawn)}."


def _file(given: Mapping[str, Any]) -> str:
    return given.get("collection") or given.get("path") or given.get("stac", "")


def _some(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    more = len(names) - MOST_SOURCES
    return ", ".join(names[:MOST_SOURCES]) + f" and {more} more" * (more > 0)
