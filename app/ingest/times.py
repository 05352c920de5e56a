"""A column of times as Unix seconds."""

from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from app.ingest.clock_changes import settle_repeated
from app.ingest.dates import parse_datetime
from app.ingest.limits import MAX_SECONDS_AHEAD
from app.ingest.messages import show
from app.ingest.options import DateOrder, ReadOptions
from app.ingest.table import Cells, Table, as_list
from app.ingest.time_format import first_cell, is_numeral, order_of, settle_format, spell_out, states_offset
from estimators.inputs.rows import GAPS, Indices
from estimators.inputs.times import without_blanks
from estimators.pacing import types_of

Floats = NDArray[np.float64]

_PER_SECOND = {None: 1, "s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9, "min": 1 / 60, "h": 1 / 3600, "d": 1 / 86400}
_EPOCH = datetime(1970, 1, 1)
_YEAR_ONE = (datetime.min - _EPOCH).total_seconds()
_YEAR_9000 = (datetime(9000, 1, 1) - _EPOCH).total_seconds()
_EXCEL_1970 = 25_569
_WORTH_ARROW = 500


class _CameTwice(ValueError):
    """A local time in the hour that autumn's change repeats."""

    def __init__(self, reason: str, earlier: float, later: float) -> None:
        super().__init__(reason)
        self.readings = earlier, later


def read_times(
    columns: dict[str, Cells], table: Table, options: ReadOptions, now: float, series: ArrayLike | None = None
) -> Floats:
    """Reads a time column, or a date column and a clock column. Bad rows are rejected, and a gap is `now`.

    Whole columns are converted at once where they can be; what that leaves open or wrong is judged cell by cell.
    `series` tells apart the rows of different estimators.
    """
    cells = next(iter(columns.values()))
    if len(columns) > 1:
        rows = zip(*map(as_list, columns.values()), strict=True)
        cells = [" ".join(str(cell) for cell in row if cell is not None) for row in rows]
    shown = settle_format(cells, " ".join(map(table.heading, columns)), table, options, now)
    table.settled |= shown
    if shown and shown != {"time_unit": "s"}:
        options = options.but(**shown)
    if options.date_order == "ymd" and not (options.time_unit or shown.get("time_unit")):
        cells = list(map(spell_out, as_list(cells))) if is_numeral(first_cell(cells)) else cells
    seconds = _convert_in_bulk(cells, options, now)
    is_open = ~((seconds >= _YEAR_ONE) & (seconds <= now + MAX_SECONDS_AHEAD))
    if not is_open.any():
        return seconds
    order, items = options.date_order or order_of(cells, now), as_list(cells)
    seconds = np.where(is_open, np.nan, seconds)
    if not options.timezone and not isinstance(cells, list | np.ndarray):
        _reject_unzoned(items, table)
    repeated = {}
    for row in np.flatnonzero(is_open).tolist():
        try:
            seconds[row] = read_time(items[row], options, now, order)
        except _CameTwice as error:
            repeated[row] = str(error), error.readings
        except ValueError as error:
            table.reject(row, "time", str(error))
    if repeated:
        settle_repeated(seconds, {row: readings for row, (_, readings) in repeated.items()}, series)
        for row, (reason, _) in repeated.items():
            if not seconds[row] <= now + MAX_SECONDS_AHEAD:
                table.reject(row, "time", reason)
    if series is not None and not isinstance(cells, list | np.ndarray):
        lone = lone_blanks(seconds == now, series)
        seconds[lone] = without_blanks(np.nan_to_num(seconds, nan=now), now)[lone]
    return seconds


def lone_blanks(is_blank: NDArray[np.bool_], series: ArrayLike) -> Indices:
    """The rows with a blank time whose estimator has no dated row. They take the time of another's row before them."""
    if not is_blank.any():
        return np.empty(0, np.intp)
    names = np.asarray(series, object)
    dated = set(names[~is_blank])
    return np.array([row for row in np.flatnonzero(is_blank) if names[row] not in dated], np.intp)


def _reject_unzoned(texts: list[str | None], table: Table) -> None:
    """Rejects the times with no offset in a file whose others show that it is not in UTC."""
    offsets = {text: found[1] for text in set(texts) if text and (found := states_offset(text))}
    if shown := next((offset for offset in offsets.values() if offset.strip("+-:0ZUTCGM")), None):
        for row, text in enumerate(texts):
            if text and ":" in text and text not in offsets:
                table.reject(row, "time", f"{show(text)} has no offset, but other times have {shown}: set timezone=")


def read_time(cell: Any, options: ReadOptions, now: float, order: DateOrder | None) -> float:
    """Reads one time. Raises ValueError with the reason if it cannot be used."""
    if type(cell) is str:
        cell = cell.strip()
        if cell.lower() in GAPS:
            return now
        is_unix = cell[4:5] != "-" and is_numeral(cell) is not None
        seconds = _read_number(float(cell), options) if is_unix else _read_date(cell, options.zone, order)
    elif cell is None or cell != cell:
        return now
    elif type(cell) in (int, float):
        is_unix = True
        seconds = _read_number(cell, options)
    else:
        raise ValueError(f"{show(cell)} is not a time: write ISO 8601 or a Unix time")
    if seconds > now + MAX_SECONDS_AHEAD:
        remedy = "if it is not in seconds, set time_unit=ms, us or ns" if is_unix else "if it is local, set timezone="
        raise ValueError(f"{show(cell)} is more than five minutes in the future: {remedy}")
    if seconds < _YEAR_ONE:
        raise ValueError(f"{show(cell)} is before the year 1: check it, and time_unit")
    return seconds


def _read_number(number: float, options: ReadOptions) -> float:
    number = max(-1e300, min(number, 1e300))  # JSON's integers have no bound.
    if options.time_unit != "excel":
        return number / _PER_SECOND[options.time_unit]
    wall = round((number - _EXCEL_1970) * 86_400, 3)
    if not _YEAR_ONE <= wall < _YEAR_9000:
        return wall
    return _read_date((_EPOCH + timedelta(seconds=wall)).isoformat(), options.zone, None)


def _read_date(text: str, zone: tzinfo, order: DateOrder | None) -> float:
    try:
        moment = parse_datetime(text, order)
    except ValueError:
        in_order = f" in {order} order" if order else ""
        raise ValueError(
            f"{show(text)} is not a time{in_order}: write ISO 8601, such as 2024-01-31T13:00:00Z, or a Unix time"
        ) from None
    if moment.tzinfo is not None:
        return moment.timestamp()
    if zone is UTC:
        return (moment - _EPOCH).total_seconds()
    before, after = _offset(zone, moment), _offset(zone, moment.replace(fold=1))
    wall = (moment - _EPOCH).total_seconds()
    remedy = f"in {zone} when the clocks changed: write it with its UTC offset"
    if before > after:
        raise _CameTwice(f"{show(text)} came twice {remedy}", wall - before, wall - after)
    if before < after:
        raise ValueError(f"{show(text)} was skipped {remedy}")
    return wall - before


def _offset(zone: tzinfo, wall: datetime) -> float:
    return (zone.utcoffset(wall) or timedelta()).total_seconds()


def _convert_in_bulk(cells: Cells, options: ReadOptions, now: float) -> Floats:
    """Seconds, with NaN where a cell needs a closer look."""
    unsettled = np.full(len(cells), np.nan)
    if isinstance(cells, np.ndarray):
        return unsettled if cells.dtype == bool else _from_numbers(cells.astype(np.float64), options)
    if isinstance(cells, list):
        types = types_of(cells) - {type(None)}
        if types <= {int, float}:
            try:
                return _from_numbers(np.array(cells, np.float64), options)
            except OverflowError:
                return unsettled
        if types != {str} or len(cells) < _WORTH_ARROW:
            return unsettled
        from app.ingest.text_cells import TextCells

        cells = TextCells.of(cells)
    if is_numeral(cells.first().replace(",", ".")):
        return _from_numbers(cells.floats(), options)
    if found := cells.iso_seconds():
        seconds, is_local = found
        return _from_local(seconds, options.zone) if is_local else seconds
    # A long column has few distinct dates, and its clock times are mostly ISO 8601 on their own.
    order = options.date_order or order_of(cells, now)
    (dates, date_of_row), (clocks, clock_of_row) = cells.factorize_halves()
    days = np.array([np.nan if ":" in text else _wall_seconds(text, order) for text in dates])
    of_day = np.array([_wall_seconds(f"1970-01-01 {text}", None) if ":" in text else np.nan for text in clocks])
    of_day[[not text for text in clocks]] = 0
    return _from_local(days[date_of_row] + of_day[clock_of_row], options.zone)


def _wall_seconds(text: str, order: DateOrder | None) -> float:
    try:
        moment = parse_datetime(text, order)
    except ValueError:
        return np.nan
    return np.nan if moment.tzinfo or is_numeral(text) else (moment - _EPOCH).total_seconds()


def _from_numbers(numbers: Floats, options: ReadOptions) -> Floats:
    if options.time_unit != "excel":
        return numbers / _PER_SECOND[options.time_unit]
    # Days hold a time to within a microsecond only, so 10:00 would come out as 09:59:59.999999.
    return _from_local(((numbers.clip(-1e9, 1e9) - _EXCEL_1970) * 86_400).round(3), options.zone)


def _from_local(wall: Floats, zone: tzinfo) -> Floats:
    """Local seconds as Unix seconds. The offset is looked up once an hour, and hours in which it changes are NaN."""
    if zone is UTC:
        return wall
    hours, hour_of_row = np.unique(wall // 3600, return_inverse=True)
    offsets = np.full(len(hours), np.nan)
    for index, hour in enumerate(hours.tolist()):
        if _YEAR_ONE <= hour * 3600 < _YEAR_9000:
            start = _EPOCH + timedelta(hours=hour)
            offset = _offset(zone, start)
            if offset == _offset(zone, start.replace(minute=59, second=59, fold=1)):
                offsets[index] = offset
    seconds: Floats = wall - offsets[hour_of_row]
    return seconds
