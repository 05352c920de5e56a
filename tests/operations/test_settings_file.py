"""`serve --config`: what the file may hold, what wins over it, and reloading it in one worker and in several."""

import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from app.configuration import Configuration
from app.errors import CannotStart
from tests.servers import Bayesd, wait_until
from tests.servers.service import environment
from tests.support import ok, refused

FILE = """
max_body_mb = 1

[templates.disks]
match = "disk.*"
kind = "mean"
tags = {env = "prod"}

[tokens.admin]
token = "admin-s3cr3t"
may = ["read", "observe", "manage"]

[tokens.gateway]
token = {file = "gateway.token"}
may = ["observe"]
match = "disk.*"
"""


def bearer(token):
    return {"authorization": f"Bearer {token}"}


@pytest.fixture
def file(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("BAYESD_")]:
        monkeypatch.delenv(name)
    (tmp_path / "gateway.token").write_text("gateway-s3cr3t\n")
    (tmp_path / "bayesd.toml").write_text(FILE)
    return tmp_path / "bayesd.toml"


def test_flags_win_over_variables_and_those_over_the_file(file, monkeypatch):
    file.write_bytes(b'\xef\xbb\xbfport = 1\r\nworkers = 2\r\ncache_mb = 3\r\nstore = {env = "WHERE"}\r\n')
    for name, text in {"BAYESD_PORT": "4", "BAYESD_WORKERS": "5", "WHERE": "redis://db"}.items():
        monkeypatch.setenv(name, text)
    settings = Configuration.load(file, port=6, host=None).settings
    assert (settings.port, settings.workers, settings.cache_mb) == (6, 5, 3)
    assert settings.store.get_secret_value() == "redis://db"
    # As Kubernetes sets it for a Service named bayesd.
    monkeypatch.setenv("BAYESD_PORT", "tcp://10.0.0.11:8000")
    assert Configuration.load(file).settings.port == 1


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("max_body_mb = 1", "max_body = 1", "max_body: unknown key"),
        ("max_body_mb = 1", "max_body_mb = -1", "max_body_mb: "),
        ("max_body_mb = 1", "max_body_mb = inf", "max_body_mb: "),
        ("max_body_mb = 1", "max_body_mb = ", "line 2"),
        ("max_body_mb = 1", 'token = {env = "NOT_SET_ANYWHERE"}', "token: the variable NOT_SET_ANYWHERE is not set"),
        ("max_body_mb = 1", 'token = ""', "token: it is empty"),
        ("[templates.disks]", "[template.disks]", "template: unknown key"),
        ("[templates.disks]", '[templates."a/b"]', "templates.a/b"),
        ('"mean"', '"meen"', "templates.disks"),
        ('"mean"', '"mean"\nhalflife = 3', "templates.disks.halflife: unknown key"),
        ('["observe"]', '["write"]', "tokens.gateway.may"),
        ('may = ["observe"]', "", "tokens.gateway.may"),
        ('["observe"]\nmatch = "disk.*"', '["observe"]\nmatch = "a,b"', "tokens.gateway.match"),
        ('["observe"]\nmatch', '["observe"]\nmatches', "tokens.gateway.matches: unknown key"),
        ("gateway.token", "nowhere", "tokens.gateway.token: cannot read nowhere"),
        ('{file = "gateway.token"}', '{path = "s3cr3t"}', "tokens.gateway.token: give text"),
        ('{file = "gateway.token"}', '"s3cr3t\\nmore"', "tokens.gateway.token: a token is one line"),
        ('{file = "gateway.token"}', '"admin-s3cr3t"', "tokens.gateway.token: it is the same as admin"),
    ],
)
def test_a_bad_file_is_refused_by_its_key_and_without_a_secret(file, old, new, said):
    assert old in FILE
    file.write_text(FILE.replace(old, new))
    with pytest.raises(CannotStart) as refusal:
        Configuration.load(file)
    assert said in str(refusal.value) and file.name in str(refusal.value)
    assert "s3cr3t" not in str(refusal.value)


def test_the_manuals_file_loads(file, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs/operations.md").read_text(encoding="utf-8")
    file.write_text(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1])
    file.with_name("admin.token").write_text("admin")
    monkeypatch.setenv("REDIS_URL", "redis://db")
    monkeypatch.setenv("GATEWAY_TOKEN", "gateway")
    assert [name for name, _ in Configuration.load(file).tokens] == ["admin", "gateway"]


