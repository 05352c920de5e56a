"""OTLP's metrics in protobuf and in JSON, as objects with the same attributes.

https://github.com/open-telemetry/opentelemetry-proto/blob/main/opentelemetry/proto/metrics/v1/metrics.proto
"""

from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import suppress
from math import nan
from typing import Annotated, Any

import msgspec
from google.protobuf.message import DecodeError
from msgspec import Meta, Raw, Struct, field

from app.errors import BadInput, UnsupportedMedia
from app.ingest.json.text import check_structure
from app.ingest.limits import check_limit
from app.pacing import occurrences, then_rest
from app.protocols.protobuf import MAX_MESSAGES, Messages, each

NO_INTEGER = -(2**63)
"""Stands for an `as_int` that is not given, as NaN does for the optional doubles."""
_LONGEST_POINT = 2**20
_TIMES = "fixed64 start_time_unix_nano = 2; fixed64 time_unix_nano = 3"
_HISTOGRAM = f"{_TIMES}; fixed64 count = 4; double sum = 5 default nan; uint32 flags = 10"
MESSAGES = Messages(
    ExportMetricsServiceRequest="repeated ResourceMetrics resource_metrics = 1",
    ResourceMetrics="Resource resource = 1; repeated ScopeMetrics scope_metrics = 2",
    Resource="repeated bytes attributes = 1",
    ScopeMetrics="Scope scope = 1; repeated Metric metrics = 2",
    Scope="bytes name = 1; bytes version = 2",
    Metric="""bytes name = 1; Numbers gauge = 5; Numbers sum = 7; Histogram histogram = 9;
        ExponentialHistogram exponential_histogram = 10; Summary summary = 11""",
    Numbers="repeated NumberPoint data_points = 1; int32 aggregation_temporality = 2; bool is_monotonic = 3",
    Histogram="repeated HistogramPoint data_points = 1; int32 aggregation_temporality = 2",
    ExponentialHistogram="repeated ExponentialPoint data_points = 1; int32 aggregation_temporality = 2",
    Summary="repeated bytes data_points = 1",
    NumberPoint=f"""repeated bytes attributes = 7; {_TIMES}; double as_double = 4 default nan;
        sfixed64 as_int = 6 default {NO_INTEGER}; uint32 flags = 8""",
    HistogramPoint=f"""repeated bytes attributes = 9; {_HISTOGRAM}; repeated fixed64 bucket_counts = 6;
        repeated double explicit_bounds = 7; double min = 11 default nan; double max = 12 default nan""",
    ExponentialPoint=f"""repeated bytes attributes = 1; {_HISTOGRAM}; sint32 scale = 6; fixed64 zero_count = 7;
        bytes positive = 8; bytes negative = 9; double min = 12 default nan; double max = 13 default nan;
        double zero_threshold = 14""",
    Side="sint32 offset = 1; repeated uint64 bucket_counts = 2",
    KeyValue="bytes key = 1; AnyValue value = 2",
    AnyValue="""bytes stringValue = 1; bool boolValue = 2; int64 intValue = 3; double doubleValue = 4;
        ArrayValue arrayValue = 5; KeyValueList kvlistValue = 6; bytes bytesValue = 7""",
    ArrayValue="repeated AnyValue values = 1",
    KeyValueList="repeated KeyValue values = 1",
    ExportMetricsServiceResponse="PartialSuccess partial_success = 1",
    PartialSuccess="int64 rejected_data_points = 1; string error_message = 2",
    Status="int32 code = 1; string message = 2",
)

_Nanoseconds = Annotated[int, Meta(ge=0, le=2**63 - 1)]
_Int32 = Annotated[int, Meta(ge=-(2**31), lt=2**31)]


class _Json(Struct, rename="camel", gc=False):
    pass


class _Point(_Json):
    attributes: list[Any] = []
    start_time_unix_nano: _Nanoseconds = 0
    time_unix_nano: _Nanoseconds = 0
    flags: int = 0


class NumberPoint(_Point):
    as_double: float = nan
    as_int: float = NO_INTEGER


class HistogramPoint(_Point):
    count: float = 0
    sum: float = nan
    min: float = nan
    max: float = nan
    bucket_counts: list[float] = []
    explicit_bounds: list[float] = []


class _Side(_Json):
    offset: _Int32 = 0
    bucket_counts: list[float] = []


class ExponentialPoint(HistogramPoint):
    scale: _Int32 = 0
    zero_count: float = 0
    zero_threshold: float = 0.0
    positive: _Side = field(default_factory=_Side)
    negative: _Side = field(default_factory=_Side)


class _Data(_Json):
    data_points: list[Raw] = []
    """Read one by one, so that a bad point costs no other."""
    aggregation_temporality: int | str = 0
    is_monotonic: bool = False


class _Metric(_Json):
    name: str = ""
    gauge: _Data | None = None
    sum: _Data | None = None
    histogram: _Data | None = None
    exponential_histogram: _Data | None = None
    summary: _Data | None = None


class _Scope(_Json):
    name: str = ""
    version: str = ""


class _ScopeMetrics(_Json):
    scope: _Scope = field(default_factory=_Scope)
    metrics: list[_Metric] = []


class _Resource(_Json):
    attributes: list[Any] = []


class _ResourceMetrics(_Json):
    resource: _Resource = field(default_factory=_Resource)
    scope_metrics: list[_ScopeMetrics] = []


