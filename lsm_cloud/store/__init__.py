"""Results in object storage: immutable artefacts, and the manifests that name them."""

from lsm_cloud.store.artefact import Artefact, fingerprint
from lsm_cloud.store.checked import DamageError, Store
from lsm_cloud.store.objects import ReadOnlyError
from lsm_cloud.store.raster import Raster, view_tiles

__all__ = [
    "Artefact",
    "DamageError",
    "Raster",
    "ReadOnlyError",
    "Store",
    "fingerprint",
    "view_tiles",
]
