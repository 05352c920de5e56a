"""Telling what has been counted already: by a request's key, a row's id or time, or its place in an ordered log."""

from collections.abc import Iterable, Sequence
from hashlib import blake2b
from itertools import repeat

import numpy as np

from app.engine.ledger import Ledger
from app.engine.record import Record
from app.engine.seen_times import MAX_FUTURE_TIMES, SeenTimes, microseconds
from app.engine.transaction import Transaction
from app.errors import BadInput, TooLarge
from app.ingest import Batch
from app.store.base import STEM_BYTES
from app.writes.options import WriteOptions
from estimators.errors import BadRow
from estimators.inputs.fields import TIME
from estimators.inputs.observations import Observations
from estimators.inputs.reading import Reading
from estimators.inputs.rows import Indices
from estimators.inputs.times import read_time

MAX_SOURCES = 100_000
_DIGEST_BYTES = STEM_BYTES - 1
_TOO_OLD = "is too old to tell whether the row was counted: dedupe=time remembers the newest 16 times"
_TOO_FAST = f"is in the future, as {MAX_FUTURE_TIMES:,} counted rows are already; set the sender's clock"


class Deduplicator:
    """Finds the repeats in one batch on its way into one estimator. Only `remember` changes the transaction."""

    def __init__(self, transaction: Transaction, record: Record, batch: Batch, options: WriteOptions) -> None:
        self._transaction = transaction
        self.rows, self.positions = batch.rows, batch.positions
        """Without the rows that their source has sent before."""
        self._options, self._seen_times = options, record.times or SeenTimes()
        self._new_times: dict[int, int] = {}
        self._ledger = record.ledger
        """As it will be once the rows are counted."""
        self.duplicates = 0
        self._request_ids = request_ids(record.incarnation, options)
        self._row_ids = () if batch.event_ids is None else row_ids(repeat(record.incarnation), batch.event_ids)
        if transaction.record and (batch.rows.replaces is not None or options.dry_run):
            # A correction sent again may no longer be possible, and would be refused before a commit found it a repeat.
            transaction.check_ids([*self._request_ids, *{digest for digest in self._row_ids if digest}])
        self.is_repeat = bool(self._request_ids) and self._key_was_used(record.incarnation)
        if options.source is not None and len(self.rows):
            self._skip_to_the_mark(options.source, offsets_of(batch, options))

    def unseen(self, reading: Reading) -> Observations:
        """The rows not counted before, nor earlier in the batch. One that cannot be told is added to the rejected."""
        observations = reading.observations
        if not (self.is_repeat or self._row_ids or self._options.by_time):
            return observations
        rows, refused = [] if self.is_repeat else [int(row) for row in observations.positions], len(reading.rejected)
        if self._row_ids:
            rows = self._with_new_ids(rows)
        if self._options.by_time:
            rows = self._with_new_times(rows, reading.rejected)
        self.duplicates += len(observations) - len(rows) - (len(reading.rejected) - refused)
        if len(rows) == len(observations):
            return observations
        return observations[np.searchsorted(observations.positions, rows)]

    def remember(self, record: Record, observations: Observations, rejected: list[BadRow]) -> None:
        transaction = self._transaction
        if self._ledger is not record.ledger:
            record.ledger = self._ledger
            transaction.touch(record)
        if not (self._new_times or self._row_ids or self._request_ids):
            return
        refused = {bad.row for bad in rejected}
        if times := [time for time, row in self._new_times.items() if row not in refused]:
            record.times = self._seen_times.added(times, transaction.now)
        counted = [row for row in observations.positions if row not in refused] if self._row_ids else []
        if ids := [*self._request_ids, *filter(None, map(self._row_ids.__getitem__, counted))]:
            transaction.remember(ids)

    def _with_new_ids(self, rows: list[int]) -> list[int]:
        new: list[int] = []
        met: set[bytes] = set()
        for row in rows:
            if (digest := self._row_ids[row]) is not None:
                if digest in met or self._transaction.has_seen(digest):
                    continue
                met.add(digest)
            new.append(row)
        return new

    def _with_new_times(self, rows: list[int], rejected: list[BadRow]) -> list[int]:
        seen, now, new = self._seen_times, self._transaction.now, self._new_times
        recent, future = set(seen.recent), seen.future(now)
        # The times as sent: the reader gives the server's to a row with none, or with one in the future.
        cells = [None] * len(self.rows) if self.rows.time is None else list(TIME.cells(self.rows.time))
        for row in rows:
            if (sent := read_time(cells[row], self._options.now)) == self._options.now:
                reason = "is missing, and dedupe=time knows a row by its time"
            elif (time := microseconds(sent)) in recent or time in new:
                continue
            elif seen.is_forgotten(time):
                reason = _TOO_OLD
            elif sent > now and (future := future + 1) > MAX_FUTURE_TIMES:
                reason = _TOO_FAST
            else:
                new[time] = row
                continue
            if not self._options.skip_bad:
                raise BadRow("time", reason, row)
            rejected.append(BadRow("time", reason, row))
        return list(new.values())

    def _key_was_used(self, incarnation: bytes) -> bool:
        key, with_body = self._request_ids
        if self._transaction.has_seen(with_body):
            return True
        if not self._transaction.has_seen(key):
            return False
        both = self._options.fingerprint + (self._options.key or b"")
        in_format_1 = b"b" + blake2b(both, digest_size=12, salt=incarnation).digest()
        self._transaction.check_ids([key, with_body, in_format_1])
        if self._transaction.has_seen(in_format_1):
            return True
        raise BadInput("this Idempotency-Key was used with another body or query; use a new key for each new request")

    def _skip_to_the_mark(self, source: str, offsets: Indices) -> None:
        ledger = self._ledger or Ledger()
        new = np.flatnonzero(offsets >= int(ledger.sources.get(source)))
        if len(new):
            self._ledger = ledger.with_mark(source, int(offsets.max()) + 1)
            if self._ledger.sources.size > MAX_SOURCES:
                raise TooLarge(f"an estimator follows up to {MAX_SOURCES:,} sources; use one lasting name for each log")
        if len(new) < len(offsets):
            self.duplicates = len(offsets) - len(new)
            self.rows, self.positions = self.rows[new], new if self.positions is None else self.positions[new]
            self._row_ids = self._row_ids and [self._row_ids[index] for index in new.tolist()]


