"""A fitted model as plain data that predicts, without scikit-learn."""

from densefit.model.model import Model
from densefit.model.targets import Classes, Quantities

__all__ = ["Classes", "Model", "Quantities"]
