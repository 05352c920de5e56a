"""A bounded trail of points over an estimator's life, denser toward now.

Points are numbered as they are noted. Which numbers stay depends only on how many there have been, so a writer thins
the trail without reading it. A small state is stored as it is, and summarised only if someone looks.
"""

from functools import lru_cache

import msgspec
from msgspec import Struct

from app.engine.record import Record, Trail
from app.engine.transaction import Transaction
from estimators.model import AnyState, Model
from estimators.packing import Pages, pack
from estimators.queries.flat import Row, flatten
from estimators.queries.summary import summarise

CUTS_PER_REQUEST = 256
"""Shared among the estimators of a bulk load."""
ENTRIES_PER_QUANTITY = 12
_SECONDS_APART = 1.0
_GROWTH_APART = 1.5
_SMALL_STATE_BYTES = 600
_CHEAP_EFFORT = 1000.0
_COSTLY_SHARE = 0.02
"""Of the time, at most, that a steady stream spends on summarising for its history."""


class Point(Struct, array_like=True, gc=False):
    """The fields, in order, are the stored format. It holds either a packed state or its rows."""

    clock: float
    n: int
    state: bytes | None
    rows: list[Row] | None = None


decode_point = msgspec.msgpack.Decoder(Point).decode


@lru_cache(maxsize=64)
def kept(count: int, budget: int) -> frozenset[int]:
    """Which of the points 1 to `count` stay: the first, the latest few, then every second, every fourth…"""
    if count <= budget or not budget:
        return frozenset(range(1, count + 1) if budget else ())

    def numbers(run: int) -> set[int]:
        strides = [1 << power for power in range(count.bit_length())]
        return {1}.union(*(range(count - count % step, max(count - run * step, 0), -step) for step in strides))

    # The run's length depends on the count's magnitude alone, so that a point once dropped is never wanted again.
    run = next((run for run in range(budget // 2, 0, -1) if _most_kept(run, count.bit_length()) <= budget), 0)
    return frozenset(numbers(run) if run else [count, 1][:budget])


def _most_kept(run: int, bits: int) -> int:
    return 1 + run + (run + 1) // 2 * max(bits - (run.bit_length() - 1), 0)


@lru_cache(maxsize=4096)
def _dropped_at(count: int, budget: int) -> frozenset[int]:
    return kept(count - 1, budget) - kept(count, budget)


def _drop(transaction: Transaction, numbers: frozenset[int]) -> None:
    if numbers:
        transaction.dropped_points = {
            *transaction.dropped_points,
            *(number for number in numbers if not transaction.points.pop(number, None)),
        }


def resize(transaction: Transaction, record: Record, budget: int) -> None:
    if record.trail is not None:
        _drop(transaction, kept(record.trail.count, record.metadata.history) - kept(record.trail.count, budget))


def encode_point(transaction: Transaction, model: Model, state: AnyState) -> bytes:
    assert state.clock is not None
    effort = model.kind.effort(state.statistic)
    if effort <= _CHEAP_EFFORT:
        pages: Pages = {}
        packed = pack(state, pages)
        if not pages and len(packed) <= _SMALL_STATE_BYTES:
            return msgspec.msgpack.encode(Point(state.clock, state.n, packed))
    transaction.spend(effort)
    return msgspec.msgpack.encode(Point(state.clock, state.n, None, _rows(model, state)))


def note(transaction: Transaction, record: Record, state: AnyState, point: bytes) -> None:
    assert state.clock is not None
    count = record.trail.count + 1 if record.trail else 1
    record.trail = Trail(count, state.clock, state.n, transaction.now)
    transaction.points[count] = point
    if count > record.metadata.history:
        _drop(transaction, _dropped_at(count, record.metadata.history))


def note_if_due(transaction: Transaction) -> None:
    record = transaction.record
    if record is None or not record.metadata.history or (clock := record.state.clock) is None:
        return
    trail, state = record.trail, record.state
    if trail is not None and state.n < _GROWTH_APART * trail.n:
        if clock < trail.clock + _SECONDS_APART:
            return
        effort = record.model.kind.effort(state.statistic)
        if effort > _CHEAP_EFFORT and (transaction.now - trail.noted_at) * 1e6 * _COSTLY_SHARE < effort:
            return
    note(transaction, record, state, encode_point(transaction, record.model, state))


def cuts(record: Record, rows: int, seconds: float, allowance: int) -> int:
    """Into how many parts to cut a batch that spans `seconds`, so that it leaves a trajectory and not one jump."""
    n = record.state.n
    # Each cut costs as much as a thousand rows. Without times, only a load that outweighs all before it is worth them.
    wanted = 64 if rows > n else 1
    if seconds:
        by_share = min(128 * rows // (n + rows), int(seconds / _SECONDS_APART))
        wanted = max(wanted, by_share, min(rows // 64, int(seconds // 60), 16))
    return max(min(wanted, rows, allowance, record.metadata.history // 2), 1)


def is_affordable(model: Model, state: AnyState, previous_n: int) -> bool:
    """Inside a batch, costly summaries are made only each time that the data has doubled."""
    return state.n >= 2 * previous_n or model.kind.effort(state.statistic) <= 20 * _CHEAP_EFFORT


def _rows(model: Model, state: AnyState) -> list[Row]:
    return flatten(summarise(model, state), ENTRIES_PER_QUANTITY, large_matrices=False)
