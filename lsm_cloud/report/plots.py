"""A study's figures, one call each. The page, notebooks and `lsm export` all draw with these."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import cycle
from typing import TYPE_CHECKING

from lsm_cloud.errors import InputError, LsmError, unknown
from lsm_cloud.insar.lattice import Lattice
from lsm_cloud.report import pictures
from lsm_cloud.report.charts import Axis, Series, bars, intervals, lines, triangle
from lsm_cloud.report.maps import Marks, candidate_marks, landslide_marks, map_figure
from lsm_cloud.report.pictures import RELIEF, Picture
from lsm_cloud.report.style import BLUE, BLUE_TO_RED, DISTINCT, FAINT, INK, RED, SKY, blend
from lsm_cloud.report.svg import Figure, sheet
from lsm_cloud.report.verdict import shows_skill
from lsm_cloud.store import Artefact

if TYPE_CHECKING:
    import pandas as pd

    from lsm_cloud.study import Study

RANKINGS = {
    "frequency_ratio": "Frequency ratio",
    "index_of_entropy": "Index of entropy",
    "value_entropy": "Value entropy",
    "weights_of_evidence": "Weights of evidence",
    "relieff": "Relief-F",
    "kappa": "Kappa",
}
# Each chart, and the table without which a study has none.
CHARTS = {
    "zones": "zones",
    "roc": "roc",
    "rates": "rates",
    "reliability": "reliability",
    "scores": "splits",
    "importance": "importance",
    "response": "response",
    "classes": "classes",
    "correlation": "correlation",
    "factor_sets": "factor_sets",
    "core": "core_sizes",
}
MOST_BARS, MOST_FACTORS, MOST_RESPONSES = 14, 60, 9
PANEL = 304
BASELINE = "slope only"
CHANCE = Series([0, 1], [0, 1], FAINT, dashed=True)


def _share(title: str) -> Axis:
    return Axis(title, (0, 1), ".0%")


class Plots:
    """`study.plot`: each method gives a `Figure`, which shows itself and has `save`."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._read: dict[str, pd.DataFrame] = {}

    def table(self, name: str) -> pd.DataFrame:
        """A table of the study, read once."""
        if name not in self._study.tables:
            raise LsmError(
                f"The study has no table '{name}' to draw: its run stopped at an earlier stage, "
                "or its settings do not ask for one."
            )
        if name not in self._read:
            self._read[name] = self._study.tables[name]
        return self._read[name]

    @cached_property
    def pictures(self) -> dict[str, Picture]:
        """The images at hand: at first the report's, which spare reading a country again."""
        store, keys = self._study.store, self._study.contents.get("report", {}).get("images", {})
        return {name: pictures.stored_picture(Artefact(store, key)) for name, key in keys.items()}

    @cached_property
    def marks(self) -> dict[str, Marks]:
        study, found = self._study, {}
        if "samples" in study.tables:
            found["landslides"] = landslide_marks(study.grid, self.table("samples"))
        if "candidates" in study.tables and len(study.candidates):
            found["candidates"] = candidate_marks(study.grid, study.candidates)
        return found

    def map(
        self, name: str = "zone", landslides: bool = True, candidates: bool = True, side: int = 600
    ) -> Figure:
        """Any map or factor, `downslope` or `velocity_<track>`, in a frame `side` pixels wide."""
        from pyproj import CRS

        study, layers = self._study, pictures.layers_of(self._study)
        if name not in layers or name == RELIEF:
            raise InputError(unknown("map or factor", name, [n for n in layers if n != RELIEF]))
        if missing := {n: layers[n] for n in (name, RELIEF) if n not in self.pictures}:
            self.pictures.update(pictures.draw(missing))
        layer, picture = layers[name], self.pictures[name]
        own = layer.raster.grid
        if isinstance(own, Lattice):
            return map_figure(own, layer.window, picture, None, [], side, [CRS(own.crs).name])
        wanted = {"landslides": landslides, "candidates": candidates}
        marks = [mark for kind, mark in self.marks.items() if wanted[kind]]
        notes = [CRS(own.crs).name]
        score = study.contents.get("score")
        if name in study.contents["maps"] and score and not shows_skill(score):
            notes.append("This model shows no skill. Do not use this map.")
        grid = study.grid
        return map_figure(grid, grid.extent, picture, self.pictures[RELIEF], marks, side, notes)

    def zones(self) -> Figure:
        """Each zone's share of the land, and of the held-out landslides."""
        zones = self.table("zones")
        labels = [f"{name}: {part}" for name in zones["name"] for part in ("land", "landslides")]
        shares = zones[["area_share", "landslide_share"]].to_numpy().ravel()
        return bars("What each zone holds", labels, shares, [SKY, RED] * len(zones), ".1%", 480)

    def roc(self) -> Figure:
        """The best models' ROC curves on held-out blocks, as the mean over folds."""
        aucs = self.table("folds").groupby("model")["auc"].mean()
        hues = (hue for hue in DISTINCT if hue != "#f0e442")
        colours = {**dict(zip(self.table("scores")["model"], hues, strict=False)), BASELINE: FAINT}
        series = [
            Series(
                c["false_positive_rate"],
                c["true_positive_rate"],
                colours[n],
                f"{n}, AUC {aucs[n]:.3f}",
            )
            for n, c in self.table("roc").groupby("model", sort=False)
            if n in colours
        ]
        axes = _share("Other ground flagged"), _share("Held-out landslides flagged")
        return lines("ROC curves", [CHANCE, *series], *axes)

    def rates(self) -> Figure:
        """The share of landslide ground that the highest-scoring land holds."""
        rates = self.table("rates")
        series = [
            Series(rates["area_share"], rates["prediction_rate"], BLUE, "held out (prediction)"),
            Series(rates["area_share"], rates["success_rate"], RED, "learnt (success)"),
        ]
        axes = _share("Surveyed land, highest score first"), _share("Landslide ground")
        return lines("Rate curves", [CHANCE, *series], *axes)

    def reliability(self) -> Figure:
        """The calibrated probability against the share of held-out ground that slid."""
        bins = self.table("reliability")
        top = 105 * bins[["predicted", "observed"]].max(axis=None)
        found = Series(100 * bins["predicted"], 100 * bins["observed"], BLUE, dots=True)
        x, y = (
            Axis(f"{side} landslide ground (%)", (0, top)) for side in ("Predicted", "Observed")
        )
        return lines("Reliability", [Series([0, top], [0, top], FAINT, dashed=True), found], x, y)

    def scores(self, split: str | None = "blocks") -> Figure:
        """Each model's AUC and its 95% interval under one split, or with None under all."""
        rows = self.table("splits")
        if split and split not in (known := list(rows["split"].unique())):
            raise InputError(unknown("split", split, known))
        rows = rows[rows["split"] == split].sort_values("auc", ascending=False) if split else rows
        labels = rows["model"] if split else rows["model"] + ", " + rows["split"]
        spans = rows[["auc", "auc_low", "auc_high"]].to_numpy(float)
        return intervals("AUC by model", list(labels), spans, Axis("AUC, with its 95% interval"))

    def _losses(self) -> pd.DataFrame:
        losses = self.table("importance")
        return losses[losses["model"] == self._study.contents["model"]["name"]]

    def importance(self) -> Figure:
        """The AUC that the mapped model loses on held-out blocks when a factor is shuffled."""
        losses = self._losses().head(MOST_FACTORS)
        colours = [BLUE] * len(losses)
        return bars("Importance", losses["factor"], losses["auc_loss"], colours, "z.3f", 480)

    def response_panels(self) -> list[Figure]:
        curves, factors = self.table("response"), self._study.contents["factors"]
        by_factor = dict(iter(curves.groupby("factor")))
        scores, panels = Axis(limits=(0, min(1, 1.1 * curves["score"].max()))), []
        for name in [name for name in self._losses()["factor"] if name in by_factor]:
            curve, about = by_factor[name], factors.get(name, {}).get("attrs", {})
            if classes := about.get("classes"):
                curve = curve.nlargest(MOST_BARS, "score")
                labels = [classes.get(f"{code:.0f}", code) for code in curve["value"]]
                colours = [BLUE] * len(curve)
                panels.append(
                    bars(name, labels, curve["score"], colours, ".2f", PANEL, headed=True)
                )
            elif about:
                series = [Series(curve["value"], curve["score"], BLUE)]
                across = Axis(about.get("units") or "")
                panels.append(lines(name, series, across, scores, (PANEL - 50, 110), headed=True))
        return panels[:MOST_RESPONSES]

    def response(self) -> Figure:
        """The mean score as each of the most important factors varies."""
        return sheet("Response curves", self.response_panels(), 3)

    def _by_rank(self) -> list[str]:
        names = [*self.table("rankings")["factor"], *self.table("summary")["factor"]]
        return list(dict.fromkeys(names))[:MOST_FACTORS]

    def class_panels(self) -> list[Figure]:
        classes = self.table("classes")
        largest = classes.groupby("factor")["cells"].rank(method="first", ascending=False)
        by_factor, panels = dict(iter(classes[largest <= MOST_BARS].groupby("factor"))), []
        for name in filter(by_factor.__contains__, self._by_rank()):
            labels, ratios = by_factor[name]["class"], by_factor[name]["frequency_ratio"]
            colours = [RED if ratio > 1 else SKY for ratio in ratios]
            panels.append(bars(name, labels, ratios, colours, ".2f", PANEL, 1, headed=True))
        return panels

    def classes(self) -> Figure:
        """The frequency ratio of each factor's classes, the best-ranked factor first."""
        return sheet("Frequency ratios", self.class_panels(), 3)

    def correlation(self) -> Figure:
        """Pearson's r as squares, and Cramér's V as discs, from blue (-1) to red (1)."""
        best = self._by_rank()
        names = [name for name in self.table("summary")["factor"] if name in best]
        place, pairs = {name: index for index, name in enumerate(names)}, self.table("correlation")
        pairs = pairs[pairs["factor"].isin(names) & pairs["other"].isin(names)].dropna()
        colours = blend(BLUE_TO_RED, (pairs["value"].to_numpy(float) + 1) / 2)
        cells = [
            (
                place[p.other],
                place[p.factor],
                hue,
                p.measure != "pearson",
                f"{p.factor}, {p.other}: {p.value:.2f}",
            )
            for p, hue in zip(pairs.itertuples(), colours, strict=True)
        ]
        return triangle("Correlation", names, cells)

    def factor_sets(self) -> Figure:
        """Each set's AUC by its size: on held-out blocks, and dashed on a random split of cells."""
        series = []
        sets = self.table("factor_sets").groupby("set", sort=False)
        for (name, part), hue in zip(sets, cycle(DISTINCT)):
            series.append(
                Series(part["size"], part["auc"], hue, RANKINGS.get(name, name), dots=True)
            )
            series.append(Series(part["size"], part["random_split_auc"], hue, "", True, True))
        return lines(
            "Sets of factors", series, Axis("Factors", whole=True), Axis("AUC"), (560, 260)
        )

    def core(self) -> Figure:
        """The AUC of the consensus's best factors by their number, with the core set marked."""
        sizes, folds = self.table("core_sizes"), self.table("core_folds")
        size, everything = self.table("rankings")["core"].sum(), folds["all_factors_auc"].mean()
        label = "core set, on ground that did not choose it"
        series = [
            Series(sizes["size"], [everything] * len(sizes), FAINT, "all factors", dashed=True),
            Series(sizes["size"], sizes["auc"], BLUE, "best by consensus", dots=True),
            Series([size], [folds["auc"].mean()], INK, label, dots=True),
        ]
        axes = Axis("Factors", whole=True), Axis("AUC on held-out blocks")
        return lines("The core set", series, *axes, (560, 220))

    def all(self) -> Iterator[tuple[str, Figure]]:
        """Every map of the report and every chart that the study has, by name."""
        for name in pictures.page_layers(self._study):
            if name != RELIEF:
                yield f"map_{name}", self.map(name)
        for name, table in CHARTS.items():
            if table in self._study.tables:
                chart: Callable[[], Figure] = getattr(self, name)
                yield name, chart()
