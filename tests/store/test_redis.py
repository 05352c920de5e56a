"""What is particular to one Redis: its faults, its settings and its logins."""

import asyncio
import time

import pytest
import redis

from app.errors import CannotStart, Unavailable, UnknownFormat
from app.store import StoreOptions, connect
from app.store.base import ABSENT, STAMP_BYTES, Appends, Operation, SharedAppend, Stale
from tests.servers import RedisServer, wait_until
from tests.store.support import check, delete, increment, one, put, put_all, run, totals, write

pytestmark = pytest.mark.anyio


def user_url(server, *rules):
    server.client.execute_command("ACL", "SETUSER", "me", "on", ">secret", "~bayesd:*", "+@all", *rules)
    return f"redis://me:secret@{server.address}"


async def test_the_stored_keys(open_store, server):
    head = await put(
        await open_store(server.url),
        "a",
        parts={b"p": b"1"},
        points={7: b"x", 8: bytes(65)},
        ids=[b"i"],
        expires_at=5.0,
    )
    client, base = server.client, "bayesd:{10}:"
    assert client.get(f"{base}layout") == b"version 2, shards 1"
    assert client.get(f"{base}h:a") == head
    assert client.hgetall(f"{base}parts:a") == {b"p": b"1"}
    assert client.hgetall(f"{base}short-points:a") == {b"7": b"x"}
    assert client.hgetall(f"{base}points:a") == {b"8": bytes(65)}
    assert client.zrange(f"{base}ids:a", 0, -1) == [b"i"]
    assert 0 < client.ttl(f"{base}ids:a") <= 3660
    assert client.zrange(f"{base}names", 0, -1) == [b"a"]
    assert client.zscore(f"{base}expiry", "a") == 5.0


async def test_a_call_touches_only_a_few_shared_logs(open_store, server):
    """Each costs Redis as much as all its members do, and Redis serves nobody else meanwhile."""
    store, stamp = await open_store(server.url), bytes(STAMP_BYTES)
    groups = [[f"{group}.a", f"{group}.b"] for group in range(200)]
    await run(store, *[Operation(name, b"", stamp) for group in groups for name in group])
    shared = [SharedAppend(b"%016d" % at, group, stamp, b"ab") for at, group in enumerate(groups)]
    for _ in range(60):
        assert not await store.append(Appends(stamp, shared=shared))
    names = [first for first, _ in groups]

    async def calls_for(work):
        server.client.config_resetstat()
        await work
        return server.client.info("commandstats")["cmdstat_evalsha"]["calls"]

    assert await calls_for(store.heads(names)) >= 4
    assert await calls_for(run(store, *map(check, names))) >= 4
    assert await calls_for(run(store, *[check(name, stamp) for name in names])) == 1
    assert await calls_for(store.logs(names, [58] * 200)) == 1
    assert await calls_for(store.append(Appends(stamp, names[:100], [stamp] * 100, [b"+"] * 100))) >= 8
    assert await calls_for(run(store, *[write(name, stamp) for name in names[100:]])) >= 8


async def test_a_large_set_of_ids_is_freed_once_all_have_expired(open_store, server):
    store = await open_store(server.url)
    await put(store, "a", ids=[b"%d" % number for number in range(21_000)])
    await store.tidy()
    assert len(server.client.keys("*ids*")) == 2
    await (await open_store(server.url, id_seconds=1e-3)).tidy()
    assert server.client.keys("*ids*") == []


async def test_expired_ids_of_appends_are_freed_while_a_few_new_ones_keep_their_set(open_store, server):
    store, key = await open_store(server.url), "bayesd:{10}:ids:"
    stamp = (await put(store, "a"))[:STAMP_BYTES]
    assert not await store.append(Appends(stamp, ["a"], [stamp], [b"1"], ids=[b"new"], id_names=["a"]))
    server.client.zadd(key, {b"b\0%d" % number: number for number in range(25_000)})
    for _ in range(10):
        await store.tidy()
    assert server.client.zcard(key) <= 5001 and server.client.zscore(key, b"a\0new")


