import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

FIT = """
import numpy as np, densefit
net = densefit.Network([3, 20, 1], "silu", random_state=0)
print(net.fit(np.eye(3), np.arange(3), dropout=0.1).loss[-1])
"""
ON_X86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86 processor")


def start(script, cache, **variables):
    environment = os.environ | {"DENSEFIT_CACHE_DIR": str(cache)} | variables
    return subprocess.Popen(
        [sys.executable, "-c", script], env=environment, stdout=subprocess.PIPE, text=True
    )


def output(process):
    text = process.communicate()[0]
    assert process.returncode == 0, text
    return text


def test_processes_share_a_cold_cache_and_survive_its_damage(tmp_path):
    (expected,) = {output(process) for process in [start(FIT, tmp_path) for _ in range(3)]}
    written = {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
    assert output(start(FIT, tmp_path)) == expected
    assert written == {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
    for path in written:
        path.write_bytes(path.read_bytes()[:-40])
    assert output(start(FIT, tmp_path)) == expected


def test_fitting_needs_nowhere_to_write(tmp_path):
    (tmp_path / "file").touch()
    assert float(output(start(FIT, tmp_path / "file" / "cache"))) > 0


def test_an_upgrade_does_not_reuse_cached_code(tmp_path):
    output(start(FIT, tmp_path))
    n_before = len(list(tmp_path.iterdir()))
    edited = "import pathlib; r = pathlib.Path.read_bytes\n"
    edited += "pathlib.Path.read_bytes = lambda p: r(p) + b'#' * (p.name == 'product.py')\n"
    output(start(edited + FIT, tmp_path))
    assert len(list(tmp_path.iterdir())) == 2 * n_before


def test_importing_compiles_nothing_and_loads_no_heavy_library(tmp_path):
    script = "import sys, densefit; print({'numpy', 'llvmlite', 'sklearn'} & set(sys.modules))"
    assert output(start(script, tmp_path)) == "set()\n"
    output(start("from densefit import Network", tmp_path))
    assert not list(tmp_path.iterdir())


@ON_X86
@pytest.mark.parametrize("cpu", [("haswell", "+avx,+avx2,+fma"), ("x86-64", "")], ids=["avx2", "sse2"])
def test_narrower_vectors_pass_the_same_checks(tmp_path, cpu):
    checks = Path(__file__).parent.parent / "network" / "test_programs.py"
    script = (
        f"import pytest; raise SystemExit(pytest.main(['-q', '-p', 'no:cacheprovider', {str(checks)!r}]))"
    )
    assert " passed" in output(start(script, tmp_path, NUMBA_CPU_NAME=cpu[0], NUMBA_CPU_FEATURES=cpu[1]))


def test_a_training_step_compiles_for_neon(tmp_path):
    script = """
from densefit.engine import compiler, kernel, target
arm = target.Target("aarch64-unknown-linux-gnu", "neoverse-n1", "+neon")
target.llvm.get_process_triple = lambda: arm.triple
objects = []
kernel.machine_code = lambda identity, build: objects.append(compiler.compile_module(build(), arm)) or 0
from densefit import Adam, Network
from densefit.network.dataset import Form
from densefit.network.programs import StepForm, TrainingProgram
state = Network([5, 9, 9, 3], "gelu", "categorical").state
state.keep_moments(Adam().moments)
names = ("scale", "layer.rate", *Adam().coefficients(1))
TrainingProgram(state, StepForm(Form(labels=True), 32, 2, names, Adam, Adam().moments))
import numpy as np
from densefit.network.embedding import Embedding
one, lanes = np.ones(1, np.int64), np.ones((2, 4), np.float32)
embedding = Embedding(one, one, one, lanes[0, :1], one, one, lanes)
TrainingProgram(Network([2, 1], embedding=embedding).state, StepForm(Form(), 32, 1))
print(len(objects) > 8, {code[18] for code in objects})
"""
    elf_machine_of_arm = 183
    variables = {"NUMBA_CPU_NAME": "neoverse-n1", "NUMBA_CPU_FEATURES": "+neon"}
    assert output(start(script, tmp_path, **variables)) == f"True {{{elf_machine_of_arm}}}\n"
