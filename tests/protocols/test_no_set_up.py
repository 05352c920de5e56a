"""Each real client, told nothing but where the service is, gets a forecast of its gauge and of its counter's rate."""

import time
from contextlib import closing
from urllib.parse import quote

import pytest
from datadog import DogStatsd
from influxdb_client import InfluxDBClient, Point
from influxdb_client.client.write_api import SYNCHRONOUS
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from statsd import StatsClient

from tests.protocols.support import dropped, free_udp_port, summaries
from tests.servers import Bayesd, wait_until
from tests.servers.server import HOST
from tests.support import fresh, ok

READINGS = [20.0, 21.0, 19.0, 20.5, 19.5] * 2


@pytest.fixture(scope="module")
def service():
    with Bayesd(statsd_port=free_udp_port(), statsd_flush_seconds=0.2) as service:
        yield service
        assert "Traceback" not in service.log, service.log


def influx(service, prefix):
    with InfluxDBClient(service.url, token="unused", org="any", timeout=60_000) as client:
        for step, reading in enumerate(READINGS):
            sent = Point(prefix).field("level", reading).field("orders_total", 7 * step).time(time.time_ns())
            client.write_api(SYNCHRONOUS).write("any", record=sent)


def opentelemetry(service, prefix):
    exporter = OTLPMetricExporter(f"{service.url}/v1/metrics", timeout=60)
    provider = MeterProvider([PeriodicExportingMetricReader(exporter, 600_000)])
    meter = provider.get_meter("tests")
    gauge, counter = meter.create_gauge(f"{prefix}.level"), meter.create_counter(f"{prefix}.orders")
    for reading in READINGS:
        gauge.set(reading)
        counter.add(7)
        provider.force_flush(60_000)
    provider.shutdown()


def statsd(service, prefix):
    with closing(StatsClient(HOST, service.settings["statsd_port"], prefix)) as client:
        for reading in READINGS:
            client.gauge("level", reading)
            client.incr("orders", 7)
            time.sleep(0.05)


def datadog(service, prefix):
    client = DogStatsd(HOST, service.settings["statsd_port"], namespace=prefix, origin_detection_enabled=False)
    for reading in READINGS:
        client.gauge("level", reading, tags=["env:test"])
        client.increment("orders", 7, tags=["env:test"])
        time.sleep(0.05)
    client.close_socket()


@pytest.mark.parametrize("send", [influx, opentelemetry, statsd, datadog])
def test_each_series_gets_a_forecast(service, send):
    send(service, prefix := fresh())
    wait_until(lambda: [each["n"] >= 9 for each in summaries(service, f"{prefix}*").values()] == [True] * 2, "rows")
    gauge, counter = (
        ok(service.http.get(f"/v1/estimators/{quote(name, safe='')}/forecast", params={"horizon": 1, "step": 1}))[0]
        for name in sorted(summaries(service, f"{prefix}*"))
    )
    assert gauge["lower"] < 20 < gauge["upper"] and counter["lower"] <= counter["value"] <= counter["upper"]
    assert not dropped(service, prefix)
