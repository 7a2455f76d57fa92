"""Files that any release wrote must open, and predict what they predicted then."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from densefit import Adam, load
from densefit.archive import FORMAT_VERSION, read_archive

FIXTURES = Path(__file__).parent / "fixtures"
FORMS = {"frame": pd.DataFrame, "array": np.array, "sparse": scipy.sparse.csr_array}


def each_file(pattern):
    paths = sorted(FIXTURES.glob(f"v*/{pattern}.densefit"))
    return pytest.mark.parametrize("path", paths, ids=lambda path: f"{path.parent.name}-{path.stem}")


def read_case(path):
    case = json.loads(path.with_suffix(".json").read_text())
    (X,) = (FORMS[form](case[form]) for form in FORMS.keys() & case.keys())
    return X, case


def assert_same(result, recorded, what):
    expected = np.array(recorded)
    assert result.shape == expected.shape, what
    if expected.dtype.kind == "f":
        # Processors round float32 sums differently, by far less than this.
        np.testing.assert_allclose(result, expected, rtol=1e-4, atol=1e-4, err_msg=what)
    else:
        assert result.tolist() == recorded, what


@each_file("*")
def test_a_saved_model_predicts_as_it_did(path):
    model, (X, case) = load(path), read_case(path)
    for method, recorded in case["expected"].items():
        assert_same(getattr(model, method)(X), recorded, method)


@each_file("network")
def test_a_saved_network_continues_with_its_optimisers_state(path):
    network, (X, case) = load(path), read_case(path)
    step = case["continued"]
    network.fit(X, step["y"], Adam(step["rate"]), batch_size=None, epochs=step["epochs"])
    assert_same(network.predict(X), step["predict"], "predict")


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_format_version_has_a_model_of_each_kind(version):
    kinds = {
        "network",
        "regressor",
        "counts",
        "several_targets",
        "binary",
        "multiclass",
        "multilabel",
        "sparse",
    }
    assert kinds <= {path.stem for path in (FIXTURES / f"v{version}").glob("*.densefit")}


def field_names(node):
    if isinstance(node, list):
        return set().union(*map(field_names, node))
    if not isinstance(node, dict):
        return set()
    return set(node) | field_names([child for key, child in node.items() if key not in ("notes", "settings")])


def test_the_manual_names_every_field():
    manual = (FIXTURES.parents[1] / "docs" / "model-file.md").read_text(encoding="utf-8")
    states = list(map(read_archive, (FIXTURES / f"v{FORMAT_VERSION}").glob("*.densefit")))
    assert not field_names(states) - set(re.findall(r"`(\w+)`", manual))
