"""Counting a few plain rows into each of any number of estimators, by appending them to their logs."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from itertools import compress, pairwise, repeat
from typing import Any, TypeAlias

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from app.engine.cache import Change, Waiter
from app.engine.creation import create_empty
from app.engine.cursors import NONE, SHORTEST_LOG
from app.engine.engine import Engine
from app.engine.record import Blueprint
from app.engine.row_log import RowFormat, row_format
from app.engine.transaction import Transaction
from app.errors import Unavailable
from app.ingest.batch import Batch, factorize
from app.writes.counting import unused_fields
from app.writes.deduplication import request_ids, row_ids
from app.writes.log_entries import Group, encoded_entries, entries_with_ids, has_repeats
from app.writes.options import DEFAULT_OPTIONS, NEUTRAL_OPTIONS, WriteOptions, defaults_but_for
from estimators.inputs.rows import Indices, Rows
from estimators.model import Model

_MOST_ROWS = SHORTEST_LOG // 3
"""For one estimator. More would fill its log so often that a checkpoint each time is quicker."""
_ROWS_PER_STEP = 2500
_ROWS_PER_STEP_WITH_IDS = 1000
"""Recording an id takes the store longer than appending its row, and it serves nobody else meanwhile."""
_NEARLY_FULL = 8
"""Logs with room for fewer rows join the checkpoint of one that is full, so that most scrapes need none."""
_has_logged_fields = defaults_but_for(Rows([]), "value", "x", "trials", "exposure", "unit", "time")
_has_logged_columns = defaults_but_for(Batch(Rows([])), "rows", "event_ids", "offsets", "positions")
_has_logged_options = defaults_but_for(
    DEFAULT_OPTIONS, *NEUTRAL_OPTIONS, "key", "fingerprint", "by_time", "source", "offset"
)


Accepts: TypeAlias = Callable[[str, Model, str], bool]
"""From an estimator's name, model and followed stream, whether its rows are right for it as they are."""
Blueprints: TypeAlias = Callable[[list[str]], Awaitable[Mapping[str, Blueprint]]]
"""Of some names that hold nothing, those that may be created, and from what."""


class Scraped(Struct):
    """What came of appending the rows of many estimators."""

    accepted: int = 0
    unused: set[str] = set()
    appended: list[str] = []
    absent: set[str] = set()
    """Names that held nothing a moment ago."""
    blueprints: dict[str, Blueprint] = {}
    """For those of them that may be created."""
    full: list[str] = []
    """Those whose logs are now due a checkpoint."""
    error: Exception | None = None
    """Once the store has failed, the remaining steps do not wait for it too."""


def _can_append(batch: Batch, options: WriteOptions) -> bool:
    lacks_offsets = options.source is not None and options.offset is None and batch.offsets is None
    return (
        _has_logged_fields(batch.rows)
        and _has_logged_columns(batch)
        and _has_logged_options(options)
        and not lacks_offsets
    )


def try_rows(engine: Engine, name: str, batch: Batch, options: WriteOptions, job: Change, waiter: Waiter) -> bool:
    """Queues one estimator's rows to be appended, if they can be. `job` counts them if they are not after all."""
    size, appender = len(batch.rows.value), engine.appender
    slot = appender.slot(name, options.now) if 0 < size <= _MOST_ROWS and options.source is None else NONE
    if not slot or not _can_append(batch, options):
        return False
    engine.admit()
    form: RowFormat = appender.cursors.formats[slot]
    logged, gap = form.encode(batch.rows, options.by_time, options.now), form.least_gap(options.by_time)
    times = logged["time"].tolist()
    if unused_fields(form.model, batch.rows) or not all(later - gap >= time for time, later in pairwise(times)):
        return False
    incarnation = appender.cursors.incarnations[slot]
    ids = [*request_ids(incarnation, options), *filter(None, row_ids(repeat(incarnation), batch.event_ids or ()))]
    entry = logged.tobytes(), size, times[0] - gap, times[-1], ids
    return not has_repeats(ids) and appender.submit(name, slot, entry, job, waiter)


def try_value(engine: Engine, name: str, value: Any, options: WriteOptions, job: Change, waiter: Waiter) -> bool:
    """As `try_rows`, for one value with no options but a key."""
    appender, now = engine.appender, options.now
    if not (slot := appender.slot(name, now)):
        return False
    engine.admit()
    cursors = appender.cursors
    form: RowFormat = cursors.formats[slot]
    entry, ids = form.encode_value(value, now), request_ids(cursors.incarnations[slot], options)
    earliest = now - form.least_gap(False)
    return bool(entry) and appender.submit(name, slot, (entry, 1, earliest, now, ids), job, waiter)


