"""A classifier passed from Python, and what identifies it from one run to the next."""

import pickle
import sys
import uuid
from collections.abc import Iterable, Iterator, Mapping
from types import FunctionType
from typing import Any
from weakref import WeakValueDictionary

import cloudpickle

from lsm_cloud.models.code_digest import code_digest


class OwnModel:
    """An unfitted copy of the classifier. Its `key` changes with its parameters and its code.

    Unless it is `fully_known`, its code may also depend on what the key cannot show.
    `trusted` names the packages of its parts, whose types the run may load from the store.
    """

    def __init__(self, estimator: Any, trusted: Iterable[str] = ()) -> None:
        from sklearn.base import clone

        name = type(estimator).__name__
        if isinstance(estimator, type):
            raise ValueError(f"give an instance, {estimator.__name__}(), rather than the class.")
        if not (hasattr(estimator, "get_params") and hasattr(estimator, "fit")):
            raise ValueError(f"a {name} is neither a model's name nor a scikit-learn classifier.")
        if not (hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")):
            raise ValueError(
                f"{name} has neither `predict_proba` nor `decision_function`, so it cannot rank "
                "the ground. Give a classifier that has one."
            )
        self.estimator = clone(estimator)
        digest, self.fully_known = code_digest(self.estimator)
        self.key = f"{name}-{digest}"
        # scikit-learn's transformers keep these two beside their own types.
        further = {"numpy.dtype", "scipy.interpolate", *trusted}
        self.trusted = tuple(sorted(further.union(_packages(self.estimator))))
        self.token = uuid.uuid4().hex
        _alive[self.token] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.token, cloudpickle.dumps(vars(self)))


_alive: WeakValueDictionary[str, OwnModel] = WeakValueDictionary()


def _restore(token: str, state: bytes) -> OwnModel:
    """The model itself in the process that made it, and a copy in any other.

    Unpickling a notebook's class beside the original would replace the original's methods with
    ones that see a frozen copy of the notebook's globals.
    """
    if (own := _alive.get(token)) is None:
        own = OwnModel.__new__(OwnModel)
        vars(own).update(pickle.loads(state))
    return own


def _packages(value: Any) -> Iterator[str]:
    """The packages that an estimator and its parameters come from, but for Python's own."""
    if isinstance(value, type | FunctionType):
        homes = (each.__module__.partition(".")[0] for each in getattr(value, "__mro__", [value]))
        yield from (home for home in homes if home not in sys.stdlib_module_names)
    elif hasattr(value, "get_params"):
        yield from _packages([type(value), value.get_params(deep=False)])
    elif isinstance(value, Mapping | list | tuple):
        for member in value.values() if isinstance(value, Mapping) else value:
            yield from _packages(member)
