"""Rows that are appended to logs must count as they would one by one, for every kind and setting."""

import time
from concurrent.futures import ThreadPoolExecutor
from random import Random
from statistics import median

import pytest

from app.store.base import STAMP_BYTES
from estimators import KINDS, Estimator
from tests.api.test_moving import bayesd
from tests.api.test_shortcuts import alike
from tests.estimators.support import stream
from tests.servers import Bayesd
from tests.servers.service import two_services
from tests.support import Remote, fresh, ok

START = 1_700_000_000
WAYS = ["time", "key", "event_id", "source"]


def fleet(service, kind="gaussian", count=3, **specification):
    prefix = fresh()
    ok(service.http.put(f"/v1/templates/{prefix}", json={"match": f"{prefix}.*", "kind": kind, **specification}))
    return [f"{prefix}.{number}" for number in range(count)]


def scrape(service, rows, headers=None, **query):
    return ok(service.http.post("/v1/observations", json=rows, params=query, headers=headers))


def repeatably(service, rows, way, number):
    """Sends the scrape of this number with one of the `WAYS` to know a repeat."""
    rows = [row | {"event_id": f"e{number}"} for row in rows] if way == "event_id" else rows
    query = {"time": {"dedupe": "time"}, "source": {"source": "log", "offset": 1000 * number}}.get(way, {})
    return scrape(service, rows, {"idempotency-key": str(number)} if way == "key" else None, **query)


def at(second, names, **fields):
    return [{"name": name, "value": second % 7, "time": START + second, **fields} for name in names]


def counts(service, names):
    return [Remote(service, name=name).n for name in names]


def rows_of(kind, count):
    columns = stream(kind, count)
    if isinstance(columns, list):
        return columns
    columns = {"value" if field == "values" else field: cells for field, cells in columns.items()}
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


SETTINGS = [
    ("gaussian", {"half_life": {"seconds": 300}}),
    ("gaussian", {"half_life": {"observations": 10}, "valid": {"max": median(stream("gaussian", 9)["values"])}}),
    ("gaussian", {"window": {"seconds": 600}}),
    ("gaussian", {"cumulative": True}),
]


@pytest.mark.parametrize(("kind", "settings"), [*[(kind, {}) for kind in KINDS], *SETTINGS])
def test_a_scrape_equals_its_rows_one_by_one(redis_service, kind, settings):
    specification = KINDS[kind].example.get("spec", {}) | settings
    [name], general = fleet(redis_service, kind, 1, **specification), Remote(redis_service, kind, **specification)
    rows = [row | {"time": START + 15 * number} for number, row in enumerate(rows_of(kind, 130))]
    rows = [{field: cell for field, cell in row.items() if field != "weight"} for row in rows]
    ok(general.post(rows, on_error="skip", source="log", offset=0))
    random, sent = Random(kind), 0
    while some := rows[sent : (sent := sent + random.choice([1, 1, 5, 9]))]:
        scrape(redis_service, [row | {"name": name} for row in some], dedupe="time")
    found, expected = (Remote(redis_service, name=each).get(at="newest") for each in (name, general.name))
    assert (found["n"], found["last"]["time"]) == (expected["n"], expected["last"]["time"])
    assert found["estimates"] == alike(expected["estimates"])


def test_a_scrape_appends_a_few_bytes_and_leaves_the_state_alone(redis_server):
    redis_server.client.flushall()
    with two_services(redis_server.url) as services:
        names = fleet(services[0], "quantiles")
        scrape(services[0], [row for second in range(200) for row in at(second, names)])
        head = redis_server.client.get(f"bayesd:{{10}}:h:{names[0]}")
        for second in range(200, 240):
            assert scrape(services[second % 2], at(second, names), dedupe="time")["accepted"] == 3
        assert redis_server.client.get(f"bayesd:{{10}}:h:{names[0]}") == head
        log, stamp = (
            redis_server.client.get(f"bayesd:{{10}}:log:{names[0]}"),
            redis_server.client.hget("bayesd:{10}:stamps", names[0]),
        )
        assert len(log or b"") + len(stamp) - STAMP_BYTES == 40 * 17
        summaries = [Remote(service, name=names[0]).get() for service in services]
        assert summaries[0] == summaries[1] and summaries[0]["n"] == 240


