from collections import defaultdict
from contextlib import closing
from itertools import count, cycle
from random import Random

import pytest
from paho.mqtt import publish

from bayesd.consumers import mqtt, mqtt_journal
from bayesd.consumers.broker import BrokerDown, BrokerError
from bayesd.consumers.mqtt import MqttSubscription
from bayesd.consumers.mqtt_journal import Journal
from bayesd.consumers.topics import TopicPattern
from tests.client.fixtures import count_and_mean
from tests.consumers.running import consuming, drain, reasons, wait_for_line
from tests.servers import RedisServer, mosquitto, wait_until
from tests.servers.server import HOST
from tests.support import fresh

needs_mosquitto = pytest.mark.skipif(mosquitto.BINARY is None, reason="mosquitto is not installed")


@pytest.fixture
def broker():
    if mosquitto.BINARY is None:
        pytest.skip("mosquitto is not installed")
    with mosquitto.Mosquitto() as broker:
        yield broker


def send(broker, messages, *, qos=1, retain=False):
    publish.multiple([(topic, payload, qos, retain) for topic, payload in messages], HOST, broker.port)


def subscription(broker, topic, version_3=False):
    return MqttSubscription(broker.url, None, topic, "tester", version_3=version_3)


def receive(subscribed, wanted):
    messages = []

    def has_all():
        try:
            messages.extend(subscribed.receive().messages)
        except BrokerDown:
            return False
        subscribed.acknowledge()
        return len(messages) >= wanted

    wait_until(has_all, "the messages")
    return [message.content for message in messages]


@pytest.mark.parametrize("version_3", [False, True])
def test_levels_build_names_and_retained_messages_do_not_count_again(client, prefix, broker, version_3):
    def consume():
        return drain(client, subscription(broker, "home/{room}/+/#", version_3), prefix + ".{room}.{topic}")

    send(broker, [("home/hall/t", "99")], retain=True)
    consume()
    send(broker, [("home/hall/t", "1"), ("home/hall/t", '{"value": 2}')], retain=True)
    send(broker, [("home/hall/t", "value\n3\n4"), ("elsewhere/hall/t", "99")])
    consume()
    consume()
    (summary,) = client.estimators(f"{prefix}.*")
    assert (summary["name"], summary["tags"]) == (
        f"{prefix}.hall.home~2Fhall~2Ft",
        {"room": "hall", "topic": "home/hall/t"},
    )
    assert count_and_mean(client, summary["name"]) == (4, 2.5)


def test_names_from_the_topic_and_the_payload_and_bad_messages(client, prefix, broker):
    root = fresh()

    def consume():
        return drain(client, subscription(broker, root + "/{site}"), prefix + ".{site}.{m.id}", value="m.t")

    consume()
    payloads = [b"\xff", "", "{broken", '{"m": {"t": 1}}', '{"m": {"id": 7, "t": 21.5}}']
    send(broker, [(f"{root}/a", payload) for payload in payloads])
    consume()
    assert count_and_mean(client, f"{prefix}.a.7") == (1, 21.5)
    assert consume()[1:] == [] and len(reasons(client, root)) == 4


def test_bare_labels_and_decimal_commas(client, mean, broker):
    labels = client.create(fresh(), "categorical")["name"]
    drain(client, subscription(broker, "a"), labels)
    send(broker, [("a", payload) for payload in ("ON", '"ON"', "007\n")])
    drain(client, subscription(broker, "a"), labels)
    assert client.get(labels)["posterior"]["alpha"] == {"ON": 2, "007": 1}
    send(broker, [("a", "21,5")])
    drain(client, subscription(broker, "a"), mean, decimal="comma")
    assert count_and_mean(client, mean) == (1, 21.5)


def test_what_the_broker_sends_again_after_its_restart_is_not_taken_twice(broker):
    with closing(subscription(broker, "a")) as subscribed:
        subscribed.receive()
        send(broker, [("a", "1")])
        wait_until(lambda: subscribed.receive().messages, "the first message")
        broker.stop()
        wait_until(lambda: subscribed._connection, "the connection to drop")
        subscribed.acknowledge()
        broker.start()
        send(broker, [("a", "2")])
        assert receive(subscribed, 1) == [b"2"]
    with closing(subscription(broker, "a")) as subscribed:
        assert subscribed.receive().messages == []


