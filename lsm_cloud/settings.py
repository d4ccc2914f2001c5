"""What every section of the config shares."""

from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from lsm_cloud.errors import unknown


class Section(BaseModel):
    """A frozen group of settings. The string under a field is its text in the manual."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            problems = [
                unknown("key", key, cls.model_fields)
                for key in given
                if key not in cls.model_fields
            ]
            if problems:
                raise ValueError(" Also, ".join(problems))
        return given

    @field_validator("*")
    @classmethod
    def _sort_keys(cls, value: Any) -> Any:
        """Helm and other tools reorder keys, which must not change a result."""
        return _in_key_order(value)


def _in_key_order(value: Any) -> Any:
    """The value with the keys of its mappings sorted, however deep. Lists keep their order."""
    if isinstance(value, dict):
        return {key: _in_key_order(value[key]) for key in sorted(value)}
    return [_in_key_order(item) for item in value] if isinstance(value, list) else value


def _absolute(location: Any, info: ValidationInfo) -> Any:
    if not isinstance(location, str | Path) or "://" in str(location):
        return location
    folder = (info.context or {}).get("folder", Path.cwd())
    try:
        return str((folder / Path(location).expanduser()).resolve())
    except RuntimeError as error:
        raise ValueError(f"cannot follow the path {location}: {error}") from None


# A URL, or a path made absolute from the folder of the config file.
Location = Annotated[str, BeforeValidator(_absolute)]


def listed(given: Any) -> Any:
    """One item stands for a list of it."""
    return given if isinstance(given, list | tuple) else [given]


def rising(numbers: tuple[float, ...]) -> tuple[float, ...]:
    if any(low >= high for low, high in pairwise(numbers)):
        raise ValueError("each number must be greater than the one before")
    return numbers


def switched(given: Any) -> Any:
    """`true` turns a section on with its defaults, and `false` turns it off."""
    return ({} if given else None) if isinstance(given, bool) else given


Share = Annotated[float, Field(gt=0, lt=1)]
Positive = Annotated[float, Field(gt=0)]
