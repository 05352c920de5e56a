"""One Alertmanager process with its own port, which notifies a webhook at once."""

import json
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import httpx

from tests.servers.server import HOST, Disposable, wait_until

PROGRAM = shutil.which("prometheus-alertmanager") or shutil.which("alertmanager")


class Alertmanager(Disposable):
    def __init__(self, webhook: str) -> None:
        super().__init__()
        self._webhook = webhook

    def _set_up(self) -> None:
        self._folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="bayesd-alertmanager-")))
        config = {
            "route": {"receiver": "hook", "group_by": ["alertname"], "group_wait": "0s", "group_interval": "1s"},
            "receivers": [{"name": "hook", "webhook_configs": [{"url": self._webhook}]}],
        }
        (self._folder / "config.yml").write_text(json.dumps(config))
        self._address = f"{HOST}:{self._reserve_port()}"
        self.url = f"http://{self._address}"
        self._http = self._cleanup.enter_context(httpx.Client(base_url=self.url, timeout=60, trust_env=False))
        self.start()
        self._cleanup.callback(self.kill)

    def start(self) -> None:
        options = ["--config.file=config.yml", "--storage.path=data", "--log.level=error", "--cluster.listen-address="]
        self._process = subprocess.Popen([PROGRAM, *options, f"--web.listen-address={self._address}"], cwd=self._folder)
        wait_until(self._is_ready, "Alertmanager to start")

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def active(self, rule: str) -> list[dict]:
        return self._http.get("/api/v2/alerts", params={"filter": f'alertname="{rule}"'}).raise_for_status().json()

    def _is_ready(self) -> bool:
        with suppress(httpx.TransportError):
            return self._http.get("/-/ready").is_success
        return False
