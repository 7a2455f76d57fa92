import importlib
import sys

import numpy as np
import pytest

from densefit import Network
from densefit.onnx_graph import Builder, builder


def test_made_up_names_avoid_reserved_ones():
    reserved = {"_0", "_0_", "_1", "prediction"}
    graph = Builder(reserved)
    names = [graph.constant(np.zeros(2)), graph.op("Abs", "_1"), graph.fresh_name("prediction")]
    assert len(set(names) - reserved) == 3


def test_a_missing_package_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, builder.__name__)
    with pytest.raises(ImportError, match=r"densefit\[onnx\]"):
        importlib.import_module(builder.__name__)


def test_a_model_past_the_size_limit_is_refused_and_the_old_file_kept(monkeypatch, tmp_path):
    monkeypatch.setattr(builder, "MAX_BYTES", 1000)
    (path := tmp_path / "m.onnx").write_bytes(b"old")
    with pytest.raises(ValueError, match="limited to 2 GiB"):
        Network([30, 30, 1]).to_onnx(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]
