"""Exporting, restoring and merging states, and moving whole stores."""

import base64
import gzip
import json
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
import redis

from bayesd.cli.transfer import _written_whole
from estimators import KINDS, Estimator
from estimators.export import _checksum
from tests.estimators.support import stream
from tests.servers import Bayesd, RedisServer
from tests.servers.service import environment
from tests.support import Remote, fresh, ok, refused


def bayesd(*arguments, stdin=None):
    command = [sys.executable, "-m", "bayesd", *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, env=environment({}), check=False)


def arm(service, successes, trials):
    return Remote(service, "bernoulli").feed([successes], trials=[trials])


@pytest.mark.parametrize("kind", KINDS)
def test_a_restored_state_is_the_same_bit_for_bit(service, kind):
    original, copy = Remote(service, kind, **KINDS[kind].example.get("spec", {}), tags={"a": "b"}), Remote(service)
    ok(original.post(stream(kind, 300), source="log", offset=0))
    state = original.get("/state")
    assert ok(service.http.put(f"{copy.url}/state", json=state)) == original.get() | {"name": copy.name}
    assert (copy.get("/state"), copy.get("/history")) == (state, original.get("/history"))
    assert ok(copy.post(stream(kind, 301), source="log", offset=0))["accepted"] == 1
    refused(service.http.put(f"{copy.url}/state", json=state), 409)


def test_tags_taken_from_any_column_are_restored(service):
    prefix, copy = fresh(), Remote(service)
    ok(service.http.put(f"/v1/templates/{prefix}", json={"match": f"{prefix}.*", "kind": "mean"}))
    ok(service.http.post("/v1/observations", json={"dc:id": "a", "value": 1}, params={"name": prefix + ".{dc:id}"}))
    state = Remote(service, name=f"{prefix}.a").get("/state")
    assert ok(service.http.put(f"{copy.url}/state", json=state))["tags"] == {"dc:id": "a"}


def test_states_pass_between_the_library_and_the_service(service):
    remote = Remote(service)
    ok(service.http.put(f"{remote.url}/state", json=Estimator("mean").update_many([1, 2]).export()))
    other = Estimator("mean").update(6).export()
    assert [ok(service.http.post(f"{remote.url}/merge", json=other))["n"] for _ in range(2)] == [3, 3]
    assert Estimator.restore(remote.get("/state"))["mean"] == 3


def test_a_merge_counts_each_state_once_and_equal_states_of_two_estimators_both(service):
    pooled, sources = arm(service, 3, 10), [arm(service, 5, 20), arm(service, 5, 20)]
    for source in [*sources, *sources, pooled]:
        ok(service.http.post(f"{pooled.url}/merge", json=source.get("/state")))
    assert pooled.get()["posterior"] == {"family": "beta", "alpha": 14, "beta": 38}


def test_a_later_state_of_a_merged_source_is_refused_until_it_is_reset(service):
    pooled, source = arm(service, 0, 1), arm(service, 1, 1)
    ok(service.http.post(f"{pooled.url}/merge", json=source.get("/state")))
    assert "twice" in refused(service.http.post(f"{pooled.url}/merge", json=source.feed([1]).get("/state")))
    ok(service.http.post(f"{source.url}/reset"))
    assert ok(service.http.post(f"{pooled.url}/merge", json=source.feed([1]).get("/state")))["n"] == 3


def test_a_state_that_does_not_fit_is_refused(service):
    remote, state = Remote(service, "poisson"), arm(service, 1, 2).get("/state")
    for sent, cause in (
        (state, "kind"),
        (state | {"format": 3}, "upgrade"),
        (state | {"specification": {"kind": "poisson"}}, "checksum"),
        ({}, "not an"),
    ):
        assert cause in refused(service.http.post(f"{remote.url}/merge", json=sent))


def test_a_store_moves_from_sqlite_to_redis_and_back(tmp_path):
    def contents(service):
        items = ok(service.http.get("/v1/estimators"))["items"]
        histories = [Remote(service, name=item["name"]).get("/history") for item in items]
        return items, histories, ok(service.http.get("/v1/templates"))

    def send(service):
        sensor = Remote(service, name="temp.a")
        by_offset = sensor.post({"values": list(range(100))}, source="log", offset=0)
        return ok(by_offset)["accepted"], ok(sensor.post({"value": 1, "event_id": "e"}))["accepted"]

    with Bayesd() as first, RedisServer() as redis:
        ok(first.http.put("/v1/templates/temp", json={"match": "temp.*", "kind": "gaussian"}))
        assert send(first) == (100, 1)
        Remote(first, "categorical", "words").feed(f"w{index}" for index in range(2000))
        dumped = tmp_path / "dump.jsonl.gz"
        assert bayesd("dump", dumped, "--store", first.store).returncode == 0
        assert b"Restored 2 estimators" in bayesd("restore", dumped, "--store", redis.url).stderr
        piped = bayesd("dump", "-", "--store", redis.url).stdout
        assert bayesd("restore", "-", "--store", f"sqlite:///{tmp_path}/back.db", stdin=piped).returncode == 0
        for store in (redis.url, f"sqlite:///{tmp_path}/back.db"):
            with Bayesd(store) as moved:
                assert contents(moved) == contents(first)
                assert send(moved) == (0, 0)


