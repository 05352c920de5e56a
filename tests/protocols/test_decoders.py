"""The decoders alone: against independent parsers, and on damaged input. FUZZ_EXAMPLES=200000 searches for longer."""

import json
import os
import random
import time
from contextlib import suppress

import numpy as np
import pytest
from influxdb_client import Point
from line_protocol_parser import parse_line

from app.errors import BadInput, TooLarge
from app.ingest import inflate
from app.names import check_name
from app.protocols import buckets, line_protocol, otlp, remote_write
from app.protocols.otlp_formats import JSON, PROTOBUF
from app.protocols.series import Role, make_series
from app.protocols.statsd import Datagrams
from tests.protocols import bodies
from tests.protocols.bodies import T0, as_protobuf, field, metric, point

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 2000))
NAN = float("nan")


def lines(text, precision="s"):
    return line_protocol.decode(text if isinstance(text, bytes) else text.encode(), precision, T0)


def datagram(data, signed_gauges="auto"):
    read = Datagrams(signed_gauges, 10)
    read.add(data, T0)
    return read


def rows(points):
    return [
        (series.name, value, time)
        for samples in points.samples
        for series, value, time in zip(samples.series, samples.values, samples.times, strict=True)
    ]


def test_names_are_sorted_escaped_and_distinct():
    def name(metric, **labels):
        return check_name(make_series(metric, labels, Role.GAUGE).name)

    assert name("disk", path="/a b", host="x;y=z") == "disk;host=x~3By~3Dz;path=~2Fa b"
    long = [name("m", a="é" * 300 + end) for end in "12"]
    assert len(long[0]) == 200 and long[0][:182] == long[1][:182] and long[0] != long[1]
    rng = random.Random(1)
    texts = {tuple("".join(rng.choices("a;=~3B/", k=rng.randint(1, 3))) for _ in range(3)) for _ in range(5000)}
    assert len({name(metric, **{key: text}) for metric, key, text in texts}) == len(texts)
    assert make_series("m", {"a:b": "c:d"}, Role.GAUGE).tags() == {"a_b": "c:d"}


