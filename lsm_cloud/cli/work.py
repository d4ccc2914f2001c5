"""The modules that do the commands' work. Each is imported on first use, so `--help` is quick."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lsm_cloud.cli import (
        checking,
        comparing,
        demonstrating,
        exporting,
        listings,
        locating,
        querying,
        running,
        serving,
        starter,
        tracing,
        verifying,
    )

__all__ = [
    "checking",
    "comparing",
    "demonstrating",
    "exporting",
    "listings",
    "locating",
    "querying",
    "running",
    "serving",
    "starter",
    "tracing",
    "verifying",
]

# Hidden from mypy, which would otherwise accept any name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> ModuleType:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return import_module(f"lsm_cloud.cli.{name}")
