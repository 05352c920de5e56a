"""NumPy and pandas columns of numbers as an Arrow stream, which neither side has to spell out or parse."""

import sys
from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from typing import Any

CONTENT_TYPE = "application/vnd.apache.arrow.stream"
_FEWEST_ROWS = 500
"""Fewer are as quick in JSON, which spares the import of pyarrow."""
_NUMERIC_FIELDS = frozenset(["value", "trials", "exposure", "weight", "time"])
_LARGEST_EXACT = 2**53


def as_arrays(columns: Mapping[str, Any], length: int) -> dict[str, Any] | None:
    """The columns as NumPy arrays, if Arrow is worth it and floats say exactly what JSON would. Otherwise None."""
    if length < _FEWEST_ROWS or not columns.keys() <= _NUMERIC_FIELDS or (numpy := sys.modules.get("numpy")) is None:
        return None
    arrays = {}
    for field, cells in columns.items():
        is_from_pandas = hasattr(cells, "isna") and isinstance(getattr(cells, "dtype", None), numpy.dtype)
        array = cells.to_numpy() if is_from_pandas else cells
        # A subclass, such as a masked array, may hold more than its numbers.
        if type(array) not in (numpy.ndarray, numpy.memmap) or array.ndim != 1 or array.dtype.kind not in "fiu":
            return None
        # A long integer may be a label or a time in nanoseconds, which a float would round.
        if array.dtype.kind != "f" and max(int(array.max()), -int(array.min())) >= _LARGEST_EXACT:
            return None
        arrays[field] = array
    return arrays if _has_pyarrow() else None


def encode_arrays(arrays: Mapping[str, Any], rows: slice) -> bytes:
    import pyarrow as pa

    floats = [sys.modules["numpy"].ascontiguousarray(array[rows], "=f8") for array in arrays.values()]
    # `pa.array` would import pandas.
    columns = [pa.Array.from_buffers(pa.float64(), len(each), [None, pa.py_buffer(each)]) for each in floats]
    batch = pa.RecordBatch.from_arrays(columns, list(arrays))
    return b"".join([batch.schema.serialize(), batch.serialize()])


@cache
def _has_pyarrow() -> bool:
    return find_spec("pyarrow") is not None