def key_ids(incarnations: Iterable[bytes], key: bytes) -> list[bytes]:
    """A key's id for each of some estimators."""
    return [b"a" + blake2b(key, digest_size=_DIGEST_BYTES, salt=salt).digest() for salt in incarnations]


def body_suffix(options: WriteOptions) -> bytes:
    """What follows a key's id, to make the id of the key with its body."""
    return options.fingerprint[:8]


def request_ids(incarnation: bytes, options: WriteOptions) -> Sequence[bytes]:
    """An id for the request's key, if it has one, and another for the key with its body."""
    if options.key is None:
        return ()
    [for_key] = key_ids([incarnation], options.key)
    return for_key, for_key + body_suffix(options)


def row_ids(incarnations: Iterable[bytes], event_ids: Sequence[str | None]) -> Sequence[bytes | None]:
    """Each row's id, for the estimator of that row's incarnation."""
    return [
        None if each is None else b"e" + blake2b(each.encode(), digest_size=_DIGEST_BYTES, salt=salt).digest()
        for salt, each in zip(incarnations, event_ids, strict=False)
    ]


def offsets_of(batch: Batch, options: WriteOptions) -> Indices:
    if options.offset is not None:
        return options.offset + (np.arange(len(batch.rows)) if batch.positions is None else batch.positions)
    if batch.offsets is None:
        raise BadInput("source= needs offset=, the number of the first row, or an `offset` field in every row")
    return batch.offsets
