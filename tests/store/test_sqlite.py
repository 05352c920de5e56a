import asyncio
import os
import resource
import sqlite3
import sys
from contextlib import closing, contextmanager

import pytest

from app.errors import CannotStart, Unavailable, UnknownFormat
from app.store.base import Stale
from tests.store.support import check, one, put, run, totals, write

pytestmark = pytest.mark.anyio


@pytest.fixture
def path(tmp_path):
    return tmp_path / "store.db"


@pytest.fixture
def url(path):
    return f"sqlite:///{path}"


def execute(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


@contextmanager
def write_locked(path):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


@contextmanager
def files_limited_to(size):
    """To SQLite, a write beyond the limit fails as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


async def test_folders_are_made_and_files_are_private(open_store, tmp_path):
    folder = tmp_path / "new" / "odd ?#% name"
    await put(await open_store(f"sqlite:///{folder}/store.db"), "a")
    modes = {file.name: file.stat().st_mode & 0o777 for file in folder.iterdir()}
    assert modes == {"store.db": 0o600, "store.db-wal": 0o600, "store.db-shm": 0o600}


@pytest.mark.parametrize("content", [b"x", b"name,value\n", b"name,value\n" * 1000], ids=len)
async def test_a_file_that_is_no_database_is_left_alone(open_store, url, path, content):
    path.write_bytes(content)
    with pytest.raises(CannotStart, match="not a bayesd store"):
        await open_store(url)
    assert path.read_bytes() == content


async def test_the_database_of_another_application_is_left_alone(open_store, url, path):
    execute(path, "CREATE TABLE customers (name)")
    content = path.read_bytes()
    with pytest.raises(CannotStart, match="not a bayesd store"):
        await open_store(url)
    assert path.read_bytes() == content


async def test_a_path_that_cannot_be_a_file_is_refused(open_store, url, path, tmp_path):
    path.touch()
    os.mkfifo(tmp_path / "pipe")
    for bad in (f"sqlite:///{tmp_path}", f"sqlite:///{tmp_path}/pipe", f"{url}/below.db"):
        with pytest.raises(CannotStart, match="cannot"):
            await open_store(bad)


async def test_a_later_layout_is_left_alone(open_store, url, path):
    store = await open_store(url)
    execute(path, "PRAGMA user_version = 4")
    assert isinstance(await one(store, write("a")), UnknownFormat)
    await store.close()
    content = path.read_bytes()
    with pytest.raises(CannotStart, match="layout version 4"):
        await open_store(url)
    assert path.read_bytes() == content


async def test_check_notices_that_the_file_is_gone(open_store, url, path):
    store = await open_store(url)
    await store.check()
    path.unlink()
    with pytest.raises(Unavailable):
        await store.check()


async def test_reads_pass_a_commit_that_waits(open_store, url, path):
    store = await open_store(url)
    head = await put(store, "a")
    with write_locked(path):
        waiting = asyncio.create_task(put(store, "b"))
        await asyncio.sleep(0.05)
        assert await one(store, check("a")) == Stale(head)
        assert (await store.names("", "", 9), await store.heads(["a"]), await store.count()) == (["a"], [head], 1)
        assert not waiting.done()
    await waiting


async def test_a_lock_held_too_long_is_unavailable(open_store, url, path):
    await open_store(url)
    store = await open_store(url, timeout=1.0)
    with write_locked(path):
        assert isinstance(await one(store, write("a")), Unavailable)


async def test_a_full_disk_refuses_writes_serves_reads_and_recovers(open_store, url):
    store = await open_store(url)
    head = await put(store, "a")
    too_big = write("b", body=bytes(20 << 20))
    with files_limited_to(10 << 20):
        failed, checked = await run(store, too_big, check("a", head))
        assert isinstance(failed, Unavailable)
        assert checked is None
        assert await one(store, check("a")) == Stale(head)
        assert (await store.names("", "", 9), await store.count()) == (["a"], 1)
    assert await one(store, too_big) is None


async def test_the_ids_of_quiet_names_are_swept(open_store, url, path):
    store = await open_store(url, id_seconds=0.01)
    await put(store, "quiet", ids=[b"%d" % number for number in range(3000)])
    await asyncio.sleep(0.02)
    await put(store, "a")
    await put(store, "b")
    assert execute(path, "SELECT (SELECT count(*) FROM ids), (SELECT count(*) FROM id_totals)") == [(0, 0)]


async def test_the_log_is_copied_into_the_file_only_under_the_write_lock(open_store, url, path, monkeypatch):
    """A checkpoint beside another process's commit can lose that commit, before SQLite 3.51.3."""
    connect, locked_at_checkpoints = sqlite3.connect, []

    def note_checkpoint(statement):
        if "wal_checkpoint" in statement:
            with closing(connect(path, timeout=0)) as other:
                try:
                    other.execute("BEGIN IMMEDIATE")
                    locked_at_checkpoints.append(False)
                except sqlite3.OperationalError:
                    locked_at_checkpoints.append(True)

    def traced(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(note_checkpoint)
        return connection

    monkeypatch.setattr(sqlite3, "connect", traced)
    stores = [await open_store(url), await open_store(url)]
    for number in range(24):
        size, checkpoints = path.stat().st_size, len(locked_at_checkpoints)
        assert await one(stores[number % 2], write(f"n{number}", body=bytes(1 << 20))) is None
        assert path.stat().st_size == size or len(locked_at_checkpoints) > checkpoints
        assert path.with_name("store.db-wal").stat().st_size < 6 << 20
    assert len(locked_at_checkpoints) >= 4
    assert all(locked_at_checkpoints)
    assert execute(path, "PRAGMA integrity_check") == [("ok",)]


WORKER = """
import asyncio, sys
from app.store import StoreOptions, connect
from tests.store.support import increment

async def main():
    store = connect(sys.argv[1], StoreOptions(timeout=30))
    await store.open()
    await increment(store, "a", 50)
    await store.close()

asyncio.run(main())
"""


async def test_processes_make_and_share_one_file(open_store, url, pytestconfig):
    command = (sys.executable, "-c", WORKER, url)
    workers = [await asyncio.create_subprocess_exec(*command, cwd=pytestconfig.rootpath) for _ in range(4)]
    assert [await worker.wait() for worker in workers] == [0] * 4
    assert await totals(await open_store(url), "a") == [200]
