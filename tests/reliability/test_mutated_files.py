"""An altered model file is refused with a `ModelFileError`, or holds a model that works.

DENSEFIT_MUTATIONS sets how many alterations are tried.
"""

import json
import os
import re
import warnings
from collections import defaultdict
from contextlib import suppress
from functools import partial, reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from densefit import ModelFileError, Network, load
from densefit.activations import ACTIVATIONS
from densefit.archive import FORMAT_VERSION, read_archive, write_archive
from densefit.likelihoods import LIKELIHOODS

FOLDER = Path(__file__).parents[1] / "fixtures" / f"v{FORMAT_VERSION}"
FILES = sorted(FOLDER.glob("*.densefit"))
N_MUTATIONS = int(os.environ.get("DENSEFIT_MUTATIONS", 240))
NUMBERS = [0, 1, -1, 2, 255, 2**24 + 1, 2**31, 2**63, -(2**63), 10**400, 0.5, 1e-320, 1e308, np.nan, np.inf]
STRANGERS = [None, True, "", "x", [], {}, [[]], {"a": 1}, np.zeros(0), np.ones((2, 2)), np.array(1)]
WORDS = [
    *ACTIVATIONS,
    *LIKELIHOODS,
    "float64",
    "bfloat16",
    "category",
    "constant",
    "date",
    "network",
    "O",
    "S",
]
DTYPES = ["?", "u1", "i4", "i8", "u8", "f2", "f4", "f8"]


def pick(generator, choices):
    return choices[generator.integers(len(choices))]


def places(node, path=()):
    yield path, node
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield from places(node[key], (*path, key))


def altered_array(array, generator):
    array = np.atleast_1d(array)
    if array.size and generator.random() < 0.5:
        with np.errstate(all="ignore"):
            value = np.array(pick(generator, [n for n in NUMBERS if n != 10**400])).astype(array.dtype)
        array.flat[generator.integers(array.size) if generator.random() < 0.7 else slice(None)] = value
        return array
    shapes = [array[:-1], array[:0], array[::-1], array.T, array[None], array.ravel(), array.repeat(2, 0)]
    return pick(generator, [*shapes, -array, array.astype(pick(generator, DTYPES))])


def altered(value, generator):
    if generator.random() < 0.25:
        return pick(generator, pick(generator, [STRANGERS, NUMBERS]))
    match value:
        case np.ndarray():
            return altered_array(value, generator)
        case bool():
            return not value
        case int() | float() | None:
            return pick(generator, [*NUMBERS, (value or 0) + 1, (value or 0) - 1])
        case str():
            return pick(generator, WORDS)
        case list():
            return pick(generator, [value[1:], value[:-1], value[::-1], value * 2, value[:1] * len(value)])
    dropped = pick(generator, [*value, None])
    return {key: value[key] for key in value if key != dropped} | ({} if dropped else {"extra": 1})


def write_mutation(source, target, generator):
    """Returns what was altered."""
    if generator.random() < 0.1:
        content = bytearray(source.read_bytes())
        position = generator.integers(len(content))
        content[position] ^= generator.integers(1, 256)
        target.write_bytes(pick(generator, [content, content[:position]]))
        return f"byte {position}"
    state = read_archive(source)
    other = dict(places(read_archive(pick(generator, [path for path in FILES if path != source]))))
    # Fields are drawn first, or long lists and the notes would take most of the alterations.
    nodes, by_field = dict(places(state)), defaultdict(list)
    for path in list(nodes)[1:]:
        field = path[:2] if path[0] == "notes" else tuple(step for step in path if isinstance(step, str))
        by_field[field].append(path)
    path = pick(generator, pick(generator, list(by_field.values())))
    borrows = path in other and generator.random() < 0.3
    node, last = nodes[path[:-1]], path[-1]
    node[last] = other[path] if borrows else altered(node[last], generator)
    write_archive(target, state)
    return f"{path} = {node[last]!r:.200}"


def use(model, case):
    """Every method gives a result for each row, unless a column or a part that it needs is now gone."""
    forms = {"frame": pd.DataFrame, "array": np.array, "sparse": scipy.sparse.csr_array}
    (X,) = (forms[form](case[form]) for form in forms.keys() & case.keys())
    try:
        for method in [*case["expected"], "input_gradient"]:
            assert len(getattr(model, method)(X)) == X.shape[0]
    except ValueError as error:
        if re.match(r"Column '|X has \d+ features|the exposure|.* partial_fit", str(error)):
            return
        raise
    train = partial(model.fit, epochs=1) if isinstance(model, Network) else model.partial_fit
    with suppress(ValueError):
        train(X, model.predict(X))


def is_refused(path, case):
    try:
        model = load(path)
    except ModelFileError:
        return True
    # Weights may now be finite and absurd.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        use(model, case)
    return False


@pytest.mark.parametrize("source", FILES, ids=lambda path: path.stem)
def test_an_altered_file_is_refused_or_works(source, tmp_path):
    case, refused = json.loads(source.with_suffix(".json").read_text()), []
    assert not is_refused(source, case)
    for seed in range(N_MUTATIONS // len(FILES)):
        change = write_mutation(source, tmp_path / "m", np.random.default_rng([seed, FILES.index(source)]))
        print(change)  # Shown on failure, when the last line is the cause.
        refused.append(is_refused(tmp_path / "m", case))
    assert 0.3 < np.mean(refused) < 1


@pytest.mark.parametrize(
    ("name", "path", "value"),
    [
        ("regressor", ("members", 0, "embedding", "curve_columns", 0), 10**6),
        ("regressor", ("members", 0, "embedding", "direct", 0), -1),
        ("regressor", ("members", 0, "embedding", "knots", 1), np.nan),
        ("regressor", ("members", 0, "embedding", "level_counts", 0), 2**24),
        ("regressor", ("members", 0, "sizes", 1), 10**7),
        ("regressor", ("members", 1, "likelihood", "name"), "laplace"),
        ("regressor", ("exposure",), 1),
        ("regressor", ("notes", "settings", "n_jobs"), "all"),
        ("counts", ("target", "scale", 0), 2.0),
        ("several_targets", ("dispersion",), None),
        ("multiclass", ("target", "classes", 0), "mid"),
        ("network", ("network", "activations", 1, "settings", "alpha"), np.nan),
        ("network", ("network", "activations", 0), {"custom": "os.system"}),
    ],
)
def test_a_value_that_would_give_a_wrong_result_is_refused(name, path, value, tmp_path):
    state = read_archive(FOLDER / f"{name}.densefit")
    reduce(getitem, path[:-1], state)[path[-1]] = value
    write_archive(tmp_path / "m", state)
    with pytest.raises(ModelFileError, match="cannot open"):
        load(tmp_path / "m")
