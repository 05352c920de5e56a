"""Counting the estimators that a search finds, and paging through them in another order than by name."""

from collections.abc import AsyncIterator, Callable, Iterable
from heapq import nlargest, nsmallest
from typing import Any, TypeAlias

from app.engine.engine import Engine
from app.engine.record import Record, decode_header
from app.errors import BadInput
from app.views.search import Filter, matching_heads, matching_names, passing_heads, records_of
from app.views.table import NARROW_THEM, Entry, with_entries
from estimators.queries.summary import DEFAULT_LEVEL

MAX_SORTED = 10_000
"""How far pages reach into a sorted list."""
_CELLS: dict[str, Callable[[Entry], float | None]] = {
    "n": lambda entry: entry.n,
    "value": lambda entry: entry.rows[0][1] if entry.rows else None,
    "last_value": lambda entry: entry.last_value,
    "last_tail": lambda entry: entry.last_tail,
}
COLUMNS = ("name", *_CELLS, "age_seconds")

_Step: TypeAlias = list[tuple[Any, str]]


async def _cells(engine: Engine, wanted: Filter, column: str) -> AsyncIterator[_Step]:
    """The cell and the name of each estimator found, in steps. No more is read than the column needs."""

    def of_entries(entries: Iterable[Entry]) -> _Step:
        return [(_CELLS[column](entry), entry.name) for entry in entries]

    if column == "name" and wanted.is_by_name_alone:
        async for names, _ in matching_names(engine, wanted.pattern):
            yield [(name, name) for name in wanted.searched(names)]
        return
    async for heads, _ in matching_heads(engine, wanted):
        if column == "name":
            yield [(name, name) for name in heads]
        elif column == "age_seconds":
            yield [(-decode_header(name, head).counted_at, name) for name, head in heads.items()]
        else:
            yield await with_entries(engine, heads, DEFAULT_LEVEL, wanted.at, of_entries)


async def count(engine: Engine, wanted: Filter) -> int:
    return sum([len(step) async for step in _cells(engine, wanted, "name")])


async def sorted_page(
    engine: Engine, wanted: Filter, sort: str, start: int, limit: int
) -> tuple[list[str], dict[str, Record], int]:
    """The names from place `start` on, the records of those that still exist, and how many were found in all.

    Empty cells come last, and ties go by name.
    """
    column, end = sort.removeprefix("-"), start + limit
    if column not in COLUMNS:
        raise BadInput(f"sort: {column[:60]!r} is not one of {', '.join(COLUMNS)}")
    if end > MAX_SORTED:
        raise BadInput(f"a sorted list ends after its first {MAX_SORTED:,} estimators; {NARROW_THEM}")
    descends, found, first = column != sort, 0, _Step()
    async for step in _cells(engine, wanted, column):
        found += len(step)
        pick = nlargest if descends else nsmallest
        first = pick(end, first + step, key=lambda pair: ((pair[0] is None) != descends, pair[0]))
    names = [name for _, name in first[start:]]
    return names, await records_of(engine, await passing_heads(engine, names, Filter())), found
