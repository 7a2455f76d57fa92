import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

from densefit import Classifier, Network, Regressor, limits
from densefit.likelihoods import Quantile

X = np.random.default_rng(0).normal(size=(20, 2))
MANY = np.arange(120_000)
PAST_A_LIMIT = [
    (limits.ROWS, lambda: Network([2, 1]).predict(np.broadcast_to(1.0, (2**31, 2)))),
    (limits.ROWS, lambda: Regressor().fit(scipy.sparse.coo_array((2**31, 2)), X)),
    (limits.COLUMNS, lambda: Network([10**7 + 1, 1])),
    (limits.COLUMNS, lambda: Regressor().fit(scipy.sparse.coo_array((20, 2**31)), X)),
    (limits.TARGETS, lambda: Network([2, 100_001], likelihood="categorical")),
    (limits.TARGETS, lambda: Classifier().fit(MANY[:, None], MANY)),
    (limits.TARGETS, lambda: Classifier().partial_fit(X, MANY[:20], classes=MANY)),
    (limits.TARGETS, lambda: Classifier().fit(X, scipy.sparse.coo_array((20, 10**8)))),
    (limits.PREDICTED_VALUES, lambda: Classifier().fit(MANY[:, None], MANY % 10_000)),
    (limits.UNITS, lambda: Network([1, 10**7 + 1, 1])),
    (limits.RAW_OUTPUTS, lambda: Network([2, 100_000], likelihood=Quantile(np.arange(1, 20) / 20))),
    (limits.LAYERS, lambda: Network(range(1, 10**8))),
    (limits.PARAMETERS, lambda: Regressor(hidden=(30_000, 30_000)).fit(X, X)),
    (limits.MEMBERS, lambda: Regressor(n_members=10**6).fit(X, X)),
]


@pytest.mark.parametrize(("limit", "call"), PAST_A_LIMIT, ids=[limit.what for limit, _ in PAST_A_LIMIT])
def test_input_past_a_limit_is_refused_before_memory_is_taken(limit, call):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=f"limited to {limit.most:,} {limit.what};"):
            call()
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_every_limit_is_tested_and_in_the_manual():
    stated = {value for value in vars(limits).values() if isinstance(value, limits.Limit)}
    manual = (Path(__file__).parents[2] / "docs" / "limits.md").read_text(encoding="utf-8")
    assert stated == {limit for limit, _ in PAST_A_LIMIT}
    assert not [limit for limit in stated if f"| {limit.what} | {limit.most:,} |" not in manual]


def test_networks_at_the_limits_work():
    classes = Network([2, 4, limits.TARGETS.most], likelihood="categorical", random_state=0)
    assert classes.fit(X, MANY[:20], epochs=1).loss[0] == pytest.approx(np.log(limits.TARGETS.most), rel=0.2)
    columns = Network([limits.COLUMNS.most, 1], random_state=0)
    last = scipy.sparse.csr_array(([1.0], [limits.COLUMNS.most - 1], [0, 1]))
    assert columns.predict(last)[0, 0] == columns.weights[0][0, -1]


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space as Linux does")
def test_under_a_memory_cap_a_fit_fails_cleanly_and_a_smaller_one_works(run_script):
    script = """
import resource, threading
from pathlib import Path
import numpy as np
from densefit import Regressor

X = np.random.default_rng(0).normal(size=(200, 2))
model = Regressor(n_members=2, epochs=2, random_state=0)
expected = model.fit(X, X).predict(X)
in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**29,) * 2)
for width in (30_000, 20_000, 6_000):
    try:
        model.set_params(hidden=(width, width)).fit(X, X)
    except MemoryError:
        print("memory", end=" ")
    except ValueError:
        print("limit", end=" ")
assert np.array_equal(model.predict(X), expected)
assert np.array_equal(model.set_params(hidden=None).fit(X, X).predict(X), expected)
print(threading.active_count())
"""
    assert run_script(script) == "limit memory memory 1"
