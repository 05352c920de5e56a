"""The loop that every consumer runs: receive, send, and only then acknowledge."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from threading import Event
from typing import TypeVar

from app.ingest import Format
from bayesd.client import BayesdError, Client, Unavailable
from bayesd.client.counts import add_counts, no_counts
from bayesd.client.parts import MAX_PART_BYTES, MAX_PART_ROWS, send_isolating
from bayesd.client.replies import Counts
from bayesd.consumers.broker import Broker, BrokerDown, Delivery
from bayesd.consumers.messages import Encoded, MessageReader
from bayesd.targets import Target

Result = TypeVar("Result")

_REPORTED_PER_BATCH = 100
_SAID_PER_BATCH = 3
_SECONDS_BETWEEN_ATTEMPTS = 1.0


class _Stopped(Exception):
    pass


class Consumer:
    def __init__(
        self, client: Client, broker: Broker, target: Target, form: Format | None, say: Callable[[str], None]
    ) -> None:
        self._client, self._broker, self._target, self._say = client, broker, target, say
        self._reader = MessageReader(target, form, broker.level_names)
        self.counts = no_counts()
        self.stopping = Event()
        """Set it to end `run` once the batch under way is acknowledged."""

    def run(self, *, drain: bool) -> None:
        """With `drain`, it ends once no message waits."""
        try:
            self._patiently(partial(self._target.check, self._client))
            batch = self._patiently(self._broker.receive)
            self._say(f"Consuming {self._broker.description} into {self._target.text}")
            while True:
                self._count(batch)
                self._patiently(self._broker.acknowledge)
                if self.stopping.is_set() or (drain and not batch.messages):
                    return
                batch = self._patiently(self._broker.receive)
        except _Stopped:
            return

    def _patiently(self, action: Callable[[], Result]) -> Result:
        is_waiting = False
        while True:
            try:
                result = action()
            except (Unavailable, BrokerDown) as outage:
                if not is_waiting:
                    self._say(f"Waiting: {outage}")
                is_waiting = True
                if self.stopping.wait(_SECONDS_BETWEEN_ATTEMPTS):
                    raise _Stopped from None
            else:
                if is_waiting:
                    self._say("Going on.")
                return result

    def _count(self, batch: Delivery) -> None:
        unsent, refused = list(batch.losses), []
        for part in self._parts(batch, unsent):
            for messages, outcome in send_isolating(part, partial(self._send, batch.source)):
                if isinstance(outcome, BayesdError):
                    unsent.append(f"{messages[0].message.origin}: {outcome}")
                    continue
                add_counts(self.counts, outcome, 0)
                # The service has put these among the rejects itself.
                for bad in outcome["rejected"][:_SAID_PER_BATCH]:
                    origins = (each.message.origin for each in messages for _ in range(each.count))
                    refused.append(f"{next(islice(origins, bad['row'], None))}: {bad['field']}: {bad['reason']}")
        add_counts(self.counts, no_counts() | {"rejected_total": len(unsent) - len(batch.losses)}, 0)
        self._patiently(partial(self._client.report_rejects, unsent[:_REPORTED_PER_BATCH], self._broker.description))
        for loss in batch.losses:
            self._say(f"Lost: {loss}")
        for reason in (unsent[len(batch.losses) :] + refused)[:_SAID_PER_BATCH]:
            self._say(f"Rejected {reason}")

    def _parts(self, batch: Delivery, unsent: list[str]) -> Iterator[list[Encoded]]:
        """The rows of a message share its offset, so they stay in one request."""
        part: list[Encoded] = []
        rows = size = 0
        for message in batch.messages:
            encoded, faults = self._reader.read(message)
            if faults:
                unsent += [f"{message.origin}: {fault}" for fault in faults]
            rows, size = rows + encoded.count, size + len(encoded.lines)
            if part and (rows > MAX_PART_ROWS or size > MAX_PART_BYTES):
                yield part
                part, rows, size = [], encoded.count, len(encoded.lines)
            if encoded.count:
                part.append(encoded)
        if part:
            yield part

    def _send(self, source: str, messages: Sequence[Encoded]) -> Counts:
        body, query = b"\n".join([each.lines for each in messages]), self._reader.query
        send = partial(self._client.send, self._target.name, body, "application/x-ndjson")
        return self._patiently(lambda: send(key=None, source=source, **query))
