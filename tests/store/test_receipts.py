"""Lost replies and late requests."""

import asyncio

import pytest

from app.errors import Unavailable
from app.store.base import ABSENT, Lease, Seen, Stale, Wait
from tests.servers import Proxy
from tests.store.support import check, delete, eventually, increment, one, put, run, totals, write

pytestmark = pytest.mark.anyio


@pytest.fixture
def proxy(server):
    with Proxy(server) as proxy:
        yield proxy


@pytest.fixture
async def direct(open_store, server):
    """Has loaded every script, so that the reply lost is never a mere NOSCRIPT."""
    store = await open_store(server.url)
    head = await put(store, "warm")
    assert await one(store, check("warm", head)) is None
    assert await one(store, delete("warm", head)) is None
    await store.add_rejects([b"warm"])
    return store


@pytest.fixture
async def store(open_store, proxy, direct):
    return await open_store(proxy.url)


async def test_every_outcome_is_replayed(store, proxy):
    a, b, c = [await put(store, name, ids=[b"i"]) for name in "abc"]
    proxy.drop_next = 2
    operations = [write("a", a, ids=[b"j"]), write("b", b, ids=[b"i"]), delete("c", c), write("d"), write("e", a)]
    assert await run(store, *operations) == [None, Seen([b"i"]), None, None, Stale(ABSENT)]
    assert proxy.dropped == 2
    assert await store.heads(["a", "b", "c"]) == [operations[0].head, b, ABSENT]


async def test_a_receipt_outlasts_the_commits_of_others(open_store, proxy, direct):
    store = await open_store(proxy.url, timeout=3.0)
    proxy.silent, proxy.drop_next = True, 1
    operation = write("a")
    waiting = asyncio.create_task(one(store, operation))
    await eventually(direct.count)
    later = await put(direct, "a", operation.head)
    assert await waiting is None
    assert (proxy.dropped, await store.heads(["a"])) == (1, [later])


async def test_counts_are_exact_while_replies_are_lost(open_store, proxy, store):
    """Each store has several calls in flight on the one shard, as when a lane changes."""
    other = await open_store(proxy.url)
    proxy.drop_rate = 0.2
    await asyncio.gather(*[increment(each, name, 20) for each in (store, other) for name in "aab"])
    assert proxy.dropped > 10
    assert await totals(store, "a", "b") == [80, 40]


async def test_a_late_copy_of_a_write_that_lost_cannot_win(store, direct, proxy):
    head = await put(direct, "a")
    assert await one(direct, write("a", lease=Lease(1.0, 600))) == Stale(head)
    proxy.hold_next = 1
    assert await one(store, write("a", head)) == Wait()
    # The holder's write ends its lease, and here keeps the revision, so only the receipt stands in the way.
    same = write("a", head)
    same.head = head
    assert await one(direct, same) is None
    assert proxy.deliver_held() == [b"*2\r\n"]
    assert await store.heads(["a"]) == [head]


async def test_a_late_copy_cannot_follow_a_later_commit(store, proxy):
    proxy.hold_next = 1
    head = await put(store, "a")
    assert await one(store, delete("a", head)) is None
    [reply] = proxy.deliver_held()
    assert reply.startswith(b"-OVERTAKEN")
    assert await store.heads(["a"]) == [ABSENT]


async def test_an_outcome_never_learnt_is_unavailable(open_store, proxy, direct):
    store = await open_store(proxy.url, timeout=1.0)
    proxy.drop_rate = 1.0
    operation = write("a")
    assert isinstance(await one(store, operation), Unavailable)
    proxy.drop_rate = 0.0
    assert await direct.heads(["a"]) == [operation.head]


async def test_a_receipt_survives_a_crash(store, direct, proxy, server):
    proxy.drop_rate = 1.0
    operation = write("a")
    waiting = asyncio.create_task(one(store, operation))
    await eventually(direct.count)
    await asyncio.to_thread(server.restart)
    proxy.drop_rate = 0.0
    assert await waiting is None
    assert await direct.heads(["a"]) == [operation.head]


async def test_a_cancelled_exchange_leaves_the_store_usable(store, direct, proxy):
    proxy.silent, proxy.drop_next = True, 1
    operation = write("a")
    waiting = asyncio.create_task(one(store, operation))
    await eventually(direct.count)
    waiting.cancel()
    await asyncio.wait([waiting])
    assert await one(store, write("a")) == Stale(operation.head)


async def test_rejects_are_logged_once(store, proxy):
    proxy.drop_next = 1
    await store.add_rejects([b"row"])
    assert (proxy.dropped, await store.rejects(9)) == (1, [b"row", b"warm"])


async def test_receipts_are_few_and_expire(open_store, server):
    await increment(await open_store(server.url), "a", 20)
    [receipt] = server.client.keys("*:receipt:*")
    assert 0 < server.client.ttl(receipt) <= 600
