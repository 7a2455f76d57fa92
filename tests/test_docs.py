"""The manual runs as written: each page's Python blocks and commands, in order, in an empty folder."""

import re
import runpy
import shlex
import sys
from pathlib import Path
from types import ModuleType

import matplotlib.pyplot as plt
import pytest

from densefit.cli import main

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
BLOCK = re.compile(r"^```(python|bash)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [page for page in [README, *sorted(ROOT.glob("docs/*.md"))] if BLOCK.search(page.read_text("utf-8"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_page_runs(page, tmp_path, monkeypatch):
    text, module = page.read_text("utf-8"), ModuleType("page")
    monkeypatch.setitem(sys.modules, "page", module)  # A dataclass looks up the module that defines it.
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    for block in BLOCK.finditer(text):
        language, source = block.groups()
        if language == "python":
            # Blank lines in front make a traceback point into the page.
            padding = "\n" * text.count("\n", 0, block.start(2))
            exec(compile(padding + source, page, "exec"), vars(module))
        else:
            for command in re.findall(r"^densefit (.*)", source, re.MULTILINE):
                assert main(shlex.split(command, comments=True)) == 0, command
    plt.close("all")


def test_readme_gives_the_test_command_that_ci_runs():
    (command,) = re.findall(r"^python3 -m venv .*pytest.*", README.read_text("utf-8"), re.MULTILINE)
    assert command in (ROOT / ".ci" / "run").read_text("utf-8").splitlines()


def test_readme_lists_every_page():
    listed = set(re.findall(r"^\| \[.*\]\(docs/(.*\.md)\)", README.read_text("utf-8"), re.MULTILINE))
    assert listed == {page.name for page in ROOT.glob("docs/*.md")} - {"index.md"}


def test_quickstart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    variables = runpy.run_path(str(ROOT / "examples" / "quickstart.py"))
    assert variables["rmse"] < 0.85 * variables["constant_rmse"]
    assert variables["coverage"] == pytest.approx(0.9, abs=0.08)
