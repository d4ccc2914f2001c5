"""The `sampling` section: which cells the models learn from."""

from typing import Annotated

from pydantic import Field

from lsm_cloud.settings import Section

# Of each class, for a map to be validated.
FEWEST_SITES = 10


class Sampling(Section):
    """Which cells the models learn from."""

    stable_ratio: Annotated[float, Field(gt=0, le=100)] | None = None
    """Stable sites for each landslide. By default 2 for a large inventory and 10 or more for a
    small one, weighted so that the two classes count equally. The default model then learns
    from up to 10,000."""
    buffer: Annotated[float, Field(ge=0, le=20_000)] | None = None
    """Metres from a landslide within which no stable site is drawn; two cells by default. Test
    sites ignore it."""
    cells_per_landslide: Annotated[int, Field(ge=1, le=1000)] | None = None
    """The most cells taken from one polygon; they share a weight of 1. By default 1 for a large
    inventory, and up to 8 for a small one; the default model then takes up to 16, and gives a
    large landslide more weight."""
    max_landslides: Annotated[int, Field(ge=10, le=1_000_000)] = 25_000
    """A larger inventory is thinned to this many by an even draw."""
