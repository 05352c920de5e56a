"""The file: making it, recognising it, and transactions on it.

Checkpoints run only under the write lock. Before SQLite 3.51.3, one that overlaps another process's commit can lose
that commit (sqlite.org/wal.html, "the WAL-reset bug"). SQLite's automatic checkpoints take no write lock, and its
blocking ones go ahead without it when it is busy, so neither is used.
"""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

from app.errors import CannotStart, UnknownFormat

APPLICATION_ID = int.from_bytes(b"bayd")
LAYOUT_VERSION = 3
_VERSION_1 = (
    "CREATE TABLE heads (name TEXT NOT NULL PRIMARY KEY, head BLOB NOT NULL)",
    "CREATE TABLE parts (name TEXT NOT NULL, key BLOB NOT NULL, part BLOB NOT NULL, PRIMARY KEY (name, key))",
    "CREATE TABLE points (name TEXT NOT NULL, key INTEGER NOT NULL, point BLOB NOT NULL, PRIMARY KEY (name, key))",
    "CREATE TABLE ids (name TEXT, id BLOB, time REAL NOT NULL, PRIMARY KEY (name, id)) WITHOUT ROWID",
    "CREATE INDEX ids_by_time ON ids (name, time, id)",
    "CREATE TABLE id_totals (name TEXT PRIMARY KEY, count INTEGER NOT NULL, newest REAL NOT NULL) WITHOUT ROWID",
    "CREATE INDEX id_totals_by_time ON id_totals (newest)",
    "CREATE TABLE expiry (name TEXT PRIMARY KEY, time REAL NOT NULL) WITHOUT ROWID",
    "CREATE INDEX expiry_by_time ON expiry (time)",
    "CREATE TABLE claims (name TEXT PRIMARY KEY, writer TEXT, since REAL, until REAL) WITHOUT ROWID",
    "CREATE TABLE rejects (number INTEGER PRIMARY KEY, reject BLOB NOT NULL)",
    "CREATE TABLE totals (estimators INTEGER NOT NULL)",
    "INSERT INTO totals VALUES (0)",
    f"PRAGMA application_id = {APPLICATION_ID}",
)
_VERSION_2 = (
    """CREATE TABLE IF NOT EXISTS logs
        (name TEXT NOT NULL PRIMARY KEY, stamp BLOB NOT NULL, shared BLOB, place INTEGER, log BLOB NOT NULL)""",
    "CREATE INDEX IF NOT EXISTS logs_by_shared ON logs (shared) WHERE shared NOT NULL",
    "CREATE TABLE IF NOT EXISTS blocks (number INTEGER PRIMARY KEY, key BLOB, stamp BLOB, width INTEGER, block BLOB)",
    "CREATE INDEX IF NOT EXISTS blocks_by_key ON blocks (key)",
    "CREATE TABLE IF NOT EXISTS tags (tag BLOB, name TEXT, PRIMARY KEY (tag, name)) WITHOUT ROWID",
    "CREATE TABLE IF NOT EXISTS staged (name TEXT, token TEXT, time REAL, PRIMARY KEY (name, token)) WITHOUT ROWID",
    "CREATE TABLE IF NOT EXISTS leases (name TEXT PRIMARY KEY, writer TEXT, since REAL, until REAL) WITHOUT ROWID",
)
_VERSION_3 = (
    """CREATE TABLE IF NOT EXISTS appended_ids
        (number INTEGER PRIMARY KEY, time REAL, entries BLOB, suffix BLOB, ids BLOB)""",
    "CREATE TABLE IF NOT EXISTS wipes (name TEXT PRIMARY KEY, last_block INTEGER NOT NULL) WITHOUT ROWID",
    "CREATE INDEX IF NOT EXISTS wipes_by_block ON wipes (last_block)",
)
_MIGRATIONS = (_VERSION_1, _VERSION_2, _VERSION_3)
"""The statements that take a file from each version to the next. An empty one is at 0."""
# Few sizes, since a statement is compiled for each.
_ROWS_PER_STATEMENT = (1024, 256, 64)
# SQLite's own waiting backs off to 100 ms between tries, which lets a busy process starve the others.
_BUSY_SECONDS = 0.008
# The write-ahead log is cut back to this size when it restarts, so a longer file is due for a checkpoint.
_LOG_BYTES = 4 << 20
_SYNC_TO_DISK = ("PRAGMA synchronous = FULL", "PRAGMA fullfsync = ON")


@lru_cache(maxsize=512)
def _with_rows(statement: str, count: int, width: int) -> str:
    return statement.format(rows="VALUES " + ",".join([f"({','.join('?' * width)})"] * count))


