"""A scrape of 5,000 series in each agent's protocol, against the same as JSON and against Prometheus's receiver."""

import http.client
import json
import os
import socket
import struct
import time
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks.load import PINNED, pinned_bayesd, print_table
from tests.protocols import bodies
from tests.protocols.bodies import T0
from tests.protocols.support import export, free_udp_port
from tests.servers import RedisServer, wait_until
from tests.servers.prometheus import Prometheus
from tests.servers.server import HOST

SERIES = 5000
SCRAPES = 92
"""As many as a log holds, so that each protocol pays for its checkpoints."""
_LINES_A_DATAGRAM = 20
_VALUES = np.random.default_rng().normal(20, 3, SERIES).round(3).tolist()
_LABELS = [{"host": f"web-{number // 50}", "job": "node", "sensor": f"s{number % 50}"} for number in range(SERIES)]
_PROTOBUF = {"content-type": "application/x-protobuf"}


def _cpu_seconds(server):
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _joined(labels, equals, separator):
    return separator.join(f"{key}{equals}{text}" for key, text in labels.items())


class Sender:
    """Posts one body again and again, with a later time wherever `stamp` writes T0."""

    def __init__(self, path, headers, body, stamp=lambda seconds: b"%d" % seconds, compress=bytes):
        self._path, self._headers, self._stamp, self._compress = path, headers, stamp, compress
        self._pieces, self._times = body.split(stamp(T0)), count(T0, 15)

    def prepare(self, scrapes):
        return [self._compress(self._stamp(next(self._times)).join(self._pieces)) for _ in range(scrapes)]

    def send(self, server, prepared):
        with closing(http.client.HTTPConnection(HOST, server.port)) as connection:
            for body in prepared:
                connection.request("POST", self._path, body, self._headers)
                reply = connection.getresponse()
                answer = reply.read()
                assert reply.status in (200, 204), answer


def as_json(metric):
    rows = [
        {"name": f"{metric};{_joined(labels, '=', ';')}", "value": value, "time": T0}
        for labels, value in zip(_LABELS, _VALUES, strict=True)
    ]
    return Sender("/v1/observations?dedupe=time", {}, json.dumps(rows).encode())


def as_remote_write(metric, counters=False):
    entries = [
        bodies.time_series(metric + "_total" * (counters and number % 2), [(T0, value)], **labels)
        for number, (labels, value) in enumerate(zip(_LABELS, _VALUES, strict=True))
    ]
    body = b"".join(entries)
    return Sender("/api/v1/write", bodies.REMOTE_WRITE, body, lambda time: bodies.varint(1000 * time), bodies.snappy)


def as_lines(metric):
    pairs = zip(_LABELS, _VALUES, strict=True)
    text = "\n".join(f"{metric},{_joined(labels, '=', ',')} value={value} {T0}" for labels, value in pairs)
    return Sender("/api/v2/write?precision=s", {}, text.encode())


def as_otlp(metric, sort="gauge", form="protobuf"):
    pairs = zip(_LABELS, _VALUES, strict=True)
    points = [bodies.point(0, -15, labels, asDouble=value) for labels, value in pairs]
    document = bodies.otlp(bodies.metric(metric, sort, points), resource={"service.name": "shop", "process.pid": 7})
    if form == "json":
        return Sender("/v1/metrics", {"content-type": "application/json"}, json.dumps(document).encode())
    return Sender("/v1/metrics", _PROTOBUF, bodies.as_protobuf(document), lambda time: struct.pack("<Q", time * 10**9))


class Statsd:
    """Nothing answers a datagram, so it sends slowly enough to lose none, and only the rate by CPU time tells."""

    def __init__(self, metric):
        pairs = zip(_LABELS, _VALUES, strict=True)
        lines = [f"{metric}:{value}|g|#{_joined(labels, ':', ',')}".encode() for labels, value in pairs]
        self._datagrams = [b"\n".join(lines[at : at + _LINES_A_DATAGRAM]) for at in range(0, SERIES, _LINES_A_DATAGRAM)]

    def prepare(self, scrapes):
        return self._datagrams * scrapes

    def send(self, server, prepared):
        expected = server.counter("bayesd_rows_total") + len(prepared) * _LINES_A_DATAGRAM
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            for datagram in prepared:
                sender.sendto(datagram, (HOST, server.settings["statsd_port"]))
                time.sleep(0.0004)
        wait_until(lambda: time.sleep(0.3) or server.counter("bayesd_rows_total") >= expected, "every datagram")


WORKS = {
    "JSON": as_json,
    "Remote write": as_remote_write,
    "Remote write, half of it counters": partial(as_remote_write, counters=True),
    "Line protocol": as_lines,
    "statsd gauges": Statsd,
    "OTLP gauges": as_otlp,
    "OTLP gauges, as JSON": partial(as_otlp, form="json"),
    "OTLP cumulative sums": partial(as_otlp, sort="sum"),
}


def _rates(server, sender):
    """Rows a second, and rows a second of the server's CPU time."""
    sender.send(server, sender.prepare(3))
    prepared = sender.prepare(SCRAPES)
    started, spent = time.perf_counter(), _cpu_seconds(server)
    sender.send(server, prepared)
    rate = SERIES * SCRAPES / (time.perf_counter() - started)
    return None if isinstance(sender, Statsd) else rate, SERIES * SCRAPES / (_cpu_seconds(server) - spent)


def _histograms_rate(service, series=200):
    """Points a second of CPU time, into automatic estimators. Most of it goes on their histories."""
    buckets, start = {"explicitBounds": list(range(15))}, time.time() - T0 - 300
    spent = _cpu_seconds(service)
    for minute in range(1, 5):
        fields = buckets | {"bucketCounts": [minute] * 16}
        points = [bodies.point(start + 60 * minute, start, labels, **fields) for labels in _LABELS[:series]]
        assert export(service, bodies.otlp(bodies.metric("latency", "histogram", points))) == {}
    return 4 * series / (_cpu_seconds(service) - spent)


def run():
    wanted, rates = os.environ.get("BENCHMARK_ONLY", ""), {}
    with RedisServer() as redis, pinned_bayesd(redis.url, statsd_port=free_udp_port(), store_timeout=30) as service:
        service.http.put("/v1/templates/all", json={"match": "metric*", "kind": "gaussian"}).raise_for_status()
        for number, (work, make) in enumerate(WORKS.items()):
            if wanted in work or not number:
                before = service.counter("bayesd_rows_total")
                rates[work] = _rates(service, make(f"metric{number}"))
                assert service.counter("bayesd_rows_total") - before == SERIES * (SCRAPES + 3)
        rates["OTLP histograms of 16 buckets, into `quantiles`"] = None, _histograms_rate(service)
        assert not service.http.get("/v1/dropped").json()["items"]
    with Prometheus({}, "--web.enable-remote-write-receiver", wrapper=PINNED) as prometheus:
        rates["Remote write, to Prometheus"] = _rates(prometheus, as_remote_write("metric"))
    json_rate, json_by_cpu = rates["JSON"]
    rows = [[work, rate, rate and rate / json_rate, cpu, cpu / json_by_cpu] for work, (rate, cpu) in rates.items()]
    header = ["5,000 `gaussian` estimators, one sender", "Rows a second", "Ratio", "A second of CPU", "Ratio"]
    print_table("Agents' protocols", header, rows)