class _Request(_Json):
    resource_metrics: list[_ResourceMetrics] = []


def _parse_part(name: str, encoded: bytes) -> Any:
    """A message that was left as bytes, so that its size is known before it takes many times that in memory."""
    if len(encoded) <= _LONGEST_POINT:
        with suppress(DecodeError):
            return MESSAGES[name].FromString(encoded)
    raise ValueError("a part of it is malformed or too long")


class Protobuf:
    """Reads requests and writes replies in OTLP's binary form."""

    media_type = "application/x-protobuf"
    key: Callable[[Any], bytes] = staticmethod(msgspec.msgpack.encode)

    def request(self, body: bytes) -> Any:
        return MESSAGES.parse("ExportMetricsServiceRequest", body)

    def data(self, metric: Any) -> Iterator[tuple[str, Any]]:
        """The metric's points and their options, under the name of its type."""
        return ((described.name, data) for described, data in metric.ListFields() if described.name != "name")

    def points(self, data: Any, shape: type[_Point], report: Callable[[str], None]) -> Any:
        return each(data.data_points)

    def attribute(self, encoded: Any) -> tuple[str, Any]:
        """A key and its value, in Python's types. Raises ValueError."""
        pair = _parse_part("KeyValue", encoded)
        return pair.key.decode(), self._value(pair.value)

    def side(self, encoded: Any) -> Any:
        """The negative or positive buckets of an exponential histogram. Raises ValueError."""
        return _parse_part("Side", encoded)

    def _value(self, value: Any) -> Any:
        for described, content in value.ListFields():
            match described.name:
                case "stringValue":
                    return content.decode()
                case "bytesValue":
                    return b64encode(content).decode()
                case "arrayValue":
                    return [self._value(entry) for entry in content.values]
                case "kvlistValue":
                    return {pair.key.decode(): self._value(pair.value) for pair in content.values}
            return content
        return ""

    def response(self, rejected: int, reason: str) -> bytes:
        partial_success = {"rejected_data_points": rejected, "error_message": reason} if rejected else None
        return bytes(MESSAGES["ExportMetricsServiceResponse"](partial_success=partial_success).SerializeToString())

    def status(self, code: int, message: str) -> bytes:
        return bytes(MESSAGES["Status"](code=code, message=message).SerializeToString())


class Json:
    """Reads requests and writes replies in OTLP's JSON, with the methods of `Protobuf`."""

    media_type = "application/json"
    key: Callable[[Any], bytes] = staticmethod(msgspec.json.encode)

    def __init__(self) -> None:
        # Without strictness a number may be written as text, as 64-bit integers and NaN are.
        shapes = (_Request, NumberPoint, HistogramPoint, ExponentialPoint)
        self._decoders: dict[type, Any] = {shape: msgspec.json.Decoder(shape, strict=False).decode for shape in shapes}

    def request(self, body: bytes) -> Any:
        check_limit(occurrences(body, b","), MAX_MESSAGES // 2, "JSON values")
        check_structure(body)
        try:
            return then_rest(self._decoders[_Request], body or b"{}")
        except (ValueError, RecursionError) as error:
            raise BadInput(f"the body is not OTLP's JSON: {error}") from None

    def data(self, metric: Any) -> Iterator[tuple[str, Any]]:
        return ((sort, data) for sort in _Metric.__struct_fields__[1:] if (data := getattr(metric, sort)))

    def points(self, data: Any, shape: type[_Point], report: Callable[[str], None]) -> Any:
        decode = self._decoders[shape]
        for text in data.data_points:
            try:
                if len(text) > _LONGEST_POINT:
                    raise ValueError(f"it is over {_LONGEST_POINT:,} bytes")
                yield decode(text)
            except ValueError as error:
                report(str(error))

    def side(self, encoded: Any) -> Any:
        return encoded

    def attribute(self, encoded: Any) -> tuple[str, Any]:
        try:
            return "" + encoded.get("key", ""), self._value(encoded.get("value") or {})
        except (AttributeError, TypeError, OverflowError) as error:
            raise ValueError(error) from None

    def _value(self, value: Any) -> Any:
        for sort, content in value.items():
            match sort:
                case "stringValue" | "bytesValue" | "boolValue":
                    return content
                case "intValue":
                    return int(content)
                case "doubleValue":
                    return float(content)
                case "arrayValue":
                    return [self._value(entry) for entry in content.get("values", ())]
                case "kvlistValue":
                    return dict(map(self.attribute, content.get("values", ())))
        return ""

    def response(self, rejected: int, reason: str) -> bytes:
        partial_success = {"rejectedDataPoints": str(rejected), "errorMessage": reason}
        return msgspec.json.encode({"partialSuccess": partial_success} if rejected else {})

    def status(self, code: int, message: str) -> bytes:
        return msgspec.json.encode({"code": code, "message": message})


Format = Protobuf | Json
PROTOBUF, JSON = Protobuf(), Json()


def format_of(content_type: str) -> Format:
    media_type = content_type.partition(";")[0].strip().lower()
    for form in (PROTOBUF, JSON):
        if media_type == form.media_type:
            return form
    raise UnsupportedMedia(
        f"Content-Type {media_type[:60]!r} is not OTLP: send application/x-protobuf or application/json"
    )
