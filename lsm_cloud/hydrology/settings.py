"""The `drainage` key: what counts as a channel, and as the sea."""

from pydantic import Field

from lsm_cloud.settings import Section


class DrainageSettings(Section):
    """What counts as a channel, and as the sea."""

    channel_km2: float = Field(default=0.5, gt=0)
    """The catchment at which a channel begins. Flow spreads over hillslopes until it meets one."""
    main_stream_km2: float = Field(default=50.0, gt=0)
    """The catchment at which a tributary becomes a main stream."""
    sea_level: float | None = 0.0
    """Wide, level ground at exactly this height in metres that is open to the DEM's edge is sea.
    With null, only no data is."""
