"""Opening a saved file, which is untrusted, as a network or a fitted model."""

import os

from densefit.archive import ModelFileError, read_archive
from densefit.model.model import Model
from densefit.network import Network, saving


def open_file(path: str | os.PathLike[str], custom: saving.Custom = ()) -> Network | Model:
    state, formulas = read_archive(path), saving.by_name(custom)
    try:
        if state["kind"] == "network":
            return Network.of(saving.from_state(state["network"], formulas))
        return Model.from_state(state, formulas)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        cause = f"it lacks or misnames {error}" if isinstance(error, KeyError) else error
        raise ModelFileError(f"cannot open {os.fspath(path)!r}: {cause}") from error