def test_lines_of_the_influx_client_read_as_another_parser_reads_them():
    rng = random.Random(2)

    def text():
        return "a" + "".join(rng.choices('ab ,="é#', k=rng.randint(0, 5))) + "z"

    for _ in range(EXAMPLES // 4):
        sent = Point(text().replace("=", "")).time(rng.randrange(-(10**18), 10**18))
        for _ in range(rng.randint(0, 3)):
            sent.tag(text(), text())
        for _ in range(rng.randint(1, 4)):
            number = rng.gauss(0, 1) * 10.0 ** rng.randint(-30, 30)
            sent.field(text(), rng.choice([number, rng.randint(-(10**12), 10**12), True, False, text() + "\\"]))
        theirs, ours = parse_line(line := sent.to_line_protocol()), lines(line, "ns").samples[0]
        numbers = {key: value for key, value in theirs["fields"].items() if not isinstance(value, str)}
        expected = {f"{theirs['measurement']}.{key}": float(value) for key, value in numbers.items()}
        found = {series.metric: value for series, value in zip(ours.series, ours.values, strict=True)}
        assert found == pytest.approx(expected, rel=1e-14), line
        assert all(series.tags() == theirs["tags"] for series in ours.series)
        assert set(ours.times) <= {theirs["time"] / 10**9}


def test_comments_blank_lines_and_line_breaks_in_texts():
    points = lines('\ufeff# a comment\r\n\r\n  a x=1i,s="one\nb y=5 3\n\\"",z=2u 7\r\nb y=-.5e1\nc t=T  8 ')
    assert rows(points) == [("a.x", 1, 7), ("a.z", 2, 7), ("c.t", 1, 8), ("b.y", -5, T0)]
    assert list(points.drops) == [("a.s", "text fields are not taken")]


@pytest.mark.parametrize(
    "line",
    [
        *("m", "m x", "m x=", "m =1", "m x=1,", "m x=1.5i", "m x=-1u", "m x=NaN", "m x=inf", "m x=1_0", "m x=yes"),
        *("m x=1 1.5", "m x=1 2 3", "m,t x=1", "m,t= x=1", "m,t=1,t=2 x=1", ",t=1 x=1", 'm x="open', "m,t=\xff x=1"),
    ],
)
def test_a_bad_line_costs_no_other(line):
    points = lines(b'a x=1,s="" 1\n%b\nb x=2,s="" 2' % line.encode("latin-1"))
    good = [row for row in rows(points) if row[0]]
    assert good == [("a.x", 1, 1), ("b.x", 2, 2)]
    assert len(rows(points)) - len(good) + points.drops.total(only_invalid=True) == 1


def test_precisions():
    units = {"n": 10**9, "u": 10**6, "us": 10**6, "ms": 1000, "s": 1, "m": 1 / 60, "h": 1 / 3600}
    for precision, per_second in units.items():
        assert rows(lines(f"m x=1 {round(1_699_999_200 * per_second)}", precision))[0][2] == 1_699_999_200
    assert {rows(lines(f"m x=1 {T0 * 1000**power}", "auto"))[0][2] for power in range(4)} == {T0}
    with pytest.raises(BadInput, match="precision"):
        lines("m x=1", "days")


def test_statsd_lines():
    read = datagram(
        b"a:1|c\na:2|c|@0.1\na:1|c:-3|c|@0.5\nt:1:2.5|d|@0.25|#b:x:y,bare,b:w|c:abc|card:low\nt:7|ms\r\n"
        b"g:3|g|@0.1|T1600000000\nu:me|s\n_e{1,1}:a|b\n_sc|up|0\nz:1|c|@0\nz:nan|g\nz:1e999|g\nz\n"
        b"datadog.dogstatsd.client.metrics:1|c\n\n"
    )
    assert {series.name: count for series, count in read.counts.items()} == {"a": 16}
    tagged = "t;b=w~2Cx:y;bare=true"
    assert rows(read.points) == [("g", 3, 1_600_000_000), (tagged, 1, T0), (tagged, 2.5, T0), ("t", 7, T0)]
    assert read.timers.weights == [4, 4, 1]
    assert (read.points.drops.total(), read.points.drops.total(only_invalid=True)) == (8, 4)


def test_signed_gauges():
    sent = b"a:+1|g\na:-1|g\na:-1|g|#k:v"
    assert [datagram(sent, setting).changes for setting in ("auto", "add", "set")] == [{0, 1}, {0, 1, 2}, set()]
    negative = datagram(b"a:0|g\na:-5|g")
    assert (negative.gauges.values, negative.changes) == ([-5], set())


def exponential(values, scale):
    """The buckets that OTLP's definition gives: bucket i is (base^i, base^(i+1)]."""
    sides = []
    for sizes in (-values[values < 0], values[values > 0]):
        indices = np.ceil(np.log2(sizes) * 2.0**scale).astype(int) - 1
        sides.append((indices.min(), np.bincount(indices - indices.min()).tolist()))
    return buckets.exponential(scale, sides[0], (0.0, (values == 0).sum()), sides[1], (values.sum(), NAN, NAN))


@pytest.mark.parametrize(("before", "after"), [(3, 3), (5, 2), (1, 4), (0, -2)])
def test_exponential_buckets_subtract_across_scales(before, after):
    values = np.round(np.random.default_rng(3).normal(1, 30, 2000), 1)
    gained = exponential(values, after).since(exponential(values[:1500], before))
    new = values[1500:]
    for lower, upper, count in zip(gained.lowers, gained.uppers, gained.counts, strict=True):
        inside = (new >= lower) & (new < upper) if lower < 0 else (new > lower) & (new <= upper)
        assert count == (new == 0 if lower == upper else inside).sum()
    assert gained.counts.sum() == 500 and gained.values() @ gained.counts == pytest.approx(new.sum())
    assert exponential(values[:1500], after).since(exponential(values, before)) is None


DOCUMENT = bodies.otlp(
    metric("g", "gauge", [point(1, labels={"a": "b", "n": 3, "l": {"arrayValue": {"values": [{"boolValue": True}]}}})]),
    metric("s", "sum", [point(2, 1, asInt="5"), point(3, 1, {"x": 1.5}, asDouble=0.0)]),
    metric("h", "histogram", [point(2, 1, bucketCounts=["1", 2], explicitBounds=[5], sum=20, count=3, max=9)]),
    metric(
        "e", "exponentialHistogram", [point(2, 1, scale=1, zeroCount=1, positive={"offset": -2, "bucketCounts": [1]})]
    ),
    metric("q", "summary", [point(1)]),
    resource={"service.name": "shop", "process.pid": 7},
)


def test_otlp_reads_alike_from_protobuf_and_json():
    with_extras = json.dumps(DOCUMENT).replace(
        '"timeUnixNano"', '"exemplars": [{"traceId": "5b8e"}], "new": 1, "timeUnixNano"'
    )
    first, second = otlp.decode(as_protobuf(DOCUMENT), PROTOBUF), otlp.decode(with_extras.encode(), JSON)
    assert repr(first.accumulations).replace("0.0", "0") == repr(second.accumulations).replace("0.0", "0")
    assert rows(first)[0][0] == rows(second)[0][0] == "g;a=b;l=[true];n=3;service.name=shop"
    assert [each.amount for each in first.accumulations[:2]] == [5, 0]
    assert (first.accumulations[3].amount.lowers.tolist(), first.drops.total()) == ([0, 0.5], 1)


SEEDS = {
    "lines": (lines, b'm\\ a,t=a\\,b,u=c x=1.5,y=2i,s="a\\"\nb",t=T 1700000000\n# c\nn v=-1e3\n'),
    "statsd": (
        lambda data: datagram(data).points,
        b"a:1|c:2|c|@0.5\nb:-1|g|#a:b,c|T17\nt:1:2|ms|@0.1\nu:x|s\nc:1|c|T17",
    ),
    "remote write": (
        lambda data: remote_write.decode(data, 1),
        bodies.time_series("a_total", [(T0, 1), (T0 + 1, 2)], job="x") + bodies.metadata("a", 1),
    ),
    "remote write 2": (
        lambda data: remote_write.decode(data, 2),
        bodies.request_2(({"__name__": "a", "job": "x"}, [(T0, 1)], 1)),
    ),
    "snappy": (
        lambda data: remote_write.decode(inflate(data, "snappy", 10_000), 1),
        bodies.snappy(bodies.time_series("a", [(T0, 1)]) * 3),
    ),
    "otlp": (lambda data: otlp.decode(data, PROTOBUF), as_protobuf(DOCUMENT)),
    "otlp json": (lambda data: otlp.decode(data, JSON), json.dumps(DOCUMENT).encode()),
}
ODD_VALUES = [
    None,
    True,
    -1,
    2**64,
    10**400,
    1e308,
    "",
    "NaN",
    "-Infinity",
    "x",
    "\ud800",
    [],
    [None],
    [[]],
    {},
    {"a": 1},
]


def damaged(seed, rng):
    data = bytearray(seed)
    for _ in range(rng.randint(1, 3)):
        at, start = rng.randrange(len(data) + 1), rng.randrange(len(seed))
        if rng.random() < 0.6:
            data[at : at + 1] = [rng.choice([rng.randrange(256), seed[start], 0, 255])]
        else:
            data[at : at + rng.randint(0, 9)] = seed[start : start + rng.randint(0, 9)] * rng.choice([1, 1, 40])
    return bytes(data)


def with_odd_value(node, rng):
    if not isinstance(node, dict | list) or not node or rng.random() < 0.04:
        return rng.choice(ODD_VALUES)
    changed, key = node.copy(), rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
    changed[key] = with_odd_value(node[key], rng)
    return changed


@pytest.mark.parametrize("protocol", SEEDS)
def test_damaged_input_is_read_or_refused(protocol):
    (decode, seed), rng, read = SEEDS[protocol], random.Random(4), 0
    for number in range(EXAMPLES):
        is_structured = protocol == "otlp json" and number % 2
        data = json.dumps(with_odd_value(DOCUMENT, rng)).encode() if is_structured else damaged(seed, rng)
        with suppress(BadInput, TooLarge):
            points = decode(data)
            read += 1
            points.drops.describe().encode()
            for each in points.accumulations:
                if isinstance(each.amount, buckets.Buckets):
                    assert np.isfinite(each.amount.values()).all() and (each.amount.lowers <= each.amount.uppers).all()
        for series in [*(row for samples in points.samples for row in samples.series)] if read else []:
            assert series.fault or check_name(series.name)
    assert read > EXAMPLES / 20


def nested_attribute(depth):
    value = field(1, "x")
    for _ in range(depth):
        value = field(5, field(1, value))
    gauge = field(5, field(1, field(7, field(1, "k") + field(2, value)) + b"\x19" + bytes([1] * 8)))
    return field(1, field(2, field(2, field(1, "m") + gauge)))


def test_inflation_and_nesting_are_limited():
    with pytest.raises(TooLarge):
        inflate(bodies.varint(2**31) + b"\0", "snappy", 2**25)
    with pytest.raises(TooLarge):
        remote_write.decode(b"\x0a\x00" * 5_000_000, 1)
    with pytest.raises(TooLarge):
        remote_write.decode(field(1, b"\x12\x00" * 2_000_001), 1)
    with pytest.raises(TooLarge):
        otlp.decode(b"[%b1]" % (b"1," * 3_000_000), JSON)
    with pytest.raises(TooLarge):
        otlp.decode(b'{"a":' * 100 + b"1" + b"}" * 100, JSON)
    with pytest.raises(BadInput):
        otlp.decode(b"\x7b" * 100_000, PROTOBUF)
    names = [rows(otlp.decode(nested_attribute(depth), PROTOBUF))[0][0] for depth in (1, 500)]
    assert names == ['m;k=["x"]', ""]
    with pytest.raises(TooLarge):
        lines(b"m,t=%b %b" % (b"x" * 100_000, b",".join([b"f=1"] * 10_000)))


@pytest.mark.parametrize("piece", [b'm f=",g="",h=\\"\n', b"\\", b"a=1,", b" ", b"1", b"a:1|c:", b'"'])
def test_time_grows_no_faster_than_the_text(piece):
    started = time.process_time()
    for text in (piece * 20_000, b"m x=" + piece * 20_000):
        lines(text)
        datagram(text)
    assert time.process_time() - started < 3
