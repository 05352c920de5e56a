"""One Prometheus process with its own port and folder."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import httpx

from tests.servers.server import HOST, Disposable, wait_until


class Prometheus(Disposable):
    def __init__(self, config: dict, *flags: str, wrapper: Sequence[str] = ()) -> None:
        super().__init__()
        self._config, self._flags, self._wrapper = config, flags, wrapper

    def _set_up(self) -> None:
        folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="bayesd-prometheus-")))
        (folder / "config.yml").write_text(json.dumps(self._config))
        self.port = self._reserve_port()
        address = f"{HOST}:{self.port}"
        self._http = self._cleanup.enter_context(
            httpx.Client(base_url=f"http://{address}", timeout=60, trust_env=False)
        )
        command = ["prometheus", "--config.file=config.yml", "--storage.tsdb.path=data", "--log.level=error"]
        self.process = self._cleanup.enter_context(
            subprocess.Popen([*self._wrapper, *command, *self._flags, f"--web.listen-address={address}"], cwd=folder)
        )
        self._cleanup.callback(self.process.kill)
        wait_until(self._is_ready, "Prometheus to start")

    def query(self, expression: str) -> list[float]:
        reply = self._http.get("/api/v1/query", params={"query": expression}).raise_for_status()
        return [float(series["value"][1]) for series in reply.json()["data"]["result"]]

    def _is_ready(self) -> bool:
        with suppress(httpx.TransportError):
            return self._http.get("/-/ready").is_success
        return False
