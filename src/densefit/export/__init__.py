"""A fitted model as one ONNX graph, from raw columns to predictions."""

from densefit.export.ensemble import write_onnx

__all__ = ["write_onnx"]
