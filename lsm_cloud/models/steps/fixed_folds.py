"""Score the landslides by fits to fixed folds, from which the default model's zones follow."""

from functools import partial

import numpy as np

from lsm_cloud.classing.zones import matched
from lsm_cloud.engine.job import Facts, Job
from lsm_cloud.engine.step import Step
from lsm_cloud.models.fit import Fit, fit_rows
from lsm_cloud.models.scoring import scorer
from lsm_cloud.models.spec import naming
from lsm_cloud.store import Artefact
from lsm_cloud.validation import fixed_blocks
from lsm_cloud.validation.samples import Samples
from lsm_cloud.validation.splits import FEWEST_IN_FOLD


class FixedFoldScores(Step[Artefact]):
    """The `held_out` landslides of fixed folds, with their scores on the scale of a `fit`.

    Its facts say that it is not `usable` where one fold holds nearly all of a class.
    """

    REVISION = 3

    samples: Samples
    fit: Fit

    def make(self, job: Job, artefact: Artefact) -> Facts:
        dense = self.samples.dense()
        folds = np.unique(dense["fold"][dense["label"] == 1]).tolist()
        parts = list(job.map("fits", partial(_held_out, self.samples, self.fit), folds))
        if not all(parts):
            return {"usable": False}
        joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        artefact.write_arrays("held_out", joined)
        return {"usable": True}


def _held_out(samples: Samples, fit: Fit, fold: int) -> dict[str, np.ndarray]:
    table, dense, spec = samples.table(), samples.dense_rows("all", 0), fit.spec
    clear = fixed_blocks.clear_of(fold, dense[["row", "col"]], samples.fixed_side)
    learnt = dense[clear & (dense["fold"] != fold)]
    if np.bincount(learnt["label"], learnt["weight"], 2).min() < FEWEST_IN_FOLD:
        return {}
    with naming(spec):
        model = spec.create(samples)
        fit_rows(model, spec, learnt, learnt["block"].to_numpy())
    dense = samples.dense()
    held = dense.loc[(dense["label"] == 1) & (dense["fold"] == fold), "site"]
    rows, predict = np.flatnonzero(table["site"].isin(held)), scorer(model)
    own = predict(table[spec.columns].iloc[rows]), predict(samples.background()[spec.columns])
    score = matched(*own, fit.background_scores())
    return {"rows": rows, "score": score, "fold": np.full(len(rows), fold)}
