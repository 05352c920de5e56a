"""Threads that keep SQLite off the event loop."""

import asyncio
import sqlite3
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from app.errors import Unavailable
from app.store.sqlite.database import Database

T = TypeVar("T")


class Workers:
    """A pool of threads, each with a connection of its own."""

    def __init__(self, path: Path, threads: int, timeout: float, *, only_to_read: bool = False) -> None:
        self._path = path
        self._only_to_read = only_to_read
        self._timeout = timeout
        self._executor = ThreadPoolExecutor(threads, thread_name_prefix="sqlite")
        self._databases: dict[int, Database] = {}

    async def run(self, work: Callable[[Database], T]) -> T:
        deadline = time.monotonic() + self._timeout
        try:
            async with asyncio.timeout(self._timeout):
                return await asyncio.wrap_future(self._executor.submit(self._run, work, deadline))
        except TimeoutError:
            raise Unavailable(f"SQLite did not answer within {self._timeout:g} s: it is locked or overloaded") from None
        except (sqlite3.Error, OSError) as error:
            raise Unavailable(f"SQLite failed: {error}") from error

    async def close(self) -> None:
        await asyncio.to_thread(self._close)

    def _run(self, work: Callable[[Database], T], deadline: float) -> T:
        thread = threading.get_ident()
        if (database := self._databases.get(thread)) is None:
            database = Database(self._path)
            if self._only_to_read:
                database.deadline = deadline
                database.stand_in_for_new_tables()
            self._databases[thread] = database
        database.deadline = deadline
        return work(database)

    def _close(self) -> None:
        self._executor.shutdown()
        for database in self._databases.values():
            database.close()
