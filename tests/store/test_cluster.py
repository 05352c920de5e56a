import asyncio
import time
from collections import Counter

import pytest

from app.errors import CannotStart, TooLarge, Unavailable
from app.store.redis.layout import MAX_SHARDS, SHARD_SLOTS, Keyspace
from tests.servers import Cluster, RedisServer, wait_until
from tests.store.support import check, eventually, increment, one, put, put_all, run, totals, write

pytestmark = pytest.mark.anyio

NAMES = [f"n{number}" for number in range(300)]
LAYOUT = Keyspace("bayesd", MAX_SHARDS)


def slot_of(name):
    return SHARD_SLOTS[LAYOUT.shard(name)]


def test_shards_are_spread_evenly_over_the_slots():
    assert [slot // 256 for slot in SHARD_SLOTS] == list(range(64))


async def test_one_seed_finds_a_lane_for_each_primary(open_store, cluster):
    store = await open_store(f"redis+cluster://{cluster.nodes[1].address}")
    lanes = Counter(map(store.lane, NAMES))
    assert {lane.port for lane in lanes} == {node.port for node in cluster.nodes}
    assert min(lanes.values()) > 60


async def test_a_page_is_whole_when_its_names_crowd_into_one_shard(open_store, cluster):
    store = await open_store(cluster.url)
    crowd = sorted(name for number in range(20_000) if LAYOUT.shard(name := f"a{number}") == 5)
    await put_all(store, crowd + NAMES)
    assert await store.names("", "", 200) == crowd[:200]
    assert await store.names("", crowd[-100], 200) == (crowd + sorted(NAMES))[len(crowd) - 99 :][:200]


async def test_a_name_that_moved_is_served_on_its_old_lane(open_store, cluster):
    store = await open_store(cluster.url)
    head, lane = await put(store, "a", parts={b"p": b"1"}), store.lane("a")
    cluster.migrate_slot(slot_of("a"))
    assert await store.exchange(lane, [write("a", head)]) == [None]
    assert store.lane("a") != lane


async def test_while_a_slot_moves_listings_follow_and_commits_wait(open_store, cluster):
    store = await open_store(cluster.url)
    head = await put(store, "a", points={1: b"x"})
    with cluster.migrating(slot_of("a")):
        writing = asyncio.create_task(put(store, "a", head))
        assert (await store.points("a"), await store.names("", "", 9)) == ({1: b"x"}, ["a"])
        await asyncio.sleep(0.1)
        assert not writing.done()
    assert [await writing] == await store.heads(["a"])


async def test_counts_are_exact_while_a_slot_migrates(open_store, cluster):
    stores = [await open_store(cluster.url) for _ in range(2)]
    await put_all(stores[0], NAMES)
    migrations = asyncio.gather(asyncio.to_thread(lambda: [cluster.migrate_slot(slot_of("a")) for _ in range(3)]))
    rounds = 0
    while not migrations.done():
        await asyncio.gather(*[increment(store, "a", 5) for store in stores])
        rounds += 1
    await migrations
    assert await totals(stores[0], "a") == [10 * rounds]
    assert await stores[1].count() == len(NAMES) + 1


@pytest.mark.parametrize(("fail", "recover"), [("pause", "resume"), ("kill", "start")])
async def test_one_node_does_not_stall_the_others(open_store, cluster, fail, recover):
    store = await open_store(cluster.url)
    # The node of the first shard also holds the layout's record.
    victim = cluster.owner(SHARD_SLOTS[0])
    stuck = next(name for name in NAMES if store.lane(name).port == victim.port)
    healthy = [name for name in NAMES if store.lane(name).port != victim.port]
    await asyncio.to_thread(getattr(victim, fail))
    try:
        started = time.monotonic()
        waiting = asyncio.create_task(one(store, write(stuck)))
        heads = await put_all(store, healthy)
        assert time.monotonic() - started < 5
        if fail == "kill":
            assert isinstance(await waiting, Unavailable)
            failed, served = await run(store, check(stuck), check(healthy[0], heads[0]))
            assert (type(failed), served) == (Unavailable, None)
    finally:
        getattr(victim, recover)()
    await waiting
    await eventually(store.check)
    assert await store.count() == len(healthy) + (fail == "pause")


async def test_the_limit_follows_other_writers(open_store, cluster):
    first, second = [await open_store(cluster.url, max_estimators=100) for _ in range(2)]
    await put(first, "a")
    await put_all(second, NAMES[:99])
    unused = iter(NAMES[99:])

    async def refused():
        await asyncio.sleep(0.25)
        return isinstance(await one(first, write(next(unused))), TooLarge)

    await eventually(refused)
    assert 100 <= await first.count() < 115


async def test_every_primary_must_be_durable(open_store, cluster):
    cluster.nodes[2].client.config_set("maxmemory-policy", "allkeys-lru")
    try:
        with pytest.raises(CannotStart, match=cluster.nodes[2].address):
            await open_store(cluster.url)
    finally:
        cluster.nodes[2].client.config_set("maxmemory-policy", "noeviction")


async def test_the_recorded_number_of_shards_holds(open_store, cluster):
    cluster.owner(SHARD_SLOTS[0]).client.set(LAYOUT.keys[0].layout, "version 1, shards 1")
    await put_all(await open_store(cluster.url), NAMES)
    assert cluster.used_slots() == SHARD_SLOTS[:1]


async def test_a_replica_takes_over_from_a_dead_primary(open_store, binary):
    config = {"cluster-enabled": "yes", "repl-diskless-sync-delay": 0}
    with Cluster(config, binary=binary) as cluster, RedisServer(config, binary=binary) as replica:
        primary = cluster.owner(slot_of("a"))
        primary_id = primary.client.execute_command("CLUSTER", "MYID")
        for node in cluster.nodes:
            replica.client.execute_command("CLUSTER", "MEET", "127.0.0.1", node.port, node.bus_port)
        wait_until(lambda: primary_id in replica.client.execute_command("CLUSTER", "NODES"), "the meeting")
        replica.client.execute_command("CLUSTER", "REPLICATE", primary_id)

        def knows_all(node):
            members = node.client.execute_command("CLUSTER", "NODES")
            return members.count(b"master") == 3 and b"slave " + primary_id in members

        # A takeover that the others cannot place, or with an epoch chosen before hearing theirs, is never accepted.
        wait_until(lambda: all(map(knows_all, [replica, *cluster.nodes])), "the nodes to know each other")
        store = await open_store(cluster.url)
        head = await put(store, "a")
        wait_until(lambda: replica.client.dbsize() == primary.client.dbsize(), "replication")
        primary.kill()
        replica.client.execute_command("CLUSTER", "FAILOVER", "TAKEOVER")
        await eventually(lambda: store.heads(["a"]))
        await put(store, "a", head)
        assert store.lane("a").port == replica.port
