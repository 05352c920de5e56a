"""The next version of one estimator, while the requests queued for it are applied to a copy."""

from collections.abc import Collection, Iterable

from msgspec import Struct

from app.engine.record import Record, encode, expires_at, has_expired
from app.engine.tag_index import changed_tags
from app.errors import NotFound
from app.store.base import ABSENT, Attachments, Operation
from estimators.model import AnyState
from estimators.packing import pack_page


class TooSlowForTheLoop(Exception):
    """The transaction starts again in a thread."""


class MustCheckIds(Exception):
    """The transaction starts again once the store has said which of these ids it holds."""

    def __init__(self, ids: Collection[bytes]) -> None:
        self.ids = ids


def not_found(name: str) -> NotFound:
    return NotFound(f"there is no estimator named {name!r}; create it with PUT, or add a template that matches it")


def revision_check(name: str, base: Record | None, attachments: Attachments | None = None) -> Operation:
    if base is None:
        return Operation(name, ABSENT, None, (), attachments)
    return Operation(name, base.revision, None, base.pages, attachments)


class Transaction(Struct):
    """The change to one estimator. A job works out all of its part before it sets any, so a failure leaves no trace.

    Jobs run again after a conflict, and so have no effect outside the transaction.
    """

    name: str
    base: Record | None
    record: Record | None
    known_ids: dict[bytes, bool]
    """Whether the store holds an id, for those that it has been asked about. Others are taken as new."""
    now: float
    budget: float
    changed: bool = False
    touched: bool = False
    wipe: bool = False
    ids: dict[bytes, None] = {}
    points: dict[int, bytes] = {}
    dropped_points: Collection[int] = ()

    @staticmethod
    def of(name: str, base: Record | None, known_ids: dict[bytes, bool], now: float, budget: float) -> "Transaction":
        transaction = Transaction(name, base, base and base.copy(), known_ids, now, budget)
        if base is not None and base.metadata.expire_after and has_expired(base, now):
            transaction.replace(None)
        return transaction

    def spend(self, effort: float) -> None:
        """Call before work of about this many microseconds."""
        self.budget -= effort
        if self.budget < 0:
            raise TooSlowForTheLoop

    def existing(self) -> Record:
        if self.record is None:
            raise not_found(self.name)
        return self.record

    def touch(self, record: Record) -> None:
        """Call after changing the transaction's record."""
        self.changed = self.touched = True
        record.updated_at = self.now

    def checkpoint(self) -> None:
        """A job that only writes the record anew: with its log folded in, in today's format, and with its expiry."""
        self.changed = self.touched = True

    def count(self, record: Record, state: AnyState) -> None:
        """Gives the record the state that follows from counting rows."""
        self.changed = self.touched = True
        record.state, record.updated_at, record.counted_at = state, self.now, self.now

    def replace(self, record: Record | None) -> None:
        """Starts afresh, or with None deletes: history and ids go too."""
        self.record = record
        self.changed, self.wipe = True, self.base is not None
        self.ids, self.points, self.dropped_points = {}, {}, ()

    def has_seen(self, digest: bytes) -> bool:
        return digest in self.ids or (self.known_ids.get(digest, False) and not self.wipe)

    def check_ids(self, ids: Collection[bytes]) -> None:
        """Makes `has_seen` certain for these. Otherwise it is a guess, which the commit puts to the test."""
        if not self.known_ids.keys() >= set(ids):
            raise MustCheckIds(ids)

    def remember(self, ids: Iterable[bytes]) -> None:
        self.changed = True
        self.ids.update(dict.fromkeys(ids))

    def operation(self) -> Operation:
        base, record = self.base, self.record
        if not self.changed or (base is None and record is None):
            return revision_check(self.name, base)
        expected, held = (ABSENT, {}) if base is None else (base.revision, base.pages)
        tags, dropped_tags = changed_tags(base, record)
        if record is None:
            return Operation(self.name, expected, ABSENT, held, Attachments(dropped_tags=dropped_tags))
        record.has_ids |= bool(self.ids)
        operation = Operation(self.name, expected, encode(record), held)
        expires = record.metadata.expire_after is not None or (base and base.metadata.expire_after is not None)
        has_pages, has_tags = record.pages or held, tags or dropped_tags
        if self.wipe or self.ids or self.points or self.dropped_points or has_pages or has_tags or expires:
            operation.attachments = attachments = Attachments(
                *(self.wipe, {}, (), self.points, self.dropped_points, list(self.ids)),
                *(expires_at(record) if expires else None, tags, dropped_tags),
            )
            if has_pages:
                kept = {} if self.wipe else held
                attachments.parts = {key: pack_page(page) for key, page in record.pages.items() if key not in kept}
                attachments.dropped_parts = kept.keys() - record.pages.keys()
        return operation
