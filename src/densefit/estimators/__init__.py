"""scikit-learn estimators: raw tables in, tuned defaults, calibrated distributions out."""

from densefit.estimators.classifier import Classifier
from densefit.estimators.recipe import Recipe
from densefit.estimators.regressor import Regressor
from densefit.model import Classes, Model


def wrap(model: Model) -> Regressor | Classifier:
    """The fitted estimator around a model."""
    return (Classifier if isinstance(model.target, Classes) else Regressor).around(model)


__all__ = ["Classifier", "Recipe", "Regressor", "wrap"]
