"""Batches with so many event ids that these are staged in parts: each row counts once, whatever cuts in."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import redis

from app.store.staging import IDS_PER_PART
from tests.servers import wait_until
from tests.support import Remote, ok

SIZE = 4 * IDS_PER_PART


def send(remote, numbers):
    """Each row's value is its id, so the mean shows which rows were counted."""
    reply = ok(remote.post({"values": list(numbers), "event_id": list(numbers)}))
    assert reply["accepted"] + reply["duplicates"] == len(numbers)
    return reply["accepted"]


def assert_holds(remote, numbers):
    assert (remote.n, remote["mean"]) == (len(numbers), pytest.approx(sum(numbers) / len(numbers), rel=1e-12))


def test_two_services_stage_overlapping_batches_among_single_rows(pair):
    first = Remote(pair[0], "mean")
    both = first, Remote(pair[1], name=first.name)
    batches = [range(start, start + SIZE) for start in range(0, 2 * SIZE, SIZE // 2)]
    singles = [[number] for number in range(0, batches[-1].stop, 500)]
    with ThreadPoolExecutor(6) as pool:
        accepted = sum(pool.map(lambda turn: send(both[turn[0] % 2], turn[1]), enumerate(batches + singles)))
    assert accepted == batches[-1].stop
    assert_holds(both[1], range(accepted))


def is_staging(service, name):
    if service.store.startswith("sqlite"):
        with closing(sqlite3.connect(service.store.removeprefix("sqlite:///"))) as database:
            return bool(database.execute("SELECT 1 FROM staged WHERE name = ?", [name]).fetchall())
    with redis.Redis.from_url(service.store) as client:
        return bool(client.exists(f"bayesd:{{10}}:staged:{name}"))


def test_a_service_is_killed_while_it_stages(pair):
    numbers = range(30 * IDS_PER_PART)

    def kill_halfway():
        """False if the batch was too quick."""
        with ThreadPoolExecutor() as pool:
            sending = pool.submit(send, remote, numbers)
            wait_until(lambda: sending.done() or is_staging(pair[0], remote.name), "the first part")
            pair[0].kill()
            sending.exception()
        pair[0].start()
        return is_staging(pair[0], remote.name)

    while (remote := Remote(pair[0], "mean").feed([0], event_id=[0])) and not kill_halfway():
        pass
    other = Remote(pair[1], name=remote.name)
    assert other.n == 1
    # What the dead service staged hides no row, whether that comes alone or in the batch again.
    assert [send(other, [1]), send(other, [2])] == [1, 1]
    assert [send(remote, numbers), send(other, numbers)] == [len(numbers) - 3, 0]
    assert_holds(other, numbers)