def verdict(service, names, way, second):
    reply = repeatably(service, at(second, names), way, second)
    return reply["accepted"], reply["duplicates"]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("size", [3, 130])
def test_a_repeated_scrape_counts_once_before_and_after_checkpoints(service, way, size):
    names = fleet(service, "mean", size)
    for second in range(120):
        assert verdict(service, names, way, second) == (size, 0)
        if second in (0, 9, 10, 119):
            assert [verdict(service, names, way, each) for each in (second, max(second - 5, 0))] == [(0, size)] * 2
    assert counts(service, names) == [120] * size
    points = [point for point in Remote(service, name=names[1]).get("/history") if point["quantity"] == "mean"]
    assert [point["n"] for point in points[-10:]] == list(range(111, 121))
    means = [sum(second % 7 for second in range(point["n"])) / point["n"] for point in points]
    assert [point["value"] for point in points] == pytest.approx(means)


@pytest.mark.parametrize("way", WAYS)
def test_scrapes_of_each_way_leave_the_states_alone(redis_server, way):
    redis_server.client.flushall()
    with Bayesd(redis_server.url) as service:
        names = fleet(service, count=130)
        verdict(service, names, way, 0)
        keys = [f"bayesd:{{10}}:h:{name}" for name in names]
        heads = redis_server.client.mget(keys)
        assert [verdict(service, names, way, second) for second in range(1, 20)] == [(130, 0)] * 19
        assert all(heads) and redis_server.client.mget(keys) == heads
        assert redis_server.client.hlen("bayesd:{10}:stamps") < 10


@pytest.mark.parametrize("way", WAYS)
def test_one_of_a_few_that_is_being_read_commits_whole_and_counts_once(redis_server, way):
    redis_server.client.flushall()
    with Bayesd(redis_server.url) as service:
        names = fleet(service)
        keys = [f"bayesd:{{10}}:h:{name}" for name in names]
        verdict(service, names, way, 0)
        Remote(service, name=names[0]).get()
        heads = redis_server.client.mget(keys)
        assert verdict(service, names, way, 1) == (3, 0)
        assert [new == old for new, old in zip(redis_server.client.mget(keys), heads, strict=True)] == [0, 1, 1]
        assert [verdict(service, names, way, second) for second in (0, 1)] == [(0, 3)] * 2
        assert counts(service, names) == [2] * 3


def test_a_scrapes_key_with_another_body_is_refused_only_where_it_was_used(service):
    names = fleet(service, count=260)
    for second in range(4):
        verdict(service, names[:130], "key", second)
    for expected in ((130, 0), (0, 130)):
        reply = repeatably(service, at(9, names), "key", 3)
        assert (reply["accepted"], reply["duplicates"]) == expected
        assert [each["row"] for each in reply["rejected"]] == list(range(130))
    assert verdict(service, names[:130], "key", 3) == (0, 130)


@pytest.mark.parametrize("earlier", [0, 2])
def test_the_highest_offset_counts_once(service, earlier):
    names = fleet(service)
    for offset in range(earlier):
        scrape(service, at(0, names, offset=offset), source="log")
    assert [scrape(service, at(1, names, offset=2**63 - 1), source="log")["accepted"] for _ in range(2)] == [3, 0]
    scrape(service, at(2, names))
    assert counts(service, names) == [earlier + 2] * 3


def test_an_event_id_is_known_whichever_way_it_came_and_comes_again(service):
    names = fleet(service, count=130)
    first, second = (Remote(service, name=name) for name in names[:2])
    for number in range(4):
        verdict(service, names, "event_id", number)
    assert ok(first.post({"value": 1, "event_id": "e2"}))["duplicates"] == 1
    assert ok(second.post({"values": [1] * 50, "event_id": [f"e{number}" for number in range(50)]}))["accepted"] == 46
    ok(service.http.post(f"{first.url}/reset"))
    rows = [row | {"time": None} for row in at(4, names)]
    assert repeatably(service, [*rows, rows[-1]], "event_id", 4)["duplicates"] == 2
    assert verdict(service, names, "event_id", 3) == (1, 129)
    assert counts(service, [*names[:3], names[-1]]) == [2, 50, 5, 5]


