"""What was fed from this account. The service knows how many rows of a source it has; this knows which they were."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

import numpy as np
from msgspec import Struct, structs
from platformdirs import user_state_path

from bayesd.feeding.keys import KEY, Keys
from estimators.inputs.rows import Indices

_PATHS_KEPT = 20
_SCHEMA = """
CREATE TABLE IF NOT EXISTS sources (
    scope, name, address, paths, clock, rows, answered, first, last, opening, UNIQUE (scope, name)
);
CREATE TABLE IF NOT EXISTS blocks (scope, name, start, first, last, keys, UNIQUE (scope, name, start));
CREATE TABLE IF NOT EXISTS feeds (scope, address, source, path, rows, length, digest, digest_of_head);
"""


class Source(Struct):
    """A log of rows, to which each version of a file adds its new ones. A row's offset is its place in the log."""

    name: str
    address: str
    paths: list[str]
    """The latest last."""
    clock: str | None = None
    """How its times were read, or None if its rows have places for times."""
    rows: int = 0
    """All that the service may have counted."""
    answered: int = 0
    """The first so many, for which it has answered."""
    first: int = 0
    last: int = 0
    opening: bytes = b""
    """The keys of its first rows, without their times."""


class EarlierFeed(NamedTuple):
    """A file that release 0.1 fed. It kept digests of the text, and sent each row under its number."""

    source: str
    path: str
    rows: int
    length: int
    digest_of_head: bytes


def opening_of(keys: Keys) -> bytes:
    return keys["name"][:4].tobytes() + keys["value"][:4].tobytes()


class Journal:
    """The sources of one target and mapping, at any address: one service may have several.

    One feed at a time has it open, since two that added to one source would give different rows the same offsets.
    """

    def __init__(self, scope: str, address: str, *, on_a_copy: bool = False) -> None:
        self._scope, self.address = scope, address
        folder = user_state_path("bayesd", ensure_exists=True)
        (folder / "feeds.db").touch(0o600)
        self._lock = sqlite3.connect(folder / f"{scope}.lock", timeout=0.5, isolation_level=None)
        self._database = sqlite3.connect(folder / "feeds.db", timeout=30)
        try:
            while not self._lock.in_transaction:
                try:
                    self._lock.execute("BEGIN EXCLUSIVE")
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                        raise
            if on_a_copy:
                with closing(self._database) as original:
                    self._database = sqlite3.connect("")  # A temporary file.
                    original.backup(self._database)
            # Rows that a power cut took back would count again.
            self._database.execute("PRAGMA synchronous = EXTRA")
            self._database.executescript(_SCHEMA)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._database.close()
        self._lock.close()

    def sources(self) -> list[Source]:
        """Every source, the latest first."""
        found = self._database.execute("SELECT * FROM sources WHERE scope = ? ORDER BY rowid DESC", [self._scope])
        return [Source(name, address, json.loads(paths), *rest) for _, name, address, paths, *rest in found]

    def earlier_feeds(self) -> list[EarlierFeed]:
        statement = f"SELECT {', '.join(EarlierFeed._fields)} FROM feeds WHERE scope = ? ORDER BY rowid DESC"
        return [EarlierFeed(*row) for row in self._database.execute(statement, [self._scope])]

    def keys(self, source: Source, first: int = -(2**62), last: int = 2**62) -> tuple[Keys, Indices]:
        """The source's rows between two times, and some more, with their offsets."""
        blocks = list(self._blocks(source, "last >= ? AND first <= ?", first, last))
        offsets = [np.arange(start, start + len(keys)) for start, keys in blocks]
        return np.concatenate([np.empty(0, KEY), *(keys for _, keys in blocks)]), np.concatenate(
            [np.arange(0), *offsets]
        )

    def append(self, source: Source, keys: Keys) -> None:
        """Call it before the rows are sent, so that the journal holds even if the process is killed."""
        with self._changing(source):
            self._put_block(source, source.rows, keys)
            source.rows += len(keys)

    def amend(self, source: Source, offsets: Indices, keys: Keys) -> None:
        """Replaces the keys of some rows."""
        with self._changing(source):
            for start, block in list(self._blocks(source, "start <= ?", int(offsets.max()))):
                if (is_here := (offsets >= start) & (offsets < start + len(block))).any():
                    block = block.copy()
                    block[offsets[is_here] - start] = keys[is_here]
                    self._put_block(source, start, block)

    def cut(self, source: Source, rows: int) -> None:
        """Forgets the rows from this offset on, which the service refused, and notes that it answered for the rest."""
        with self._changing(source):
            for start, block in list(self._blocks(source, "start + length(keys) / ? > ?", KEY.itemsize, rows)):
                self._put_block(source, start, block[: max(rows - start, 0)])
            source.rows = source.answered = rows

    def note_path(self, source: Source, path: str) -> None:
        source.paths = [*(each for each in source.paths if each != path), path][-_PATHS_KEPT:]
        source.address = self.address
        if source.rows:
            with self._changing(source):
                pass

    def forget_all_but(self, kept: str | None) -> None:
        """Forgets what was sent to this address only, since an empty service says nothing about another."""
        chosen, cells = "scope = ? AND address = ? AND {} IS NOT ?", [self._scope, self.address, kept]
        with self._database as database:
            names = f"SELECT name FROM sources WHERE {chosen.format('name')}"
            database.execute(f"DELETE FROM blocks WHERE scope = ? AND name IN ({names})", [self._scope, *cells])
            database.execute(f"DELETE FROM sources WHERE {chosen.format('name')}", cells)
            database.execute(f"DELETE FROM feeds WHERE {chosen.format('source')}", cells)

    def _blocks(self, source: Source, condition: str, *cells: int) -> Iterator[tuple[int, Keys]]:
        statement = f"SELECT start, keys FROM blocks WHERE scope = ? AND name = ? AND {condition} ORDER BY start"
        for start, data in self._database.execute(statement, [self._scope, source.name, *cells]):
            yield start, np.frombuffer(data, KEY)

    def _put_block(self, source: Source, start: int, keys: Keys) -> None:
        place = [self._scope, source.name, start]
        self._database.execute("DELETE FROM blocks WHERE scope = ? AND name = ? AND start = ?", place)
        if len(keys):
            span = int(keys["time"].min()), int(keys["time"].max())
            self._database.execute("INSERT INTO blocks VALUES (?, ?, ?, ?, ?, ?)", [*place, *span, keys.tobytes()])
            if not start:
                source.opening = opening_of(keys)

    @contextmanager
    def _changing(self, source: Source) -> Iterator[None]:
        """One transaction, which ends by storing the source as it then is."""
        place = [self._scope, source.name]
        with self._database as database:
            yield
            span = "SELECT min(first), max(last) FROM blocks WHERE scope = ? AND name = ?"
            source.first, source.last = database.execute(span, place).fetchone()
            database.execute("DELETE FROM sources WHERE scope = ? AND name = ?", place)
            if source.rows:
                cells = [self._scope, *structs.astuple(source)]
                cells[3] = json.dumps(source.paths)
                database.execute(f"INSERT INTO sources VALUES ({', '.join('?' * len(cells))})", cells)
