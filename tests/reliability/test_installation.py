"""Where the package and its cache live. tests/engine/test_compiler.py covers a cold or damaged cache."""

import shutil
from pathlib import Path

import numpy as np

import densefit
from densefit import Network

PACKAGE = Path(densefit.__file__).parent


def test_fitting_needs_no_home_and_writes_nothing_to_the_installation(run_script, tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "densefit", ignore=shutil.ignore_patterns("__pycache__"))
    script = """
import pwd
pwd.getpwuid = {}.__getitem__  # As for a container's user who is not in /etc/passwd.
import densefit

loss = densefit.Network([1, 1], random_state=0).fit([[1.0]], [2.0]).loss
print(densefit.__file__, loss[-1] < loss[0])
"""
    before = {*tmp_path.rglob("*"), tmp_path / "script.py"}
    unset = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "DENSEFIT_CACHE_DIR"])
    printed = run_script(script, PYTHONDONTWRITEBYTECODE=1, **unset)
    assert printed == f"{tmp_path / 'densefit' / '__init__.py'} True"
    assert set(tmp_path.rglob("*")) == before


def test_kernels_are_written_only_where_the_cache_notices_an_upgrade():
    homes = {path.parent for path in PACKAGE.rglob("*.py") if "\n@kernel\n" in path.read_text("utf-8")}
    assert homes == {PACKAGE / "engine"}


def test_an_edited_formula_of_the_same_name_is_compiled_again():
    for factor in (2.0, 2.0 + 1e-12):
        network = Network([1, 1, 1], lambda z: factor * z, dtype="float64")  # noqa: B023 (used at once)
        network.weights = [1.0, 1.0]
        assert network.predict(np.ones((1, 1)))[0, 0] == factor
