"""Counting a few plain rows into each of any number of estimators, by appending them to their logs."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import compress, pairwise
from typing import Any, TypeAlias

import numpy as np
from msgspec import Struct

from app.engine import row_log
from app.engine.cache import Waiter
from app.engine.cursors import SHORTEST_LOG, Cursor, Form, least_gap
from app.engine.engine import Engine
from app.engine.row_log import LogRow
from app.engine.transaction import Transaction
from app.ingest.batch import Batch, factorize
from app.writes.counting import unused_fields
from app.writes.deduplication import request_ids, row_ids
from app.writes.options import DEFAULT_OPTIONS, NEUTRAL_OPTIONS, WriteOptions, defaults_but_for
from estimators.inputs.rows import Indices, Rows

Job: TypeAlias = Callable[[Transaction], Any]

_MOST_ROWS = SHORTEST_LOG // 3
"""For one estimator. More would fill its log so often that a checkpoint each time is quicker."""
_ROWS_PER_STEP = 2500
_has_logged_fields = defaults_but_for(Rows([]), "value", "x", "trials", "exposure", "time")
_has_logged_options = defaults_but_for(DEFAULT_OPTIONS, *NEUTRAL_OPTIONS, "key", "fingerprint", "by_time")


def can_append(batch: Batch, options: WriteOptions) -> bool:
    rows = batch.rows
    is_dated = rows.time is not None or not options.by_time
    return is_dated and _has_logged_fields(rows) and _has_logged_options(options)


def _read(form: Form, rows: Rows, options: WriteOptions) -> list[LogRow | None]:
    reading, count = form.model.reader.read(form.layout, rows, options.now, True), len(rows)
    if reading.layout is not form.layout and reading.layout != form.layout:
        return [None] * count
    return row_log.loggable(form.model, reading.observations, count, options.by_time, options.now)


def _ids(cursor: Cursor, event_ids: Sequence[str | None] | None, options: WriteOptions) -> Sequence[bytes] | None:
    """None if the rows repeat an id among themselves."""
    ids = request_ids(cursor.incarnation, options)
    if event_ids:
        ids = [*ids, *filter(None, row_ids(cursor.incarnation, event_ids))]
        if len(event_ids) > 1 and len(set(ids)) < len(ids):
            return None
    return ids


def try_rows(engine: Engine, name: str, batch: Batch, options: WriteOptions, job: Job, waiter: Waiter) -> bool:
    """Queues one estimator's rows to be appended, if they can be. `job` counts them if the store then refuses."""
    cursor = engine.appender.cursor(name, options.now) if 0 < len(batch.rows.value) <= _MOST_ROWS else None
    if cursor is None or not can_append(batch, options) or unused_fields(cursor.form.model, batch.rows):
        return False
    rows, ids = _read(cursor.form, batch.rows, options), _ids(cursor, batch.event_ids, options)
    return ids is not None and _queue(engine, name, cursor, rows, ids, options, job, waiter)


def try_value(engine: Engine, name: str, value: Any, options: WriteOptions, job: Job, waiter: Waiter) -> bool:
    """As `try_rows`, for one value with no options but a key."""
    if (cursor := engine.appender.cursor(name, options.now)) is None:
        return False
    rows = [row_log.loggable_value(cursor.form.model, cursor.form.layout, value, options.now)]
    return _queue(engine, name, cursor, rows, request_ids(cursor.incarnation, options), options, job, waiter)


def _queue(
    engine: Engine,
    name: str,
    cursor: Cursor,
    rows: list[LogRow | None],
    ids: Sequence[bytes],
    options: WriteOptions,
    job: Job,
    waiter: Waiter,
) -> bool:
    engine.admit()
    entry = cursor.advance(rows, least_gap(cursor.form.model, options.by_time), options.now, True)
    if entry:
        engine.appender.submit((name, cursor, entry, ids, job, waiter))
    return bool(entry)


class Scraped(Struct):
    """What came of appending the rows of many estimators."""

    accepted: int = 0
    unused: set[str] = set()
    appended: set[str] = set()
    absent: set[str] = set()
    """Names that held nothing a moment ago."""
    error: Exception | None = None
    """Once the store has failed, the remaining steps do not wait for it too."""


class _Group(Struct):
    """Some estimators, and their rows in that order."""

    names: Sequence[str]
    batch: Batch
    sizes: Indices | None
    """How many rows each has. None is one each."""

    def only(self, wanted: Sequence[bool]) -> "_Group":
        mask = np.array(wanted, bool)
        rows = np.flatnonzero(mask if self.sizes is None else mask.repeat(self.sizes))
        return _Group(
            list(compress(self.names, wanted)), self.batch[rows], None if self.sizes is None else self.sizes[mask]
        )

    def each(self, cells: Sequence[Any]) -> list[Sequence[Any]]:
        """A column's cells for each estimator."""
        if self.sizes is None:
            return list(zip(cells))
        return [cells[start:end] for start, end in pairwise([0, *self.sizes.cumsum().tolist()])]


