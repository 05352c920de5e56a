"""A running engine on an open store, with its chores."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from time import time

from app.alerts.alerting import Alerting
from app.configuration import Configuration
from app.engine.engine import Engine
from app.errors import CannotStart, Unavailable
from app.log import log, log_event, outages
from app.metrics import Metrics
from app.settings import MEGABYTE, StoreSettings
from app.store import connect
from app.writes import lifecycle
from app.writes.migration import migrate
from app.writes.templates import Templates, describe_template

_CHORE_SECONDS = 0.5
_EXPIRED_PER_STEP = 1000


class Service:
    def __init__(self, settings: StoreSettings, max_waiting: float = math.inf) -> None:
        self.store = connect(settings.store.get_secret_value(), settings.store_options())
        self.metrics = Metrics()
        self.engine = Engine(self.store, self.metrics, settings.cache_mb * MEGABYTE, max_waiting)
        self.templates = Templates(self.engine)
        self.alerting = Alerting(self.engine)
        self.not_open: str | None = "the store is not open yet"
        """Why the store cannot be used, until it has been opened."""
        self.is_stopping = False
        """Tells streams to end."""

    def configure(self, configuration: Configuration) -> None:
        """Applies the sections of the settings file, at the start and at each reload."""
        sections, settings = configuration.sections, configuration.settings
        self.alerting.configure(sections.rules, sections.contacts, settings.public_url or settings.own_url)
        templates = sections.templates
        self.templates.configure({name: describe_template(template) for name, template in templates.items()})

    async def open(self) -> None:
        await self.store.open()
        self.not_open = None

    async def close(self) -> None:
        await self.engine.drain()
        await self.store.close()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Runs the service and its chores. If the store is down it carries on, and opens it once it is up."""
        await self._try_to_open()
        chores = [
            asyncio.create_task(self._flush_metrics()),
            asyncio.create_task(self._look_after_store()),
            asyncio.create_task(self._migrate()),
        ]
        alerting = asyncio.create_task(self._alert())
        try:
            yield
        finally:
            await self.alerting.stop(alerting)
            for chore in chores:
                chore.cancel()
            await asyncio.wait(chores)
            await self.close()

    async def _try_to_open(self) -> None:
        try:
            await self.open()
        except (Unavailable, CannotStart) as error:
            outages.failed(error)
            self.not_open = str(error)

    async def _flush_metrics(self) -> None:
        while True:
            await asyncio.sleep(_CHORE_SECONDS)
            self.metrics.flush()

    async def _look_after_store(self) -> None:
        while True:
            await asyncio.sleep(_CHORE_SECONDS if self.not_open else 4 * _CHORE_SECONDS)
            if self.not_open:
                await self._try_to_open()
            else:
                try:
                    await self._check_store()
                    await self._delete_expired()
                    await self.store.tidy()
                except Unavailable:
                    pass
                except Exception:
                    log.exception("Looking after the store failed")

    async def _alert(self) -> None:
        while self.not_open:
            await asyncio.sleep(_CHORE_SECONDS)
        await self.alerting.run()

    async def _migrate(self) -> None:
        while not self.engine.tag_index.is_known_complete:
            with suppress(Unavailable):
                await migrate(self.engine)
            await asyncio.sleep(_CHORE_SECONDS)

    async def _check_store(self) -> None:
        try:
            await self.store.check()
        except Unavailable as error:
            outages.failed(error)
        else:
            outages.passed_check()

    async def _delete_expired(self) -> None:
        """Frees the space of expired estimators. To requests they are gone from the moment that they expire."""
        while names := await self.store.expired(time(), _EXPIRED_PER_STEP):
            outcomes = await self.engine.change_each(dict.fromkeys(names, lifecycle.rewrite))
            log_event("expired", f"Deleting {len(names):,} expired estimators, such as {names[0]!r}", count=len(names))
            if len(names) < _EXPIRED_PER_STEP or any(outcomes.values()):
                return


@asynccontextmanager
async def opened(settings: StoreSettings) -> AsyncIterator[Service]:
    """An open service, for a command that works on the store itself. Raises `CannotStart` or `Unavailable`."""
    service = Service(settings)
    try:
        await service.open()
        yield service
    finally:
        await service.close()
