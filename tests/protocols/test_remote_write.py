"""Prometheus remote write against a running service."""

import time

import pytest

from tests.protocols import bodies
from tests.protocols.bodies import COUNTER, GAUGE, REMOTE_WRITE, REMOTE_WRITE_2, STALE, T0, metadata, time_series
from tests.protocols.support import (
    count_and_mean,
    dropped,
    events_and_seconds,
    remote_write,
    summaries,
    summary,
    template,
)
from tests.support import Remote, fresh


def test_a_batch_sent_again_counts_once_and_a_late_one_counts(service):
    metric = template(service, "mean")
    batches = [time_series(metric, [(T0 + 15 * step, step)], job="node", path="/", empty="") for step in (0, 2, 1)]
    for batch in batches * 2:
        remote_write(service, batch)
    name = f"{metric};job=node;path=~2F"
    assert count_and_mean(service, name) == (3, 1)
    assert summary(service, name)["tags"] == {"job": "node", "path": "/"}

    backlog = time_series(metric, [(T0 + step, 1) for step in range(100)])
    for _ in range(2):
        remote_write(service, backlog)
    assert summary(service, metric)["n"] == 100


@pytest.mark.parametrize("made_by", ["template", "hand"])
def test_a_counters_rises_are_counted_whatever_the_definition_says(service, made_by):
    if made_by == "template":
        rates, counts = (template(service, kind) + "_total" for kind in ("mean", "poisson"))
    else:
        rates, counts = (Remote(service, kind, fresh() + "_total").name for kind in ("mean", "poisson"))
    # A repeat, a late total and a restart.
    for step, total in [(0, 1000), (1, 1020), (1, 1020), (3, 1100), (2, 1050), (4, 30)]:
        remote_write(service, *(time_series(name, [(T0 + 10 * step, total)]) for name in (rates, counts)))
    assert count_and_mean(service, rates) == (3, 3)
    assert events_and_seconds(service, counts) == (130, 40)


def test_what_is_not_wanted_costs_nothing_else_and_is_listed(service):
    metric = template(service, "bernoulli")
    remote_write(
        service,
        time_series(metric, [(T0, 1), (T0 + 1, STALE), (T0 + 2, 7), (T0 + 3, float("nan")), (T0 + 4, float("inf"))]),
        time_series(f"{metric}_bucket", [(T0, 5), (T0 + 1, 6)], le="0.5"),
        time_series(f"{metric}_gone", [(T0, STALE)]),
        time_series(f"{metric}_native", [], more=bodies.field(4, bodies.field(1, 3))),
    )
    assert {name: found["n"] for name, found in summaries(service, f"{metric}*").items()} == {metric: 1}
    assert dropped(service, metric) == {
        ("", "its estimator cannot take it"): 1,
        ("", "the value is NaN, infinite or too large"): 2,
        ("_bucket", "the buckets of classic histograms are not taken"): 2,
        ("_native", "native histograms are not taken"): 1,
    }


def test_invalid_series_get_400_and_the_good_ones_stay(sqlite_service):
    metric = template(sqlite_service, "mean")
    invalid = [time_series("", [(T0, 1)]), time_series(metric, [(T0, 1)], a=b"\xff")]
    future = time_series(metric, [(time.time() + 3600, 9)])
    reply = remote_write(sqlite_service, *invalid, time_series(metric, [(T0, 4)]), future, status=400)
    assert all(reason in reply.text for reason in ("no metric name", "UTF-8", "clock"))
    assert count_and_mean(sqlite_service, metric) == (1, 4)


def test_metadata_corrects_a_misleading_name_even_if_it_comes_late(service):
    prefix = template(service, "mean")
    counter, gauge, twin = f"{prefix}_requests", f"{prefix}_queue_count", f"{prefix}_bytes"

    def scrape(step):
        values = {counter: 500 + 20 * step, gauge: 7, twin: 3, f"{twin}_total": step}
        remote_write(service, *(time_series(name, [(T0 + 10 * step, value)], a="b") for name, value in values.items()))

    for step in range(5):
        scrape(step)
        if step:
            remote_write(service, metadata(counter, COUNTER), metadata(gauge, GAUGE), metadata(twin, COUNTER))
    found = [count_and_mean(service, f"{name};a=b") for name in (counter, gauge, twin)]
    assert found == [(2, 2), (3, 7), (5, 3)]


def test_version_2(sqlite_service):
    prefix = template(sqlite_service, "mean")
    body = bodies.request_2(
        ({"__name__": f"{prefix}_hits", "job": "a"}, [(T0, 10), (T0 + 2, 16)], COUNTER),
        ({"__name__": f"{prefix}_count", "job": "a"}, [(T0, 5)], GAUGE),
    )
    for _ in range(2):
        headers = remote_write(sqlite_service, body, headers=REMOTE_WRITE_2).headers
        written = [headers[f"x-prometheus-remote-write-{sort}-written"] for sort in ("samples", "histograms")]
        assert written == ["3", "0"]
    assert [count_and_mean(sqlite_service, f"{prefix}_{end};job=a") for end in ("hits", "count")] == [(1, 3), (1, 5)]
    assert "2.0" in remote_write(sqlite_service, body, status=400).text


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (bodies.snappy(b""), {}, 204),
        (bodies.snappy(b"\x0a\x7f"), {}, 400),
        (b"\xff\x06\x00\x00sNaPpY", {}, 400),
        (bodies.varint(2**30) + b"\0", {}, 413),
        (bodies.snappy(b""), {"content-type": "application/x-protobuf;proto=other"}, 415),
        (b"x", {"content-encoding": "zstd"}, 415),
    ],
)
def test_statuses(sqlite_service, body, headers, status):
    assert sqlite_service.http.post("/api/v1/write", content=body, headers=REMOTE_WRITE | headers).status_code == status