async def test_prefixes_and_databases_are_separate_stores(open_store, server):
    stores = [
        await open_store(server.url),
        await open_store(server.url, prefix="x"),
        await open_store(f"{server.url}/2"),
    ]
    heads = [await put(store, "a") for store in stores]
    assert [await store.heads(["a"]) for store in stores] == [[head] for head in heads]


async def test_a_later_layout_is_left_alone(open_store, server):
    store = await open_store(server.url)
    [key] = server.client.keys()
    server.client.set(key, "version 3, shards 1")
    assert [type(outcome) for outcome in await run(store, write("a"), check("b"))] == [UnknownFormat] * 2
    with pytest.raises(UnknownFormat):
        await store.check()
    with pytest.raises(CannotStart, match="version 3"):
        await open_store(server.url)
    assert (server.client.keys(), server.client.get(key)) == ([key], b"version 3, shards 1")


async def test_flushed_scripts_are_sent_again(open_store, server):
    store = await open_store(server.url)
    a, b = await put_all(store, ["a", "b"])
    server.client.script_flush()
    assert await run(store, write("a", a), delete("b", b), check("c")) == [None] * 3


async def test_out_of_memory_refuses_only_writes(open_store, binary):
    with RedisServer(binary=binary) as server:
        store = await open_store(server.url)
        a, b, c = await put_all(store, ["a", "b", "c"])
        server.client.config_set("maxmemory", 1)
        refused, *others = await run(store, write("a", a), delete("b", b), check("c"))
        assert isinstance(refused, Unavailable)
        assert "maxmemory" in str(refused)
        assert others == [None, Stale(c)]
        assert await (await open_store(server.url)).names("", "", 9) == ["a", "c"]
        server.client.config_set("maxmemory", 0)
        await put(store, "a", a)


async def test_a_dead_redis_fails_at_once_and_the_store_recovers(open_store, server):
    store = await open_store(server.url)
    head = await put(store, "a")
    await asyncio.to_thread(server.kill)
    started = time.monotonic()
    assert isinstance(await one(store, write("a", head)), Unavailable)
    for call in (store.count, store.check, lambda: store.heads(["a"]), lambda: open_store(server.url)):
        with pytest.raises(Unavailable):
            await call()
    assert time.monotonic() - started < 3
    server.start()
    await put(store, "a", head)


async def test_opening_can_be_tried_again(server):
    store = connect(server.url, StoreOptions(timeout=30))
    server.stop()
    with pytest.raises(Unavailable):
        await store.open()
    server.start()
    await store.open()
    await put(store, "a")
    await store.close()


async def test_a_frozen_redis_fails_at_the_deadline(open_store, server):
    store = await open_store(server.url, timeout=1.0)
    server.pause()
    started = time.monotonic()
    assert isinstance(await one(store, write("a")), Unavailable)
    assert 0.9 < time.monotonic() - started < 5


async def test_a_redis_that_comes_back_empty_is_laid_out_again(open_store, server):
    store = await open_store(server.url)
    head = await put(store, "a")
    server.restart(empty=True)
    assert await run(store, check("a", head)) == [Stale(ABSENT)]
    await put(store, "a")
    assert await store.count() == 1
    assert len(server.client.keys("*:layout")) == 1


async def test_a_redis_that_is_loading_is_waited_for(open_store):
    slow = {"key-load-delay": 2000, "loading-process-events-interval-bytes": 1024, "aof-use-rdb-preamble": "yes"}
    with RedisServer(slow) as server:
        store = await open_store(server.url)
        heads = await put_all(store, [f"n{number}" for number in range(300)])
        server.client.bgrewriteaof()
        wait_until(lambda: not server.client.info("persistence")["aof_rewrite_in_progress"], "the rewrite")
        server.kill()
        starting = asyncio.create_task(asyncio.to_thread(server.start))
        await asyncio.to_thread(wait_until, lambda: answers(server), "the port to open")
        await put(store, "n0", heads[0])
        await starting


def answers(server):
    try:
        return server.client.info("persistence")
    except redis.ConnectionError:
        return False


