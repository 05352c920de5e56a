"""Waiting for replicas, and failing over to one."""

import asyncio
import time
from itertools import count

import pytest

from app.errors import CannotStart, Unavailable
from app.store.base import Stale
from tests.servers import Proxy, Sentinel, SentinelGroup, wait_until
from tests.store.support import check, eventually, one, put, write

pytestmark = pytest.mark.anyio


@pytest.fixture
def group(binary):
    with SentinelGroup(binary=binary) as group:
        yield group


async def follows(store, server):
    """Whether the store's writes reach `server`."""
    name = f"probe{server.client.dbsize()}-{await store.count()}"
    return await one(store, write(name)) is None and server.client.keys(f"*:h:{name}")


async def test_nothing_is_confirmed_before_the_replicas_have_it(open_store, group):
    patient = await open_store(group.primary.url, replicas=1)
    head = await put(patient, "a")
    assert len(group.replica.client.keys("*:h:a")) == 1
    assert "1 waited for" in (await patient.check())["durability"]

    writer, retrier, loader = [await open_store(group.primary.url, replicas=1, timeout=1.0) for _ in range(3)]
    group.replica.pause()
    operation = write("a", head)
    assert isinstance(await one(writer, operation), Unavailable)
    assert await patient.heads(["a"]) == [operation.head]
    outcomes = await asyncio.gather(one(retrier, check("a", operation.head)), one(loader, check("a")))
    assert [type(outcome) for outcome in outcomes] == [Unavailable] * 2
    group.replica.resume()
    assert await one(patient, check("a", operation.head)) is None


async def test_a_replay_waits_for_the_replicas_too(open_store, group):
    with Proxy(group.primary) as proxy:
        store = await open_store(proxy.url, replicas=1, timeout=2.0)
        head = await put(await open_store(group.primary.url), "a")
        group.replica.pause()
        proxy.drop_next = 1
        assert isinstance(await one(store, write("a", head)), Unavailable)
        assert proxy.dropped == 1


async def test_too_few_replicas_are_reported(open_store, server):
    with pytest.raises(Unavailable, match="0 of the 1 replicas"):
        await open_store(server.url, replicas=1)


async def test_writes_leave_a_deposed_primary_that_still_takes_them(open_store, group):
    store = await open_store(group.url)
    head = await put(await open_store(group.url, replicas=1), "a")
    assert "failover loses none" in (await store.check())["durability"]
    await asyncio.to_thread(group.failover)
    await eventually(lambda: follows(store, group.primary))
    assert group.replica.client.role()[0] == b"master"
    head = await put(store, "a", head)
    [key] = group.primary.client.keys("*:h:a")
    assert group.primary.client.get(key) == head


async def test_a_deposed_primary_gets_no_write_acknowledged(open_store, binary):
    with SentinelGroup(binary=binary, sentinels=2) as group:
        store, acknowledged = await open_store(group.url), []
        failover = asyncio.create_task(asyncio.to_thread(group.failover))

        async def keep_writing(writer):
            for number in count():
                await put(store, name := f"{writer}.{number}")
                acknowledged.append(name)
                if failover.done() and group.primary.client.keys(f"*:h:{name}"):
                    return

        await asyncio.gather(*map(keep_writing, "abcd"))
        assert all(await (await open_store(group.primary.url)).heads(acknowledged))


async def test_writes_go_on_without_a_replica_only_while_most_sentinels_confirm_the_primary(open_store):
    with SentinelGroup(sentinels=3) as group:
        store = await open_store(group.url, timeout=2.0)
        for sentinel in group.sentinels[1:]:
            sentinel.kill()
        head = await put(store, "a")
        group.replica.kill()
        assert "only 1 of the 3 Sentinels" in str(await one(store, write("b")))
        group.sentinels[1].start()
        await eventually(lambda: follows(store, group.primary))
        assert "writes are unprotected" in (await store.check())["durability"]

        group.replica.start()
        await asyncio.to_thread(wait_until, group.replicates, "the replica")
        head = await put(store, "a", head)
        [key] = group.replica.client.keys("*:h:a")
        assert group.replica.client.get(key) == head
        assert "failover loses none" in (await store.check())["durability"]


async def test_a_silent_replica_or_sentinel_holds_writes_up_only_for_a_while(open_store):
    with SentinelGroup(sentinels=3) as group:
        store = await open_store(group.url)
        await put(store, "a")
        group.replica.pause()
        group.sentinels[2].pause()
        started = time.monotonic()
        await put(store, "b")
        assert 1 < time.monotonic() - started < 15
        assert "writes are unprotected" in (await store.check())["durability"]


async def test_a_sentinel_that_missed_the_failover_is_not_believed(open_store, server):
    with SentinelGroup() as group, Sentinel(server) as behind:
        group.failover()
        store = await open_store(f"redis+sentinel://{behind.address},{group.sentinel.address}/main", replicas=0)
        head = await put(store, "a")
        group.sentinel.kill()
        await asyncio.sleep(0.3)
        await put(store, "a", head)
        assert server.client.dbsize() == 0


async def test_a_write_that_the_failover_lost_is_not_built_on(open_store, group):
    store = await open_store(group.url)
    kept = await put(await open_store(group.url, replicas=1), "a")
    group.primary.client.execute_command("ACL", "SETUSER", "default", "-psync", "-sync")
    group.primary.client.client_kill_filter(_type="replica")
    lost = await put(store, "a", kept)
    await asyncio.to_thread(group.failover, kill=True)
    await eventually(store.check)
    assert await one(store, write("a", lost)) == Stale(kept)


async def test_a_receipt_is_replayed_by_the_promoted_replica(open_store, group):
    promoted = group.replica
    with Proxy(group.primary) as proxy:
        store = await open_store(proxy.url)
        await put(store, "loads the script")
        proxy.drop_rate = 1.0
        waiting = asyncio.create_task(one(store, write("a")))
        await asyncio.to_thread(wait_until, lambda: promoted.client.keys("*:h:a"), "replication")
        group.primary.kill()
        promoted.client.replicaof("NO", "ONE")
        proxy.server, proxy.drop_rate = promoted, 0.0
        assert await waiting is None


async def test_logins_and_refusals_through_a_sentinel(open_store):
    with SentinelGroup(password="hunter2", sentinel_password="hunter3") as group:
        await put(await open_store(group.url.replace("/main", "/main/3")), "a")
        assert "db3" in group.primary.client.info("keyspace")
        with pytest.raises(CannotStart, match="No such master"):
            await open_store(group.url.replace("/main", "/other"))
        with pytest.raises(CannotStart, match="invalid username-password"):
            await open_store(group.url.replace("hunter3", "hunter2"))
        with pytest.raises(Unavailable, match="is a replica"):
            await open_store(group.replica.url)
