"""OpenTelemetry's metrics: https://opentelemetry.io/docs/specs/otel/metrics/data-model/."""

from collections.abc import Callable, Iterator
from functools import partial
from hashlib import blake2b
from typing import Any

import msgspec

from app.ingest.limits import MAX_NAMES, MAX_ROWS, check_limit
from app.protocols import buckets
from app.protocols.buckets import Buckets
from app.protocols.otlp_formats import NO_INTEGER, ExponentialPoint, Format, HistogramPoint, NumberPoint
from app.protocols.points import Accumulation, Points
from app.protocols.series import (
    MAX_LABELS,
    MAX_SERIES_BYTES,
    InvalidSeries,
    Role,
    Series,
    SeriesCache,
    check_labels,
    make_series,
)

NAMING_ATTRIBUTES = ("host.name", "service.name", "service.namespace")
"""The attributes of a resource that enter a name. The others change too often, as a process's id does."""
_IS_CUMULATIVE = {1: False, 2: True, "AGGREGATION_TEMPORALITY_DELTA": False, "AGGREGATION_TEMPORALITY_CUMULATIVE": True}
_NO_RECORDED_VALUE = 1
_MAX_RESOURCE_ATTRIBUTES = 1000
_BUCKETS_OF_ANY_HISTOGRAM = 20
_cache = SeriesCache()


def decode(body: bytes, form: Format) -> Points:
    decoder, scopes = _Decoder(form), 0
    resources = form.request(body).resource_metrics
    check_limit(len(resources), MAX_NAMES, "resources")
    for resource in resources:
        decoder.enter_resource(resource.resource.attributes[:_MAX_RESOURCE_ATTRIBUTES])
        scopes += len(resource.scope_metrics)
        check_limit(scopes, MAX_NAMES, "scopes")
        for scope in resource.scope_metrics:
            decoder.enter_scope(scope.scope)
            for metric in scope.metrics:
                for sort, data in form.data(metric):
                    decoder.add(metric.name, sort, data)
            decoder.points.check_size()
    return decoder.points


def _text(value: Any) -> str:
    """An attribute as a label, written as OpenTelemetry says for protocols that have only text."""
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def _shown(name: str | bytes) -> str:
    return name[:200] if isinstance(name, str) else name[:200].decode(errors="replace")


def _number(point: Any) -> float:
    value: float = point.as_double
    return value if value == value or point.as_int == NO_INTEGER else float(point.as_int)


def _explicit(_: Format, point: Any) -> Buckets:
    counts = point.bucket_counts[: buckets.MAX_BUCKETS + 1] or [point.count]
    return buckets.explicit(point.explicit_bounds[: buckets.MAX_BUCKETS + 1], counts, point.sum, point.min, point.max)


def _exponential(form: Format, point: Any) -> Buckets:
    negative, positive = (
        (side.offset, side.bucket_counts[: buckets.MAX_BUCKETS + 1])
        for side in map(form.side, (point.negative, point.positive))
    )
    zero = point.zero_threshold, point.zero_count
    return buckets.exponential(point.scale, negative, zero, positive, (point.sum, point.min, point.max))


_ACCUMULATIONS: dict[str, tuple[Any, Role, Callable[[Format, Any], float | Buckets]]] = {
    "sum": (NumberPoint, Role.RISES, lambda _, point: _number(point)),
    "histogram": (HistogramPoint, Role.DISTRIBUTION, _explicit),
    "exponential_histogram": (ExponentialPoint, Role.DISTRIBUTION, _exponential),
}


