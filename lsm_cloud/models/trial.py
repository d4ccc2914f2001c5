"""A trial fit, by which `lsm check` finds a model that a run could not fit or store."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from lsm_cloud.models.settings import ModelChoice
from lsm_cloud.models.spec import ModelSpec, naming, stored_form

ROWS, BLOCKS = 200, 20


def try_model(choice: ModelChoice, kinds: Mapping[str, str]) -> None:
    """Fit a model to a small generated table of factors of these `kinds`, by name."""
    categorical = [name for name in kinds if kinds[name] == "categorical"]
    circular = [name for name in kinds if kinds[name] == "circular"]
    rng, label = np.random.default_rng(0), np.arange(ROWS) % 2
    table = pd.DataFrame({name: rng.integers(1, 4, ROWS) + label for name in kinds})
    continuous = [name for name in kinds if name not in categorical]
    table[continuous] += rng.random((ROWS, len(continuous)))
    spec = ModelSpec.of(choice, tuple(kinds), 0, ())
    with naming(spec):
        model = spec.classifier(categorical, circular)
        model.fit(table, label, groups=np.arange(ROWS) * BLOCKS // ROWS)
    stored_form(spec, model)
