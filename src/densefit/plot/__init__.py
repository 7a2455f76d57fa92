"""Pictures of a fitted model. Each function draws on `ax`, or on a new pyplot figure, and returns the axes.

A model is a `Regressor`, a `Classifier` or a `Network`. Large tables are sampled, always in the same way,
and the picture then says so. These arguments mean the same everywhere:

- `target` picks one target, class or label, by name or else by position.
- `sample_weight` holds a weight for each row, or names a column of X.
- `exposure` is for a `Network`; an estimator reads its own column.
- `held_out=True` says that X and y are the rows given to `fit`, and draws the predictions of members that
  never saw them.
"""

from densefit.plot.boundary import decision_boundary
from densefit.plot.confusion import confusion_matrix
from densefit.plot.dependence import partial_dependence
from densefit.plot.fit import actual_vs_expected, calibration, predicted_vs_actual
from densefit.plot.importance import permutation_importance
from densefit.plot.training import activations, gradient_sizes, learning_curves

__all__ = [
    "activations",
    "actual_vs_expected",
    "calibration",
    "confusion_matrix",
    "decision_boundary",
    "gradient_sizes",
    "learning_curves",
    "partial_dependence",
    "permutation_importance",
    "predicted_vs_actual",
]
