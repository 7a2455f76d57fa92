"""`densefit.load`."""

import os
from typing import Any

from densefit.model.opening import blaming, open_file
from densefit.network import Network
from densefit.network.saving import Custom


def load(path: str | os.PathLike[str], custom: Custom = ()) -> Any:
    """Open a saved `Network`, `Regressor` or `Classifier`. No code in the file is ever run.

    Args:
        custom: Your own activations and likelihoods that the model uses, which a file holds by name only:
            a list of them, or a dictionary from saved name to function.

    Raises:
        ModelFileError: The file is damaged, is not a model, or comes from a newer release.
    """
    opened = open_file(path, custom)
    if isinstance(opened, Network):
        return opened
    from densefit.estimators import wrap

    with blaming(path):
        return wrap(opened)
