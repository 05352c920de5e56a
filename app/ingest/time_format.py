"""How a column's times are written, as far as the file shows it: their unit, the order of their dates, their zone."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from app.errors import BadInput
from app.ingest.dates import YEAR_LAST, settle_order
from app.ingest.messages import show
from app.ingest.options import ReadOptions, find_zone
from app.ingest.table import Cells, Table, as_list, head

_EXCEL_1990, _EXCEL_2050 = 32_874, 54_789
_CELLS_CONSULTED = 5_000
is_numeral = re.compile(r"[-+]?\d+(\.\d*)?([eE][-+]?\d+)?", re.ASCII).fullmatch
_is_long_numeral = re.compile(r"[1-9]\d{8,}(\.\d+)?", re.ASCII).fullmatch
_compact_date = re.compile(
    r"(1[6-9]\d\d|20\d\d)(?:(0[1-9]|1[0-2])(?:(0[1-9]|[12]\d|3[01])(?:([01]\d|2[0-3])([0-5]\d)([0-5]\d)?)?)?)?"
).fullmatch
_unit_in = re.compile(r"(?:^|[ _(\[])(ms|us|µs|ns)(?:$|[)\]])|(?:milli|micro|nano)s", re.IGNORECASE).search
_UNITS = {"ms": "ms", "us": "us", "µs": "us", "ns": "ns", "millis": "ms", "micros": "us", "nanos": "ns"}
_long_unit_in = re.compile(
    r"[ _(\[](min|h|hr|d)(?:$|[)\]])|(?:^|[ _(\[])(mins|minutes|hrs|hours|days)(?:$|[ _)\]])", re.IGNORECASE
).search
_LONGEST_ELAPSED = 10**7
"""A greater number is a Unix time, whatever its heading says: time_min may be the earliest of several."""
_order_in = re.compile(r"\b([dmytj])\1{1,3}[-/.]?([dm])\2[-/.]?([dyj])\3{1,3}\b", re.IGNORECASE).search
_ZONES = re.compile(r"\b(?:(?:UTC|GMT) ?([-+])(\d\d?)(?::?(\d\d))?|[A-Z][a-z]+/[A-Z][A-Za-z_/]+)\b")
_abbreviation_in = re.compile(
    r"(?<![A-Za-z])(?:[ECMP][SD]?T|AK[SD]T|HST|[CEW]ES?T|MES?Z|[BIJK]ST|A[ECW][SD]T|NZ[SD]T|SGT|HKT|MSK|SAST|BRT)(?![A-Za-z])"
).search
_names_utc = re.compile(r"(?<![a-z])(utc|gmt)(?![a-z])(?! ?[-+]\d)", re.IGNORECASE).search
_names_calendar = re.compile(r"\b(year|yr|jahr|month)", re.IGNORECASE).search
states_offset = re.compile(r":\d\d(?:[.,]\d+)?(?: ?[AP]M)? ?(Z|UTC|GMT|[-+]\d\d:?\d*)").search
_is_short_date = re.compile(r"\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])").fullmatch
_names_zone = re.compile(r"time[ _-]?zone|zeitzone|\btz\b|\btime(stamp)?s\b|^\W*(utc|gmt)", re.IGNORECASE).search
_declared_zone = re.compile(r"(?:time[ _-]?zone|zeitzone)\W+(\w.*)", re.IGNORECASE).search
_is_zone_column = re.compile(r"time[ _-]?zone|zeitzone|tz", re.IGNORECASE).fullmatch
_FORMATS_IN_HEADING = _unit_in, _long_unit_in, _order_in, _ZONES.search, _abbreviation_in, _names_calendar


def settle_format(cells: Cells, heading: str, table: Table, options: ReadOptions, now: float) -> dict[str, Any]:
    """The options that the file settles and the sender has not. Raises BadInput where two readings remain."""
    shown: dict[str, Any] = {}
    first = first_cell(cells)
    stated = _order_in(heading)
    order = "".join(stated.groups()).lower().replace("t", "d").replace("j", "y") if stated else None
    if order in ("dmy", "mdy", "ymd") and not options.date_order:
        shown["date_order"] = order
    order = options.date_order or shown.get("date_order")
    if is_numeral(first.replace(",", ".")):
        if not options.time_unit:
            shown |= _settle_unit(cells, heading, order)
        if (options.time_unit or shown.get("time_unit")) not in (None, "excel"):
            return shown
    elif not order and not is_self_evident(first) and (order := order_of(cells, now)):
        shown["date_order"] = order
    if not options.timezone and not states_offset(first) and (zone := _stated_zone(heading, table)):
        shown["timezone"] = zone
        table.notes.append(f"times that state no offset were read in {zone}, which the file names")
    return shown


@lru_cache(maxsize=256)
def states_format(heading: str) -> bool:
    """Whether a column's heading may say how its times are written."""
    return any(find(heading) for find in _FORMATS_IN_HEADING)


