"""Susceptibility models: scikit-learn classifiers that predict through fast kernels."""

from importlib import import_module
from pkgutil import resolve_name
from typing import Any

from lsm_cloud.errors import InputError, unknown

# Each model's name, and its class in `classifiers`.
MODELS = {
    "logistic": "logistic.Logistic",
    "gam": "gam.Gam",
    "gradient_boosting": "trees.GradientBoosting",
    "random_forest": "trees.RandomForest",
    "svm": "svm.TunedSvm",
    "ensemble": "ensemble.Ensemble",
    "frequency_ratio": "bivariate.FrequencyRatio",
    "information_value": "bivariate.InformationValue",
    "weights_of_evidence": "bivariate.WeightsOfEvidence",
    "index_of_entropy": "bivariate.IndexOfEntropy",
    "ga_logistic": "genetic.GaLogistic",
    "ga_forest_iv": "genetic.GaForestIv",
    "naive_bayes": "streaming.NaiveBayes",
    "sgd": "streaming.Sgd",
    "chaid": "chaid.Chaid",
    "exhaustive_chaid": "chaid.ExhaustiveChaid",
    "quest": "quest.Quest",
}
NAMES = tuple(MODELS)
# Where each type that a fitted model may hold is defined. Stores hold the names on the left, as
# `lsm_cloud.models.<name>`, so those never change: to move or rename a class, change the right.
STORED_TYPES = {
    **{n.title().replace("_", ""): f"models.classifiers.{path}" for n, path in MODELS.items()},
    "Bells": "models.kernels.rbf.RbfKernel",
    "Classes": "classing.classes.Classes",
    "Curves": "models.kernels.curves.Curves",
    "Encoding": "models.fitting.encoding.Encoding",
    "HeldConstant": "models.classifiers.adjusted.HeldConstant",
    "LargeTrees": "models.kernels.tree_sums.LargeTrees",
    "Nodes": "models.fitting.rule_trees.Nodes",
    "Own": "models.classifiers.own.Own",
    "Regional": "models.classifiers.adjusted.Regional",
    "ShallowBoosting": "models.classifiers.ensemble.ShallowBoosting",
    "SmallTrees": "models.kernels.tree_sums.SmallTrees",
    "Splines": "models.classifiers.gam.Splines",
    "Svm": "models.classifiers.svm.Svm",
    "TunedSvm": "models.classifiers.svm.TunedSvm",
    "Weights": "models.classifiers.bivariate.Weights",
}
# What a study fits unless told otherwise. scikit-learn's 31 leaves learn places, and map slowly.
STUDY_PARAMETERS: dict[str, dict[str, Any]] = {"gradient_boosting": {"max_leaf_nodes": 8}}


def __getattr__(name: str) -> Any:
    """Import a type or `storage` on demand, since scikit-learn is slow to load."""
    if name == "storage":
        return import_module(f"{__name__}.storage")
    if name not in STORED_TYPES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(f"lsm_cloud.{STORED_TYPES[name]}")


def create(name: str, /, **parameters: Any) -> Any:
    """Create an unfitted scikit-learn classifier.

    Parameters
    ----------
    name
        One of `NAMES`.
    **parameters
        The model's own, and those that all take: `categorical_features`, `circular_features` and
        `random_state`.

    Examples
    --------
    >>> model = create("logistic", C=10).fit([[5], [10], [30], [40]], [0, 0, 1, 1])
    >>> model.predict([[8], [35]]).tolist()
    [0, 1]
    """
    if name not in MODELS:
        raise InputError(unknown("model", name, NAMES))
    model = resolve_name(f"{__name__}.classifiers.{MODELS[name]}")()
    known = model.get_params()
    problems = [unknown(f"{name} parameter", key, known) for key in parameters if key not in known]
    if problems:
        raise InputError(" Also, ".join(problems))
    return model.set_params(**parameters)
