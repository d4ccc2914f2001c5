"""The `validation` section: how ground is held out."""

import datetime as dt
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from lsm_cloud.settings import Positive, Section, listed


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
