"""A network as plain data and back. Users' own formulas are saved by name, never as code."""

import copy
import dataclasses
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from densefit.activations import ACTIVATIONS
from densefit.likelihoods import LIKELIHOODS
from densefit.network.architecture import Architecture, Parameters
from densefit.network.embedding import Embedding
from densefit.network.state import State

Custom = Mapping[str, Any] | Iterable[Any]
"""Users' own activations and likelihoods, alone or under their saved names."""


def _name(formula: Any) -> str:
    return getattr(formula, "__name__", type(formula).__name__)


def describe(formula: Any, registry: Mapping[str, Any]) -> dict[str, Any]:
    """A built-in's name and settings, or the name alone of a user's own function or object."""
    for name, entry in registry.items():
        if formula is entry and not dataclasses.is_dataclass(entry):
            return {"name": name}
        if dataclasses.is_dataclass(entry) and type(formula) in (entry, type(entry)):
            return {"name": name, "settings": dataclasses.asdict(formula)}
    if dataclasses.is_dataclass(type(formula)):
        return {"custom": _name(formula), "settings": dataclasses.asdict(formula)}
    has_attributes = bool(getattr(formula, "__dict__", None))
    return {"custom": _name(formula), "settings": None, "unsaved_settings": has_attributes}


def by_name(custom: Custom) -> dict[str, Any]:
    return dict(custom) if isinstance(custom, Mapping) else {_name(formula): formula for formula in custom}


def resolve(description: dict[str, Any], registry: Mapping[str, Any], custom: Mapping[str, Any]) -> Any:
    settings = description.get("settings")
    if "custom" not in description:
        entry = registry[description["name"]]
        if not dataclasses.is_dataclass(entry):
            return entry
        formula = (entry if isinstance(entry, type) else type(entry))(**description["settings"])
        for name, value in vars(formula).items():
            if not isinstance(value, str | tuple) and not math.isfinite(value):
                raise ValueError(f"the setting {name} must be finite, got {value}")
        return formula
    name = description["custom"]
    if name not in custom:
        raise LookupError(f"the model uses its author's own {name!r}: pass it as load(path, custom=[{name}])")
    given = custom[name]
    if not isinstance(given, type):
        # One object may stand for several layers' that differ in their numbers.
        numbers = {key: value for key, value in (settings or {}).items() if isinstance(value, int | float)}
        changes = {key: value for key, value in numbers.items() if value != getattr(given, key, value)}
        return dataclasses.replace(given, **changes) if changes else given
    if description.get("unsaved_settings"):
        raise LookupError(
            f"{name} is no dataclass, so its settings were not saved: pass the object that the model was "
            f"fitted with, as load(path, custom=[{name}(...)])"
        )
    return given(**(settings or {}))


def _arrays(parameters: Parameters) -> list[np.ndarray]:
    """Layers as (outputs, inputs + 1) with the bias last, then the embedding's gates, curves and levels."""
    return parameters.layers + (
        [parameters.gates, parameters.curves, parameters.levels] if hasattr(parameters, "gates") else []
    )


def to_state(state: State, as_objects: bool = False) -> dict[str, Any]:
    """With `as_objects`, formulas stay as they are, for pickle."""
    architecture = state.architecture
    activations: list[Any] = list(architecture.activations)
    likelihood: Any = architecture.likelihood
    if not as_objects:
        activations, likelihood = (
            [describe(a, ACTIVATIONS) for a in activations],
            describe(likelihood, LIKELIHOODS),
        )
        formulas: dict[str, Any] = {}
        for description, graph in zip(activations, architecture.activation_graphs, strict=True):
            if formulas.setdefault(repr(description), graph) != graph:
                raise ValueError(
                    f"two different activations are both named {description['custom']!r}; rename one"
                )
    embedding = architecture.embedding
    return {
        "sizes": list(architecture.sizes),
        "activations": activations,
        "likelihood": likelihood,
        "dtype": architecture.precision,
        "embedding": embedding
        and {field.name: getattr(embedding, field.name) for field in dataclasses.fields(embedding)},
        "parameters": list(map(copy.copy, _arrays(state.parameters))),
        "moments": {name: list(map(copy.copy, _arrays(moment))) for name, moment in state.moments.items()},
        "dispersion": state.dispersion,
        "seed": state.seed,
        "step": state.step,
        "epoch": state.epoch,
    }


def from_state(saved: dict[str, Any], custom: Mapping[str, Any] | None) -> State:
    """Check every shape, since a file is not to be trusted. Without `custom`, formulas are objects."""
    activations, likelihood = saved["activations"], saved["likelihood"]
    if custom is not None:
        activations = [resolve(description, ACTIVATIONS, custom) for description in activations]
        likelihood = resolve(likelihood, LIKELIHOODS, custom)
    embedding = saved["embedding"] and Embedding(
        **{name: np.array(a) for name, a in saved["embedding"].items()}
    )
    architecture = Architecture(saved["sizes"], activations, likelihood, saved["dtype"], embedding)
    counters = saved["seed"], saved["step"], saved["epoch"]
    if not all(type(counter) is int and counter >= 0 for counter in counters) or saved["step"] > 2**53:
        raise ValueError("the seed, step and epoch must be whole numbers from 0")
    for arrays in (saved["parameters"], *saved["moments"].values()):
        if sum(array.size for array in arrays) != architecture.n_parameters:
            raise ValueError("the arrays do not have the sizes that the layers need")

    state = State(architecture, saved["seed"])
    if saved["dispersion"] is not None:
        state.dispersion = spread = np.array(saved["dispersion"], np.float64)
        if spread.shape != architecture.sizes[-1:] or not (np.isfinite(spread) & (spread > 0)).all():
            raise ValueError("the dispersion must be one positive number per target")
    state.moments = {name: Parameters(architecture) for name in saved["moments"]}
    state.step, state.epoch = saved["step"], saved["epoch"]
    filled = [state.parameters, *state.moments.values()]
    for parameters, arrays in zip(filled, [saved["parameters"], *saved["moments"].values()], strict=True):
        for view, array in zip(_arrays(parameters), arrays, strict=True):
            if (array.shape, array.dtype) != (view.shape, view.dtype):
                raise ValueError(
                    f"expected {view.dtype} of shape {view.shape}, got {array.dtype} of {array.shape}"
                )
            view[...] = array
    if custom is not None and not np.isfinite(state.parameters.flat).all():
        raise ValueError("the weights are not all finite")
    return state
