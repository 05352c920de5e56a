"""Buffering single observations, and sending them in batches from a thread."""

import logging
import math
import os
import threading
from collections import deque
from collections.abc import Sequence
from time import monotonic
from time import time as unix_time
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakSet

from bayesd.client.counts import count_rejected
from bayesd.client.encoding import by_name, encode_row
from bayesd.client.errors import BayesdError, Failure, Unavailable, Undelivered
from bayesd.client.failures import Failures, Row, size_of
from bayesd.client.parts import send_isolating
from bayesd.client.replies import Counts
from bayesd.client.stamps import Stamps

if TYPE_CHECKING:
    from bayesd.client.client import Client

log = logging.getLogger("bayesd")

BATCH_BYTES = 4 * 2**20
_LONGEST_DOUBT = 600.0
"""Well within the hour for which the service knows a batch's key."""
_POLL_SECONDS = 0.05
_writers: "WeakSet[Writer]" = WeakSet()


class Writer:
    """Made by `Client.writer`. Safe to share between threads.

    Its thread runs only while rows wait, and is no daemon. So Python sends them before it exits, even in a
    multiprocessing child, which runs no exit handlers.
    """

    def __init__(
        self, client: "Client", interval: float, max_bytes: int, options: dict[str, Any], *, drops: bool
    ) -> None:
        self._client = client
        self._options = options
        self._drops = drops
        self._interval = interval
        self._max_bytes = max_bytes
        self._batch_bytes = min(BATCH_BYTES, max_bytes // 2)
        self._is_closed = False
        self._start_afresh()
        _writers.add(self)

    def _start_afresh(self) -> None:
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._rows: deque[Row] = deque()
        self._bytes = 0
        """Of the rows that wait and those in flight."""
        self._written = self._settled = self._awaited = 0
        self.dropped = 0
        """The rows that did not fit, with `when_full="drop"`."""
        self._dropped_logged = 0
        self._is_sending = False
        self._outage: Unavailable | None = None
        self._stamps = Stamps("writer")
        self._failures = Failures(self._max_bytes)

    def write(
        self,
        name: str,
        value: Any,
        *,
        x: Any = None,
        trials: float | None = None,
        exposure: float | None = None,
        unit: str | int | None = None,
        weight: float | None = None,
        time: Any = None,
        replaces: Any = None,
        event_id: Any = None,
    ) -> None:
        """Adds one row, timed now by default. A full buffer drops it, or makes it wait unless the service is down."""
        if time is None and self._options["dedupe"]:
            raise ValueError("with dedupe='time', give each row its own time=")
        row = {"name": name, "value": value, "time": unix_time() if time is None else time}
        if not (x is trials is exposure is unit is weight is replaces is event_id is None):
            further = ("x", "trials", "exposure", "unit", "weight", "replaces", "event_id")
            cells = (by_name(x), trials, exposure, unit, weight, replaces, event_id)
            row.update((field, cell) for field, cell in zip(further, cells, strict=True) if cell is not None)
        encoded = name, encode_row(row)
        size = size_of(encoded)
        # The condition's own lock, which is quicker to take directly.
        with self._lock:
            while self._bytes and self._bytes + size > self._max_bytes and not self._is_closed:
                if self._drops:
                    self.dropped += 1
                    return
                if self._outage:
                    reason = f"the writer's buffer is full, and {self._outage}"
                    raise Undelivered(reason, [Failure(row, reason, False)], 1)
                self._changed.wait()
            if self._is_closed:
                raise ValueError("the writer is closed")
            self._rows.append(encoded)
            self._bytes += size
            self._written += 1
            if self._is_sending:
                if self._bytes - size < self._batch_bytes <= self._bytes:
                    self._changed.notify_all()  # A batch is ready, and the rest of the buffer may fill within a poll.
                return
            is_in_exit_handler = _is_exiting() and threading.current_thread() is threading.main_thread()
            if not is_in_exit_handler:
                threading.Thread(target=self._send_all, name="bayesd-writer", daemon=False).start()
            self._is_sending = True
        if is_in_exit_handler:
            self._send_all()  # Python has already waited for threads, and would not wait for a new one.

    def flush(self) -> None:
        """Waits for the rows written so far. Raises `Undelivered` for those that failed since the last flush."""
        with self._changed:
            awaited = self._awaited = self._written
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._settled >= awaited)
            failures, self._failures = self._failures, Failures(self._max_bytes)
        if failures.count:
            raise failures.error()

    def close(self) -> None:
        self._is_closed = True
        self.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _is_awaited(self) -> bool:
        return self._awaited > self._settled or _is_exiting()

    def _send_all(self) -> None:
        while batch := self._next_batch():
            failures = Failures(self._max_bytes)
            self._deliver(batch, failures)
            with self._changed:
                if self._outage and self._is_awaited():
                    # Each further batch would keep the caller waiting as long again.
                    failures.add(self._rows, str(self._outage))
                    batch += self._rows
                    self._rows.clear()
                self._outage = None
                self._failures.extend(failures)
                self._bytes -= sum(map(size_of, batch))
                self._settled += len(batch)
                self._changed.notify_all()
            if failures.count:
                log.error("bayesd: %s", failures.describe())
            if (dropped := self.dropped) > self._dropped_logged:
                self._dropped_logged = dropped
                log.warning("bayesd: the writer's buffer was full, and it has dropped %d rows so far", dropped)

    def _next_batch(self) -> list[Row]:
        due = monotonic() + self._interval
        with self._changed:
            while self._rows and self._bytes < self._batch_bytes and monotonic() < due and not self._is_awaited():
                self._changed.wait(min(_POLL_SECONDS, self._interval))
            batch, size = [], 0
            if self._bytes <= self._batch_bytes:
                batch, self._rows = list(self._rows), deque()
            while self._rows and size <= self._batch_bytes:
                batch.append(self._rows.popleft())
                size += size_of(batch[-1])
            self._is_sending = bool(batch)
            return batch

    def _deliver(self, batch: list[Row], failures: Failures) -> None:
        done = 0
        try:
            for rows, outcome in send_isolating(batch, self._send):
                done += len(rows)
                if isinstance(outcome, BayesdError):
                    failures.add(rows, str(outcome))
                    continue
                for bad in outcome["rejected"]:
                    failures.add([rows[bad["row"]]], f"{bad['field']}: {bad['reason']}")
                failures.count += count_rejected(outcome) - len(outcome["rejected"])
        except Exception as error:  # Whatever it is, those who wait must hear of it.
            status = getattr(error, "status", None)
            failures.add(batch[done:], str(error), may_have_counted=status is None or status >= 500)

    def _send(self, rows: Sequence[Row]) -> Counts:
        names, lines = zip(*rows, strict=True)
        stamp = self._stamps.next(len(rows), len(set(map(str, names))))
        body, deadline = b"\n".join(lines), math.inf
        while True:
            try:
                counts = self._client.send(None, body, "application/x-ndjson", time_unit="s", **self._options, **stamp)
            except Unavailable as outage:
                if outage.was_sent and "key" in stamp:
                    deadline = min(deadline, monotonic() + _LONGEST_DOUBT)
                if is_overdue := monotonic() > deadline:
                    self._stamps.is_source = True  # Offsets never expire, so later batches can outwait any outage.
                with self._changed:
                    self._outage = outage
                    self._changed.notify_all()
                    if self._is_awaited() or is_overdue:
                        raise
                    self._changed.wait(1)
            else:
                self._outage = None
                return counts


def _is_exiting() -> bool:
    return not threading.main_thread().is_alive()


def _forget_the_parents_rows() -> None:
    for writer in _writers:
        writer._start_afresh()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_the_parents_rows)
