"""`bayesd demo`, as a process."""

import re
import signal
import subprocess
import sys

import httpx
import pytest
from playwright.sync_api import expect

from tests.dashboard.visitor import Visitor
from tests.servers.server import HOST, Disposable, wait_until
from tests.servers.service import environment
from tests.support import ok


class Demo(Disposable):
    """Its temporary files go in `folder`, where BAYESD_STORE also points."""

    def __init__(self, folder, port=None, **settings):
        super().__init__()
        self.folder, self.port, self.settings = folder, port, settings

    def _set_up(self):
        port = self.port or self._reserve_port()
        self.url = f"http://{HOST}:{port}"
        settings = {"store": f"sqlite:///{self.folder}/mine.db", **self.settings}
        self.process = subprocess.Popen(
            [sys.executable, "-m", "bayesd", "demo", "--port", str(port)],
            env=environment(settings) | {"TMPDIR": str(self.folder)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self._cleanup.enter_context(self.process)
        self._cleanup.callback(self.process.kill)
        self.first_line = self.process.stdout.readline()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_it_feeds_every_stream_and_leaves_nothing_behind(tmp_path, stop):
    with Demo(tmp_path, token="secret", max_estimators=1) as demo:
        assert demo.first_line == f"The demo is at {demo.url}\n"
        with httpx.Client(base_url=demo.url, headers={"authorization": "Bearer secret"}, trust_env=False) as http:

            def counts():
                return {each["name"]: each["n"] for each in ok(http.get("/v1/estimators", timeout=60))["items"]}

            first = counts()
            assert {"checkout.control", "greenhouse.temperature", "harbour.wind", "geyser.eruptions"} < set(first)
            assert min(first.values()) > 10
            assert http.delete("/v1/estimators/api.breaking_point").is_success
            wait_until(lambda: counts()["checkout.control"] > first["checkout.control"] + 15, "live rows")
            assert {reject["name"] for reject in ok(http.get("/v1/rejects"))} <= {"api.breaking_point"}
            with http.stream("GET", "/v1/events"):
                demo.process.send_signal(stop)
                assert demo.process.wait(60) == 0
        assert "Traceback" not in demo.process.stdout.read()
    assert list(tmp_path.iterdir()) == []


def test_it_sends_nothing_to_a_service_that_has_the_port(tmp_path, own_service):
    with Demo(tmp_path, own_service.port) as demo:
        assert demo.process.wait(60) != 0
        assert "address already in use" in demo.first_line
    assert ok(own_service.http.get("/v1/estimators"))["stored"] == 0
    assert list(tmp_path.iterdir()) == []


def test_a_newcomer_sees_an_alert_and_an_incident_and_follows_it(browser, tmp_path):
    with Demo(tmp_path) as demo, Visitor(browser, demo.url) as visitor:
        concerns = visitor.open().locator(".attention li")
        expect(concerns.filter(has_text="disk.backups").locator(".chip")).to_have_text("alert")
        concerns.filter(has_text=re.compile("^incident")).get_by_role("link", name="boiler.temperature").click()
        page = visitor.arrive("boiler.temperature")
        expect(visitor.card("Recent readings").locator(".annotation").first).to_be_visible()
        n = page.locator(".n .large")
        expect(n).not_to_have_text(n.inner_text())
