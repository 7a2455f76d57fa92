"""Building ONNX graphs, and printing traced formulas into them."""

from densefit.onnx_graph.builder import ROWS, Builder
from densefit.onnx_graph.printer import NATIVE, print_formula, print_graph

__all__ = ["NATIVE", "ROWS", "Builder", "print_formula", "print_graph"]
