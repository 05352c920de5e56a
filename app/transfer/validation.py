"""Exported states from outside. Anyone can edit one and redo its checksum, so it is tried out before it is kept."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from time import time
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from app.engine.history import decode_point, state_of
from app.engine.record import Record, decode, encode
from app.engine.transaction import Transaction
from app.transfer import portable
from app.views.summaries import describe
from app.writes.definition import MAX_HISTORY
from estimators.errors import BadState, EstimatorError
from estimators.export import FORMATS
from estimators.inputs.fields import MAX_VECTOR_LENGTH
from estimators.inputs.reading import LeftOut
from estimators.model import AnyState, Model
from estimators.numeric import iso_time
from estimators.queries.questions import sample
from estimators.queries.summary import DEFAULT_LEVEL, summarise

_MOST_COUNTED = 2**62
_Length = Annotated[int, Meta(ge=0, le=MAX_VECTOR_LENGTH)] | None


class _Lengths(Struct, array_like=True):
    size: _Length = None
    width: _Length = None


class _State(Struct, array_like=True):
    """The start of a state. Its lengths decide how much memory even a first look takes."""

    statistic: Any
    layout: _Lengths
    n: Annotated[int, Meta(ge=0, le=_MOST_COUNTED)] = 0
    weight: Annotated[float, Meta(ge=0)] = 0.0


_decode_start = msgspec.msgpack.Decoder(_State).decode


def read_state(document: Any) -> portable.Imported:
    try:
        if isinstance(document, dict) and document.get("format") in FORMATS and "state" in document:
            msgspec.convert(document["state"], _State, strict=False)
        imported = portable.read_document(document)
        _try_out(imported)
    except EstimatorError:
        raise
    except Exception as error:
        raise BadState(f"no estimator could be in this state ({str(error)[:200]}); export it again") from None
    return imported


def _try_out(imported: portable.Imported) -> None:
    transaction = Transaction.of("", None, {}, time(), math.inf)
    record = portable.restore(imported, False, transaction)
    record = decode("", encode(record), record.pages)
    _check_counters(record, transaction)
    _check_points(record.model, transaction.points.values())
    msgspec.json.encode(describe("", record, DEFAULT_LEVEL))
    for use in _USES:
        with suppress(EstimatorError):
            use(record.model, record.state)


def _check_counters(record: Record, transaction: Transaction) -> None:
    counters = [
        *(number + MAX_HISTORY for number in transaction.points),
        *((record.trail.count, record.trail.n) if record.trail else ()),
    ]
    offsets = [offset for _, offset in record.ledger.sources.items()] if record.ledger else []
    if not (all(0 <= count <= _MOST_COUNTED for count in counters) and all(offset >= 0 for offset in offsets)):
        raise ValueError("a count in `service` is out of range")
    if record.state.weight and not record.state.n:
        raise ValueError("it has weight but no rows")
    if (times := record.times) and not (times.recent and times.recent == sorted(times.recent)):
        raise ValueError("the `times` in `service` are missing or out of order")


def _check_points(model: Model, points: Iterable[bytes]) -> None:
    """Checks the form of history points. One whose numbers make no sense is left out when the history is read."""
    for point in map(decode_point, points):
        iso_time(point.clock)
        if isinstance(point.state, bytes):
            _decode_start(point.state)
        if point.state is not None:
            state_of(model, point)


def _go_on(model: Model, state: AnyState) -> None:
    following = model.observe(state, state.last_value, state.last_extra, None, time())
    if not isinstance(following, LeftOut):
        summarise(model, following)


def _pool(model: Model, state: AnyState) -> None:
    sound = model.observe(model.start(), state.last_value, state.last_extra, None, time())
    for first in (state,) if isinstance(sound, LeftOut) else (state, sound):
        summarise(model, model.merge(first, model, state))


_USES: list[Callable[[Model, AnyState], object]] = [
    _go_on,
    _pool,
    lambda model, state: sample(model, state, seed=0),
]
