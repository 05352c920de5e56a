"""On librdkafka's built-in cluster, as no Kafka broker is packaged for the systems that run these tests."""

import signal
from contextlib import ExitStack, closing

import numpy as np
import pytest
from confluent_kafka import TopicPartition

from bayesd.consumers import kafka as consumer_module
from bayesd.consumers.broker import BrokerDown, BrokerError
from bayesd.consumers.kafka import KafkaTopic
from tests.client.fixtures import count_and_mean
from tests.consumers.running import consuming, drain, reasons, total, wait_for_line
from tests.servers import RedisServer, wait_until
from tests.servers.kafka import BROKERS, Kafka
from tests.support import fresh


@pytest.fixture
def cluster(request, monkeypatch):
    monkeypatch.setattr(consumer_module, "_WAIT_SECONDS", 0.05)
    with Kafka(with_controller=getattr(request, "param", True)) as cluster:
        yield cluster


@pytest.fixture
def topic(cluster):
    cluster.create(topic := fresh())
    return topic


def reader(cluster, topic, group="a"):
    return KafkaTopic(cluster.url, None, topic, "mapping", group)


def next_delivery(broker):
    """The first that holds anything."""
    deliveries = []

    def has_arrived():
        try:
            deliveries.append(broker.receive())
        except BrokerDown:
            return False
        return deliveries[-1].messages or deliveries[-1].losses

    wait_until(has_arrived, "a delivery")
    return deliveries[-1]


@pytest.mark.parametrize("cluster", [True, False], ids=["with topic ids", "without"], indirect=True)
def test_records_of_every_form_count_once_whichever_group_reads_them(client, prefix, cluster, topic):
    values = ["1", '[{"value": 2}, {"value": 3}]', None, b'\0\0\0\0\7{"value": 4}', b"\0\0\0\0\7\2\4", "value\n5\n"]
    cluster.produce(topic, [{"key": "a/b", "value": value, "timestamp": 1_700_000_001_500} for value in values])
    cluster.produce(topic, ["6"])
    for group in "ab":
        drain(client, reader(cluster, topic, group), prefix + ".{key}")
        assert total(client, prefix) == 5
    summary = client.get(f"{prefix}.a~2Fb")
    assert (summary["estimates"]["mean"]["value"], summary["last"]["time"]) == (3, "2023-11-14T22:13:21.500000Z")
    assert any("offset 4: it is binary" in reason for reason in reasons(client, topic))
    assert drain(client, reader(cluster, topic), prefix + ".{key}")[1:] == []


def test_kills_and_rebalances_leave_the_exact_count(client, prefix, cluster, relay):
    cluster.create(topic := fresh(), partitions=4)
    values = np.random.default_rng(0).normal(size=(4, 100, 10))
    arguments = relay.url, cluster.url + "&max.poll.interval.ms=3000", topic, prefix + ".{key}"

    def produce(part):
        # Every estimator has rows in every partition.
        rows = [(row % 4, str(key), repr(float(value))) for (row, key), value in np.ndenumerate(values[part])]
        cluster.produce(topic, [dict(zip(("partition", "key", "value"), row, strict=True)) for row in rows])

    produce(0)
    relay.faults = ["lose", None, "hold"]
    with consuming(*arguments):
        assert relay.holding.wait(60)
    assert 0 < total(client, prefix) < values[0].size

    with ExitStack() as running:
        # This one commits rows, and stalls until the group has given its partitions to the others.
        relay.faults = [None, "hold"]
        relay.holding.clear()
        stalled = running.enter_context(consuming(*arguments))
        produce(1)
        assert relay.holding.wait(60)
        others = [running.enter_context(consuming(*arguments)) for _ in range(2)]
        produce(2)
        wait_until(lambda: total(client, prefix) >= values[:3].size, "the others to take over")
        relay.released.set()
        others[0].kill()
        produce(3)
        wait_until(lambda: total(client, prefix) >= values.size, "every row")
        for process in (stalled, others[1]):
            process.send_signal(signal.SIGTERM)
            said = process.stdout.read()
            assert process.wait() == 0 and "Lost" not in said, said
    for key in range(10):
        assert count_and_mean(client, f"{prefix}.{key}") == (400, values[..., key].mean())


def test_a_place_that_the_group_commits_while_a_new_member_stalls_is_no_loss(cluster, topic):
    cluster.produce(topic, ["1", "2", "3"])
    with closing(reader(cluster, topic)) as broker:
        wait_until(lambda: broker._gather() or broker._unplaced, "a partition with no place")
        broker._consumer.commit(offsets=[TopicPartition(topic, 0, 2)], asynchronous=False)
        delivery = next_delivery(broker)
    assert delivery.messages and not delivery.losses


