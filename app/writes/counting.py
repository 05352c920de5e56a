"""The jobs that count observations into one estimator."""

from collections.abc import Iterable
from typing import Any, TypeAlias

from msgspec import Struct

from app.engine import history
from app.engine.record import Metadata, Record
from app.engine.transaction import Transaction
from app.ingest import Batch
from app.writes.absorbing import absorb
from app.writes.deduplication import Deduplicator
from app.writes.options import WriteOptions
from estimators.errors import BadRow
from estimators.inputs.reading import FEW_ROWS, LeftOut, Reading
from estimators.inputs.rows import Indices, Rows
from estimators.model import Model
from estimators.queries.scoring import Score, scoring_effort

Blueprint: TypeAlias = tuple[Model, Metadata]
"""What an estimator is created from."""

_EXTRAS = ("x", "trials", "exposure")
_FEW_NUMBERS = 2 * FEW_ROWS


class Counted(Struct, gc=False):
    """Rows are numbered as in the request's body."""

    accepted: int = 0
    duplicates: int = 0
    missing: int = 0
    out_of_range: int = 0
    rejected: list[BadRow] = []
    unused: tuple[str, ...] = ()
    """Fields that the kind does not take."""
    scores: dict[int, Score] = {}
    n: int = 0


def count_values(rows: Iterable[tuple[Any, float]], transaction: Transaction) -> int | None:
    """Values with their times. Returns the new `n`, or None, with nothing changed, if one is anything but accepted."""
    record = transaction.record
    if record is None:
        return None
    state = record.state
    try:
        for value, time in rows:
            following = record.model.observe(state, value, None, None, time)
            if isinstance(following, LeftOut):
                return None
            state = following
    except BadRow:
        return None
    transaction.count(record, state)
    return state.n


def count_batch(batch: Batch, options: WriteOptions, new: Blueprint | None, transaction: Transaction) -> Counted:
    """Creates the estimator from `new` if there is none."""
    record = transaction.existing() if transaction.record or new is None else Record.new(*new, transaction.now)
    count = len(batch.rows.value)
    transaction.spend(_effort(record, batch, count, options))
    if _is_few_values(record, batch, count, options):
        n = count_values(record.model.reader.timed_values(batch.rows, options.now), transaction)
        if n is not None:
            return Counted(count, n=n)

    deduplicator = Deduplicator(transaction, record, batch, options)
    try:
        # A repeat is still read, so that a sender whose first reply was lost learns which rows did not count.
        skip_bad = options.skip_bad or deduplicator.is_repeat
        reading = record.model.reader.read(record.state.layout, deduplicator.rows, options.now, skip_bad)
        observations = deduplicator.unseen(reading)
        absorbed = absorb(transaction, record, reading, observations, options)
    except BadRow as bad:
        raise bad if deduplicator.positions is None else bad.at(int(deduplicator.positions[bad.row])) from None

    counted = _tally(record, batch.rows, reading, deduplicator.duplicates, absorbed.scores, deduplicator.positions)
    if options.dry_run:
        counted.n = absorbed.state.n
    if options.dry_run or deduplicator.is_repeat or len(reading.rejected) == count:
        return counted
    if transaction.record is None:
        transaction.replace(record)
    for state, point in absorbed.points:
        history.note(transaction, record, state, point)
    if counted.accepted:
        transaction.count(record, absorbed.state)
        counted.n = absorbed.state.n
    elif deduplicator.duplicates < count:
        transaction.touch(record)
    deduplicator.remember(record, observations, reading.rejected)
    return counted


def _is_few_values(record: Record, batch: Batch, count: int, options: WriteOptions) -> bool:
    """As a shipper sends for each of many estimators. Reading those as columns would cost more than adding them."""
    rows, state = batch.rows, record.state
    if not 0 < count <= (_FEW_NUMBERS if state.layout.size == 0 and record.model.kind.value.numeric else FEW_ROWS):
        return False
    only_values = rows.x is rows.trials is rows.exposure is rows.weight is rows.replaces is batch.event_ids is None
    plain_options = options == WriteOptions(options.now, options.skip_bad, cuts=options.cuts, scope=options.scope)
    # See `history.cuts`: rows that outweigh all before them, or span time, may be due points of their own.
    uncut = count <= state.n and (count == 1 or rows.time is None or options.cuts <= 1)
    return only_values and plain_options and uncut and not state.layout.width


def _tally(
    record: Record, rows: Rows, reading: Reading, duplicates: int, scores: dict[int, Score], positions: Indices | None
) -> Counted:
    missing, out_of_range, rejected = reading.missing, reading.out_of_range, reading.rejected
    accepted = len(rows.value) - duplicates - missing - out_of_range - len(rejected)
    if positions is not None and (rejected or scores):
        rejected = [bad.at(int(positions[bad.row])) for bad in rejected]
        scores = {int(positions[row]): score for row, score in scores.items()}
    unused: tuple[str, ...] = ()
    if rows.x is not None or rows.trials is not None or rows.exposure is not None:
        taken = record.model.kind.extra and record.model.kind.extra.name
        unused = tuple(name for name in _EXTRAS if name != taken and getattr(rows, name) is not None)
    return Counted(accepted, duplicates, missing, out_of_range, rejected, unused, scores, record.state.n)


def _effort(record: Record, batch: Batch, count: int, options: WriteOptions) -> float:
    each = record.model.row_effort(record.state.layout, batch.rows)
    each += 10.0 * (batch.rows.replaces is not None) + 3.0 * (batch.event_ids is not None)
    return 10.0 + count * each + (scoring_effort(record.model, record.state, count) if options.score else 0.0)
