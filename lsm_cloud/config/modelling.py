"""The settings of samples, models, validation and zones."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    field_validator,
    model_validator,
)

from lsm_cloud.config.base import Section, Share, listed, rising
from lsm_cloud.config.own_model import OwnModel
from lsm_cloud.errors import unknown
from lsm_cloud.models import NAMES

Positive = Annotated[float, Field(gt=0)]
LABELS_TAKEN = ("best", "all", "slope only")


class Sampling(Section):
    """Which cells the models learn from."""

    stable_ratio: Annotated[float, Field(gt=0, le=100)] | None = None
    """Stable sites for each landslide. By default 2 for a large inventory and 10 or more for a
    small one, weighted so that the two classes count equally."""
    buffer: Annotated[float, Field(ge=0, le=20_000)] | None = None
    """Metres from a landslide within which no stable site is drawn; two cells by default. Test
    sites ignore it."""
    cells_per_landslide: Annotated[int, Field(ge=1, le=1000)] | None = None
    """The most cells taken from one polygon; they share a weight of 1. By default 1 for a large
    inventory, and up to 8 for a small one."""
    max_landslides: Annotated[int, Field(ge=10, le=1_000_000)] = 25_000
    """A larger inventory is thinned to this many by a seeded draw."""


class Validation(Section):
    """How ground is held out."""

    folds: Annotated[int, Field(ge=2, le=50)] = 5
    """The number of folds."""
    block: Positive | None = None
    """The side of a block in metres; by default sized from how the landslides cluster."""
    buffer: Annotated[float, Field(ge=0)] | None = None
    """Metres around held-out sites that are kept out of training; by default sized likewise."""
    splits: Annotated[
        tuple[Literal["kmeans", "regions", "date", "70/30", "75/25", "50/50"], ...],
        BeforeValidator(listed),
    ] = ()
    """Further splits to score, each under its own name. Blocks and random folds always are."""
    date: dt.date | None = None
    """For the split `date`: learn from the landslides before this day, and test on the rest."""

    @field_validator("date", mode="before")
    @classmethod
    def _take_a_year(cls, given: Any) -> Any:
        return dt.date(given, 1, 1) if isinstance(given, int) else given

    @model_validator(mode="after")
    def _date_goes_with_its_split(self) -> Self:
        if ("date" in self.splits) != (self.date is not None):
            raise ValueError("give both `date` and `splits: [date]`, or neither.")
        return self


class ModelChoice(Section):
    """A model, or just its name."""

    name: str
    """One of the names in the manual's list of models."""
    parameters: dict[str, JsonValue] = Field(default_factory=dict)
    """Passed to `lsm_cloud.models.create`."""
    label: str = ""
    """What the tables and maps call it; its `name` by default. Lets one model be listed twice."""
    train_on: Literal["samples", "cells"] | None = None
    """`sgd` and `naive_bayes` can learn from all surveyed `cells`, which `sgd` does by default."""
    estimator: Any = None
    """From Python only: a scikit-learn classifier of your own, in place of `name`."""
    trusted: tuple[str, ...] = ()
    """Types or modules that the stored `estimator`, or a pinned one, may hold beyond its own."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        if isinstance(given, cls):
            return given
        if not isinstance(given, Mapping):
            given = {"name" if isinstance(given, str) else "estimator": given}
        name, estimator = given.get("name"), given.get("estimator")
        if estimator is not None and not isinstance(estimator, OwnModel):
            own = OwnModel(estimator, given.get("trusted", ()))
            name = name or type(estimator).__name__
            given = {**given, "name": name, "estimator": own}
        return {**given, "label": given.get("label") or (name if isinstance(name, str) else "")}

    @model_validator(mode="after")
    def _can_be_fitted(self) -> Self:
        if not self.estimator and self.name not in NAMES:
            raise ValueError(unknown("model", self.name, NAMES))
        if self.estimator and self.parameters:
            raise ValueError("set the parameters of your own classifier on the classifier itself.")
        if self.train_on == "cells" and (self.estimator or self.name not in ("sgd", "naive_bayes")):
            raise ValueError(f"only sgd and naive_bayes can train on cells, not {self.name}.")
        if not re.fullmatch(r"\w+(?:[ .-]\w+)*", self.label) or self.label in LABELS_TAKEN:
            raise ValueError(f"the label '{self.label}' is taken, or is not words. Give another.")
        return self

    @property
    def trusts(self) -> tuple[str, ...]:
        """The types and modules that a stored model may hold, beyond those that any may."""
        return self.estimator.trusted if self.estimator else self.trusted


class Zones(Section):
    """How the score is cut into five zones."""

    method: Literal["landslides", "natural_breaks", "quantiles", "equal_intervals", "edges"] = (
        "landslides"
    )
    """By `shares` of the landslides, by the scores of all cells, or at given `edges`."""
    shares: tuple[Positive, Positive, Positive, Positive, Positive] = (50, 25, 15, 7, 3)
    """The percentages of held-out landslides that zones 5 to 1 hold."""
    edges: Annotated[tuple[Share, Share, Share, Share], AfterValidator(rising)] | None = None
    """The rising scores at which zones 2 to 5 start."""

    @model_validator(mode="before")
    @classmethod
    def _take_a_method(cls, given: Any) -> Any:
        if isinstance(given, Mapping) and given.get("edges"):
            return {"method": "edges", **given}
        return {"method": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _keys_fit_the_method(self) -> Self:
        if (self.method == "edges") != (self.edges is not None):
            raise ValueError("`edges` and `method: edges` go together.")
        if self.method != "landslides" and self.shares != Zones.model_fields["shares"].default:
            raise ValueError("`shares` goes with `method: landslides`.")
        return self

    @field_validator("shares")
    @classmethod
    def _whole(cls, shares: tuple[float, ...]) -> tuple[float, ...]:
        if abs(sum(shares) - 100) > 0.5:
            raise ValueError(f"the shares add up to {sum(shares):g}, not 100")
        return shares


class MapSettings(Section):
    """What is mapped."""

    model: str = "best"
    """One of `models`; `best`, for the highest AUC on held-out blocks; or `all`, which adds
    `susceptibility_<model>` and `zone_<model>` for each."""
    trust: bool = True
    """Make the layers `uncertainty` and `applicability`."""
    probability: bool = False
    """Make the layer `probability`: the calibrated chance that a cell is in a mapped landslide."""
    main_factor: bool = False
    """Make the layer `main_factor`. It costs one map for each factor."""
