"""Read Arrow columns straight from their buffers: pyarrow's own bridges to NumPy import pandas."""

from typing import Any

import numpy as np
import pyarrow as pa

from densefit.columns.cells import FEW_ROWS, Cells, Values, from_codes, from_list, with_gaps

_types = pa.types


def read_arrow(array: Any) -> Values:
    """Hold an Arrow array or chunked array as a column."""
    if len(array) == 0:
        return Cells([])
    kind = array.type
    is_dictionary = _types.is_dictionary(kind)
    is_text = _types.is_string(kind) or _types.is_large_string(kind) or _types.is_string_view(kind)
    if len(array) <= FEW_ROWS and (is_text or is_dictionary):
        return Cells(array.to_pylist(), declared=is_dictionary)
    if is_text:
        array = array.dictionary_encode()
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    if is_text or is_dictionary:
        codes = _data(array.indices, _numpy_type(array.indices.type)).astype(np.intp)
        if array.indices.null_count:
            codes[_gaps(array.indices)] = -1
        return from_codes(codes, lambda used: take(array.dictionary, used).to_pylist(), is_dictionary)
    if _types.is_boolean(kind):
        data = _bits(array, 1)
    elif _types.is_integer(kind) or _types.is_floating(kind):
        data = _data(array, _numpy_type(kind))
    elif (
        _types.is_date(kind) or _types.is_timestamp(kind) or _types.is_time(kind) or _types.is_duration(kind)
    ):
        unit = getattr(kind, "unit", "D" if _types.is_date32(kind) else "ms")
        letter = "M" if _types.is_date(kind) or _types.is_timestamp(kind) else "m"
        data = _data(array, f"i{kind.byte_width}").astype(np.int64, copy=False).view(f"{letter}8[{unit}]")
    elif _types.is_decimal(kind):
        return _read_decimals(array)
    else:
        return from_list(array.to_pylist())
    return with_gaps(data, _gaps(array)) if array.null_count else data


def take(source: Any, rows: np.ndarray) -> Any:
    """Return those rows of an Arrow table or array."""
    # Arrow cannot take from string views.
    if isinstance(source, pa.Array):
        source = source.cast(_without_views(source.type))
    elif any(map(_types.is_string_view, source.schema.types)):
        source = source.cast(
            pa.schema(field.with_type(_without_views(field.type)) for field in source.schema)
        )
    buffer = pa.py_buffer(np.ascontiguousarray(rows, np.int64))
    return source.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, buffer]))


def _without_views(kind: Any) -> Any:
    return pa.large_string() if _types.is_string_view(kind) else kind


def _read_decimals(array: Any) -> Values:
    # Through text, because Arrow's direct cast does not always give the nearest float.
    whole = array.type.scale == 0 and array.type.precision <= 18
    return read_arrow(array.cast(pa.string()).cast(pa.int64() if whole else pa.float64()))


def _numpy_type(kind: Any) -> str:
    letter = "f" if _types.is_floating(kind) else "i" if _types.is_signed_integer(kind) else "u"
    return f"{letter}{kind.byte_width}"


def _data(array: Any, dtype: str) -> np.ndarray:
    return np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))[array.offset :]


def _bits(array: Any, buffer: int) -> np.ndarray:
    packed = np.frombuffer(array.buffers()[buffer], np.uint8)[array.offset // 8 :]
    skip = array.offset % 8
    return np.unpackbits(packed, count=skip + len(array), bitorder="little")[skip:].view(bool)


def _gaps(array: Any) -> np.ndarray:
    return ~_bits(array, 0)
