"""How old rows lose their weight: not at all, or by a half-life in rows or in seconds. See also `window.py`."""

import math
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np
from msgspec.structs import replace

from estimators.errors import BadRow
from estimators.inputs.rows import Indices
from estimators.numeric import Array, Numbers
from estimators.state import AnyState, Before, Panes
from estimators.statistics.base import require_finite

At: TypeAlias = Literal["now", "newest"]
"""When a window ends, or a half-life in seconds has faded to: by the reader's clock, or at the newest row."""
AddRows: TypeAlias = Callable[[AnyState, Indices | None, Array], AnyState]
"""Adds some rows of a batch, or for None all, with these weights, to a state's statistic and total weight."""

FAINTEST = 1e-300
"""Fading stops here, so that a statistic never meets a weight of 0."""


def _fade(half_lives: float) -> float:
    return max(math.exp2(-half_lives), FAINTEST)


def faded(state: AnyState, factor: float) -> AnyState:
    if factor == 1:
        return state
    return replace(state, statistic=state.statistic.faded(factor), weight=state.weight * factor)


def _weighed(weights: Array, half_lives: Numbers) -> Array:
    """The weights after so many half-lives. Only one that was 0 is 0."""
    faint: Array = np.maximum(weights * np.exp2(-half_lives), np.minimum(weights, FAINTEST))
    return faint


def pooled(statistic: Any, weight: float, other: Any) -> Any:
    """Two statistics merged, where `weight` is that of the first. Raises `BadRow` if they are too much for one."""
    return require_finite(statistic.merged(other)) if weight else other


class Forgetting:
    """The base, which forgets nothing. A model reaches a state's statistic and weight only through one of these."""

    seconds: float | None = None
    """How long a row matters, where that is a matter of time."""
    depends_on_order = False
    default_at: At = "newest"

    def before_row(self, state: AnyState, weight: float, time: float) -> tuple[Any, float, Panes | None, float]:
        """The statistic, total weight and panes that a row is added to, and the weight that it is added with."""
        return state.statistic, state.weight, None, weight

    def add_batch(self, state: AnyState, weights: Array, times: Numbers, clock: float, add: AddRows) -> AnyState:
        """Has `add` add a batch, with the right weights. `clock` is the state's clock afterwards."""
        return add(state, None, weights)

    def holding(self, state: AnyState, weight: float, time: float) -> tuple[AnyState, float]:
        """The state with an earlier row in its statistic, and what that row weighs there."""
        return state, weight

    def predicting(self, state: AnyState | Before[Any], time: float) -> Any:
        """The statistic that a row at this time is judged by."""
        return state.statistic

    def as_of(self, state: AnyState, time: float | None) -> AnyState:
        return state

    def moment(self, now: float) -> float | None:
        """The time to read at for `at=now`; None where that makes no difference."""
        return None

    def holds_until(self, state: AnyState, moment: float) -> float:
        return math.inf

    def merged(self, state: AnyState, other: AnyState, clock: float) -> AnyState:
        """The first state with the statistic, weight and panes of both, as of the later of their clocks."""
        first, second = self.as_of(state, clock), self.as_of(other, clock)
        statistic = pooled(first.statistic, first.weight, second.statistic)
        return replace(state, statistic=statistic, weight=first.weight + second.weight)

    def adopt(self, state: AnyState, previous: "Forgetting") -> AnyState:
        """A state that was kept another way, as it continues under this one."""
        return replace(previous.as_of(state, None), lacks_panes=False)


class HalfLifeInRows(Forgetting):
    depends_on_order = True

    def __init__(self, rows: float) -> None:
        self.rows = rows

    def before_row(self, state: AnyState, weight: float, time: float) -> tuple[Any, float, None, float]:
        if state.clock is None:
            return state.statistic, state.weight, None, weight
        factor = _fade(1 / self.rows)
        return state.statistic.faded(factor), state.weight * factor, None, weight

    def add_batch(self, state: AnyState, weights: Array, times: Numbers, clock: float, add: AddRows) -> AnyState:
        state = state if state.clock is None else faded(state, _fade(len(weights) / self.rows))
        return add(state, None, _weighed(weights, np.arange(len(weights) - 1, -1, -1) / self.rows))

    def holding(self, state: AnyState, weight: float, time: float) -> tuple[AnyState, float]:
        raise BadRow("replaces", "under a half-life in observations a row's age is not known; use one in seconds")


class HalfLifeInSeconds(Forgetting):
    seconds: float

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        # Reads at `now` move in steps that fade by under 0.1%, so that polls close together share a result.
        self._step = min(1.0, max(seconds / 1000, 1e-6))

    def before_row(self, state: AnyState, weight: float, time: float) -> tuple[Any, float, None, float]:
        if state.clock is None or time <= state.clock:
            return state.statistic, state.weight, None, weight and max(self.holding(state, weight, time)[1], FAINTEST)
        factor = _fade((time - state.clock) / self.seconds)
        return state.statistic.faded(factor), state.weight * factor, None, weight

    def add_batch(self, state: AnyState, weights: Array, times: Numbers, clock: float, add: AddRows) -> AnyState:
        return add(self.as_of(state, clock), None, _weighed(weights, (clock - times) / self.seconds))

    def holding(self, state: AnyState, weight: float, time: float) -> tuple[AnyState, float]:
        return state, weight if state.clock is None else weight * _fade((state.clock - time) / self.seconds)

    def as_of(self, state: AnyState, time: float | None) -> AnyState:
        if state.clock is None or time is None or time <= state.clock:
            return state
        return faded(state, _fade((time - state.clock) / self.seconds))

    def moment(self, now: float) -> float:
        return now // self._step * self._step

    def holds_until(self, state: AnyState, moment: float) -> float:
        return math.inf if state.clock is None else moment + self._step
