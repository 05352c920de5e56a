"""What every protocol is decoded into."""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec import Struct

from app.ingest.limits import MAX_BAD_ROWS, MAX_NAMES, MAX_ROWS, check_limit
from app.protocols.buckets import Buckets
from app.protocols.series import Role, Series, SeriesCache

_MAX_BYTES_NAMED, _MAX_BYTES_LOOKED_UP = 64 * 2**20, 512 * 2**20
"""Labels that are sent once for many series could otherwise multiply a small body."""
_USUAL_SECONDS = 60.0
"""What a delta with no start is taken to span: OpenTelemetry's default interval."""


class Samples(Struct):
    """Numbers of many series, as columns. Times are Unix seconds."""

    by_time: bool = False
    """Whether a sample that is sent again is known by its series and time."""
    series: list[Series] = []
    values: list[float] = []
    times: list[float] = []
    is_guessed: bool = False
    """Whether the roles of its series come from their suffixes alone."""
    weights: list[float] | None = None
    event_ids: list[str | None] | None = None


class Accumulation(Struct, gc=False):
    """What a counter or a histogram gained from `start` to `time`. A start of 0 is not known."""

    series: Series
    start: float
    time: float
    amount: float | Buckets
    is_cumulative: bool = False
    """Whether it includes the earlier points with the same origin and start."""
    origin: str = ""
    """Tells apart the senders that share a series. Empty where nothing is ever sent again."""
    creates: bool = True
    """Whether it may create an estimator."""

    def stream(self) -> str:
        """What it shares with the other cumulative points of its run: an origin, a sort and, after an @, a start."""
        return f"{self.origin}{'h' if type(self.amount) is Buckets else 'c'}@{self.start!r}"

    def event_id(self) -> str | None:
        """By which a delta that is sent again is known."""
        return f"{self.origin} {self.start!r} {self.time!r}" if self.origin else None

    def seconds(self) -> float:
        return self.time - self.start if 0 < self.start < self.time else _USUAL_SECONDS


class Drop(Struct, gc=False):
    count: int
    name: str
    """Of the latest series that was left out, if it has one."""
    example: str
    is_invalid: bool
    """Whether it breaks its protocol. Other data is well formed, but not taken."""


class Drops(dict[tuple[str, str], Drop]):
    """What was left out, by metric and reason."""

    def add(self, series: Series, reason: str, count: int = 1, example: str = "", is_invalid: bool = False) -> None:
        if series.role is Role.INVALID:
            reason, is_invalid = series.fault, True
        if drop := self.get((series.metric, reason)):
            drop.count += count
        elif count:
            self[series.metric, reason] = Drop(count, series.name, example, is_invalid)

    def total(self, only_invalid: bool = False) -> int:
        return sum(drop.count for drop in self.values() if drop.is_invalid or not only_invalid)

    def describe(self, only_invalid: bool = False) -> str:
        """The first few, for a sender's log."""
        listed = [(key, drop) for key, drop in self.items() if drop.is_invalid or not only_invalid][:5]
        return "; ".join(
            f"{drop.count:,} of {metric or 'no metric'}: {reason}" + (f" ({drop.example})" if drop.example else "")
            for (metric, reason), drop in listed
        )


class Points:
    """The contents of one request, or of a second's datagrams."""

    def __init__(self) -> None:
        self.samples: list[Samples] = []
        self.accumulations: list[Accumulation] = []
        self.declared: dict[str, Role] = {}
        """The roles that the sender states, by metric."""
        self.drops = Drops()
        self._named = self._bytes_named = self._bytes_looked_up = self._malformed = 0

    def new_samples(self, **options: Any) -> Samples:
        self.samples.append(Samples(**options))
        return self.samples[-1]

    def name(self, cache: SeriesCache, key: bytes, build: Callable[..., Series], *arguments: Any) -> Series:
        """The series that `build` makes of `arguments`, for one that is not in the cache."""
        self._named += 1
        self._bytes_named += len(key)
        check_limit(self._named, MAX_NAMES, "distinct series")
        check_limit(self._bytes_named, _MAX_BYTES_NAMED, "bytes of labels")
        return cache.add(key, partial(build, *arguments))

    def share_labels(self, size: int, series: int) -> None:
        """Call before looking up so many series that all have labels of this size."""
        self._bytes_looked_up += size * series
        check_limit(self._bytes_looked_up, _MAX_BYTES_LOOKED_UP, "bytes of labels, counted for each point")

    def malformed(self, metric: str, reason: str, example: str = "") -> None:
        """Notes a line or a point that could not be read as far as its series."""
        self._malformed += 1
        check_limit(self._malformed, MAX_BAD_ROWS, "malformed entries")
        self.drops.add(Series(metric[:200], "", Role.INVALID, fault=reason), reason, example=example)

    def __len__(self) -> int:
        return sum(len(samples.series) for samples in self.samples) + len(self.accumulations)

    def check_size(self) -> None:
        check_limit(len(self), MAX_ROWS, "points")