async def test_a_redis_busy_with_a_script_is_waited_for(open_store, server):
    store = await open_store(server.url)
    server.client.config_set("busy-reply-threshold", 1)
    spin = "local function now() local t = redis.call('TIME') return t[1] + t[2] / 1e6 end "
    spin += "local start = now() while now() < start + 0.5 do end"
    spinning = asyncio.create_task(asyncio.to_thread(server.client.eval, spin, 0))
    await asyncio.sleep(0.1)
    await increment(store, "a", 3)
    await spinning
    assert await totals(store, "a") == [3]


@pytest.mark.parametrize("config_allowed", [True, False])
@pytest.mark.parametrize(
    ("setting", "value", "remedy"),
    [
        ("appendonly", "no", "appendonly yes"),
        ("maxmemory-policy", "allkeys-lru", "maxmemory-policy noeviction"),
        ("maxmemory-policy", "volatile-ttl", "maxmemory-policy noeviction"),
    ],
)
async def test_a_redis_that_may_lose_data_is_refused(open_store, server, setting, value, remedy, config_allowed):
    url = server.url if config_allowed else user_url(server, "-config")
    running = await open_store(url)
    server.client.flushall()
    server.client.config_set(setting, value)
    with pytest.raises(Unavailable, match=remedy):
        await running.check()
    with pytest.raises(CannotStart, match=f"{remedy}.*--throwaway"):
        await open_store(url)
    assert server.client.dbsize() == 0
    assert (await (await open_store(url, throwaway=True)).check())["durability"].startswith("throwaway")


@pytest.mark.parametrize("config_allowed", [True, False])
async def test_a_provider_may_keep_the_data_but_may_not_evict_it(open_store, server, config_allowed):
    url = server.url if config_allowed else user_url(server, "-config")
    server.client.config_set("appendonly", "no")
    with pytest.raises(CannotStart, match="provider_durable"):
        await open_store(url)
    store = await open_store(url, provider_durable=True)
    await put(store, "a")
    assert (await store.check())["durability"].startswith("provider durable")
    server.client.config_set("maxmemory-policy", "volatile-lru")
    with pytest.raises(CannotStart, match="noeviction"):
        await open_store(url, provider_durable=True)


async def test_what_can_be_lost_is_reported(open_store, server):
    store = await open_store(server.url)
    server.client.config_set("appendfsync", "everysec")
    assert "1 to 2 s" in (await store.check())["durability"]
    server.client.config_set("appendfsync", "always", "no-appendfsync-on-rewrite", "yes")
    assert "during a rewrite" in (await store.check())["durability"]
    blind = await open_store(user_url(server, "-config"))
    assert "appendfsync unknown" in (await blind.check())["durability"]


async def test_a_user_with_too_few_rights_cannot_start(open_store, server):
    with pytest.raises(CannotStart, match="allow INFO"):
        await open_store(user_url(server, "-config", "-info"))
    with pytest.raises(CannotStart, match="NOPERM"):
        await open_store(user_url(server, "-@scripting"))


async def test_the_documented_rights_are_enough(open_store, server):
    store = await open_store(user_url(server, "-@dangerous", "+info", "+config|get"))
    head = await put(store, "a", parts={b"p": b"1"}, ids=[b"i"])
    assert await one(store, delete("a", head)) is None
    assert "always" in (await store.check())["durability"]


async def test_tls_and_a_password(open_store):
    with RedisServer(tls=True, password="hunter2/?@") as server:
        await put(await open_store(server.url), "a")
        for url, cause in [
            (server.url.replace("hunter2", "hunter3"), "invalid username-password"),
            (server.url.replace(":hunter2%2F%3F%40@", ""), "(?i)auth"),
            (server.url.partition("?")[0], "certificate verify failed"),
        ]:
            with pytest.raises(CannotStart, match=cause) as refusal:
                await open_store(url)
            assert "hunter" not in str(refusal.value)


async def test_the_url_must_fit_the_server(open_store, server, cluster):
    with pytest.raises(CannotStart, match=r"name it with redis\+cluster://"):
        await open_store(cluster.nodes[0].url)
    with pytest.raises(CannotStart, match="name it with redis://"):
        await open_store(f"redis+cluster://{server.address}")
    with pytest.raises(CannotStart, match="DB index"):
        await open_store(f"{server.url}/99")
