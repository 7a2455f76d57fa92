import copy

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from densefit.archive import read_archive, write_archive
from densefit.columns import Encoder

FRAME = pd.DataFrame(
    {
        "x": [1.5, np.nan, 3.0],
        "c": ["a", None, "b"],
        "t": pd.to_datetime(["2020-01-01", "2020-06-05", "2022-03-01"]),
        "same": 1,
    }
)


@pytest.mark.parametrize("X", [FRAME, sp.csr_array(np.eye(3))], ids=["frame", "sparse"])
def test_round_trip_through_a_file(X, tmp_path):
    encoder = Encoder.fit(X)
    write_archive(tmp_path / "e", encoder.to_state())
    loaded = Encoder.from_state(read_archive(tmp_path / "e"))
    assert (loaded.columns, loaded.features) == (encoder.columns, encoder.features)
    before, after = (sp.csr_array(each.transform(X)).toarray() for each in (encoder, loaded))
    np.testing.assert_array_equal(after, before)


def mutations(node):
    """Every copy of `node` with one part replaced by something else."""
    yield from (
        None,
        True,
        -1,
        0.0,
        1e-320,
        np.nan,
        np.inf,
        "a",
        "date",
        "hour",
        [],
        ["a", "a"],
        {},
        np.ones(2),
    )
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        for replacement in mutations(node[key]):
            changed = copy.copy(node)
            changed[key] = replacement
            yield changed


def test_altered_state_is_refused_or_still_gives_valid_features():
    refused = 0
    for state in mutations(Encoder.fit(FRAME).to_state()):
        try:
            encoder = Encoder.from_state(state)
            features = encoder.transform(FRAME)
        except ValueError:
            refused += 1
            continue
        for feature, values in zip(encoder.features, features.T, strict=True):
            assert (np.isfinite(values) | (np.isnan(values) & feature.has_missing)).all()
            assert not feature.n_levels or set(values) <= set(range(feature.n_levels))
    assert refused > 500