def _groups(batch: Batch, names: list[str], options: WriteOptions) -> list[_Group]:
    """The estimators that have few rows, in steps."""
    whole = _Group(names, batch, None)
    if len(set(names[:_ROWS_PER_STEP])) < min(len(names), _ROWS_PER_STEP) or len(set(names)) < len(names):
        distinct, codes = factorize(names)
        sizes = np.bincount(codes)
        if sizes.min() > _MOST_ROWS:
            return []
        whole = _Group(distinct, batch[np.argsort(codes, kind="stable")], sizes).only((sizes <= _MOST_ROWS).tolist())
    if options.scope is not None:
        whole = whole.only([bool(options.scope.matches(name)) for name in whole.names])
    ends = np.arange(len(whole.names) + 1) if whole.sizes is None else np.append(0, whole.sizes.cumsum())
    cuts = np.searchsorted(ends, np.linspace(0, ends[-1], -(-ends[-1] // _ROWS_PER_STEP) + 1)).tolist()
    return [
        _Group(whole.names[a:b], whole.batch[ends[a] : ends[b]], None if whole.sizes is None else whole.sizes[a:b])
        for a, b in pairwise(cuts)
    ]


async def scrape(engine: Engine, batch: Batch, names: list[str], options: WriteOptions) -> Scraped:
    """Appends the rows of each estimator that can take all of its own that way. `names` has each row's."""
    scraped = Scraped()
    if names and can_append(batch, options):
        engine.admit()
        groups = await engine.threads.run(len(names) / 10, lambda: _groups(batch, names, options))
        # Once begun, an append must be seen through, or its cursors would stay in flight.
        steps = asyncio.gather(
            *[_scrape_group(engine, group, options, scraped) for group in groups], return_exceptions=True
        )
        for error in filter(None, await asyncio.shield(steps)):
            raise error
    return scraped


async def _scrape_group(engine: Engine, group: _Group, options: WriteOptions, scraped: Scraped) -> None:
    async with engine.appender.step():
        if scraped.error:
            return
        scraped.absent |= await _load(engine, group.names, afresh=False)
        if refused := await _append(engine, group, options, scraped):
            # Most likely another worker has appended to them.
            group = group.only([name in refused for name in group.names])
            await _load(engine, group.names, afresh=True)
            await _append(engine, group, options, scraped)


async def _load(engine: Engine, names: Sequence[str], *, afresh: bool) -> set[str]:
    """Finds the names' cursors. Returns those that do not exist."""
    absent, paged = await engine.appender.load(names, afresh=afresh)
    if paged:
        await engine.read_each(paged)
        await engine.appender.load(paged, afresh=False)
    return absent


async def _append(engine: Engine, group: _Group, options: WriteOptions, scraped: Scraped) -> set[str]:
    """Returns the names that the store refused."""
    cursors = await engine.appender.idle_cursors(group.names)
    landed, now = asyncio.Event(), options.now
    rows, gap = _read_by_form(group, cursors, options, scraped)
    ids: list[Any] | None = None
    if options.key is not None or group.batch.event_ids:
        event_ids = group.each(group.batch.event_ids) if group.batch.event_ids else [None] * len(cursors)
        ids = [cursor and _ids(cursor, some, options) for cursor, some in zip(cursors, event_ids, strict=True)]
        cursors = [None if some is None else cursor for cursor, some in zip(cursors, ids, strict=True)]
    entries = [cursor and cursor.advance(some, gap, now, landed) for cursor, some in zip(cursors, rows, strict=True)]
    columns: list[Any] = [group.names, cursors, entries, ids, None if group.sizes is None else group.sizes.tolist()]
    names, *columns, sizes = [column and list(compress(column, entries)) for column in columns]
    if not names:
        return set()
    try:
        failures = await engine.appender.write(names, *columns)
    finally:
        landed.set()
    for error in filter(None, failures.values()):
        scraped.error = error
        raise error
    refused = {names[at] for at in failures}
    scraped.appended.update(set(names) - refused if refused else names)
    scraped.accepted += len(names) - len(failures) if sizes is None else sum(sizes) - sum(sizes[at] for at in failures)
    return refused


def _read_by_form(
    group: _Group, cursors: list[Cursor | None], options: WriteOptions, scraped: Scraped
) -> tuple[list[Sequence[LogRow | None]], float]:
    """Each estimator's rows, read together with those of all that have its form, and the least gap between times."""
    forms = [None if cursor is None else cursor.form for cursor in cursors]
    distinct, rows = set(filter(None, forms)), group.batch.rows
    if len(distinct) == 1:
        read = _read(next(iter(distinct)), rows, options)
    else:
        read = [None] * len(rows)
        positions: defaultdict[Form | None, list[int]] = defaultdict(list)
        for form, some in zip(forms, group.each(range(len(rows))), strict=True):
            positions[form] += some
        for form in distinct:
            for at, row in zip(
                positions[form], _read(form, rows[np.array(positions[form], np.intp)], options), strict=True
            ):
                read[at] = row
    for form in distinct:
        scraped.unused.update(unused_fields(form.model, rows))
    return group.each(read), max([least_gap(form.model, options.by_time) for form in distinct], default=0.0)
