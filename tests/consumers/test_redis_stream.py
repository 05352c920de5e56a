import gzip
import json
import signal

import numpy as np
import pytest

from bayesd import Client, NotFound
from bayesd.consumers import consumer, redis_stream
from bayesd.consumers.broker import BrokerError
from bayesd.consumers.redis_stream import RedisStream
from bayesd.targets import Target, brief
from tests.client.fixtures import count_and_mean
from tests.consumers.running import consuming, drain, reasons, total, wait_for_line
from tests.servers import Bayesd, Cluster, RedisServer, SentinelGroup, wait_until
from tests.support import fresh


class Stream:
    def __init__(self, server):
        self.redis, self.url, self.key = server.client, server.url, fresh()

    def add(self, entries, ids=None):
        with self.redis.pipeline(transaction=False) as pipeline:
            for index, fields in enumerate(entries):
                pipeline.xadd(self.key, fields, ids[index] if ids else "*")
            pipeline.execute()

    def add_values(self, values, ids=None):
        self.add([{"value": value} for value in values], ids)

    def broker(self, payload=None, reader="a"):
        return RedisStream(self.url, None, self.key, payload, "mapping", reader)


@pytest.fixture
def stream(redis_server, monkeypatch):
    monkeypatch.setattr(redis_stream, "_WAIT_MILLISECONDS", 1)
    return Stream(redis_server)


def test_flat_fields_build_names_and_take_the_entrys_time(client, prefix, stream):
    stream.add(
        [{"Room": "a/b", "temp": 1, "weight": 80}, {"Room": "a/b", "temp": 2}], ["1700000000000-0", "1700000001500-0"]
    )
    drain(client, stream.broker(), prefix + ".{room}", value="temp")
    summary = client.get(f"{prefix}.a~2Fb")
    assert (summary["total_weight"], summary["tags"]) == (2, {"room": "a/b"})
    assert summary["last"]["time"] == "2023-11-14T22:13:21.500000Z"


@pytest.mark.parametrize("mapping", [{}, {"value": "value", "time": "time"}])
def test_dedupe_goes_by_a_rows_own_time(client, mean, stream, mapping):
    times = [1_700_000_000, 1_700_000_000, 1_700_000_060, ""]
    stream.add([{"value": value, "time": time} for value, time in zip([1, 1, 3, 9], times, strict=True)])
    said = drain(client, stream.broker(), mean, dedupe="time", **mapping)
    assert count_and_mean(client, mean) == (2, 2)
    assert "time: is missing" in said[-1]


def test_the_group_is_the_one_that_the_first_release_joined(sqlite_service, mean, stream):
    first = "value x trials exposure weight time replaces event_id rows timezone time_unit date_order decimal"
    options = dict.fromkeys(f"{first} delimiter header_row totals encoding".split())
    mapping = Target(mean, {}).mapping_digest
    reader = brief(brief(sqlite_service.url, stream.key, mean, mapping), None, options)
    with consuming(sqlite_service.url, stream.url, stream.key, mean, "--drain") as process:
        assert process.wait(120) == 0
    [group] = stream.redis.xinfo_groups(stream.key)
    assert group["name"].decode().endswith(brief(mapping, None, reader))


def test_payloads_of_every_form(client, mean, stream):
    payloads = [
        '{"value": 1}',
        '[{"value": 2}, {"value": 3, "event_id": "a"}]',
        '{"value": 4}\n{"value": 3, "event_id": "a"}\n',
        '{"values": [5, null]}',
        "place;Value\nhall;5,5\nhall;NA\nhall;6,5\n",
        gzip.compress(b"value,weight\n7,1\n", mtime=0),
        "2",
    ]
    stream.add([{"data": payload} for payload in payloads])
    assert drain(client, stream.broker("data"), mean)[1:] == []
    assert count_and_mean(client, mean) == (9, 4)


