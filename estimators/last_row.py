"""The newest row's tail, under the prediction made before it, and how a state is stored with what that needs.

A write only keeps a reference to the statistic that it replaced. A small one is stored beside the new one. Of a large
one only the earlier is stored, and the row is added again when the state is read back.
"""

from typing import Any

import numpy as np
from msgspec.structs import replace

from estimators.distributions.base import Undefined
from estimators.kinds.base import SeriesKind
from estimators.model import Model
from estimators.numeric import plain
from estimators.packing import pack
from estimators.state import AnyState, Before

_QUICK_EFFORT = 5000.0


def _cells(state: AnyState) -> list[Any]:
    """The newest row's value and extra, as the kind takes them. Other programs' JSON may spell 1.0 as 1."""
    cells = state.last_value, state.last_extra
    return [
        np.array(cell, float) if type(cell) is list else float(cell) if type(cell) is int else cell for cell in cells
    ]


def statistic_before(model: Model, state: AnyState) -> Any:
    """The statistic that the newest row is judged by. A state from format 1 has only its own."""
    assert state.clock is not None
    return model.forgetting.predicting(state.before if isinstance(state.before, Before) else state, state.clock)


@np.errstate(all="ignore")
def last_tail(model: Model, state: AnyState) -> float | None:
    if state.clock is None or state.last_value is None:
        return None
    tail: float | None
    if isinstance(model.kind, SeriesKind):
        tail = plain(model.kind.last_tail(state.statistic))
    elif isinstance(state.before, float):
        tail = plain(state.before)
    else:
        value, extra = _cells(state)
        following = model.kind.predictive(statistic_before(model, state), extra)
        tail = None if isinstance(following, Undefined) else plain(following.tail(value))
    return tail


def to_stored(model: Model, state: AnyState) -> AnyState:
    """The state as it is packed or exported. Only `from_stored` may read it."""
    before = state.before
    if not isinstance(before, Before):
        return state
    if model.kind.is_vectorised and not state.layout.size and state.panes is None:
        return replace(state, before=Before(before.statistic))
    if before.row_weight is not None:
        return replace(state, statistic=None, panes=None)
    # Late rows have come since. The tail takes the earlier statistic's place, unless it costs more than storing that.
    if model.effort(state) < _QUICK_EFFORT + len(pack(before, {})) and (tail := last_tail(model, state)) is not None:
        return replace(state, before=tail)
    return state


def from_stored(model: Model, state: AnyState) -> AnyState:
    before = state.before
    if state.statistic is not None:
        return state
    if not isinstance(before, Before) or before.row_weight is None or state.clock is None:
        raise ValueError("it has no statistic")
    earlier = replace(
        state, statistic=before.statistic, n=state.n - 1, weight=before.weight, clock=before.clock, panes=before.panes
    )
    value, extra = _cells(state)
    return model.add(earlier, state.layout, value, extra, before.row_weight, state.clock)
