"""From format 1 to format 2: the upgrade may be cut short, and a dump does not begin it."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import redis

from app.engine.tag_index import tag_digest
from app.service import opened
from app.settings import StoreSettings
from app.store.base import ABSENT, Lease, Operation, Stale
from tests.format.write_fixture import SETTINGS, bayesd, count_once
from tests.servers import Bayesd
from tests.store.support import eventually, one
from tests.support import ok

pytestmark = pytest.mark.anyio

COPIES = [f"temp.copy{number:04}" for number in range(1200)]
KEY = "bayesd:{10}:"


@pytest.fixture(params=["sqlite", "redis"])
def old_store(request, copy_of):
    return copy_of(Path(__file__).with_name("v1"), request.param)


def connect(url):
    if url.startswith("redis"):
        return redis.Redis.from_url(url)
    return closing(sqlite3.connect(url.removeprefix("sqlite:///"), isolation_level=None))


def everything_in(url):
    with connect(url) as store:
        if isinstance(store, redis.Redis):
            return {key: store.dump(key) for key in store.scan_iter()}
        return [*store.iterdump(), *store.execute("PRAGMA user_version")]


def layout_of(url):
    """What 0.1.0 compares before each commit."""
    with connect(url) as store:
        if isinstance(store, redis.Redis):
            return int(store.get(f"{KEY}layout").removeprefix(b"version ").partition(b",")[0])
        return store.execute("PRAGMA user_version").fetchone()[0]


def copy_the_tagged_estimator(url):
    with connect(url) as store:
        if isinstance(store, redis.Redis):
            store.mset(dict.fromkeys([f"{KEY}h:{name}" for name in COPIES], store.get(f"{KEY}h:temp.a")))
            store.zadd(f"{KEY}names", dict.fromkeys(COPIES, 0))
        else:
            store.execute("BEGIN")
            store.executemany("INSERT INTO heads SELECT ?, head FROM heads WHERE name = 'temp.a'", zip(COPIES))
            store.execute("UPDATE totals SET estimators = estimators + ?", [len(COPIES)])
            store.execute("COMMIT")


def found_by_tag(service):
    rows = ok(service.http.get("/v1/table", params={"tag": "site:Küche"}))
    return sorted({(row["name"], row["n"]) for row in rows})


def test_a_dump_leaves_the_store_to_the_earlier_release(old_store, tmp_path):
    before = everything_in(old_store)
    bayesd("dump", tmp_path / "dump.jsonl", "--store", old_store)
    assert everything_in(old_store) == before
    assert layout_of(old_store) == 1 and b'"temp.a"' in (tmp_path / "dump.jsonl").read_bytes()


async def test_a_migration_that_is_killed_halfway_loses_nothing_and_goes_on(old_store):
    copy_the_tagged_estimator(old_store)
    whole = [(name, 3) for name in ["temp.a", *COPIES]]
    async with opened(StoreSettings(store=old_store, store_timeout=30, **SETTINGS)) as other:
        assert layout_of(old_store) > 1

        async def lease_the_last(seconds):
            losing = Operation(COPIES[-1], ABSENT, b"never written", lease=Lease(0.0, seconds))
            assert isinstance(await one(other.store, losing), Stale)

        async def indexed():
            return await other.store.names("", "", 2 * len(whole), tag_digest("site", "Küche"))

        await lease_the_last(600)
        with Bayesd(old_store, store_timeout=30, **SETTINGS) as service:
            await eventually(indexed)
            assert found_by_tag(service) == whole
            service.kill()
            assert COPIES[-1] not in await indexed() and not await other.engine.tag_index.is_complete()
            await lease_the_last(0.001)
            service.start()
            await eventually(other.engine.tag_index.is_complete)
            assert await indexed() == [name for name, _ in whole]
            assert found_by_tag(service) == whole
            assert count_once(service) == 0
