"""Windows, running totals and times, as the service gives them."""

import json
import time

import pytest

from tests.support import Remote, ok, refused


def test_a_window_and_all_that_reads_it_follow_the_clock(service):
    coin = Remote(service, "bernoulli", window={"seconds": 2})
    with service.http.stream("GET", "/v1/events", params={"names": coin.name}) as stream:
        events = (json.loads(line[6:]) for line in stream.iter_lines() if line.startswith("data: "))
        next(events)
        ok(coin.post({"value": 50, "trials": 50}))
        before = service.http.get(coin.url)
        assert ok(before)["total_weight"] == 1
        assert [(event["n"], event["total_weight"]) for event in (next(events), next(events))] == [(1, 1), (1, 0)]
    after = service.http.get(coin.url, headers={"if-none-match": before.headers["etag"]})
    assert ok(after)["posterior"]["alpha"] == 1
    assert service.http.get(coin.url, headers={"if-none-match": after.headers["etag"]}).status_code == 304
    for query, share in (({}, 0.5), ({"at": "now"}, 0.5), ({"at": "newest"}, 51 / 52)):
        listed = ok(service.http.get("/v1/estimators", params={"match": coin.name, **query}))["items"][0]
        assert listed == coin.get(**query)
        assert listed["estimates"]["probability"]["value"] == pytest.approx(share)
        assert coin.get("/predict", **query)["mean"] == pytest.approx(share)
        assert ok(service.http.post(f"{coin.url}/predict", params=query))["mean"] == pytest.approx(share)
        assert (coin.get("/probability", above=0.8, **query)["probability"] > 0.99) == (share > 0.5)
    assert "at" in refused(service.http.get(coin.url, params={"at": "noon"}))


def test_a_half_life_is_read_at_its_newest_row_unless_asked(service):
    mean = Remote(service, "mean", half_life={"seconds": 1000})
    ok(mean.post({"value": 1, "time": time.time() - 1000}))
    weights = [mean.get(**query)["total_weight"] for query in ({}, {"at": "now"}, {})]
    assert weights == pytest.approx([1, 0.5, 1], rel=0.01)


def test_a_window_survives_the_store_an_export_and_a_change_of_settings(service):
    latency, start = Remote(service, "quantiles", half_life={"seconds": 9}), time.time() - 1000
    assert ok(service.http.patch(latency.url, json={"window": {"seconds": 300}}))["half_life"] is None
    for part in range(10):
        times = [start + 100 * part + row / 2 for row in range(200)]
        ok(latency.post({"values": [1500 if part < 6 else 100 + part] * 200, "time": times}))
    summary = latency.get(at="newest")
    assert (summary["n"], summary["total_weight"]) == (2000, pytest.approx(600, abs=31))
    assert max(summary["estimates"]["quantiles"]["value"]) == 109
    ok(service.http.put(f"{latency.url}.copy/state", json=latency.get("/state")))
    assert ok(service.http.get(f"{latency.url}.copy?at=newest")) == summary | {"name": f"{latency.name}.copy"}
    assert ok(service.http.patch(latency.url, json={"window": None}))["total_weight"] == summary["total_weight"]


@pytest.mark.parametrize("count", [3, 300])
def test_a_blank_time_in_a_file_does_not_move_the_clock(service, count):
    mean = Remote(service, "mean", half_life={"seconds": 1e6}).feed([1] * 400, time=[1e9] * 400)
    lines = ["time,value", *[f"{1e9 + row:.0f},1" for row in range(count - 1)], ",1"]
    ok(service.http.post(f"{mean.url}/observations", content="\n".join(lines), headers={"content-type": "text/csv"}))
    ok(mean.post([{"value": 1, "time": 1e9}, {"value": 1}]))
    assert mean.get()["total_weight"] == pytest.approx(402 + count, rel=0.001)


def test_a_fast_clock_does_not_move_it_either(service):
    mean = Remote(service, "mean", half_life={"seconds": 30}).feed([1] * 100)
    for body in ({"value": 1, "time": time.time() + 240}, {"values": [1] * 9, "time": [time.time() + 240] * 9}):
        ok(mean.post(body))
    assert mean.feed([2]).get()["total_weight"] > 90
    assert mean.get()["last"]["value"] == 2


def test_rows_that_come_back_by_another_merge_are_refused(service):
    first, second, third = (Remote(service, "mean").feed([1] * count) for count in (100, 10, 1))
    for source, target in ((first, second), (second, third), (first, third)):
        ok(service.http.post(f"{target.url}/merge", json=source.get("/state")))
    assert "twice" in refused(service.http.post(f"{first.url}/merge", json=third.get("/state")))
    assert [each.get()["n"] for each in (first, second, third)] == [100, 110, 111]
    for each in (first, third):
        ok(service.http.patch(each.url, json={"tags": {"with": first.name}}))
    assert "same rows" in refused(service.http.get("/v1/pool", params={"tag": f"with:{first.name}"}))


def test_a_blank_time_never_comes_from_another_estimators_row(service):
    dated, undated = (Remote(service, "mean").feed([1] * 20, time=[1e9] * 20) for _ in range(2))
    rows = [{"name": dated.name, "value": 2, "time": 1e9 + 5}, {"name": undated.name, "value": 3}]
    for _ in range(3):
        assert ok(service.http.post("/v1/observations", json=rows))["accepted"] == 2
        assert undated.get()["last"]["time"] > "2020" > dated.get()["last"]["time"]


@pytest.mark.parametrize("ahead", [-100, 200])
def test_running_totals_one_by_one_with_repeats_and_late_ones(service, ahead):
    errors, start = Remote(service, "poisson", cumulative=True), time.time() + ahead
    totals = [(5, 0), (7, 10), (12, 20), (12, 20), (15, 40), (13, 30), (2, 50), (2, 50)]
    replies = [ok(errors.post({"value": total, "time": start + seconds})) for total, seconds in totals]
    assert [(each["accepted"], each["duplicates"], each["n"]) for each in replies] == [
        *[(1, 0, 0), (1, 0, 1), (1, 0, 2), (0, 1, 2)],
        *[(1, 0, 3), (0, 1, 3), (1, 0, 4), (0, 1, 4)],
    ]
    assert errors.get()["posterior"] == {"family": "gamma", "shape": 12.5, "rate": pytest.approx(50)}


def test_only_a_counted_row_ends_a_silence(service):
    sensor = Remote(service, "gaussian", valid={"min": -60}).feed([20, 21])
    counted_at = sensor.get()["counted_at"]
    time.sleep(0.6)
    ok(sensor.post({"values": [-9999, None]}))
    assert ok(service.http.patch(sensor.url, json={"tags": {"site": "roof"}}))["counted_at"] == counted_at
    silent = {"match": sensor.name, "silent_for": 0.5}
    assert ok(service.http.get("/v1/table", params=silent))[0]["age_seconds"] >= 0.6
    assert sensor.feed([22]).get()["counted_at"] > counted_at


@pytest.mark.parametrize("kind", ["gaussian", "quantiles"])
def test_an_outlier_has_its_score_as_its_tail_wherever_that_is_shown(service, kind):
    sensor = Remote(service, kind).feed([19.5, 20.5] * 50)
    tail = sensor.get("/predict", value=85)["tail"]
    assert sensor.feed([85]).get()["last"]["tail"] == tail < 0.03
    rows = ok(service.http.get("/v1/table", params={"match": sensor.name, "tail_below": max(1.01 * tail, 1e-300)}))
    assert rows[0]["last_tail"] == pytest.approx(tail)
