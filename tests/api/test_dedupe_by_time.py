"""`dedupe=time` and `dry_run`."""

import random
import time

from app.engine.seen_times import TIMES_KEPT, SeenTimes
from tests.support import Remote, fresh, ok, refused


def send(remote, times, **query):
    reply = ok(remote.post({"values": [1] * len(times), "time": times}, dedupe="time", on_error="skip", **query))
    return reply["accepted"], reply["duplicates"], len(reply["rejected"])


def test_a_repeat_counts_once_and_a_late_row_counts(service):
    remote = Remote(service, "mean")
    assert send(remote, [10, 20, 40, 40]) == (3, 1, 0)
    assert send(remote, [20.0000001, 30, 40.000001, 50]) == (3, 1, 0)
    assert remote.n == 6


def test_a_row_that_cannot_be_told_is_rejected_with_the_reason(service):
    remote = Remote(service, "mean")
    assert send(remote, list(range(1000, 1100))) == (100, 0, 0)
    assert send(remote, [1050, 1099, 1100]) == (1, 1, 1)
    assert "too old to tell" in refused(remote.post({"value": 1, "time": 1050.5}, dedupe="time"))
    assert "is missing" in refused(remote.post({"value": 1}, dedupe="time"))
    assert remote.n == 101


def test_batches_that_have_swapped_both_count(service):
    remote = Remote(service, "mean")
    for start in (1000, 1200, 1100):
        assert send(remote, list(range(start, start + 100))) == (100, 0, 0)
    assert send(remote, [1150, 1299]) == (0, 1, 1)


def test_a_fast_clock_makes_no_current_row_too_old(service):
    remote, now = Remote(service, "mean"), time.time()
    ahead, current = [now + 200 + k for k in range(40)], [now - 5 + k / 10 for k in range(10)]
    assert [send(remote, times) for times in (ahead, current, ahead + current)] == [(40, 0, 0), (10, 0, 0), (0, 50, 0)]


def test_seen_times_never_take_a_counted_time_for_new():
    rng, seen, counted = random.Random(1), SeenTimes(), set()
    for step in range(400):
        times = {rng.randrange(50 * step, 50 * step + 3000) for _ in range(rng.choice([1, 3, 40]))}
        new = [each for each in times if each not in seen.recent and not seen.is_forgotten(each)]
        assert not counted & set(new)
        seen, counted = seen.added(new, 1e9), counted | set(new)
        assert seen.recent == sorted(counted)[-TIMES_KEPT:] and len(seen.forgotten) <= 4


def test_a_dry_run_answers_as_the_request_would_and_changes_nothing(service):
    remote = Remote(service, "gaussian", valid={"max": 10})
    ok(remote.post({"value": 1, "event_id": "a"}))
    before, word = remote.get(), fresh()
    body = {"values": [1, 2, None, 11, word], "event_id": list("abcde")}
    tried = ok(remote.post(body, on_error="skip", dry_run="true"))
    assert remote.get() == before and word not in service.http.get("/v1/rejects").text
    del tried["preview"]
    assert tried == ok(remote.post(body, on_error="skip")) and (tried["accepted"], tried["duplicates"]) == (1, 1)


def test_rejects_name_their_estimators(service):
    first, second = Remote(service, "mean"), Remote(service, "mean")
    rows = [(first, 1, "never"), (first, 1, 5), (second, "word", 5)]
    ok(service.http.post("/v1/observations", json=[{"name": to.name, "value": v, "time": t} for to, v, t in rows]))
    assert [each["name"] for each in ok(service.http.get("/v1/rejects"))[:2]] == [second.name, first.name]
