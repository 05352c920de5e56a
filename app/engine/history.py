"""An estimator's history as it is stored: a bounded trail of points over its life, denser toward now.

Points are numbered as they are noted. Which numbers stay depends only on how many there have been, so a writer thins
the trail without reading it. A small state is stored as it is, and summarised only if someone looks. Logged rows leave
no points of their own: those of the current log and of the one before it are worked out when the history is read.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import astuple, replace

from app.engine.budget import Budget
from app.engine.record import Record, Trail, format_of
from app.engine.row_log import replay, row_format
from app.engine.transaction import Transaction
from estimators.export import state_type
from estimators.model import AnyState, Model
from estimators.packing import Pages, pack, unpack
from estimators.queries.flat import Row
from estimators.queries.summary import DEFAULT_LEVEL
from estimators.queries.vectorised import is_vectorised, rows_of_each
from estimators.state import Layout, State
from estimators.statistics.moments import Moments

CUTS_PER_REQUEST = 256
"""Shared among the estimators of a bulk load."""
_ENTRIES_PER_QUANTITY = 12
EARLIER_LOG = -1
"""The number under which the log before the current one is kept. Lower ones are an import's points from its logs."""
_SECONDS_APART = 1.0
_GROWTH_APART = 1.5
_EARLY_GROWTH = 10
_ROWS_APART = 25
_LONG_LOG_SECONDS = 10.0
_ALWAYS_STORED = 104
_SMALL_STATE_BYTES = 600
_CHEAP_EFFORT = 1000.0
_COSTLY_SHARE = 0.02
"""Of the time, at most, that a steady stream spends on summarising for its history."""
_costly_budget = Budget(0.1)
"""For all estimators together, or a fleet of histograms would keep the worker busy with their histories."""
_COSTLY_POINTS_PER_LOG = 16
_ONE_NUMBER = Layout(0)


class Point(Struct, array_like=True, gc=False, omit_defaults=True):
    """One moment of a history. The fields, in order, are the stored format."""

    clock: float
    n: int
    state: bytes | list[float] | None
    """Packed or, where they say it all, the weight and then the statistic's fields. None if there are `rows`."""
    rows: list[Row] | None = None
    log: bytes = b""
    """Rows that followed the state."""


decode_point = msgspec.msgpack.Decoder(Point).decode
_encode = msgspec.msgpack.Encoder().encode


def stored_budget(history: int) -> int:
    """How many points are stored, which leaves room for those of two logs."""
    return max(min(history, _ALWAYS_STORED), history - 152)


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
def _dropped_at(count: int, before: int, budget: int) -> frozenset[int]:
    return kept(count - 1, before) - kept(count, budget)


def _drop(transaction: Transaction, numbers: frozenset[int] | range) -> None:
    if numbers:
        # A negative number is written again and again, so the store may have it as well as the transaction.
        stored = [number for number in numbers if not transaction.points.pop(number, None) or number < 0]
        transaction.dropped_points = {*transaction.dropped_points, *stored}


def adapt(transaction: Transaction, record: Record, model: Model, history: int) -> None:
    """Fits the history to new settings. Under another model, a stored log would replay differently."""
    if (trail := record.trail) is not None:
        before, budget = trail.budget or record.metadata.history, stored_budget(history)
        _drop(transaction, kept(trail.count, before) - kept(trail.count, budget))
        record.trail = replace(trail, budget=budget)
        if model.encoded != record.model.encoded or not history:
            _drop(transaction, range(EARLIER_LOG - trail.imported, 0))
            record.trail = replace(record.trail, imported=0)


def _as_numbers(model: Model, state: AnyState) -> list[float] | None:
    statistic = state.statistic
    if state.layout != _ONE_NUMBER or type(statistic) is not _empty_statistic(model):
        return None
    if type(statistic) is Moments:
        # These matter to later rows and to experiments' decisions, and not to a plot.
        statistic = replace(statistic, mean_low=0.0, nonzero=0.0, least=0.0, greatest=0.0)
    numbers = [state.weight, *astuple(statistic)]
    if set(map(type, numbers)) != {float}:
        return None
    return [int(number) if number.is_integer() and abs(number) < 2**32 else number for number in numbers]


