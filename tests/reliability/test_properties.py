"""Whatever the input, the result is NumPy's or a clear error, and no kernel leaves its buffers.

DENSEFIT_CASES sets how many cases are tried in all.
"""

import os
import tempfile
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

from densefit import SGD, Classifier, Network, Regressor
from densefit.engine.memory import aligned_matrix
from densefit.engine.target import host
from densefit.engine.threads import Team
from densefit.network.dataset import prepare
from densefit.network.settings import Settings

N_CASES = int(os.environ.get("DENSEFIT_CASES", 200))
ACTIVATIONS = {"relu": lambda z: np.maximum(z, 0), "tanh": np.tanh}
PRECISIONS = st.sampled_from(["float32", "float64"])
TRAINED_IN = ["float32", "float64", *["bfloat16"] * host().has("avx512bf16")]
SEEDS = st.integers(0, 2**32)
WIDTHS = st.integers(1, 18) | st.sampled_from([31, 32, 33, 63, 64, 65, 127, 128, 129])
SIZES = st.lists(WIDTHS, min_size=2, max_size=4)
HEIGHTS = st.integers(1, 35) | st.sampled_from([63, 64, 65, 255, 256, 257, 513])
DTYPES = ["?", "i1", "u2", "i4", ">i4", "i8", "u8", "f2", "f4", ">f4", "f8", ">f8", "g", "O"]


def cases(share):
    return settings(
        max_examples=max(round(share * N_CASES), 1),
        derandomize=True,
        deadline=None,
        phases=[Phase.explicit, Phase.generate, Phase.shrink],
        suppress_health_check=list(HealthCheck),
    )


def read_only(array):
    return np.lib.stride_tricks.as_strided(array, writeable=False)