@pytest.mark.parametrize("way", WAYS)
def test_a_dump_knows_what_was_scraped_and_a_restore_forgets_what_came_later(service, way, tmp_path):
    with Bayesd(service.store if "redis" in service.store else None, key_prefix=fresh()) as own:
        names, store = fleet(own, count=130), ["--store", own.store, "--key-prefix", own.settings["key_prefix"]]
        for second in range(8):
            verdict(own, names, way, second)
            if second == 4:
                assert bayesd("dump", tmp_path / "dump", *store).returncode == 0
        assert bayesd("restore", tmp_path / "dump", "--if-exists", "overwrite", *store).returncode == 0
        assert [verdict(own, names, way, second) for second in range(3, 8)] == [(0, 130)] * 2 + [(130, 0)] * 3


def test_a_scrape_creates_just_the_estimators_that_get_a_row(service):
    plain, vector, bad, mixed, missing, other = names = fleet(service, "mean", 6, expire_after=1000)
    cells = [(plain, 1), (vector, [1, 2]), (bad, "x"), (mixed, "x"), (mixed, 2), (missing, None), (other, 3)]
    prefix = plain.rpartition(".")[0]
    rows = [{"sensor": name.rpartition(".")[2], "value": value} for name, value in cells]
    reply = scrape(service, rows, name=prefix + ".{sensor}")
    assert (reply["accepted"], reply["missing"], [each["row"] for each in reply["rejected"]]) == (4, 1, [2, 3])
    listed = ok(service.http.get("/v1/estimators", params={"match": f"{prefix}.*"}))["items"]
    assert [(each["name"], each["n"]) for each in listed] == [
        (name, int(name != missing)) for name in names if name != bad
    ]
    tagged = ok(service.http.get("/v1/estimators", params={"match": f"{prefix}.*", "tag": "sensor:5"}))["items"]
    assert [each["name"] for each in tagged] == [other]
    assert Remote(service, name=plain).post({"value": [1, 2]}).status_code == 422


def test_estimators_that_were_created_together_can_be_merged(service):
    names = fleet(service, "mean")
    scrape(service, [{"name": name, "value": value} for value, name in enumerate(names)])
    first, *others = (Remote(service, name=name) for name in names)
    for other in others:
        ok(service.http.post(f"{first.url}/merge", json=other.get("/state")))
    assert (first.n, first.get()["estimates"]["mean"]["value"]) == (3, 1)


def test_rows_that_cannot_be_logged_get_their_verdicts_among_those_that_can(service):
    names = fleet(service, count=6, valid={"min": -5})
    scrape(service, at(0, names), dedupe="time")
    rows = at(10, names)
    for row, change in zip(
        rows, [{}, {"value": None}, {"value": -9}, {"value": "x"}, {"time": START - 1}, {"time": None}], strict=True
    ):
        row |= change
    reply = scrape(service, rows, dedupe="time")
    assert (reply["accepted"], reply["missing"], reply["out_of_range"]) == (2, 1, 1)
    assert [(each["row"], each["field"]) for each in reply["rejected"]] == [(3, "value"), (5, "time")]
    assert counts(service, names) == [2, 1, 1, 1, 2, 1]


def test_a_row_that_would_overflow_is_refused_and_not_logged(service):
    [name] = fleet(service, count=1)
    scrape(service, [{"name": name, "value": 1e150, "weight": 1e8}])
    replies = [service.http.post("/v1/observations", json=[{"name": name, "value": -1e150}] * 3) for _ in range(3)]
    accepted = sum(reply.json().get("accepted", 0) for reply in replies)
    assert counts(service, [name]) == [1 + accepted]


