"""Opening a saved file, which is untrusted, as a network or a fitted model."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from densefit.archive import ModelFileError, read_archive
from densefit.likelihoods import Bernoulli, Categorical
from densefit.model.checks import require
from densefit.model.model import Model
from densefit.model.targets import Classes
from densefit.network import Network, saving

_FAULTS = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


def open_file(path: str | os.PathLike[str], custom: saving.Custom = ()) -> Network | Model:
    state, formulas = read_archive(path), saving.by_name(custom)
    with blaming(path):
        require(state["kind"] in ("network", "model"), "it holds neither a network nor a model")
        if state["kind"] == "network":
            return Network.of(saving.from_state(state["network"], formulas))
        model = Model.from_state(state, formulas)
        _check_agreement(model)
        return model


@contextmanager
def blaming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Report what goes wrong with values from the file as a `ModelFileError`."""
    try:
        yield
    except _FAULTS as error:
        cause = f"it lacks or misnames {error}" if isinstance(error, KeyError) else error
        raise ModelFileError(f"cannot open {os.fspath(path)!r}: {cause}") from error


def _check_agreement(model: Model) -> None:
    """Parts that are each valid must also suit one another."""
    likelihood, target = model.likelihood, model.target
    same = [type(member.likelihood) is type(likelihood) for member in model.members]
    require(same, "the members have different likelihoods")
    if isinstance(target, Classes):
        suited = isinstance(likelihood, Bernoulli if len(target.classes) == 2 else Categorical)
    else:
        shifted, scaled = target.center.any(), (target.scale != 1).any()
        allowed = {"shift": True, "scale": not shifted, "none": not (shifted or scaled)}
        suited = allowed[likelihood.scaling] and not likelihood.takes_labels
    require(suited, "the likelihood does not suit the target")
    require(model.exposure is None or "exposure" in likelihood.extras, "the likelihood takes no exposure")
    require(model.dispersion is not None or not likelihood.has_dispersion, "the dispersion is missing")
    embedded = any(member.architecture.embedding for member in model.members)
    require(not (embedded and model.encoder.sparse), "sparse columns cannot have an embedding")
