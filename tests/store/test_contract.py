"""What every store does alike."""

import asyncio
import math
import os
import time
from functools import partial

import pytest

from app.errors import TooLarge, Unavailable
from app.store import StoreOptions, connect
from app.store.base import (
    ABSENT,
    REJECTS_KEPT,
    REVISION_BYTES,
    STAMP_BYTES,
    Appends,
    Attachments,
    Lease,
    Operation,
    Seen,
    Stale,
    Wait,
)
from app.store.staging import IDS_PER_PART, exchange_in_parts
from tests.store.support import check, delete, eventually, increment, new_head, one, put, put_all, run, totals, write

pytestmark = pytest.mark.anyio

EVERY_BYTE = bytes(range(256))
LONG = 600.0


@pytest.fixture(params=["sqlite", "redis", "cluster", "valkey"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/store.db"
    if request.param == "cluster":
        return request.getfixturevalue("cluster").url
    server = request.getfixturevalue(f"{request.param}_server")
    server.client.flushall()
    return server.url


@pytest.fixture
def another(open_store, url):
    return partial(open_store, url)


@pytest.fixture
async def store(another):
    return await another()


async def test_a_new_store_is_empty_and_durable(store):
    assert await store.count() == 0
    assert await store.names("", "", 10) == []
    assert await store.heads(["a"]) == [ABSENT]
    assert await store.heads([]) == []
    assert await store.points("a") == {}
    assert await store.ids("a") == []
    assert await store.expired(time.time(), 10) == []
    assert await store.rejects(10) == []
    assert await store.exchange(store.lane("a"), []) == []
    facts = await store.check()
    assert facts["store"] == store.description
    assert "every acknowledged write is on disk" in facts["durability"]


async def test_a_store_that_is_not_open_is_unavailable(url):
    store = connect(url, StoreOptions())
    assert isinstance(await one(store, write("a")), Unavailable)
    with pytest.raises(Unavailable):
        await store.count()
    await store.close()


async def test_a_write_needs_the_current_revision(store):
    first = await put(store, "a")
    assert await one(store, write("a")) == Stale(first)
    second = await put(store, "a", first)
    assert await one(store, write("a", first)) == Stale(second)
    assert await one(store, delete("a", first)) == Stale(second)
    assert await one(store, write("b", first)) == Stale(ABSENT)
    assert await store.heads(["a", "b", "a"]) == [second, ABSENT, second]


async def test_a_check_changes_nothing(store):
    head = await put(store, "a")
    outcomes = await run(store, check("a", head), check("b"), check("c", head))
    assert outcomes == [None, None, Stale(ABSENT)]
    assert await one(store, check("a")) == Stale(head)
    assert await store.names("", "", 10) == ["a"]


async def test_each_operation_of_an_exchange_has_its_own_outcome(store):
    a, b, c, d = await put_all(store, ["a", "b", "c", "d"])
    operations = [write("a", a), check("b", b), delete("c", c), write("d", a), write("e"), delete("f", ABSENT)]
    assert await run(store, *operations) == [None, None, None, Stale(d), None, None]
    assert await store.heads(list("abcdef")) == [operations[0].head, b, ABSENT, d, operations[4].head, ABSENT]
    assert await store.count() == 4


async def test_a_large_exchange_keeps_outcomes_in_order(store):
    names = [f"n{number}" for number in range(9000)]
    heads = await put_all(store, names)
    operations = [
        (write, check, delete)[index % 3](name, heads[index] if index % 7 else ABSENT)
        for index, name in enumerate(names)
    ]
    assert await run(store, *operations) == [None if index % 7 else Stale(head) for index, head in enumerate(heads)]


async def test_bytes_and_names_are_opaque(store):
    name, head = "größe: 温度 🌡 'x' %s [1]", bytes(8) + EVERY_BYTE
    operation = write(
        name, parts={EVERY_BYTE: EVERY_BYTE, b"": b""}, points={-1: b"", 2**62 + 1: EVERY_BYTE}, ids=[b"\0"]
    )
    operation.head = head
    assert await one(store, operation) is None
    assert await one(store, check(name, head)) is None
    assert await one(store, check(name)) == Stale(head, {EVERY_BYTE: EVERY_BYTE, b"": b""})
    assert await store.points(name) == {-1: b"", 2**62 + 1: EVERY_BYTE}
    assert await store.ids(name) == [b"\0"]
    assert await store.names("", "", 10) == [name]


async def test_data_outlives_the_store_object(another):
    store = await another()
    head = await put(store, "a", parts={b"p": b"1"})
    await store.close()
    assert await one(await another(), check("a")) == Stale(head, {b"p": b"1"})
    await store.open()
    assert await store.count() == 1


async def test_stale_leaves_out_held_parts(store):
    old = await put(store, "a", parts={b"p": b"1", b"pq": b"2", b"q": b"3"})
    head = await put(store, "a", old, parts={b"r": b"4"}, dropped_parts=[b"q"])
    expected = Stale(head, {b"pq": b"2", b"r": b"4"})
    assert await one(store, check("a", old, held_parts={b"p", b"q"})) == expected
    assert await one(store, Operation("a", old[:8], new_head(), held_parts=[b"p", b"q"])) == expected


async def test_removals_come_first(store):
    head = await put(store, "a", parts={b"p": b"1"}, points={1: b"x", 2: b"y"})
    head = await put(
        store, "a", head, parts={b"p": b"2"}, dropped_parts=[b"p"], points={2: b"z"}, dropped_points=[1, 2]
    )
    assert await one(store, check("a")) == Stale(head, {b"p": b"2"})
    assert await store.points("a") == {2: b"z"}


async def test_a_write_that_loses_attaches_nothing(store):
    head = await put(store, "a", points={1: b"x"}, ids=[b"i"])
    attached = {"parts": {b"p": b"1"}, "points": {2: b"y"}, "ids": [b"j", b"i"], "expires_at": 1.0}
    assert await one(store, write("a", wipe=True, **attached)) == Stale(head)
    assert await one(store, write("a", head, **attached)) == Seen([b"i"])
    assert await one(store, check("a")) == Stale(head)
    assert (await store.points("a"), await store.ids("a"), await store.expired(2.0, 9)) == ({1: b"x"}, [b"i"], [])


async def test_wipe_replaces_parts_points_and_ids(store):
    head = await put(store, "a", parts={b"p": b"1"}, points={1: b"x"}, ids=[b"i", b"j"], expires_at=1.0)
    head = await put(store, "a", head, wipe=True, parts={b"q": b"2"}, ids=[b"j"])
    assert await one(store, check("a")) == Stale(head, {b"q": b"2"})
    assert (await store.points("a"), await store.ids("a"), await store.expired(2.0, 9)) == ({}, [b"j"], ["a"])


async def test_deletion_leaves_nothing(store):
    head = await put(store, "a", parts={b"p": b"1"}, points={1: b"x"}, ids=[b"i"], expires_at=1.0)
    assert await one(store, delete("a", head)) is None
    assert (await store.count(), await store.names("", "", 9), await store.expired(2.0, 9)) == (0, [], [])
    head = await put(store, "a", ids=[b"i"])
    assert await one(store, check("a")) == Stale(head)
    assert await store.points("a") == {}


async def test_attachments_beyond_what_lua_can_unpack(store):
    keys = [b"%05d" % number for number in range(9000)]
    points = dict(enumerate(keys))
    head = await put(store, "a", parts=dict.fromkeys(keys, b"v"), points=points, ids=keys)
    assert await one(store, check("a", held_parts=keys[1:])) == Stale(head, {keys[0]: b"v"})
    assert (await store.points("a"), await store.ids("a")) == (points, keys)
    assert sorted((await one(store, write("a", head, ids=[b"new", *keys]))).ids) == keys
    head = await put(store, "a", head, dropped_parts=keys, dropped_points=points.keys())
    assert (await one(store, check("a")), await store.points("a")) == (Stale(head), {})


async def test_a_check_tells_which_ids_are_held_and_records_none(store):
    head = await put(store, "a", ids=[b"i"])
    revision = head[:REVISION_BYTES]
    assert await one(store, Operation("a", revision, attachments=Attachments(ids=[b"j", b"i"]))) == Seen([b"i"])
    assert await one(store, Operation("a", revision, attachments=Attachments(ids=[b"j"]))) is None
    assert await one(store, Operation("a", b"", attachments=Attachments(ids=[b"j", b"i"]))) == Stale(head, {}, [b"i"])
    assert await store.ids("a") == [b"i"]


async def test_ids_belong_to_one_name(store):
    await put(store, "a", ids=[b"i"])
    await put(store, "b", ids=[b"i"])
    assert await store.ids("b") == [b"i"]


async def test_ids_beyond_the_limit_are_refused_and_none_is_forgotten(another):
    store = await another(max_ids=3)
    head = await put(store, "a", ids=[b"z", b"y"])
    assert isinstance(await one(store, write("a", head, ids=[b"b", b"a"])), TooLarge)
    await put(store, "a", head, ids=[b"a"])
    assert await store.ids("a") == [b"y", b"z", b"a"]


def stage(name, head, token, ids, lease=None):
    return Operation(name, head[:REVISION_BYTES], attachments=Attachments(ids=ids, staging=token), lease=lease)


async def test_staged_ids_are_hidden_until_their_commit(store):
    head = await put(store, "a", ids=[b"i"])
    assert await one(store, stage("a", head, "t", [b"j", b"i"])) == Seen([b"i"])
    for ids in ([b"j"], [b"k"]):
        assert await one(store, stage("a", head, "t", ids)) is None
    assert await one(store, stage("a", head, "abandoned", [b"l"])) is None
    assert await store.ids("a") == [b"i"]
    head = await put(store, "a", head, staging="t", staged=2)
    assert await one(store, write("a", head, ids=[b"k", b"l"])) == Seen([b"k"])
    await put(store, "a", head, ids=[b"l"])
    assert await store.ids("a") == [b"i", b"j", b"k", b"l"]


async def test_a_commit_waits_if_another_writer_took_a_staged_id(store):
    head = await put(store, "a")
    assert await one(store, stage("a", head, "first", [b"i", b"j"])) is None
    assert await one(store, stage("a", head, "second", [b"j"])) is None
    assert await one(store, write("a", head, staging="first", staged=2)) == Wait()
    await put(store, "a", head, staging="second", staged=1)
    assert await store.ids("a") == [b"j"]


async def test_many_ids_commit_in_parts_or_not_at_all(store):
    ids = [b"%05d" % number for number in range(3 * IDS_PER_PART + 7)]
    head = await put(store, "a", ids=[ids[IDS_PER_PART], ids[-1]])
    refused = await exchange_in_parts(store, store.lane("a"), write("a", head, ids=ids))
    assert refused == Seen([ids[IDS_PER_PART], ids[-1]]) and len(await store.ids("a")) == 2
    operation = write("a", head, ids=sorted(set(ids) - set(refused.ids)))
    assert await exchange_in_parts(store, store.lane("a"), operation) is None
    assert (await store.heads(["a"]), sorted(await store.ids("a"))) == ([operation.head], ids)


def appends(heads, entry, ids=None, suffix=b""):
    """`ids` are by name."""
    expected = [head[:STAMP_BYTES].ljust(STAMP_BYTES) for head in heads.values()]
    pairs = [(name, id_) for name, some in (ids or {}).items() for id_ in some]
    columns = [id_ for _, id_ in pairs], [name for name, _ in pairs], suffix, heads.keys()
    return Appends(os.urandom(STAMP_BYTES), list(heads), expected, [entry] * len(heads), (), *columns)


async def held_ids(store, name, among):
    """The name's ids as the store lists them, which must be those that a check finds."""
    listed = sorted([*await store.ids(name), *(await store.appended_ids()).get(name, ())])
    [head] = await store.revisions([name])
    found = await one(store, Operation(name, head, attachments=Attachments(ids=among)))
    assert sorted(found.ids if found else ()) == listed
    return listed


async def test_an_append_replaces_the_stamp_and_extends_the_head(store):
    a, b = [await put(store, name, body=EVERY_BYTE) for name in "ab"]
    first = appends({"a": a, "b": a, "absent": a}, EVERY_BYTE)
    assert await store.append(first) == {1: None, 2: None}
    second = appends({"a": first.stamp, "b": b}, b"\0more")
    assert await store.append(second) == {}
    longer = second.stamp + a[STAMP_BYTES:] + EVERY_BYTE + b"\0more"
    assert await store.heads(["a", "b"]) == [longer, second.stamp + b[STAMP_BYTES:] + b"\0more"]
    assert await store.revisions(["a", "absent", "b"]) == [second.stamp[:8], ABSENT, second.stamp[:8]]
    assert await store.absent(["a", "absent", "b"]) == {"absent"}
    assert await store.logs(["a", "absent", "b"], [0, 0, 0]) == [EVERY_BYTE + b"\0more", b"", b"\0more"]
    assert await run(store, write("a", a), check("b", second.stamp)) == [Stale(longer), None]
    head = await put(store, "a", longer)
    assert await one(store, delete("b", second.stamp)) is None
    assert await store.heads(["a", "b"]) == [head, ABSENT]
    assert await store.logs(["a", "b"], [0, 0]) == [b"", b""]


async def test_many_appends_keep_their_positions(store):
    names = [f"n{number}" for number in range(6000)]
    operations = [write(name, body=b"long enough") for name in names]
    await run(store, *operations)
    heads = {each.name: each.head if at % 7 else b"other" for at, each in enumerate(operations)}
    assert await store.append(appends(heads, b"+")) == dict.fromkeys(range(0, 6000, 7))
    assert [head.endswith(b"+") for head in await store.heads(names)] == [bool(at % 7) for at in range(6000)]


async def test_an_append_remembers_its_ids_unless_one_is_held_or_it_fails(store):
    heads = {name: await put(store, name, body=EVERY_BYTE, ids=[b"i"]) for name in "abcd"} | {"d": b"other"}
    first = appends(heads, b"+", {"a": [b"j", b"i"], "b": [b"j", b"\0k"], "d": [b"j"]})
    assert await store.append(first) == {0: None, 3: None}
    second = appends(dict.fromkeys("bc", first.stamp), b"+", {"b": [b"l", b"j"], "c": [b"j"]})
    assert await store.append(second) == {0: None}
    found = [await held_ids(store, name, [b"i", b"j", b"\0k", b"l"]) for name in "abcd"]
    assert found == [[b"i"], [b"\0k", b"i", b"j"], [b"i", b"j"], [b"i"]]


async def test_an_appends_suffix_goes_with_its_own_ids_alone_until_they_are_wiped(store):
    heads, stem = {name: await put(store, name, body=EVERY_BYTE) for name in "ab"}, os.urandom(13)
    for name, head in heads.items():
        assert await store.append(appends({name: head}, b"+", {name: [stem]}, name.encode())) == {}
    among = [stem, stem + b"a", stem + b"b"]
    assert [await held_ids(store, name, among) for name in "ab"] == [among[:2], among[::2]]
    head = await put(store, "a", (await store.heads(["a"]))[0], body=EVERY_BYTE, wipe=True)
    assert [await held_ids(store, name, among) for name in "ab"] == [[], among[::2]]
    assert await store.append(appends({"a": head}, b"+", {"a": [b"new"]})) == {}
    assert await held_ids(store, "a", [*among, b"new"]) == [b"new"]


async def test_the_ids_of_many_appends_stay_with_their_names(store):
    operations = [write(f"n{number}", body=b"long enough") for number in range(6000)]
    await run(store, *operations)
    ids = {each.name: [os.urandom(13)] for each in operations}
    assert await store.append(appends({each.name: each.head for each in operations}, b"+", ids, b"!")) == {}
    listed = await store.appended_ids()
    assert listed == {name: [id_, id_ + b"!"] for name, [id_] in ids.items()}


async def test_appends_alone_free_expired_ids(another):
    patient, hasty = await another(), await another(id_seconds=1e-6)
    head, ids = await put(patient, "a", body=EVERY_BYTE), [b"%03d" % number for number in range(200)]
    for start in range(0, len(ids), 2):
        sent = appends({"a": head}, b"+", {"a": ids[start : start + 2]})
        assert await hasty.append(sent) == {}
        head = sent.stamp
    assert 0 < len(await held_ids(patient, "a", ids)) <= 70
    # Redis counts an id's life in whole milliseconds.
    await asyncio.sleep(0.002)
    assert await held_ids(hasty, "a", ids) == []


async def test_an_append_respects_a_lease(store, another):
    head = await put(store, "a", body=EVERY_BYTE)
    assert await one(await another(), write("a", lease=Lease(1.0, LONG))) == Stale(head)
    assert await store.append(appends({"a": head}, b"+")) == {0: None}


async def test_names_are_found_by_their_tags(store):
    heads = {
        name: await put(store, name, tags=[b"x", b"\xff"] if name != "ab" else [b"y"])
        for name in ("a", "ab", "ac", "b")
    }
    assert await store.names("", "", 9, b"\xff") == ["a", "ac", "b"]
    assert await store.names("a", "a", 9, b"x") == ["ac"]
    await put(store, "a", heads["a"], tags=[b"y"], dropped_tags=[b"x"])
    assert (
        await one(store, Operation("b", heads["b"][:8], ABSENT, attachments=Attachments(dropped_tags=[b"x"]))) is None
    )
    assert [await store.names("", "", 9, tag) for tag in (b"x", b"y")] == [["ac"], ["a", "ab"]]


async def test_ids_stop_counting_after_their_time(another):
    patient, hasty = await another(), await another(id_seconds=0.05)
    head = await put(patient, "a", ids=[b"i", b"j"])
    await asyncio.sleep(0.06)
    assert await hasty.ids("a") == []
    await put(hasty, "a", head, ids=[b"i"])
    assert b"j" not in await patient.ids("a")


async def test_expiry_is_set_kept_and_cleared(store):
    a = await put(store, "a", expires_at=1_800_000_000.25)
    await put(store, "b", expires_at=1_900_000_000.0)
    assert await store.expired(1_800_000_000.2, 9) == []
    a = await put(store, "a", a, points={1: b"x"})
    assert await store.expired(1_800_000_000.3, 9) == ["a"]
    assert len(await store.expired(2e9, 1)) == 1
    await put(store, "a", a, expires_at=0)
    assert await store.expired(2e9, 9) == ["b"]


async def test_limits_may_be_boundless(another):
    store = await another(id_seconds=math.inf, max_ids=10**18, max_estimators=10**18)
    await put(store, "a", ids=[b"i"], expires_at=math.inf)
    assert (await store.ids("a"), await store.expired(time.time(), 9)) == ([b"i"], [])


async def test_names_are_listed_by_code_point(store):
    names = ["-", "0", "A", "a", "a.b", "a.c", "ab", "b", "é", "\uffff", "\U0001f600", "\U0010ffff"]
    await put_all(store, [*names[::-1], "/internal"])
    assert await store.names("", "", 100) == names
    assert await store.names("", "", 2) == ["-", "0"]
    assert await store.names("", "", 0) == []
    assert await store.names("a", "", 100) == ["a", "a.b", "a.c", "ab"]
    assert await store.names("a.", "a.b", 100) == ["a.c"]
    assert await store.names("a", "0", 1) == ["a"]
    assert await store.names("a", "b", 100) == []
    assert await store.names("", "\ud800", 100) == names[-3:]
    assert await store.names("/", "", 100) == []
    assert await store.count() == len(names)


@pytest.mark.parametrize("limit", [7, 100, 1000])
async def test_pages_cover_every_name_once(store, limit):
    names = [f"n{number:04}" for number in range(1200)]
    await put_all(store, names)
    listed = [""]
    while page := await store.names("n", listed[-1], limit):
        assert len(page) == min(limit, len(names) + 1 - len(listed))
        listed += page
    assert listed[1:] == names


async def test_the_limit_refuses_only_new_estimators(another):
    store = await another(max_estimators=3)
    operations = [write(name) for name in "abcde"]
    outcomes = await run(store, *operations)
    assert sorted(type(outcome).__name__ for outcome in outcomes) == ["NoneType"] * 3 + ["TooLarge"] * 2
    kept = operations[outcomes.index(None)]
    assert isinstance(await one(await another(max_estimators=3), write("f")), TooLarge)
    assert await one(store, write(kept.name)) == Stale(kept.head)
    internal = await put(store, "/internal")
    head = await put(store, kept.name, kept.head)
    assert await run(store, delete(kept.name, head), delete("/internal", internal)) == [None, None]
    await put(store, "f")
    assert await store.count() == 3


async def test_a_lease_that_loses_reserves_the_name(store, another):
    other = await another()
    head = await put(other, "a")
    assert await one(store, write("a", lease=Lease(1.0, LONG))) == Stale(head)
    assert await one(other, write("a", head)) == Wait()
    assert await one(other, delete("a", head)) == Wait()
    assert await one(other, write("a", head, lease=Lease(2.0, LONG))) == Wait()
    assert await one(other, check("a", head)) is None
    await put(other, "b")
    head = await put(store, "a", head)
    await put(other, "a", head)


async def test_an_earlier_lease_takes_over(store, another):
    other = await another()
    head = await put(other, "a")
    assert await one(store, write("a", lease=Lease(1_800_000_000.002, LONG))) == Stale(head)
    assert await one(other, write("a", lease=Lease(1_800_000_000.001, LONG))) == Stale(head)
    assert await one(store, write("a", head, lease=Lease(1_800_000_000.002, LONG))) == Wait()
    await put(other, "a", head)


async def test_a_lease_that_wins_reserves_nothing(store, another):
    operation = write("a", lease=Lease(1.0, LONG))
    assert await one(store, operation) is None
    assert await one(await another(), write("a", operation.head)) is None


async def test_a_lease_runs_out(store, another):
    other = await another()
    a, b = await put_all(other, ["a", "b"])
    outcomes = await run(store, write("a", lease=Lease(1.0, 0.05)), write("b", lease=Lease(1.0, LONG)))
    assert outcomes == [Stale(a), Stale(b)]

    async def written():
        return await one(other, write("a", a)) is None

    await eventually(written)
    assert await one(other, write("b", b)) == Wait()


async def test_racing_writers_lose_nothing(another):
    stores = [await another() for _ in range(3)]
    await asyncio.gather(*[increment(store, name, 15) for store in stores for name in "aab"])
    assert await totals(stores[0], "a", "b") == [90, 45]


async def test_the_latest_rejects_are_kept(store):
    rejects = [b"%d" % number for number in range(REJECTS_KEPT + 20)]
    await store.add_rejects(rejects[:-5])
    await store.add_rejects([])
    await store.add_rejects(rejects[-5:])
    assert await store.rejects(2) == rejects[:-3:-1]
    assert await store.rejects(0) == []
    assert await store.rejects(5000) == rejects[::-1][:REJECTS_KEPT]
