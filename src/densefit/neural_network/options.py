"""The constructor's parameters, with scikit-learn's names and defaults, and the values they may take."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from densefit.arguments import check_count, check_range


def check_choice(name: str, value: object, choices: tuple) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(str, choices))}; got {value!r}")


@dataclass(repr=False, eq=False)
class Options:
    hidden_layer_sizes: Any = (100,)
    activation: str = "relu"
    _: KW_ONLY
    solver: str = "adam"
    alpha: float = 1e-4
    batch_size: Any = "auto"
    learning_rate: str = "constant"
    learning_rate_init: float = 1e-3
    power_t: float = 0.5
    max_iter: int = 200
    shuffle: bool = True
    random_state: Any = None
    tol: float = 1e-4
    verbose: bool | int = False
    warm_start: bool = False
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    early_stopping: bool = False
    validation_fraction: float = 0.1
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    n_iter_no_change: float = 10
    max_fun: int = 15000

    def _check_options(self) -> None:
        check_choice("activation", self.activation, ("identity", "logistic", "tanh", "relu"))
        check_choice("solver", self.solver, ("lbfgs", "sgd", "adam"))
        check_choice("learning_rate", self.learning_rate, ("constant", "invscaling", "adaptive"))
        for name in ("shuffle", "warm_start", "nesterovs_momentum", "early_stopping"):
            check_choice(name, getattr(self, name), (True, False))
        for name in ("alpha", "power_t", "tol"):
            check_range(name, getattr(self, name))
        for name in ("learning_rate_init", "epsilon"):
            check_range(name, getattr(self, name), low=1e-30)
        for name in ("validation_fraction", "beta_1", "beta_2"):
            check_range(name, getattr(self, name), below=1)
        for name, exempt in _COUNTS.items():
            if getattr(self, name) not in exempt:
                check_count(name, getattr(self, name))

    def _hidden_widths(self) -> list[int]:
        sizes = self.hidden_layer_sizes
        widths = list(sizes) if np.iterable(sizes) else [sizes]
        for width in widths:
            check_count("each of hidden_layer_sizes", width)
        return widths


# Whole numbers from 1, each with the other values that it may take.
_COUNTS = {"max_iter": (), "max_fun": (), "batch_size": ("auto",), "n_iter_no_change": (math.inf,)}
