"""Prometheus remote write, 1.0 and 2.0: https://prometheus.io/docs/specs/prw/remote_write_spec_2_0/."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from google.protobuf.message import DecodeError
from msgspec import msgpack

from app.errors import BadInput, UnsupportedMedia
from app.protocols.points import Points
from app.protocols.protobuf import Messages, each
from app.protocols.series import (
    MAX_LABELS,
    InvalidSeries,
    Role,
    Series,
    SeriesCache,
    check_labels,
    distinct_labels,
    make_series,
    role_by_suffix,
)

MESSAGES = Messages(
    WriteRequest="repeated TimeSeries timeseries = 1; repeated Metadata metadata = 3",
    TimeSeries="""repeated bytes labels = 1; repeated Sample samples = 2; repeated bytes exemplars = 3;
        repeated bytes histograms = 4""",
    Label="bytes name = 1; bytes value = 2",
    Sample="double value = 1; int64 timestamp = 2",
    Metadata="int32 type = 1; bytes metric_family_name = 2",
    Request="repeated bytes symbols = 4; repeated IndexedSeries timeseries = 5",
    IndexedSeries="""repeated uint32 labels_refs = 1; repeated Sample samples = 2; repeated bytes histograms = 3;
        repeated bytes exemplars = 4; Metadata metadata = 5""",
)
_VERSIONS = {"": 1, "prometheus.WriteRequest": 1, "io.prometheus.write.v2.Request": 2}
_COUNTER, _GAUGE, _SUMMARY = 1, 2, 5
_TOO_MANY_LABELS = MAX_LABELS + 2
"""With `__name__`. No more of a series' labels are looked at."""
_by_labels, _by_symbols = SeriesCache(), SeriesCache()


def version_of(content_type: str) -> int:
    """1 or 2. A body of the one reads as an empty body of the other, so only its content type can tell."""
    media_type, *parameters = (part.strip() for part in content_type.split(";"))
    message = next((part[6:].strip('"') for part in parameters if part.lower().startswith("proto=")), "")
    if media_type.lower() not in ("", "application/x-protobuf") or message not in _VERSIONS:
        raise UnsupportedMedia(
            f"Content-Type {content_type[:80]!r} is not remote write: send application/x-protobuf, "
            "with ;proto=io.prometheus.write.v2.Request for 2.0"
        )
    return _VERSIONS[message]


def decode(body: bytes, version: int) -> Points:
    """The points of a body that has been inflated."""
    points = Points()
    samples = points.new_samples(by_time=True, is_guessed=True)
    add_series, add_value, add_time = samples.series.append, samples.values.append, samples.times.append
    for series, entry in (_entries if version == 1 else _indexed_entries)(body, points):
        for sample in each(found := entry.samples):
            add_series(series)
            add_value(sample.value)
            add_time(sample.timestamp / 1000)
        # Prometheus sends each sample, histogram and exemplar in an entry of its own.
        if len(found) != 1:
            points.drops.add(series, "native histograms are not taken", len(entry.histograms))
            points.drops.add(series, "exemplars are not taken", len(entry.exemplars))
            points.check_size()
    points.check_size()
    return points


def _entries(body: bytes, points: Points) -> Iterator[tuple[Series, Any]]:
    request = MESSAGES.parse("WriteRequest", body)
    if body and not (request.timeseries or request.metadata) and MESSAGES.parse("Request", body).timeseries:
        raise BadInput("the body is remote write 2.0: add ;proto=io.prometheus.write.v2.Request to its Content-Type")
    for metadata in each(request.metadata):
        with suppress(UnicodeDecodeError):
            points.declared.update(_roles_in_family(metadata.metric_family_name.decode(), metadata.type))
    known, encode = _by_labels.get, msgpack.encode
    for entry in each(request.timeseries):
        key = encode(labels := entry.labels[:_TOO_MANY_LABELS])
        yield known(key) or points.name(_by_labels, key, _series_of_messages, labels), entry


def _indexed_entries(body: bytes, points: Points) -> Iterator[tuple[Series, Any]]:
    request = MESSAGES.parse("Request", body)
    if body and not request.timeseries and MESSAGES.parse("WriteRequest", body).timeseries:
        raise BadInput("the body is remote write 1.0: leave ;proto= out of its Content-Type")
    # No series that holds a longer symbol is valid, and this bounds the key of each.
    symbols = [symbol[:20_000] for symbol in request.symbols]
    known, encode, declared = _by_symbols.get, msgpack.encode, points.declared
    for entry in each(request.timeseries):
        try:
            texts = [symbols[index] for index in entry.labels_refs[: 2 * _TOO_MANY_LABELS]]
        except IndexError:
            points.malformed("", "a label is not among the symbols")
            continue
        points.share_labels(len(key := encode(texts)), 1)
        series = known(key) or points.name(_by_symbols, key, _series_of_symbols, texts)
        if series.name and series.metric not in declared and (sort := entry.metadata.type) in (_COUNTER, _GAUGE):
            declared[series.metric] = Role.COUNTER if sort == _COUNTER else Role.GAUGE
        yield series, entry


def _roles_in_family(family: str, sort: int) -> dict[str, Role]:
    """Suffixes already tell the roles of a histogram's and a summary's series."""
    if sort == _COUNTER:
        return {family: Role.COUNTER}
    return {family: Role.GAUGE} if sort in (_GAUGE, _SUMMARY) else {}


def _series_of_messages(labels: list[bytes]) -> Series:
    try:
        return _series((label.name, label.value) for label in map(MESSAGES["Label"].FromString, labels))
    except DecodeError:
        raise InvalidSeries("", "a label is not valid protobuf") from None


def _series_of_symbols(texts: list[bytes]) -> Series:
    if len(texts) % 2:
        raise InvalidSeries("", "a label has no value")
    return _series(zip(texts[::2], texts[1::2], strict=True))


def _series(encoded: Iterable[tuple[bytes, bytes]]) -> Series:
    pairs = [(key.decode(), text.decode()) for key, text in encoded]
    metric = dict(pairs).get("__name__", "")
    check_labels(metric, len(pairs) - 1)
    # To Prometheus, an empty label is no label.
    labels = {key: text for key, text in distinct_labels(metric, pairs).items() if text}
    labels.pop("__name__", None)
    return make_series(metric, labels, role_by_suffix(metric))
