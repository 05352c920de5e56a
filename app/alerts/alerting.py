"""A worker's part in alerting: its view of rules, silences and alerts, and judging while it holds the lease."""

import asyncio
from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress
from time import time

from app.alerts.contacts import Contact
from app.alerts.courier import Directory
from app.alerts.judge import Judge
from app.alerts.lease import Lease
from app.alerts.rules import Rule, Rules
from app.alerts.silences import Silences
from app.alerts.storage import Reader, Superseded, Writer
from app.engine.engine import Engine
from app.engine.threads import is_question
from app.errors import Unavailable
from app.log import log, log_event

_POLL_SECONDS = 0.5
_SECONDS_TO_FINISH = 2.0


class _LeaseLost(Exception):
    pass


class Alerting:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.rules, self.silences = Rules(engine.store), Silences(engine.store)
        self.directory = Directory()
        self.stored, self.lease = Reader(engine.store), Lease(engine.store)
        self.known_rules: Mapping[str, Rule] = {}
        self._new_since: dict[str, float] = {}
        """For each rule, the last time at which this worker did not know it."""
        self._polled_at = time()
        self._judge: Judge | None = None

    def configure(self, rules: Mapping[str, Rule], contacts: Mapping[str, Contact], public_url: str) -> None:
        self.rules.configure({name: rule.describe() for name, rule in rules.items()})
        self.directory.contacts, self.directory.public_url = contacts, public_url.rstrip("/")

    async def run(self) -> None:
        """Judges whenever it can get the lease. A store that never had a rule is only read."""
        is_question.set(True)
        while True:
            try:
                await self._poll()
                if (self.known_rules or self.lease.entries) and await self.lease.acquire():
                    await self._judge_while_leased()
            except* (Unavailable, Superseded, _LeaseLost):
                pass
            except* Exception:
                log.exception("Judging the rules failed, and starts again")
                await asyncio.sleep(10 * _POLL_SECONDS)
            await asyncio.sleep(_POLL_SECONDS)

    async def stop(self, running: asyncio.Task[None]) -> None:
        """Lets messages that are on their way arrive, so that they are not sent twice, and hands the lease on."""
        async with AsyncExitStack() as held:
            with suppress(TimeoutError):
                async with asyncio.timeout(_SECONDS_TO_FINISH):
                    for courier in list(self._judge.couriers.values()) if self._judge else ():
                        await held.enter_async_context(courier.sending)
            running.cancel()
            await asyncio.wait([running])
        with suppress(Unavailable, TimeoutError):
            await asyncio.wait_for(self.lease.release(), _SECONDS_TO_FINISH)

    async def _poll(self) -> None:
        started = time()
        if (rules := await self.rules.parsed()) is not self.known_rules:
            self.known_rules = rules
            self._new_since = {name: self._new_since.get(name, self._polled_at) for name in rules}
        self._polled_at = started
        await self.lease.read()
        if self.lease.entries:
            await self.stored.refresh()

    async def _judge_while_leased(self) -> None:
        stored = await Writer.load(self.engine.store)
        log_event("judging", "This worker now judges the rules")
        try:
            async with asyncio.TaskGroup() as tasks:
                judge = self._judge = Judge(self.engine, stored, self.silences, self.directory, tasks)
                while not self.lease.has_lapsed:
                    with suppress(Unavailable):
                        if self.lease.needs_renewing and not await self.lease.renew(judge.lag):
                            break
                        await judge.follow(self.known_rules, self._new_since)
                    await asyncio.sleep(_POLL_SECONDS)
                    with suppress(Unavailable):
                        await self._poll()
                raise _LeaseLost
        finally:
            self._judge = None