class Database:
    """One connection, for one thread at a time."""

    def __init__(self, path: Path) -> None:
        self.deadline = 0.0
        """Until when, on the monotonic clock, to wait for other processes."""
        self.is_writing = False
        """Whether the latest transaction took the write lock."""
        self._path = path
        self._log = Path(f"{path}-wal")
        self._existing = f"{path.as_uri()}?mode=rw"
        self._last_write_failed = False
        self._connection = sqlite3.connect(
            path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False, cached_statements=512
        )

    def close(self) -> None:
        self._connection.close()

    def stand_in_for_new_tables(self) -> None:
        """Lets an earlier layout be read as it is. SQLite looks in an attached database for what the file lacks."""
        self.run("ATTACH ':memory:' AS spare")
        for statement in chain.from_iterable(_MIGRATIONS[1:]):
            self.run(statement.replace("IF NOT EXISTS ", "spare."))

    def prepare(self, *, only_to_read: bool) -> None:
        """Lay out an empty file, or upgrade an earlier layout. Nothing is written to one that holds anything else."""
        if not self._version():
            self._path.chmod(0o600)
        self.run("PRAGMA journal_mode = WAL")
        for pragma in (*_SYNC_TO_DISK, "PRAGMA wal_autocheckpoint = 0", f"PRAGMA journal_size_limit = {_LOG_BYTES}"):
            self.run(pragma)
        if self._version() < (1 if only_to_read else LAYOUT_VERSION):
            with self.transaction(write=True):
                # Another process may have won the race.
                for statement in chain.from_iterable(_MIGRATIONS[self._version() :]):
                    self.run(statement)
                self.run("DROP TABLE IF EXISTS claims")
                self.run(f"PRAGMA user_version = {LAYOUT_VERSION}")

    def estimators(self) -> int:
        """The number of estimators. Asked before every commit, so it also notices a later release's layout."""
        [(count, version)] = self.run("SELECT estimators, user_version FROM totals, pragma_user_version")
        self._require_version(version)
        return int(count)

    def run(self, statement: str, *parameters: object) -> list[Any]:
        while True:
            try:
                return self._connection.execute(statement, parameters).fetchall()
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > self.deadline:
                    raise
                time.sleep(0.0005)

    def run_on_rows(self, statement: str, rows: Sequence[tuple[object, ...]], *parameters: object) -> list[Any]:
        """Run a statement on many rows. `{rows}` in it becomes a VALUES list, whose parameters follow the others.

        Unlike `executemany`, this does not queue for the GIL behind a busy event loop once per row.
        """
        found, start = [], 0
        while left := len(rows) - start:
            count = next((size for size in _ROWS_PER_STATEMENT if size <= left), left)
            chunk, start = rows[start : start + count], start + count
            found += self.run(_with_rows(statement, count, len(chunk[0])), *parameters, *chain.from_iterable(chunk))
        return found

    def changes(self) -> int:
        """The number of rows changed through this connection so far."""
        return self._connection.total_changes

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[None]:
        # On a full disk, a checkpoint lets the next commit reuse the log's space.
        if write and (self._last_write_failed or self._log_is_long()):
            self._checkpoint()
        self.run("BEGIN IMMEDIATE" if write else "BEGIN")
        self.is_writing = write
        try:
            yield
            self.run("COMMIT")
        except BaseException:
            self._connection.rollback()
            self._last_write_failed |= write
            raise

    def _log_is_long(self) -> bool:
        try:
            return self._log.stat().st_size > _LOG_BYTES
        except FileNotFoundError:
            return False

    def _checkpoint(self) -> None:
        """Copy the log into the file. One connection holds the write lock, and a second one copies."""
        self.run("BEGIN IMMEDIATE")
        self._last_write_failed = False
        try:
            # The log keeps what cannot be copied now.
            with suppress(sqlite3.Error), closing(sqlite3.connect(self._existing, uri=True)) as copier:
                for pragma in (*_SYNC_TO_DISK, "PRAGMA wal_checkpoint(PASSIVE)"):
                    copier.execute(pragma).fetchall()
        finally:
            self._connection.rollback()

    def _version(self) -> int:
        foreign = CannotStart(f"{self._path} is not a bayesd store, and is left as it is: choose another path")
        # SQLite takes a file of one byte for an empty database.
        if self._path.stat().st_size == 1:
            raise foreign
        try:
            [(application, version, tables)] = self.run(
                "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
            )
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
                raise foreign from None
            raise
        if not (application or version or tables):
            return 0
        if application != APPLICATION_ID:
            raise foreign
        self._require_version(version)
        return int(version)

    def _require_version(self, version: int) -> None:
        if not 1 <= version <= LAYOUT_VERSION:
            raise UnknownFormat(
                f"{self._path} has layout version {version} and this release knows {LAYOUT_VERSION}: upgrade bayesd"
            )
