"""History, the table and events."""

import csv
import io
import json
import random
import time
from datetime import datetime
from itertools import pairwise

import msgspec
import numpy as np
import pytest
from scipy import stats

from app.engine.history import kept
from app.views.encoding import encode_in_steps
from app.views.memo import Memo
from estimators import KINDS, Estimator
from estimators.last_row import last_tail
from estimators.queries.flat import flatten
from estimators.queries.scoring import tails_of_each
from estimators.queries.summary import summarise
from estimators.queries.vectorised import rows_of_each
from tests.estimators.support import stream
from tests.support import Remote, fresh, ok, refused

START = 1_600_000_000


def track(remote, quantity="mean", **query):
    return [point for point in remote.get("/history", **query) if point["quantity"] == quantity]


def seconds(point):
    return datetime.fromisoformat(point["time"]).timestamp() - START


@pytest.mark.parametrize("budget", [1, 2, 3, 5, 16, 50, 256])
def test_thinning_stays_in_budget_and_never_wants_a_dropped_point(budget):
    for count in [*range(2, 1500), 2**20 - 1, 2**20, 10**9]:
        now = kept(count, budget)
        assert count in now and len(now) <= budget and (1 in now or budget == 1)
        assert now <= kept(count - 1, budget) | {count}
    assert len(kept(10**5, budget)) >= budget // 3 or budget < 50


@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
def test_one_bulk_load_leaves_the_real_trajectory(service, order):
    values = np.random.default_rng(0).normal(np.linspace(0, 10, 5000))
    remote = Remote(service, "gaussian").feed(values.tolist()[::order], time=range(START, START + 5000)[::order])
    points = track(remote)
    assert len(points) >= 100
    assert [point["value"] for point in points] == pytest.approx([values[: point["n"]].mean() for point in points])
    assert [seconds(point) for point in points] == [point["n"] - 1 for point in points]
    assert points[-1]["n"] == 5000
    assert all(wide["upper"] > point["upper"] for wide, point in zip(track(remote, "predictive"), points, strict=True))
    within = track(remote, **{"from": START + 1000, "to": "2020-09-13T13:00:00Z"})
    assert within == [point for point in points if 1000 <= seconds(point) <= 2000]


def test_a_history_of_logged_rows_has_no_long_gap(service):
    remote = Remote(service, "mean", history=32)
    for minute in range(250):
        # An estimator that was written to a moment ago is taken for busy, and its rows are not logged.
        time.sleep(0.025)
        ok(remote.post({"value": minute, "time": START + 60 * minute}))
    times = [seconds(point) / 60 for point in track(remote)]
    assert len(times) <= 32 and (times[0], times[-2:]) == (0, [248, 249])
    assert max(later - earlier for earlier, later in pairwise(times)) <= 40


