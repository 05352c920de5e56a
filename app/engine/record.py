"""One estimator as a worker holds it, and its stored form. docs/architecture.md describes the bytes."""

import os
from collections.abc import Mapping
from functools import lru_cache
from random import Random
from typing import Any

import msgspec
from msgspec import Struct

from app.engine.ledger import Ledger
from app.engine.seen_times import SeenTimes
from app.errors import UnknownFormat
from app.store.base import REVISION_BYTES
from estimators.errors import BadSpecification
from estimators.export import state_type
from estimators.model import AnyState, Model
from estimators.packing import Pages, footprint, is_inline, pack, unpack
from estimators.statistics.base import Page

FORMAT = b"\x02"
_FORMAT_1 = b"\x01"
_FOOTPRINT_OF_ANY = 1500


class Metadata(Struct, frozen=True, array_like=True, gc=False):
    """The settings that the mathematics does not see. The fields, in order, are the stored format."""

    tags: dict[str, str]
    history: int
    expire_after: float | None


class Trail(Struct, frozen=True, array_like=True, gc=False):
    """Where the history stands: how many points were ever noted, and the newest."""

    count: int
    clock: float
    n: int
    noted_at: float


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
    revision: bytes = b""
    pages: Pages = {}
    footprint: int = 0
    rendered: tuple[float, Any] | None = None
    """A level, and the summary at it as bytes, or the task that is making them."""

    @staticmethod
    def new(model: Model, metadata: Metadata, now: float) -> "Record":
        return Record(os.urandom(8), model, metadata, now, model.start(), None, None, now)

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


def encode(record: Record) -> bytes:
    """The head under a new revision. Fills in the record's revision, pages and footprint."""
    record.revision = new_revision()
    fields = (
        record.incarnation,
        _specification_page(record.model),
        record.metadata,
        record.updated_at,
        record.state,
        record.trail,
        record.ledger,
        record.counted_at,
        record.times,
    )
    head = record.revision + FORMAT + pack(fields, record.pages)
    record.footprint = _footprint(head, record.pages)
    return head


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
    try:
        header = _decode_header(payload(name, head))
    except msgspec.DecodeError as error:
        raise unreadable(name, error) from None
    header.counted_at = header.counted_at or header.updated_at
    return header


def decode(name: str, head: bytes, known: Mapping[bytes, Page[Any]]) -> Record:
    """Raises KeyError if the head refers to a page that is not in `known`."""
    header = decode_header(name, head)
    pages: Pages = {}
    try:
        model = Model.decode(unpack(header.specification, Page, known, pages).content)
        state = unpack(header.state, state_type(model), known, pages)
        ledger = unpack(header.ledger, Ledger | None, known, pages)
    except (msgspec.DecodeError, BadSpecification) as error:
        raise unreadable(name, error) from None
    revision, size = head[:REVISION_BYTES], _footprint(head, pages)
    return Record(
        header.incarnation,
        model,
        header.metadata,
        header.updated_at,
        state,
        header.trail,
        ledger,
        header.counted_at,
        header.times,
        revision,
        pages,
        size,
    )
