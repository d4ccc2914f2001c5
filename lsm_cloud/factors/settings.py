"""The `factors` and `bedding` sections: what is derived from the DEM."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveFloat,
    model_serializer,
    model_validator,
)

from lsm_cloud.errors import InputError, unknown
from lsm_cloud.factors.catalogue import CATALOGUE, SETS, at_scale, find, split
from lsm_cloud.inputs.settings import FeatureInput, RasterInput
from lsm_cloud.settings import Section, listed, rising
from lsm_cloud.terrain.factor import Factor

# A study that lists no factors, and has fewer landslides than this, also gets the set `detail`.
DETAIL_BELOW = 2500

# The outer edges of classes of distance, in metres.
Buffers = Annotated[
    tuple[PositiveFloat, ...],
    Field(min_length=1, max_length=100),
    BeforeValidator(listed),
    AfterValidator(rising),
]


class Choice(Section):
    """One item of `factors`: a name, or `{name: [scales]}`, or `{name: {buffers: [metres]}}`."""

    name: str
    """A factor, with or without a scale, or a set of factors."""
    scales: Annotated[
        tuple[Annotated[str, BeforeValidator(str)], ...], BeforeValidator(listed)
    ] = ()
    """Radii in cells, such as 5, or in metres, such as 100m. Each gives a factor `name_scale`."""
    buffers: Buffers | None = None
    """For a distance, the edges in metres of the classes that make the factor `name_classes`."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.name in SETS and (self.scales or self.buffers):
            raise ValueError(f"'{self.name}' is a set of factors, and takes no scales or buffers")
        if self.name not in SETS and split(self.name)[0] not in CATALOGUE:
            base, scale = split(self.name)
            raise ValueError(unknown("factor", base, [*CATALOGUE, *(() if scale else SETS)]))
        if self.scales and split(self.name)[1]:
            raise ValueError(f"'{self.name}' has a scale already. Write '{split(self.name)[0]}'")
        if self.buffers and (self.scales or self._classes not in CATALOGUE):
            raise ValueError(f"'{self.name}' is not a distance, so it takes no buffers")
        self.factors()
        return self

    @model_serializer
    def _as_written(self) -> str | dict[str, Any]:
        if self.buffers:
            return {self.name: {"buffers": list(self.buffers)}}
        return {self.name: list(self.scales)} if self.scales else self.name

    @property
    def _classes(self) -> str:
        return f"{self.name.removesuffix('_classes')}_classes"

    def factors(self) -> list[Factor]:
        if self.buffers:
            return [replace(find(self._classes), buffers=self.buffers)]
        if self.scales:
            return [at_scale(self.name, scale) for scale in self.scales]
        return [find(name) for name in SETS.get(self.name, [self.name])]


def _choices(given: Any) -> Iterator[Any]:
    for item in listed(given):
        if isinstance(item, Mapping):
            # Only the order of a list may change a result, since tools reorder keys.
            for name in sorted(item, key=str):
                options = item[name]
                keyed = options if isinstance(options, Mapping) else {"scales": options}
                yield {**({} if options is None else keyed), "name": name}
        else:
            yield item if isinstance(item, Choice) else {"name": item}


def _one_of_each(choices: tuple[Choice, ...] | None) -> tuple[Choice, ...] | None:
    edges: dict[str, tuple[float, ...]] = {}
    for choice in choices or ():
        name = choice.factors()[0].name
        if choice.buffers and edges.setdefault(name, choice.buffers) != choice.buffers:
            raise ValueError(f"'{choice.name}' has two lists of buffers. Keep one")
    return choices


Factors = Annotated[
    tuple[Choice, ...] | None,
    BeforeValidator(lambda given: None if given is None else list(_choices(given))),
    AfterValidator(_one_of_each),
]


class BeddingPoints(FeatureInput):
    """Field readings of the beds, in degrees."""

    dip: str = "dip"
    """The field with the dip, from 0 to 90."""
    dip_direction: str = "dip_direction"
    """The field with the bearing down the dip, clockwise from north."""
    strike: str | None = None
    """In place of `dip_direction`, a field with the strike. The beds dip to its right."""


class Bedding(Section):
    """The attitude of the beds, for `slope_structure`: two rasters, or `points`."""

    dip: RasterInput | None = None
    """A raster of the dip, in degrees from 0 to 90."""
    dip_direction: RasterInput | None = None
    """A raster of the bearing down the dip, in degrees clockwise from north."""
    points: BeddingPoints | None = None
    """Field readings to interpolate, in place of the rasters."""
    limits: Annotated[
        tuple[Annotated[float, Field(gt=0, lt=180)], ...],
        Field(min_length=4, max_length=4),
        AfterValidator(rising),
    ] = (30.0, 60.0, 120.0, 150.0)
    """The angles between aspect and dip direction at which dip slopes turn dip-oblique, then
    transverse, anaclinal-oblique and anaclinal."""
    level: float = Field(2.0, gt=0, lt=90)
    """Ground or beds gentler than this many degrees have a class of their own."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if not bool(self.dip) == bool(self.dip_direction) != bool(self.points):
            raise ValueError(
                "give either the rasters `dip` and `dip_direction`, or "
                "`points: {path: ..., dip: FIELD, dip_direction: FIELD}`."
            )
        return self


def chosen(factors: Factors) -> tuple[Choice, ...]:
    return (Choice(name="default"),) if factors is None else factors


def at_most(factors: Factors) -> tuple[Choice, ...]:
    """Give all that a study may come to derive, whatever the size of its inventory."""
    return (*chosen(None), Choice(name="detail")) if factors is None else factors


def expand(factors: Factors, bedding: Bedding | None) -> list[Factor]:
    """List each factor once, in order. Without `bedding`, a set leaves out what needs it."""
    found: dict[str, Factor] = {}
    for choice in chosen(factors):
        for factor in choice.factors():
            if bedding is None and "bedding" in factor.entry.needs:
                if choice.name in SETS:
                    continue
                raise InputError(
                    f"The factor '{factor.name}' needs the attitude of the beds. Add the section "
                    "`bedding`, with the rasters `dip` and `dip_direction`, or with `points`."
                )
            if choice.buffers or factor.name not in found:
                found[factor.name] = factor
    return list(found.values())
