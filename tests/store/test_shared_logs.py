"""Shared logs change nothing that a caller can see, which a plain dictionary of heads stands for here."""

import os
from random import Random

import pytest

from app.store.base import SHARED_KEY_BYTES, STAMP_BYTES, Appends, Lease, Operation, SharedAppend, Stale
from tests.store.support import check, delete, one, put, run, write
from tests.store.test_contract import another, held_ids, store, url

__all__ = ["another", "store", "url"]

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("url", ["sqlite", "redis", "valkey"], indirect=True)]

NAMES = [f"n{number}" for number in range(12)]
GROUPS = [NAMES[:4], NAMES[4:8], NAMES[8:], NAMES[2:6], NAMES[:3]]


def shared(names, expected, entries):
    return SharedAppend(",".join(names).encode().ljust(SHARED_KEY_BYTES)[:SHARED_KEY_BYTES], names, expected, entries)


@pytest.mark.parametrize("seed", range(2))
async def test_any_mix_of_writes_reads_back_as_it_was_written(store, seed):
    rng, heads, lengths, shared_appends = Random(seed), {}, {}, 0
    ids, sent_ids, wiped = {name: set() for name in NAMES}, [], set()

    async def replace(name):
        heads[name] = await put(store, name, heads.get(name, b""), body=rng.randbytes(20))
        lengths[name] = len(heads[name])

    for name in NAMES:
        await replace(name)
    for _ in range(150):
        stamp, chosen, taken = os.urandom(STAMP_BYTES), [], set()
        for group in rng.sample(GROUPS, 2) if rng.random() < 0.2 else GROUPS[:3]:
            if taken.isdisjoint(group) and rng.random() < 0.8:
                taken.update(group)
                width = rng.choice([1, 3])
                chosen.append((group, heads[group[0]][:STAMP_BYTES], [rng.randbytes(width) for _ in group]))
        alone = [name for name in NAMES if name not in taken] if rng.random() < 0.5 else []
        wrong = rng.random() < 0.1
        appends = Appends(stamp, alone, [heads[name][:STAMP_BYTES] for name in alone], [b"\0"] * len(alone))
        appends.shared = [shared(group, stamp if wrong else at, b"".join(entries)) for group, at, entries in chosen]
        sent_ids += [id_] if (id_ := b"%d" % rng.randrange(500)) not in sent_ids else []
        appends.id_names = [
            name for name in (*alone, *sorted(taken)) if rng.random() < 0.5 and (name, id_) not in wiped
        ]
        appends.ids = [id_] * len(appends.id_names)
        holders = {name for name in appends.id_names if id_ in ids[name]}
        added = {name: b"\0" for name in alone if name not in holders}
        refused = {position: None for position, name in enumerate(alone) if name in holders}
        for position, (group, at, entries) in enumerate(chosen, len(alone)):
            if not wrong and holders.isdisjoint(group) and all(heads[name].startswith(at) for name in group):
                added |= zip(group, entries, strict=True)
                shared_appends += 1
            else:
                refused[position] = None
        assert await store.append(appends) == refused
        heads |= {name: stamp + heads[name][STAMP_BYTES:] + entry for name, entry in added.items()}
        for name in added.keys() & appends.id_names:
            ids[name].add(id_)

        name = rng.choice(NAMES)
        if rng.random() < 0.1:
            assert await one(store, delete(name, heads.pop(name))) is None
            wiped.update((name, id_) for id_ in ids[name])
            ids[name].clear()
            await replace(name)
        elif rng.random() < 0.1:
            await replace(name)
        assert await store.heads(NAMES) == [heads[name] for name in NAMES]
        assert await store.revisions(NAMES) == [heads[name][:8] for name in NAMES]
        starts = [rng.randrange(30) for _ in NAMES]
        logs = [heads[name][lengths[name] + start :] for name, start in zip(NAMES, starts, strict=True)]
        assert await store.logs(NAMES, starts) == logs
        assert await run(store, check(name, b"another")) == [Stale(heads[name])]
        assert await run(store, check(name, heads[name])) == [None]
    assert [await held_ids(store, name, sent_ids) for name in NAMES] == [sorted(ids[name]) for name in NAMES]
    assert shared_appends > 50


async def test_a_shared_append_respects_a_lease(store, another):
    heads = [await put(store, name, body=os.urandom(20)) for name in "ab"]
    first = Appends(os.urandom(STAMP_BYTES), ["a", "b"], [head[:STAMP_BYTES] for head in heads], [b"1", b"2"])
    second = Appends(os.urandom(STAMP_BYTES), shared=[shared(["a", "b"], first.stamp, b"34")])
    assert [await store.append(each) for each in (first, second)] == [{}, {}]
    assert isinstance(await one(await another(), write("b", lease=Lease(1.0, 600.0))), Stale)
    assert await store.append(Appends(first.stamp, shared=[shared(["a", "b"], second.stamp, b"56")])) == {0: None}
    assert await store.logs(["a", "b"], [0, 0]) == [b"13", b"24"]


@pytest.mark.parametrize("way", ["append", "commit"])
async def test_calls_on_a_member_of_each_of_many_long_logs_keep_their_outcomes_in_place(store, way):
    """Redis takes each of these calls in parts."""
    groups = [[f"{group:03}.{member}" for member in range(3)] for group in range(150)]
    names, stamp = [name for group in groups for name in group], os.urandom(STAMP_BYTES)
    assert await run(store, *[Operation(name, b"", stamp + b"head") for name in names]) == [None] * len(names)
    for _ in range(50):
        sent = Appends(os.urandom(STAMP_BYTES), shared=[shared(group, stamp, b"abc") for group in groups])
        assert await store.append(sent) == {}
        stamp = sent.stamp
    logs = {name: 50 * b"abc"[at % 3 : at % 3 + 1] for at, name in enumerate(names)}
    heads, mixed = {name: stamp + b"head" + log for name, log in logs.items()}, Random(0).sample(names, len(names))
    assert await store.heads([*mixed, "absent"]) == [*map(heads.get, mixed), b""]
    assert await store.logs(mixed, [at % 9 for at in range(450)]) == [logs[n][at % 9 :] for at, n in enumerate(mixed)]
    checks = [check(name, b"other" if at % 5 else stamp) for at, name in enumerate(mixed)]
    assert await run(store, *checks) == [Stale(heads[name]) if at % 5 else None for at, name in enumerate(mixed)]

    chosen, new = [group[1] for group in groups[1:]], os.urandom(STAMP_BYTES)
    expected = [stamp if at % 7 else new for at in range(len(chosen))]
    written = [name for at, name in enumerate(chosen) if at % 7]
    if way == "append":
        sent = Appends(new, chosen, expected, [b"+"] * len(chosen), [shared(groups[0], stamp, b"+++")])
        sent.id_names, sent.ids = [*chosen, *groups[0]], [b"id"] * (len(chosen) + 3)
        assert await store.append(sent) == dict.fromkeys(range(0, len(chosen), 7))
        heads |= {name: new + heads[name][STAMP_BYTES:] + b"+" for name in (*written, *groups[0])}
        assert await store.appended_ids() == {name: [b"id"] for name in (*written, *groups[0])}
    else:
        outcomes = await run(store, *map(Operation, chosen, [each[:8] for each in expected], [new] * len(chosen)))
        assert outcomes == [None if name in written else Stale(heads[name]) for name in chosen]
        heads |= dict.fromkeys(written, new)
    assert await store.heads(names) == list(heads.values())
