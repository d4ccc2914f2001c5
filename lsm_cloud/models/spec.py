"""The specification of a model: what is fitted, with which parameters, to which factors."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import sklearn

from lsm_cloud.errors import InputError, LsmError, StoreError
from lsm_cloud.models import STUDY_PARAMETERS, create
from lsm_cloud.models.base import Classifier
from lsm_cloud.models.classifiers.adjusted import HeldConstant, Regional
from lsm_cloud.models.classifiers.bivariate import Bivariate
from lsm_cloud.models.classifiers.own import adopt
from lsm_cloud.models.own_model import OwnModel
from lsm_cloud.models.settings import ModelChoice
from lsm_cloud.models.storage import dumps, loads
from lsm_cloud.store import fingerprint
from lsm_cloud.validation.samples import Samples

# The default model's trees in a fit that is only scored. More would steady it, and rank no better.
SCORED_TREES = 32


@dataclass(frozen=True)
class ModelSpec:
    """A model and the factors that it learns from."""

    name: str
    parameters: Mapping[str, Any]
    features: tuple[str, ...]
    seed: int
    constant: tuple[str, ...] = ()
    """Survey biases: fitted, then held constant."""
    regional: int | None = None
    """The landslides that a region needs for a model of its own; None for one pooled model."""
    model: str | OwnModel | None = None
    """What is fitted, where `name` is only its label."""
    every_cell: bool = False
    """Whether it learns from all surveyed cells, rather than from the samples."""

    @classmethod
    def of(
        cls, choice: ModelChoice, features: tuple[str, ...], seed: int, constant: tuple[str, ...]
    ) -> Self:
        """Specify one of a study's `models`."""
        model = choice.estimator or choice.name
        cells = choice.train_on == "cells" if choice.train_on else model == "sgd"
        parameters = {**STUDY_PARAMETERS.get(str(model), {}), **choice.parameters}
        return cls(choice.label, parameters, features, seed, constant, None, model, cells)

    @property
    def key(self) -> str:
        return fingerprint(vars(self), sklearn.__version__)

    @property
    def steady(self) -> bool:
        """Whether it is the default model, which has the dense sample and fixed folds for zones."""
        return not isinstance(self.model, OwnModel) and (self.model or self.name) == "ensemble"

    @property
    def streams(self) -> bool:
        """Whether it gets every cell. Models for regions need the samples' balance, so do not."""
        return self.every_cell and not self.regional

    @property
    def weighs_classes(self) -> bool:
        """Whether the model sets the classes' weights, so its odds are not those of the samples."""
        own = isinstance(self.model, OwnModel) and self.model.estimator.get_params()
        settings = own or self.parameters
        weighted = any(value for key, value in settings.items() if key.endswith("class_weight"))
        return (self.every_cell or weighted) and not self.regional

    @property
    def trusted(self) -> tuple[str, ...]:
        """What its stored form may hold beyond the types that every model may."""
        return self.model.trusted if isinstance(self.model, OwnModel) else ()

    @property
    def columns(self) -> list[str]:
        """The columns of the table that the fitted model takes."""
        return [*self.features, *(["region"] if self.regional else [])]

    def classifier(self, categorical: list[str], circular: list[str]) -> Classifier:
        """Build the unfitted classifier, with no adjustment for regions or survey bias."""
        settings = {
            "categorical_features": [name for name in self.features if name in categorical],
            "circular_features": [name for name in self.features if name in circular],
            "random_state": self.seed,
        }
        if isinstance(self.model, OwnModel):
            return adopt(self.model.estimator, settings)
        return create(self.model or self.name, **{**settings, **self.parameters})

    def create(self, samples: Samples, mapped: bool = False) -> Any:
        """Build the whole unfitted model, for rows of these samples."""
        model: Any = self.classifier(samples.categorical, samples.circular)
        if self.steady and not mapped and "max_trees" not in self.parameters:
            model.max_trees = SCORED_TREES
        if isinstance(model, Bivariate):
            # Class weights compare landslides with all cells, which the samples stand for.
            table = samples.table()
            cells = table.loc[table["test"], ["label", "cells"]].groupby("label")["cells"].sum()
            model.prevalence = model.prevalence or float(cells[1] / cells.sum())
            if model.edges:
                unused = set(samples.factors) - set(self.features)
                model.edges = {k: edges for k, edges in model.edges.items() if k not in unused}
        if self.regional:
            model = Regional(model, self.regional)
        if constant := [name for name in self.constant if name in self.features]:
            categorical = [name for name in self.features if name in samples.categorical]
            model = HeldConstant(model, constant, categorical)
        return model


@contextmanager
def naming(spec: ModelSpec) -> Iterator[None]:
    """Say which model failed. A user's own classifier may raise anything."""
    try:
        yield
    except Exception as error:
        if not isinstance(error, InputError) and isinstance(error, LsmError | OSError):
            raise
        cause = str(error) or type(error).__name__
        raise InputError(f"The model {spec.name} could not be fitted: {cause}") from error


def stored_form(spec: ModelSpec, model: Any) -> bytes:
    """Turn a fitted model into bytes. A user's own is loaded again, in case it cannot be."""
    if not spec.trusted:
        return dumps(model)
    try:
        data = dumps(model)
        loads(data, spec.trusted)
    except StoreError as error:
        raise InputError(
            f"The model {spec.name} holds types from other packages. List them under its "
            f"`trusted`. {error.__cause__}"
        ) from error
    except (ImportError, AttributeError, TypeError) as error:
        raise InputError(
            f"The model {spec.name} cannot be stored without pickle: {error}. Define its classes "
            "and functions at the top of a module that the workers can import."
        ) from error
    return data
