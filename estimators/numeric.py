"""Small tools that let one formula serve both a Python float and an array."""

import math
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Numbers: TypeAlias = Any
"""A float, or an array of them that is worked on entry by entry."""

EPSILON = 2.0**-52
LARGEST = 1e150
"""The largest magnitude taken as input: its square is still finite."""
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def everywhere(condition: Any) -> bool:
    # NumPy's `all` costs microseconds on a single truth value.
    return bool(condition.all() if isinstance(condition, np.ndarray) else condition)


def is_whole(number: Numbers) -> Any:
    # A remainder is slow on arrays, and NumPy's floor is slow on a float.
    return number.is_integer() if isinstance(number, float) else number == np.floor(number)


_ONES = np.ones(2**16)
_ONES.flags.writeable = False


def ones(count: int) -> Array:
    """A read-only array of ones. For a short batch, making one costs more than the arithmetic on it."""
    return _ONES[:count] if count <= len(_ONES) else np.ones(count)


def are_ones(weights: Array) -> bool:
    """Whether they came from `ones`, which spares arithmetic on them."""
    return weights.base is _ONES


def total_of(weights: Array) -> float:
    return float(len(weights) if are_ones(weights) else weights.sum())


def builtin(cell: Any) -> Any:
    """NumPy's numbers and arrays as Python's."""
    return cell.tolist() if isinstance(cell, np.ndarray | np.generic) else cell


def plain(data: Any) -> Any:
    """The same data in JSON's types, with None for what is not finite."""
    if isinstance(data, float):
        return float(data) if math.isfinite(data) else None
    if isinstance(data, np.ndarray | np.generic):
        finite = np.isfinite(data)
        return data.tolist() if finite.all() else np.where(finite, data, None).tolist()  # type: ignore[call-overload]
    if isinstance(data, dict):
        return {key: plain(entry) for key, entry in data.items()}
    if isinstance(data, list | tuple):
        return [plain(entry) for entry in data]
    return data


@lru_cache(maxsize=16)
def iso_time(seconds: float) -> str:
    # `isoformat` takes three times as long.
    text: str = msgspec.to_builtins(_EPOCH + timedelta(0, seconds))
    return text


def sum_of_others(terms: Array) -> Array:
    """For each term, the sum of the rest. Subtracting it from the total would lose small terms beside a huge one."""
    padded = np.concatenate([[0.0], terms, [0.0]])
    others: Array = np.cumsum(padded[:-2]) + np.cumsum(padded[:1:-1])[::-1]
    return others
