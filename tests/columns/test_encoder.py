import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import estimator_checks
from sklearn.utils.validation import check_is_fitted

from densefit.columns import Encoder, Feature


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "id": np.arange(60),
            "size": rng.normal(50, 9, 60),
            "colour": rng.choice(["red", "green", "blue"], 60),
            "always": 20.0,
            "years": rng.uniform(size=60),
        }
    )


def test_features_and_columns_describe_the_table(frame):
    encoder = Encoder.fit(frame, exclude=["Years"])
    kinds = ["identifier", "number", "category", "constant", "excluded"]
    assert [column.kind for column in encoder.columns] == kinds
    assert encoder.features == (Feature("size", 1, 0, False, 60), Feature("colour", 2, 4, False, 3))
    assert (encoder.named, encoder.n_columns) == (True, 5)
    features = encoder.transform(frame)
    assert (features.shape, features.dtype, features.flags.c_contiguous) == ((60, 2), np.float32, True)
    assert encoder.transform(frame.iloc[:0]).shape == (0, 2)


def test_frames_match_by_name_and_arrays_by_position(frame):
    encoder = Encoder.fit(frame, exclude="years")
    expected = encoder.transform(frame)
    other = frame[["colour", "size"]].rename(columns={"size": " SIZE"}).assign(extra=[[1]] * 60)
    for X in (other, frame.assign(always=19.9), frame.to_numpy(), pd.DataFrame(frame.to_numpy())):
        assert_array_equal(encoder.transform(X), expected)
    with pytest.raises(ValueError, match=r"'colour' is missing.*'color'"):
        encoder.transform(frame.rename(columns={"colour": "color"}))
    with pytest.raises(ValueError, match="X has 4 features"):
        encoder.transform(frame.to_numpy()[:, :4])


def test_an_unused_column_does_not_stand_in_for_a_used_one():
    frame = pd.DataFrame({"age": [1, 2], "Age": [5, 6]})
    with pytest.raises(ValueError, match="'age' is missing"):
        Encoder.fit(frame, exclude=["Age"]).transform(frame[["Age"]])


def test_integer_labels_are_followed_when_reordered():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(9, 3)))
    for first, second in ((frame, frame[[2, 0, 1]]), (frame[[2, 0, 1]], frame)):
        encoder = Encoder.fit(first)
        assert_array_equal(encoder.transform(second), encoder.transform(first))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"categorical": ["color"]}, ValueError, "nearest name is 'colour'"),
        ({"exclude": [5]}, ValueError, "position 5"),
        ({"categorical": [True, False]}, TypeError, "name or its position"),
    ],
)
def test_bad_options_are_refused(frame, options, error, message):
    with pytest.raises(error, match=message):
        Encoder.fit(frame, **options)


def test_repeated_names_are_refused(frame):
    with pytest.raises(ValueError, match="'size' is ambiguous"):
        Encoder.fit(frame[["size", "size"]])


def test_table_without_a_usable_column_has_no_features():
    X = [[1.0, None], [1.0, None]]
    encoder = Encoder.fit(X)
    assert [column.kind for column in encoder.columns] == ["constant", "empty"]
    assert encoder.transform(X).shape == (2, 0)
    assert_array_equal(encoder.chain(X, np.zeros((2, 0))), np.zeros((2, 2)))


def test_infinity_is_refused_with_the_columns_name(frame):
    bad = frame.assign(years=[1.0] * 59 + [-np.inf])
    for call in (Encoder.fit, Encoder.fit(frame).transform):
        with pytest.raises(ValueError, match=r"'years'.*infinity"):
            call(bad)


@pytest.mark.parametrize("shape", [(5000, 19), (40, 900)])
def test_blocks_give_the_same_as_single_rows(shape):
    X = np.random.default_rng(0).normal(size=shape)
    X[::7, 3], X[:, 5] = np.nan, 1.0
    encoder = Encoder.fit(X)
    features = encoder.transform(X)
    assert_array_equal(encoder.transform(pd.DataFrame(X)), features)
    for row in (0, 17, len(X) - 1):
        assert_array_equal(encoder.transform(X[[row]]), features[[row]])


def test_transform_needs_little_memory_beyond_its_result():
    X = np.random.default_rng(0).normal(size=(100_000, 20))
    encoder = Encoder.fit(X)
    tracemalloc.start()
    features = encoder.transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * features.nbytes


@pytest.mark.parametrize("plain", [False, True])
def test_chain_agrees_with_finite_differences(frame, plain):
    frame.loc[0, "size"] = np.nan
    encoder = Encoder.fit(frame, plain=plain)
    gradient = np.random.default_rng(1).normal(size=(60, 2, 3))
    expected = np.zeros((60, 2, 5))
    for position, name in ((1, "size"), (4, "years")):
        up, down = (encoder.transform(frame.assign(**{name: frame[name] + h}), float) for h in (1e-6, -1e-6))
        expected[..., position] = np.einsum("nkf,nf->nk", gradient, np.nan_to_num(up - down) / 2e-6)
    assert_allclose(encoder.chain(frame, gradient), expected, rtol=1e-6)


def test_pickled_encoder_serves_many_threads(frame):
    encoder = Encoder.fit(frame)
    copy = pickle.loads(pickle.dumps(encoder))
    with ThreadPoolExecutor(4) as pool:
        for features in pool.map(copy.transform, [frame.assign(colour=frame.colour.str.upper())] * 8):
            assert_array_equal(features, encoder.transform(frame))


class Wrapper(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.encoder_ = Encoder.fit(X)
        self.n_features_in_ = self.encoder_.n_columns
        return self

    def transform(self, X):
        check_is_fitted(self)
        return self.encoder_.transform(X, np.float64)

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


@estimator_checks.parametrize_with_checks([Wrapper()])
def test_scikit_learn_accepts_the_input_handling(estimator, check):
    check(estimator)
