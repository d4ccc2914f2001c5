"""What every model shares: reading a table, missing values, and predicting in blocks.

A new model goes in `classifiers`. It subclasses `Classifier`, or `Wrapper` to take a
scikit-learn model's parameters, and writes `_fit` and `_probability`.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import cloudpickle
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    _check_sample_weight,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from lsm_cloud.classing.columns import Columns, places
from lsm_cloud.errors import InputError
from lsm_cloud.models.fitting.sites import Sites
from lsm_cloud.threads import one_thread

# Rows predicted at once: few enough to stay in the processor's cache.
BLOCK_ROWS = 8192

# A float32 table stays as it is, with no copy; any other is read as float64.
_NUMBERS = {"dtype": [np.float64, np.float32], "ensure_all_finite": False}


class Estimator(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier whose parameters may be the fields of a dataclass."""

    def __dask_tokenize__(self) -> bytes:
        # dask knows a dataclass by its fields alone, and would take two fits for one.
        return cloudpickle.dumps(self)

    def predict(self, X: Any) -> np.ndarray:
        """The likelier class, or NaN for a row with a missing value."""
        return self._classes(self.predict_proba(X)[:, 1] - 0.5)

    def _classes(self, margin: np.ndarray) -> np.ndarray:
        classes = pd.Series(self.classes_[(margin > 0).astype(int)])
        return classes.mask(np.isnan(margin)).to_numpy()


