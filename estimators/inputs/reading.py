"""From rows as they arrive to observations that a kind can add."""

import math
from collections.abc import Iterator
from enum import Enum
from itertools import repeat
from operator import itemgetter
from typing import Any

import numpy as np
from msgspec import Struct

from estimators.errors import BadRow, BadSpecification
from estimators.inputs.fields import TIME, Features, Number
from estimators.inputs.observations import Observations
from estimators.inputs.rows import Column, ColumnSet, Rows
from estimators.kinds.base import Capability, Kind
from estimators.numeric import LARGEST, Array
from estimators.pacing import paced, types_of
from estimators.specification import Valid
from estimators.state import Layout

FEW_ROWS = 4
"""Up to this many rows are quicker one by one in Python's floats than through NumPy."""
MAX_WEIGHT = 1e18
_WEIGHT = Number("weight")


class LeftOut(Enum):
    MISSING = "missing"
    OUT_OF_RANGE = "out_of_range"


class Reading(Struct):
    layout: Layout
    observations: Observations
    missing: int = 0
    out_of_range: int = 0
    rejected: list[BadRow] = []


class Reader:
    def __init__(self, kind: Kind[Any], valid: Valid | None) -> None:
        if valid and not kind.value.numeric:
            raise BadSpecification(f"valid: bounds apply to numbers, and {kind.name} takes labels")
        self.kind = kind
        self.extra = None if kind.extra is TIME else kind.extra
        self.bounded = valid is not None
        self.low = -math.inf if valid is None or valid.min is None else valid.min
        self.high = math.inf if valid is None or valid.max is None else valid.max

    def read(self, layout: Layout, rows: Rows, now: float, skip_bad: bool) -> Reading:
        """Without `skip_bad`, the first bad row is raised."""
        if len(rows) > FEW_ROWS and rows.replaces is None:
            try:
                if reading := self._read_columns(layout, rows, now):
                    return reading
            except BadRow:
                pass
        return self._read_rows(layout, rows, now, skip_bad)

    def read_row(self, layout: Layout, value: Any, extra: Any, weight: Any) -> tuple[Layout, Any, Any, float] | LeftOut:
        kind = self.kind
        value = kind.value.read(value)
        if value is None:
            return LeftOut.MISSING
        size = 0
        if kind.value.numeric:
            size, least, most = (0, value, value) if type(value) is float else (len(value), value.min(), value.max())
            if least < self.low or most > self.high:
                return LeftOut.OUT_OF_RANGE
            if least < -LARGEST or most > LARGEST:
                raise _too_large("value")
        if size != layout.size:
            layout = with_size(layout, size)
        if self.extra is not None:
            layout, extra = self.read_extra(layout, extra)
            if extra is LeftOut.MISSING:
                return LeftOut.MISSING
        kind.check(value, extra)
        return layout, value, extra, 1.0 if weight is None else self._read_weight(weight)

    def timed_values(self, rows: Rows, now: float) -> Iterator[tuple[Any, float]]:
        """Each row's `value` cell, as yet unread, and its time."""
        times = repeat(now) if rows.time is None else map(read_time, TIME.cells(rows.time), repeat(now))
        return zip(self.kind.value.cells(rows.value), times, strict=False)

    def read_extra(self, layout: Layout, cell: Any) -> tuple[Layout, Any]:
        """The row's `x`, `trials` or `exposure`, or MISSING for a gap in its features."""
        field = self.kind.extra
        if isinstance(field, Number):
            number = None if cell is None else field.read(cell)
            if number is not None and abs(number) > LARGEST:
                raise _too_large(field.name)
            return layout, field.default if number is None else number
        assert field is not None
        if isinstance(cell, dict):
            layout = _with_names(layout, tuple(cell))
            cell = field.in_order(cell, layout.features or ())
        features = field.read(cell)
        if features is None:
            return layout, LeftOut.MISSING
        if abs(features).max() > LARGEST:
            raise _too_large("x")
        return _with_width(layout, len(features)), features

    def _read_weight(self, cell: Any) -> float:
        weight = _WEIGHT.read(cell)
        if weight is None:
            return 1.0
        self._check_weights(weight, weight)
        return weight

    def _check_weights(self, least: float, most: float) -> None:
        if not 0 <= least <= most <= MAX_WEIGHT:
            raise BadRow("weight", f"{least:g} is not from 0 to {MAX_WEIGHT:g}")
        if not least == most == 1 and Capability.WEIGHTS not in self.kind.capabilities:
            raise BadRow("weight", f"{self.kind.name} takes no weights: each row is one step")

    def _extra_column(self, rows: Rows) -> Column | None:
        return None if self.extra is None else getattr(rows, self.extra.name)

    def _read_rows(self, layout: Layout, rows: Rows, now: float, skip_bad: bool) -> Reading:
        field, column = self.extra, self._extra_column(rows)
        extras: Any = repeat(None) if field is None or column is None else field.cells(column)
        if isinstance(field, Features) and isinstance(column, ColumnSet) and not _is_positional(layout):
            extras = [dict(zip(column.names, cell, strict=True)) for cell in extras]
        cells = zip(
            self.kind.value.cells(rows.value),
            extras,
            repeat(None) if rows.weight is None else _WEIGHT.cells(rows.weight),
            repeat(None) if rows.time is None else TIME.cells(rows.time),
            repeat(None) if rows.replaces is None else self.kind.value.cells(rows.replaces),
            strict=False,
        )
        lacks_features = column is None and isinstance(field, Features)
        good, left_out, rejected = [], [], []
        for position, (value, extra, weight, time, replaces) in enumerate(cells):
            try:
                if lacks_features:
                    raise BadRow("x", f"is not given, and {self.kind.name} needs features")
                time = now if time is None else read_time(time, now)
                if replaces is not None and (replaces := self._read_replaced(replaces)) is not None:
                    row = self._read_correction(layout, value, extra, weight, replaces)
                else:
                    row = self.read_row(layout, value, extra, weight)
            except BadRow as bad:
                if not skip_bad:
                    raise bad.at(position) from None
                rejected.append(bad.at(position))
                continue
            if isinstance(row, LeftOut):
                left_out.append(row)
            else:
                layout = row[0]
                good.append((position, row[1], row[2], row[3], time, replaces))
        columns = [list(column) for column in zip(*good, strict=True)] if good else [[] for _ in range(6)]
        observations = Observations(*columns)
        if rows.replaces is None or all(replaced is None for replaced in observations.replaced):
            observations.replaced = None
        missing = left_out.count(LeftOut.MISSING)
        return Reading(layout, observations, missing, len(left_out) - missing, rejected)

    def _read_replaced(self, cell: Any) -> Any:
        try:
            return self.kind.value.read(cell)
        except BadRow as bad:
            raise BadRow("replaces", bad.reason) from None

    def _read_correction(
        self, layout: Layout, value: Any, extra: Any, weight: Any, replaced: Any
    ) -> tuple[Layout, Any, Any, float] | LeftOut:
        if Capability.RETRACT not in self.kind.capabilities:
            raise BadRow("replaces", f"{self.kind.name} cannot take a row back")
        try:
            # The old value may be from before `valid` was set, which is just when people want it out.
            old = Reader(self.kind, None).read_row(layout, replaced, extra, weight)
        except BadRow as bad:
            raise BadRow("replaces" if bad.field == "value" else bad.field, bad.reason) from None
        if isinstance(old, LeftOut):
            return old
        if self.kind.value.read(value) is None:
            return old[0], None, old[2], old[3]
        return self.read_row(old[0], value, extra, weight)

    def _read_columns(self, layout: Layout, rows: Rows, now: float) -> Reading | None:
        """None, or `BadRow`, where the rows must be read one by one."""
        kind, count = self.kind, len(rows)
        values = kind.value.read_column(rows.value)
        if values is None:
            return None
        observations = Observations(range(count), values, None, None, now)
        if self.extra is not None:
            layout, observations.extras = self._read_extras(layout, rows)
            if observations.extras is None:
                return None
        if rows.weight is not None:
            if (weights := _filled(_WEIGHT, rows.weight, 1.0, count)) is None:
                return None
            self._check_weights(weights.min(), weights.max())
            observations.weights = weights
        if rows.time is not None:
            if (times := _filled(TIME, rows.time, now, count)) is None:
                return None
            read_time(times.min(), now)
            read_time(times.max(), now)
            observations.times = times
        size = values.shape[1] if kind.value.numeric and values.ndim == 2 else 0
        reading = Reading(layout if size == layout.size else with_size(layout, size), observations)
        if self.bounded or _has_gaps_or_giants(values) or _has_gaps_or_giants(observations.extras):
            self._leave_out(reading)
            if not len(reading.observations):
                return None
        kind.check(reading.observations.values, reading.observations.extras)
        return reading

    def _read_extras(self, layout: Layout, rows: Rows) -> tuple[Layout, Array | None]:
        field, column = self.extra, self._extra_column(rows)
        if isinstance(field, Number):
            return layout, None if field.default is None else _filled(field, column, field.default, len(rows))
        if field is None or column is None:
            return layout, None
        if isinstance(column, list) and types_of(column) == {dict} and len(set(map(len, paced(column)))) == 1:
            layout = _with_names(layout, tuple(column[0]))
            names = layout.features or ()
            field.in_order(column[0], names)
            try:
                column = list(map(itemgetter(*names), paced(column)))
            except KeyError:
                return layout, None
        elif isinstance(column, ColumnSet) and not _is_positional(layout):
            layout = _with_names(layout, column.names)
            names = layout.features or ()
            column = ColumnSet(names, field.in_order(dict(zip(column.names, column.columns, strict=True)), names))
        features = field.read_column(column)
        return (layout, None) if features is None else (_with_width(layout, features.shape[1]), features)

    def _leave_out(self, reading: Reading) -> None:
        """Drops the rows with gaps or outside `valid`, as `read_row` would."""
        observations = reading.observations
        count = len(observations)
        values = observations.values.reshape(count, -1) if self.kind.value.numeric else np.zeros((count, 1))
        extras = np.zeros((count, 1)) if observations.extras is None else observations.extras.reshape(count, -1)
        gap = np.isnan(values).any(axis=1)
        outside = ~gap & ((values < self.low) | (values > self.high)).any(axis=1)
        kept = np.flatnonzero(~(gap | outside | np.isnan(extras).any(axis=1)))
        if np.isinf(values).any() or (abs(values[kept]) > LARGEST).any() or (abs(extras) > LARGEST).any():
            raise _too_large("value")
        reading.out_of_range = int(outside.sum())
        reading.missing = count - len(kept) - reading.out_of_range
        reading.observations = observations[kept]


