"""Appended ids on SQLite, which each worker finds through an index in its own memory."""

import asyncio
import os
import sqlite3
import zlib
from contextlib import closing
from random import Random

import numpy as np
import pytest

from app.store.base import STEM_BYTES, Seen
from app.store.sqlite import id_index
from tests.store.support import delete, one, put, write
from tests.store.test_contract import EVERY_BYTE, appends, held_ids
from tests.store.test_sqlite import execute, files_limited_to, path, url

__all__ = ["path", "url"]

pytestmark = pytest.mark.anyio


def new_ids(count):
    return [os.urandom(STEM_BYTES) for _ in range(count)]


async def append(store, name, head, ids, suffix=b""):
    """An append that must succeed. Returns the new stamp."""
    sent = appends({name: head}, b"+", {name: ids}, suffix)
    assert await store.append(sent) == {}
    return sent.stamp


@pytest.mark.parametrize("first", [1, id_index.MOST_IDS - 100, 5 * id_index.MOST_IDS - 7])
def test_the_index_finds_every_block_of_an_id_and_hardly_any_other(first):
    rng, index, blocks = Random(first), id_index.IdIndex(), {}
    # As for copies of one estimator, many names have the same ids.
    stems = [rng.randbytes(STEM_BYTES) for _ in range(100)]
    pool = [(f"copy.{number}", stem) for number in range(200) for stem in stems]
    for number in range(first, first + 300):
        ids = rng.sample(pool, rng.choice([1, 5, 200]))
        index.extend(id_index.entries(ids, np.full(len(ids), number)), number)
        for id_ in ids:
            blocks.setdefault(id_, []).append(number)
    expected = [(at, number) for at, id_ in enumerate(pool) for number in blocks.get(id_, ())]
    assert sorted(index.candidates(pool)) == expected
    index.drop_before(first + 290)
    assert {each for each in expected if each[1] >= first + 290} <= set(index.candidates(pool))
    assert len(index) < len(expected) / 2


def test_the_stored_hash_is_that_of_the_layout():
    stem = bytes(range(1, 14))
    low, high = (int.from_bytes(half, "little") for half in (stem[:8], stem[8:]))
    mixed = low * 0x9E3779B97F4A7C15 + high * 0xC2B2AE3D27D4EB4F + zlib.crc32(b"a") * 0x165667B19E3779F9
    expected = (mixed % 2**64) >> 25 << 25 | 9
    assert id_index.entries([("a", stem + b"suffix")], np.array([9])).tobytes() == expected.to_bytes(8, "little")


async def test_each_worker_knows_the_ids_that_others_appended_before_or_after_it_started(open_store, url):
    rng, stores, ids = Random(0), [await open_store(url)], []
    head = await put(stores[0], "a", body=EVERY_BYTE)
    for turn in range(40):
        if turn % 10 == 5:
            stores.append(await open_store(url))
        ids += (some := new_ids(rng.choice([1, 64, 65, 300])))
        head, repeat = await append(rng.choice(stores), "a", head, some), rng.choice(ids)
        assert await rng.choice(stores).append(appends({"a": head}, b"+", {"a": [*new_ids(3), repeat]})) == {0: None}
        assert await one(rng.choice(stores), write("a", head, ids=[*new_ids(3), repeat])) == Seen([repeat])
    for store in stores:
        assert await held_ids(store, "a", [*ids, *new_ids(100)]) == sorted(ids)


async def test_more_ids_than_one_step_reads_are_all_found_and_listed(open_store, url):
    store, ids = await open_store(url), new_ids(70_000)
    await append(store, "a", await put(store, "a", body=EVERY_BYTE), ids)
    for reader in (await open_store(url), await open_store(url, must_exist=True)):
        assert await held_ids(reader, "a", ids) == sorted(ids)


async def test_the_ids_of_an_append_that_is_undone_are_not_held(open_store, url):
    store, (first, lost, last) = await open_store(url), new_ids(3)
    head = await append(store, "a", await put(store, "a", body=EVERY_BYTE), [first])
    with files_limited_to(1 << 20):
        assert (await store.append(appends({"a": head}, bytes(1_500_000), {"a": [lost]})))[0]
    await append(store, "a", head, [last])
    assert await held_ids(store, "a", [first, lost, last]) == sorted([first, last])


