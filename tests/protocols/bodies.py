"""Requests in each protocol, written without the product's own message classes."""

import struct

import cramjam
from google.protobuf import json_format
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

T0 = 1_700_000_000
REMOTE_WRITE = {"content-type": "application/x-protobuf", "content-encoding": "snappy"}
REMOTE_WRITE_2 = REMOTE_WRITE | {"content-type": "application/x-protobuf;proto=io.prometheus.write.v2.Request"}
COUNTER, GAUGE = 1, 2
DELTA, CUMULATIVE = 1, 2
STALE = struct.unpack("<d", struct.pack("<Q", 0x7FF0000000000002))[0]


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, content):
    """A whole number, a double, or text or bytes."""
    if isinstance(content, int):
        return varint(number << 3) + varint(content)
    if isinstance(content, float):
        return varint(number << 3 | 1) + struct.pack("<d", content)
    content = content.encode() if isinstance(content, str) else content
    return varint(number << 3 | 2) + varint(len(content)) + content


def snappy(body):
    return bytes(cramjam.snappy.compress_raw(body))


def _samples(samples):
    return b"".join(field(2, field(1, float(value)) + field(2, round(time * 1000))) for time, value in samples)


def time_series(metric, samples, more=b"", **labels):
    """One entry of a WriteRequest, from pairs of Unix seconds and value."""
    pairs = sorted(({"__name__": metric} | labels).items())
    return field(
        1, b"".join(field(1, field(1, key) + field(2, text)) for key, text in pairs) + _samples(samples) + more
    )


def metadata(family, sort):
    return field(3, field(1, sort) + field(2, family))


def request_2(*series):
    """A remote write 2.0 request, from triples of labels, samples and type."""
    symbols, entries = {"": 0}, []
    for labels, samples, sort in series:
        references = [symbols.setdefault(text, len(symbols)) for pair in sorted(labels.items()) for text in pair]
        entries.append(
            field(5, field(1, b"".join(map(varint, references))) + _samples(samples) + field(5, field(1, sort)))
        )
    return b"".join([*(field(4, symbol) for symbol in symbols), *entries])


def attributes(labels):
    sorts = {str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}
    return [
        {"key": key, "value": value if isinstance(value, dict) else {sorts[type(value)]: value}}
        for key, value in labels.items()
    ]


def point(time, start=None, labels=None, **fields):
    """Times are seconds after T0."""
    times = {"timeUnixNano": time} | ({} if start is None else {"startTimeUnixNano": start})
    stamps = {key: str(T0 * 10**9 + round(seconds * 10**9)) for key, seconds in times.items()}
    return {"attributes": attributes(labels or {}), **stamps, **fields}


def metric(name, sort, points, temporality=CUMULATIVE, monotonic=True):
    options = {} if sort in ("gauge", "summary") else {"aggregationTemporality": temporality}
    return {
        "name": name,
        sort: {"dataPoints": points, **options} | ({"isMonotonic": monotonic} if sort == "sum" else {}),
    }


def otlp(*metrics, resource=None):
    """As JSON's types."""
    scoped = [{"scope": {"name": "tests"}, "metrics": list(metrics)}]
    return {"resourceMetrics": [{"resource": {"attributes": attributes(resource or {})}, "scopeMetrics": scoped}]}


def as_protobuf(document):
    return json_format.ParseDict(document, ExportMetricsServiceRequest()).SerializeToString()
