"""Delivering one contact's queue, in order and until each message is taken."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from time import monotonic, time

from msgspec import Struct

from app.alerts import outbox
from app.alerts.contacts import Contact
from app.alerts.sending import NotDelivered, send
from app.alerts.storage import Queue, Waiting, Writer, decode_alerts
from app.alerts.table import AlertTable
from app.log import log_event

_FIRST_PAUSE, _LONGEST_PAUSE, _LONGEST_RETRY_AFTER = 1.0, 8.0, 28.0
_SLACK_PAUSE = 1.0
_REPEAT_SECONDS, _REPEAT_RESOLVED_FOR = 30.0, 300.0
"""Alertmanager must hear of an alert again and again."""
_UNKNOWN_CONTACT_SECONDS = 86400.0


class Directory(Struct):
    """What the settings file says of messages. A reload changes it in place."""

    contacts: Mapping[str, Contact] = {}
    public_url: str = ""


class Courier:
    """Sends one contact's messages. Each contact has its own, so that a dead one delays no other."""

    def __init__(self, name: str, directory: Directory, stored: Writer, table: AlertTable) -> None:
        self.wake = asyncio.Event()
        self.sending = asyncio.Lock()
        """Held from the start of an attempt until its result is stored."""
        self._name, self._directory, self._stored, self._table = name, directory, stored, table
        self._queue = stored.index.queues.setdefault(name, Queue())
        self._repeat_at = 0.0

    async def run(self) -> None:
        pause = _FIRST_PAUSE
        while True:
            self.wake.clear()
            async with self.sending:
                failure = await self._attempt()
            contact = self._directory.contacts.get(self._name)
            if failure and not failure.is_final:
                await asyncio.sleep(max(pause, min(failure.retry_after, _LONGEST_RETRY_AFTER)))
                pause = min(2 * pause, _LONGEST_PAUSE)
                continue
            pause = _FIRST_PAUSE
            if contact and contact.type == "slack":
                await asyncio.sleep(_SLACK_PAUSE)
            if not self._queue.messages:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self.wake.wait(), _REPEAT_SECONDS / 6)

    async def _attempt(self) -> NotDelivered | None:
        async with self._stored.reading():
            message = self._queue.messages[0] if self._queue.messages else None
            alerts = decode_alerts(self._stored.parts[message.key]) if message else []
        contact, failure = self._directory.contacts.get(self._name), None
        try:
            if message and contact:
                await send(contact, f"msg_{message.key.hex()}", alerts, self._directory.public_url)
            elif message:
                is_final = time() > message.queued_at + _UNKNOWN_CONTACT_SECONDS
                raise NotDelivered("the settings file has no such contact", is_final=is_final)
            elif contact and contact.type == "alertmanager" and monotonic() >= self._repeat_at:
                await self._repeat(contact)
            else:
                return None
        except NotDelivered as error:
            failure = error
        if message or failure or self._queue.error:
            async with self._stored.changing():
                self._note(message, failure)
        return failure

    async def _repeat(self, contact: Contact) -> None:
        current, recently = self._table.alerts, time() - _REPEAT_RESOLVED_FOR
        firing = {key: each for key, each in current.items() if each.status == "firing"}
        ended = [each for each in self._table.resolved if each.changed > recently]
        ended = [each for each in ended if (each.rule, each.name) not in firing]
        alerts = [each for each in (*ended, *firing.values()) if self._name in each.told]
        try:
            for start in range(0, len(alerts), outbox.MAX_ALERTS):
                await send(contact, "", alerts[start : start + outbox.MAX_ALERTS], self._directory.public_url)
        except NotDelivered as error:
            error.is_final = False
            raise
        self._repeat_at = monotonic() + _REPEAT_SECONDS

    def _note(self, message: Waiting | None, failure: NotDelivered | None) -> None:
        name, queue = self._name, self._queue
        # A full queue may have dropped it meanwhile.
        if message and message in queue.messages:
            if failure is None:
                queue.messages.remove(message)
                queue.sent += 1
            elif failure.is_final:
                outbox.drop(self._stored, name, message, str(failure))
        queue.failures += failure is not None
        if failure and not failure.is_final:
            if queue.error != str(failure):
                text = f"The contact {name!r} is failing, so its messages wait: {failure}"
                log_event("contact_failing", text, logging.WARNING, contact=name, error=str(failure))
            queue.error, queue.failing_since = str(failure), queue.failing_since or time()
        elif queue.error:
            if failure is None:
                log_event("contact_recovered", f"The contact {name!r} takes messages again", contact=name)
            queue.error = queue.failing_since = None