def test_history_is_bounded_and_covers_the_whole_life_denser_toward_now(service):
    remote = Remote(service, "mean", history=32)
    for minute in range(300):
        # With a weight a row is never logged, so each leaves a point.
        ok(remote.post({"value": minute, "time": START + 60 * minute, "weight": 1}))
    times = [seconds(point) / 60 for point in track(remote)]
    gaps = [later - earlier for earlier, later in pairwise(times)]
    assert 16 <= len(times) <= 32 and (times[0], times[-1], gaps[-1]) == (0, 299, 1)
    assert gaps[len(gaps) // 2 :] == sorted(gaps[len(gaps) // 2 :], reverse=True) and max(gaps) <= 80
    copy = Remote(service)
    ok(service.http.put(f"{copy.url}/state", json=remote.get("/state")))
    assert copy.get("/history") == remote.get("/history")
    ok(service.http.patch(remote.url, json={"history": 0}))
    assert remote.feed([1]).get("/history") == []


def test_the_table_is_flat_and_keeps_text_from_becoming_a_formula(service):
    prefix = fresh()
    Remote(service, "gaussian", f"={prefix}.a", tags={"site": "@home", "n": "x"}).feed([-1, -2, -3, -6])
    Remote(service, "categorical", f"={prefix}.b").feed(["ok"])
    rows = ok(service.http.get("/v1/table", params={"match": f"={prefix}.*"}))
    by_quantity = {row["quantity"]: row for row in rows}
    assert {"mean", "variance", "predictive", "probabilities[ok]"} <= by_quantity.keys()
    assert [by_quantity["mean"][key] for key in ("value", "n", "last_value", "site", "tag:n")] == [
        -3,
        4,
        -6,
        "@home",
        "x",
    ]
    text = service.http.get("/v1/table", params={"match": f"={prefix}.*", "format": "csv"}).text
    first, *others = csv.DictReader(io.StringIO(text))
    assert (first["name"], first["site"], first["value"], len(others)) == (
        f"'={prefix}.a",
        "'@home",
        "-3.0",
        len(rows) - 1,
    )
    assert ok(service.http.get("/v1/table", params={"match": f"={prefix}.*", "silent_for": 3600})) == []


def test_the_table_sorts_with_empty_cells_last(service):
    prefix, values = fresh(), np.random.default_rng(0).permutation(1200).tolist()
    ok(service.http.put(f"/v1/templates/{prefix}", json={"match": f"{prefix}.*", "kind": "mean"}))
    ok(
        service.http.post(
            "/v1/observations", json=[{"name": f"{prefix}.{k}", "value": v} for k, v in enumerate(values)]
        )
    )
    Remote(service, "mean", f"{prefix}.0empty", tags={"site": "a"})

    def column(name, **query):
        return [row[name] for row in ok(service.http.get("/v1/table", params={"match": f"{prefix}.*", **query}))]

    assert column("value", of="mean", sort="value") == [*range(1200), None]
    assert column("value", of="mean", sort="-value") == [*range(1199, -1, -1), None]
    assert column("value", of="mean", sort="-value", limit=3) == [1199, 1198, 1197]
    assert column("name", sort="-site", limit=1) == [f"{prefix}.0empty"]
    assert column("quantity", limit=2) == ["mean", "variance"]
    assert "'vlaue'" in refused(service.http.get("/v1/table", params={"match": f"{prefix}.1?", "sort": "vlaue"}))


def test_events_follow_creation_change_and_deletion(service):
    prefix = fresh()
    first = Remote(service, "mean", f"{prefix}.a")
    with service.http.stream("GET", "/v1/events", params={"match": f"{prefix}.*"}) as reply:
        assert reply.headers["content-type"].startswith("text/event-stream")
        events = (json.loads(line[5:]) for line in reply.iter_lines() if line.startswith("data:"))
        assert next(events) == first.get()
        first.feed([1, 2])
        assert next(events)["n"] == 2
        assert Remote(service, "mean", f"{prefix}.b").name == next(events)["name"]
        service.http.delete(first.url)
        assert next(events) == {"name": first.name}


def test_encoding_in_steps_changes_nothing():
    data = {"n": 1, "rows": list(range(12_000)), "estimate": {"value": {str(key): key / 7 for key in range(10_000)}}}
    assert encode_in_steps(data) == msgspec.json.encode(data)


def test_repeated_reads_follow_every_change(service):
    remote = Remote(service, "gaussian", tags={"a": "b"})

    def check(values, level=0.95):
        for _ in range(2):
            points, summary = track(remote)[2:], remote.get(level=level)
            assert [point["value"] for point in points] == pytest.approx(
                [np.mean(values[: point["n"]]) for point in points]
            )
            assert points[-1]["n"] == len(values)
            row, *_ = ok(service.http.get("/v1/table", params={"match": remote.name, "level": level}))
            assert row.items() >= (summary["estimates"]["mean"] | summary["tags"] | {"n": len(values)}).items()
            odd = ok(service.http.get("/v1/estimators", params={"match": remote.name, "tail_below": 0.01}))
            assert len(odd["items"]) == (values[-1] == 99)
        return row["age_seconds"]

    values = [0, 1] * 20
    remote.feed(values, time=range(START, START + 40))
    assert check(values) < check(values, level=0.5) < check(values)
    remote.feed([99], time=[START + 50])
    check([*values, 99])
    ok(service.http.patch(remote.url, json={"tags": {"a": "c"}}))
    check([*values, 99])
    ok(service.http.post(f"{remote.url}/reset"))
    remote.feed([5, 6] * 20, time=range(START, START + 40))
    assert len(track(remote, to=START + 9)) < len(track(remote))
    check([5, 6] * 20)


def test_a_tag_matches_whole_keys_and_values_only(service):
    prefix, long = fresh(), "é" * 300
    for name, tags in {"a": {"k": "v", "long": long}, "b": {"x": "k", "v": "y"}, "c": {"k": "vv"}}.items():
        Remote(service, "mean", f"{prefix}.{name}", tags=tags)
    for tags, expected in ((["k:v"], "a"), (["k:v", f"long:{long}"], "a"), (["k:v", "k:vv"], ""), (["v:y"], "b")):
        items = ok(service.http.get("/v1/estimators", params={"match": f"{prefix}.*", "tag": tags}))["items"]
        assert "".join(item["name"][-1] for item in items) == expected


def test_the_memo_is_bounded_and_still_helps_a_round_that_does_not_fit(monkeypatch):
    monkeypatch.setattr("app.views.memo.random", random.Random(0).random)
    memo, keys = Memo(1_000_000), list(map(str, range(200)))
    for _ in range(5):
        found = 0
        for key in keys:
            if memo.get(key):
                found += 1
            else:
                memo.put(key, bytes(10_000))
    assert found > 70 and sum(len(memo.get(key)) for key in keys) <= 1_000_000


@pytest.mark.parametrize("level", [0.95, 0.999999])
def test_rows_and_tails_made_together_are_those_of_each_summary(level):
    states = []
    for kind in KINDS:
        estimator = Estimator(kind, **KINDS[kind].example.get("spec", {}))
        states.append((estimator.model, estimator.state))
        for count in (1, 1, 1, 2, 30):
            columns = stream(kind, count, seed=len(states))
            estimator.update_many(columns.pop("values"), **columns)
            states.append((estimator.model, estimator.state))
    for kind in ("gaussian", "bernoulli", "poisson"):
        for values in ([1, 1, 1], [0, 1, 1]):
            for weight in (1e-3, 0.4, 1e7, 1e12):
                estimator = Estimator(kind).update_many(values, weight=[weight] * 3)
                states.append((estimator.model, estimator.state))
    for rows, each in zip(rows_of_each(states, level, 12), states, strict=True):
        expected = flatten(summarise(*each, level), 12)
        assert [row[0] for row in rows] == [row[0] for row in expected]
        found, wanted = (np.array([row[1:] for row in table], float) for table in (rows, expected))
        np.testing.assert_allclose(found, wanted, rtol=1e-13)
    alone = [last_tail(*each) for each in states]
    np.testing.assert_allclose(np.array(tails_of_each(states), float), np.array(alone, float), rtol=1e-12)


def test_tails_over_many_trials_made_together_are_scipys():
    rng, model = np.random.default_rng(0), Estimator("bernoulli").model
    trials = rng.integers(1, 600, (60, 2))
    hits = rng.binomial(trials, rng.random((60, 1)))
    states = [(model, Estimator("bernoulli").update_many(k, trials=n).state) for k, n in zip(hits, trials, strict=True)]
    following = stats.betabinom(trials[:, 1], 1 + hits[:, 0], 1 + trials[:, 0] - hits[:, 0])
    expected = np.minimum(2 * np.minimum(following.cdf(hits[:, 1]), following.sf(hits[:, 1] - 1)), 1)
    np.testing.assert_allclose(tails_of_each(states), expected, rtol=1e-8)
