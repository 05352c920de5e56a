"""How old rows lose their weight: not at all, or by a half-life in rows or in seconds."""

import math
from typing import Any

import numpy as np
from msgspec.structs import replace

from estimators.errors import BadRow
from estimators.numeric import Array, Numbers
from estimators.state import AnyState

FAINTEST = 1e-300
"""Fading stops here, so that a statistic never meets a weight of 0."""


def _fade(half_lives: float) -> float:
    return max(math.exp2(-half_lives), FAINTEST)


def faded(state: AnyState, factor: float) -> AnyState:
    if factor == 1:
        return state
    return replace(state, statistic=state.statistic.faded(factor), weight=state.weight * factor)


class Forgetting:
    """The base, which forgets nothing."""

    seconds: float | None = None
    """How long a row matters, where that is a matter of time."""
    depends_on_order = False

    def before_row(self, state: AnyState, weight: float, time: float) -> tuple[Any, float, float]:
        """The statistic and total weight that a row is added to, and the weight that it is added with."""
        return state.statistic, state.weight, weight

    def before_batch(self, state: AnyState, weights: Array, times: Numbers, clock: float) -> tuple[AnyState, Array]:
        """The state that a batch is added to, and its rows' weights. `clock` is the state's clock afterwards."""
        return state, weights

    def weight_now(self, state: AnyState, weight: float, time: float) -> float:
        """What a row counted earlier weighs today."""
        return weight

    def advanced(self, state: AnyState, time: float) -> AnyState:
        """The state weighed as of a later time. Its clock stays that of its newest row."""
        return state


class HalfLifeInRows(Forgetting):
    depends_on_order = True

    def __init__(self, rows: float) -> None:
        self.rows = rows

    def before_row(self, state: AnyState, weight: float, time: float) -> tuple[Any, float, float]:
        if state.clock is None:
            return state.statistic, state.weight, weight
        factor = _fade(1 / self.rows)
        return state.statistic.faded(factor), state.weight * factor, weight

    def before_batch(self, state: AnyState, weights: Array, times: Numbers, clock: float) -> tuple[AnyState, Array]:
        count = len(weights)
        weights = np.maximum(weights * np.exp2(np.arange(1 - count, 1) / self.rows), FAINTEST)
        return state if state.clock is None else faded(state, _fade(count / self.rows)), weights

    def weight_now(self, state: AnyState, weight: float, time: float) -> float:
        raise BadRow("replaces", "under a half-life in observations a row's age is not known; use one in seconds")


class HalfLifeInSeconds(Forgetting):
    seconds: float

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds

    def before_row(self, state: AnyState, weight: float, time: float) -> tuple[Any, float, float]:
        if state.clock is None or time <= state.clock:
            return state.statistic, state.weight, weight and max(self.weight_now(state, weight, time), FAINTEST)
        factor = _fade((time - state.clock) / self.seconds)
        return state.statistic.faded(factor), state.weight * factor, weight

    def before_batch(self, state: AnyState, weights: Array, times: Numbers, clock: float) -> tuple[AnyState, Array]:
        return self.advanced(state, clock), np.maximum(weights * np.exp2((times - clock) / self.seconds), FAINTEST)

    def weight_now(self, state: AnyState, weight: float, time: float) -> float:
        return weight if state.clock is None else weight * _fade((state.clock - time) / self.seconds)

    def advanced(self, state: AnyState, time: float) -> AnyState:
        if state.clock is None or time <= state.clock:
            return state
        return faded(state, _fade((time - state.clock) / self.seconds))
