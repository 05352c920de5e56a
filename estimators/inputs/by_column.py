"""Reading whole columns through NumPy. At anything unusual it gives up, and the rows are read one at a time."""

from operator import itemgetter
from typing import Any

import numpy as np

from estimators.inputs.by_row import WEIGHT, RowReader, too_large
from estimators.inputs.fields import TIME, Number
from estimators.inputs.layouts import is_positional, with_names, with_size, with_width
from estimators.inputs.observations import Observations, Reading
from estimators.inputs.rows import Column, ColumnSet, Rows
from estimators.inputs.times import read_time
from estimators.numeric import LARGEST, Array
from estimators.pacing import paced, types_of
from estimators.state import Layout


def read_columns(reader: RowReader, layout: Layout, rows: Rows, now: float) -> tuple[Reading, Any] | None:
    """The reading, and each row's time as sent. None, or `BadRow`, where the rows must be read one by one."""
    kind, count = reader.kind, len(rows)
    values = kind.value.read_column(rows.value)
    if values is None or (reader.cumulative and values.ndim > 1):
        return None
    observations = Observations(range(count), values, None, None, now)
    if reader.extra is not None:
        layout, observations.extras = _read_extras(reader, layout, rows)
        if observations.extras is None:
            return None
    if rows.weight is not None:
        if (weights := _filled(WEIGHT, rows.weight, 1.0, count)) is None:
            return None
        reader.check_weights(weights.min(), weights.max())
        observations.weights = weights
    if rows.time is not None:
        if (times := _filled(TIME, rows.time, now, count)) is None:
            return None
        read_time(times.min(), now)
        read_time(times.max(), now)
        observations.times = times
    sent = observations.times
    size = values.shape[1] if kind.value.numeric and values.ndim == 2 else 0
    reading = Reading(layout if size == layout.size else with_size(layout, size), observations)
    if reader.bounded or _has_gaps_or_giants(values) or _has_gaps_or_giants(observations.extras):
        _leave_out(reader, reading)
        if not len(reading.observations):
            return None
    reader.check(reading.observations.values, reading.observations.extras)
    return reading, sent


def _read_extras(reader: RowReader, layout: Layout, rows: Rows) -> tuple[Layout, Array | None]:
    field, column = reader.extra, reader.extra_column(rows)
    if isinstance(field, Number):
        numbers = _filled(field, column, np.nan if field.default is None else field.default, len(rows))
        return layout, None if numbers is None or (field.default is None and np.isnan(numbers).any()) else numbers
    if field is None or column is None:
        return layout, None
    if isinstance(column, list) and types_of(column) == {dict} and len(set(map(len, paced(column)))) == 1:
        layout = with_names(layout, tuple(column[0]))
        names = layout.features or ()
        field.in_order(column[0], names)
        try:
            column = list(map(itemgetter(*names), paced(column)))
        except KeyError:
            return layout, None
    elif isinstance(column, ColumnSet) and not is_positional(layout):
        layout = with_names(layout, column.names)
        names = layout.features or ()
        column = ColumnSet(names, field.in_order(dict(zip(column.names, column.columns, strict=True)), names))
    features = field.read_column(column)
    return (layout, None) if features is None else (with_width(layout, features.shape[1]), features)


def _leave_out(reader: RowReader, reading: Reading) -> None:
    """Drops the rows with gaps or outside `valid`, as `read_row` would."""
    observations = reading.observations
    count = len(observations)
    if reader.clips and not np.isinf(observations.values).any():
        observations.values = np.clip(observations.values, reader.low, reader.high)
    values = observations.values.reshape(count, -1) if reader.kind.value.numeric else np.zeros((count, 1))
    extras = np.zeros((count, 1)) if observations.extras is None else observations.extras.reshape(count, -1)
    gap = np.isnan(values).any(axis=1)
    outside = ~gap & ((values < reader.low) | (values > reader.high)).any(axis=1)
    kept = np.flatnonzero(~(gap | outside | np.isnan(extras).any(axis=1)))
    if np.isinf(values).any() or (abs(values[kept]) > LARGEST).any() or (abs(extras) > LARGEST).any():
        raise too_large("value")
    reading.out_of_range = int(outside.sum())
    reading.missing = count - len(kept) - reading.out_of_range
    reading.observations = observations[kept]


def _filled(field: Number, column: Column | None, default: float, count: int) -> Array | None:
    if column is None:
        return np.full(count, default)
    numbers = field.read_column(column)
    return None if numbers is None else np.where(np.isnan(numbers), default, numbers)


def _has_gaps_or_giants(column: Any) -> bool:
    """Whether it may hold NaN or huge numbers. One pass finds both, and `vdot` warns of no overflow."""
    return type(column) is np.ndarray and not np.vdot(column, column) <= LARGEST * LARGEST
