import json

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest


class Exported:
    """A fitted estimator in ONNX Runtime, fed as docs/deployment.md says."""

    def __init__(self, estimator, path):
        estimator.to_onnx(path)
        onnx.checker.check_model(path, full_check=True)
        self.estimator, self.path, self.session = estimator, path, onnxruntime.InferenceSession(path)
        self.metadata = {
            key: json.loads(text) for key, text in self.session.get_modelmeta().custom_metadata_map.items()
        }

    def run(self, frame):
        kinds = self.metadata["inputs"]
        return self.session.run(None, {name: as_input(frame[name], kind) for name, kind in kinds.items()})

    def assert_agrees(self, frame, spread=1.0):
        predict = getattr(self.estimator, "predict_proba", self.estimator.predict)
        np.testing.assert_allclose(self.run(frame)[0], predict(frame), 0, 1e-4 * spread, strict=True)


def as_input(column, kind):
    if kind in ("category", "unused"):
        return column.to_numpy(object)
    if kind == "date":
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
    if kind in ("date", "duration"):
        column = column.dt.total_seconds()
    return column.to_numpy(float, na_value=np.nan)


@pytest.fixture
def export(tmp_path):
    return lambda estimator: Exported(estimator, tmp_path / "model.onnx")