async def test_a_full_index_leaves_ids_to_commits_until_it_has_room(open_store, url, monkeypatch):
    monkeypatch.setattr(id_index, "MOST_IDS", 1024)
    patient, hasty, ids = await open_store(url), await open_store(url, id_seconds=1e-6), new_ids(1100)
    head = await append(patient, "a", await put(patient, "a", body=EVERY_BYTE), ids[:1000])
    head = await append(patient, "a", head, ids[1000:1001])
    assert await patient.append(appends({"a": head}, b"+", {"a": ids[1001:]})) == {0: None}
    head = await put(patient, "a", head, body=EVERY_BYTE, ids=ids[1001:])
    assert await held_ids(patient, "a", ids) == sorted(ids)
    await hasty.tidy()
    await append(patient, "a", head, new_ids(100))


async def test_expired_ids_and_their_wipes_are_freed_in_the_background(open_store, url, path):
    patient, hasty = await open_store(url), await open_store(url, id_seconds=0.01)
    head = await append(patient, "a", await put(patient, "a", body=EVERY_BYTE), new_ids(1000))
    assert await one(patient, delete("a", head)) is None
    await append(patient, "b", await put(patient, "b", body=EVERY_BYTE), new_ids(1))
    counts = "SELECT (SELECT count(*) FROM appended_ids), (SELECT count(*) FROM wipes)"
    await patient.tidy()
    assert execute(path, counts) == [(17, 1)]
    await asyncio.sleep(0.02)
    await hasty.tidy()
    assert execute(path, counts) == [(1, 0)]


async def test_a_block_dated_in_the_future_is_freed_once_a_later_one_has_expired(open_store, url, path):
    store, ids = await open_store(url), new_ids(3)
    head = await put(store, "a", body=EVERY_BYTE)
    for id_ in ids:
        head = await append(store, "a", head, [id_])
    execute(path, "UPDATE appended_ids SET time = time + 86400 WHERE number = 1")
    await store.tidy()
    assert await held_ids(store, "a", ids) == sorted(ids)
    execute(path, "UPDATE appended_ids SET time = time - 86400 WHERE number = 2")
    for _ in range(2):
        await store.tidy()
    assert execute(path, "SELECT number FROM appended_ids") == [(3,)]


def copy_database(source, target):
    with closing(sqlite3.connect(source)) as one_file, closing(sqlite3.connect(target)) as other:
        one_file.backup(other)


@pytest.mark.parametrize(("before", "undone", "after"), [(0, 1, 1), (1, 70_000, 1), (1, 1, 1), (1, 1, 200)])
async def test_ids_still_count_once_after_a_backup_is_restored_under_a_worker(
    open_store, url, path, tmp_path, before, undone, after
):
    old, kept, lost, ids = await open_store(url), new_ids(before), new_ids(undone), new_ids(after)
    saved = await append(old, "a", await put(old, "a", body=EVERY_BYTE), kept)
    copy_database(path, tmp_path / "backup")
    await append(old, "a", saved, lost)
    await old.tidy()
    copy_database(tmp_path / "backup", path)
    head = await append(await open_store(url), "a", saved, ids)
    await old.tidy()
    assert await old.append(appends({"a": head}, b"+", {"a": ids[:1]})) == {0: None}
    await append(old, "a", head, lost[:1])
    assert await held_ids(await open_store(url), "a", [*kept, *ids, *lost[:2]]) == sorted([*kept, *ids, lost[0]])


async def test_the_ids_that_layout_2_appended_still_count(open_store, url, path):
    """It kept them among the ids of commits, and the heads do not say that there are any."""
    store, ids = await open_store(url), new_ids(2)
    head = await put(store, "a", body=EVERY_BYTE, ids=ids[:1])
    await store.close()
    for statement in ("DROP TABLE appended_ids", "DROP TABLE wipes", "PRAGMA user_version = 2"):
        execute(path, statement)
    assert await held_ids(await open_store(url, must_exist=True), "a", ids) == ids[:1]
    store, sent = await open_store(url), appends({"a": head}, b"+", {"a": ids})
    sent.with_committed_ids = ()
    assert await store.append(sent) == {0: None}
    await append(store, "a", head, ids[1:])
