"""A store that may lose data is refused, and no message gives a secret away."""

import os
import subprocess
import sys
from urllib.parse import quote

import pytest

from tests.faults.race import patiently
from tests.operations.conftest import READ_TOKEN, TOKEN
from tests.servers import Bayesd, Cluster, RedisServer, wait_until
from tests.support import CSV, Remote, ok, refused

PASSWORD = "s3cr3t/p@ss"
UNSAFE = [
    ({"appendonly": "no"}, "appendonly yes"),
    ({"maxmemory-policy": "allkeys-lru"}, "maxmemory-policy noeviction"),
    ({"maxmemory-policy": "volatile-lru"}, "maxmemory-policy noeviction"),
]


def refusal(store, **settings):
    with pytest.raises(RuntimeError, match="did not start") as failure:
        Bayesd(store, **settings).__enter__()
    assert "Traceback" not in str(failure.value)
    return str(failure.value)


def assert_no_secret(text):
    for secret in ("s3cr3t", TOKEN, READ_TOKEN):
        assert secret not in text


@pytest.mark.parametrize(("config", "remedy"), UNSAFE)
def test_an_unsafe_redis_is_refused_at_start(config, remedy):
    with RedisServer(config) as server:
        said = refusal(server.url)
        assert remedy in said
        assert "--throwaway" in said
        assert server.client.dbsize() == 0


def test_the_very_first_csv_may_have_gaps():
    with Bayesd() as service:
        assert ok(Remote(service, "mean").post(content="value\n1\nNA\n", headers=CSV))["missing"] == 1


def test_a_users_own_app_on_the_path_breaks_no_command_or_child_process(tmp_path, monkeypatch):
    (tmp_path / "app.py").write_text("raise SystemExit('not ours')")
    (tmp_path / "estimators").mkdir()
    (tmp_path / "estimators" / "__init__.py").write_text("raise SystemExit('not ours')")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")]))
    with Bayesd(workers=2) as service:
        Remote(service, "mean").feed([1])
        for command in (
            ["dump", "all.jsonl", "--store", service.store],
            ["restore", "all.jsonl", "--store", "sqlite:///b"],
        ):
            subprocess.run([sys.executable, "-m", "bayesd", *command], cwd=tmp_path, check=True)
        assert "not ours" not in service.log


def test_throwaway_accepts_it_and_says_so():
    with RedisServer(UNSAFE[0][0] | UNSAFE[1][0]) as server, Bayesd(server.url, throwaway=True) as service:
        assert Remote(service, "bernoulli").feed([1]).n == 1
        assert "throwaway" in service.log
        assert "throwaway" in ok(service.http.get("/readyz"))["durability"]


def test_readiness_follows_what_redis_will_keep():
    with RedisServer() as server, Bayesd(server.url) as service:
        assert "every acknowledged write is on disk" in ok(service.http.get("/readyz"))["durability"]
        server.client.config_set("appendfsync", "everysec")
        assert "can lose the last 1 to 2 s" in ok(service.http.get("/readyz"))["durability"]
        for config, remedy in UNSAFE:
            [(setting, unsafe)] = config.items()
            server.client.config_set(setting, unsafe)
            assert remedy in refused(service.http.get("/readyz"), 503)
            server.client.config_set(*remedy.split())
            ok(service.http.get("/readyz"))


def test_a_redis_that_turns_unsafe_gets_no_writes_until_it_is_mended():
    with RedisServer() as server, Bayesd(server.url) as service:
        estimator = Remote(service, "bernoulli")
        server.client.config_set("maxmemory-policy", "allkeys-lru")
        wait_until(lambda: estimator.post({"value": 1}).status_code == 503, "the service to look at Redis")
        before = estimator.n
        assert "noeviction" in refused(estimator.post({"values": [1]}), 503)
        server.client.config_set("maxmemory-policy", "noeviction")
        assert ok(patiently(lambda: estimator.post({"value": 1})))["n"] == before + 1
        assert service.log.count("Refusing writes") == 1


def test_each_node_of_a_cluster_is_judged_while_another_is_down():
    with Cluster() as cluster, Bayesd(cluster.url) as service:
        estimators = [Remote(service, "bernoulli", f"e{index}") for index in range(12)]

        def any_write_counts():
            return any(each.post({"value": 1}).is_success for each in estimators)

        cluster.nodes[0].kill()
        for policy, is_safe in (("allkeys-lru", False), ("noeviction", True)):
            for node in cluster.nodes[1:]:
                node.client.config_set("maxmemory-policy", policy)
            wait_until(lambda is_safe=is_safe: any_write_counts() == is_safe, f"the service to notice {policy}")


def test_a_redis_that_comes_up_late_and_unsafe_gets_no_writes():
    with RedisServer({"appendonly": "no"}) as server:
        server.kill()
        with Bayesd(server.url) as service:
            server.start()
            wait_until(lambda: "appendonly yes" in service.http.get("/readyz").text, "the service to look at Redis")
            assert "appendonly yes" in refused(service.http.put("/v1/estimators/a", json={"kind": "mean"}), 503)
            server.client.config_set("appendonly", "yes")
            ok(patiently(lambda: service.http.get("/readyz")))


def test_no_secret_in_logs_or_replies():
    with RedisServer(password=PASSWORD) as server, Bayesd(server.url, token=TOKEN, read_token=READ_TOKEN) as service:
        said = []

        def ask_around():
            for path in ("/readyz", "/metrics", "/openapi.json", "/v1/estimators", "/v1/estimators/a", "/v1/rejects"):
                for token in (TOKEN, READ_TOKEN, f"{TOKEN}x"):
                    reply = service.http.get(path, headers={"authorization": f"Bearer {token}"})
                    said.append(f"{reply.headers} {reply.text}")
            said.append(service.http.post("/v1/observations", params={"token": TOKEN}, json={"value": 1}).text)

        ask_around()
        server.client.config_set("requirepass", "another")
        server.client.client_kill_filter(_type="normal")
        refused(service.http.get("/readyz"), 503)
        ask_around()
        server.kill()
        ask_around()
        service.stop()
        assert server.address in service.log
        assert_no_secret(service.log + "".join(said))


@pytest.mark.parametrize(
    "url",
    [
        "redis://:{quoted}@{address}",
        "redis://:{plain}@{address}",
        "redis://:{quoted}@{address}/?pasword={quoted}",
        "redis+sentinel://:{quoted}@{address}/main?sentinel_password={quoted}",
        "postgres://user:{quoted}@{address}",
    ],
)
def test_no_secret_in_a_refusal_to_start(redis_server, url):
    url = url.format(plain=PASSWORD, quoted=quote(PASSWORD, safe=""), address=redis_server.address)
    assert_no_secret(refusal(url, token=TOKEN))


def test_no_secret_in_a_refusal_of_settings():
    assert_no_secret(refusal(f"sqlite:///{PASSWORD}", token=TOKEN, read_token=TOKEN))
