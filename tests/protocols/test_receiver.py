"""What holds for all agents: automatic estimators and their bound, tokens, outages, and several workers."""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from google.rpc.status_pb2 import Status

from bayesd import Client
from tests.protocols.bodies import COUNTER, REMOTE_WRITE, T0, as_protobuf, metadata, metric, otlp, point, snappy
from tests.protocols.bodies import time_series as series
from tests.protocols.support import (
    count_and_mean,
    dropped,
    events_and_seconds,
    export,
    remote_write,
    summaries,
    summary,
    template,
    write_lines,
)
from tests.protocols.test_decoders import DOCUMENT, EXAMPLES, SEEDS, damaged, with_odd_value
from tests.servers import Bayesd, RedisServer, wait_until
from tests.servers.service import two_services
from tests.support import fresh


def test_series_get_estimators_with_no_set_up(service):
    prefix, recent = fresh(), time.time() - T0 - 100
    for step in range(3):
        moment = recent + 10 * step
        remote_write(service, *(series(prefix + end, [(T0 + moment, 50 * step)]) for end in ("_free", "_total")))
        histogram = point(moment, recent - 10, bucketCounts=[0, 5 * step + 5, 0], explicitBounds=[1, 2])
        sums = metric(f"{prefix}.sum", "sum", [point(moment, recent - 10, asInt=20 * step + 20)])
        export(service, otlp(sums, metric(f"{prefix}.seconds", "histogram", [histogram])))
    found = {name.removeprefix(prefix): each for name, each in summaries(service, f"{prefix}*").items()}
    assert {name: (each["kind"], each["n"]) for name, each in found.items()} == {
        "_free": ("time_series", 3),
        "_total": ("time_series", 2),
        ".sum": ("time_series", 3),
        ".seconds": ("quantiles", 3),
    }
    assert [found[name]["last"]["value"] for name in ("_free", "_total", ".sum")] == pytest.approx([100, 5, 2], 1e-3)
    assert (found[".seconds"]["window"], found[".seconds"]["total_weight"]) == ({"seconds": 300}, 15)


def test_two_workers_share_the_bound_the_types_and_the_totals(store_url):
    with two_services(store_url, max_auto_estimators=30, store_timeout=30) as services, ThreadPoolExecutor(4) as pool:
        first, second = services
        bodies = ["\n".join(f"auto,id={part}{index} x=1 {T0}" for index in range(20)) for part in "aabc"]
        list(pool.map(write_lines, services * 2, bodies))
        assert len(summaries(first, "auto*")) == 30
        reason = "no template matches it, and max_auto_estimators is reached"
        wait_until(lambda: dropped(first, "auto").get((".x", reason), 0) >= 30, "both workers' counts")
        with Client(first.url) as client:
            assert client.dropped()[0]["name"].startswith("auto.x;id=")

        name = template(first, "poisson")
        remote_write(first, metadata(f"{name}_hits", COUNTER))
        remote_write(second, series(f"{name}_hits", [(T0, 100), (T0 + 10, 103)]))
        assert events_and_seconds(first, f"{name}_hits") == (3, 10)
        documents = [otlp(metric(name, "sum", [point(step, 0, asInt=7 * step)])) for step in range(1, 21)]
        list(pool.map(export, services * 20, [document for document in documents for _ in services]))
        assert events_and_seconds(second, name) == (140, 20)


def test_the_bound_outlasts_a_restart_and_a_deletion_frees_its_place():
    with Bayesd(max_auto_estimators=1) as service:
        write_lines(service, "a x=1")
        service.stop()
        service.start()
        write_lines(service, "a x=1\nb x=1")
        assert list(summaries(service, "*")) == ["a.x"]
        service.http.delete("/v1/estimators/a.x").raise_for_status()
        wait_until(lambda: time.sleep(0.3) or (write_lines(service, "b x=1") and summaries(service, "b.x")), "a place")


