"""The statsd and DogStatsD clients against a running service."""

import socket
import time
from contextlib import closing

import pytest
from datadog import DogStatsd
from statsd import StatsClient

from tests.protocols.support import (
    count_and_mean,
    dropped,
    events_and_seconds,
    free_udp_port,
    summaries,
    summary,
    template,
)
from tests.servers import Bayesd, RedisServer, wait_until
from tests.servers.server import HOST
from tests.support import fresh


@pytest.fixture(scope="module")
def service():
    with Bayesd(statsd_port=free_udp_port(), statsd_flush_seconds=0.5) as service:
        yield service
        assert "Traceback" not in service.log


def send(service, *datagrams):
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for datagram in datagrams:
            sender.sendto(datagram.encode(), (HOST, service.settings["statsd_port"]))


def wait_for_rows(service, name, rows):
    wait_until(lambda: summaries(service, name).get(name, {"n": 0})["n"] >= rows, f"{rows} rows of {name}")


def test_the_statsd_client(service):
    counter, gauge, timer = template(service, "poisson"), template(service, "mean"), fresh()
    with closing(StatsClient(HOST, service.settings["statsd_port"])) as client:
        with client.pipeline() as pipeline:
            for milliseconds in range(1, 102):
                pipeline.incr(counter, 2)
                pipeline.timing(timer, milliseconds)
        client.gauge(gauge, -10)
        client.gauge(gauge, 4, delta=True)
        client.gauge(gauge, -2, delta=True)
        client.set(f"{gauge}.users", "ann")
    wait_for_rows(service, counter, 4)
    found, (events, seconds) = summary(service, counter), events_and_seconds(service, counter)
    assert (events, found["last"]["value"]) == (202, 0) and seconds >= 0.4 * found["n"]
    assert count_and_mean(service, gauge) == (3, -8)
    timed = summary(service, timer)
    assert (timed["window"], timed["estimates"]["quantiles"]["value"][0]) == ({"seconds": 300}, 51)
    assert dropped(service, gauge) == {(".users", "sets are not taken"): 1}

    service.http.delete(f"/v1/estimators/{counter}").raise_for_status()
    time.sleep(1.2)
    assert not summaries(service, counter), "zeros must not bring it back"


def test_the_datadog_client(service):
    prefix = template(service, "mean")
    client = DogStatsd(
        HOST, service.settings["statsd_port"], constant_tags=["env:test"], origin_detection_enabled=False
    )
    for value in (-5, -7):
        client.gauge(f"{prefix}.level", value, tags=["canary"])
        client.histogram(f"{prefix}.size", -value)
        client.distribution(f"{prefix}.size", 6)
    client.event("deployed", "all\nof it")
    client.close_socket()
    wait_for_rows(service, f"{prefix}.size;env=test", 4)
    assert count_and_mean(service, f"{prefix}.size;env=test") == (4, 6)
    assert count_and_mean(service, f"{prefix}.level;canary=true;env=test") == (2, -6)


def test_sample_rates(service):
    counter, timer = template(service, "poisson"), template(service, "mean")
    send(service, f"{counter}:1|c|@0.1\n{counter}:1|c|@0.3\nbroken\n{timer}:10|ms|@0.25\n{timer}:20|ms")
    wait_for_rows(service, counter, 1)
    assert events_and_seconds(service, counter)[0] == 13
    assert (summary(service, timer)["total_weight"], count_and_mean(service, timer)) == (5, (2, 12))


def test_two_workers_sum_as_one_and_neither_an_outage_nor_a_stop_loses_what_waits():
    with (
        RedisServer() as redis,
        Bayesd(redis.url, statsd_port=free_udp_port(), statsd_flush_seconds=3600, store_timeout=0.3) as service,
    ):
        counter, gauge = template(service, "poisson"), template(service, "mean")
        redis.stop()
        send(service, f"{gauge}:10|g", *[f"{counter}:1|c"] * 50)
        time.sleep(1.2)
        redis.start()
        wait_for_rows(service, gauge, 1)
        send(service, f"{counter}:1|c")
        service.stop()

        service.settings |= {"workers": 2, "statsd_flush_seconds": 1, "store_timeout": 30}
        service.start()
        service.wait_for_workers()
        assert events_and_seconds(service, counter)[0] == 51
        for _ in range(20):
            send(service, f"{counter}:1|c\n{gauge}:+1|g")
        wait_until(lambda: events_and_seconds(service, counter)[0] == 71, "the sum")
        assert summary(service, gauge)["last"]["value"] == 30 and summary(service, counter)["n"] <= 4


def test_a_port_that_is_taken_stops_the_start(service):
    with pytest.raises(RuntimeError, match=r"cannot take statsd on UDP port \d+ of 127\.0\.0\.1"):
        Bayesd(statsd_port=service.settings["statsd_port"]).__enter__()
