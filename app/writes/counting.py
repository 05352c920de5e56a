"""The jobs that count observations into one estimator."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from app.engine import history
from app.engine.record import Blueprint, Record
from app.engine.transaction import Transaction
from app.ingest import Batch
from app.writes.absorbing import absorb
from app.writes.deduplication import Deduplicator
from app.writes.options import DEFAULT_OPTIONS, NEUTRAL_OPTIONS, WriteOptions, defaults_but_for
from estimators.errors import BadRow
from estimators.inputs.fields import Features
from estimators.inputs.reading import FEW_ROWS, LeftOut, Reading
from estimators.inputs.rows import ColumnSet, Indices, Rows
from estimators.model import Model
from estimators.queries.scoring import Score, scoring_effort

_EXTRAS = ("x", "trials", "exposure", "unit")
_has_only_rows = defaults_but_for(Batch(Rows([])), "rows", "positions")
_has_only_values = defaults_but_for(Rows([]), "value", "time")
_has_default_options = defaults_but_for(DEFAULT_OPTIONS, *NEUTRAL_OPTIONS)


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

    def add_counts(self, other: "Counted") -> None:
        """Adds the other's numbers of rows that were not rejected."""
        self.accepted += other.accepted
        self.duplicates += other.duplicates
        self.missing += other.missing
        self.out_of_range += other.out_of_range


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
    if transaction.record and _is_few_values(record, batch, count, options):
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

    counted = _tally(
        record,
        batch.rows,
        reading,
        deduplicator.duplicates + len(absorbed.duplicates),
        absorbed.scores,
        deduplicator.positions,
    )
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
    elif counted.duplicates < count:
        transaction.touch(record)
    deduplicator.remember(record, observations, reading.rejected)
    return counted


def _is_few_values(record: Record, batch: Batch, count: int, options: WriteOptions) -> bool:
    """Whether to add the rows one by one, since reading them as columns would cost more than adding them."""
    if not 0 < count <= FEW_ROWS:
        return False
    rows, model, state = batch.rows, record.model, record.state
    # See `history.cuts`: rows that outweigh all before them, or span time, may be due points of their own.
    is_uncut = count == 1 or (count <= state.n and (rows.time is None or options.cuts <= 1))
    is_plain = _has_only_rows(batch) and _has_only_values(rows) and _has_default_options(options)
    return (
        is_uncut
        and is_plain
        and type(rows.value) is not ColumnSet
        and not (model.cumulative or isinstance(model.reader.extra, Features))
    )


def unused_fields(model: Model, rows: Rows) -> tuple[str, ...]:
    """The fields that the rows have and the kind does not take."""
    if rows.x is rows.trials is rows.exposure is rows.unit is None:
        return ()
    taken = model.reader.extra and model.reader.extra.name
    return tuple(name for name in _EXTRAS if name != taken and getattr(rows, name) is not None)


def _tally(
    record: Record, rows: Rows, reading: Reading, duplicates: int, scores: dict[int, Score], positions: Indices | None
) -> Counted:
    missing, out_of_range, rejected = reading.missing, reading.out_of_range, reading.rejected
    accepted = len(rows.value) - duplicates - missing - out_of_range - len(rejected)
    if positions is not None and (rejected or scores):
        rejected = [bad.at(int(positions[bad.row])) for bad in rejected]
        scores = {int(positions[row]): score for row, score in scores.items()}
    unused = unused_fields(record.model, rows)
    return Counted(accepted, duplicates, missing, out_of_range, rejected, unused, scores, record.state.n)


def _effort(record: Record, batch: Batch, count: int, options: WriteOptions) -> float:
    each = record.model.row_effort(record.state.layout, batch.rows)
    each += 10.0 * (batch.rows.replaces is not None) + 3.0 * (batch.event_ids is not None)
    return 10.0 + count * each + (scoring_effort(record.model, record.state, count) if options.score else 0.0)
