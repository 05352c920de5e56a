"""One date or time as people and programs spell it, and the order of day, month and year that a column shows."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from itertools import pairwise
from statistics import median

from app.errors import BadInput
from app.ingest.options import DateOrder

YEAR_LAST = r"^(?P<date>\d{1,2}[-/.] ?\d{1,2}[-/.] ?(?:\d{4}|\d\d))(?:\D|$)"
"""The dates that need a `DateOrder`, in syntax that both Python and Arrow take."""
_year_last = re.compile(YEAR_LAST, re.ASCII).match
_clock = re.compile(
    r"(?:,? (?:at )?|[T:_])(\d{1,2}):(\d\d)(?::(\d\d)([.,]\d+)?)?(?: ?([AP])\.?M\.?)?"
    r" ?(Z|UTC|GMT)? ?([-+]\d\d(?::?\d\d)?)?(?: UTC)?$",
    re.ASCII | re.IGNORECASE,
).search
_WEEKDAY_OR_ORDINAL = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b", re.IGNORECASE)
_NAMED_MONTH = [
    f"{day_and_month} {year}" for year in ("%Y", "%y") for day_and_month in ("%d %b", "%b %d", "%d %B", "%B %d")
] + ["%Y %b %d", "%b %Y", "%B %Y"]
_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
_LONGEST = 64
_REMEDY = "set date_order=dmy (day first), mdy (month first) or ymd (year first)"


def parse_datetime(text: str, order: DateOrder | None) -> datetime:
    """Parses a date and its clock, or raises ValueError. The result is naive unless the text states an offset."""
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        if len(text) > _LONGEST:
            raise
    text = " ".join(text.split())
    clock = _clock(text)
    if clock is None:
        return datetime.combine(_parse_date(text, order), time())
    hour, minute, second, fraction, half, utc, offset = clock.groups("")
    hours, day = int(hour), _parse_date(text[: clock.start()], order)
    if half:
        if hours > 12:
            raise ValueError(text)
        hours = hours % 12 + 12 * (half in "Pp")
    elif hours == 24 and minute == "00" and day < date.max:  # Loggers end a day so.
        hours, day = 0, day + timedelta(1)
    of_day = time.fromisoformat(f"{hours:02}:{minute}:{second or '00'}{fraction}{offset or (utc and 'Z')}")
    return datetime.combine(day, of_day)


def settle_order(dates: Iterable[str], first_cells: list[str], now: float) -> DateOrder | None:
    """The one order in which all the dates make sense, or None if it makes no difference. Otherwise raises BadInput."""
    this_year = datetime.fromtimestamp(now + 86_400, UTC).year
    orders, telling = set(_ORDERS), ""
    readings = []
    for text in dict.fromkeys(found["date"] for text in dates if (found := _year_last(text))):
        possible = {order: day for order in _ORDERS if (day := _in_order(text, order))}
        if not text[-4:].isdigit():
            possible = {order: day for order, day in possible.items() if day.year <= this_year} or possible
        if not possible:
            continue
        if orders.isdisjoint(possible):
            raise BadInput(f"the dates {telling!r} and {text!r} are not in one order: {_REMEDY}")
        if not orders <= possible.keys():
            orders, telling = orders & possible.keys(), text
        readings.append((text, possible))
    doubtful = next((text for text, days in readings if len({days[order] for order in orders}) > 1), "")
    if doubtful:
        orders = {order for order in orders if _runs_through_midnight(first_cells, order)}
        if len(orders) != 1:
            raise BadInput(f"the date {doubtful!r} is ambiguous, and no other shows the order of its parts: {_REMEDY}")
    return orders.pop() if len(orders) == 1 else None


def _runs_through_midnight(cells: list[str], order: DateOrder) -> bool:
    """Whether the readings keep their pace from one day into the next, under this order."""
    moments = []
    for cell in dict.fromkeys(cells):
        with suppress(ValueError):
            moments.append(parse_datetime(cell, order).replace(tzinfo=None))
    steps = [(abs(later - earlier), earlier.date() != later.date()) for earlier, later in pairwise(moments)]
    within = [step.total_seconds() for step, is_overnight in steps if not is_overnight]
    overnight = [step.total_seconds() for step, is_overnight in steps if is_overnight]
    return bool(within and overnight) and median(overnight) <= 2 * median(within)


def _in_order(text: str, order: DateOrder) -> date | None:
    parts = dict(zip(order, re.findall(r"\d+", text), strict=True))
    year = int(parts["y"])
    if len(parts["y"]) == 2:
        year += 1900 if year > 68 else 2000
    try:
        return date(year, int(parts["m"]), int(parts["d"])) if len(parts["y"]) > 1 and len(parts["d"]) < 3 else None
    except ValueError:
        return None


@lru_cache(maxsize=4096)
def _parse_date(text: str, order: DateOrder | None) -> date:
    words = " ".join(re.split(r"[-/., ]+", _WEEKDAY_OR_ORDINAL.sub("", text))).strip()
    if (found := _year_last(text)) and words.count(" ") == 2 and not re.search("[A-Za-z]", words):
        days = (_in_order(found["date"], each) for each in ([order] if order else _ORDERS))
        if day := next(filter(None, days), None):
            return day
        raise ValueError(text)
    is_year_first = re.fullmatch(r"\d{4} \d\d?( \d\d?)?", words)
    for form in ["%Y %m %d", "%Y %m"] if is_year_first else _NAMED_MONTH:
        with suppress(ValueError):
            return datetime.strptime(words, form).date()
    raise ValueError(text)
