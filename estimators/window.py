"""A sliding window over any statistic that merges. Rows go into panes by their time, and a read merges the live ones.

Nothing is ever subtracted, so a row that has left the window leaves no trace, not even of rounding.
"""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from msgspec.structs import replace

from estimators.errors import BadRow
from estimators.forgetting import AddRows, Forgetting, pooled
from estimators.kinds.base import Kind
from estimators.numeric import Array, Numbers
from estimators.packing import pack_whole, unpack
from estimators.state import AnyState, Before, Pane, Panes
from estimators.statistics.base import Page

PANES = 10


@np.errstate(all="ignore")
def _closed(kind: Kind[Any], number: int, weight: float, statistic: Any) -> Pane:
    return Pane(number, weight, Page(pack_whole(statistic)), bool(weight < 1e15 and kind.has_room(statistic)))


def _statistic(kind: Kind[Any], pane: Pane) -> Any:
    return unpack(pane.statistic.content, kind.statistic, {}, {})


@lru_cache(maxsize=8)
def _merged(kind: Kind[Any], panes: tuple[Pane, ...]) -> Any:
    """The statistic of these panes together. A run of scores or reads finds the same closed panes each time."""
    statistic = _statistic(kind, panes[0])
    for pane in panes[1:]:
        statistic = pooled(statistic, 1.0, _statistic(kind, pane))
    return statistic


class SlidingWindow(Forgetting):
    """Forgetting by panes, each of which is live while its middle is in the window.

    A state without `panes` is empty, or merged to be read.
    """

    seconds: float
    default_at = "now"

    def __init__(self, seconds: float, kind: Kind[Any]) -> None:
        self.seconds, self._width, self._kind = seconds, seconds / PANES, kind

    def _number(self, time: float) -> int:
        return math.floor(time / self._width)

    def _ends(self, number: int) -> float:
        return (number + 0.5 + PANES) * self._width

    def _opened(self, state: AnyState, number: int, clock: float) -> AnyState:
        """The state with this pane open, and without those that can never be live again."""
        panes = state.panes
        if panes is None:
            return replace(state, panes=Panes(number))
        if panes.open == number:
            return state
        oldest = self._number(clock) - PANES
        closed = {pane.number: pane for pane in panes.closed if pane.number >= oldest}
        if state.weight and panes.open >= oldest:
            closed[panes.open] = _closed(self._kind, panes.open, state.weight, state.statistic)
        pane = closed.pop(number, None)
        return replace(
            state,
            statistic=_statistic(self._kind, pane) if pane else self._kind.start(),
            weight=pane.weight if pane else 0.0,
            panes=Panes(number, tuple(closed[each] for each in sorted(closed))),
        )

    def before_row(self, state: AnyState, weight: float, time: float) -> tuple[Any, float, Panes | None, float]:
        if state.panes is None or state.panes.open != math.floor(time / self._width):
            state, weight = self.holding(state, weight, time)
        return state.statistic, state.weight, state.panes, weight

    def add_batch(self, state: AnyState, weights: Array, times: Numbers, clock: float, add: AddRows) -> AnyState:
        first, last = map(self._number, (times, times) if type(times) is float else (times.min(), times.max()))
        for number in range(max(first, self._number(clock) - PANES), last + 1):
            rows = None if first == last else np.flatnonzero(np.floor(times / self._width) == number)
            if rows is None or len(rows):
                state = add(self._opened(state, number, clock), rows, weights if rows is None else weights[rows])
        return state

    def holding(self, state: AnyState, weight: float, time: float) -> tuple[AnyState, float]:
        number, clock = self._number(time), time if state.clock is None else max(time, state.clock)
        return (state, 0.0) if number < self._number(clock) - PANES else (self._opened(state, number, clock), weight)

    def _live(self, statistic: Any, weight: float, panes: Panes, time: float) -> tuple[Any, float, bool]:
        """The live panes' statistic and weight, and whether some were left out, as for too many labels."""
        if self._ends(panes.open) <= time:
            statistic, weight = self._kind.start(), 0.0
        live = tuple(pane for pane in panes.closed if self._ends(pane.number) > time)
        for skipped in range(len(live)):
            try:
                others = _merged(self._kind, live[skipped:])
                total = weight + sum(pane.weight for pane in live[skipped:])
                return pooled(others, 1.0, statistic) if weight else others, total, skipped > 0
            except BadRow:
                continue
        return statistic, weight, bool(live)

    @np.errstate(all="ignore")
    def predicting(self, state: AnyState | Before[Any], time: float) -> Any:
        if state.panes is None:
            return state.statistic
        return self._live(state.statistic, state.weight, state.panes, max(time, state.clock or time))[0]

    @np.errstate(all="ignore")
    def as_of(self, state: AnyState, time: float | None) -> AnyState:
        if state.panes is None or state.clock is None:
            return state
        time = state.clock if time is None else max(time, state.clock)
        statistic, weight, lacks_panes = self._live(state.statistic, state.weight, state.panes, time)
        return replace(state, statistic=statistic, weight=weight, panes=None, lacks_panes=lacks_panes)

    def moment(self, now: float) -> float:
        return now

    def holds_until(self, state: AnyState, moment: float) -> float:
        if state.panes is None:
            return math.inf
        ends = map(self._ends, [state.panes.open, *(pane.number for pane in state.panes.closed)])
        return min((end for end in ends if end > moment), default=math.inf)

    def merged(self, state: AnyState, other: AnyState, clock: float) -> AnyState:
        if state.panes is None or other.panes is None:
            return super().merged(self.as_of(state, clock), other, clock)
        return self._placed(state, [*self._parts(state), *self._parts(other)], clock)

    def adopt(self, state: AnyState, previous: Forgetting) -> AnyState:
        """The state in this window's panes. Rows whose times are not known count as being of the newest time."""
        assert state.clock is not None
        if isinstance(previous, SlidingWindow):
            return self._placed(state, previous._parts(state), state.clock)
        return replace(state, panes=Panes(self._number(state.clock)))

    def _parts(self, state: AnyState) -> list[tuple[float, float, Any]]:
        """The middle, weight and statistic of each pane that holds something."""
        assert state.panes is not None
        parts = [(pane.number, pane.weight, _statistic(self._kind, pane)) for pane in state.panes.closed]
        parts.append((state.panes.open, state.weight, state.statistic))
        return [((number + 0.5) * self._width, weight, statistic) for number, weight, statistic in parts if weight]

    def _placed(self, state: AnyState, parts: Iterable[tuple[float, float, Any]], clock: float) -> AnyState:
        """The state with these parts, each at its time, for its panes."""
        newest, empty = self._number(clock), (0.0, self._kind.start())
        panes: dict[int, tuple[float, Any]] = {}
        for time, weight, statistic in parts:
            if (number := min(self._number(time), newest)) >= newest - PANES:
                held, own = panes.get(number, empty)
                panes[number] = held + weight, pooled(own, held, statistic)
        weight, statistic = panes.pop(newest, empty)
        closed = tuple(_closed(self._kind, number, *panes[number]) for number in sorted(panes))
        return replace(state, statistic=statistic, weight=weight, panes=Panes(newest, closed))