@lru_cache(maxsize=256)
def _empty_statistic(model: Model) -> Any:
    return type(model.start().statistic)


def _packed_if_small(state: AnyState) -> bytes | None:
    pages: Pages = {}
    packed = pack(replace(state, before=None), pages)
    return packed if not pages and len(packed) <= _SMALL_STATE_BYTES else None


def rows_of(model: Model, states: Iterable[AnyState]) -> list[list[Row]]:
    """What a history shows of each state."""
    return rows_of_each(((model, each) for each in states), DEFAULT_LEVEL, _ENTRIES_PER_QUANTITY, large_matrices=False)


def encode_point(model: Model, state: AnyState, transaction: Transaction | None = None) -> bytes:
    state = model.as_of(state, None)
    if numbers := _as_numbers(model, state):
        return _encode((state.clock, state.n, numbers))
    effort = model.effort(state)
    if effort <= _CHEAP_EFFORT and (packed := _packed_if_small(replace(state, totals=None))):
        return _encode((state.clock, state.n, packed))
    if transaction:
        transaction.spend(effort)
    return _encode((state.clock, state.n, None, rows_of(model, [state])[0]))


def state_of(model: Model, point: Point) -> AnyState:
    if isinstance(point.state, list):
        return State(_empty_statistic(model)(*point.state[1:]), _ONE_NUMBER, point.n, point.state[0], point.clock)
    state: AnyState = unpack(point.state or b"", state_type(model), {}, {})
    return state


def note(transaction: Transaction, record: Record, state: AnyState, point: bytes) -> None:
    assert state.clock is not None
    trail, budget = record.trail or Trail(0, 0.0, 0, 0.0), stored_budget(record.metadata.history)
    count = trail.count + 1
    record.trail = Trail(count, state.clock, state.n, transaction.now, budget, trail.imported)
    transaction.points[count] = point
    if count > budget:
        _drop(transaction, _dropped_at(count, trail.budget or record.metadata.history, budget))


def _is_apart(state: AnyState, clock: float, n: int) -> bool:
    return state.n >= _GROWTH_APART * n or (state.clock or clock) >= clock + _SECONDS_APART


def note_if_due(transaction: Transaction) -> None:
    record = transaction.record
    if record is None or not record.metadata.history or record.state.clock is None:
        return
    trail, state, now = record.trail, record.state, transaction.now
    has_grown = trail is None or state.n >= _GROWTH_APART * trail.n
    if trail is not None and not _is_apart(state, trail.clock, trail.n):
        return
    seconds, waited = record.model.effort(state) / 1e6, 0.0 if trail is None else now - trail.noted_at
    is_costly = seconds > _CHEAP_EFFORT / 1e6
    if is_costly and not ((has_grown or waited * _COSTLY_SHARE >= seconds) and _costly_budget.allows(now, waited)):
        return
    note(transaction, record, state, encode_point(record.model, state, transaction))
    if is_costly:
        _costly_budget.spend(now, seconds)