def test_a_broker_that_forgets_the_session_is_reported(broker):
    with closing(subscription(broker, "a")) as subscribed:
        subscribed.receive()
        broker.kill()
        broker.start()
        wait_until(lambda: subscribed._connection and subscribed._is_subscribed, "a new subscription")
        assert "forgot the session" in subscribed.receive().losses[0]


def test_messages_at_qos_0_wait_in_bounded_memory(broker, monkeypatch):
    monkeypatch.setattr(mqtt, "MAX_WAITING_BYTES", 5000)
    with closing(subscription(broker, "a")) as subscribed:
        subscribed.receive()
        send(broker, [("a", str(index)) for index in range(100)], qos=0)
        first = subscribed.receive().messages
        assert len(first) <= 11
        assert len(first) + len(receive(subscribed, 100 - len(first))) == 100


@pytest.mark.parametrize("flags", [(), ("--mqtt3",)])
def test_kills_leave_the_exact_count_of_messages_that_are_all_alike(client, prefix, broker, relay, flags):
    arguments = broker.url, "s/{sensor}", prefix + ".{sensor}", *flags
    for _ in range(2):
        # Between the service's commit and its reply.
        relay.faults = ["lose", None, "hold"]
        relay.holding.clear()
        with consuming(relay.url, *arguments) as process:
            wait_for_line(process, "Consuming")
            for _ in range(2):
                send(broker, [(f"s/{row % 5}", "1") for row in range(250)])
                wait_until(lambda: len(relay.faults) < 2, "a request")
            assert relay.holding.wait(60)
    with consuming(relay.url, *arguments, "--drain") as process:
        assert "skipped as already counted" in process.stdout.read() and process.wait() == 0
    assert [client.get(f"{prefix}.{each}")["n"] for each in range(5)] == [200] * 5


def test_acknowledgements_that_the_connection_lost_count_nothing_twice(broker, monkeypatch):
    with closing(subscription(broker, "a")) as subscribed:
        subscribed.receive()
        with monkeypatch.context() as losing:
            losing.setattr(subscribed._client, "ack", lambda *_: None)
            send(broker, [("a", "1")] * 3)
            receive(subscribed, 3)
        broker.stop()
        broker.start()
        send(broker, [("a", "2")])
        assert receive(subscribed, 1) == [b"2"]


@pytest.mark.parametrize("ids_in_turn", [True, False], ids=["ids in turn", "lowest free id"])
def test_the_journal_tells_repeats_from_new_messages_under_used_packet_ids(ids_in_turn, monkeypatch):
    """A simulated session of equal messages, with crashes before and after a batch is noted."""
    monkeypatch.setattr(mqtt_journal, "MAX_IN_FLIGHT", 8)
    random, ids, numbers = Random(0), cycle(range(1, 20)), count()
    in_flight, places = {}, defaultdict(set)
    for _ in range(60):
        journal = Journal("broker", "tester")
        journal.connected(has_session=True)
        arrived = [journal.enter(each, "a", b"1", may_repeat=True)[0] for each in in_flight]
        for _ in range(random.randrange(1, 4)):
            while len(in_flight) < 8:
                packet_id = next(ids) if ids_in_turn else min(set(range(1, 20)) - in_flight.keys())
                in_flight[packet_id] = next(numbers)
                arrived.append(journal.enter(packet_id, "a", b"1", may_repeat=False)[0])
            journal.save(batch := arrived[:4])
            for entry in batch:
                places[in_flight[entry.packet_id]].add((entry.source, entry.position))
            for _ in range(random.randrange(4)):
                del in_flight[arrived.pop(0).packet_id]
    assert len(places) > 100
    assert all(len(each) == 1 for each in places.values())
    assert len(set().union(*places.values())) == len(places)


def test_retained_messages_are_acknowledged_in_their_order(broker, monkeypatch):
    send(broker, [("a/kept", "9")], retain=True)
    with closing(subscription(broker, "a/+")) as subscribed:
        subscribed.receive()
    send(broker, [("a/live", "1")] * 3)
    with closing(subscription(broker, "a/+")) as subscribed:
        acknowledged = []
        monkeypatch.setattr(subscribed._client, "ack", lambda packet_id, _: acknowledged.append(packet_id))
        wait_until(lambda: (subscribed.receive() and subscribed.acknowledge()) or len(acknowledged) >= 4, "all of them")
    assert acknowledged == sorted(acknowledged)


