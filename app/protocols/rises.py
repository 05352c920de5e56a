"""Counting what counters and histograms have gained: by an append where that will do, and else by a job."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from app.engine.engine import Engine
from app.engine.record import Blueprint, Record
from app.engine.transaction import Transaction
from app.ingest import Batch
from app.protocols.buckets import Buckets
from app.protocols.models import with_cumulative
from app.protocols.points import Accumulation
from app.protocols.streams import Streams
from app.writes.appending import scrape
from app.writes.counting import Counted, count_batch
from app.writes.deduplication import row_ids
from app.writes.options import WriteOptions
from estimators.errors import BadRow
from estimators.inputs.rows import Rows
from estimators.kinds.base import Capability
from estimators.kinds.densities.quantiles import Quantiles
from estimators.model import Model
from estimators.numeric import Array
from estimators.statistics.digest import Digest

_EFFORT_OF_A_NUMBER, _EFFORT_OF_A_HISTOGRAM = 10.0, 300.0


async def append_rises(
    engine: Engine, by_name: Mapping[str, Sequence[Accumulation]], options: WriteOptions
) -> set[str]:
    """Appends lone numbers to their estimators' logs, where those need no more than the row. Returns their names.

    That is so for a total of the stream that its estimator follows, and for a delta whose estimator takes rates.
    """

    def prepare(is_cumulative: bool) -> tuple[Batch, dict[str, str]]:
        lone: list[Any] = [points[0] for points in by_name.values() if len(points) == 1]
        lone = [point for point in lone if point.is_cumulative is is_cumulative and type(point.amount) is not Buckets]
        values = np.array([point.amount if is_cumulative else point.amount / point.seconds() for point in lone])
        event_ids = [] if is_cumulative else [point.event_id() for point in lone]
        batch = Batch(
            Rows(values, time=np.array([point.time for point in lone])), event_ids if any(event_ids) else None
        )
        return batch, {point.series.name: point.stream() if is_cumulative else "" for point in lone}

    def accepts(name: str, model: Model, followed: str) -> bool:
        if streams[name]:
            return model.cumulative and followed == streams[name]
        return not model.cumulative and _extra_of(model) not in ("exposure", "trials")

    appended: set[str] = set()
    for is_cumulative in (True, False):
        batch, streams = await engine.threads.run(len(by_name), partial(prepare, is_cumulative))
        appended.update((await scrape(engine, batch, list(streams), options, accepts)).appended)
    return appended


def _extra_of(model: Model) -> str | None:
    return None if model.kind.extra is None else model.kind.extra.name


def count_rises(
    points: Sequence[Accumulation], options: WriteOptions, new: Blueprint | None, transaction: Transaction
) -> Counted:
    """Counts points, not rows. Creates the estimator from `new` if there is none."""
    record = transaction.existing() if transaction.record or new is None else Record.new(*new, transaction.now)
    each = _EFFORT_OF_A_HISTOGRAM if isinstance(points[0].amount, Buckets) else _EFFORT_OF_A_NUMBER
    transaction.spend(len(points) * (each + (len(record.ledger.totals) if record.ledger else 0)))
    streams, ids, rises = Streams(record), set[bytes](), []
    for point in sorted(points, key=lambda point: point.time):
        if point.is_cumulative:
            if rise := streams.rise(point):
                rises.append(rise)
        elif (digest := row_ids([record.incarnation], [point.event_id()])[0]) is None:
            rises.append(point)
        elif digest not in ids and not transaction.has_seen(digest):
            ids.add(digest)
            rises.append(point)
    baselines = sum(point.is_cumulative for point in points) - streams.duplicates - sum(r.is_cumulative for r in rises)
    counted = Counted(baselines, len(points) - len(rises) - baselines)
    if counted.duplicates == len(points):
        return counted

    if transaction.record is None:
        transaction.replace(record)
    model = record.model
    record.model = with_cumulative(model, False)
    try:
        numbers = [rise for rise in rises if not isinstance(rise.amount, Buckets)]
        outcomes = [count_batch(Batch(_rows(record, numbers)), options, None, transaction)] if numbers else []
        outcomes += [
            _count_histogram(rise.amount, rise.time, options, transaction)
            for rise in rises
            if isinstance(rise.amount, Buckets) and len(rise.amount.counts)
        ]
    finally:
        record.model = model
    counted.rejected = [bad for outcome in outcomes for bad in outcome.rejected]
    counted.out_of_range = sum(outcome.out_of_range for outcome in outcomes)
    counted.accepted += len(rises) - len(counted.rejected) - counted.out_of_range
    if streams.newest:
        streams.save(record)
        transaction.touch(record)
    if ids:
        transaction.remember(ids)
    return counted


def _rows(record: Record, rises: list[Accumulation]) -> Rows:
    """As a `cumulative` estimator counts rises: over their seconds as exposure, as they are, or for each second."""
    amounts: list[Any] = [rise.amount for rise in rises]
    times = [rise.time for rise in rises]
    seconds = [rise.seconds() for rise in rises]
    match _extra_of(record.model):
        case "exposure":
            # A sampled counter's sum is seldom whole.
            whole = [rise.amount if rise.origin else round(amount) for rise, amount in zip(rises, amounts, strict=True)]
            return Rows(whole, exposure=seconds, time=times)
        case "trials":
            return Rows(amounts, time=times)
    return Rows([amount / span for amount, span in zip(amounts, seconds, strict=True)], time=times)


def _count_histogram(buckets: Buckets, time: float, options: WriteOptions, transaction: Transaction) -> Counted:
    """`quantiles` takes the buckets, other kinds a weighted value for each, and those with no weights the mean."""
    record, values = transaction.existing(), buckets.values()
    model, rows = record.model, Rows(values, weight=buckets.counts, time=np.full(len(values), time))
    if Capability.WEIGHTS not in model.kind.capabilities:
        rows = Rows([float(np.average(values, weights=buckets.counts))], time=[time])
    if not isinstance(model.kind, Quantiles):
        counted = count_batch(Batch(rows), options, None, transaction)
        return Counted(rejected=counted.rejected[:1])
    try:
        reading = model.reader.read(record.state.layout, rows, options.now, skip_bad=False)
        lowers, uppers = (side[list(reading.observations.positions)] for side in buckets.edges())

        def add(digest: Digest, values: Array, extras: None, weights: Array) -> Digest:
            return digest.add_buckets(lowers, uppers, weights)

        if len(lowers):
            state = model.add_batch(record.state, reading.layout, reading.observations, add)
            # A histogram has no last value to show or to judge.
            transaction.count(record, replace(state, last_value=None, before=None))
    except BadRow as bad:
        return Counted(rejected=[bad])
    return Counted()