def test_changes_by_another_worker_are_never_appended_over(store_url):
    with two_services(store_url) as (first, second):
        reset, deleted, bounded = names = fleet(first)
        for moment in range(3):
            scrape(first, at(moment, names))
        ok(second.http.post(f"/v1/estimators/{reset}/reset"))
        second.http.delete(f"/v1/estimators/{deleted}").raise_for_status()
        ok(second.http.patch(f"/v1/estimators/{bounded}", json={"valid": {"max": 1}}))
        assert scrape(first, at(5, names))["out_of_range"] == 1
        assert counts(second, names) == [1, 1, 3]

        def send(sender):
            service = (first, second)[sender % 2]
            return sum(
                scrape(service, at(10 + moment, names[:2]), dedupe="time", on_error="skip")["accepted"]
                for moment in range(12)
            )

        with ThreadPoolExecutor() as pool:
            assert sum(pool.map(send, range(4))) == 24
        assert counts(first, names[:2]) == [13, 13]


def test_appends_put_off_expiry_and_silence(service):
    [name] = fleet(service, count=1, expire_after=2)
    for _ in range(5):
        scrape(service, [{"name": name, "value": 1}])
        assert ok(service.http.get("/v1/estimators", params={"match": name, "silent_for": 0.5}))["items"] == []
        time.sleep(0.6)
    assert counts(service, [name]) == [5]


def test_the_history_of_scraped_rows_is_dense_toward_now(service):
    [name] = fleet(service, "mean", 1)
    for second in range(160):
        scrape(service, at(second, [name]))
    points = [point for point in Remote(service, name=name).get("/history") if point["quantity"] == "mean"]
    assert [point["n"] for point in points[-50:]] == list(range(111, 161))
    assert [point["n"] for point in points[:3]] == [1, 2, 3]
    for point in points:
        library = Estimator("mean")
        library.update_many([second % 7 for second in range(point["n"])])
        assert point["value"] == pytest.approx(library.summary()["estimates"]["mean"]["value"])


def test_a_polled_history_of_scraped_rows_follows_a_reset(service):
    [name] = fleet(service, "mean", 1)
    remote = Remote(service, name=name)
    for value in (-1, -2):
        for second in range(12):
            scrape(service, [{"name": name, "value": value, "time": START + second}])
            assert {point["value"] for point in remote.get("/history") if point["quantity"] == "mean"} == {value}
        ok(service.http.post(f"{remote.url}/reset"))


def test_many_event_ids_commit_whole(service):
    remote = Remote(service, "mean")
    for first, expected in ((0, (9000, 0)), (8000, (8000, 1000)), (0, (0, 9000))):
        reply = ok(remote.post({"values": [1] * 9000, "event_id": list(range(first, first + 9000))}))
        assert (reply["accepted"], reply["duplicates"]) == expected
    assert remote.n == 17_000


def test_observations_respect_if_match(service):
    remote = Remote(service, "mean").feed([1])
    tag = service.http.get(remote.url).headers["etag"]
    assert [remote.post({"value": 1}, headers={"if-match": tag}).status_code for _ in range(2)] == [200, 412]
    assert remote.n == 2


def test_a_log_is_never_replayed_under_settings_that_came_after_it(service):
    [name] = fleet(service, "mean", 1)
    remote = Remote(service, name=name)
    for second in range(125):
        scrape(service, [{"name": name, "value": second, "time": START + second}])
    ok(service.http.patch(remote.url, json={"cumulative": True}))
    after = [point for point in remote.get("/history") if point["quantity"] == "mean"]
    assert [point["value"] for point in after] == pytest.approx([(point["n"] - 1) / 2 for point in after])
    assert len(after) > 3


def test_a_change_of_tags_leaves_the_newest_history(service):
    [name] = fleet(service, "mean", 1)
    remote = Remote(service, name=name)
    for second in range(40):
        scrape(service, at(second, [name]))
    before = remote.get("/history")
    ok(service.http.patch(remote.url, json={"tags": {"site": "north"}}))
    assert remote.get("/history") == before and len({point["n"] for point in before}) == 40
