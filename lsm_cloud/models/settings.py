"""The `models` section: which models are compared."""

import re
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, JsonValue, model_validator

from lsm_cloud.errors import unknown
from lsm_cloud.models import NAMES
from lsm_cloud.models.own_model import OwnModel
from lsm_cloud.settings import Section

LABELS_TAKEN = ("best", "all", "slope only")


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
