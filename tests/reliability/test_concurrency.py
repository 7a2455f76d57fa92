import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest

from densefit import Adam, Classifier, Network, Regressor
from densefit.engine import threads
from densefit.estimators.crew import Crew

RNG = np.random.default_rng(0)
X = pd.DataFrame({"a": RNG.normal(size=300), "b": RNG.choice(["u", "v", None], 300)})
Y = (X.a + (X.b == "u")).to_numpy() + RNG.normal(size=300)


@pytest.mark.parametrize(
    ("kind", "y"), [(Regressor, Y), (Classifier, np.digitize(Y, [0, 1]))], ids=["real", "class"]
)
def test_one_seed_gives_the_same_file_for_any_n_jobs(kind, y, monkeypatch, tmp_path):
    """With more threads than members, each member's steps are shared too."""
    monkeypatch.setattr(threads, "_count_cores", lambda *_: 6)
    files = set()
    for n_jobs in (1, 2, 4, -1):
        model = kind(n_members=2, hidden=(128, 128), epochs=2, n_jobs=n_jobs, random_state=0).fit(X, y)
        model.model_.notes["settings"]["n_jobs"] = None
        model.save(tmp_path / "m")
        files.add((tmp_path / "m").read_bytes())
    assert len(files) == 1


def test_one_model_serves_many_threads_while_others_fit():
    def fit(seed):
        return Regressor(n_members=2, hidden=(16,), epochs=2, random_state=seed).fit(X, Y)

    def serve(model, n_rows):
        methods = (model.predict, model.predict_interval, model.novelty, model.input_gradient)
        return [method(X[:n_rows]).tobytes() for method in methods]

    shared, alone, sizes = fit(0), fit(0), [1, 5, 16, 17, 300] * 8
    with ThreadPoolExecutor(8) as pool:
        fits, results = pool.map(fit, [0, 0]), pool.map(serve, [shared] * len(sizes), sizes)
    expected = {n_rows: serve(alone, n_rows) for n_rows in set(sizes)}
    assert list(results) == [expected[n_rows] for n_rows in sizes]
    assert [serve(model, 300) for model in fits] == [expected[300]] * 2


def test_forked_and_spawned_processes_fit_the_same_bits(run_script):
    """The parent fits first, so that a fork inherits whatever that leaves behind."""
    script = """
import multiprocessing
import numpy as np
from densefit import Network


def fit():
    X, network = np.eye(200), Network([200, 200, 1], random_state=0)
    network.fit(X, X[0], epochs=2, n_jobs=2)
    return network


if __name__ == "__main__":
    expected = fit().weights[0]
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(np.array_equal(pool.apply(fit).weights[0], expected))
"""
    assert run_script(script).split() == ["True", "True"]


def test_a_joblib_worker_fits_the_same_bits_from_a_read_only_memory_map():
    model = Regressor(n_members=2, epochs=2, random_state=0)
    (remote,) = joblib.Parallel(2, max_nbytes=0)([joblib.delayed(model.fit)(X, Y)])
    assert np.array_equal(remote.predict_interval(X), model.fit(X, Y).predict_interval(X))


def assert_threads_end():
    """A thread that was starting when the interrupt came ends by itself, a moment later."""
    for thread in threading.enumerate():
        if thread.name.startswith("densefit") and thread.is_alive():
            thread.join(30)
            assert not thread.is_alive()


def test_an_interrupt_while_threads_start_leaves_none_waiting(monkeypatch):
    start = threading.Thread.start

    def start_and_interrupt(thread):
        start(thread)
        raise KeyboardInterrupt

    monkeypatch.setattr(threading.Thread, "start", start_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        threads.Team(3).__enter__()
    assert_threads_end()


@pytest.mark.parametrize(("n_members", "n_jobs"), [(1, 1), (1, 2), (6, 2)])
def test_an_interrupt_ends_a_fit_and_leaves_no_thread_or_model(n_members, n_jobs, monkeypatch):
    """The signal reaches whichever thread is training, which does not wake a waiting main thread."""
    once = threading.Lock()

    def interrupt_after_an_epoch(*_):
        if once.acquire(blocking=False):
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Crew, "advance", interrupt_after_an_epoch)
    model = Regressor(epochs=10**5, n_members=n_members, n_jobs=n_jobs)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, Y)
    assert_threads_end()
    assert not hasattr(model, "model_")


def test_adams_moments_never_become_denormal():
    """Arithmetic on denormals is what slows a long fit. Without gradient, moments decay towards them."""
    network, table = Network([2, 8, 1], random_state=0), RNG.normal(size=(8, 2))
    optimizer = Adam(beta2=0.95)
    network.fit(table, table[:, 0], optimizer, epochs=5)
    network.fit(table * [1, 0], table[:, 0], optimizer, epochs=3000)
    for moment in network.state.moments.values():
        assert not moment.weights[0][:, 1].any()
        assert np.abs(moment.flat[moment.flat != 0]).min() >= np.finfo(np.float32).tiny
