"""The job that counts what counters and histograms have gained into one estimator."""

from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

import numpy as np
from msgspec.structs import replace

from app.engine.ledger import Ledger
from app.engine.record import Record
from app.engine.transaction import Transaction
from app.ingest import Batch
from app.protocols.buckets import Buckets
from app.protocols.models import with_cumulative
from app.protocols.points import Accumulation
from app.protocols.totals import Totals
from app.writes.counting import Blueprint, Counted, count_batch
from app.writes.options import WriteOptions
from estimators.errors import BadRow
from estimators.inputs.rows import Rows
from estimators.kinds.base import Capability
from estimators.kinds.densities.quantiles import Quantiles
from estimators.numeric import Array
from estimators.statistics.digest import Digest

_USUAL_SECONDS = 60.0
"""What a delta with no start is taken to span: OpenTelemetry's default interval."""
_EFFORT_OF_A_NUMBER, _EFFORT_OF_A_HISTOGRAM = 10.0, 300.0


def count_rises(
    points: Sequence[Accumulation], options: WriteOptions, new: Blueprint | None, transaction: Transaction
) -> Counted:
    """Counts points, not rows. Creates the estimator from `new` if there is none."""
    record = transaction.existing() if transaction.record or new is None else Record.new(*new, transaction.now)
    ledger = record.ledger or Ledger()
    each = _EFFORT_OF_A_HISTOGRAM if isinstance(points[0].amount, Buckets) else _EFFORT_OF_A_NUMBER
    transaction.spend(len(points) * (each + len(ledger.totals)))
    totals, ids, rises = Totals(ledger.totals), set[bytes](), []
    for point in sorted(points, key=lambda point: point.time):
        if point.is_cumulative:
            if rise := totals.rise(point):
                rises.append(rise)
        elif not point.origin:
            rises.append(point)
        elif (digest := _identity(record, point)) not in ids and not transaction.has_seen(digest):
            ids.add(digest)
            rises.append(point)
    baselines = sum(point.is_cumulative for point in points) - totals.duplicates - sum(r.is_cumulative for r in rises)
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
    if totals.stored:
        record.ledger = replace(ledger, totals=totals.stored)
        transaction.touch(record)
    if ids:
        transaction.remember(ids)
    return counted


def _identity(record: Record, point: Accumulation) -> bytes:
    text = f"{point.origin} {point.start!r} {point.time!r}".encode()
    return b"d" + blake2b(text, digest_size=12, salt=record.incarnation).digest()


def _rows(record: Record, rises: list[Accumulation]) -> Rows:
    """As a `cumulative` estimator counts rises: over their seconds as exposure, as they are, or for each second."""
    amounts: list[Any] = [rise.amount for rise in rises]
    times = [rise.time for rise in rises]
    seconds = [rise.time - rise.start if 0 < rise.start < rise.time else _USUAL_SECONDS for rise in rises]
    extra = record.model.kind.extra
    match extra and extra.name:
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
