"""A scrape in each agent's protocol, against the same rows as JSON and against Prometheus's own receiver.

BENCHMARK_ONLY picks the works whose titles hold some text, and BENCHMARK_SERIES sets the size of a scrape,
in multiples of 100.
"""

import http.client
import json
import os
import socket
import struct
import time
from contextlib import closing
from functools import partial
from itertools import count

import numpy as np

from benchmarks.load import PINNED, cpu_seconds, pinned_bayesd, print_table
from estimators.series import compiled
from tests.protocols import bodies
from tests.protocols.bodies import T0
from tests.protocols.support import export, free_udp_port
from tests.servers import RedisServer, wait_until
from tests.servers.prometheus import Prometheus
from tests.servers.server import HOST

SERIES = int(os.environ.get("BENCHMARK_SERIES", 2000))
"""As many as Prometheus sends at once."""
SCRAPES = 112
"""More than a log holds, so that each protocol pays for a checkpoint of every estimator."""
_WARMING_SCRAPES = 3
_LINES_A_DATAGRAM = 20
_MARK = 12345.678
"""Stands in a body wherever a value goes."""
_LABELS = [{"host": f"web-{number // 50}", "job": "node", "sensor": f"s{number % 50}"} for number in range(SERIES)]
_AS_TEXT, _AS_DOUBLE = b"%.3f".__mod__, struct.Struct("<d").pack


def _joined(labels, equals, separator):
    return separator.join(f"{key}{equals}{text}" for key, text in labels.items())


class Sender:
    """Posts one body again and again, with a later time in place of T0 and new values in place of `_MARK`."""

    def __init__(self, path, body, headers=(), stamp=b"%d".__mod__, number=_AS_TEXT, compress=bytes):
        self._path, self._headers = path, dict(headers)
        self._stamp, self._number, self._compress = stamp, number, compress
        self._pieces = [piece.replace(b"%", b"%%").replace(number(_MARK), b"%b") for piece in body.split(stamp(T0))]
        self._times = count(T0, 15)

    def prepare(self, scrapes):
        prepared = []
        for values, moment in zip(scrapes.tolist(), self._times, strict=False):
            body = self._stamp(moment).replace(b"%", b"%%").join(self._pieces)
            prepared.append(self._compress(body % tuple(map(self._number, values))))
        return prepared

    def send(self, server, prepared):
        with closing(http.client.HTTPConnection(HOST, server.port)) as connection:
            for body in prepared:
                connection.request("POST", self._path, body, self._headers)
                reply = connection.getresponse()
                answer = reply.read()
                assert reply.status in (200, 204), answer


class Statsd(Sender):
    """Nothing answers a datagram, so it sends slowly enough to lose none, and only the rate by CPU time tells."""

    def __init__(self, metric, sort="g", labels=_LABELS):
        lines = [f"{metric}:{_MARK}|{sort}|#{_joined(each, ':', ',')}" for each in labels]
        super().__init__("", "\n".join(lines).encode())

    def prepare(self, scrapes):
        lines = b"\n".join(super().prepare(scrapes)).splitlines()
        return [b"\n".join(lines[at : at + _LINES_A_DATAGRAM]) for at in range(0, len(lines), _LINES_A_DATAGRAM)]

    def send(self, server, prepared):
        expected = server.counter("bayesd_rows_total") + len(prepared) * _LINES_A_DATAGRAM
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            for datagram in prepared:
                sender.sendto(datagram, (HOST, server.settings["statsd_port"]))
                time.sleep(0.0004)
        wait_until(lambda: time.sleep(0.3) or server.counter("bayesd_rows_total") >= expected, "every datagram")


def as_json(metric):
    rows = [{"name": f"{metric};{_joined(labels, '=', ';')}", "value": _MARK, "time": T0} for labels in _LABELS]
    return Sender("/v1/observations?dedupe=time", json.dumps(rows).encode())


def as_remote_write(metric):
    body = b"".join(bodies.time_series(metric, [(T0, _MARK)], **labels) for labels in _LABELS)
    return Sender(
        "/api/v1/write", body, bodies.REMOTE_WRITE, lambda time: bodies.varint(1000 * time), _AS_DOUBLE, bodies.snappy
    )


def as_lines(metric):
    measurement, field = metric.split(".")
    lines = [f"{measurement},{_joined(labels, '=', ',')} {field}={_MARK} {T0}" for labels in _LABELS]
    return Sender("/api/v2/write?precision=s", "\n".join(lines).encode())


def as_otlp(metric, form="protobuf"):
    points = [bodies.point(0, -15, labels, asDouble=_MARK) for labels in _LABELS]
    sort = "sum" if metric.endswith("_total") else "gauge"
    document = bodies.otlp(bodies.metric(metric, sort, points), resource={"service.name": "shop", "process.pid": 7})
    if form == "json":
        return Sender("/v1/metrics", json.dumps(document).encode(), {"content-type": "application/json"})
    headers, stamp = {"content-type": "application/x-protobuf"}, lambda time: struct.pack("<Q", time * 10**9)
    return Sender("/v1/metrics", bodies.as_protobuf(document), headers, stamp, _AS_DOUBLE)


