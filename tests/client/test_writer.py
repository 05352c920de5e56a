import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from bayesd import Client, Undelivered
from bayesd.client import stamps
from bayesd.client import writer as writing
from tests.client.fixtures import count_and_mean
from tests.servers import Bayesd, wait_until
from tests.support import fresh


def test_threads_write_to_many_estimators_through_a_small_buffer(client, prefix):
    with client.writer(max_bytes=100_000) as writer, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda index: writer.write(f"{prefix}.{index % 10}", index), range(5000)))
    assert [count_and_mean(client, f"{prefix}.{each}") for each in range(10)] == [
        (500, 2495 + each) for each in range(10)
    ]
    with pytest.raises(ValueError, match="closed"):
        writer.write(prefix, 1)


def test_rows_go_without_a_flush(client, mean):
    client.writer(interval=0.01).write(mean, 1)
    wait_until(lambda: client.get(mean)["n"] == 1, "the row")


def test_a_row_is_as_it_was_when_written(client, mean):
    with client.writer(interval=600) as writer:
        vector, before = [1, 2], time.time()
        writer.write(mean, vector, weight=2)
        vector[0], after = 9, time.time()
        time.sleep(0.05)
    summary = client.get(mean)
    assert (summary["last"]["value"], summary["total_weight"]) == ([1, 2], 2)
    assert before - 1e-5 <= datetime.fromisoformat(summary["last"]["time"]).timestamp() <= after + 1e-5


@pytest.mark.parametrize("keys_an_hour", [1, 100])
def test_lost_replies_count_once_by_key_and_by_source(client, mean, relay, monkeypatch, keys_an_hour):
    monkeypatch.setattr(stamps, "KEYS_AN_HOUR", keys_an_hour)
    with Client(relay.url) as unlucky:
        writer = unlucky.writer()
        for _ in range(3):
            relay.faults = ["lose", "busy"]
            writer.write(mean, 1)
            writer.write(mean, 2)
            writer.flush()
    assert count_and_mean(client, mean) == (6, 1.5)
    assert len(client.state(mean)["service"]["sources"]) == (keys_an_hour == 1)


def test_rejected_rows_are_raised_and_harm_no_others(client, mean):
    writer, unknown = client.writer(interval=600), fresh()
    for name, value in [(mean, 1), (mean, float("inf")), (unknown, 2), (mean, 3)]:
        writer.write(name, value)
    writer.write(mean, 4, time="01/02/2024")  # This one would have the whole request refused.
    with pytest.raises(Undelivered, match="3 rows") as caught:
        writer.flush()
    assert [failure.row["value"] for failure in caught.value.failures] == [float("inf"), 2, 4]
    assert not any(failure.may_have_counted for failure in caught.value.failures)
    assert count_and_mean(client, mean) == (2, 2)
    writer.flush()


def test_an_outage_is_waited_out_within_bounded_memory(client, mean, relay):
    relay.faults = ["busy"] * 10_000
    with Client(relay.url, retry_seconds=0) as unlucky:
        writer, written = unlucky.writer(interval=0, max_bytes=5000), 0
        with pytest.raises(Undelivered, match="buffer is full"):
            while written < 1000:
                writer.write(mean, 1)
                written += 1
        relay.faults.clear()
        wait_until(lambda: client.get(mean)["n"] == written, "the buffer to be sent")
    assert 20 < written < 50


def test_rows_that_never_left_outwait_any_outage(store_url, monkeypatch):
    monkeypatch.setattr(writing, "_LONGEST_DOUBT", -1)
    with Bayesd(store_url) as service, Client(service.url, retry_seconds=0) as client:
        with Client(service.url) as other:
            other.create("a", "mean")
        service.kill()
        client.writer(interval=0).write("a", 1)
        service.start()
        wait_until(lambda: client.get("a")["n"] == 1, "the row")


def test_a_long_outage_costs_only_the_batch_whose_key_would_expire(client, mean, relay, monkeypatch, caplog):
    monkeypatch.setattr(writing, "_LONGEST_DOUBT", -1)
    relay.faults = ["busy", "lose"]
    with Client(relay.url, retry_seconds=0) as unlucky:
        writer = unlucky.writer(interval=0)
        writer.write(mean, 1)
        wait_until(lambda: "not delivered" in caplog.text, "the batch to be given up")
        writer.write(mean, 2)
        wait_until(lambda: not writer._bytes, "the second batch")
        with pytest.raises(Undelivered, match="1 row was"):
            writer.flush()
    assert count_and_mean(client, mean) == (1, 2)


def test_closing_during_an_outage_gives_the_rows_back(mean, relay):
    relay.faults = ["busy"] * 10_000
    with pytest.raises(Undelivered) as caught, Client(relay.url, retry_seconds=0) as unlucky:
        unlucky.writer().write(mean, 7)
    (failure,) = caught.value.failures
    assert (failure.row["value"], failure.may_have_counted) == (7, True)


def test_exit_and_forks_send_each_row_once(client, mean, sqlite_service):
    code = """if True:
        import atexit, multiprocessing, os, sys
        from bayesd import Client
        url, name = sys.argv[1:]
        writer = Client(url).writer(interval=600)
        writer.write(name, 1)
        if not os.fork():
            writer.write(name, 10)
            sys.exit()
        os.wait()
        child = multiprocessing.get_context("fork").Process(target=writer.write, args=(name, 100))
        child.start()
        child.join()
        atexit.register(writer.write, name, 1000)
        writer.write(name, "warm")
    """
    done = subprocess.run([sys.executable, "-c", code, sqlite_service.url, mean], capture_output=True, timeout=60)
    assert count_and_mean(client, mean) == (4, 1111 / 4)
    assert b"1 row was not delivered" in done.stderr and b"Traceback" not in done.stderr


def test_a_full_writer_can_drop_and_count_without_waiting(client, mean, relay, caplog):
    relay.faults = ["hold"]
    with Client(relay.url) as stalled, stalled.writer(interval=0, max_bytes=5000, when_full="drop") as writer:
        writer.write(mean, 1)
        assert relay.holding.wait(30)
        for _ in range(999):
            writer.write(mean, 1)
        relay.released.set()
    assert 950 < writer.dropped == 1000 - client.get(mean)["n"]
    assert f"dropped {writer.dropped} rows" in caplog.text


def test_a_writers_dry_run_and_dedupe(client, mean):
    for dry_run, counted in [(True, 0), (False, 1), (False, 1)]:
        with client.writer(dedupe="time", dry_run=dry_run) as writer:
            writer.write(mean, 1, time=1000)
            with pytest.raises(ValueError, match="own time"):
                writer.write(mean, 1)
        assert client.get(mean)["n"] == counted
