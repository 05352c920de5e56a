"""Arrow's typed columns as a table."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from app.errors import BadInput, TooLarge
from app.ingest.limits import MAX_COLUMNS, MAX_NESTING, check_limit
from app.ingest.mapping import fold, only_match
from app.ingest.numerals import Notation
from app.ingest.options import DecimalMark, ReadOptions
from app.ingest.table import Cells, Table
from app.ingest.text_cells import TextCells

_FLOAT = pa.float64()
_BYTES_A_LISTED_CELL = 8


class Allowance:
    """How many more bytes a body may inflate to."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = self._left = max_bytes

    def spend(self, size: int) -> None:
        self._left -= max(size, 0)
        if self._left < 0:
            raise TooLarge(
                f"the body is over {self._max_bytes:,} bytes, counted after inflating: send it in smaller parts, "
                "as `bayesd feed` does"
            )


@contextmanager
def readable(form: str) -> Iterator[None]:
    """Turns Arrow's errors into ours."""
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise BadInput(f"the body is not intact {form} ({str(error)[:200]}): send the whole file") from None


class ArrowTable(Table):
    """Columns are loaded and checked only when they are asked for."""

    def __init__(
        self, names: list[str], count: int, load: Callable[[int], pa.Array], options: ReadOptions, allowance: Allowance
    ) -> None:
        super().__init__(count)
        check_limit(len(names), MAX_COLUMNS, "columns")
        self._names, self._load, self._allowance = names, load, allowance
        self._folded = set(map(fold, names))
        self._found: dict[str, Cells] = {}
        self._used: set[str] = set()
        self._notation = Notation(options.decimal)

    def find(self, column: str) -> "Cells | None":
        if column not in self._found:
            if "." not in column and fold(column) not in self._folded:
                return None
            name, path = only_match(column, self._names), ""
            dot = -1
            while name is None and (dot := column.find(".", dot + 1)) >= 0:
                name, path = only_match(column[:dot], self._names), column[dot + 1 :]
            if name is None:
                return None
            try:
                array = self._load(self._names.index(name))
                if array.type != _FLOAT or path:
                    array = _follow(self._plain(array), path)
                if array is None:
                    return None
                self._found[column] = self._cells(array)
            except (pa.ArrowException, OSError, ValueError, OverflowError, IndexError) as error:
                raise BadInput(f"the column {name[:80]!r} cannot be read: {str(error)[:200]}") from None
            self._used.add(name)
        return self._found[column]

    def present(self) -> Iterable[str]:
        return self._names

    def unused(self) -> Iterable[str]:
        return (name for name in self._names if name not in self._used)

    def decimal_mark(self) -> DecimalMark | None:
        return self._notation.shown()

    def _plain(self, array: pa.Array) -> pa.Array:
        """The array without its dictionary, once it is known to be sound and not to inflate too far."""
        check_nesting(array.type)
        array.validate()
        self._allowance.spend(_inflated_size(array))
        array.validate(full=True)
        return array.dictionary_decode() if types.is_dictionary(array.type) else array

    def _cells(self, array: pa.Array) -> Cells:
        kind = array.type
        if kind == _FLOAT:
            return np.asarray(array.to_numpy(zero_copy_only=False))
        if types.is_integer(kind) or types.is_boolean(kind):
            return list(array.to_pylist()) if array.null_count else array.to_numpy(zero_copy_only=False)
        if types.is_floating(kind) or types.is_null(kind):
            return self._cells(array.cast(_FLOAT))
        if types.is_duration(kind):
            per_second = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[kind.unit]
            return self._cells(pc.divide(array.cast(pa.int64()).cast(_FLOAT, safe=False), float(per_second)))
        if types.is_nested(kind):
            return list(array.to_pylist())
        if types.is_timestamp(kind) and kind.tz:
            texts = pc.binary_join_element_wise(array.cast(pa.timestamp(kind.unit)).cast(pa.string()), "Z", "")
        else:
            texts = array.cast(pa.string())
        if types.is_decimal(kind):
            return self._cells(texts.cast(_FLOAT))
        self._notation.columns.append(texts)
        return TextCells.of(texts, self._notation)


def check_nesting(kind: pa.DataType, depth: int = 0) -> None:
    if depth > MAX_NESTING:
        raise TooLarge(f"a column is nested more than {MAX_NESTING} levels deep: flatten it")
    for index in range(kind.num_fields):
        check_nesting(kind.field(index).type, depth + 1)


def _follow(array: pa.Array, path: str) -> "pa.Array | None":
    """The cells that a dotted path leads to, inside structs and lists."""
    for key in path.split(".") if path else ():
        if types.is_struct(array.type) and (name := only_match(key, array.type.names)):
            array = pc.struct_field(array, name)
        elif _is_list(array.type) and key.isdecimal() and len(key) < 9:
            array = pc.list_element(
                pc.if_else(pc.greater(pc.list_value_length(array), int(key)), array, None), int(key)
            )
        else:
            return None
    return array.dictionary_decode() if types.is_dictionary(array.type) else array


def _is_list(kind: pa.DataType) -> bool:
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def _inflated_size(array: pa.Array, is_inner: bool = False) -> int:
    """The bytes that cells gain when they are written out, since dictionaries, views and nulls can stand for many."""
    kind, own = array.type, _BYTES_A_LISTED_CELL * len(array) * is_inner
    if types.is_struct(kind):
        return own + sum(_inflated_size(array.field(index), True) for index in range(kind.num_fields))
    if _is_list(kind):
        return own + _inflated_size(array.values, True)
    if types.is_dictionary(kind) and not types.is_nested(kind.value_type):
        if types.is_primitive(kind.value_type) or types.is_null(kind.value_type):
            return own
        lengths = _lengths(array.dictionary)[array.indices.drop_null().to_numpy()]
        return own + int(lengths.sum())
    if types.is_string_view(kind) or types.is_binary_view(kind):
        return own + int(_lengths(array).sum())
    if types.is_nested(kind) or types.is_dictionary(kind) or isinstance(kind, pa.BaseExtensionType):
        raise ValueError(f"its type, {kind}, is not read; cast it to numbers, text, times, lists or structs")
    return own


def _lengths(texts: pa.Array) -> Any:
    if types.is_string_view(texts.type) or types.is_binary_view(texts.type):
        # Each view is 16 bytes, and starts with the length of its text.
        views = np.frombuffer(texts.buffers()[1] or b"", np.uint32, 4 * len(texts), 16 * texts.offset)
        return views[::4].astype(np.int64)
    return pc.binary_length(texts).fill_null(0).to_numpy().astype(np.int64)
