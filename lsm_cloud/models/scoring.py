"""Load a fitted model on a worker, and score tables or blocks of cells with it."""

import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from lsm_cloud.models.storage import loads
from lsm_cloud.store import Artefact

_loading = threading.Lock()


def fitted_model(artefact: Artefact, trusted: tuple[str, ...]) -> Any:
    """Load the model of a finished fit, once for all of a worker's threads."""
    with _loading:
        return _load(artefact, trusted)


@lru_cache(maxsize=2)
def _load(artefact: Artefact, trusted: tuple[str, ...]) -> Any:
    return loads(artefact.read("model.skops"), trusted)


def scorer(model: Any) -> Callable[[pd.DataFrame], np.ndarray]:
    """Give the function that scores the rows of a table."""
    return lambda table: model.predict_proba(table)[:, 1].astype(np.float32)


def scorer_of_blocks(model: Any, columns: Sequence[str]) -> Callable[[np.ndarray], np.ndarray]:
    """Give the function that scores complete cells (factor, cell), and may overwrite them."""
    if hasattr(model, "score_block"):
        return lambda values: model.score_block(values).astype(np.float32)
    return lambda values: scorer(model)(pd.DataFrame(values.T, columns=columns, copy=False))