def test_records_that_one_delivery_holds_twice_count_once(client, mean, cluster, topic):
    """As when a partition is taken away and given back between two polls."""
    cluster.produce(topic, ["1", "2"])
    broker = reader(cluster, topic)
    next_delivery(broker)
    broker._records *= 2
    drain(client, broker, mean)
    assert count_and_mean(client, mean) == (2, 1.5)


def test_offsets_that_were_deleted_before_they_were_read_are_reported(client, mean, cluster, topic):
    cluster.produce(topic, ["1"] * 3)
    drain(client, reader(cluster, topic), mean)
    cluster.produce(topic, ["1" + " " * 900_000] * 8)
    (loss,) = drain(client, reader(cluster, topic), mean)[1:]
    counted = client.get(mean)["n"] - 3
    assert 0 < counted < 8
    assert loss == f"Lost: offsets 3 to {10 - counted} of partition 0 were deleted before they were read"
    assert loss.endswith(reasons(client, topic)[0])
    assert drain(client, reader(cluster, topic), mean)[1:] == []


def test_a_topic_that_is_made_again_is_a_new_source(client, mean, cluster, topic):
    cluster.produce(topic, ["1", "2"])
    drain(client, reader(cluster, topic), mean)
    running = reader(cluster, topic, "b")
    next_delivery(running)
    running.acknowledge()
    cluster.steer("topic_delete", topic)
    cluster.create(topic)
    cluster.produce(topic, ["3", "4", "5"])
    assert "made again" in "".join(drain(client, running, mean))
    assert count_and_mean(client, mean) == (5, 3)


@pytest.mark.parametrize("cluster", [False], indirect=True)
def test_offsets_that_a_later_leader_gives_out_again_are_new_records(client, mean, cluster, topic):
    """Where topics have no ids, a shorter topic of the same name looks like a log that was cut back."""
    cluster.produce(topic, ["1", "2", "3"])
    drain(client, reader(cluster, topic), mean)
    cluster.steer("topic_delete", topic)
    cluster.create(topic)
    for leader in BROKERS:
        cluster.steer("partition_set_leader", topic, 0, leader)
    cluster.produce(topic, ["4", "5"])
    drain(client, reader(cluster, topic), mean)
    assert count_and_mean(client, mean) == (5, 3)


def test_an_outage_and_a_change_of_leader_are_waited_out(client, mean, cluster, topic, sqlite_service):
    cluster.produce(topic, ["1"])
    with consuming(sqlite_service.url, cluster.url, topic, mean) as process:
        wait_until(lambda: client.get(mean)["n"], "the first row")
        for broker in BROKERS:
            cluster.steer("broker_set_down", broker)
        wait_for_line(process, "Waiting")
        for broker in BROKERS:
            cluster.steer("broker_set_up", broker)
            cluster.steer("partition_set_leader", topic, 0, broker)
        cluster.produce(topic, ["2"])
        wait_until(lambda: client.get(mean)["n"] == 2, "the second row")
        process.terminate()
        assert "2 rows counted" in process.stdout.read() and process.wait() == 0


def test_a_topic_that_is_missing_is_waited_for_and_one_that_is_forbidden_is_not(cluster, topic):
    with closing(reader(cluster, topic)) as broker:
        cluster.steer("topic_set_error", topic, consumer_module.KafkaError.UNKNOWN_TOPIC_OR_PART)
        with pytest.raises(BrokerDown, match="no such topic"):
            broker.receive()
        cluster.steer("topic_set_error", topic, consumer_module.KafkaError.TOPIC_AUTHORIZATION_FAILED)
        with pytest.raises(BrokerError, match="authorization"):
            broker.receive()


def test_tls_is_verified(monkeypatch):
    monkeypatch.setattr(consumer_module, "_SECONDS_TO_REPLY", 0.2)
    with (
        RedisServer(tls=True) as untrusted,
        closing(KafkaTopic(f"kafkas://ann:s3cret@{untrusted.address}", None, "a", "mapping", "a")) as broker,
        pytest.raises(BrokerError, match="certificate verify failed") as refusal,
    ):
        next_delivery(broker)
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("ending", "topic_name", "expected"),
    [("&enable.auto.commit=true", "a", "sets itself"), ("&no.such=1", "a", "no.such"), ("", "^a.*", "not a Kafka")],
)
def test_bad_arguments(cluster, ending, topic_name, expected):
    with pytest.raises(BrokerError, match=expected):
        KafkaTopic(cluster.url + ending, None, topic_name, "mapping", "a")
