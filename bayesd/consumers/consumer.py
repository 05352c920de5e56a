"""The loop that every consumer runs: receive, send, and only then acknowledge."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from threading import Event
from typing import TypeVar

from app.ingest import Format
from bayesd.client import BayesdError, Client, Unavailable
from bayesd.client.counts import add_counts, no_counts
from bayesd.client.parts import MAX_PART_BYTES, MAX_PART_ROWS, send_isolating
from bayesd.client.replies import Counts
from bayesd.consumers.broker import Broker, BrokerDown, Delivery, Message
from bayesd.consumers.messages import Encoded, MessageReader, Reject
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
        """Consume until stopped or, with `drain`, until no message waits."""
        try:
            self._patiently(partial(self._target.check, self._client))
            batch = self._patiently(self._broker.receive)
            self._say(f"Consuming {self._broker.description} into {self._target.text}")
            while True:
                self._count(batch)
                self._patiently(self._broker.acknowledge)
                if self.stopping.is_set() or (drain and not (batch.messages or batch.is_behind)):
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
        for warning in batch.warnings:
            self._say(f"Warning: {warning}")
        unsent: list[Reject] = []
        refused = []
        for part in self._parts(batch, unsent):
            for messages, outcome in send_isolating(part, self._send):
                if isinstance(outcome, BayesdError):
                    unsent.append(messages[0].reject(str(outcome)))
                    continue
                add_counts(self.counts, outcome, 0)
                # The service has put these among the rejects itself.
                for bad in outcome["rejected"][:_SAID_PER_BATCH]:
                    origins = (each.message.origin for each in messages for _ in range(each.count))
                    refused.append(f"{next(islice(origins, bad['row'], None))}: {bad['field']}: {bad['reason']}")
        add_counts(self.counts, no_counts() | {"rejected_total": len(unsent)}, 0)
        losses = [Reject(loss, None if self._target.is_pattern else self._target.text) for loss in batch.losses]
        if rejects := (losses + unsent)[:_REPORTED_PER_BATCH]:
            reasons, names = zip(*rejects, strict=True)
            self._patiently(partial(self._client.report_rejects, reasons, self._broker.description, names))
        for loss in batch.losses:
            self._say(f"Lost: {loss}")
        for reason in ([each.reason for each in unsent] + refused)[:_SAID_PER_BATCH]:
            self._say(f"Rejected {reason}")

    def _parts(self, batch: Delivery, unsent: list[Reject]) -> Iterator[list[Encoded]]:
        """The messages of each request. Adds to `unsent` what cannot be read."""
        by_source = defaultdict(list)
        for message in batch.messages:
            by_source[message.source].append(message)
        for messages in by_source.values():
            yield from self._parts_of_source(messages, unsent)

    def _parts_of_source(self, messages: Iterable[Message], unsent: list[Reject]) -> Iterator[list[Encoded]]:
        # The rows of a message share its offset, so they stay in one request, and a repeat of it goes in another.
        part: list[Encoded] = []
        rows = size = 0
        for message in messages:
            encoded, rejects = self._reader.read(message)
            unsent += rejects
            rows, size = rows + encoded.count, size + len(encoded.lines)
            if part and (rows > MAX_PART_ROWS or size > MAX_PART_BYTES or message.offset <= part[-1].message.offset):
                yield part
                part, rows, size = [], encoded.count, len(encoded.lines)
            if encoded.count:
                part.append(encoded)
        if part:
            yield part

    def _send(self, messages: Sequence[Encoded]) -> Counts:
        body, query = b"\n".join([each.lines for each in messages]), self._reader.query
        send = partial(self._client.send, self._target.name, body, "application/x-ndjson")
        return self._patiently(lambda: send(key=None, source=messages[0].message.source, **query))
