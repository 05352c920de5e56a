"""Decoded JSON as a table, whether it came as rows or as columns."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from app.errors import BadInput
from app.ingest.limits import MAX_COLUMNS, check_limit
from app.ingest.mapping import only_match
from app.ingest.messages import no_column, show
from app.ingest.table import Table
from estimators.inputs.fields import MAX_VECTOR_LENGTH
from estimators.inputs.rows import BadCell
from estimators.pacing import paced, types_of

_INDICES = [str(index) for index in range(MAX_VECTOR_LENGTH)]
_NOTHING: dict[str, Any] = {}


class _Level:
    """The objects that the rows hold at one depth of nesting."""

    def __init__(self, objects: list[dict[str, Any]]) -> None:
        self._objects = objects
        self.keys = dict.fromkeys(chain.from_iterable(paced(objects)))
        check_limit(len(self.keys), MAX_COLUMNS, "columns")
        self._used: set[str] = set()
        self._inner: dict[str, _Level] = {}

    def locate(self, path: str) -> tuple[list[dict[str, Any]], str] | None:
        """The objects and the key that a dotted path leads to. A key that itself has dots comes first."""
        key = path if path in self.keys else only_match(path, self.keys)
        if key is not None:
            self._used.add(key)
            return self._objects, key
        dot = -1
        while (dot := path.find(".", dot + 1)) >= 0:
            outer = only_match(path[:dot], self.keys)
            if outer is not None and (found := self._descend(outer).locate(path[dot + 1 :])):
                return found
        return None

    def unused(self) -> Iterator[str]:
        for key in self.keys:
            if key in self._used:
                continue
            if key in self._inner and self._inner[key].keys:
                yield from (f"{key}.{inner}" for inner in self._inner[key].unused())
            else:
                yield key

    def _descend(self, key: str) -> "_Level":
        if key not in self._inner:
            inners = [inner if type(inner := o.get(key)) is dict else _by_index(inner) for o in self._objects]
            self._inner[key] = _Level(inners)
        return self._inner[key]


class RecordTable(Table):
    """An object a row. Rows need not have the same keys."""

    has_header = False

    def __init__(self, records: list[Any]) -> None:
        super().__init__(len(records))
        if types_of(records) - {dict}:
            records = [r if type(r) is dict else self._stand_in(row, r) for row, r in enumerate(records)]
        self._records = records
        self._top = _Level(records)

    def find(self, column: str) -> list[Any] | None:
        if found := self._top.locate(column):
            objects, key = found
            return [item.get(key) for item in objects]
        return None

    def require(self, field: str, column: str) -> list[Any]:
        objects, key = self._top.locate(column) or ([{}] * self.count, column)
        try:
            return [item[key] for item in objects]
        except KeyError:
            for row, item in enumerate(objects):
                if key not in item:
                    self.reject(row, field, _lacks(field, column, self._records[row]))
            return [item.get(key) for item in objects]

    def present(self) -> Iterable[str]:
        return self._top.keys

    def unused(self) -> Iterable[str]:
        return self._top.unused()

    def _stand_in(self, row: int, item: Any) -> dict[str, Any]:
        if isinstance(item, BadCell):
            self.reject(row, "row", item.reason)
        else:
            remedy = 'write {"value": …} for each row, or {"values": […]} for all'
            self.reject(row, "row", f"{show(item)} is not an object: {remedy}")
        return {}


class ColumnTable(Table):
    """An object of arrays, which must be as long as the one that holds the values."""

    def __init__(self, columns: dict[str, Any], value_key: str) -> None:
        super().__init__(len(columns[value_key]))
        check_limit(len(columns), MAX_COLUMNS, "columns")
        self._columns = columns
        self._value_key = value_key
        self._used: set[str] = set()

    def find(self, column: str) -> list[Any] | None:
        key = only_match(column, self._columns)
        if key is None and column == "value" and self._value_key == "values":
            key = "values"
        if key is None:
            return None
        self._used.add(key)
        cells = self._columns[key]
        if cells is None or (type(cells) is list and len(cells) == self.count):
            return cells
        if column == "unit":
            # One user's events or, for kinds that ignore it, a unit of measure.
            return [cells] * self.count
        found = f"has length {len(cells)}" if type(cells) is list else f"is {show(cells)}"
        raise BadInput(
            f"{self._value_key!r} has length {self.count} but {key!r} {found}: "
            "every column must be an array with one entry a row"
        )

    def present(self) -> Iterable[str]:
        return self._columns

    def unused(self) -> Iterable[str]:
        return (key for key in self._columns if key not in self._used)


def _by_index(item: Any) -> dict[str, Any]:
    """An array as an object, so that a path such as values.0 reaches into it."""
    return dict(zip(_INDICES, item, strict=False)) if type(item) is list else _NOTHING


def _lacks(field: str, column: str, record: dict[str, Any]) -> str:
    reason = no_column(field, column, _paths(record))
    for key, item in record.items():
        if type(item) is list and item and type(item[0]) is dict:
            return f"{reason}, or read the array in it with rows={key[:40]}"
    return reason


def _paths(record: dict[str, Any]) -> Iterator[str]:
    for key, item in record.items():
        if type(item) is dict and item:
            yield from (f"{key}.{inner}" for inner in _paths(item))
        else:
            yield key
