"""From what Python, NumPy and pandas hold to the cells and columns that the reader takes."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from estimators.errors import BadRow
from estimators.inputs.rows import Column, ColumnSet

_SECOND = np.timedelta64(1, "s")
_EPOCH = np.datetime64(0, "s")
_TEMPORAL = (datetime, timedelta, np.datetime64, np.timedelta64)


def builtins(data: Any) -> Any:
    """The same data with lists for tuples and arrays, and Python's numbers for NumPy's."""
    if isinstance(data, dict):
        return {key: builtins(entry) for key, entry in data.items()}
    if isinstance(data, list | tuple | range):
        return list(map(builtins, data))
    data = in_seconds(data)
    return data.tolist() if hasattr(data, "tolist") else data


def in_seconds(cell: Any) -> Any:
    """A duration in seconds, a time in Unix seconds, and anything else as it is. A time without a zone is in UTC."""
    if not isinstance(cell, _TEMPORAL):
        return cell
    if cell != cell:  # NaT
        return None
    if isinstance(cell, datetime):
        return (cell if cell.tzinfo else cell.replace(tzinfo=UTC)).timestamp()
    return cell.total_seconds() if isinstance(cell, timedelta) else float(_numpy_seconds(cell))


def _numpy_seconds(cells: Any) -> Any:
    return (cells - _EPOCH if cells.dtype.kind == "M" else cells) / _SECOND


def unix_time(cell: Any) -> Any:
    """As `in_seconds`, and also of ISO 8601 text. What is neither a time nor a number is left for the reader."""
    if isinstance(cell, str) and "-" in cell[1:]:
        try:
            cell = datetime.fromisoformat(cell)
        except ValueError:
            return cell
    return in_seconds(cell)


def is_column(cells: Any) -> bool:
    return isinstance(cells, Iterable) and not isinstance(cells, str | bytes | dict) and getattr(cells, "ndim", 1) > 0


def column(name: str, cells: Any) -> Column:
    if not is_column(cells):
        raise BadRow(name, "should be a list or an array, with an entry for each row")
    if hasattr(cells, "columns"):
        if not len(cells.columns) or len(set(map(str, cells.columns))) < len(cells.columns):
            raise BadRow(name, "should have at least one column, and no two of the same name")
        return ColumnSet(tuple(map(str, cells.columns)), [column(name, cells[each]) for each in cells.columns])
    if isinstance(cells, np.ma.MaskedArray):
        return column(name, cells.tolist())
    if hasattr(cells, "__array__"):
        array = np.asarray(cells)
        if array.dtype.kind in "fiub":
            return array
        if array.dtype.kind in "mM":
            return np.asarray(_numpy_seconds(array))
        cells = cells.to_numpy(object, na_value=None).tolist() if hasattr(cells, "isna") else array.tolist()
    listed = cells if isinstance(cells, list) else list(cells)
    if name == "time":
        return list(map(unix_time, listed))
    first = next((cell for cell in listed if cell is not None), None)
    return list(map(in_seconds, listed)) if isinstance(first, _TEMPORAL) else listed
