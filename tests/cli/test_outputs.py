import shutil
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    "words",
    [
        "fit table.csv -t price -o table.csv",
        "fit table.csv -t price -o link.csv",
        "fit *.csv -t price -o other.csv",
        "fit table.csv -t price -o new --report table.csv",
        "fit table.csv -t price -o other.csv --validation other.csv",
        "predict m table.csv -o ./table.csv",
        "predict m table.csv -o m",
        "evaluate m table.csv --report m",
        "export m -o m",
    ],
)
def test_an_input_is_never_replaced(refuse, save, homes, price_model, words):
    save(homes), save(homes, "other.csv"), shutil.copy(price_model, "m")
    Path("link.csv").symlink_to("table.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "also an input" in refuse(*words.split())
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("flags", "expected"), [("-o no/m", "no folder"), ("-o .", "is a folder"), ("-o m --report m", "both")]
)
def test_an_impossible_output_is_refused_before_training(refuse, save, homes, flags, expected):
    assert expected in refuse("fit", save(homes), "-t", "price", *flags.split())


def test_an_output_is_replaced_whole_or_not_at_all(run, refuse, save, homes, price_model, monkeypatch):
    monkeypatch.setattr("densefit.tables.rows.CHUNK_CELLS", 4096)
    monkeypatch.setattr("densefit.cli.new_table._BATCH_CELLS", 1)
    many = homes.sample(5000, replace=True, random_state=0).astype({"area": str})
    Path("out.csv").write_text("old")
    run("predict", price_model, save(many), "-o", "out.csv")
    written = Path("out.csv").read_text()
    assert len(written.splitlines()) == 5001
    many.iloc[4990, 3] = "large"
    assert "data row 4991, column 'area'" in refuse("predict", price_model, save(many), "-o", "out.csv")
    assert Path("out.csv").read_text() == written
    assert sorted(path.name for path in Path().iterdir()) == ["out.csv", "table.csv"]