def test_the_files_tokens_are_enough_to_listen_anywhere(file):
    assert Configuration.load(file, host="0.0.0.0").needs_token


@contextmanager
def serving(file, **settings):
    with Bayesd(config=file, **settings) as service:
        if "workers" in settings:
            service.wait_for_workers()
        service.http.headers.update(bearer("admin-s3cr3t"))
        yield service
        assert "Traceback" not in service.log and "s3cr3t" not in service.log, service.log


def reload(service, file, text, awaited="Reloaded", times=1):
    before = service.log.count(awaited)
    file.write_text(text)
    service.process.send_signal(signal.SIGHUP)
    wait_until(lambda: service.log.count(awaited) >= before + times, f"{awaited!r} in the log")


def observe(client, token, name="disk.a"):
    return client.post(f"/v1/estimators/{name}/observations", json={"value": 1}, headers=bearer(token)).status_code


def test_what_the_file_defines_is_in_force_and_cannot_be_changed(file):
    with serving(file) as service:
        assert observe(service.http, "gateway-s3cr3t") == 200
        assert ok(service.http.get("/v1/estimators/disk.a"))["tags"] == {"env": "prod"}
        template = {"match": "disk.*", "kind": "gaussian"}
        assert "settings file" in refused(service.http.put("/v1/templates/disks", json=template), 409)
        assert "settings file" in refused(service.http.delete("/v1/templates/disks"), 409)
        ok(service.http.put("/v1/templates/a", json=template))
        assert [each["name"] for each in ok(service.http.get("/v1/templates"))] == ["a", "disks"]
        assert observe(service.http, "gateway-s3cr3t", "disk.b") == 200
        assert ok(service.http.get("/v1/estimators/disk.b"))["kind"] == "mean"

        reload(service, file, "cache_mb = 1\n" + FILE[FILE.index("[tokens.admin]") :])
        assert "Only a restart can change cache_mb" in service.log
        assert "changing max_body_mb, templates.disks" in service.log
        assert [each["name"] for each in ok(service.http.get("/v1/templates"))] == ["a"]

        reload(service, file, "")
        assert service.http.get("/v1/templates").status_code == 401
        assert service.http.get("/v1/templates", headers={"authorization": ""}).status_code == 401

        # The store's URL is found in the file too, where the secrets of tokens may be out of reach.
        file.write_text(f'store = "{service.store}"\n' + FILE.replace("gateway.token", "nowhere"))
        command = [sys.executable, "-m", "bayesd", "dump", "-", "--config", file]
        assert b"disk.b" in subprocess.run(command, env=environment({}), capture_output=True, check=True).stdout


def test_every_worker_reloads_and_a_bad_file_leaves_the_old_one(file):
    with serving(file, workers=2) as service:
        clients = [httpx.Client(base_url=service.url, trust_env=False) for _ in range(12)]

        def answers(token):
            """Several times on each open connection, so that the fast path has remembered the request."""
            return {observe(client, token) for client in clients for _ in range(3)}

        assert answers("gateway-s3cr3t") == {200}
        with service.http.stream("GET", "/v1/events") as stream:
            file.with_name("gateway.token").write_text("rotated-s3cr3t")
            reload(service, file, FILE.replace("admin-s3cr3t", "new-s3cr3t"), times=2)
            assert stream.read().startswith(b"retry")
        assert (answers("gateway-s3cr3t"), answers("rotated-s3cr3t")) == ({401}, {200})

        reload(service, file, FILE.replace('"mean"', '"meen"'), "Refused to reload")
        assert "templates.disks" in service.log.splitlines()[-1]
        assert (answers("admin-s3cr3t"), answers("new-s3cr3t")) == ({401}, {200})
        for client in clients:
            client.close()

        # Workers that start while the file is bad get the last good one.
        for counters in list(service.folder.glob("bayesd-metrics-*/counter_*")):
            os.kill(int(counters.stem.partition("_")[2]), signal.SIGKILL)
        with httpx.Client(base_url=service.url, trust_env=False, timeout=60) as client:
            wait_until(lambda: len(list(service.folder.glob("bayesd-metrics-*/counter_*"))) == 4, "new workers", 180)
            assert observe(client, "new-s3cr3t", "disk.new") == 200
        wait_until(lambda: service.log.count("ended with code -9") == 2, "both deaths in the log")
