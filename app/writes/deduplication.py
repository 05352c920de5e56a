"""Telling what has been counted already: by a request's key, by a row's id, or by its place in an ordered log."""

from collections.abc import Sequence
from hashlib import blake2b

import numpy as np
from msgspec.structs import replace

from app.engine.record import Ledger, Record
from app.engine.transaction import Transaction
from app.errors import BadInput, TooLarge
from app.ingest import Batch
from app.writes.options import WriteOptions
from estimators.errors import BadRow
from estimators.inputs.observations import Observations
from estimators.inputs.rows import Indices

MAX_SOURCES = 100_000


class Deduplicator:
    """One batch on its way into one estimator. Only `remember` changes the transaction."""

    __slots__ = ("_request_ids", "_row_ids", "_transaction", "duplicates", "is_repeat", "ledger", "positions", "rows")

    def __init__(self, transaction: Transaction, record: Record, batch: Batch, options: WriteOptions) -> None:
        self._transaction = transaction
        self.rows, self.positions = batch.rows, batch.positions
        """Without the rows that their source has sent before."""
        self.ledger = record.ledger
        """As it will be once the rows are counted."""
        self.duplicates = 0
        self._request_ids = () if options.key is None else _request_ids(record, options.key, options.fingerprint)
        self._row_ids = () if batch.event_ids is None else _row_ids(record, batch.event_ids)
        if transaction.record and (batch.rows.replaces is not None or options.dry_run):
            # A correction sent again may no longer be possible, and would be refused before a commit found it a repeat.
            transaction.check_ids([*self._request_ids, *{digest for digest in self._row_ids if digest}])
        self.is_repeat = bool(self._request_ids) and self._key_was_used()
        if options.source is not None and len(self.rows):
            self._skip_to_the_mark(options.source, _offsets(batch, options))

    def unseen(self, observations: Observations) -> Observations:
        """Leaves out rows whose id was counted before, or earlier in the batch; of a repeated request, all."""
        if not (self.is_repeat or self._row_ids):
            return observations
        new: list[int] = []
        met: set[bytes] = set()
        for index, position in enumerate(() if self.is_repeat else observations.positions):
            digest = self._row_ids[position]
            if digest is not None:
                if digest in met or self._transaction.has_seen(digest):
                    continue
                met.add(digest)
            new.append(index)
        self.duplicates += len(observations) - len(new)
        return observations if len(new) == len(observations) else observations[np.array(new, np.intp)]

    def remember(self, observations: Observations, rejected: list[BadRow]) -> None:
        if self._request_ids:
            self._transaction.remember(self._request_ids)
        if self._row_ids:
            refused = {bad.row for bad in rejected}
            if ids := [
                digest for row in observations.positions if (digest := self._row_ids[row]) and row not in refused
            ]:
                self._transaction.remember(ids)

    def _key_was_used(self) -> bool:
        key, with_body = self._request_ids
        if self._transaction.has_seen(with_body):
            return True
        if self._transaction.has_seen(key):
            self._transaction.check_ids(self._request_ids)
            raise BadInput(
                "this Idempotency-Key was used with another body or query; use a new key for each new request"
            )
        return False

    def _skip_to_the_mark(self, source: str, offsets: Indices) -> None:
        ledger = self.ledger or Ledger()
        new = np.flatnonzero(offsets >= int(ledger.sources.get(source)))
        if len(new):
            self.ledger = replace(ledger, sources=ledger.sources.updated({source: int(offsets.max()) + 1}))
            if self.ledger.sources.size > MAX_SOURCES:
                raise TooLarge(f"an estimator follows up to {MAX_SOURCES:,} sources; use one lasting name for each log")
        if len(new) < len(offsets):
            self.duplicates = len(offsets) - len(new)
            self.rows, self.positions = self.rows[new], new if self.positions is None else self.positions[new]
            self._row_ids = self._row_ids and [self._row_ids[index] for index in new.tolist()]


def _digest(record: Record, sort: bytes, text: bytes) -> bytes:
    return sort + blake2b(text, digest_size=12, salt=record.incarnation).digest()


def _request_ids(record: Record, key: bytes, fingerprint: bytes) -> Sequence[bytes]:
    """One for the key, and one for the key with its body. The first sorts lower, so it is never the one left over."""
    return _digest(record, b"a", key), _digest(record, b"b", fingerprint + key)


def _row_ids(record: Record, event_ids: list[str | None]) -> Sequence[bytes | None]:
    return [None if each is None else _digest(record, b"e", each.encode()) for each in event_ids]


def _offsets(batch: Batch, options: WriteOptions) -> Indices:
    if options.offset is not None:
        return options.offset + (np.arange(len(batch.rows)) if batch.positions is None else batch.positions)
    if batch.offsets is None:
        raise BadInput("source= needs offset=, the number of the first row, or an `offset` field in every row")
    return batch.offsets
