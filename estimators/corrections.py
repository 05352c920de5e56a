"""Replacing or retracting a row that was counted earlier."""

from typing import Any

import numpy as np
from msgspec.structs import replace

from estimators.errors import BadRow
from estimators.forgetting import FAINTEST, Forgetting
from estimators.kinds.base import Kind
from estimators.numeric import builtin
from estimators.state import AnyState, State, without_replay
from estimators.statistics.base import RETRACTION_PRECISION, NeverHeld, never_held, require_finite


@np.errstate(all="ignore")
def correct(
    kind: Kind[Any],
    forgetting: Forgetting,
    state: AnyState,
    value: Any,
    extra: Any,
    weight: float,
    time: float,
    replaced: Any,
) -> AnyState:
    """The state with `value` in the place of `replaced` or, for None, without that row."""
    _check_time(forgetting, state, time)
    state, weight = forgetting.holding(state, weight, time)
    statistic, last_value = state.statistic, state.last_value
    if time >= (state.clock or time) and (last_value, state.last_extra) == (builtin(replaced), builtin(extra)):
        last_value = builtin(value)
    # A tail that was already worked out is that of the old value.
    is_stale = type(state.before) is float and last_value != state.last_value
    before = None if is_stale else without_replay(state.before)
    if weight and value is not None:
        _check_held(kind, state, replaced, extra, weight)
        # Adding first keeps the statistic away from empty, where the least rounding shows.
        statistic = require_finite(kind.add(statistic, value, extra, weight))
    if weight:
        statistic = require_finite(kind.remove(statistic, replaced, extra, weight))
    state = replace(state, statistic=statistic, last_value=last_value, before=before)
    if value is not None:
        return state
    if state.n > 1:
        return replace(state, n=state.n - 1, weight=max(state.weight - weight, 0.0))
    if weight < state.weight * (1 - RETRACTION_PRECISION) or not statistic.is_spent():
        raise never_held()
    return State(kind.start(), kind.layout())


def _check_time(forgetting: Forgetting, state: AnyState, time: float) -> None:
    if state.clock is None:
        raise never_held()
    if (forgetting.seconds or state.refaded_at is not None) and time > state.clock:
        raise BadRow("time", "is later than any row counted; give the `time` of the row that is replaced")
    if state.refaded_at is not None and time <= state.refaded_at:
        raise BadRow("replaces", "the half-life or window has changed since that row, so its weight is not known")


def _check_held(kind: Kind[Any], state: AnyState, value: Any, extra: Any, weight: float) -> None:
    """Refuses an old value that was never there. Once the new one is in, that could cover for it."""
    # Beside rows that have all but faded away, rounding would be taken for a mismatch.
    if state.n > 1 and state.panes is None and 0.999 < weight / max(state.weight, FAINTEST) < 1.001:
        return
    try:
        kind.remove(state.statistic, value, extra, weight)
    except BadRow as bad:
        if isinstance(bad, NeverHeld):
            raise