def test_mapped_features_labels_times_and_ids(client, stream):
    name = client.create(fresh(), "gaussian_classifier")["name"]
    text = "id,kind,a,b,at\n1,007,1,2,13.01.2024 10:00\n2,NA,3,4,13.01.2024 11:00\n"
    row = {"id": 2, "kind": "NA", "a": 3, "b": 4, "at": None}
    stream.add([{"data": text}, {"data": json.dumps(row)}])
    drain(
        client, stream.broker("data"), name, value="kind", x="a,b", time="at", event_id="id", timezone="Europe/Berlin"
    )
    summary = client.get(name)
    assert (summary["n"], summary["features"], summary["last"]["time"]) == (2, ["a", "b"], "2024-01-13T10:00:00Z")
    assert set(summary["estimates"]["class_probabilities"]["value"]) == {"007", "NA"}


@pytest.mark.parametrize(("text", "unit"), [("1700000001.5", None), ("1700000001500", "ms")])
def test_a_unix_time_in_a_field(client, mean, stream, text, unit):
    stream.add([{"value": 1, "at": text}])
    drain(client, stream.broker(), mean, time="at", time_unit=unit)
    assert client.get(mean)["last"]["time"] == "2023-11-14T22:13:21.500000Z"


def test_json_inside_a_field(client, mean, stream):
    stream.add([{"data": '{"place": [1, 2]}'}, {"data": '{"place": [3, 4]}'}])
    drain(client, stream.broker(), mean, value="data.place")
    assert count_and_mean(client, mean) == (2, [2, 3])


def test_bad_messages_go_to_the_rejects_and_harm_no_others(client, mean, stream):
    bad = [b"\xff\xfe", "{broken", '{"other": 1}', "warm", '{"value": Infinity}', "[" * 5000, b"\x1f\x8bnot gzip"]
    bad += ['{"value": 1, "time": "01/02/2024"}', '{"Value": 1, "VALUE": 2}', 'value\n"1\n', '[{"value": 2}, 5]']
    stream.add([entry for payload in bad for entry in ({"data": payload}, {"data": '{"value": 2}'})] + [{"other": 1}])
    said = drain(client, stream.broker("data"), mean)
    assert count_and_mean(client, mean) == (len(bad) + 1, 2)
    assert len(reasons(client, stream.key)) == len(bad) + 1
    assert {each["name"] for each in client.rejects(len(bad) + 1)} == {mean}
    assert said[1].startswith("Rejected entry ")
    assert drain(client, stream.broker("data"), mean)[1:] == []


def test_an_entrys_rows_are_never_parted_and_one_too_large_is_rejected(stream, monkeypatch):
    monkeypatch.setattr(consumer, "MAX_PART_ROWS", 250)
    stream.add([{"data": json.dumps({"values": [1] * count})} for count in (100, 100, 100, 1000, 100)])
    with Bayesd(max_body_mb=0.01) as service, Client(service.url) as client:
        client.create("a", "mean")
        drain(client, stream.broker("data"), "a")
        assert client.get("a")["n"] == 400
        assert any("the body is over" in each["reason"] for each in client.rejects())


def test_ids_that_a_producer_chose_do_not_collide(client, mean, stream):
    ids = ["0-1", f"0-{2**20}", f"0-{2**20 + 1}", "1-0", "1-1", f"{2**42}-1", f"{2**62}-1", f"{2**64 - 1}-{2**64 - 1}"]
    for index, entry_id in enumerate(ids):
        stream.add_values([index], [entry_id])
        drain(client, stream.broker(), mean)
    drain(client, stream.broker(reader="b"), mean)
    assert count_and_mean(client, mean) == (len(ids), 3.5)


def test_a_stream_that_is_made_again_with_the_same_ids(client, mean, stream):
    stream.add_values([1, 2], ["1-1", "1-2"])
    running = stream.broker()
    drain(client, running, mean)
    stream.redis.delete(stream.key)
    stream.add_values([3, 4], ["1-1", "1-2"])
    assert "was deleted" in drain(client, running, mean)[1]
    drain(client, stream.broker(), mean)
    assert count_and_mean(client, mean) == (4, 2.5)


