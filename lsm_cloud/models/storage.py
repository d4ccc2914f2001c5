"""Fitted models as bytes, without pickle: loading builds only the types listed here."""

from __future__ import annotations

import zipfile
from collections.abc import Iterable
from typing import Any

import skops.io
from skops.io.exceptions import UntrustedTypesFoundException

from lsm_cloud.errors import StoreError

# Beyond the arrays, containers and scikit-learn estimators that skops trusts by itself.
TRUSTED = [
    "lsm_cloud.models.boosting.ShallowBoosting",
    "lsm_cloud.models.curves.Curves",
    "lsm_cloud.models.gam.Gam",
    "lsm_cloud.models.logistic.Logistic",
    "lsm_cloud.models.gam.Splines",
    "lsm_cloud.models.adjusted.HeldConstant",
    "lsm_cloud.models.adjusted.Regional",
    "lsm_cloud.models.encoding.Encoding",
    "lsm_cloud.models.ensemble.Ensemble",
    "lsm_cloud.models.radial.Bells",
    "lsm_cloud.models.svm.Svm",
    "lsm_cloud.models.tree_sums.LargeTrees",
    "lsm_cloud.models.tree_sums.SmallTrees",
    "lsm_cloud.models.trees.GradientBoosting",
    "lsm_cloud.models.trees.RandomForest",
    "lsm_cloud.models.bivariate.FrequencyRatio",
    "lsm_cloud.models.bivariate.IndexOfEntropy",
    "lsm_cloud.models.bivariate.InformationValue",
    "lsm_cloud.models.bivariate.Weights",
    "lsm_cloud.models.bivariate.WeightsOfEvidence",
    "lsm_cloud.models.chaid.Chaid",
    "lsm_cloud.models.chaid.ExhaustiveChaid",
    "lsm_cloud.models.genetic.GaForestIv",
    "lsm_cloud.models.genetic.GaLogistic",
    "lsm_cloud.models.own.Own",
    "lsm_cloud.models.quest.Quest",
    "lsm_cloud.models.rule_trees.Nodes",
    "lsm_cloud.models.streaming.NaiveBayes",
    "lsm_cloud.models.streaming.Sgd",
    "lsm_cloud.models.tuned_svm.TunedSvm",
    "lsm_cloud.screening.classes.Classes",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.tree._tree.Tree",
]


def dumps(model: Any) -> bytes:
    """A model in the skops format. Equal models need not give equal bytes."""
    return skops.io.dumps(model, compression=zipfile.ZIP_DEFLATED, compresslevel=1)


def loads(data: bytes, trusted: Iterable[str] = ()) -> Any:
    """The model that `dumps` wrote. `trusted` names further types that it may hold."""
    try:
        return skops.io.loads(data, trusted=[*TRUSTED, *trusted])
    except (UntrustedTypesFoundException, zipfile.BadZipFile) as error:
        raise StoreError(
            f"the stored model cannot be loaded: {error} Fit it again from the study's samples."
        ) from error
