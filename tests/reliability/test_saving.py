import pickle
import signal

import numpy as np
import pytest

from densefit import Classifier, Network, Regressor, load
from densefit.archive import read_archive
from densefit.likelihoods import LIKELIHOODS

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 2))
PROPORTIONS = 1 / (1 + np.exp(X[:, 0] + RNG.normal(size=400)))
QUICK = {"n_members": 2, "hidden": (4,), "epochs": 3, "random_state": 0}


def fitted(likelihood):
    if likelihood in ("bernoulli", "categorical"):
        return Classifier(**QUICK).fit(X, np.round(PROPORTIONS * (1 if likelihood == "bernoulli" else 2)))
    is_count = "exposure" in LIKELIHOODS[likelihood].extras
    return Regressor(likelihood, **QUICK).fit(X, np.round(5 * PROPORTIONS) if is_count else PROPORTIONS)


def test_every_likelihood_predicts_the_same_in_a_new_process(run_script, tmp_path):
    for likelihood in LIKELIHOODS:
        model = fitted(likelihood)
        model.save(tmp_path / f"{likelihood}.densefit")
        spread = "predict_proba" if isinstance(model, Classifier) else "predict_interval"
        expected = {method: getattr(model, method)(X[:5]) for method in ("predict", spread)}
        (tmp_path / f"{likelihood}.pickle").write_bytes(pickle.dumps((model, X[:5], expected)))
    script = """
import pickle
from pathlib import Path
import numpy as np
import densefit

for path in Path().glob("*.pickle"):
    pickled, X, expected = pickle.loads(path.read_bytes())
    models = pickled, densefit.load(path.with_suffix(".densefit"))
    if all(np.array_equal(getattr(m, name)(X), expected[name]) for m in models for name in expected):
        print(path.stem)
"""
    assert set(run_script(script).split()) == set(LIKELIHOODS)


def test_a_file_does_not_grow_with_the_rows(tmp_path):
    def count_values(node):
        children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else None
        return np.size(node) if children is None else sum(map(count_values, children))

    counts = []
    for n_rows in (1000, 20_000):
        table = RNG.normal(size=(n_rows, 2))
        Regressor(**QUICK | {"epochs": 1}).fit(table, table.sum(axis=1)).save(tmp_path / "m")
        counts.append(count_values(read_archive(tmp_path / "m")))
    assert counts[1] < counts[0] + 2000


@pytest.mark.parametrize("killed", [False, True], ids=["full disk", "kill"])
def test_a_save_that_stops_halfway_leaves_the_old_file(killed, run_script, tmp_path):
    """Past a cap on file size, a write fails as on a full disk, or the system kills the writer."""
    (tmp_path / "models").mkdir()
    old = Network([2, 1])
    old.save(tmp_path / "models" / "m")
    script = f"""
import resource, signal
from densefit import Network

network = Network([100, 100, 1])
signal.signal(signal.SIGXFSZ, signal.SIG_DFL if {killed} else signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
try:
    network.save("models/m")
except OSError as error:
    print(error.strerror)
"""
    assert run_script(script, -signal.SIGXFSZ * killed) == ("" if killed else "File too large")
    assert np.array_equal(load(tmp_path / "models" / "m").predict(X), old.predict(X))
    assert [path.stat().st_size for path in tmp_path.glob("models/.m.*")] == [20_000] * killed
