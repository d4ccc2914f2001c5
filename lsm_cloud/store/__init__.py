"""Results in object storage: immutable artefacts, and the manifests that name them."""

from lsm_cloud.store.artefact import Artefact, fingerprint
from lsm_cloud.store.objects import ReadOnlyError, Store
from lsm_cloud.store.raster import Raster, view_tiles

__all__ = ["Artefact", "Raster", "ReadOnlyError", "Store", "fingerprint", "view_tiles"]
