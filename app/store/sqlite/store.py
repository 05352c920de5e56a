"""The store interface on SQLite."""

import os
import secrets
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from app.errors import CannotStart, ServiceError, Unavailable, UnknownFormat
from app.store.base import INTERNAL_PREFIX, REJECTS_KEPT, Appends, Operation, Outcome, Store, StoreOptions
from app.store.rules import name_range, no_store, not_open
from app.store.sqlite import exchange
from app.store.sqlite.database import Database
from app.store.sqlite.id_index import IdIndex
from app.store.sqlite.ids import Ids
from app.store.sqlite.workers import Workers

T = TypeVar("T")

_SCHEME = "sqlite:///"
_READERS = 3
_BEYOND_RETRYING = {sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_PERM, sqlite3.SQLITE_READONLY}


class SQLiteStore(Store):
    def __init__(self, url: str, options: StoreOptions) -> None:
        path = url.removeprefix(_SCHEME)
        if not url.startswith(_SCHEME) or path in ("", ":memory:") or "\0" in path:
            raise CannotStart("name a SQLite file as sqlite:///relative/path or sqlite:////absolute/path")
        if options.replicas:
            raise CannotStart("SQLite has no replicas to wait for: use Redis, or set replicas to 0")
        self._path = Path(os.path.expanduser(path)).resolve()  # noqa: PTH111  (pathlib's raises for an unknown user)
        self.description = f"SQLite at {self._path}"
        self._options = options
        self._writer_id = secrets.token_hex(8)
        self._index = IdIndex()
        self._writer: Workers | None = None
        self._readers: Workers | None = None

    async def open(self) -> None:
        await self.close()
        try:
            if self._options.must_exist and not (self._path.exists() and self._path.stat().st_size):
                raise no_store(self.description)
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Closing a descriptor of a file that exists would release this process's SQLite locks on it.
            with suppress(FileExistsError):
                self._path.touch(mode=0o600, exist_ok=False)
            self._file = self._path.stat()
        except OSError as error:
            raise CannotStart(f"cannot make {self._path}: {error.strerror}") from error
        if not self._path.is_file():
            raise CannotStart(f"cannot use {self._path}: it is not a regular file")
        self._writer = Workers(self._path, 1, self._options.timeout)
        try:
            await self._writer.run(lambda db: db.prepare(only_to_read=self._options.must_exist))
        except BaseException as error:
            await self.close()
            if isinstance(error, UnknownFormat):
                raise CannotStart(str(error)) from None
            if getattr(error.__cause__, "sqlite_errorcode", 0) & 0xFF in _BEYOND_RETRYING:
                raise CannotStart(f"cannot use {self._path}: {error.__cause__}") from None
            raise
        self._readers = Workers(self._path, _READERS, self._options.timeout, only_to_read=self._options.must_exist)
        self._index = IdIndex()
        if not self._options.must_exist:
            await self._index_new_ids()

    async def close(self) -> None:
        # The writer goes last, to fold the log into the file.
        running, self._readers, self._writer = (self._readers, self._writer), None, None
        for workers in filter(None, running):
            await workers.close()

    async def check(self) -> dict[str, str]:
        await self.count()
        with suppress(OSError):
            if os.path.samestat(self._path.stat(), self._file):
                return {"store": self.description, "durability": "every acknowledged write is on disk"}
        raise Unavailable(f"{self._path} was removed or replaced while in use, so writes are being lost: restart")

    def lane(self, name: str) -> Hashable:
        return 0

    async def exchange(self, lane: Hashable, operations: Sequence[Operation]) -> list[Outcome]:
        if not any(operation.writes for operation in operations):
            return await self._check_revisions(operations)
        try:
            return await self._write(
                lambda db: exchange.commit(db, operations, self._options, self._index, self._writer_id)
            )
        except Unavailable as error:
            checked = iter(await self._check_revisions([each for each in operations if not each.writes]))
            return [error if operation.writes else next(checked) for operation in operations]

    async def append(self, appends: Appends) -> dict[int, ServiceError | None]:
        try:
            refused = await self._write(
                lambda db: exchange.append(db, appends, self._options, self._index, self._writer_id)
            )
        except Unavailable as error:
            return dict.fromkeys(range(appends.count), error)
        return dict.fromkeys(refused)

    async def names(self, prefix: str, after: str, limit: int, tag: bytes | None = None) -> list[str]:
        among = "heads WHERE name NOT GLOB ?" if tag is None else "tags WHERE tag = ?"
        statement = (
            f"SELECT name FROM {among} AND name >= CAST(? AS TEXT) AND name < CAST(? AS TEXT) ORDER BY name LIMIT ?"
        )
        return await self._column(statement, tag or f"{INTERNAL_PREFIX}*", *name_range(prefix, after), limit)

    async def count(self) -> int:
        return await self._read(Database.estimators)

    async def heads(self, names: Sequence[str]) -> list[bytes]:
        return await self._read(lambda db: exchange.heads(db, names))

    async def revisions(self, names: Sequence[str]) -> list[bytes]:
        return await self._read(lambda db: exchange.revisions(db, names))

    async def logs(self, names: Sequence[str], starts: Sequence[int]) -> list[bytes]:
        logs = await self._read(lambda db: exchange.logs(db, names))
        return [log[start:] for log, start in zip(logs, starts, strict=True)]

    async def points(self, name: str) -> dict[int, bytes]:
        return dict(await self._read(lambda db: db.run("SELECT key, point FROM points WHERE name = ?", name)))

    async def ids(self, name: str) -> list[bytes]:
        return await self._with_ids(lambda ids: ids.all(name))

    async def appended_ids(self) -> dict[str, list[bytes]]:
        held: defaultdict[str, list[bytes]] = defaultdict(list)
        after = -1
        while after:
            page, after = await self._with_ids(lambda ids: ids.appended.page(after))  # noqa: B023  (awaited at once)
            for name, some in page.items():
                held[name] += some
        return held

    async def tidy(self) -> None:
        if block := await self._with_ids(lambda ids: ids.appended.expired_before()):
            await self._with_ids(lambda ids: ids.appended.free_before(block), write=True)
        await self._index_new_ids()

    async def expired(self, now: float, limit: int) -> list[str]:
        return await self._column("SELECT name FROM expiry WHERE time <= ? ORDER BY time LIMIT ?", now, limit)

    async def add_rejects(self, rejects: Sequence[bytes]) -> None:
        def append(database: Database) -> None:
            with database.transaction(write=True):
                rows = [(reject,) for reject in rejects[-REJECTS_KEPT:]]
                database.run_on_rows("INSERT INTO rejects (reject) {rows}", rows)
                database.run("DELETE FROM rejects WHERE number <= (SELECT max(number) FROM rejects) - ?", REJECTS_KEPT)

        await self._write(append)

    async def rejects(self, limit: int) -> list[bytes]:
        return await self._column("SELECT reject FROM rejects ORDER BY number DESC LIMIT ?", limit)

    async def _check_revisions(self, operations: Sequence[Operation]) -> list[Outcome]:
        if not operations:
            return []
        try:
            return await self._read(lambda db: exchange.check(db, operations, self._options, self._index))
        except Unavailable as error:
            return [error] * len(operations)

    async def _index_new_ids(self) -> None:
        """In steps, so that no later call has so many to read that it times out."""
        while not await self._with_ids(lambda ids: ids.appended.catch_up(steps=1)):
            pass

    async def _with_ids(self, work: Callable[[Ids], T], *, write: bool = False) -> T:
        def in_transaction(database: Database) -> T:
            with database.transaction(write=write):
                return work(Ids(database, self._options, self._index))

        return await (self._write if write else self._read)(in_transaction)

    async def _column(self, statement: str, *parameters: object) -> list[Any]:
        return [value for (value,) in await self._read(lambda db: db.run(statement, *parameters))]

    async def _read(self, work: Callable[[Database], T]) -> T:
        return await _opened(self._readers).run(work)

    async def _write(self, work: Callable[[Database], T]) -> T:
        return await _opened(self._writer).run(work)


def _opened(workers: Workers | None) -> Workers:
    if workers is None:
        raise not_open()
    return workers
