"""A series: a metric with its labels, and the name of its estimator."""

import re
from collections.abc import Callable, Iterable, Mapping
from enum import IntEnum
from hashlib import blake2b

import msgspec
from msgspec import Struct

from app.names import MAX_NAME_LENGTH, escape
from app.writes.definition import MAX_TAGS

MAX_LABELS = 128
MAX_SERIES_BYTES = 16_384
"""Of a metric and its labels, as they are sent."""
_CACHE_BYTES = 64 * 2**20
_BYTES_OF_ANY_ENTRY = 400
_NOT_IN_TAG_KEYS = re.compile(r"[:\x00-\x1f]")


class Role(IntEnum):
    """What the numbers of a series are."""

    GAUGE = 0
    COUNTER = 1
    """Running totals, which a `cumulative` estimator takes as they are."""
    RISES = 2
    """A counter whose rises are worked out before they reach its estimator."""
    DISTRIBUTION = 3
    BUCKET = 4
    """One bucket of a classic Prometheus histogram, which is left out."""
    INVALID = 5


class Series(Struct, frozen=True, gc=False):
    metric: str
    name: str
    """Of its estimator. Empty for an invalid series."""
    role: Role
    packed_tags: bytes = b"\x80"
    """Few series ever need their tags, and a dict would take four times the memory."""
    fault: str = ""

    def tags(self) -> dict[str, str]:
        return msgspec.msgpack.decode(self.packed_tags, type=dict[str, str])


class InvalidSeries(ValueError):
    """Labels that name no series."""

    def __init__(self, metric: str, fault: str) -> None:
        self.series = Series(metric[:MAX_NAME_LENGTH], "", Role.INVALID, fault=fault)


def role_by_suffix(metric: str) -> Role:
    """What Prometheus's naming conventions say of a metric whose type is not known."""
    if metric.endswith(("_total", "_count", "_sum")):
        return Role.COUNTER
    return Role.BUCKET if metric.endswith("_bucket") else Role.GAUGE


def escape_part(text: str) -> str:
    """A metric, key or value as it stands in a name."""
    return escape(text).replace(";", "~3B").replace("=", "~3D")


def check_labels(metric: str, count: int) -> None:
    if count > MAX_LABELS:
        raise InvalidSeries(metric, f"it has more than {MAX_LABELS} labels")


def make_series(metric: str, labels: Mapping[str, str], role: Role) -> Series:
    """Named as Graphite names a tagged series: `metric;key=value;…`, with the keys sorted."""
    if metric in ("", ".", ".."):
        raise InvalidSeries(metric, "it has no metric name")
    if "" in labels:
        raise InvalidSeries(metric, "a label has no name")
    check_labels(metric, len(labels))
    pairs = sorted(labels.items())
    name = ";".join([escape_part(metric), *[f"{escape_part(key)}={escape_part(text)}" for key, text in pairs]])
    if len(name) > MAX_NAME_LENGTH:
        # No escaped text holds two tildes in a row, so this cannot be another series' whole name.
        digest = "~~" + blake2b(name.encode(), digest_size=8).hexdigest()
        name = name[: MAX_NAME_LENGTH - len(digest)] + digest
    tags = {_NOT_IN_TAG_KEYS.sub("_", key[:200]): text[:1000] for key, text in pairs[:MAX_TAGS]}
    return Series(metric[:MAX_NAME_LENGTH], name, role, msgspec.msgpack.encode(tags))


def distinct_labels(metric: str, pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    labels = dict(listed := list(pairs))
    if len(labels) < len(listed):
        raise InvalidSeries(metric, "a label is given twice")
    return labels


class SeriesCache(dict[bytes, Series]):
    """Series by their bytes in one protocol, since naming one costs more than counting its row. Emptied when full."""

    _bytes = 0

    def add(self, key: bytes, build: Callable[[], Series]) -> Series:
        if len(key) > MAX_SERIES_BYTES:
            return InvalidSeries("", f"its metric and labels are over {MAX_SERIES_BYTES:,} bytes").series
        try:
            series = build()
        except InvalidSeries as invalid:
            series = invalid.series
        except UnicodeDecodeError:
            series = InvalidSeries("", "its metric or a label is not UTF-8").series
        if self._bytes > _CACHE_BYTES:
            self.clear()
            self._bytes = 0
        self._bytes += _BYTES_OF_ANY_ENTRY + len(key) + len(series.name) + len(series.packed_tags)
        self[key] = series
        return series