PROTOCOLS = {
    "JSON": as_json,
    "Remote write": as_remote_write,
    "Line protocol": as_lines,
    "statsd": Statsd,
    "OTLP": as_otlp,
    "OTLP as JSON": partial(as_otlp, form="json"),
}
MODELS = {
    "Gauges, into `gaussian`": ("reading", {"kind": "gaussian"}),
    "Gauges, into `time_series`": ("level", {"kind": "time_series"}),
    "Counters, into `time_series`": ("events_total", {"kind": "time_series", "cumulative": True}),
}
"""Each one's field, and its template. Agents' series get the last two with no template, so only JSON has those."""


def _rates(server, sender, is_counter=False):
    """Rows a second, and rows a second of the server's CPU time."""
    values = np.random.default_rng(0).normal(20, 3, (_WARMING_SCRAPES + SCRAPES, SERIES)).round(3)
    values = values.cumsum(axis=0) if is_counter else values
    sender.send(server, sender.prepare(values[:_WARMING_SCRAPES]))
    prepared = sender.prepare(values[_WARMING_SCRAPES:])
    started, spent = time.perf_counter(), cpu_seconds(server.process.pid)
    sender.send(server, prepared)
    rate = SERIES * SCRAPES / (time.perf_counter() - started)
    return None if isinstance(sender, Statsd) else rate, SERIES * SCRAPES / (cpu_seconds(server.process.pid) - spent)


def _histograms_rate(service, series=200):
    """Points a second of CPU time, into automatic estimators."""
    buckets, start = {"explicitBounds": list(range(15))}, time.time() - T0 - 300
    spent = cpu_seconds(service.process.pid)
    for minute in range(1, 5):
        fields = buckets | {"bucketCounts": [minute] * 16}
        points = [bodies.point(start + 60 * minute, start, labels, **fields) for labels in _LABELS[:series]]
        assert export(service, bodies.otlp(bodies.metric("latency", "histogram", points))) == {}
    return 4 * series / (cpu_seconds(service.process.pid) - spent)


def _timers_rates(service, timers=50):
    """Rows a second of CPU time into a few busy timers: as JSON, and from statsd into automatic estimators."""
    template = {"match": "posted.*", "kind": "quantiles", "window": {"seconds": 300}}
    service.http.put("/v1/templates/posted", json=template).raise_for_status()
    labels = _LABELS[:timers] * (SERIES // timers)
    rows = [{"name": f"posted.ms;{_joined(each, '=', ';')}", "value": _MARK} for each in labels]
    posted = Sender("/v1/observations", json.dumps(rows).encode())
    return [_rates(service, sender)[1] for sender in (posted, Statsd("timed.ms", "ms", labels))]


def _wait_for_compiled_code(service):
    """Until then, a `time_series` runs as plain Python."""
    service.http.put("/v1/estimators/warm", json={"kind": "time_series"}).raise_for_status()

    def is_quick():
        time.sleep(0.5)
        spent = cpu_seconds(service.process.pid)
        service.http.post("/v1/estimators/warm/observations", json={"values": [1, 2] * 500}).raise_for_status()
        return cpu_seconds(service.process.pid) - spent < 0.03

    wait_until(is_quick, "the compiled code")


def _measure(service, title, wanted):
    (field, template), rates = MODELS[title], {}
    match, is_counter = f"{'*' if field == 'reading' else 'm0'}.{field};*", "cumulative" in template
    service.http.put(f"/v1/templates/{field}", json={"match": match, **template}).raise_for_status()
    for number, (protocol, make) in enumerate(PROTOCOLS.items()):
        # statsd sums a counter's lines, so they are no rows.
        if (wanted in f"{title}: {protocol}" or not number) and not (is_counter and make is Statsd):
            before = service.counter("bayesd_rows_total")
            rates[protocol] = _rates(service, make(f"m{number}.{field}"), is_counter)
            assert service.counter("bayesd_rows_total") - before == SERIES * (_WARMING_SCRAPES + SCRAPES)
    with Prometheus({}, "--web.enable-remote-write-receiver", wrapper=PINNED) as prometheus:
        rates["Remote write, to Prometheus"] = _rates(prometheus, as_remote_write(field), is_counter)
    json_rate, json_by_cpu = rates["JSON"]
    rows = [[work, rate, rate and rate / json_rate, cpu, cpu / json_by_cpu] for work, (rate, cpu) in rates.items()]
    print_table(title, [f"{SERIES:,} series, one sender", "Rows a second", "Ratio", "A second of CPU", "Ratio"], rows)


def run():
    wanted = os.environ.get("BENCHMARK_ONLY", "")
    settings = {"statsd_port": free_udp_port(), "store_timeout": 30, "max_auto_estimators": 20 * SERIES}
    compiled.load()
    with RedisServer() as redis, pinned_bayesd(redis.url, **settings) as service:
        _wait_for_compiled_code(service)
        for title in MODELS:
            if any(wanted in f"{title}: {protocol}" for protocol in PROTOCOLS):
                _measure(service, title, wanted)
        posted, timed = _timers_rates(service)
        rows = [["Timings of 50 timers, as JSON", posted, 1], ["The same from statsd", timed, timed / posted]]
        rows.append(["OTLP histograms of 16 buckets", _histograms_rate(service), None])
        print_table("Into `quantiles` over five minutes", ["Work", "A second of CPU", "Ratio"], rows)
        assert not service.http.get("/v1/dropped").json()["items"]
