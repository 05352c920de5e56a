"""The UDP listener for statsd. One worker holds the port, since a counter's sum must see all of its datagrams."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from time import monotonic, time
from typing import Any

from app.errors import TooLarge, Unavailable
from app.ingest.limits import MAX_NAMES
from app.log import log
from app.protocols.points import Accumulation, Drops, Points
from app.protocols.receiver import Receiver
from app.protocols.series import Role, Series
from app.protocols.statsd import Datagrams
from app.service import Service
from app.settings import Settings
from app.store.base import INTERNAL_PREFIX

MAX_WAITING_BYTES = 64 * 2**20
SILENT_SECONDS = 86_400
"""For how long a silent counter gets zeros."""
_WRITE_SECONDS = 0.5
_BYTES_A_WRITE = 2**19
_BYTES_OF_ANY_DATAGRAM = 150
_BYTES_READ_A_MICROSECOND = 10
_SOCKET_BUFFER_BYTES = 8 * 2**20
_NO_SERIES = Series("", "", Role.GAUGE)

Arrivals = list[tuple[bytes, float]]


def bind(settings: Settings) -> socket.socket:
    """Raises OSError if another has the port."""
    family, sort, _, _, address = socket.getaddrinfo(
        settings.statsd_host, settings.statsd_port, type=socket.SOCK_DGRAM
    )[0]
    bound = socket.socket(family, sort)
    try:
        bound.bind(address)
    except OSError:
        bound.close()
        raise
    # Linux gives what it allows, and other systems refuse more than that.
    with suppress(OSError):
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _SOCKET_BUFFER_BYTES)
    return bound


@asynccontextmanager
async def listening(service: Service, receiver: Receiver, settings: Settings) -> AsyncIterator[None]:
    """Within the block, takes datagrams if the settings name a port. At its end, counts those that wait."""
    if settings.statsd_port is None:
        yield
        return
    listener = Listener(service, receiver, settings)
    await listener.try_to_listen()
    running = asyncio.create_task(listener.run())
    try:
        yield
    finally:
        listener.is_stopping = True
        await running


class Listener(asyncio.DatagramProtocol):
    def __init__(self, service: Service, receiver: Receiver, settings: Settings) -> None:
        self._service, self._receiver, self._settings = service, receiver, settings
        self._transport: asyncio.BaseTransport | None = None
        self.is_stopping = False
        self._waiting: Arrivals = []
        self._waiting_bytes = self._overflowed = 0
        self._gauges: dict[str, float] = {}
        self._counts: dict[Series, float] = {}
        """Of the present interval."""
        self._heard_at: dict[Series, float] = {}
        self._interval_start = time()

    def datagram_received(self, data: bytes, addr: Any) -> None:
        if self._waiting_bytes < MAX_WAITING_BYTES:
            self._waiting_bytes += len(data) + _BYTES_OF_ANY_DATAGRAM
            self._waiting.append((data, time()))
        else:
            self._overflowed += data.strip().count(b"\n") + 1

    async def try_to_listen(self) -> None:
        """The other workers keep trying, so that one takes over if this one dies."""
        with suppress(OSError):
            endpoint = asyncio.get_running_loop().create_datagram_endpoint(lambda: self, sock=bind(self._settings))
            self._transport, self._interval_start = (await endpoint)[0], time()

    async def run(self) -> None:
        interval, is_last = self._settings.statsd_flush_seconds, False
        due = monotonic() + interval
        while not is_last:
            await asyncio.sleep(min(_WRITE_SECONDS, max(due - monotonic(), 0)))
            is_last, is_due = self.is_stopping, monotonic() >= due - 0.002
            if is_due:
                due = max(due + interval, monotonic() + interval / 2)
            try:
                if self._transport is not None:
                    await self._write(ends_interval=is_due or is_last)
                elif not self._service.is_stopping:
                    await self.try_to_listen()
            except Unavailable:
                pass
            except Exception:
                log.exception("Counting statsd's datagrams failed")
        if self._transport is not None:
            self._transport.close()

    async def _write(self, ends_interval: bool) -> None:
        if self._service.not_open or not (self._waiting or ends_interval):
            return
        # A write that fails may have counted, and cannot be repeated. So datagrams wait until the store answers.
        await self._service.store.heads([INTERNAL_PREFIX + "statsd"])
        parts, now = _parts(self._waiting), time()
        self._waiting, self._waiting_bytes = [], 0
        self._lose("too much was waiting for the store", self._overflowed)
        self._overflowed = 0
        try:
            for size, part in parts:
                read = await self._service.engine.threads.run(
                    size / _BYTES_READ_A_MICROSECOND, partial(self._read, part)
                )
                await self._count(read, now)
        finally:
            for size, part in reversed(list(parts)):
                self._waiting[:0] = part
                self._waiting_bytes += size
        if ends_interval:
            await self._end_interval(now)

    def _read(self, arrivals: Arrivals) -> Datagrams:
        read = Datagrams(self._settings.statsd_signed_gauges, self._settings.statsd_flush_seconds)
        for datagram, arrival in arrivals:
            try:
                read.add(datagram, arrival)
            except TooLarge:
                read.points.drops.add(_NO_SERIES, "a datagram came among too many new series")
        return read

    async def _count(self, read: Datagrams, now: float) -> None:
        for series, count in read.counts.items():
            if series in self._heard_at or len(self._heard_at) < MAX_NAMES:
                self._counts[series] = self._counts.get(series, 0.0) + count
                self._heard_at[series] = now
            else:
                read.points.drops.add(series, f"more than {MAX_NAMES:,} counters are being summed")
        try:
            await self._apply_changes(read)
            if read.points or read.points.drops:
                await self._receiver.count(read.points)
        except Unavailable:
            self._lose("the store failed while it was being written", len(read.points))
            raise

    async def _apply_changes(self, read: Datagrams) -> None:
        """Turns changes of gauges into readings. One that is not remembered goes on from its estimator's last value."""
        gauges, names, values = self._gauges, [series.name for series in read.gauges.series], read.gauges.values
        if len(gauges) > 2 * MAX_NAMES:
            gauges.clear()
        if not read.changes:
            return gauges.update(zip(names, values, strict=True))
        unknown = list({names[row] for row in read.changes} - gauges.keys())
        for name, record in (await self._service.engine.read_each(unknown)).items():
            if isinstance(record.state.last_value, float):
                gauges[name] = record.state.last_value
        for row, name in enumerate(names):
            gauges[name] = values[row] = values[row] + (gauges.get(name, 0.0) if row in read.changes else 0.0)
        return None

    async def _end_interval(self, now: float) -> None:
        counts, start = self._counts, self._interval_start
        self._counts, self._interval_start = {}, now
        self._heard_at = {series: heard for series, heard in self._heard_at.items() if heard > now - SILENT_SECONDS}
        if not self._heard_at:
            return
        points = Points()
        points.accumulations = [
            Accumulation(series, start, now, counts.get(series, 0.0), creates=series in counts)
            for series in self._heard_at
        ]
        try:
            absent = await self._receiver.count(points)
        except Unavailable:
            self._lose("the store failed while it was being written", len(counts))
            raise
        self._heard_at = {series: heard for series, heard in self._heard_at.items() if series.name not in absent}

    def _lose(self, reason: str, count: int) -> None:
        drops = Drops()
        drops.add(_NO_SERIES, f"statsd: {reason}", count)
        self._receiver.note(drops)


def _parts(arrivals: Arrivals) -> Iterator[tuple[int, Arrivals]]:
    """Runs of datagrams that are small enough for one write, each with its size."""
    start = size = 0
    for end, (datagram, _) in enumerate(arrivals, 1):
        size += len(datagram)
        if size >= _BYTES_A_WRITE or end == len(arrivals):
            yield size, arrivals[start:end]
            start, size = end, 0