@pytest.mark.parametrize("kept", [0, 3, 40])
def test_entries_trimmed_before_they_were_read_are_reported(client, mean, stream, kept):
    stream.add_values(range(10))
    stream.redis.xtrim(stream.key, 5, approximate=False)
    assert drain(client, stream.broker(), mean)[1:] == []
    stream.add_values(range(50))
    stream.redis.xtrim(stream.key, kept, approximate=False)
    (loss,) = drain(client, stream.broker(), mean)[1:]
    assert loss.startswith(f"Lost: {50 - kept} entries") and loss.endswith(reasons(client, stream.key)[0])
    stream.add_values([1])
    assert drain(client, stream.broker(), mean)[1:] == []
    assert client.get(mean)["n"] == 5 + kept + 1


def test_tls_is_verified(client, mean):
    with RedisServer(tls=True) as server:
        stream = Stream(server)
        stream.add_values([1])
        drain(client, stream.broker(), mean)
        stream.url = stream.url.partition("?")[0]
        with pytest.raises(BrokerError, match="certificate"):
            drain(client, stream.broker(), mean)
    assert client.get(mean)["n"] == 1


def test_a_target_that_can_take_no_row_leaves_the_stream_unread(client, stream):
    stream.add_values([1])
    with pytest.raises(NotFound):
        drain(client, stream.broker(), fresh() + ".{sensor}")
    assert stream.redis.xinfo_groups(stream.key) == []


def test_kills_and_a_second_consumer_leave_the_exact_count(client, prefix, stream, relay):
    values = np.random.default_rng(0).normal(size=(200, 50))
    stream.add([{"sensor": sensor, "value": value} for row in values.tolist() for sensor, value in enumerate(row)])
    arguments = stream.url, stream.key, prefix + ".{sensor}"
    for _ in range(2):
        # Between the service's commit and its reply, where the stream knows nothing of it.
        relay.faults = [None, "lose", None, "hold"]
        relay.holding.clear()
        with consuming(relay.url, *arguments):
            assert relay.holding.wait(60)
    assert 0 < total(client, prefix) < values.size
    with consuming(relay.url, *arguments, "--drain") as one, consuming(relay.url, *arguments, "--drain") as other:
        assert (one.wait(60), other.wait(60)) == (0, 0)
    for sensor, column in enumerate(values.T):
        assert count_and_mean(client, f"{prefix}.{sensor}") == (len(column), column.mean())


@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_that_comes_while_csv_is_read_ends_it_cleanly(client, mean, stream, sqlite_service, sign):
    header = ",".join(["value", *(f"c{index}" for index in range(300))])
    stream.add([{"data": f"{header}\n1{',0' * 300}\n"}] * 150)
    with consuming(sqlite_service.url, stream.url, stream.key, mean, "--payload", "data") as process:
        wait_until(lambda: client.get(mean)["n"], "the first batch")
        process.send_signal(sign)
        said = process.stdout.read()
        assert process.wait() == 0, said
    assert f"{client.get(mean)['n']} rows counted" in said


def test_options_that_are_put_right_count_what_was_rejected_and_nothing_twice(client, mean, stream, sqlite_service):
    stream.add([{"value": value, "at": 1_700_000_000_000} for value in (1, 2)])
    for options, count in [(["--time", "at"], 0), (["--time", "at", "--time-unit", "ms"], 2), ([], 2)]:
        with consuming(sqlite_service.url, stream.url, stream.key, mean, "--drain", *options) as process:
            assert process.wait(60) == 0
        assert client.get(mean)["n"] == count


def test_outages_of_the_service_and_of_redis_are_waited_out():
    with RedisServer(password="s3cret") as server, Bayesd() as service, Client(service.url) as client:
        stream = Stream(server)
        client.create("a", "mean")
        with consuming(service.url, server.url, stream.key, "a") as process:
            said = wait_for_line(process, "Consuming")
            service.kill()
            stream.add_values([1])
            said += wait_for_line(process, "Waiting")
            server.kill()
            service.start()
            said += wait_for_line(process, "Waiting")
            server.start()
            stream.add_values([2])
            wait_until(lambda: client.get("a")["n"] == 2, "both rows")
            process.terminate()
            said += process.stdout.read()
            assert process.wait() == 0 and "2 rows counted" in said and "s3cret" not in said


