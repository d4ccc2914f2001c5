"""Landslide susceptibility maps for a whole country, honestly validated, on dask and Zarr."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lsm_cloud.errors import HeldBackError, InputError, LsmError, PassingError, StoreError

if TYPE_CHECKING:
    from lsm_cloud import models, screening
    from lsm_cloud.config.study import StudyConfig
    from lsm_cloud.models.lazy import predict
    from lsm_cloud.runs.run import run
    from lsm_cloud.study import Study, open

__all__ = [
    "HeldBackError",
    "InputError",
    "LsmError",
    "PassingError",
    "StoreError",
    "Study",
    "StudyConfig",
    "models",
    "open",
    "predict",
    "run",
    "screening",
]

# Imported on first use, so that `lsm --help` does not wait for the scientific stack.
_HOMES = {
    "run": "runs.run",
    "open": "study",
    "Study": "study",
    "StudyConfig": "config.study",
    "predict": "models.lazy",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"lsm_cloud.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"lsm_cloud.{name}")
    raise AttributeError(f"module 'lsm_cloud' has no attribute {name!r}")