def test_dump_and_restore_never_overwrite_unasked(tmp_path):
    with Bayesd() as service:
        store, dumped = ("--store", service.store), tmp_path / "dump.jsonl.gz"
        gone, changed = Remote(service, "mean", "a").feed([1]), Remote(service, "mean", "b").feed([1])
        bayesd("dump", dumped, *store)
        assert b"--force" in bayesd("dump", dumped, *store).stderr
        service.http.delete(gone.url)
        changed.feed([2])

        *lines, _ = gzip.decompress(dumped.read_bytes()).splitlines(keepends=True)
        assert json.loads(lines[0])["format"] == 2
        assert b"cut short" in bayesd("restore", "-", *store, "--if-exists", "skip", stdin=b"".join(lines)).stderr
        assert b"already has estimator 'b'" in bayesd("restore", dumped, *store).stderr
        refused(service.http.get(gone.url), 404)
        assert b"skipped 1" in bayesd("restore", dumped, *store, "--if-exists", "skip").stderr
        assert (gone.n, changed.n) == (1, 2)
        bayesd("restore", dumped, *store, "--if-exists", "overwrite")
        assert changed.n == 1


def test_a_dump_of_a_store_that_is_not_there_makes_nothing(tmp_path, redis_service):
    for store in (f"sqlite:///{tmp_path}/typo/store.db", redis_service.store):
        result = bayesd("dump", tmp_path / "dump", "--store", store, "--key-prefix", "typo")
        assert result.returncode == 1 and b"there is no store" in result.stderr
    assert list(tmp_path.iterdir()) == []
    with redis.from_url(redis_service.store) as server:
        assert server.keys("typo*") == []


def test_a_dump_is_closed_before_it_is_renamed_or_removed(tmp_path, monkeypatch):
    def only_when_closed(change):
        def checked(path, *arguments, **options):
            assert file.closed
            return change(path, *arguments, **options)

        return checked

    for method in ("replace", "unlink"):
        monkeypatch.setattr(Path, method, only_when_closed(getattr(Path, method)))
    with _written_whole(str(tmp_path / "whole"), force=False) as file:
        file.write(b"all")
    with pytest.raises(EOFError), _written_whole(str(tmp_path / "broken"), force=False) as file:
        raise EOFError
    assert {each.name: each.read_bytes() for each in tmp_path.iterdir()} == {"whole": b"all"}


def test_an_unfit_dump_is_refused_before_anything_is_overwritten(tmp_path):
    def state_with(place, edited, *, resealed=True):
        def edit(lines):
            state = branch = lines[-2]["state"]
            for step in place[:-1]:
                branch = branch[step]
            branch[place[-1]] = edited
            if resealed:
                state["checksum"] = _checksum(state)

        return edit

    edits = [
        ("estimator 'z': the state does not match", state_with(("state", 2), 7, resealed=False)),
        ("estimator 'z': no estimator could", state_with(("service", "updated_at"), 1e308)),
        ("estimator 'z': no estimator could", state_with(("service", "history"), {"1": point(1e308, None)})),
        ("template 'any': kind", lambda lines: lines[1]["template"].update(kind="unheard of")),
        ("'a.0' twice", lambda lines: lines[-2].update(name="a.0")),
    ]
    with Bayesd() as service:
        ok(service.http.put("/v1/templates/any", json={"match": "*", "kind": "bernoulli"}))
        names = [*(f"a.{index}" for index in range(1250)), "z"]
        ok(service.http.post("/v1/observations", json=[{"name": name, "value": 1} for name in names]))
        dumped = bayesd("dump", "-", "--store", service.store).stdout
        first = Remote(service, name="a.0").feed([0])
        for cause, edit in edits:
            lines = [json.loads(line) for line in dumped.splitlines()]
            edit(lines)
            text = "\n".join(map(json.dumps, lines)).encode()
            outcome = bayesd("restore", "-", "--store", service.store, "--if-exists", "overwrite", stdin=text)
            assert (outcome.returncode, first.n) == (1, 2)
            assert cause in outcome.stderr.decode()


def test_a_state_that_no_log_could_follow_is_refused(service):
    state = Remote(service, "mean").feed([1, 2]).get("/state")
    edits = [
        {"state": [*state["state"][:2], 0, *state["state"][3:]]},
        *({"service": state["service"] | {"times": [recent, []]}} for recent in ([], [2, 1])),
    ]
    for edited in (state | edit for edit in edits):
        reply = service.http.put(f"{Remote(service).url}/state", json=edited | {"checksum": _checksum(edited)})
        assert "no estimator could" in refused(reply)


def point(clock, state):
    return base64.b64encode(msgspec.msgpack.encode([clock, 1, state and msgspec.msgpack.encode(state)])).decode()


def test_a_point_of_history_that_makes_no_sense_is_left_out(service):
    original, copy = Remote(service, "multivariate_gaussian"), Remote(service)
    original.feed([[1, 2], [2, 1], [4, 4]], time=[10, 20, 30])
    state = original.get("/state")
    number, first = next(iter(state["service"]["history"].items()))
    packed = msgspec.msgpack.decode(msgspec.msgpack.decode(base64.b64decode(first))[2])
    packed[0] = [[[0, 3], b""] if isinstance(part, list) else part for part in packed[0]]
    state["service"]["history"][number] = point(10.0, packed)
    ok(service.http.put(f"{copy.url}/state", json=state | {"checksum": _checksum(state)}))
    assert copy.get("/history") == [row for row in original.get("/history") if row["n"] > 1]