def test_a_primary_that_lacks_replicas_is_waited_out(client, mean, sqlite_service):
    with RedisServer() as server:
        stream = Stream(server)
        stream.add_values([1])
        server.client.config_set("min-replicas-to-write", 1)
        with consuming(sqlite_service.url, server.url, stream.key, mean, "--drain") as process:
            assert "NOREPLICAS" in wait_for_line(process, "Waiting")
            server.client.config_set("min-replicas-to-write", 0)
            assert process.wait(60) == 0
    assert client.get(mean)["n"] == 1


def test_a_cluster_whose_slot_moves_and_whose_only_named_node_dies(client, mean, sqlite_service):
    with Cluster() as cluster:
        key = next(key for key in iter(fresh, None) if cluster.owner(cluster.slot(key)) is cluster.nodes[1])
        slot, seed = cluster.slot(key), cluster.nodes[0]
        with pytest.raises(BrokerError, match=r"redis\+cluster://"):
            drain(client, RedisStream(seed.url, None, key, None, "mapping", "a"), mean)
        cluster.nodes[1].client.xadd(key, {"value": 1})
        with consuming(sqlite_service.url, f"redis+cluster://{seed.address}", key, mean) as process:
            wait_until(lambda: client.get(mean)["n"] == 1, "the first row")
            with cluster.migrating(slot):
                wait_for_line(process, "Waiting")
            cluster.nodes[2].client.xadd(key, {"value": 2})
            wait_until(lambda: client.get(mean)["n"] == 2, "the row on the new node")
            seed.kill()
            cluster.nodes[2].client.client_kill_filter(_type="normal")
            cluster.nodes[2].client.xadd(key, {"value": 6})
            wait_until(lambda: client.get(mean)["n"] == 3, "the last row")
    assert count_and_mean(client, mean) == (3, 3)


def test_a_failover_that_takes_back_entries_and_the_consumers_place(client, mean, sqlite_service):
    with SentinelGroup(password="s3cret", sentinel_password="s3cret too") as group:
        stream = Stream(group.primary)
        with pytest.raises(BrokerError, match="sentinel_password") as refusal:
            drain(client, RedisStream(group.url + "x", None, stream.key, None, "mapping", "a"), mean)
        assert "s3cret" not in str(refusal.value)
        with consuming(sqlite_service.url, group.url, stream.key, mean) as process:
            wait_for_line(process, "Consuming")
            stream.add_values([1])
            wait_until(group.replicates, "the replica to catch up")
            group.cut_off_replica()
            stream.add_values([2, 3])
            wait_until(lambda: client.get(mean)["n"] == 3, "the first rows")
            group.failover(kill=True)
            stream.redis = group.primary.client
            stream.add_values([6])
            wait_until(lambda: client.get(mean)["n"] == 4, "the row on the new primary")
            process.terminate()
            said = process.stdout.read()
            assert process.wait() == 0 and "s3cret" not in said and "Lost" not in said
        assert [each["entries-read"] for each in stream.redis.xinfo_groups(stream.key)] == [2]
    assert count_and_mean(client, mean) == (4, 3)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("redis://:s3cret@{}", "password"),
        ("redis+cluster://:s3cret@{}", "password"),
        ("redis+cluster://:right@{}", "standalone mode"),
        ("redis://:s3cret/x@{}", "broker URL"),
        ("amqp://:s3cret@{}", "redis://"),
        ("kafka://a:s3cret/x@{}", "broker URL"),
    ],
)
def test_errors_hold_no_password(sqlite_service, mean, url, expected):
    with (
        RedisServer(password="right") as server,
        consuming(sqlite_service.url, url.format(server.address), "s", mean) as process,
    ):
        said = process.stdout.read()
        assert process.wait() and expected in said and "s3cret" not in said and "Traceback" not in said
