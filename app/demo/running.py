"""The server and the feeder in one process, on a store that lasts as long as they do."""

import asyncio
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from tempfile import TemporaryDirectory

import httpx
import uvicorn
from starlette.types import ASGIApp

from app.configuration import Configuration
from app.demo.feeding import Feeder
from app.demo.streams import ARMS
from app.server import UVICORN_TUNING, create_worker

_KEPT_VARIABLES = ("BAYESD_HOST", "BAYESD_PORT", "BAYESD_TOKEN", "BAYESD_READ_TOKEN")


def serve(host: str | None, port: int | None, say: Callable[[str], None]) -> None:
    """Returns once it is told to stop. Raises `CannotStart`."""
    for name in list(os.environ):
        if name.upper().startswith("BAYESD_") and name.upper() not in _KEPT_VARIABLES:
            del os.environ[name]
    # Uvicorn stops, and then raises the signal again. By default SIGTERM would end the process and leave the store.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), TemporaryDirectory(prefix="bayesd-demo-") as folder:
        _Demo(Configuration.load(host=host, port=port, store=f"sqlite:///{folder}/demo.db"), say).run()


class _Demo(uvicorn.Server):
    def __init__(self, configuration: Configuration, say: Callable[[str], None]) -> None:
        self._settings = settings = configuration.settings
        host, port, create = settings.host, settings.port, partial(create_worker, configuration)
        super().__init__(uvicorn.Config(create, host, port, factory=True, lifespan="on", **UVICORN_TUNING))
        self._say = say

    async def main_loop(self) -> None:
        """Runs once the port is ours."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._feed(self.config.loaded_app))
            await super().main_loop()

    async def _feed(self, app: ASGIApp) -> None:
        """Not over the network, where the address might lead to a service with real data."""
        token, host = self._settings.token, self._settings.host
        headers = {b"authorization": f"Bearer {token.get_secret_value()}".encode()} if token else {}
        transport = httpx.ASGITransport(app)
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost", headers=headers) as http:
            feeder = Feeder(http)
            await feeder.fill_past()
            url = httpx.URL(scheme="http", host=host, port=self._settings.port)
            self._say(
                f"The demo is at {url}\n"
                f"Its experiment is at {url}/#/compare?names={','.join(ARMS)}\n"
                "Its data is simulated, and is removed when you stop it with Ctrl-C."
            )
            # Only now, since the log's lines about them would bury the address.
            await feeder.define_rules_and_templates()
            await feeder.keep_feeding(lambda: self.should_exit)