def test_a_session_that_was_lost_between_runs_is_reported(client, mean, broker):
    assert drain(client, subscription(broker, "a"), mean)[1:] == []
    broker.kill()
    broker.start()
    assert drain(client, subscription(broker, "a"), mean)[1].startswith("Lost: the broker forgot the session")
    assert (client.rejects(1)[0]["name"], drain(client, subscription(broker, "a"), mean)[1:]) == (mean, [])


def test_a_shortened_expiry_is_reported(client, mean, broker):
    """Mosquitto grants any, so its answer is changed on arrival."""
    subscribed = subscription(broker, "a")

    def shortened(*arguments):
        arguments[-1].SessionExpiryInterval = 3600
        subscribed._on_connect(*arguments)

    subscribed._client.on_connect = shortened
    assert drain(client, subscribed, mean)[1].startswith("Warning: the broker keeps the session for 3,600 s")


def test_a_journal_that_is_missing_or_cannot_be_kept_is_reported(client, mean, broker, tmp_path, monkeypatch):
    with closing(subscription(broker, "a")) as subscribed:
        subscribed.receive()
        send(broker, [("a", "1")])
        wait_until(lambda: subscribed.receive().messages, "the message")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another host"))
    assert "may count twice" in "".join(drain(client, subscription(broker, "a"), mean))
    assert client.get(mean)["n"] == 1
    monkeypatch.setenv("XDG_STATE_HOME", str(broker.folder / "log"))
    with pytest.raises(BrokerError, match="XDG_STATE_HOME"):
        subscription(broker, "a")


def test_rejects_name_their_estimator(client, prefix, broker):
    root = fresh()
    drain(client, subscription(broker, root + "/{site}"), prefix + ".{site}")
    send(broker, [(f"{root}/a?b", "{broken"), (f"{root}/c", "warm")])
    drain(client, subscription(broker, root + "/{site}"), prefix + ".{site}")
    assert {each["name"] for each in client.rejects(2)} == {f"{prefix}.a~3Fb", f"{prefix}.c"}
    send(broker, [(f"{root}/d", '[{"id": "e/f", "value": 1, "time": "never"}, {"id": "g", "value": 1}]')])
    send(broker, [(f"{root}/d", "{broken")])
    drain(client, subscription(broker, root + "/{site}"), prefix + ".{site}.{id}")
    assert [each["name"] for each in client.rejects(2)] == [None, f"{prefix}.d.e~2Ff"]


def test_a_second_consumer_does_not_fight_for_the_session(broker):
    with closing(subscription(broker, "a")) as first, closing(subscription(broker, "a")) as second:
        first.receive()

        def poll():
            for each in (second, first):
                try:
                    each.receive()
                except BrokerDown:
                    continue

        with pytest.raises(BrokerError, match="another consumer"):
            wait_until(poll, "one of them to give up")


@needs_mosquitto
def test_passwords(sqlite_service, mean):
    with mosquitto.Mosquitto(login=("ann", "s3cret/")) as broker:
        for login, password, code in [
            ("ann", "s3cret/", 0),
            ("ann:s3cret%2F", "", 0),
            ("ann:s3cret", "", 1),
            ("ann:s3cret/", "", 1),
        ]:
            url = broker.url.replace("//", f"//{login}@")
            with consuming(sqlite_service.url, url, "a", mean, "--drain", broker_password=password) as process:
                said = process.stdout.read()
                assert process.wait() == code and "s3cret" not in said and "Traceback" not in said


@needs_mosquitto
def test_tls_is_verified(sqlite_service, mean, monkeypatch):
    with (
        RedisServer(tls=True) as certified,
        mosquitto.Mosquitto(certfile=certified.certificate, keyfile=certified.folder / "key.pem") as broker,
    ):
        broker.url = broker.url.replace("mqtt", "mqtts")
        with consuming(sqlite_service.url, broker.url, "a", mean, "--drain") as untrusting:
            assert "SSL_CERT_FILE" in wait_for_line(untrusting, "Error")
        monkeypatch.setenv("SSL_CERT_FILE", str(certified.certificate))
        with closing(subscription(broker, "a")) as trusting:
            assert trusting.receive().messages == []


@pytest.mark.parametrize("text", ["", "a/#/b", "a+", "a/x{b}", "{a}/{a}", "a/{}"])
def test_bad_topic_filters(text):
    with pytest.raises(BrokerError):
        TopicPattern(text)


def test_levels_of_a_shared_subscription():
    assert TopicPattern("$share/group/a/{b}").levels_of("a/1") == {"topic": "a/1", "b": "1"}