@dataclass(kw_only=True, eq=False, repr=False)
class Classifier(Estimator):
    """A classifier of sites into stable (the first class) and landslide (the second).

    `categorical_features` and `circular_features` are column names or indices; text and pandas
    categories are categorical by themselves. A circular column holds degrees, NaN on flat ground.
    A row that lacks any other value is left out of the fit, and predicts NaN.
    """

    categorical_features: Columns = None
    circular_features: Columns = None
    random_state: int | None = None

    @property
    def tunes(self) -> bool:
        """Whether a fit searches for parameters, in trials that a run hands to its workers."""
        return False

    def _fit(self, sites: Sites) -> None:
        """Learn from complete rows of both classes."""
        raise NotImplementedError

    def _probability(self, block: np.ndarray) -> np.ndarray:
        """The score of each site of a C-ordered block (factor, site), which may be overwritten."""
        raise NotImplementedError

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the model. `groups` are spatial blocks, which any tuning holds out whole."""
        sites = self._sites(X, y, sample_weight, groups)
        with one_thread():
            self._fit(sites)
        return self

    def _sites(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None, groups: ArrayLike | None
    ) -> Sites:
        """Check the table and note its columns and classes. Gives the rows to learn from."""
        # A study's model describes the factors that it learnt, which this table need not be.
        self.__dict__.pop("factors_", None)
        self.levels_ = _levels(X)
        values, y = validate_data(self, self._coded(X), y, **_NUMBERS)
        check_classification_targets(y)
        self.classes_, label = np.unique(y, return_inverse=True)
        if len(self.classes_) > 2:
            raise InputError(
                f"Only binary classification is supported, but y has {len(self.classes_)} classes. "
                "Label each site as landslide or stable."
            )
        self.categorical_ = self._chosen("categorical_features")
        self.categorical_[list(self.levels_)] = True
        self.circular_ = self._chosen("circular_features")
        if (both := np.flatnonzero(self.categorical_ & self.circular_)).size:
            raise InputError(f"column {both[0]} is both categorical and circular. Choose one.")
        blocks = None if groups is None else column_or_1d(groups)
        check_consistent_length(values, blocks)
        sites = self._usable(values, label, sample_weight, blocks)
        if not 0 < sites.label.sum() < len(sites.label):
            raise InputError(
                f"the {len(sites.label)} complete rows with weight hold no more than one class. "
                "A model needs both landslides and stable sites."
            )
        return sites

    def _usable(self, values: np.ndarray, label: np.ndarray, weight: Any, blocks: Any) -> Sites:
        """Keep the complete rows that have weight."""
        weight = _check_sample_weight(weight, values, dtype=float, ensure_non_negative=True)
        sites = Sites(values, label, weight, blocks, self.categorical_, self.circular_)
        return sites.take(self._complete(values.T) & (weight > 0))

    def predict_proba(self, X: Any) -> np.ndarray:
        """The scores of the two classes. A row's result does not depend on the other rows."""
        score = self._over_blocks(X, self._probability)
        both = np.empty((len(score), 2), order="F")
        np.subtract(1, score, out=both[:, 0])
        both[:, 1] = score
        return both

    def score_block(self, block: np.ndarray) -> np.ndarray:
        """The scores of complete sites (factor, site), unchecked. The block may be overwritten."""
        return self._probability(block)

    def _over_blocks(self, X: Any, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        check_is_fitted(self)
        values = validate_data(self, self._coded(X), reset=False, **_NUMBERS)
        result = np.empty(len(values))
        for start in range(0, len(values), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            block = np.array(values[rows].T, order="C")
            missing = np.flatnonzero(~self._complete(block))
            block[:, missing] = 0
            result[rows] = function(block)
            result[start + missing] = np.nan
        return result

    def _complete(self, block: np.ndarray) -> np.ndarray:
        known = np.isfinite(block)
        known[self.circular_] = True
        return known.all(axis=0)

    def _coded(self, X: Any) -> Any:
        """The table with each text or pandas category as its place in `levels_`, -1 if new."""
        if not self.levels_:
            return X
        table = pd.DataFrame(X).copy(deep=False)
        for index, levels in self.levels_.items():
            if index < table.shape[1]:
                column = table.iloc[:, index]
                codes = pd.Index(levels).get_indexer(column.astype(object))
                table.isetitem(index, np.where(column.isna(), np.nan, codes).astype(np.float32))
        return table

    def _chosen(self, key: str) -> np.ndarray:
        """The columns that a parameter names, as a mask."""
        given = getattr(self, key)
        mask = np.zeros(self.n_features_in_, bool)
        # "from_dtype" is scikit-learn's word for what always happens here.
        if given is None or (isinstance(given, str) and given == "from_dtype"):
            return mask
        columns: Any = [given] if np.isscalar(given) else list(given)
        if np.asarray(columns).dtype == bool and len(columns) == len(mask):
            return np.array(columns)
        names = list(getattr(self, "feature_names_in_", range(len(mask))))
        mask[places(names, columns, f"{key}: ")] = True
        return mask

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = True
        return tags


def _levels(X: Any) -> dict[int, list[Any]]:
    """The values of each text or category column, by the column's index."""
    if not isinstance(X, pd.DataFrame):
        return {}
    return {
        index: column.dropna().drop_duplicates().tolist()
        for index, (_, column) in enumerate(X.items())
        if not pd.api.types.is_numeric_dtype(column.infer_objects())
    }


class Wrapper(Classifier):
    """A model with the parameters and defaults of the scikit-learn model that it `wraps`."""

    wraps: ClassVar[type[BaseEstimator]]
    more: ClassVar[dict[str, Any]] = {}
    """Further parameters, with their defaults, that the wrapped model does not see."""

    def __init_subclass__(cls, **options: Any) -> None:
        # scikit-learn finds an estimator's parameters in the signature of its __init__.
        super().__init_subclass__(**options)
        me, *shared = inspect.signature(Classifier.__init__).parameters.values()
        for name, default in cls.more.items():
            shared.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default))
        parameters = {
            parameter.name: parameter.replace(kind=parameter.KEYWORD_ONLY)
            for parameter in (*inspect.signature(cls.wraps).parameters.values(), *shared)
        }
        signature = inspect.Signature([me, *parameters.values()])

        def initialise(self: Classifier, **given: Any) -> None:
            bound = signature.bind(self, **given)
            bound.apply_defaults()
            self.__dict__.update(bound.kwargs)

        initialise.__signature__ = signature  # type: ignore[attr-defined]
        cls.__init__ = initialise  # type: ignore[assignment, method-assign]

    def _unfitted(self, *without: str) -> Any:
        """The scikit-learn model, which sees only numbers and classes 0 and 1."""
        given = self.get_params(deep=False)
        if isinstance(weights := given.get("class_weight"), dict):
            given["class_weight"] = {i: weights.get(c, 1) for i, c in enumerate(self.classes_)}
        ours = {"categorical_features", "circular_features", *self.more, *without}
        return self.wraps(**{key: value for key, value in given.items() if key not in ours})