def note_log(transaction: Transaction, *, is_scraped: bool) -> None:
    """Keeps what the history needs of the log that a checkpoint is about to end. A scrape can afford fewer points."""
    base, record = transaction.base, transaction.record
    if base is None or record is None or (state := base.checkpoint_state) is None or not record.metadata.history:
        return
    model, trail, form = base.model, record.trail, format_of(base)
    if packed := _packed_if_small(state):
        transaction.points[EARLIER_LOG] = _encode(
            (state.clock or 0.0, state.n, packed, None, form.without_marks(base.log))
        )
    if trail and trail.imported:
        _drop(transaction, range(EARLIER_LOG - trail.imported, EARLIER_LOG))
        record.trail = replace(trail, imported=0)
    first, last = state.n, base.state.n
    # A young estimator changes fastest, so it keeps its first point, and one partway through its first log.
    early = _EARLY_GROWTH * max(first, 1)
    marks = ({early} if 2 * early < last else set()) | (set() if first else {1})
    if not is_scraped and packed and (base.state.clock or 0.0) - (state.clock or 0.0) > _LONG_LOG_SECONDS:
        marks.update(range(first + _ROWS_APART, last - _ROWS_APART // 2, _ROWS_APART))
    if marks:
        rows = form.decode(base.log)[0]
        for mark in sorted(marks):
            state = replay(model, state, rows[state.n - first : mark - first])
            note(transaction, record, state, encode_point(model, state, transaction))


def _states_along(model: Model, state: AnyState, log: bytes) -> list[AnyState]:
    """The state after each logged row or, where it is large, after each of a few runs of them."""
    rows, states = row_format(model, state.layout).decode(log)[0], list[AnyState]()

    def step(*row: Any) -> AnyState:
        states.append(model.step(*row))
        return states[-1]

    if _packed_if_small(state):
        model.absorb_with(step, None, state, state.layout, rows, None, None)
        return states
    run = -(-len(rows) // _COSTLY_POINTS_PER_LOG)
    for start in range(0, len(rows), run):
        states.append(state := replay(model, state, rows[start : start + run]))
    return states


def _points_along(model: Model, noted: AnyState, log: bytes) -> Iterator[bytes | AnyState]:
    """States that are summarised together stay as they are, since that costs less than encoding them."""
    stays = is_vectorised(model.kind, noted)
    for state in _states_along(model, noted, log):
        if _is_apart(state, noted.clock or 0.0, noted.n):
            noted = state
            yield model.as_of(state, None) if stays else encode_point(model, state)


def with_logged_points(record: Record, points: Mapping[int, bytes]) -> dict[int, bytes | AnyState]:
    """The stored points that belong to the record, and below `EARLIER_LOG` those that come from logs."""
    trail, model = record.trail, record.model
    if trail is None or not record.metadata.history:
        return {}
    logged: list[bytes | AnyState] = [points[number] for number in sorted(points, reverse=True) if number < EARLIER_LOG]
    if EARLIER_LOG in points:
        earlier = decode_point(points[EARLIER_LOG])
        logged += _points_along(model, state_of(model, earlier), earlier.log)
    if record.checkpoint_state is not None:
        logged += _points_along(model, record.checkpoint_state, format_of(record).without_marks(record.log))
    # The present takes one place, and logged points a quarter of them, or more if the stored ones leave more free.
    history, budget = record.metadata.history, trail.budget or record.metadata.history
    room = max(history - 1 - len(kept(trail.count, budget)), (history - 1) // 4)
    logged = [logged[number - 1] for number in sorted(kept(len(logged), room))]
    wanted = kept(trail.count, min(budget, history - len(logged) - 1) if logged else budget)
    stored = {number: points[number] for number in sorted(wanted & points.keys())}
    return stored | {EARLIER_LOG - at: point for at, point in enumerate(logged, 1)}


def cuts(record: Record, rows: int, seconds: float, allowance: int) -> int:
    """Into how many parts to cut a batch that spans `seconds`, so that it leaves a trajectory and not one jump."""
    n = record.state.n
    # Each cut costs as much as a thousand rows. Without times, only a load that outweighs all before it is worth them.
    wanted = 64 if rows > n else 1
    if seconds:
        by_share = min(128 * rows // (n + rows), int(seconds / _SECONDS_APART))
        wanted = max(wanted, by_share, min(rows // 64, int(seconds // 60), 16))
    history = record.metadata.history
    return 1 if wanted == 1 else max(min(wanted, rows, allowance, history // 2, stored_budget(history)), 1)


def is_affordable(model: Model, state: AnyState, previous_n: int) -> bool:
    """Inside a batch, costly summaries are made only each time that the data has doubled, and the dearest never."""
    return model.effort(state) <= (1000 if state.n >= 2 * previous_n else 20) * _CHEAP_EFFORT
