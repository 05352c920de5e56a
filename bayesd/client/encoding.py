"""Python, NumPy and pandas objects as JSON. Neither library is imported: their objects are known by what they have."""

import math
import sys
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from decimal import Decimal
from enum import Enum
from numbers import Real
from typing import Any
from uuid import UUID

import msgspec

_PLAIN = frozenset([str, int, bool, type(None)])
_FLAT = _PLAIN | {float}
# msgspec would write null, which is a gap. Spelled out, the service refuses the row.
_INFINITIES = {math.inf: msgspec.Raw(b"Infinity"), -math.inf: msgspec.Raw(b"-Infinity")}


def encode(thing: Any) -> bytes:
    return msgspec.json.encode(plain(thing))


def encode_row(row: dict[str, Any]) -> bytes:
    """As `encode`, but quicker for a row of plain cells."""
    # An infinity would come out as null.
    if _FLAT.issuperset(map(type, row.values())) and (text := msgspec.json.encode(row)).find(b"null") < 0:
        return text
    return encode(row)


def is_frame(thing: Any) -> bool:
    return hasattr(type(thing), "columns")


def by_name(features: Any) -> Any:
    """One row's features. A row of a data frame is a Series, whose labels name them."""
    is_labelled = hasattr(features, "iloc") and not is_frame(features) and features.index.dtype.kind not in "iu"
    return features.to_dict() if is_labelled else features


def plain(thing: Any) -> Any:
    """NaN, NA and NaT become null, times ISO 8601, and durations seconds. A data frame becomes an array of its rows."""
    sort = type(thing)
    if sort in _PLAIN:
        return thing
    if sort is float:
        return _INFINITIES.get(thing, thing)
    if sort is list or sort is tuple:
        is_flat = _FLAT.issuperset(map(type, thing)) and math.inf not in thing and -math.inf not in thing
        return thing if is_flat else list(map(plain, thing))
    if sort is dict or isinstance(thing, Mapping):
        return {key if type(key) is str else _key(key): plain(cell) for key, cell in thing.items()}
    if is_frame(thing):
        return list(zip(*(plain(thing[column]) for column in thing.columns), strict=True))
    if hasattr(thing, "isna"):
        return _from_pandas(thing)
    if hasattr(thing, "dtype") and hasattr(thing, "tolist"):
        return _from_numpy(thing)
    return _from_other(thing)


def _key(key: Any) -> str:
    """As the service spells a label."""
    key = plain(key)
    return key if isinstance(key, str) else msgspec.json.encode(key).decode().removesuffix(".0")


def _from_pandas(column: Any) -> Any:
    if isinstance(column.dtype, sys.modules["numpy"].dtype):
        return _from_numpy(column.to_numpy())
    if getattr(column.dtype, "tz", None) is not None:
        return _from_times(column.to_numpy(f"datetime64[{column.dtype.unit}]"), "UTC")
    return plain(column.astype(object).tolist())


def _from_numpy(array: Any) -> Any:
    numpy, sort = sys.modules["numpy"], array.dtype.kind
    if sort == "M":
        return _from_times(array, "naive")
    if sort == "m":
        array = array / numpy.timedelta64(1, "s")
    elif sort == "f":
        array = array.astype(float, copy=False)
    is_plain = sort in "iubU" or (sort in "fm" and not numpy.isinf(array).any())
    return array.tolist() if is_plain else plain(array.tolist())


def _from_times(times: Any, zone: str) -> Any:
    numpy = sys.modules["numpy"]
    # In its own unit a year would be spelled 2024, which is a Unix time.
    unit = None if numpy.datetime_data(times.dtype)[0] in ("ms", "us", "ns") else "s"
    return numpy.where(numpy.isnat(times), None, numpy.datetime_as_string(times, unit, zone)).tolist()


def _from_other(thing: Any) -> Any:
    if type(thing).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(thing, date):
        return thing.isoformat()
    if type(thing).__name__ == "Period":
        return plain(thing.start_time)
    if isinstance(thing, timedelta):
        return thing.total_seconds()
    if isinstance(thing, Enum):
        return plain(thing.value)
    if isinstance(thing, Real | Decimal):
        return int(thing) if isinstance(thing, int) else plain(float(thing))
    if isinstance(thing, str | UUID):
        return str(thing)
    if isinstance(thing, bytes):
        return thing.decode()
    if isinstance(thing, Iterable):
        return plain(list(thing))
    raise TypeError(f"a {type(thing).__name__} cannot be sent: give numbers, text, times, or arrays of them")
