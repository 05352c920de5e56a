"""One Redis process with its own port and folder."""

import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

HOST = "127.0.0.1"
# Below the ports that the kernel gives to outgoing connections, so that nothing takes one during a restart.
_PORTS = range(12_000, 32_000)


def wait_until(condition: Callable[[], object], what: str, seconds: float = 60.0) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds:g} s for {what}")
        time.sleep(0.01)


class Disposable:
    """Whatever `_set_up` puts on `_cleanup` is undone by `close`, also when setting up fails."""

    def __init__(self) -> None:
        self._cleanup = ExitStack()

    def _set_up(self) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        try:
            self._set_up()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._cleanup.close()

    def _reserve_port(self) -> int:
        """Holding the UDP port of the same number keeps parallel test runs off it, even while the server is down."""
        while True:
            port = random.SystemRandom().choice(_PORTS)
            reservation = socket.socket(type=socket.SOCK_DGRAM)
            try:
                reservation.bind((HOST, port))
                socket.create_server((HOST, port)).close()
            except OSError:
                reservation.close()
            else:
                self._cleanup.enter_context(reservation)
                return port


class RedisServer(Disposable):
    """Durable unless `config` says otherwise. `stop`, `kill` and `start` keep the port and the data."""

    _ready_line = b"Ready to accept connections"

    def __init__(
        self,
        config: Mapping[str, object] | None = None,
        *,
        binary: str = "redis-server",
        password: str | None = None,
        tls: bool = False,
    ) -> None:
        super().__init__()
        self.config = {"appendonly": "yes", "appendfsync": "always", "save": '""', **(config or {})}
        self.binary = binary
        self.password = password
        self.tls = tls
        self._process: subprocess.Popen[bytes] | None = None

    def _set_up(self) -> None:
        self.folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="bayesd-redis-")))
        self.certificate = self.folder / "certificate.pem"
        self.port = self._reserve_port()
        (self.folder / "redis.conf").write_text("".join(f"{key} {value}\n" for key, value in self._settings().items()))
        tls: dict[str, Any] = {"ssl": True, "ssl_ca_certs": str(self.certificate)} if self.tls else {}
        self.client = redis.Redis(
            HOST, self.port, password=self.password, protocol=2, socket_timeout=30, retry=Retry(NoBackoff(), 1), **tls
        )
        self._cleanup.callback(self.kill)
        self._cleanup.callback(self.client.close)
        self.start()

    @property
    def address(self) -> str:
        return f"{HOST}:{self.port}"

    @property
    def url(self) -> str:
        login = f":{quote(self.password, safe='')}@" if self.password else ""
        if self.tls:
            return f"rediss://{login}{self.address}?ssl_ca_certs={quote(str(self.certificate))}"
        return f"redis://{login}{self.address}"

    def start(self) -> None:
        """Returns once the data is loaded."""
        log = self.folder / "log"
        with log.open("wb") as output:
            process = self._process = subprocess.Popen(
                self._command(), cwd=self.folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        wait_until(
            lambda: process.poll() is not None or self._ready_line in log.read_bytes(), f"{self.binary} to start"
        )
        if process.poll() is not None:
            raise RuntimeError(f"{self.binary} did not start:\n{log.read_text()}")

    def stop(self) -> None:
        self._end(signal.SIGTERM)

    def kill(self) -> None:
        self._end(signal.SIGKILL)

    def restart(self, *, empty: bool = False) -> None:
        """Kill with -9 and start again, with the data unless `empty`."""
        self.kill()
        if empty:
            shutil.rmtree(self.folder / "appendonlydir", ignore_errors=True)
        self.start()

    def pause(self) -> None:
        """Freeze the process: it takes connections and answers nothing."""
        self._signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._signal(signal.SIGCONT)

    def is_followed_by(self, replicas: int) -> bool:
        # A replica that reports its link as up gets no writes until it has first acknowledged.
        with self.client.pipeline(transaction=False) as pipeline:
            return pipeline.publish("probe", "").wait(replicas, 100).execute()[1] >= replicas

    @contextmanager
    def out_of_memory(self) -> Iterator[None]:
        self.client.config_set("maxmemory", 1)
        try:
            yield
        finally:
            self.client.config_set("maxmemory", 0)

    def _signal(self, number: int) -> None:
        if self._process:
            self._process.send_signal(number)

    def _end(self, number: int) -> None:
        if self._process:
            self._signal(number)
            self.resume()
            self._process.wait()
            self._process = None

    def _command(self) -> list[str]:
        return [self.binary, str(self.folder / "redis.conf")]

    def _settings(self) -> dict[str, object]:
        settings: dict[str, object] = {"bind": HOST, "port": self.port}
        if self.password:
            settings |= {"requirepass": f'"{self.password}"', "masterauth": f'"{self.password}"'}
        if self.tls:
            key = self.folder / "key.pem"
            request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
            subject = ["-subj", "/CN=localhost", "-addext", f"subjectAltName=IP:{HOST}"]
            subprocess.run(
                [*request.split(), *subject, "-keyout", key, "-out", self.certificate], check=True, capture_output=True
            )
            settings |= {"port": 0, "tls-port": self.port, "tls-auth-clients": "no"}
            settings |= {"tls-cert-file": self.certificate, "tls-key-file": key}
        if self.config.get("cluster-enabled") == "yes":
            settings["cluster-port"] = self.bus_port = self._reserve_port()
        return settings | self.config
