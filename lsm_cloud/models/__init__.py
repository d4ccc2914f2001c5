"""Susceptibility models: scikit-learn classifiers that predict through fast kernels."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lsm_cloud.errors import InputError, unknown

if TYPE_CHECKING:
    from lsm_cloud.models.base import Classifier

# Where each type that a fitted model may hold is defined. Stores hold the names on the left, as
# `lsm_cloud.models.<name>`, so those never change: to move or rename a class, change the right.
STORED_TYPES = {
    "Bells": "lsm_cloud.models.radial.Bells",
    "Chaid": "lsm_cloud.models.chaid.Chaid",
    "Classes": "lsm_cloud.classing.classes.Classes",
    "Curves": "lsm_cloud.models.curves.Curves",
    "Encoding": "lsm_cloud.models.encoding.Encoding",
    "Ensemble": "lsm_cloud.models.ensemble.Ensemble",
    "ExhaustiveChaid": "lsm_cloud.models.chaid.ExhaustiveChaid",
    "FrequencyRatio": "lsm_cloud.models.bivariate.FrequencyRatio",
    "GaForestIv": "lsm_cloud.models.genetic.GaForestIv",
    "GaLogistic": "lsm_cloud.models.genetic.GaLogistic",
    "Gam": "lsm_cloud.models.gam.Gam",
    "GradientBoosting": "lsm_cloud.models.trees.GradientBoosting",
    "HeldConstant": "lsm_cloud.models.adjusted.HeldConstant",
    "IndexOfEntropy": "lsm_cloud.models.bivariate.IndexOfEntropy",
    "InformationValue": "lsm_cloud.models.bivariate.InformationValue",
    "LargeTrees": "lsm_cloud.models.tree_sums.LargeTrees",
    "Logistic": "lsm_cloud.models.logistic.Logistic",
    "NaiveBayes": "lsm_cloud.models.streaming.NaiveBayes",
    "Nodes": "lsm_cloud.models.rule_trees.Nodes",
    "Own": "lsm_cloud.models.own.Own",
    "Quest": "lsm_cloud.models.quest.Quest",
    "RandomForest": "lsm_cloud.models.trees.RandomForest",
    "Regional": "lsm_cloud.models.adjusted.Regional",
    "Sgd": "lsm_cloud.models.streaming.Sgd",
    "ShallowBoosting": "lsm_cloud.models.boosting.ShallowBoosting",
    "SmallTrees": "lsm_cloud.models.tree_sums.SmallTrees",
    "Splines": "lsm_cloud.models.gam.Splines",
    "Svm": "lsm_cloud.models.svm.Svm",
    "TunedSvm": "lsm_cloud.models.tuned_svm.TunedSvm",
    "Weights": "lsm_cloud.models.bivariate.Weights",
    "WeightsOfEvidence": "lsm_cloud.models.bivariate.WeightsOfEvidence",
}
_MODELS = {
    "logistic": "Logistic",
    "gam": "Gam",
    "gradient_boosting": "GradientBoosting",
    "random_forest": "RandomForest",
    "svm": "TunedSvm",
    "ensemble": "Ensemble",
    "frequency_ratio": "FrequencyRatio",
    "information_value": "InformationValue",
    "weights_of_evidence": "WeightsOfEvidence",
    "index_of_entropy": "IndexOfEntropy",
    "ga_logistic": "GaLogistic",
    "ga_forest_iv": "GaForestIv",
    "naive_bayes": "NaiveBayes",
    "sgd": "Sgd",
    "chaid": "Chaid",
    "exhaustive_chaid": "ExhaustiveChaid",
    "quest": "Quest",
}
NAMES = tuple(_MODELS)
# What a study fits unless told otherwise. scikit-learn's 31 leaves learn places, and map slowly.
STUDY_PARAMETERS: dict[str, dict[str, Any]] = {"gradient_boosting": {"max_leaf_nodes": 8}}


def __getattr__(name: str) -> Any:
    """Import a type or `storage` on demand, since scikit-learn is slow to load."""
    if name == "storage":
        return import_module(f"{__name__}.storage")
    if name not in STORED_TYPES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module, _, title = STORED_TYPES[name].rpartition(".")
    return getattr(import_module(module), title)


def create(name: str, /, **parameters: Any) -> Classifier:
    """An unfitted scikit-learn classifier, such as `create("svm", C=10, gamma=0.1)`."""
    if name not in _MODELS:
        raise InputError(unknown("model", name, NAMES))
    model = __getattr__(_MODELS[name])()
    known = model.get_params()
    problems = [unknown(f"{name} parameter", key, known) for key in parameters if key not in known]
    if problems:
        raise InputError(" Also, ".join(problems))
    return model.set_params(**parameters)
