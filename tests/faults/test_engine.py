"""Interleavings too narrow to hit from outside, arranged on an engine with a real store."""

import asyncio
import json
from functools import partial
from time import time

import pytest
from msgspec.structs import replace

from app.errors import Unavailable
from app.service import opened
from app.settings import StoreSettings
from app.views.history import trajectory
from app.writes import lifecycle
from app.writes.counting import count_values
from app.writes.definition import Definition
from tests.support import fresh

pytestmark = pytest.mark.anyio


@pytest.fixture
async def engine(store_url):
    """Closing it waits for every request that it admitted, and so hangs if one was miscounted."""
    async with asyncio.timeout(60), opened(StoreSettings(store=store_url, store_timeout=30)) as service:
        await service.engine.change("a", define("bernoulli"))
        yield service.engine


def define(kind):
    return partial(lifecycle.define, Definition(kind=kind))


def count_one():
    return partial(count_values, [(1.0, time())])


async def test_a_change_that_cannot_be_stored_fails_alone(engine):
    def spoil(transaction):
        transaction.record.state = replace(transaction.record.state, n=2**70)
        transaction.touch(transaction.record)

    jobs = [count_one(), count_one(), spoil, count_one(), count_one(), count_one()]
    outcomes = await asyncio.gather(*[engine.change("a", job) for job in jobs], return_exceptions=True)
    assert isinstance(outcomes.pop(2), OverflowError)
    assert outcomes == [1, 2, 3, 4, 5]


async def test_requests_that_are_given_up_still_count_once(engine):
    calls = [engine.change("a", count_one()), engine.change_each({"a": count_one()}), engine.read("a")]
    tasks = [asyncio.create_task(call) for call in calls]
    await asyncio.sleep(0)
    for task in tasks:
        task.cancel()
    assert await engine.change("a", count_one()) == 3


async def test_history_is_never_read_with_the_points_of_a_successor(engine, monkeypatch):
    await engine.change("a", count_one())

    async def points_after_a_change_of_kind(name):
        monkeypatch.undo()
        for job in (lifecycle.delete, define("gaussian"), count_one(), count_one()):
            await engine.change(name, job)
        return await engine.store.points(name)

    monkeypatch.setattr(engine.store, "points", points_after_a_change_of_kind)
    record, points = await engine.read_with_points("a")
    assert record.model.kind.name == "gaussian"
    assert {point["n"] for point in json.loads(trajectory(record, points, 0, time(), {}))} == {1, 2}


async def test_history_reflects_changes_that_the_cache_has_not_seen(engine, store_url):
    await engine.change("a", count_one())
    async with opened(StoreSettings(store=store_url, store_timeout=30)) as other:
        for job in (lifecycle.delete, define("gaussian"), count_one(), count_one()):
            await other.engine.change("a", job)
    record, points = await engine.read_with_points("a")
    assert record.model.kind.name == "gaussian"
    assert {point["n"] for point in json.loads(trajectory(record, points, 0, time(), {}))} == {1, 2}


async def test_a_read_does_not_wait_for_a_gap_in_writes_that_fail(own_redis):
    async with opened(StoreSettings(store=own_redis.url, store_timeout=30)) as service:
        engine, name, writes = service.engine, fresh(), []

        def write(transaction):
            """The next one arrives while this one is on its way."""
            if len(writes) < 50:
                writes.append(asyncio.create_task(engine.change(name, write)))
            return count_one()(transaction)

        await engine.change(name, define("bernoulli"))
        with own_redis.out_of_memory():
            writes.append(asyncio.create_task(engine.change(name, write)))
            await asyncio.sleep(0)
            assert (await engine.read(name)).state.n == 0
            assert len(writes) < 50
            for each in writes:
                with pytest.raises(Unavailable, match="OOM"):
                    await each
