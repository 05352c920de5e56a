"""A store that is down, silent, full or outpaced gives 503, loses nothing, and recovers by itself."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.faults.conftest import PATIENT
from tests.faults.load import stream_of_ones
from tests.faults.race import Race, label_counts, patiently
from tests.servers import Bayesd, RedisServer, two_services, wait_until
from tests.support import Remote, ok, refused

REQUESTS = [
    ("GET", "/readyz", None),
    ("GET", "/metrics?match=*", None),
    ("GET", "/v1/estimators", None),
    ("GET", "/v1/estimators/a", None),
    ("GET", "/v1/estimators/a/history", None),
    ("GET", "/v1/events", None),
    ("GET", "/v1/rejects", None),
    ("GET", "/v1/table", None),
    ("GET", "/v1/templates", None),
    ("PUT", "/v1/estimators/b", {"kind": "mean"}),
    ("PUT", "/v1/templates/b", {"match": "b*", "kind": "mean"}),
    ("POST", "/v1/estimators/b/observations", {"value": 1}),
    ("POST", "/v1/observations", [{"name": "b", "value": 1}]),
    ("POST", "/v1/choose", {"names": ["a"]}),
    ("DELETE", "/v1/estimators/b", None),
]


def assert_all_unavailable(service):
    with ThreadPoolExecutor(len(REQUESTS)) as pool:
        for reply in pool.map(lambda each: service.http.request(each[0], each[1], json=each[2]), REQUESTS):
            assert "Redis" in refused(reply, 503)
            assert reply.headers["retry-after"] == "1"
    ok(service.http.get("/healthz"))


def test_a_store_that_is_down_at_start_and_again_later():
    with RedisServer() as server:
        server.kill()
        # Longer than the client waits: a refused connection must not take the timeout to report.
        with Bayesd(server.url, store_timeout=600) as service:
            for n in (1, 2):
                assert_all_unavailable(service)
                server.start()
                ok(patiently(lambda: service.http.get("/readyz")))
                assert Remote(service, "bernoulli", "a").feed([1]).n == n
                server.kill()
            assert "Traceback" not in service.log


def test_a_store_that_is_silent(own_redis):
    with Bayesd(own_redis.url, store_timeout=1) as service:
        busy = Remote(service, "bernoulli")
        with Race([service]) as race, stream_of_ones(service, busy.name):
            race.advance(3)
            own_redis.pause()
            try:
                assert_all_unavailable(service)
                # Further writes keep arriving, and must not keep this read from its answer.
                refused(service.http.get(busy.url), 503)
                race.stall()
            finally:
                own_redis.resume()
            race.advance(3)
        race.verify()


def test_a_long_queue_learns_of_a_silent_store_all_at_once(own_redis):
    names = [f"queue.{number}" for number in range(1000)]
    with Bayesd(own_redis.url, store_timeout=1) as service, ThreadPoolExecutor(12) as pool:

        def send(turn):
            return service.http.post(
                "/v1/observations", json=[{"name": f"{name}.{turn}", "value": 1} for name in names]
            )

        own_redis.pause()
        try:
            for reply in pool.map(send, range(12)):
                refused(reply, 503)
            assert service.counter("bayesd_commit_seconds_count") < 8
        finally:
            own_redis.resume()


def test_overload_gives_503_and_counts_exactly_what_it_acknowledges(own_redis):
    with Bayesd(own_redis.url, max_waiting=3, **PATIENT) as service:
        with Race([service]) as race:
            race.advance(10)
        assert race.statuses[503]
        assert race.verify()["stored"] == len(race.rows("acknowledged"))
        # Refusals give their places back.
        estimator = Remote(service, "bernoulli")
        for _ in range(5):
            refused(estimator.post({"value": 7}))
            refused(service.http.get("/v1/estimators/nobody"), 404)
        assert estimator.feed([1]).n == 1


@pytest.fixture
def small_disk(tmp_path):
    """A tmpfs in a mount namespace of its own: the command that enters it, and the folder as seen from outside."""
    script = f"mount -t tmpfs -o size=16m tmpfs {tmp_path} && echo mounted && exec cat"
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script]
    if sys.platform != "linux":
        pytest.skip("a small disk needs Linux")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, **pipes) as holder:
        if (said := holder.stdout.readline()) != b"mounted\n":
            pytest.skip(f"this machine does not let tests mount a tmpfs: {said.decode()}")
        enter = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]
        yield enter, Path(f"/proc/{holder.pid}/root{tmp_path}")


def test_sqlites_disk_is_full(small_disk, tmp_path):
    enter, folder = small_disk
    with two_services(f"sqlite:///{tmp_path}/store.db", wrapper=enter, **PATIENT) as services:
        with Race(services) as race:
            race.advance(3)
            with (folder / "ballast").open("wb", buffering=0) as ballast, pytest.raises(OSError, match="No space"):
                while True:
                    ballast.write(bytes(1 << 16))
            race.stall()
            assert label_counts(services[1], race.names["key"])
            (folder / "ballast").unlink()
            race.advance()
        race.verify()
        for service in services:
            service.kill()
        services[0].start()
        race.services = services[:1]
        race.verify()


def test_expired_estimators_are_swept_and_others_stay(pair):
    def stored():
        return ok(pair[0].http.get("/v1/estimators", params={"limit": 1, "match": "none"}))["stored"]

    before = stored()
    reprieved = Remote(pair[0], "bernoulli", expire_after=3600).feed([1])
    ok(pair[0].http.put("/v1/templates/brief", json={"match": "brief.*", "kind": "bernoulli", "expire_after": 0.5}))
    rows = [{"name": f"brief.{number}", "value": 1} for number in range(1500)]
    assert ok(pair[1].http.post("/v1/observations", json=rows))["accepted"] == 1500
    wait_until(lambda: stored() == before + 1, "the sweep")
    assert reprieved.n == 1
    assert Remote(pair[0], name="brief.0").feed([1]).n == 1
    wait_until(lambda: stored() == before + 1, "the next sweep")
