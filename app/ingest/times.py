"""A column of times as Unix seconds."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.errors import BadInput
from app.ingest.dates import YEAR_LAST, parse_datetime, settle_order
from app.ingest.limits import MAX_SECONDS_AHEAD
from app.ingest.messages import show
from app.ingest.options import DateOrder, ReadOptions, TimeUnit
from app.ingest.table import Cells, Table, as_list
from estimators.inputs.rows import GAPS
from estimators.pacing import types_of

Floats = NDArray[np.float64]

_PER_SECOND = {None: 1, "s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_EPOCH = datetime(1970, 1, 1)
_YEAR_ONE = (datetime.min - _EPOCH).total_seconds()
_YEAR_9000 = (datetime(9000, 1, 1) - _EPOCH).total_seconds()
_EXCEL_1970, _EXCEL_1990, _EXCEL_2050 = 25_569, 32_874, 54_789
_is_numeral = re.compile(r"[-+]?\d+(\.\d*)?([eE][-+]?\d+)?", re.ASCII).fullmatch
_is_compact_date = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])").fullmatch
_is_long_numeral = re.compile(r"[1-9]\d{8,}(\.\d+)?", re.ASCII).fullmatch
_WORTH_ARROW = 500


def read_times(cells: Cells, table: Table, options: ReadOptions, now: float) -> Floats:
    """Whole columns are converted at once where they can be; what that leaves open or wrong is judged cell by cell."""
    if not (options.time_unit or time_unit_of(cells, options)) and _are_compact_dates(cells):
        cells = [cell and f"{cell} 00:00" for cell in as_list(cells)]
    seconds = _convert_in_bulk(cells, options)
    open_rows = np.flatnonzero(~((seconds >= _YEAR_ONE) & (seconds <= now + MAX_SECONDS_AHEAD))).tolist()
    if open_rows:
        order = options.date_order or date_order_of(cells)
        items = as_list(cells)
        for row in open_rows:
            try:
                seconds[row] = read_time(items[row], options, now, order)
            except ValueError as error:
                table.reject(row, "time", str(error))
    return seconds


def read_time(cell: Any, options: ReadOptions, now: float, order: DateOrder | None) -> float:
    """One time. Raises ValueError with the reason if it cannot be used."""
    if type(cell) is str:
        cell = cell.strip()
        if cell.lower() in GAPS:
            return now
        is_unix = cell[4:5] != "-" and _is_numeral(cell) is not None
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


def is_self_evident(cell: Any) -> bool:
    """Whether a time means the same whatever other times stand beside it."""
    if type(cell) is str:
        return (cell[4:5] == "-" and cell[:4].isdigit()) or _is_long_numeral(cell) is not None
    return type(cell) is not int or not 19_000_000 < cell < 21_000_000


def starts_with_iso(cells: Cells) -> bool:
    return is_self_evident(_first(cells))


def date_order_of(cells: Cells) -> DateOrder | None:
    if isinstance(cells, list):
        return settle_order(cell.strip() for cell in cells if type(cell) is str)
    return settle_order(cells.extract(YEAR_LAST))


def time_unit_of(cells: Cells, options: ReadOptions) -> TimeUnit | None:
    """Seconds, if the column starts with a number. Refuses numbers that are likelier dates than moments of 1970."""
    first = _first(cells)
    if not _is_numeral(first.replace(",", ".")):
        return None
    if _are_compact_dates(cells):
        if options.date_order == "ymd":
            return None
        raise BadInput(f"the time {first} is ambiguous: set date_order=ymd for a date, or time_unit=s for a Unix time")
    if not isinstance(cells, list):
        days = cells.floats()
        if not ((days < _EXCEL_1990) | (days > _EXCEL_2050)).any():
            raise BadInput(
                f"the time {first} is ambiguous: set time_unit=excel for a spreadsheet's date, or time_unit=s"
            )
    return "s"


def _first(cells: Cells) -> str:
    if isinstance(cells, list):
        return next((str(cell) for cell in cells if type(cell) in (str, int, float)), "")
    return cells.first()


def _are_compact_dates(cells: Cells) -> bool:
    if not _is_compact_date(_first(cells)):
        return False
    return all(_is_compact_date(str(cell)) for cell in as_list(cells) if cell is not None)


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
    if before != after:
        what = "came twice" if before > after else "was skipped"
        raise ValueError(f"{show(text)} {what} in {zone} when the clocks changed: write it with its UTC offset")
    return (moment - _EPOCH).total_seconds() - before


def _offset(zone: tzinfo, wall: datetime) -> float:
    return (zone.utcoffset(wall) or timedelta()).total_seconds()


def _convert_in_bulk(cells: Cells, options: ReadOptions) -> Floats:
    """Seconds, with NaN where a cell needs a closer look."""
    unsettled = np.full(len(cells), np.nan)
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
    if _is_numeral(cells.first().replace(",", ".")):
        return _from_numbers(cells.floats(), options)
    if found := cells.iso_seconds():
        seconds, is_local = found
        return _from_local(seconds, options.zone) if is_local else seconds
    # A long column has few distinct dates, and its clock times are mostly ISO 8601 on their own.
    order = options.date_order or date_order_of(cells)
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
    return np.nan if moment.tzinfo or _is_numeral(text) else (moment - _EPOCH).total_seconds()


def _from_numbers(numbers: Floats, options: ReadOptions) -> Floats:
    if options.time_unit != "excel":
        return numbers / _PER_SECOND[options.time_unit]
    # Days hold a time to within a microsecond only, so 10:00 would come out as 09:59:59.999999.
    return _from_local(((numbers.clip(-1e9, 1e9) - _EXCEL_1970) * 86_400).round(3), options.zone)


def _from_local(wall: Floats, zone: tzinfo) -> Floats:
    """Looks the offset up once for each hour; hours in which it changes are left as NaN."""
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
