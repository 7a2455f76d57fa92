import subprocess
import sys
from dataclasses import fields

import pytest

import densefit
from densefit.cli.flags import ReadingFlags
from densefit.likelihoods import LIKELIHOODS
from densefit.tables import ReadOptions, TableError


def modules_after(*words):
    script = "import sys; from densefit.cli import main; s = main(); print(*sys.modules); sys.exit(s)"
    done = subprocess.run([sys.executable, "-c", script, *map(str, words)], capture_output=True, check=True)
    return set(done.stdout.decode().splitlines()[-1].split())


def test_help_imports_nothing_heavy():
    assert not modules_after("fit", "--help") & {"numpy", "pyarrow", "duckdb", "rich", "llvmlite", "pydantic"}


def test_predict_imports_nothing_that_it_does_not_need(price_model, homes, save):
    loaded = modules_after("predict", price_model, save(homes), "--keep", "id")
    assert not loaded & {"sklearn", "scipy.special", "pandas", "matplotlib"}


def test_a_closed_pipe_ends_quietly(price_model, homes, save):
    table = save(homes.sample(20_000, replace=True, random_state=0))
    words = [sys.executable, "-m", "densefit", "predict", price_model, table]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"prediction\n"
        process.stdout.close()
        assert process.stderr.read() == b""


def test_without_arguments_the_commands_are_listed(run):
    assert {"fit", "predict", "evaluate", "inspect", "export"} <= set(run().out.split())
    assert run("--version").out == f"densefit {densefit.__version__}\n"


def test_help_names_every_likelihood(run):
    assert set(LIKELIHOODS) <= {word.strip(",.") for word in run("fit", "--help").out.split()}


@pytest.mark.parametrize("command", ["fit", "predict", "evaluate"])
def test_every_flag_that_the_reader_suggests_exists(run, command):
    names = {field.name for field in fields(ReadingFlags)}
    assert names == {field.name for field in fields(ReadOptions)} - {"columns"}
    offered = run(command, "--help").out.split()
    for name in names:
        assert TableError("", (name, "x")).for_command_line().split()[2] in offered


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("fitt", "'fit'"),
        ("fit table.csv -o m", "--target"),
        ("fit table.csv --targt price -o m", "--target"),
        ("fit table.csv -t price -o m --epochs 0", "--epochs"),
        ("fit table.csv -t price -o m --hidden wide", "--hidden"),
        ("fit table.csv -t price -o m --hidden 8,0", "--hidden"),
        ("fit table.csv -t price -o m --type area", "COLUMN=KIND"),
        ("fit table.csv -t price -o m --type area=float", "'number'"),
        ("fit absent.csv -t price -o m", "absent.csv"),
        ("fit table.csv -t prise -o m", "nearest name is 'price'"),
        ("fit table.csv -t price -o m --drop twon", "nearest name is 'town'"),
        ("fit table.csv -t price -o m --weight aera", "nearest name is 'area'"),
        ("fit table.csv -t price -o m --type grden=text", "nearest name is 'garden'"),
        ("fit table.csv -t price -o m --drop price", "is the target"),
        ("fit table.csv -t price -o m --drop id,sold,town,area,garden", "no column to predict from"),
        ("predict absent.densefit table.csv", "absent.densefit"),
        ("predict table.csv absent.densefit", "model comes first"),
        ("inspect .", "directory"),
    ],
)
def test_a_mistake_gets_one_line(refuse, homes, save, words, expected):
    save(homes)
    assert expected in refuse(*words.split())


def test_ctrl_c_ends_without_a_traceback(monkeypatch, price_model, capsys):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("densefit.cli.inspect.run", interrupt)
    assert densefit.cli.main(["inspect", str(price_model)]) == 130
    assert not capsys.readouterr().err
