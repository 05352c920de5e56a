"""Many estimators as flat rows, for Grafana, spreadsheets and Prometheus."""

import csv
import io
from collections.abc import Callable, Iterable
from functools import partial
from heapq import merge
from itertools import chain, islice
from time import time
from typing import Any, TypeAlias

import msgspec
from msgspec import Struct

from app.engine.engine import Engine
from app.engine.record import Record
from app.errors import BadInput
from app.views.search import Filter, derived, find_heads
from estimators.forgetting import At
from estimators.queries.flat import Row, names_by_probability
from estimators.queries.scoring import tails_of_each
from estimators.queries.vectorised import rows_of_each

MAX_ESTIMATORS = 20_000
MAX_SEARCHED = 250_000
"""For a view whose reply does not grow with the estimators that it reads."""
MAX_LIMIT = 100_000
NARROW_THEM = "narrow them with match= or tag="
ENTRIES_PER_QUANTITY = 100
COLUMNS = ("name", "kind", "n", "quantity", "value", "sd", "lower", "upper", "last_value", "last_tail", "age_seconds")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

Cells: TypeAlias = dict[str, Any]


class Entry(Struct, array_like=True, gc=False):
    """What the table says of one estimator. It is remembered for as long as it holds."""

    name: str
    kind: str
    n: int
    last_value: float | None
    last_tail: float | None
    counted_at: float
    tags: dict[str, str]
    rows: list[Row]
    by_probability: dict[str, str]
    """The other name of each quantile."""

    def age(self, now: float) -> float:
        return round(max(now - self.counted_at, 0.0), 3)


class Selection(Struct, frozen=True):
    """Which rows a table has, and in what order."""

    of: str | None = None
    sort: str | None = None
    limit: int | None = None


_decode_entry = msgspec.msgpack.Decoder(Entry).decode


def _packed_entries(level: float, records: dict[str, Record]) -> dict[str, bytes]:
    states = [(record.model, record.state) for record in records.values()]
    parts = zip(records, states, rows_of_each(states, level, ENTRIES_PER_QUANTITY), tails_of_each(states), strict=True)
    packed = {}
    for name, (model, state), rows, tail in parts:
        # Grafana wants one type in a column, so labels and vectors are left to the summary.
        last_value = state.last_value if isinstance(state.last_value, float) else None
        counted_at, tags = records[name].counted_at, records[name].metadata.tags
        entry = Entry(
            name, model.kind.name, state.n, last_value, tail, counted_at, tags, rows, names_by_probability(model.kind)
        )
        packed[name] = msgspec.msgpack.encode(entry)
    return packed


async def with_entries(
    engine: Engine, heads: dict[str, bytes], level: float, at: At | None, use: Callable[[Iterable[Entry]], Any]
) -> Any:
    """What `use` makes of the entries of one step of a search. It runs off the event loop if they are many."""
    packed = (await derived(engine, heads, f"table {level}", at, partial(_packed_entries, level))).values()
    return await engine.threads.run(sum(map(len, packed)) / 20, lambda: use(map(_decode_entry, packed)))


def _cells(entry: Entry, of: str | None, now: float) -> list[Cells]:
    rows = entry.rows
    if of is not None:
        rows = [row for row in rows if of in (row[0], row[0].partition("[")[0], entry.by_probability.get(row[0]))]
    fields = (entry.name, entry.kind, entry.n, *[None] * 5, entry.last_value, entry.last_tail, entry.age(now))
    shared = dict(zip(COLUMNS, fields, strict=True))
    for key, text in entry.tags.items():
        shared[f"tag:{key}" if key in COLUMNS else key] = text
    return [
        dict(shared, quantity=quantity, value=value, sd=sd, lower=lower, upper=upper)
        for quantity, value, sd, lower, upper in rows
    ]


class _SortedRows:
    """Rows as they are found, in sorted runs. One sort of them all would hold up the event loop."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self._column = (selection.sort or "").removeprefix("-")
        self._descends = self._column != (selection.sort or "")
        self._runs: list[list[Cells]] = []
        self._now = time()
        self.size = 0

    def _key(self, row: Cells) -> tuple[bool, Any]:
        """Puts empty cells last, in either direction."""
        cell = row.get(self._column)
        return (cell is None) != self._descends, cell

    def add(self, entries: Iterable[Entry]) -> None:
        rows = [row for entry in entries for row in _cells(entry, self._selection.of, self._now)]
        self._runs.append(sorted(rows, key=self._key, reverse=self._descends) if self._column else rows)
        self.size += len(rows)
        if self._selection.limit and self.size > 2 * self._selection.limit:
            self._runs, self.size = [self._first()], self._selection.limit

    def _first(self) -> list[Cells]:
        rows = merge(*self._runs, key=self._key, reverse=self._descends) if self._column else chain(*self._runs)
        return list(islice(rows, self._selection.limit))

    def rows(self) -> list[Cells]:
        rows, self._runs = self._first(), []
        if rows and self._selection.sort is not None and self._column not in rows[0]:
            raise BadInput(f"sort: {self._column[:60]!r} is neither a tag of these nor one of {', '.join(COLUMNS)}")
        return rows


async def table(engine: Engine, wanted: Filter, level: float, at: At | None, selection: Selection) -> list[Cells]:
    found = _SortedRows(selection)
    if selection.limit:
        async for heads in find_heads(engine, wanted, MAX_SEARCHED, NARROW_THEM):
            await with_entries(engine, heads, level, at, found.add)
            if not selection.sort and found.size >= selection.limit:
                break
    else:
        # All are found first, so that too many are refused before any is summarised.
        for heads in [each async for each in find_heads(engine, wanted, MAX_ESTIMATORS, f"{NARROW_THEM}, or limit=")]:
            await with_entries(engine, heads, level, at, found.add)
    return await engine.threads.run(found.size, found.rows)


def as_csv(rows: list[Cells]) -> str:
    columns = [*COLUMNS, *sorted({key for row in rows for key in row}.difference(COLUMNS))]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_inert, columns))
    writer.writerows([_inert(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def _inert(cell: Any) -> Any:
    """Keeps a spreadsheet from running text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
