"""scikit-learn's `MLPClassifier` and `MLPRegressor`, trained by densefit's compiled loop."""

from densefit.neural_network.classifier import MLPClassifier
from densefit.neural_network.regressor import MLPRegressor

__all__ = ["MLPClassifier", "MLPRegressor"]
