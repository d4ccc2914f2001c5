"""Fitted models as bytes, without pickle: loading builds only the types listed here."""

from __future__ import annotations

import io
import json
import zipfile
from collections.abc import Callable, Iterable
from typing import Any

import skops.io
from skops.io.exceptions import UntrustedTypesFoundException

from lsm_cloud.errors import StoreError
from lsm_cloud.models import STORED_TYPES

PACKAGE = "lsm_cloud.models"
# Beyond the arrays, containers and scikit-learn estimators that skops trusts by itself.
TRUSTED = [
    *(f"{PACKAGE}.{name}" for name in STORED_TYPES),
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.tree._tree.Tree",
]


def dumps(model: Any) -> bytes:
    """A model in the skops format. Equal models need not give equal bytes."""
    names = {path: name for name, path in STORED_TYPES.items()}
    return _renamed(skops.io.dumps(model), names.get, zipfile.ZIP_DEFLATED)


def loads(data: bytes, trusted: Iterable[str] = ()) -> Any:
    """The model that `dumps` wrote. `trusted` names further types it may hold, or their modules."""
    homes = tuple(f"{name}." for name in trusted)
    try:
        data = _renamed(data, _name_in_format_1, zipfile.ZIP_STORED)
        found = skops.io.get_untrusted_types(data=data) if homes else []
        further = [name for name in found if f"{name}.".startswith(homes)]
        return skops.io.loads(data, trusted=[*TRUSTED, *further])
    except (UntrustedTypesFoundException, zipfile.BadZipFile) as error:
        raise StoreError(
            f"the stored model cannot be loaded: {error} Fit it again from the study's samples."
        ) from error


def _name_in_format_1(path: str) -> str | None:
    """Format 1 gave each of our types its lasting name, after the module that it then lay in."""
    module, _, name = path.rpartition(".")
    return name if module.startswith("lsm_cloud.") and name in STORED_TYPES else None


def _renamed(data: bytes, lasting_name: Callable[[str], str | None], compression: int) -> bytes:
    """The skops archive, with each type that has a lasting name listed under that."""

    def rename(node: dict[str, Any]) -> dict[str, Any]:
        name = "__loader__" in node and lasting_name(f"{node['__module__']}.{node['__class__']}")
        return {**node, "__module__": PACKAGE, "__class__": name} if name else node

    buffer = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(data)) as old,
        zipfile.ZipFile(buffer, "w", compression, compresslevel=1) as new,
    ):
        for member in old.namelist():
            content = old.read(member)
            if member == "schema.json":
                content = json.dumps(json.loads(content, object_hook=rename)).encode()
            new.writestr(member, content)
    return buffer.getvalue()