def memory_mapped(array):
    with tempfile.TemporaryFile() as file:
        file.write(b"\0" * 64 + array.tobytes())
        file.flush()
        return np.memmap(file, array.dtype, "r", 64, array.shape)


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def in_a_record(array):
    records = np.zeros(array.shape, [("before", "u1"), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


def split_entries(array):
    """CSR with wide indices, in falling order, where each value is the sum of two entries."""
    n_rows, width = array.shape
    halves, columns = array[:, ::-1].repeat(2, axis=1) / 2, np.arange(width)[::-1].repeat(2)
    starts = np.arange(n_rows + 1) * 2 * width
    return scipy.sparse.csr_array((halves.ravel(), np.tile(columns, n_rows), starts), array.shape)


ANY_LAYOUTS = [
    np.asfortranarray,
    read_only,
    np.ndarray.tolist,
    np.ma.array,
    lambda array: array.repeat(3, axis=0)[::3],
    lambda array: array.repeat(2, axis=-1)[..., ::2],
    lambda array: np.flip(np.flip(array).copy()),
]
RAW_LAYOUTS = [memory_mapped, unaligned, in_a_record]
SPARSE_LAYOUTS = [scipy.sparse.csr_matrix, scipy.sparse.csc_array, scipy.sparse.coo_array, split_entries]


def laid_out(data, array, at_the_end_of_memory, sparse=False):
    """The same values, somewhere and somehow else."""
    layouts = [*ANY_LAYOUTS, *([] if array.dtype == object else [*RAW_LAYOUTS, *[at_the_end_of_memory] * 4])]
    if sparse and array.dtype in (np.float32, np.float64):
        layouts += [*SPARSE_LAYOUTS, pd.DataFrame, lambda a: pl.from_numpy(a, orient="row")]
    return data.draw(st.sampled_from(layouts))(array)


def random_table(data, generator, shape, precision):
    dtype = np.dtype(data.draw(st.just(precision) | st.sampled_from(DTYPES)))
    values = generator.normal(size=shape) * (generator.random(shape) < 0.8)
    return (np.abs(2 * values) if dtype.kind in "bu" else values).astype(dtype)


def random_network(sizes, activation, likelihood, precision, generator):
    network = Network(sizes, activation, likelihood, generator, dtype=precision)
    for bias in network.biases:
        bias += generator.normal(0, 0.2, len(bias))
    network.weights[-1] *= 0.1
    return network


def random_target(likelihood, generator, n_rows, n_targets):
    if likelihood == "categorical":
        return generator.integers(n_targets, size=n_rows)
    return generator.integers(2, size=(n_rows, n_targets))


def assert_forward_is_numpys(network, activation, table, X):
    """Within the rounding error that sums of these magnitudes can have."""
    h = X.astype(np.float64)
    magnitude = np.abs(h)
    for weights, bias in zip(network.weights, network.biases, strict=True):
        z, magnitude = h @ weights.T + bias, magnitude @ np.abs(weights.T) + np.abs(bias)
        h = ACTIVATIONS[activation](z)
    outputs = network.forward(table)
    assert outputs.shape == z.shape
    assert (np.abs(outputs - z) <= 20 * np.finfo(outputs.dtype).eps * (magnitude + 1)).all()


def assert_close(got, expected, precision):
    tolerance = {"float32": 3e-4, "float64": 1e-10}[precision]
    for ours, theirs in zip(got, expected, strict=True):
        assert np.abs(ours - theirs).max() <= tolerance * (1 + np.abs(theirs).max())


def test_the_guards_notice_one_value_too_many(guarded):
    def write_past_the_end():
        with guarded():
            np.lib.stride_tricks.as_strided(aligned_matrix(1, 16, np.float32)[0], (17,))[16] = 0

    with pytest.raises(AssertionError, match="a guard was hit"):
        write_past_the_end()


@cases(0.4)
@given(st.data(), SIZES, HEIGHTS, st.sampled_from(list(ACTIVATIONS)), PRECISIONS, SEEDS)
def test_any_array_gives_numpys_outputs(
    guarded, at_the_end_of_memory, data, sizes, n_rows, activation, precision, seed
):
    generator = np.random.default_rng(seed)
    X = random_table(data, generator, (n_rows, sizes[0]), precision)
    table = laid_out(data, X.copy(), at_the_end_of_memory, sparse=True)
    with guarded():
        network = random_network(sizes, activation, "squared_error", precision, generator)
        assert_forward_is_numpys(network, activation, table, X)
        assert network.predict(X[:0]).shape == (0, sizes[-1])


@cases(0.25)
@given(
    st.data(),
    SIZES,
    HEIGHTS,
    PRECISIONS,
    SEEDS,
    st.lists(st.floats() | st.floats(width=32), min_size=1, max_size=3),
)
def test_extreme_values_give_numpys_outputs_or_are_named(
    guarded, at_the_end_of_memory, data, sizes, n_rows, precision, seed, values
):
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(n_rows, sizes[0]))
    X.flat[generator.integers(X.size, size=len(values))] = values
    table, largest = laid_out(data, X, at_the_end_of_memory), float(np.finfo(precision).max)
    with guarded():
        network = random_network(sizes, "relu", "squared_error", precision, generator)
        if len(unfit := np.argwhere(~(np.abs(X) <= largest))):
            with pytest.raises(ValueError, match=r"X has .* column {1}, row {0}$".format(*unfit[0])):
                network.forward(table)
        elif np.abs(X).max() < 1e-6 * largest:
            assert_forward_is_numpys(network, "relu", table, X)
        else:
            assert network.forward(table).shape == (n_rows, sizes[-1])


@cases(0.25)
@given(st.data(), SIZES, HEIGHTS, st.sampled_from(["gaussian", "categorical", "poisson"]), PRECISIONS, SEEDS)
def test_any_arrays_give_numpys_step(
    guarded, at_the_end_of_memory, data, sizes, n_rows, likelihood, precision, seed
):
    generator = np.random.default_rng(seed)
    X = random_table(data, generator, (n_rows, sizes[0]), precision)
    y = random_target(likelihood, generator, n_rows, sizes[-1])
    y = y.astype(data.draw(st.sampled_from([precision, "i8", ">f8", "u1"])))
    weight = generator.random(n_rows) * 10.0 ** data.draw(st.integers(-300, 300))
    given_X = laid_out(data, X.copy(), at_the_end_of_memory, sparse=True)
    given_y, given_weight = (laid_out(data, array.copy(), at_the_end_of_memory) for array in (y, weight))
    with guarded():
        network = random_network(sizes, "tanh", likelihood, precision, generator)
        trace, before = network.trace(X, y, weight), [array.copy() for array in network.weights]
        gradients = [dz.T @ h for dz, h in zip(trace.dz, [trace.inputs, *trace.h], strict=False)]
        assert_close(network.gradients(given_X, given_y, given_weight)[0], gradients, precision)
        history = network.fit(given_X, given_y, SGD(0.1), None, 1, sample_weight=given_weight)
        stepped = [old - 0.1 * gradient for old, gradient in zip(before, gradients, strict=True)]
        assert_close([*network.weights, *history.loss], [*stepped, trace.loss], precision)
    assert np.array_equal(given_y, y)
    assert np.array_equal(given_weight, weight)
    assert np.array_equal(given_X.toarray() if scipy.sparse.issparse(given_X) else given_X, X)


@cases(0.05)
@given(SIZES, HEIGHTS, HEIGHTS, st.integers(2, 4), st.booleans(), st.sampled_from(TRAINED_IN), SEEDS)
@example(sizes=[1, 1], n_rows=18, batch_size=9, n_threads=2, sparse=False, precision="float64", seed=0)
def test_any_batches_on_any_threads_give_the_same_bits(
    guarded, sizes, n_rows, batch_size, n_threads, sparse, precision, seed
):
    def train(n_threads):
        generator = np.random.default_rng(seed)
        network = random_network(sizes, "tanh", "gaussian", precision, generator)
        X, y = (
            generator.normal(size=(min(n_rows, 3 * batch_size), sizes[0])),
            generator.normal(size=sizes[-1]),
        )
        rows = prepare(
            network.architecture, scipy.sparse.csr_array(X) if sparse else X, np.tile(y, (len(X), 1))
        )
        rows = rows.subset(generator.permutation(len(X)))
        with Team(n_threads) as team:
            losses = list(network.trainer.epochs(rows, Settings(batch_size=batch_size, dropout=0.1), 1, team))
        return losses, network.state.parameters.flat.tobytes()

    with guarded():
        shared = train(n_threads)
    assert shared == train(1)


CELLS = {
    "float64": st.floats(allow_infinity=False),
    "float32": st.floats(width=32),
    "Int64": st.none() | st.integers(-(2**63), 2**63 - 1),
    "uint8": st.integers(0, 2),
    "boolean": st.none() | st.booleans(),
    "string": st.none() | st.text(max_size=3) | st.sampled_from(["1.5", "NA", "2020-01-01", "1e999"]),
    "category": st.none() | st.sampled_from(["a", "b", "", "1"]),
    "datetime64[us]": st.none() | st.datetimes(),
    "timedelta64[s]": st.none() | st.integers(-(10**9), 10**9),
    "object": st.none() | st.floats() | st.integers() | st.text(max_size=2) | st.just(date(2020, 1, 1)),
}


def odd_frame(data, dtypes, n_rows, generator):
    columns = {}
    for name, dtype in dtypes.items():
        cells = data.draw(st.lists(CELLS[dtype], min_size=1, max_size=5))
        columns[name] = pd.Series(
            [cells[i] for i in generator.integers(len(cells), size=n_rows)], dtype=dtype
        )
    return pd.DataFrame(columns).set_axis(generator.integers(3, size=n_rows))


@cases(0.05)
@given(
    st.data(),
    st.dictionaries(
        st.sampled_from(["a", "b c", "", "é", 0, 7]), st.sampled_from(list(CELLS)), min_size=1, max_size=4
    ),
    st.integers(4, 40),
    st.sampled_from([Regressor, Classifier]),
    st.sampled_from(["auto", "plain"]),
    SEEDS,
)
def test_an_odd_frame_gives_numpys_outputs_or_its_column_is_named(
    guarded, data, dtypes, n_rows, kind, recipe, seed
):
    generator = np.random.default_rng(seed)
    frame, new = (odd_frame(data, dtypes, n, generator) for n in (n_rows, 20))
    estimator = kind(recipe=recipe, n_members=1, hidden=(5,), epochs=2, n_jobs=1, random_state=seed)
    with guarded():
        try:
            features = estimator.fit(frame, np.arange(n_rows) % 2).model_.features(new)
        except ValueError as error:
            if str(error).startswith("Column "):
                return
            raise
        (member,) = estimator.members_
        assert_close([member.forward(features)], [member.trace(features, np.zeros(20)).z[-1]], "float32")
        assert np.isfinite(estimator.predict_dist(new).std()).all()
