from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import densefit
from densefit import Network
from densefit.archive import read_archive, write_archive


def test_inspect(run, town_model):
    facts, model = run("inspect", town_model, "--json").json, densefit.load(town_model)
    assert (facts["targets"], facts["classes"]) == (["town"], ["Bergen", "Oslo", "Tromsø"])
    assert facts["scores"]["model"] == model.scores_.model
    text = run("inspect", town_model).out
    assert all(column.name in text for column in model.columns_)
    assert "log loss" in text


def test_export(run, fit, claims):
    fit(claims, "claims", "--exposure", "years")
    run("export", "m", "-o", "m.onnx")
    session = onnxruntime.InferenceSession("m.onnx")
    feeds = {
        given.name: claims[given.name].to_numpy(given.type[7:-1].replace("float", "float32"))
        for given in session.get_inputs()
    }
    expected = run("predict", "m", "table.csv").frame.prediction
    np.testing.assert_allclose(session.run(None, feeds)[0].ravel(), expected, rtol=1e-4)


def test_export_without_its_extra(refuse, price_model, monkeypatch):
    monkeypatch.setattr("densefit.cli.extras.find_spec", lambda module: None)
    assert "densefit[onnx]" in refuse("export", price_model, "-o", "m.onnx")


def test_a_bare_network(run, refuse, save, claims):
    Network([3, 4, 1], random_state=0).save("net")
    assert run("inspect", "net", "--json").json["parameters"] == 21
    assert "3-4-1" in run("inspect", "net").out
    run("export", "net", "-o", "net.onnx")
    assert len(onnxruntime.InferenceSession("net.onnx").get_inputs()) == 1
    for command in ("predict", "evaluate"):
        assert "bare Network" in refuse(command, "net", save(claims))


def test_a_damaged_file(refuse, price_model):
    Path("m").write_bytes(price_model.read_bytes()[:-20])
    assert "damaged" in refuse("inspect", "m")


@pytest.mark.parametrize(
    "notes",
    [
        {"reading": 3},
        {"reading": {"types": [1]}},
        {"reading": {"date_format": 5}},
        {"reading": {"missing": {"a": 1}, "totals": "sum"}},
        {"labels": ["a"]},
        {"labels": [1, 2, 3]},
        {"file_columns": [["a", 1]]},
        {"file_columns": 7},
    ],
)
def test_malformed_notes_are_refused(refuse, save, homes, town_model, notes):
    state = read_archive(town_model)
    state["notes"] |= notes
    write_archive("m", state)
    assert "damaged" in refuse("predict", "m", save(homes))
    assert "damaged" in refuse("inspect", "m")


def test_notes_cannot_make_predict_skip_rows(run, save, homes, price_model):
    state = read_archive(price_model)
    state["notes"]["reading"] |= {"drop_rows": [1], "skip": 5}
    write_archive("m", state)
    assert len(run("predict", "m", save(homes)).frame) == len(homes)


def test_names_cannot_drive_the_terminal(run, fit, homes):
    result = fit(homes.rename(columns={"area": "\x1b[2Jarea"}), "price")
    for text in (result.out, run("inspect", "m").out):
        assert "\\x1b[2Jarea" in text
        assert "\x1b" not in text