class _Decoder:
    def __init__(self, form: Format) -> None:
        self.points = Points()
        self._form, self._buckets = form, 0
        # Resources that share a name may report at the very same time, so a time alone does not tell a repeat.
        self._gauges = self.points.new_samples()
        self._event_ids: list[str | None] = []
        self._gauges.event_ids = self._event_ids

    def enter_resource(self, encoded: list[Any]) -> None:
        self._labels: dict[str, str] | None
        try:
            attributes = {key: _text(value) for key, value in map(self._form.attribute, encoded)}
            self._labels = {key: attributes[key][:MAX_SERIES_BYTES] for key in NAMING_ATTRIBUTES if key in attributes}
        except ValueError:
            attributes, self._labels = {}, None
        self._resource = blake2b(msgspec.json.encode(attributes, order="sorted"), digest_size=16).digest()

    def enter_scope(self, scope: Any) -> None:
        identity = f"{_shown(scope.name)}\n{_shown(scope.version)}".encode()
        self._origin = blake2b(self._resource + identity, digest_size=8).hexdigest()

    def add(self, name: str | bytes, sort: str, data: Any) -> None:
        if sort == "summary":
            return self._leave_out(name, data, "summaries cannot be merged, and are not taken")
        is_cumulative = _IS_CUMULATIVE.get(data.aggregation_temporality)
        if sort == "gauge" or (sort == "sum" and is_cumulative and not data.is_monotonic):
            return self._add_gauges(name, data)
        if is_cumulative is None:
            return self._leave_out(name, data, "it is neither delta nor cumulative", is_invalid=True)
        shape, role, read = _ACCUMULATIONS[sort]
        role = Role.COUNTER if role is Role.RISES and is_cumulative else role
        for series, point, time in self._each(name, data, shape, role):
            try:
                amount = read(self._form, point)
            except ValueError as error:
                self.points.drops.add(series, str(error), is_invalid=True)
            else:
                if isinstance(amount, Buckets):
                    self._buckets += max(len(amount.counts), _BUCKETS_OF_ANY_HISTOGRAM)
                    check_limit(self._buckets, MAX_ROWS, "buckets")
                start = point.start_time_unix_nano / 10**9
                accumulation = Accumulation(series, start, time / 10**9, amount, is_cumulative, self._origin)
                self.points.accumulations.append(accumulation)
        return None

    def _add_gauges(self, name: str | bytes, data: Any) -> None:
        gauges, origin = self._gauges, self._origin
        for series, point, time in self._each(name, data, NumberPoint, Role.GAUGE):
            gauges.series.append(series)
            gauges.values.append(_number(point))
            gauges.times.append(time / 10**9)
            self._event_ids.append(f"{origin}{time}")

    def _each(self, name: str | bytes, data: Any, shape: Any, role: Role) -> Iterator[tuple[Series, Any, int]]:
        """The points that have a value and a time, each with its series and that time in nanoseconds."""
        points, encode, known = self.points, self._form.key, _cache.get
        prefix = encode((role, name[: MAX_SERIES_BYTES + 1], self._labels))
        points.share_labels(len(prefix), len(data.data_points))
        for point in self._form.points(data, shape, partial(self._report_malformed, name)):
            key = prefix + encode(attributes := point.attributes[: MAX_LABELS + 1])
            series = known(key) or points.name(_cache, key, self._series, name, attributes, role)
            if point.flags & _NO_RECORDED_VALUE:
                continue
            if time := point.time_unix_nano:
                yield series, point, time
            else:
                points.drops.add(series, "it has no time", is_invalid=True)

    def _series(self, name: str | bytes, encoded: list[Any], role: Role) -> Series:
        metric = name if isinstance(name, str) else name.decode()
        check_labels(metric, len(encoded))
        if self._labels is None:
            raise InvalidSeries(metric, "an attribute of its resource is malformed")
        try:
            labels = {key: _text(value) for key, value in map(self._form.attribute, encoded)}
        except ValueError:
            raise InvalidSeries(metric, "an attribute is malformed") from None
        return make_series(metric, self._labels | labels, role)

    def _report_malformed(self, name: str | bytes, detail: str) -> None:
        self.points.malformed(_shown(name), "the point is malformed", detail[:200])

    def _leave_out(self, name: str | bytes, data: Any, reason: str, is_invalid: bool = False) -> None:
        series = Series(_shown(name), "", Role.GAUGE)
        self.points.drops.add(series, reason, len(data.data_points), is_invalid=is_invalid)
