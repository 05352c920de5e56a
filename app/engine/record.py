"""One estimator as a worker holds it, and its stored form. docs/architecture.md describes the bytes."""

import os
import struct
from collections.abc import Iterable, Mapping
from functools import lru_cache
from random import Random
from typing import Any, TypeAlias

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from app.engine.ledger import Ledger
from app.engine.row_log import RowFormat, replay, row_format
from app.engine.seen_times import SeenTimes, in_microseconds
from app.errors import UnknownFormat
from app.store.base import REVISION_BYTES, STAMP_BYTES
from estimators.export import state_type
from estimators.last_row import from_stored, to_stored
from estimators.model import AnyState, Model
from estimators.packing import Pages, footprint, is_inline, pack, unpack
from estimators.statistics.base import Page

FORMAT = b"\x02"
_FORMAT_1 = b"\x01"
_STAMP = struct.Struct(">8scd")
"""The revision, the format, and when the log was last appended to."""
_PREFIX = struct.Struct(">8scd8sI")
"""The stamp, the revision that wrote the checkpoint, and the checkpoint's length. The log is all that follows it."""
_INCARNATION_BYTES = 8
_INCARNATION_START = _PREFIX.size + 3
"""After MessagePack's headers of the checkpoint's array and of its first field."""
_FOOTPRINT_OF_ANY = 1500


class Metadata(Struct, frozen=True, array_like=True, gc=False):
    """The settings that the mathematics does not see. The fields, in order, are the stored format."""

    tags: dict[str, str]
    history: int
    expire_after: float | None


Blueprint: TypeAlias = tuple[Model, Metadata]
"""What an estimator is created from."""


class Trail(Struct, frozen=True, array_like=True, gc=False):
    """Where the history stands: how many points were ever noted, and the newest."""

    count: int
    clock: float
    n: int
    noted_at: float
    budget: int = 0
    """How many are stored at most. In format 1 that is the setting `history`."""
    imported: int = 0
    """How many points an import brought from the logs of its source."""


class Record(Struct, gc=False):
    """Once committed, only `rendered` changes."""

    incarnation: bytes
    """Random, and new after a reset, so that what was counted before is not taken as seen."""
    model: Model
    metadata: Metadata
    updated_at: float
    state: AnyState
    trail: Trail | None = None
    ledger: Ledger | None = None
    counted_at: float = 0.0
    """When a row was last counted or, before any, when the estimator was created or reset."""
    times: SeenTimes | None = None
    has_ids: bool = False
    """Whether a commit, as opposed to an append, may have stored ids for it."""
    revision: bytes = b""
    pages: Pages = {}
    footprint: int = 0
    checkpoint: bytes = b""
    """The revision that last wrote the state whole. Empty in format 1."""
    log: bytes = b""
    """The rows appended since, which `state` includes."""
    checkpoint_state: AnyState | None = None
    """The state without them, if there are any."""
    rendered: tuple[tuple[float, float | None], Any] | None = None
    """A `Viewpoint.key`, and the summary at it as bytes, or the task that is making them."""

    @staticmethod
    def new(model: Model, metadata: Metadata, now: float) -> "Record":
        return Record(os.urandom(_INCARNATION_BYTES), model, metadata, now, model.start(), None, None, now)

    def copy(self) -> "Record":
        return Record(
            self.incarnation,
            self.model,
            self.metadata,
            self.updated_at,
            self.state,
            self.trail,
            self.ledger,
            self.counted_at,
            self.times,
            self.has_ids,
        )


class Header(Struct, array_like=True, gc=False):
    """A head, decoded only as far as filtering needs. The fields, in order, are the stored format."""

    incarnation: bytes
    specification: msgspec.Raw
    metadata: Metadata
    updated_at: float
    state: msgspec.Raw
    trail: Trail | None
    ledger: msgspec.Raw
    counted_at: float = 0.0
    times: SeenTimes | None = None
    has_ids: bool = True


_decode_header = msgspec.msgpack.Decoder(Header).decode


def expires_at(record: Record | Header) -> float:
    """0 for never."""
    return 0.0 if record.metadata.expire_after is None else record.updated_at + record.metadata.expire_after


def has_expired(record: Record | Header, now: float) -> bool:
    return record.metadata.expire_after is not None and expires_at(record) <= now


@lru_cache(maxsize=256)
def _specification_page(model: Model) -> Page[str] | str:
    page = Page(model.encoded)
    return page.content if is_inline(page) else page


# Seeded by the system in each process, and five times quicker than asking the system each time.
_random_bits = Random().getrandbits


def new_revision() -> bytes:
    return _random_bits(8 * REVISION_BYTES).to_bytes(REVISION_BYTES)


def new_stamp(now: float) -> bytes:
    """What an append puts at the start of a head."""
    return _STAMP.pack(new_revision(), FORMAT, now)


