"""Running totals as rises. The first is a baseline, a fall is a restart from 0, and an old one is a duplicate."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec.structs import replace

from estimators.errors import BadRow
from estimators.inputs.observations import Observations
from estimators.kinds.base import Kind
from estimators.numeric import LARGEST, Numbers, everywhere
from estimators.state import AnyState, Layout, Totals


def _extra_name(kind: Kind[Any]) -> str | None:
    return None if kind.extra is None else kind.extra.name


def has_room(kind: Kind[Any], state: AnyState) -> bool:
    """Whether every total that is later than the state's clock has a rise that the kind takes."""
    totals = state.totals
    # Near 1970 two times can be so close that the rate between them overflows.
    if totals is None or state.clock is None or not 1e6 < totals.stamp <= state.clock or totals.value > 1e30:
        return False
    return _extra_name(kind) == "exposure" or type(kind).check is Kind.check


class Rises:
    """Stands in for a model's ways to add rows, and hands them each total's rise instead."""

    def __init__(
        self,
        kind: Kind[Any],
        step: Callable[..., AnyState],
        at_once: Callable[[AnyState, Layout, Observations], AnyState] | None,
        observations: Observations,
        duplicates: list[int] | None,
    ) -> None:
        self._kind, self._step, self._at_once = kind, step, at_once
        self._extra = _extra_name(kind)
        self._duplicates = [] if duplicates is None else duplicates
        sent = () if observations.stamps is None else zip(observations.positions, observations.stamps, strict=True)
        self._stamps = {int(row): float(stamp) for row, stamp in sent if not math.isnan(stamp)}

    def in_bulk_from(self, state: AnyState, observations: Observations) -> int:
        """How many of the first rows must go through `step`: a baseline, or any that involve a fast clock."""
        if self._stamps or self._at_once is None or (state.totals and state.totals.stamp != state.totals.time):
            return len(observations)
        return int(state.totals is None)

    def _row(self, rise: Numbers, trials: Numbers, seconds: Numbers, extra: Any) -> tuple[Numbers, Any]:
        """The value and extra that stand for a rise."""
        if self._extra == "trials":
            if not everywhere(rise <= trials):
                raise BadRow("value", "rose by more than `trials` did; the next total will hold this one's rise")
            return rise, trials
        value, extra = (rise, seconds) if self._extra == "exposure" else (rise / seconds, extra)
        if not everywhere(value <= LARGEST):
            raise BadRow("value", "is too large: its rise per second would overflow")
        try:
            self._kind.check(value, extra)
        except BadRow as bad:
            raise BadRow(bad.field, f"as a rise, {bad.reason}") from None
        return value, extra

    def step(
        self, state: AnyState, layout: Layout, row: int, value: float, extra: Any, weight: float, time: float, _: None
    ) -> AnyState:
        old = state.totals
        new = Totals(value, extra if self._extra == "trials" else None, self._stamps.get(row, time), time)
        if old is None:
            return replace(state, layout=layout, totals=new)
        trials = (new.trials or 0.0) - (old.trials or 0.0)
        fell, seconds = value < old.value or trials < 0, new.stamp - old.stamp
        if seconds <= 0 and old.time < new.stamp == time and not fell and new.stamp != old.stamp:
            # The total before came from a fast clock, which must not hold up those that follow.
            seconds = time - old.time
        if seconds <= 0:
            self._duplicates.append(row)
            return state
        value, extra = self._row(value if fell else value - old.value, new.trials if fell else trials, seconds, extra)
        return replace(self._step(state, layout, row, value, extra, weight, time, None), totals=new)

    @np.errstate(all="ignore")
    def add_batch(self, state: AnyState, layout: Layout, observations: Observations) -> AnyState:
        old = state.totals
        assert old is not None and self._at_once is not None
        times = np.full(len(observations), observations.times)
        is_new = times > np.maximum.accumulate(np.append(old.stamp, times[:-1]))
        if is_new.any():
            rows, times = observations[np.flatnonzero(is_new)], times[is_new]
            values = np.asarray(rows.values)
            trials = np.asarray(rows.extras) if self._extra == "trials" else np.zeros(len(rows))
            rises, more = np.diff(values, prepend=old.value), np.diff(trials, prepend=old.trials or 0.0)
            fell, extras = (rises < 0) | (more < 0), None if rows.extras is None else np.asarray(rows.extras)
            rows.values, rows.extras = self._row(
                np.where(fell, values, rises), np.where(fell, trials, more), np.diff(times, prepend=old.stamp), extras
            )
            time, last_trials = times.item(-1), trials.item(-1) if self._extra == "trials" else None
            state = replace(self._at_once(state, layout, rows), totals=Totals(values.item(-1), last_trials, time, time))
        self._duplicates += np.asarray(observations.positions)[~is_new].tolist()
        return state
