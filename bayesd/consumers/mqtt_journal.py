"""The latest messages of an MQTT session, kept on disk, by which a redelivery is told from a new message.

MQTT gives a message no lasting id. A broker repeats those that were not acknowledged, in their order and before any
others, each with its packet id and a flag. The journal says under which source and offset such a message was first
sent on, and under the same ones the service counts it once.
"""

import math
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from hashlib import blake2b
from itertools import count
from uuid import uuid4

from msgspec import Struct, structs
from platformdirs import user_state_path

from bayesd.consumers.broker import BrokerError
from bayesd.targets import brief

MAX_IN_FLIGHT = 30_000
"""Unacknowledged messages that the broker may send. Twice as many still have distinct packet ids."""


class Entry(Struct, gc=False):
    """What is known of one message."""

    packet_id: int
    position: int
    """Its number in the session, which is also its offset."""
    source: str
    digest: bytes


class Journal:
    """One session's journal. `enter` and `connected` run in the network's thread, and `save` in the consumer's."""

    def __init__(self, broker: str, client_id: str) -> None:
        self._path = user_state_path("bayesd") / "mqtt" / f"{brief(broker, client_id)}.db"
        # Each run is a source of its own, so that a journal that was lost or put back can never hide new messages.
        self._source = f"mqtt:{client_id[:100]}:{uuid4().hex[:12]}"
        with self._opened() as database:
            database.execute("CREATE TABLE IF NOT EXISTS messages (id INTEGER PRIMARY KEY, position, source, digest)")
            self._entries = {row[0]: Entry(*row) for row in database.execute("SELECT * FROM messages")}
            self.knows_session = database.execute("PRAGMA user_version").fetchone() == (1,)
            """Whether the session has been subscribed to, in this run or an earlier one."""
        self._newest_saved = max((entry.position for entry in self._entries.values()), default=-1)
        self._positions = count(self._newest_saved + 1)
        self._inherited = set(self._entries)
        """The packet ids from earlier runs that have not come in this one."""
        self._session_start = self._saved_start = 0
        self._repeats_after = math.inf

    def connected(self, *, has_session: bool) -> None:
        """Expects repeats, as at the start of each connection."""
        # Older packet ids may be in use again.
        self._repeats_after = self._newest_saved - MAX_IN_FLIGHT
        if not has_session:
            self._entries.clear()
            self._session_start = next(self._positions)

    def enter(self, packet_id: int, topic: str, payload: bytes, *, may_repeat: bool) -> tuple[Entry, bool]:
        """A message's entry, and whether it is the first time in this run. At QoS 0 the packet id is 0."""
        digest = blake2b(b"%b\0%b" % (topic.encode(), payload), digest_size=8).digest()
        entry = self._entries.get(packet_id) if may_repeat else None
        if entry and entry.digest == digest and entry.position > self._repeats_after:
            self._repeats_after, is_first = entry.position, packet_id in self._inherited
        else:
            entry = self._entries[packet_id] = Entry(packet_id, next(self._positions), self._source, digest)
            self._repeats_after, is_first = math.inf if packet_id else self._repeats_after, True
        self._inherited.discard(packet_id)
        return entry, is_first

    def save(self, entries: Sequence[Entry]) -> None:
        """Notes that the session is subscribed to, and these messages, before they go to the service."""
        entries = [entry for entry in entries if entry.packet_id and entry.position > self._newest_saved]
        start = self._session_start
        if entries or start != self._saved_start or not self.knows_session:
            with self._opened() as database:
                database.executemany("REPLACE INTO messages VALUES (?, ?, ?, ?)", map(structs.astuple, entries))
                if start != self._saved_start or not self.knows_session:
                    database.execute("DELETE FROM messages WHERE position < ?", [start])
                    database.execute("PRAGMA user_version = 1")
            self.knows_session, self._saved_start = True, start
            self._newest_saved = entries[-1].position if entries else self._newest_saved

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        """One transaction."""
        try:
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with closing(sqlite3.connect(self._path, timeout=30)) as database, database:
                yield database
        except (sqlite3.Error, OSError) as error:
            remedy = "on Linux, XDG_STATE_HOME names another folder"
            raise BrokerError(f"cannot keep the session's journal in {self._path}: {error}; {remedy}") from None
