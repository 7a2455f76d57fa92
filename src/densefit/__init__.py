"""Fully connected networks for tables, with a calibrated distribution for each prediction."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from densefit.activations import ELU, LeakyReLU, Softplus
    from densefit.archive import ModelFileError
    from densefit.estimators import Classifier, Recipe, Regressor
    from densefit.formula import TraceError
    from densefit.likelihoods import Likelihood
    from densefit.loading import load
    from densefit.network import DivergenceError, History, Network
    from densefit.optimizers import SGD, Adam, AdamW
    from densefit.tables import read_table

__version__ = "0.1.0"

# Names are imported on first use, since some of them bring in libraries that take seconds to load.
_HOMES = {
    "activations": ("ELU", "LeakyReLU", "Softplus"),
    "archive": ("ModelFileError",),
    "estimators": ("Classifier", "Recipe", "Regressor"),
    "formula": ("TraceError",),
    "likelihoods": ("Likelihood",),
    "loading": ("load",),
    "network": ("DivergenceError", "History", "Network"),
    "optimizers": ("SGD", "Adam", "AdamW"),
    "tables": ("read_table",),
}
__all__ = [
    "ELU",
    "SGD",
    "Adam",
    "AdamW",
    "Classifier",
    "DivergenceError",
    "History",
    "LeakyReLU",
    "Likelihood",
    "ModelFileError",
    "Network",
    "Recipe",
    "Regressor",
    "Softplus",
    "TraceError",
    "load",
    "read_table",
]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"densefit.{module}"), name)
    raise AttributeError(f"module 'densefit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
