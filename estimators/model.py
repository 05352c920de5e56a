"""A kind with its settings: takes a state and observations, and gives the next state."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeAlias, get_type_hints

import msgspec
import numpy as np
from msgspec.structs import replace

from estimators import cumulative
from estimators.corrections import correct
from estimators.errors import BadRow, BadSpecification, BadState, Unanswerable
from estimators.forgetting import At, Forgetting, HalfLifeInRows, HalfLifeInSeconds
from estimators.inputs.fields import TIME, Features
from estimators.inputs.layouts import can_merge
from estimators.inputs.observations import Observations
from estimators.inputs.reading import FEW_ROWS, LeftOut, Reader
from estimators.inputs.rows import Indices, Rows
from estimators.kinds import KINDS
from estimators.kinds.base import Capability, Kind, SeriesKind
from estimators.numeric import Array, builtin, ones, total_of
from estimators.schema import validate
from estimators.specification import Specification
from estimators.state import AnyState, Before, Layout, State, without_replay
from estimators.statistics.base import require_finite
from estimators.window import SlidingWindow

__all__ = ["AnyState", "Model", "encode_specification"]

_FORGETTING = ("half_life", "window")

Step: TypeAlias = Callable[..., AnyState]
"""Takes what `Model.step` takes."""
AddBatch: TypeAlias = Callable[[AnyState, Layout, Observations], AnyState]


def _make_kind(specification: Specification) -> Kind[Any]:
    if specification.kind not in KINDS:
        raise BadSpecification(f"kind: {specification.kind[:60]!r} is not one of {', '.join(KINDS)}")
    kind = KINDS[specification.kind]
    schemas = get_type_hints(kind)
    prior = dict(specification.prior or {})
    # A posterior, pasted as a prior, brings its family along.
    if kind.posterior_family and prior.get("family") == kind.posterior_family:
        del prior["family"]
    return kind(
        validate(schemas["prior"], prior, "prior"), validate(schemas["params"], specification.params or {}, "params")
    )


def _make_forgetting(specification: Specification, kind: Kind[Any]) -> Forgetting:
    half_life, window = specification.half_life, specification.window
    if half_life and window:
        raise BadSpecification("window: takes the place of `half_life`; give one of the two")
    if window and Capability.MERGE not in kind.capabilities:
        raise BadSpecification(f"window: {kind.name} cannot have one, since its state depends on the order of its rows")
    if half_life and Capability.FADE not in kind.capabilities:
        why = "; use a window" if Capability.MERGE in kind.capabilities else ", since it sets its own pace of learning"
        raise BadSpecification(f"half_life: {kind.name} cannot have one{why}")
    if window:
        return SlidingWindow(window.seconds, kind)
    if half_life and half_life.observations:
        return HalfLifeInRows(half_life.observations)
    return HalfLifeInSeconds(half_life.seconds) if half_life and half_life.seconds else Forgetting()


def encode_specification(specification: dict[str, Any]) -> str:
    return msgspec.json.encode({key: entry for key, entry in specification.items() if entry}).decode()


class Model:
    """A kind with its settings. It is immutable, and shared by all estimators with one specification."""

    def __init__(self, specification: Specification) -> None:
        self.kind = kind = _make_kind(specification)
        self.forgetting = _make_forgetting(specification, kind)
        self.cumulative = bool(specification.cumulative)
        self.reader = Reader(kind, specification.valid, self.cumulative, self.forgetting.seconds)
        self.depends_on_order = kind.depends_on_order or self.forgetting.depends_on_order or self.cumulative
        """Whether the same rows in another order can give another result, beyond rounding."""
        is_series = isinstance(kind, SeriesKind)
        self._by_row = kind.fades_in_turn and specification.half_life is not None
        self._few_rows = 0 if is_series else FEW_ROWS
        self._keeps_before = Capability.PREDICT in kind.capabilities and not is_series
        settings = {"half_life": specification.half_life, "window": specification.window, "valid": specification.valid}
        self.specification: dict[str, Any] = {
            "kind": kind.name,
            "prior": kind.prior.model_dump(exclude_none=True),
            "params": kind.params.model_dump(exclude_none=True),
            **{name: setting and setting.model_dump(exclude_none=True) for name, setting in settings.items()},
            "cumulative": self.cumulative,
        }
        # Defaults are written out, so that a later release cannot change what a stored estimator means.
        self.encoded = encode_specification(self.specification)

    @staticmethod
    @lru_cache(maxsize=256)
    def decode(encoded: str) -> "Model":
        return Model(validate(Specification, msgspec.json.decode(encoded)))

    def is_same(self, other: "Model") -> bool:
        """Whether the two differ in their settings at most."""
        return all(self.specification[key] == other.specification[key] for key in ("kind", "prior", "params"))

    def start(self) -> AnyState:
        return State(self.kind.start(), self.kind.layout())

    def adopt(self, state: AnyState, previous: "Model") -> AnyState:
        """The state of the same model under other settings, as it continues under these."""
        if self.cumulative != previous.cumulative:
            state = replace(state, totals=None)
        if state.clock is None or all(self.specification[key] == previous.specification[key] for key in _FORGETTING):
            return state
        before = state.before
        if isinstance(before, Before):
            before = Before(previous.forgetting.predicting(before, state.clock))
        try:
            return replace(self.forgetting.adopt(state, previous.forgetting), refaded_at=state.clock, before=before)
        except BadRow as bad:
            raise BadSpecification(f"window: the panes cannot be merged, since a value {bad.reason}") from None

    def effort(self, state: AnyState) -> float:
        """Roughly the most microseconds that a summary or prediction takes."""
        closed = sum([len(pane.statistic.content) for pane in state.panes.closed]) if state.panes else 0
        return self.kind.effort(state.statistic) + closed

    def row_effort(self, layout: Layout, rows: Rows) -> float:
        """Roughly the microseconds that reading and adding one of these rows takes."""
        breadth = rows.breadth() if layout.size is None else layout.size + (layout.width or 0)
        return self.kind.row_effort * (1 + breadth / 64) + 0.05 * breadth

    @np.errstate(all="ignore")
    def headroom(self, state: AnyState) -> bool:
        """Whether each of the next `HEADROOM` rows that pass the reader is sure to be absorbed, and to add 1 to `n`.

        That holds for rows of weight 1, with one label or with numbers below 1e30, that replace nothing. Running totals
        must also each be later than the one before, and than the state's clock. In an empty state, they must be plain
        numbers or labels.
        """
        if self.cumulative and not cumulative.has_room(self.kind, state):
            return False
        if state.panes and not all(pane.has_room for pane in state.panes.closed):
            return False
        # Only its first row tells how many features a state must hold.
        is_known = 0 < state.weight < 1e15 or (state.clock is None and not isinstance(self.kind.extra, Features))
        return is_known and self.kind.has_room(state.statistic)

    def observe(self, state: AnyState, value: Any, extra: Any, weight: Any, time: float) -> AnyState | LeftOut:
        """Reads and adds the cells of one row."""
        row = self.reader.read_row(state.layout, value, extra, weight)
        if not isinstance(row, tuple):
            return row
        layout, value, extra, weight = row
        if not self.cumulative:
            return self.add(state, layout, value, extra, weight, time)
        following = self.absorb(state, layout, Observations([0], [value], [extra], [weight], time))
        return LeftOut.DUPLICATE if following is state else following

    def absorb(
        self,
        state: AnyState,
        layout: Layout,
        observations: Observations,
        rejected: list[BadRow] | None = None,
        duplicates: list[int] | None = None,
    ) -> AnyState:
        """Adds what the reader has checked. A row that the state cannot take goes to `rejected`, or else is raised.

        The positions of running totals that are no newer than the newest go to `duplicates`.
        """
        at_once = None if self._by_row or observations.replaced is not None else self._add_around_newest
        return self.absorb_with(self.step, at_once, state, layout, observations, rejected, duplicates)

    def absorb_with(
        self,
        step: Step,
        at_once: AddBatch | None,
        state: AnyState,
        layout: Layout,
        observations: Observations,
        rejected: list[BadRow] | None,
        duplicates: list[int] | None,
    ) -> AnyState:
        """As `absorb`, through stand-ins for `step` and, unless rows must go in one by one, for `add_batch`."""
        if self.cumulative:
            rises = cumulative.Rises(self.kind, step, at_once, observations, duplicates)
            first = rises.in_bulk_from(state, observations)
            state = self._add_good_rows(rises.step, None, state, layout, observations[:first], rejected)
            step, at_once, observations = rises.step, rises.add_batch, observations[first:]
        return self._add_good_rows(step, at_once, state, layout, observations, rejected)

    def _add_good_rows(
        self,
        step: Step,
        at_once: AddBatch | None,
        state: AnyState,
        layout: Layout,
        observations: Observations,
        rejected: list[BadRow] | None,
    ) -> AnyState:
        count = len(observations.positions)
        if at_once and count > self._few_rows:
            try:
                return at_once(state, layout, observations)
            except BadRow:
                if count > 1:
                    # Halving finds the rows at fault, while the rest still go in by the batch.
                    for half in (observations[: count // 2], observations[count // 2 :]):
                        state = self._add_good_rows(step, at_once, state, layout, half, rejected)
                    return state
        for row in observations:
            try:
                state = step(state, layout, *row)
            except BadRow as bad:
                if rejected is None:
                    raise bad.at(row[0]) from None
                rejected.append(bad.at(row[0]))
        return state

    def step(
        self, state: AnyState, layout: Layout, _: int, value: Any, extra: Any, weight: float, time: float, replaced: Any
    ) -> AnyState:
        """Adds one row of `Observations`."""
        if replaced is None:
            return self.add(state, layout, value, extra, weight, time)
        return correct(self.kind, self.forgetting, state, value, extra, weight, time, replaced)

    def add(self, state: AnyState, layout: Layout, value: Any, extra: Any, weight: float, time: float) -> AnyState:
        """Adds one checked row."""
        kind, clock = self.kind, state.clock
        statistic, total, panes, share = self.forgetting.before_row(state, weight, time)
        if type(value) is np.ndarray or type(extra) is np.ndarray:
            with np.errstate(all="ignore"):
                statistic = require_finite(kind.add(statistic, value, extra, share)) if share else statistic
            value, extra = builtin(value), builtin(extra)
        elif share:
            statistic = require_finite(kind.add(statistic, value, time if kind.extra is TIME else extra, share))
        if clock is not None and time < clock:
            time, value, extra, before = clock, state.last_value, state.last_extra, without_replay(state.before)
        else:
            before = Before(state.statistic, state.panes, state.weight, clock, weight) if self._keeps_before else None
        n, weight = state.n + 1, total + share
        return State(statistic, layout, n, weight, time, value, extra, state.refaded_at, before, panes, state.totals)

    def _add_around_newest(self, state: AnyState, layout: Layout, observations: Observations) -> AnyState:
        """Adds a batch with its newest row on its own, so that the state keeps what came before that row."""
        newest, time = observations.newest()
        if not self._keeps_before or (state.clock is not None and time < state.clock):
            return self.add_batch(state, layout, observations)
        if newest:
            state = self._add_rows(state, layout, observations[:newest], self.kind.add_many)
        state = self.add(state, layout, *observations.cells(newest), time)
        if newest + 1 < len(observations.positions):
            state = self._add_rows(state, layout, observations[newest + 1 :], self.kind.add_many)
        return state

    def add_batch(
        self, state: AnyState, layout: Layout, observations: Observations, add: Callable[..., Any] | None = None
    ) -> AnyState:
        """Adds all the rows or none. `add` stands in for the kind's `add_many`."""
        newest, time = observations.newest()
        state = self._add_rows(state, layout, observations, add or self.kind.add_many)
        if time != state.clock:
            return state
        value, extra, _ = observations.cells(newest)
        return replace(state, last_value=builtin(value), last_extra=builtin(extra))

    @np.errstate(all="ignore")
    def _add_rows(self, state: AnyState, layout: Layout, rows: Observations, add: Callable[..., Any]) -> AnyState:
        """Adds a batch, and leaves the state's last row as it was."""
        kind, count, times = self.kind, len(rows.positions), rows.times

        def add_part(state: AnyState, selection: Indices | None, weights: Array) -> AnyState:
            part = rows if selection is None else rows[selection]
            if part.weights is not None and not weights.all():
                part, weights = part[np.flatnonzero(weights)], weights[weights > 0]
            if not len(weights):
                return state
            values = np.asarray(part.values) if kind.value.numeric else part.values
            extras = None if kind.extra is None else np.asarray(part.extras)
            if kind.extra is TIME:
                extras = np.full(len(weights), part.times)
            statistic = require_finite(add(state.statistic, values, extras, weights))
            return replace(state, statistic=statistic, weight=state.weight + total_of(weights))

        clock = rows.newest()[1] if state.clock is None else max(state.clock, rows.newest()[1])
        weights = ones(count) if rows.weights is None else np.asarray(rows.weights)
        times = times if type(times) is float else np.asarray(times)
        state = self.forgetting.add_batch(state, weights, times, clock, add_part)
        return replace(state, layout=layout, n=state.n + count, clock=clock, before=without_replay(state.before))

    def moment(self, at: At | None, now: float) -> float | None:
        """The time for `as_of`. By default a window ends now, and a half-life has faded to its newest row."""
        if at not in (None, "now", "newest"):
            raise Unanswerable(f"at: {str(at)[:60]!r} is neither now nor newest")
        return self.forgetting.moment(now) if (at or self.forgetting.default_at) == "now" else None

    def as_of(self, state: AnyState, moment: float | None) -> AnyState:
        """The state to read at a time or, for None, at its newest row's. It keeps its clock, and takes no more rows."""
        return self.forgetting.as_of(state, moment)

    def holds_until(self, state: AnyState, moment: float | None) -> float:
        """When `as_of` next gives another result. Two moments with the same answer give the same result."""
        return math.inf if moment is None else self.forgetting.holds_until(state, moment)

    @np.errstate(all="ignore")
    def merge(self, state: AnyState, other_model: "Model", other: AnyState) -> AnyState:
        """Pools the data of two estimators, and counts the prior once. Running totals go on from the first one's."""
        if Capability.MERGE not in self.kind.capabilities:
            raise BadState(f"{self.kind.name} cannot merge: its state depends on the order of its rows")
        for key in ("kind", "prior", "params", *_FORGETTING):
            if self.specification[key] != other_model.specification[key]:
                raise BadState(f"cannot merge: the two differ in `{key}`")
        if other.clock is None or state.clock is None:
            return state if other.clock is None else replace(other, totals=state.totals)
        if not can_merge(state.layout, other.layout):
            raise BadState("cannot merge: the two differ in their vectors' lengths, or their features' names or order")
        newer = other if other.clock > state.clock else state
        try:
            both = self.forgetting.merged(state, other, max(state.clock, other.clock))
        except BadRow as bad:
            raise BadState(f"cannot merge: a value {bad.reason}") from None
        refaded_at = max((each for each in (state.refaded_at, other.refaded_at) if each is not None), default=None)
        last = newer.clock, newer.last_value, newer.last_extra, refaded_at, without_replay(newer.before)
        return State(both.statistic, state.layout, state.n + other.n, both.weight, *last, both.panes, state.totals)
