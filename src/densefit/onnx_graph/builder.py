"""An ONNX graph, node by node. A value is the name of a tensor."""

import os
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from itertools import count
from typing import Any

import numpy as np

from densefit.atomic import replacing

try:
    import onnx
    from onnx import helper, numpy_helper
except ImportError as error:
    raise ImportError('exporting to ONNX needs the extra "onnx": pip install "densefit[onnx]"') from error

ROWS = "n_rows"
"""The name of the first dimension of every input and output."""
OPSETS = {"": 20, "ai.onnx.ml": 3}  # 20 is the first that can trim and join text.
MAX_BYTES = 2**31 - 2**24  # Protocol Buffers stop at 2 GiB, and the nodes need some of that.

Shape = Sequence[int | str]


def _element_type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class Builder:
    """Collects inputs, nodes and outputs. No name that it makes up is one of the `reserved` names."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._model = onnx.ModelProto(producer_name="densefit", producer_version=version("densefit"))
        self._graph = self._model.graph
        self._graph.name = "densefit"
        self._taken, self._numbers = set(reserved), count()
        self._small_constants: dict[object, str] = {}
        self._n_bytes = 0

    def fresh_name(self, wanted: str = "") -> str:
        name = wanted or f"_{next(self._numbers)}"
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def input(self, name: str, dtype: Any, shape: Shape, description: str = "") -> str:
        """Declare an input under a reserved or fresh name. The dtype of text is `object`."""
        self._graph.input.append(
            helper.make_tensor_value_info(name, _element_type(dtype), shape, description)
        )
        return name

    def output(self, wanted: str, value: str, dtype: Any, shape: Shape) -> None:
        name = self.fresh_name(wanted)
        self._graph.node.append(helper.make_node("Identity", [value], [name]))
        self._graph.output.append(helper.make_tensor_value_info(name, _element_type(dtype), shape))

    def constant(self, values: Any) -> str:
        array = np.asarray(values)
        if array.size > 1:
            return self._initializer(array)
        key = (array.dtype, array.shape, repr(array.tolist()))
        if key not in self._small_constants:
            self._small_constants[key] = self._initializer(array)
        return self._small_constants[key]

    def _initializer(self, array: np.ndarray) -> str:
        self._count_bytes(array.nbytes)
        name = self.fresh_name()
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def _count_bytes(self, n_bytes: int) -> None:
        self._n_bytes += n_bytes
        if self._n_bytes > MAX_BYTES:
            raise ValueError("an ONNX file is limited to 2 GiB, and this model is larger")

    def op(self, operator: str, *arguments: Any, n_outputs: int = 1, **attributes: Any) -> str:
        """Add a node and return its first output. Arguments that are not names become constants."""
        inputs = [each if isinstance(each, str) else self.constant(each) for each in arguments]
        outputs = [self.fresh_name() for _ in range(n_outputs)]
        self._graph.node.append(helper.make_node(operator, inputs, outputs, **attributes))
        return outputs[0]

    def cast(self, value: str, dtype: Any) -> str:
        return self.op("Cast", value, to=_element_type(dtype))

    def side_by_side(self, matrices: Sequence[str]) -> str:
        return matrices[0] if len(matrices) == 1 else self.op("Concat", *matrices, axis=1)

    def columns(self, matrix: str, width: int, positions: Any) -> str:
        """Those columns of a matrix that has `width` of them."""
        if np.array_equal(positions, np.arange(width)):
            return matrix
        return self.op("Gather", matrix, np.asarray(positions, np.int64), axis=1)

    def look_up(self, text: str, table: Mapping[str, int], default: int) -> str:
        """The number that `table` has for each string, as int64."""
        keys = [key.encode() for key in table]
        self._count_bytes(sum(map(len, keys)) + 8 * len(keys))
        entries: Any = {"keys_strings": keys, "values_int64s": list(table.values()), "default_int64": default}
        return self.op("LabelEncoder", text, domain="ai.onnx.ml", **entries)

    def write(self, path: str | os.PathLike[str], metadata: Mapping[str, str] | None = None) -> None:
        model, domains = self._model, {"", *(node.domain for node in self._graph.node)}
        model.opset_import.extend(helper.make_opsetid(domain, OPSETS[domain]) for domain in sorted(domains))
        # The default is the newest that the onnx package knows, which runtimes are slow to accept.
        model.ir_version = helper.find_min_ir_version_for(model.opset_import)
        helper.set_model_props(model, dict(metadata or {}))
        with replacing(path) as file:
            file.write(model.SerializeToString())