def stamp_of(record: Record) -> bytes:
    return _STAMP.pack(record.revision, FORMAT, record.updated_at if record.log else 0.0)


def checkpoint_of(head: bytes) -> bytes:
    return head[STAMP_BYTES : STAMP_BYTES + REVISION_BYTES] if head[REVISION_BYTES] == FORMAT[0] else b""


def log_of(head: bytes) -> bytes:
    return head[_PREFIX.size + _PREFIX.unpack_from(head)[4] :] if checkpoint_of(head) else b""


def format_of(record: Record) -> RowFormat:
    """That of the record's log."""
    return row_format(record.model, record.state.layout, bool(record.ledger and record.ledger.source))


def encode(record: Record) -> bytes:
    """The head as a new checkpoint, with an empty log. Fills in the record's revisions, pages and footprint."""
    record.revision = record.checkpoint = revision = new_revision()
    fields = (
        record.incarnation,
        _specification_page(record.model),
        record.metadata,
        record.updated_at,
        to_stored(record.model, record.state),
        record.trail,
        record.ledger,
        record.counted_at,
        record.times,
        record.has_ids,
    )
    packed = pack(fields, record.pages)
    head = _PREFIX.pack(revision, FORMAT, 0.0, revision, len(packed)) + packed
    record.footprint = _footprint(head, record.pages)
    return head


def new_incarnations(count: int) -> list[bytes]:
    return [each for (each,) in struct.iter_unpack(f"{_INCARNATION_BYTES}s", os.urandom(count * _INCARNATION_BYTES))]


def with_incarnations(head: bytes, incarnations: Iterable[bytes]) -> list[bytes]:
    """The heads of estimators that are otherwise the same as this one."""
    around = head[:_INCARNATION_START], head[_INCARNATION_START + _INCARNATION_BYTES :]
    return [each.join(around) for each in incarnations]


def _footprint(head: bytes, pages: Pages) -> int:
    return _FOOTPRINT_OF_ANY + 3 * len(head) + (sum(map(footprint, pages.values())) if pages else 0)


def unreadable(name: str, why: object) -> UnknownFormat:
    return UnknownFormat(
        f"{name!r} is stored in a form that this release cannot read ({why}). It is left as it is; upgrade bayesd"
    )


def payload(name: str, head: bytes) -> bytes:
    """What follows the revision and the format version."""
    version = head[REVISION_BYTES : REVISION_BYTES + 1]
    if version not in (FORMAT, _FORMAT_1):
        raise unreadable(name, f"format {int.from_bytes(version)}")
    return head[REVISION_BYTES + 1 :]


def decode_header(name: str, head: bytes) -> Header:
    logged_at = 0.0
    try:
        if head[REVISION_BYTES : REVISION_BYTES + 1] == FORMAT:
            _, _, logged_at, _, length = _PREFIX.unpack_from(head)
            header = _decode_header(head[_PREFIX.size : _PREFIX.size + length])
        else:
            header = _decode_header(payload(name, head))
    except (msgspec.DecodeError, struct.error) as error:
        raise unreadable(name, error) from None
    header.updated_at = logged_at or header.updated_at
    header.counted_at = logged_at or header.counted_at or header.updated_at
    return header


def decode_checkpoint(name: str, head: bytes, known: Mapping[bytes, Page[Any]]) -> Record:
    """The record with its log not yet replayed. Raises KeyError if the head refers to a page that is not in `known`."""
    header = decode_header(name, head)
    pages: Pages = {}
    try:
        model = Model.decode(unpack(header.specification, Page, known, pages).content)
        state = from_stored(model, unpack(header.state, state_type(model), known, pages))
        ledger = unpack(header.ledger, Ledger | None, known, pages)
    except (msgspec.DecodeError, ValueError) as error:
        raise unreadable(name, error) from None
    return Record(
        *(header.incarnation, model, header.metadata, header.updated_at, state, header.trail, ledger),
        *(header.counted_at, header.times, header.has_ids, head[:REVISION_BYTES], pages, _footprint(head, pages)),
        *(checkpoint_of(head), log_of(head)),
    )


def decode(name: str, head: bytes, known: Mapping[bytes, Page[Any]]) -> Record:
    """Raises KeyError if the head refers to a page that is not in `known`."""
    record = decode_checkpoint(name, head, known)
    if record.log:
        form, state = format_of(record), record.state
        if state.clock is None:
            state = replace(state, layout=form.layout)
            record.trail = record.trail or (Trail(0, 0.0, 0, 0.0) if record.metadata.history else None)
        rows, known_times = form.decode(record.log)
        record.checkpoint_state, record.state = state, replay(record.model, state, rows)
        if len(known_times):
            record.times = (record.times or SeenTimes()).added(in_microseconds(known_times), record.updated_at)
        if record.ledger and (mark := form.mark(record.log)):
            record.ledger = record.ledger.with_mark(record.ledger.source, mark)
    return record
