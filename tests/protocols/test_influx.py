"""InfluxDB's clients against a running service."""

import gzip

import influxdb
import pytest
from influxdb_client import InfluxDBClient, Point
from influxdb_client.client.write_api import SYNCHRONOUS

from tests.protocols.bodies import T0
from tests.protocols.support import count_and_mean, dropped, summary, template, write_lines
from tests.servers.server import HOST


def test_the_client_of_version_2(service):
    prefix = template(service, "mean")
    points = [
        Point(prefix).tag("room", "great hall").field("temp", 20.0 + step).field("note", "a\nb").time(T0 + step, "s")
        for step in range(41)
    ]
    with InfluxDBClient(service.url, token="unused", org="any", enable_gzip=True) as client:
        assert client.ping() and client.version() == "1.8.10"
        for _ in range(2):
            client.write_api(SYNCHRONOUS).write("any", record=points[::-1])
    name = f"{prefix}.temp;room=great hall"
    assert count_and_mean(service, name) == (41, 40)
    assert summary(service, name)["tags"] == {"room": "great hall"}
    assert dropped(service, prefix)[".note", "text fields are not taken"] == 82


def test_the_client_of_version_1(sqlite_service):
    prefix = template(sqlite_service, "mean")
    with influxdb.InfluxDBClient(HOST, sqlite_service.port, database="any") as client:
        assert client.ping() == "1.8.10"
        client.create_database("any")
        client.write_points([{"measurement": prefix, "fields": {"on": True}, "time": T0 * 1000}], time_precision="ms")
        with pytest.raises(influxdb.exceptions.InfluxDBClientError, match="no InfluxQL"):
            client.query("SELECT * FROM cpu")
    assert summary(sqlite_service, f"{prefix}.on")["last"]["time"] == "2023-11-14T22:13:20Z"


def test_the_calls_that_telegraf_makes(sqlite_service):
    http, prefix = sqlite_service.http, template(sqlite_service, "mean")
    assert http.post("/query", data={"q": 'CREATE DATABASE "telegraf"'}).json() == {"results": []}
    assert http.head("/ping").status_code == 204 and http.get("/health").json()["status"] == "pass"
    for step, path in enumerate(("/write?db=telegraf&rp=", "/api/v2/write?org=&bucket=b", "/api/v3/write_lp?db=b")):
        body = gzip.compress(f"{prefix},host=a x={step}i {(T0 + step) * 10**9}\n".encode())
        assert http.post(path, content=body, headers={"content-encoding": "gzip"}).status_code == 204
    assert count_and_mean(sqlite_service, f"{prefix}.x;host=a") == (3, 1)


def test_fields_of_one_time_merge_and_lines_with_no_time_all_count(sqlite_service):
    prefix = template(sqlite_service, "mean")
    write_lines(sqlite_service, f"{prefix} a=1 {T0}\n{prefix} a=2 {T0}\n{prefix} c=1\n{prefix} c=3")
    write_lines(sqlite_service, f"{prefix} a=2,b=5 {T0}")
    assert [count_and_mean(sqlite_service, f"{prefix}.{field}") for field in "abc"] == [(1, 2), (1, 5), (2, 2)]


def test_counters_are_known_by_suffix_or_by_template(sqlite_service):
    prefix, totals = template(sqlite_service, "mean"), template(sqlite_service, "mean", cumulative=True)
    sqlite_service.http.put("/v1/estimators/mem.swap_total", json={"kind": "mean"})
    for step in range(3):
        fields = {prefix: "sent_total", totals: "bytes_recv", "mem": "swap_total"}
        write_lines(sqlite_service, "\n".join(f"{m} {f}={50 * step}i {T0 + 10 * step}" for m, f in fields.items()))
    found = [count_and_mean(sqlite_service, f"{measurement}.{field}") for measurement, field in fields.items()]
    assert found == [(2, 5), (2, 5), (3, 50)]


@pytest.mark.parametrize(("path", "key"), [("/write", "error"), ("/api/v2/write", "message")])
def test_a_bad_line_is_a_partial_write(sqlite_service, path, key):
    prefix = template(sqlite_service, "mean")
    reply = write_lines(sqlite_service, f"{prefix} x=1 {T0}\n{prefix} x=warm\n{prefix} x=3 {T0 + 1}", 400, path)
    assert reply.json()[key].startswith("partial write") and "x=warm" in reply.json()[key]
    assert count_and_mean(sqlite_service, f"{prefix}.x") == (2, 2)
    assert "precision" in write_lines(sqlite_service, "m x=1", 400, path, precision="days").json()[key]
