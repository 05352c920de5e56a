"""A kind with its settings: takes a state and observations, and gives the next state."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, get_type_hints

import msgspec
import numpy as np
from msgspec.structs import replace

from estimators.errors import BadRow, BadSpecification, BadState
from estimators.forgetting import FAINTEST, Forgetting, HalfLifeInRows, HalfLifeInSeconds
from estimators.inputs.fields import TIME
from estimators.inputs.observations import Observations
from estimators.inputs.reading import FEW_ROWS, LeftOut, Reader
from estimators.inputs.rows import Rows
from estimators.kinds import KINDS
from estimators.kinds.base import Capability, Kind, SeriesKind
from estimators.numeric import ones, total_of
from estimators.schema import validate
from estimators.specification import Specification
from estimators.state import AnyState, Layout, State
from estimators.statistics.base import RETRACTION_PRECISION, NeverHeld, never_held

__all__ = ["AnyState", "Model", "encode_specification"]


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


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


def _make_forgetting(specification: Specification) -> Forgetting:
    half_life = specification.half_life
    if half_life and half_life.observations:
        return HalfLifeInRows(half_life.observations)
    return HalfLifeInSeconds(half_life.seconds) if half_life and half_life.seconds else Forgetting()


def encode_specification(specification: dict[str, Any]) -> str:
    return msgspec.json.encode({key: entry for key, entry in specification.items() if entry}).decode()


class Model:
    """Immutable, and shared by all estimators with one specification."""

    def __init__(self, specification: Specification) -> None:
        self.kind = kind = _make_kind(specification)
        self.reader = Reader(kind, specification.valid)
        half_life = specification.half_life
        if half_life and Capability.FADE not in kind.capabilities:
            raise BadSpecification(f"half_life: {kind.name} cannot forget, since its steps must shrink to converge")
        self.half_life_rows = half_life.observations if half_life else None
        self.forgetting = _make_forgetting(specification)
        self.depends_on_order = kind.depends_on_order or self.forgetting.depends_on_order
        """Whether the same rows in another order can give another result, beyond rounding."""
        self._by_row = kind.fades_in_turn and half_life is not None
        self._few_rows = 0 if isinstance(kind, SeriesKind) else FEW_ROWS
        self.specification: dict[str, Any] = {
            "kind": kind.name,
            "prior": kind.prior.model_dump(exclude_none=True),
            "params": kind.params.model_dump(exclude_none=True),
            "half_life": half_life.model_dump(exclude_none=True) if half_life else None,
            "valid": specification.valid.model_dump(exclude_none=True) if specification.valid else None,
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
        unchanged = self.specification["half_life"] == previous.specification["half_life"]
        return state if unchanged else replace(state, refaded_at=state.clock)

    def row_effort(self, layout: Layout, rows: Rows) -> float:
        """Roughly the microseconds that reading and adding one of these rows takes."""
        breadth = rows.breadth() if layout.size is None else layout.size + (layout.width or 0)
        return self.kind.row_effort * (1 + breadth / 64) + 0.05 * breadth

    @np.errstate(all="ignore")
    def headroom(self, state: AnyState) -> bool:
        """Whether each of the next `HEADROOM` rows that pass the reader is sure to be absorbed, and to add 1 to `n`.

        That holds for rows of weight 1, with one label or with numbers below 1e30, that replace nothing.
        """
        return 0 < state.weight < 1e15 and self.kind.has_room(state.statistic)

    def observe(self, state: AnyState, value: Any, extra: Any, weight: Any, time: float) -> AnyState | LeftOut:
        """Reads and adds the cells of one row."""
        row = self.reader.read_row(state.layout, value, extra, weight)
        if isinstance(row, tuple):
            layout, value, extra, weight = row
            return self._add(state, layout, value, extra, weight, time)
        return row

    def absorb(
        self,
        state: AnyState,
        layout: Layout,
        observations: Observations,
        rejected: list[BadRow] | None = None,
        duplicates: list[int] | None = None,
    ) -> AnyState:
        """Adds what the reader has checked. A row that the state cannot take goes to `rejected`, or else is raised."""
        at_once = None if self._by_row or observations.replaced is not None else self.add_batch
        return self.absorb_with(self.step, at_once, state, layout, observations, rejected)

    def absorb_with(
        self,
        step: Callable[..., AnyState],
        at_once: Callable[[AnyState, Layout, Observations], AnyState] | None,
        state: AnyState,
        layout: Layout,
        observations: Observations,
        rejected: list[BadRow] | None,
    ) -> AnyState:
        """Adds rows through stand-ins for `step` and `add_batch`, and finds the rows that they refuse."""
        count = len(observations.positions)
        if at_once and count > self._few_rows:
            try:
                return at_once(state, layout, observations)
            except BadRow as bad:
                if count == 1:
                    _refuse(bad.at(int(observations.positions[0])), rejected)
                    return state
            # Halving finds the rows at fault, while the rest still go in by the batch.
            for half in (observations[: count // 2], observations[count // 2 :]):
                state = self.absorb_with(step, at_once, state, layout, half, rejected)
            return state
        for row in observations:
            try:
                state = step(state, layout, *row)
            except BadRow as bad:
                _refuse(bad.at(row[0]), rejected)
        return state

    def step(
        self, state: AnyState, layout: Layout, _: int, value: Any, extra: Any, weight: float, time: float, replaced: Any
    ) -> AnyState:
        """Adds one row of `Observations`."""
        if replaced is None:
            return self._add(state, layout, value, extra, weight, time)
        return self._correct(state, value, extra, weight, time, replaced)

    def _add(self, state: AnyState, layout: Layout, value: Any, extra: Any, weight: float, time: float) -> AnyState:
        clock = state.clock
        statistic, total, weight = self.forgetting.before_row(state, weight, time)
        if weight:
            statistic = self._added(statistic, value, time if self.kind.extra is TIME else extra, weight)
        if clock is not None and time < clock:
            time, value, extra = clock, state.last_value, state.last_extra
        elif type(value) is not float or (extra is not None and type(extra) is not float):
            value, extra = _plain(value), _plain(extra)
        return State(statistic, layout, state.n + 1, total + weight, time, value, extra, state.refaded_at)

    def _added(self, statistic: Any, value: Any, extra: Any, weight: float) -> Any:
        if type(value) is np.ndarray or type(extra) is np.ndarray:
            with np.errstate(all="ignore"):
                return _finite(self.kind.add(statistic, value, extra, weight))
        return _finite(self.kind.add(statistic, value, extra, weight))

    @np.errstate(all="ignore")
    def add_batch(
        self, state: AnyState, layout: Layout, observations: Observations, add: Callable[..., Any] | None = None
    ) -> AnyState:
        """Adds all the rows or none. `add` stands in for the kind's `add_many`."""
        count, times = len(observations.positions), observations.times
        if type(times) is float:
            newest, newest_time = count - 1, times
        else:
            times = np.asarray(times)
            newest = count - 1 - int(times[::-1].argmax())
            newest_time = float(times[newest])
        clock, value, extra = state.clock, state.last_value, state.last_extra
        if clock is None or newest_time >= clock:
            clock, value = newest_time, _plain(observations.values[newest])
            extra = None if self.reader.extra is None else _plain(observations.extras[newest])

        weights = ones(count) if observations.weights is None else np.asarray(observations.weights)
        counted = None if observations.weights is None or weights.all() else np.flatnonzero(weights)
        state, weights = self.forgetting.before_batch(state, weights, times, clock)
        if counted is not None:
            observations, weights = observations[counted], weights[counted]

        statistic = state.statistic
        if len(weights):
            values = np.asarray(observations.values) if self.kind.value.numeric else observations.values
            extras = None if self.reader.extra is None else np.asarray(observations.extras)
            if self.kind.extra is TIME:
                extras = np.full(len(weights), observations.times)
            statistic = _finite((add or self.kind.add_many)(statistic, values, extras, weights))
        total = state.weight + total_of(weights)
        return State(statistic, layout, state.n + count, total, clock, value, extra, state.refaded_at)

    @np.errstate(all="ignore")
    def _correct(self, state: AnyState, value: Any, extra: Any, weight: float, time: float, replaced: Any) -> AnyState:
        weight = self._weight_now(state, weight, time)
        statistic, last_value = state.statistic, state.last_value
        if time >= (state.clock or time) and (last_value, state.last_extra) == (_plain(replaced), _plain(extra)):
            last_value = _plain(value)
        if weight and value is not None:
            self._check_held(state, replaced, extra, weight)
            # Adding first keeps the statistic away from empty, where the least rounding shows.
            statistic = self._added(statistic, value, extra, weight)
        if weight:
            statistic = _finite(self.kind.remove(statistic, replaced, extra, weight))
        if value is not None:
            return replace(state, statistic=statistic, last_value=last_value)
        if state.n == 1:
            if weight < state.weight * (1 - RETRACTION_PRECISION) or not statistic.is_spent():
                raise never_held()
            return State(self.kind.start(), self.kind.layout())
        total = max(state.weight - weight, 0.0)
        return replace(state, statistic=statistic, n=state.n - 1, weight=total, last_value=last_value)

    def _check_held(self, state: AnyState, value: Any, extra: Any, weight: float) -> None:
        """Asked before the new value goes in, which could otherwise cover for an old one that was never there."""
        # Beside rows that have all but faded away, rounding would be taken for a mismatch.
        if state.n > 1 and 0.999 < weight / max(state.weight, FAINTEST) < 1.001:
            return
        try:
            self.kind.remove(state.statistic, value, extra, weight)
        except BadRow as bad:
            if isinstance(bad, NeverHeld):
                raise

    def _weight_now(self, state: AnyState, weight: float, time: float) -> float:
        """What a row counted earlier weighs today."""
        if state.clock is None:
            raise never_held()
        if (self.forgetting.seconds or state.refaded_at is not None) and time > state.clock:
            raise BadRow("time", "is later than any row counted; give the `time` of the row that is replaced")
        if state.refaded_at is not None and time <= state.refaded_at:
            raise BadRow("replaces", "the half-life has changed since that row, so its weight is not known")
        return self.forgetting.weight_now(state, weight, time)

    def as_of(self, state: AnyState, time: float | None) -> AnyState:
        """The state to read at a time or, for None, at its newest row's. Nothing may be added to it."""
        return state if time is None else self.forgetting.advanced(state, time)

    faded_to = as_of

    @np.errstate(all="ignore")
    def merge(self, state: AnyState, other_model: "Model", other: AnyState) -> AnyState:
        """Pools the data of two estimators, and counts the prior once."""
        if Capability.MERGE not in self.kind.capabilities:
            raise BadState(f"{self.kind.name} cannot merge: its state depends on the order of its rows")
        for key in ("kind", "prior", "params", "half_life"):
            if self.specification[key] != other_model.specification[key]:
                raise BadState(f"cannot merge: the two differ in `{key}`")
        if other.clock is None or state.clock is None:
            return state if other.clock is None else other
        if state.layout != other.layout:
            raise BadState("cannot merge: the two differ in their vectors' lengths, or their features' names or order")
        newer = other if other.clock > state.clock else state
        first, second = self.forgetting.advanced(state, other.clock), self.forgetting.advanced(other, state.clock)
        try:
            statistic = _finite(first.statistic.merged(second.statistic)) if first.weight else second.statistic
        except BadRow as bad:
            raise BadState(f"cannot merge: a value {bad.reason}") from None
        refaded_at = max((each for each in (state.refaded_at, other.refaded_at) if each is not None), default=None)
        total = first.weight + second.weight
        return replace(newer, statistic=statistic, n=state.n + other.n, weight=total, refaded_at=refaded_at)


def _refuse(bad: BadRow, rejected: list[BadRow] | None) -> None:
    if rejected is None:
        raise bad from None
    rejected.append(bad)


def _finite(statistic: Any) -> Any:
    if not statistic.is_finite():
        raise BadRow("value", "is too large: with its weight and the data so far, the state would overflow")
    return statistic
