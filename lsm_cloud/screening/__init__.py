"""Which factors matter: statistics, class weights, rankings and the search for a core set."""

from importlib import import_module
from typing import Any

# Imported on first use, since a run with nothing to do needs none of them.
_HOMES = {
    "class_weights": "classing.weights",
    "index_of_entropy": "classing.weights",
    "value_entropy": "classing.weights",
    "natural_breaks": "classing.breaks",
    "quantile_breaks": "classing.breaks",
    "equal_breaks": "classing.breaks",
    "describe": "screening.statistics",
    "cramers_v": "screening.redundancy",
    "variance_inflation": "screening.redundancy",
    "redundant_factors": "screening.redundancy",
    "ReliefF": "screening.relief",
    "Screen": "screening.screen",
    "score_table": "screening.search",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"lsm_cloud.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
