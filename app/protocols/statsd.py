"""statsd and DogStatsD: https://github.com/statsd/statsd/blob/master/docs/metric_types.md.

DogStatsD's additions are at https://docs.datadoghq.com/developers/dogstatsd/datagram_shell/.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, TypeAlias

from msgspec import Struct

from app.protocols.points import Accumulation, Points
from app.protocols.series import Role, Series, SeriesCache, make_series
from estimators.numeric import LARGEST

SignedGauges: TypeAlias = Literal["auto", "add", "set"]

_NUMBER = rb"[-+]?(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?\d++)?+"
_LINE = re.compile(rb"([^:|]++):(%b)((?::%b)*+)\|(c|g|ms|h|d)(\|.*+)?+" % (_NUMBER, _NUMBER))
_PACKED = re.compile(rb"[^:|]{1,1000}+(?::[^:|]++\|\w++(?:\|@[^:|]++)?+){2,}+")
_SET = re.compile(rb"[^:|]++:[^|]*+\|s(?:\|.*+)?+")
_ROLES = {
    b"c": Role.RISES,
    b"g": Role.GAUGE,
    b"ms": Role.DISTRIBUTION,
    b"h": Role.DISTRIBUTION,
    b"d": Role.DISTRIBUTION,
}
_LEAST_RATE = 1e-9
_cache = SeriesCache()


class Options(Struct, frozen=True, gc=False):
    """What follows a line's type."""

    weight: float = 1.0
    tags: bytes = b""
    time: float | None = None
    is_dogstatsd: bool = False


class Datagrams:
    """What a run of datagrams holds. Counters and changes of gauges need what came before, so they are kept apart."""

    def __init__(self, signed_gauges: SignedGauges, flush_seconds: float) -> None:
        self.points = Points()
        self.gauges, self.timers = self.points.new_samples(), self.points.new_samples(weights=[])
        self.changes: set[int] = set()
        """The gauges' rows that are to be added to the reading before."""
        self.counts: defaultdict[Series, float] = defaultdict(float)
        self._signed_gauges, self._flush_seconds = signed_gauges, flush_seconds
        self._options: dict[bytes | None, Options | None] = {None: Options()}

    def add(self, datagram: bytes, time: float) -> None:
        self._add_lines(datagram.splitlines(), time)

    def _add_lines(self, lines: Iterable[bytes], arrival: float) -> None:
        points, gauges, timers, known, read_line = self.points, self.gauges, self.timers, _cache.get, _LINE.fullmatch
        assert timers.weights is not None
        zeroed = None
        for line in lines:
            found = read_line(line)
            if found is None:
                self._add_unusual(line, arrival)
                continue
            metric, number, more, sort, suffix = found.groups()
            options = self._options.get(suffix) or self._options.setdefault(suffix, _read_options(suffix))
            if options is None:
                self._add_unusual(line, arrival)
                continue
            key = b"|".join((sort, metric, options.tags))
            series = known(key) or points.name(_cache, key, _series, metric, options.tags, sort)
            if not series.name or metric.startswith(b"datadog.dogstatsd.client."):
                points.drops.add(series, "a client's figures about itself are not taken")
                continue
            time = options.time or arrival
            for text in (number + more).split(b":") if more else (number,):
                value = float(text)
                if not -LARGEST < value < LARGEST:
                    points.drops.add(series, "the value is too large", is_invalid=True)
                elif sort == b"g":
                    if text[0] in b"+-" and self._is_change(text, options):
                        if zeroed is series:
                            # A statsd client sets a negative value as 0 and a change, and the 0 is no reading.
                            gauges.values[-1], zeroed = value, None
                            continue
                        self.changes.add(len(gauges.series))
                    zeroed = series if text == b"0" else None
                    gauges.series.append(series)
                    gauges.values.append(value)
                    gauges.times.append(time)
                elif sort != b"c":
                    timers.series.append(series)
                    timers.values.append(value)
                    timers.times.append(time)
                    timers.weights.append(options.weight)
                elif options.time is None:
                    self.counts[series] += value * options.weight
                else:
                    rise = Accumulation(series, time - self._flush_seconds, time, value * options.weight)
                    points.accumulations.append(rise)

    def _is_change(self, text: bytes, options: Options) -> bool:
        """statsd adds a signed value to the gauge, and DogStatsD sets it."""
        if self._signed_gauges == "auto":
            return text.startswith(b"+") or not options.is_dogstatsd
        return self._signed_gauges == "add"

    def _add_unusual(self, line: bytes, arrival: float) -> None:
        metric, _, rest = line.partition(b":")
        shown = Series(metric[:200].decode(errors="replace"), "", Role.GAUGE)
        if line.startswith((b"_e{", b"_sc|")):
            self.points.drops.add(Series("", "", Role.GAUGE), "events and service checks are not taken")
        elif _SET.fullmatch(line):
            self.points.drops.add(shown, "sets are not taken")
        elif _PACKED.fullmatch(line):
            self._add_lines([b"%b:%b" % (metric, part) for part in rest.split(b":")], arrival)
        elif line.strip() != line:
            self._add_lines([line.strip()], arrival)
        elif line:
            example = line[:200].decode(errors="replace")
            self.points.drops.add(shown, "it is not a statsd line", example=example, is_invalid=True)


def _read_options(suffix: bytes) -> Options | None:
    """A line's options, or None if they are malformed. Unknown ones are skipped, as DogStatsD asks."""
    rate, tags, time, is_dogstatsd = 1.0, b"", None, False
    try:
        for option in suffix[1:].split(b"|"):
            if option.startswith(b"@"):
                rate = float(option[1:])
                continue
            is_dogstatsd = True
            if option.startswith(b"#"):
                tags = option[1:]
            elif option.startswith(b"T"):
                time = float(int(option[1:20]))
    except ValueError:
        return None
    return Options(1 / rate, tags, time, is_dogstatsd) if _LEAST_RATE <= rate <= 1 else None


def _series(encoded: bytes, tags: bytes, sort: bytes) -> Series:
    metric = encoded.decode().strip()
    values: defaultdict[str, set[str]] = defaultdict(set)
    for tag in filter(None, tags.decode().split(",")):
        key, colon, text = tag.partition(":")
        values[key].add(text if colon else "true")
    # DogStatsD lets a key have several values.
    return make_series(metric, {key: ",".join(sorted(texts)) for key, texts in values.items()}, _ROLES[sort])
