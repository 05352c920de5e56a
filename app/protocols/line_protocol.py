"""InfluxDB's line protocol: https://docs.influxdata.com/influxdb/v2/reference/syntax/line-protocol/."""

import re
from functools import partial

from app.errors import BadInput
from app.ingest.limits import MAX_ROWS, check_limit
from app.pacing import occurrences
from app.protocols.points import Points
from app.protocols.series import InvalidSeries, Series, SeriesCache, distinct_labels, make_series, role_by_suffix

_NANOSECONDS = {
    **dict.fromkeys(("", "n", "ns", "nanosecond"), 1),
    **dict.fromkeys(("u", "us", "µ", "µs", "microsecond"), 10**3),
    **dict.fromkeys(("ms", "millisecond"), 10**6),
    **dict.fromkeys(("s", "second"), 10**9),
    "m": 60 * 10**9,
    "h": 3600 * 10**9,
    "auto": 0,
}
_KEY = rb"(?:[^ ,=\\\n]++|\\[ ,=]?+)++"
_NUMBER = rb"-?\d++(?=i)|\d++(?=u)|-?(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?\d++)?+(?![iu])"
_BOOLEAN = rb"true|True|TRUE|false|False|FALSE|[tTfF]"
_TEXT = rb'"(?:[^"\\\n]++|\\.)*+"'
_TEXT_OF_SEVERAL_LINES = rb'"(?:[^"\\]++|\\[\s\S])*+"'
_MAX_UNCLOSED_TEXTS = 100
_LONGEST_TEXT = 2**20


def _line_pattern(text: bytes) -> re.Pattern[bytes]:
    """A line's pattern. It captures the measurement with its tags, the first field in three, the others, the time."""
    others = rb"(?:,%b=(?:(?:%b)[iu]?|%b|%b))*+" % (_KEY, _NUMBER, _BOOLEAN, text)
    head = rb"[ \t]*+(?!#)((?:[^ \\\n]++|\\ ?+)++) ++"
    return re.compile(rb"%b%b(%b)(?: ++(-?\d{1,19}+))?+[ \t\r]*+(?:\n|\Z)" % (head, _field_pattern(text), others))


def _field_pattern(text: bytes) -> bytes:
    """A field's pattern. Its groups are the key, and the value as a number or as a boolean. A text has neither."""
    return rb"(%b)=(?:(%b)[iu]?|(%b)|%b)" % (_KEY, _NUMBER, _BOOLEAN, text)


_LINE, _SEVERAL_LINES = _line_pattern(_TEXT), _line_pattern(_TEXT_OF_SEVERAL_LINES)
_FIELD = re.compile(b"," + _field_pattern(_TEXT_OF_SEVERAL_LINES))
_MEASUREMENT = re.compile(rb"(?:[^ ,\\\n]++|\\[ ,]?+)*+")
_TAG = re.compile(rb",(%b)=(%b)" % (_KEY, _KEY))
_TAGS = re.compile(rb"(?:,%b=%b)*+" % (_KEY, _KEY))
_unescape_measurement = partial(re.compile(r"\\([ ,])").sub, r"\1")
_unescape = partial(re.compile(r"\\([ ,=])").sub, r"\1")
_cache = SeriesCache()


def decode(body: bytes, precision: str, now: float) -> Points:
    if precision not in _NANOSECONDS:
        raise BadInput(f"precision: {precision[:20]!r} is not one of ns, us, ms, s, m and h")
    check_limit(occurrences(body, b"\n"), MAX_ROWS, "lines")
    check_limit(occurrences(body, b"="), 4 * MAX_ROWS, "fields and tags")
    points, unit = Points(), _NANOSECONDS[precision]
    timed, untimed = points.new_samples(by_time=True, is_guessed=True), points.new_samples(is_guessed=True)
    known, read_line = _cache.get, _LINE.match
    position, unclosed = 3 * body.startswith(b"\xef\xbb\xbf"), 0
    while position < len(body):
        line = read_line(body, position)
        if line is None:
            end = body.find(b"\n", position) + 1 or len(body)
            text = body[position:end].strip()
            # Telegraf leaves line breaks in texts. Looking for where one ends is costly, so failures are limited.
            if b'="' in text and unclosed < _MAX_UNCLOSED_TEXTS:
                line = _SEVERAL_LINES.match(body, position, body.find(b"\n", end + _LONGEST_TEXT) + 1 or len(body))
                unclosed += line is None
            if line is None:
                if text and not text.startswith(b"#"):
                    measurement = re.split(rb"[ ,]", text[:200])[0].decode(errors="replace")
                    points.malformed(measurement, "it is not line protocol", text[:200].decode(errors="replace"))
                position = end
                continue
        position = line.end()
        head, field, number, boolean, others, stamp = line.groups()
        if stamp is None:
            samples, time = untimed, now
        else:
            samples, time = timed, int(stamp) * (unit or _guess_unit(stamp)) / 10**9
        fields = [(field, number, boolean)]
        if others:
            check_limit(others.count(b","), MAX_ROWS // 20, "fields in one line")
            fields += _FIELD.findall(others)
            points.share_labels(len(head), len(fields))
        for field, number, boolean in fields:
            series = known(key := head + b"\n" + field) or points.name(_cache, key, _series, head, field)
            if number or boolean:
                samples.series.append(series)
                samples.values.append(float(number or boolean[0] in b"tT"))
                samples.times.append(time)
            else:
                points.drops.add(series, "text fields are not taken")
    points.check_size()
    return points


def _guess_unit(stamp: bytes) -> int:
    """As InfluxDB 3 does: the largest unit in which the time is before the year 2128."""
    return next((unit for unit in (10**9, 10**6, 10**3) if abs(int(stamp)) * unit < 5 * 10**18), 1)


def _series(head: bytes, field: bytes) -> Series:
    measurement = _MEASUREMENT.findall(head)[0]
    metric = f"{_unescape_measurement(measurement.decode())}.{_unescape(field.decode())}"
    if not measurement:
        raise InvalidSeries(metric, "it has no measurement")
    if not _TAGS.fullmatch(head, len(measurement)):
        raise InvalidSeries(metric, "a tag is not written as key=value")
    pairs = ((_unescape(key.decode()), _unescape(text.decode())) for key, text in _TAG.findall(head, len(measurement)))
    return make_series(metric, distinct_labels(metric, pairs), role_by_suffix(metric))