def _groups(batch: Batch, names: list[str], options: WriteOptions, left_out: set[str]) -> list[Group]:
    """The estimators that have few rows, in steps."""
    whole = Group(names, batch, np.ones(len(names), np.intp))
    if len(set(names)) < len(names):
        distinct, codes = factorize(names)
        sizes = np.bincount(codes)
        if sizes.min() > _MOST_ROWS:
            return []
        whole = Group(distinct, batch[np.argsort(codes, kind="stable")], sizes).only(sizes <= _MOST_ROWS)
    if options.scope is not None:
        whole = whole.only(np.array([bool(options.scope.matches(name)) for name in whole.names]))
    if left_out:
        whole = whole.only(np.array([name not in left_out for name in whole.names], bool))
    ends = np.append(0, whole.sizes.cumsum())
    step = _ROWS_PER_STEP_WITH_IDS if options.key is not None or batch.event_ids else _ROWS_PER_STEP
    cuts = np.searchsorted(ends, np.linspace(0, ends[-1], -(-ends[-1] // step) + 1)).tolist()
    return [Group(whole.names[a:b], whole.batch[ends[a] : ends[b]], whole.sizes[a:b]) for a, b in pairwise(cuts)]


async def scrape(
    engine: Engine,
    batch: Batch,
    names: list[str],
    options: WriteOptions,
    accepts: Accepts | None = None,
    blueprints: Blueprints | None = None,
) -> Scraped:
    """Appends the rows of each estimator that can take all of its own that way. `names` has each row's."""
    scraped = Scraped()
    if names and _can_append(batch, options):
        engine.admit()
        if len(being_read := engine.appender.being_read(names)) == len(names):
            return scraped
        groups = await engine.threads.run(len(names) / 10, lambda: _groups(batch, names, options, being_read))
        # Once begun, an append must be seen through, or its cursors would stay in flight.
        await asyncio.shield(
            asyncio.gather(*[_scrape_group(engine, group, options, scraped, accepts, blueprints) for group in groups])
        )
        if scraped.error:
            raise scraped.error
        # The rows have counted, whatever becomes of this.
        with suppress(Unavailable):
            await engine.change_each(dict.fromkeys(scraped.full, Transaction.checkpoint), admitted=True)
    return scraped


async def _scrape_group(
    engine: Engine,
    group: Group,
    options: WriteOptions,
    scraped: Scraped,
    accepts: Accepts | None,
    blueprints: Blueprints | None,
) -> None:
    async with engine.appender.step():
        if scraped.error:
            return
        try:
            slots = await engine.appender.idle_slots(group.names)
            if not slots.all():
                unknown = [group.names[at] for at in np.flatnonzero(slots == NONE).tolist()]
                if (absent := await _load(engine, unknown, afresh=False)) and blueprints:
                    found = await blueprints(absent)
                    scraped.absent.update(absent)
                    scraped.blueprints |= found
                    await _create(engine, group, found, options)
                slots = await engine.appender.idle_slots(group.names)
            if (refused := await _append(engine, group, slots, options, scraped, accepts)).any():
                # Most likely another worker has appended to them.
                group = group.only(refused)
                await _load(engine, group.names, afresh=True)
                await _append(engine, group, await engine.appender.idle_slots(group.names), options, scraped, accepts)
        except Exception as error:
            scraped.error = error


async def _load(engine: Engine, names: Sequence[str], *, afresh: bool) -> list[str]:
    """Finds the names' cursors. Returns those that do not exist."""
    absent, paged = await engine.appender.load(names, afresh=afresh)
    if paged:
        await engine.read_each(paged, admitted=True)
        await engine.appender.load(paged, afresh=False)
    return absent


async def _create(engine: Engine, group: Group, blueprints: Mapping[str, Blueprint], options: WriteOptions) -> None:
    """Creates those estimators whose rows can then be appended. The others may have no row that counts."""
    # A source, too, would first need an ordinary commit.
    if blueprints and options.source is None:
        models = [blueprints[name][0] if name in blueprints else None for name in group.names]
        formats = {model: model and _first_format(model) for model in set(models)}
        entries = encoded_entries(group, group.sizes, list(map(formats.get, models)), options, set())
        fit = compress(group.names, np.isfinite(entries.earliest).tolist())
        await create_empty(engine.store, engine.appender.cursors, {name: blueprints[name] for name in fit})


def _first_format(model: Model) -> RowFormat | None:
    state = model.start()
    return row_format(model, state.layout) if model.headroom(state) else None


async def _append(
    engine: Engine, group: Group, slots: Indices, options: WriteOptions, scraped: Scraped, accepts: Accepts | None
) -> NDArray[Any]:
    """Returns which estimators the store refused."""
    if accepts is not None:
        cursors = engine.appender.cursors
        known = zip(group.names, cursors.formats[slots].tolist(), cursors.followed[slots].tolist(), strict=True)
        slots = np.where(
            [bool(form) and accepts(name, form.model, followed) for name, form, followed in known], slots, NONE
        )
    entries = entries_with_ids(engine.appender.cursors, group, slots, options, scraped.unused)
    room_left = engine.appender.cursors.rooms[slots] - group.sizes
    counts, failures = await engine.appender.write(entries)
    for error in filter(None, failures.values()):
        raise error
    is_appended, refused = counts > 0, np.zeros(len(slots), bool)
    refused[list(failures)] = True
    scraped.accepted += int(group.sizes[is_appended].sum())
    scraped.appended += group.names if is_appended.all() else compress(group.names, is_appended.tolist())
    if (is_appended & (room_left < group.sizes)).any():
        is_due = is_appended & (room_left < np.maximum(group.sizes, _NEARLY_FULL))
        scraped.full += compress(group.names, is_due.tolist())
    return refused
