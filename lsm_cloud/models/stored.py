"""The model behind a version's map, read from its store."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lsm_cloud import models
from lsm_cloud.errors import InputError
from lsm_cloud.models.trained import Description, TrainedModel, describe
from lsm_cloud.store.artefact import Artefact
from lsm_cloud.store.checked import Store
from lsm_cloud.store.versions import read_manifest, versions

# Far above the rounding that another processor or library brings.
SCORE_TOLERANCE = 1e-3


@dataclass(frozen=True)
class StoredModel:
    """Reads the parts of a `TrainedModel` from a version of a store."""

    store: Store
    contents: Mapping[str, Any]
    """Of the version that fitted the model or, if that was pruned, of one pinned to it."""

    @classmethod
    def of(cls, store: Store, contents: Mapping[str, Any]) -> Self:
        """The model of the version with these contents."""
        while "pinned" in contents and contents["pinned"] in versions(store):
            contents = read_manifest(store, contents["pinned"])["contents"]
        return cls(store, contents)

    @property
    def fit(self) -> Artefact:
        return Artefact(self.store, self.contents["model"]["artefact"])

    @property
    def factors(self) -> Mapping[str, Description]:
        """What each of the model's columns meant when it was fitted."""
        contents, model = self.contents, self.contents["model"]
        if "factors" in model:
            return model["factors"]
        # Format 1 describes only the version's own rasters.
        rasters = contents["factors"] | contents.get("region", {})
        columns = [*model["features"], *(["region"] if model["regional"] else [])]
        size = contents["grid"]["resolution"]
        return {name: describe(rasters[name]["attrs"], size) for name in columns}

    @property
    def zone_edges(self) -> np.ndarray:
        zone = Artefact(self.store, self.contents["maps"]["zone"]["artefact"])
        return np.array(zone.facts["edges"], np.float32)

    def estimator(self, trusted: Iterable[str] = ()) -> Any:
        """The scikit-learn classifier, whose attribute `factors_` describes its columns."""
        estimator = models.storage.loads(self.fit.read("model.skops"), trusted)
        estimator.factors_ = dict(self.factors)
        return estimator

    def load(self, trusted: Iterable[str] = ()) -> TrainedModel:
        """Load the whole model, unless it no longer gives the scores that it gave when fitted."""
        # A run with nothing to do should not wait for numba.
        from lsm_cloud.validation.applicability import applicability_of_samples

        model, factors, estimator = self.contents["model"], self.factors, self.estimator(trusted)
        samples, scores = (
            Artefact(self.store, self.contents["tables"][name])
            for name in ("samples", "importance")
        )
        now = estimator.predict_proba(samples.read_table("ground")[list(factors)])[:, 1]
        then = self.fit.read_arrays("ground")["score"]
        if not np.allclose(now, then, rtol=0, atol=SCORE_TOLERANCE):
            raise InputError(
                f"The model {model['name']} no longer gives the scores that it gave when it was "
                "fitted, so its code has changed. Restore that code, or fit the model again."
            )
        applicability = applicability_of_samples(
            samples.read_table("samples"),
            scores.read_table("importance"),
            model["name"],
            {name: factor["kind"] for name, factor in factors.items()},
            model["constant"],
            model["seed"],
        )
        return TrainedModel(estimator, factors, self.zone_edges, applicability)
