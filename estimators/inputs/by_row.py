"""Reading rows one at a time. This way takes any input, and says what is wrong with a row."""

import math
from collections.abc import Set
from itertools import repeat
from typing import Any, ClassVar, Protocol

import numpy as np

from estimators.errors import BadRow, BadSpecification
from estimators.inputs.fields import TIME, Features, Field, Number, Vector
from estimators.inputs.layouts import is_positional, with_names, with_size, with_width
from estimators.inputs.observations import LeftOut, Observations, Reading
from estimators.inputs.rows import Column, ColumnSet, Rows
from estimators.inputs.times import read_time
from estimators.numeric import LARGEST, everywhere
from estimators.specification import Valid
from estimators.state import Layout

MAX_WEIGHT = 1e18
WEIGHT = Number("weight")


class Readable(Protocol):
    """What a reader needs to know of a kind."""

    name: ClassVar[str]
    value: Field
    extra: Number | Features | None

    @property
    def capabilities(self) -> Set[str]: ...

    def check(self, value: Any, extra: Any) -> None: ...


class RowReader:
    """Checks rows against a kind's fields and an estimator's settings."""

    def __init__(self, kind: Readable, valid: Valid | None = None, cumulative: bool = False) -> None:
        if valid and not kind.value.numeric:
            raise BadSpecification(f"valid: bounds apply to numbers, and {kind.name} takes labels")
        self.kind, self.cumulative, self.check = kind, cumulative, kind.check
        self.extra = None if kind.extra is TIME else kind.extra
        """The field beside `value` that rows are read for."""
        self.bounded, self.clips = valid is not None, bool(valid and valid.clip)
        self.low = -math.inf if valid is None or valid.min is None else valid.min
        self.high = math.inf if valid is None or valid.max is None else valid.max
        if cumulative:
            self._expect_totals()

    def _expect_totals(self) -> None:
        kind, name = self.kind, self.extra and self.extra.name
        if not kind.value.numeric or (isinstance(kind.value, Vector) and not kind.value.or_number):
            raise BadSpecification(f"cumulative: a running total is a number, which {kind.name} does not take")
        if name == "unit":
            raise BadSpecification(f"cumulative: {kind.name} takes each event's own amount, not a running total")
        if name in ("trials", "exposure"):
            self.extra = Number("trials") if name == "trials" else None

        def check(value: Any, extra: Any) -> None:
            if not everywhere(value >= 0):
                raise BadRow("value", "is below 0, which a running total cannot be")
            if name == "trials" and extra is None:
                raise BadRow("trials", "is not given; with `cumulative` it is the running total of trials")
            if name in ("trials", "exposure"):
                kind.check(value, 1.0 if extra is None else extra)

        self.check = check

    def read_row(self, layout: Layout, value: Any, extra: Any, weight: Any) -> tuple[Layout, Any, Any, float] | LeftOut:
        kind = self.kind
        value = kind.value.read(value)
        if value is None:
            return LeftOut.MISSING
        size = 0
        if kind.value.numeric:
            size, least, most = (0, value, value) if type(value) is float else (len(value), value.min(), value.max())
            if least < self.low or most > self.high:
                if not self.clips:
                    return LeftOut.OUT_OF_RANGE
                value = self._clipped(value)
                least, most = max(least, self.low), min(most, self.high)
            if least < -LARGEST or most > LARGEST:
                raise too_large("value")
        if size != layout.size:
            if size and self.cumulative:
                raise BadRow("value", "is a vector, and a running total is a number")
            layout = with_size(layout, size)
        if self.extra is not None:
            layout, extra = self.read_extra(layout, extra, self.extra)
            if extra is LeftOut.MISSING:
                return LeftOut.MISSING
        self.check(value, extra)
        return layout, value, extra, 1.0 if weight is None else self._read_weight(weight)

    def _clipped(self, value: Any) -> Any:
        return min(max(value, self.low), self.high) if type(value) is float else np.clip(value, self.low, self.high)

    def read_extra(self, layout: Layout, cell: Any, field: Any = None) -> tuple[Layout, Any]:
        """The row's `x`, `trials` or `exposure`, or MISSING for a gap in its features."""
        field = field or self.kind.extra
        if isinstance(field, Number):
            number = None if cell is None else field.read(cell)
            if number is not None and abs(number) > LARGEST:
                raise too_large(field.name)
            return layout, field.default if number is None else number
        assert field is not None
        if isinstance(cell, dict):
            layout = with_names(layout, tuple(cell))
            cell = field.in_order(cell, layout.features or ())
        features = field.read(cell)
        if features is None:
            return layout, LeftOut.MISSING
        if abs(features).max() > LARGEST:
            raise too_large("x")
        return with_width(layout, len(features)), features

    def _read_weight(self, cell: Any) -> float:
        weight = WEIGHT.read(cell)
        if weight is None:
            return 1.0
        self.check_weights(weight, weight)
        return weight

    def check_weights(self, least: float, most: float) -> None:
        if not 0 <= least <= most <= MAX_WEIGHT:
            raise BadRow("weight", f"{least:g} is not from 0 to {MAX_WEIGHT:g}")
        if not least == most == 1 and "weights" not in self.kind.capabilities:
            raise BadRow("weight", f"{self.kind.name} takes no weights: each row counts once")

    def extra_column(self, rows: Rows) -> Column | None:
        return None if self.extra is None else getattr(rows, self.extra.name)

    def read_rows(self, layout: Layout, rows: Rows, now: float, skip_bad: bool) -> tuple[Reading, list[float]]:
        """The reading, and each row's time as sent, with `now` for one that is blank or bad."""
        field, column = self.extra, self.extra_column(rows)
        extras: Any = repeat(None) if field is None or column is None else field.cells(column)
        if isinstance(field, Features) and isinstance(column, ColumnSet) and not is_positional(layout):
            extras = [dict(zip(column.names, cell, strict=True)) for cell in extras]
        cells = zip(
            self.kind.value.cells(rows.value),
            extras,
            repeat(None) if rows.weight is None else WEIGHT.cells(rows.weight),
            repeat(None) if rows.time is None else TIME.cells(rows.time),
            repeat(None) if rows.replaces is None else self.kind.value.cells(rows.replaces),
            strict=False,
        )
        lacks_features = column is None and isinstance(field, Features)
        good, left_out, rejected, times = [], [], [], [now] * len(rows)
        for position, (value, extra, weight, time, replaces) in enumerate(cells):
            try:
                if lacks_features:
                    raise BadRow("x", f"is not given, and {self.kind.name} needs features")
                times[position] = time = now if time is None else read_time(time, now)
                if replaces is not None and (replaces := self._read_replaced(replaces)) is not None:
                    row = self._read_correction(layout, value, extra, weight, replaces)
                    replaces = self._clipped(replaces) if self.clips else replaces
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
        return Reading(layout, observations, missing, len(left_out) - missing, rejected), times

    def _read_replaced(self, cell: Any) -> Any:
        try:
            return self.kind.value.read(cell)
        except BadRow as bad:
            raise BadRow("replaces", bad.reason) from None

    def _read_correction(
        self, layout: Layout, value: Any, extra: Any, weight: Any, replaced: Any
    ) -> tuple[Layout, Any, Any, float] | LeftOut:
        if "retract" not in self.kind.capabilities:
            raise BadRow("replaces", f"{self.kind.name} cannot take a row back")
        if self.cumulative:
            raise BadRow("replaces", "a running total cannot be taken back; send a later one")
        try:
            # The old value may be from before `valid` was set, which is just when people want it out.
            old = (self if self.clips else RowReader(self.kind)).read_row(layout, replaced, extra, weight)
        except BadRow as bad:
            raise BadRow("replaces" if bad.field == "value" else bad.field, bad.reason) from None
        if isinstance(old, LeftOut):
            return old
        if self.kind.value.read(value) is None:
            return old[0], None, old[2], old[3]
        return self.read_row(old[0], value, extra, weight)


def too_large(field: str) -> BadRow:
    return BadRow(field, f"is too large: beyond ±{LARGEST:g} its square would overflow")