def test_tokens_patterns_and_outages_are_answered_as_each_sender_needs(tmp_path):
    (tmp_path / "bayesd.toml").write_text('[tokens.agent]\ntoken = "agent"\nmay = ["observe", "read"]\nmatch = "ours*"')
    settings = {"token": "admin", "config": tmp_path / "bayesd.toml", "max_auto_estimators": 0, "store_timeout": 0.5}
    with RedisServer() as redis, Bayesd(redis.url, **settings) as service:
        service.http.put("/v1/templates/all", json={"match": "*.x*", "kind": "mean"}).raise_for_status()

        def send(name, authorization):
            headers, line = {"authorization": authorization}, f"{name} x=1 {T0}000000000"
            sums = otlp(metric(f"{name}.x.otlp", "sum", [point(1, 0, asInt=1)]))
            totals = snappy(series(f"{name}.x_total", [(T0, 1)]))
            return [
                service.http.post("/api/v1/write", content=totals, headers=REMOTE_WRITE | headers),
                service.http.post("/write", content=line, headers=headers),
                service.http.post("/api/v2/write", content=line, headers=headers),
                service.http.post(
                    "/v1/metrics",
                    content=as_protobuf(sums),
                    headers=headers | {"content-type": "application/x-protobuf"},
                ),
            ]

        def statuses(replies):
            return [reply.status_code for reply in replies]

        assert statuses(refusals := send("ours", "Token wrong")) == [401] * 4
        assert "token" in refusals[1].json()["error"] and refusals[2].json()["code"] == "unauthorized"
        assert Status.FromString(refusals[3].content).code == 16
        assert statuses(send("ours", "Token agent")) == [204, 204, 204, 200]
        assert statuses(send("theirs", "Basic YW55OmFnZW50")) == [400, 400, 400, 200]
        assert list(summaries(service, "*")) == ["ours.x", "ours.x.otlp", "ours.x_total"]
        write_lines(service, "ours y=1")
        assert len(dropped(service, "theirs")) == 3
        listed = service.http.get("/v1/dropped", headers={"authorization": "Bearer agent"}).json()["items"]
        assert [(item["metric"], item["reason"]) for item in listed] == [
            ("ours.y", "no template matches it, and max_auto_estimators is 0")
        ]

        redis.stop()
        assert statuses(outage := send("ours.more", "Bearer agent")) == [503] * 4
        assert all(reply.headers["retry-after"] == "1" and b"partial write" not in reply.content for reply in outage)
        redis.start()
        wait_until(lambda: statuses(send("ours.more", "Bearer agent")) == [204, 204, 204, 200], "the store")
        assert count_and_mean(service, "ours.more.x") == (1, 1) and summary(service, "ours.more.x.otlp")["n"] == 1


def test_damaged_requests_fail_no_request_and_spoil_no_estimator():
    rng, protobuf = random.Random(5), {"content-type": "application/x-protobuf"}
    with Bayesd(store_timeout=30) as service:
        for number in range(EXAMPLES // 8):
            # Later times, so that totals rise and are not all repeats.
            later = json.dumps(DOCUMENT).replace('"timeUnixNano": "1700000', f'"timeUnixNano": "{1_700_000 + number}')
            requests = [
                ("/write?precision=s", damaged(SEEDS["lines"][1], rng), {}),
                ("/api/v1/write", snappy(damaged(SEEDS["remote write"][1], rng)), REMOTE_WRITE),
                ("/v1/metrics", damaged(as_protobuf(json.loads(later)), rng), protobuf),
                (
                    "/v1/metrics",
                    json.dumps(with_odd_value(json.loads(later), rng)),
                    {"content-type": "application/json"},
                ),
            ]
            for path, body, headers in requests:
                assert service.http.post(path, content=body, headers=headers).status_code < 500, service.log
        assert len(summaries(service, "*")) > 20 and dropped(service, "") and "Traceback" not in service.log
