import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from densefit.columns import Encoder, soften

DENSE = np.array([[0, 2, 0, 5, 1], [-4, 0, 0, 5, np.nan], [1, 8, 0, 5, 0]])
SCALED = np.array([[0, 0.25, 1], [-1, 0, 0], [0.25, 1, 0]])


@pytest.mark.parametrize("form", [sp.csr_array, sp.csc_matrix, sp.coo_array, np.array, pd.DataFrame])
def test_columns_are_scaled_by_their_largest_magnitude(form):
    for plain, expected in ((True, SCALED), (False, soften(SCALED))):
        features = Encoder.fit(sp.csr_array(DENSE), plain=plain).transform(form(DENSE))
        assert features.format == "csr"
        assert (features.dtype, features.indices.dtype, features.indptr.dtype) == ("f4", "i4", "i4")
        assert_allclose(features.toarray(), expected, rtol=1e-6)


@pytest.mark.parametrize("categorical", [None, [1]])
def test_dense_encoder_accepts_sparse_rows(categorical):
    encoder = Encoder.fit(DENSE, categorical=categorical)
    assert_array_equal(encoder.transform(sp.csc_array(DENSE)), encoder.transform(DENSE))


def test_repeated_entries_are_summed_without_changing_the_input():
    X = sp.csr_array(([1.0, 3.0, 2.0], [0, 0, 0], [0, 2, 3]), shape=(2, 1))
    assert_array_equal(Encoder.fit(X, plain=True).transform(X).toarray(), [[1], [0.5]])
    assert X.data.tolist() == [1, 3, 2]


def test_bad_sparse_input_is_refused():
    encoder = Encoder.fit(sp.csr_array(DENSE))
    for call in (Encoder.fit, encoder.transform):
        with pytest.raises(ValueError, match=r"'x4'.*infinity"):
            call(sp.csr_array(np.nan_to_num(DENSE, nan=np.inf)))
    with pytest.raises(ValueError, match="indices"):
        encoder.transform(sp.csr_array(([1.0], [9], [0, 1]), shape=(1, 5)))
    with pytest.raises(ValueError, match="categorical="):
        Encoder.fit(sp.csr_array(DENSE), categorical=[0])


def test_wide_matrix_is_never_made_dense():
    X = sp.random_array((4000, 50_000), density=5e-4, rng=0, format="csr")
    tracemalloc.start()
    features = Encoder.fit(X).transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert features.nnz == X.nnz
    assert peak < 80e6