def read_time(cell: Any, now: float) -> float:
    time = TIME.read(cell)
    if time is not None and not -62_135_596_800 <= time < 253_402_300_800:
        raise BadRow("time", f"{time:g} is not in Unix seconds between the years 1 and 9999")
    return now if time is None else time


def _filled(field: Number, column: Column | None, default: float, count: int) -> Array | None:
    if column is None:
        return np.full(count, default)
    numbers = field.read_column(column)
    return None if numbers is None else np.where(np.isnan(numbers), default, numbers)


def _has_gaps_or_giants(column: Any) -> bool:
    """Perhaps: one pass finds NaN and large magnitudes alike, and `vdot` warns of no overflow."""
    return type(column) is np.ndarray and not np.vdot(column, column) <= LARGEST * LARGEST


def _too_large(field: str) -> BadRow:
    return BadRow(field, f"is too large: beyond ±{LARGEST:g} its square would overflow")


def with_size(layout: Layout, size: int) -> Layout:
    if layout.size not in (None, size):
        sent, taken = (f"a vector of length {each}" if each else "a number" for each in (size, layout.size))
        raise BadRow("value", f"is {sent}, but this estimator takes {taken}")
    return Layout(size, layout.width, layout.features)


def _with_width(layout: Layout, width: int) -> Layout:
    if layout.width not in (None, width):
        raise BadRow("x", f"has length {width}, but this estimator takes {layout.width} features")
    return Layout(layout.size, width, layout.features)


def _is_positional(layout: Layout) -> bool:
    return layout.features is None and layout.width is not None


def _with_names(layout: Layout, names: tuple[str, ...]) -> Layout:
    if layout.features is not None:
        return layout
    if layout.width is not None:
        raise BadRow("x", "is given by name, but this estimator's features have none; send an array")
    if not names or not all(isinstance(name, str) and 0 < len(name) <= 200 and name.isprintable() for name in names):
        raise BadRow("x", "needs at least one feature, each named by 1 to 200 printable characters")
    return Layout(layout.size, len(names), names)