def order_of(cells: Cells, now: float) -> Any:
    texts = [cell.strip() for cell in head(cells, _CELLS_CONSULTED) if type(cell) is str]
    if isinstance(cells, list | np.ndarray):
        return settle_order((cell.strip() for cell in cells if type(cell) is str), texts, now)
    return settle_order(cells.extract(YEAR_LAST), texts, now)


def is_self_evident(cell: Any) -> bool:
    """Whether a time means the same whatever other times stand beside it."""
    if type(cell) is str:
        is_unix = _is_long_numeral(cell) is not None and not _compact_date(cell)
        return is_unix or (cell[4:5] == "-" and cell[:4].isdigit())
    return type(cell) is not int or cell < 16_000_000 or not _compact_date(str(cell))


def spell_out(cell: Any) -> Any:
    """A date such as 20240131 in ISO 8601."""
    if found := _compact_date(str(cell)) or (_is_short_date(str(cell)) and _compact_date(f"20{cell}")):
        year, month, day, hour, minute, second = found.groups()
        return f"{year}-{month or '01'}-{day or '01'}T{hour or '00'}:{minute or '00'}:{second or '00'}"
    return cell


def first_cell(cells: Cells) -> str:
    if isinstance(cells, list | np.ndarray):
        items = cells if isinstance(cells, list) else cells[:100].tolist()
        return next((str(cell) for cell in items if type(cell) in (str, int, float) and cell == cell), "")
    return cells.first()


def _settle_unit(cells: Cells, heading: str, order: str | None) -> dict[str, Any]:
    """Numbers are Unix seconds, unless their heading says otherwise or they are likelier dates than moments of 1970."""
    first, is_text = first_cell(cells), not isinstance(cells, list | np.ndarray)
    if unit := _unit_in(heading):
        return {"time_unit": _UNITS[(unit[1] or unit[0]).lower()]}
    is_calendar = _names_calendar(heading)
    is_date = _compact_date if _compact_date(first) else _is_short_date
    could_be_date = is_date(first) and (len(first) >= 8 or is_calendar or order or (is_text and len(first) == 6))
    if could_be_date and all(is_date(str(cell)) for cell in as_list(cells) if cell is not None):
        if order == "ymd" or is_calendar:
            return {"date_order": "ymd"}
        raise BadInput(f"the time {first} is ambiguous: set date_order=ymd for a date, or time_unit=s for a Unix time")
    if not isinstance(cells, list | np.ndarray):
        days = cells.floats()
        if not ((days < _EXCEL_1990) | (days > _EXCEL_2050)).any():
            raise BadInput(
                f"the time {first} is ambiguous: set time_unit=excel for a spreadsheet's date, or time_unit=s"
            )
    if (unit := _long_unit_in(heading)) and abs(float(first.replace(",", "."))) < _LONGEST_ELAPSED:
        return {"time_unit": {"m": "min", "h": "h", "d": "d"}[(unit[1] or unit[2])[0].lower()]}
    return {"time_unit": "s"}


def _stated_zone(heading: str, table: Table) -> str | None:
    """The zone in the column's heading, as in "Date Time, GMT-05:00", or else above the header or in a column.

    Raises BadInput for one that cannot be looked up. An abbreviation such as EST often stands for summer time too.
    """
    if _names_utc(heading):
        return None
    columns = [table.find(name) for name in list(table.present()) if table.has_header and _is_zone_column(name)]
    listed = " ".join({str(cell) for cells in columns if cells is not None for cell in as_list(cells)})
    above = "\n".join(filter(_names_zone, table.preamble.splitlines()))
    for text in (heading, table.preamble if above else "", listed):
        zones = set()
        for found in _ZONES.finditer(text):
            zone = f"{found[1]}{int(found[2]):02}:{found[3] or '00'}" if found[1] else found[0]
            with suppress(ValueError):
                find_zone(zone)
                zones.add(zone)
        if named := sorted(zone for zone in zones if "/" in zone) or sorted(zones):
            if len(named) > 1:
                raise BadInput(f"the file names the time zones {named[0]} and {named[1]}: choose with timezone=")
            return named[0]
    unknown = _abbreviation_in(f"{heading} {above} {listed}") or _declared_zone(above)
    if unknown and not _names_utc(f"{above} {listed}"):
        name = show(unknown[unknown.lastindex or 0].strip())
        raise BadInput(f"the file's time zone {name} is unclear: set timezone=, such as America/New_York or -05:00")
    return None
