"""An MQTT subscription at QoS 1, in a session that the broker keeps while the consumer is away."""

import re
import ssl
import threading
from collections import deque
from contextlib import suppress
from functools import lru_cache
from itertools import count
from time import monotonic, time
from typing import Any
from urllib.parse import unquote
from uuid import uuid4

from msgspec import Struct
from paho.mqtt import client as mqtt
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from bayesd.consumers.broker import BrokerDown, BrokerError, Delivery, Message
from bayesd.consumers.topics import TopicPattern

MAX_IN_FLIGHT = 30_000
"""Unacknowledged messages that the broker may send, and so the largest batch."""
MAX_WAITING_BYTES = 32 * 2**20
_BYTES_BESIDE_A_PAYLOAD = 500
_NEVER_EXPIRES = 0xFFFFFFFF
_WAIT_SECONDS = 1.0
_SECONDS_TO_CONFIRM = 10.0
_BRIEF_SECONDS = 5.0
_BRIEF_CONNECTIONS_TO_GIVE_UP = 3
_PASSING_REFUSALS = ("Server unavailable", "Server busy", "Quota exceeded", "Connection rate exceeded")
_URL = re.compile(
    r"mqtt(?P<tls>s)?://(?:(?P<login>[^/?#]*)@)?"
    r"(?P<address>(?:\[(?P<ipv6>[0-9a-fA-F:.]+)\]|(?P<host>[\w.-]+))(?::(?P<port>[1-9][0-9]{0,4}))?)/?"
)


class _Delivery(Struct, gc=False):
    message: Message
    packet_id: int
    """0 at QoS 0, which is not acknowledged."""
    connection: int
    is_committed: bool = False


class MqttSubscription:
    def __init__(self, url: str, password: str | None, topic: str, client_id: str, *, version_3: bool) -> None:
        parts = _URL.fullmatch(url)
        if not parts or int(parts["port"] or 0) > 65535:
            form = "mqtt://[user:password@]host[:port]"
            raise BrokerError(f"write the broker URL as {form}, with mqtts for TLS and the password percent-encoded")
        self._topic = TopicPattern(topic)
        self._levels_of = lru_cache(maxsize=100_000)(self._find_levels)
        self.level_names: tuple[str, ...] = self._topic.names
        self.description = f"the topic {self._topic.filter} at {url.partition(':')[0]}://{parts['address']}"
        self._address = parts["ipv6"] or parts["host"], int(parts["port"] or (8883 if parts["tls"] else 1883))
        # Numbering this run's messages makes its requests safe to repeat, however long the service is down.
        self._source, self._offsets = f"mqtt:{client_id[:100]}:{uuid4().hex[:12]}", count()

        self._changed = threading.Condition()
        self._waiting: deque[_Delivery] = deque()
        self._waiting_bytes = 0
        self._taken: list[_Delivery] = []
        self._unacknowledged: dict[int, _Delivery] = {}
        self._connection = 0
        self._trouble: BrokerDown | BrokerError | None = None
        self._losses: list[str] = []
        self._is_started = self._is_subscribed = self._is_closing = False
        self._subscribed_at, self._brief_connections = 0.0, 0
        self._confirmed = threading.Event()

        self._version_3 = version_3
        client = self._client = mqtt.Client(
            CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=False if version_3 else None,
            protocol=mqtt.MQTTv311 if version_3 else mqtt.MQTTv5,
            manual_ack=True,
        )
        user, _, given = (parts["login"] or "").partition(":")
        if user or given or password:
            client.username_pw_set(unquote(user), unquote(given) or password)
        if parts["tls"]:
            client.tls_set_context(ssl.create_default_context())
        client.reconnect_delay_set(1, 5)
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_subscribe, client.on_message = self._on_subscribe, self._on_message
        client.on_unsubscribe = lambda *_: self._confirmed.set()

    def _start(self) -> None:
        properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        properties.SessionExpiryInterval, properties.ReceiveMaximum = _NEVER_EXPIRES, MAX_IN_FLIGHT
        session: dict[str, Any] = {} if self._version_3 else {"clean_start": False, "properties": properties}
        try:
            self._client.connect(*self._address, **session)
        except ssl.SSLCertVerificationError as error:
            raise BrokerError(f"{self.description}: {error.verify_message}; SSL_CERT_FILE names your own CA") from None
        except OSError as error:
            raise BrokerDown(f"{self.description}: {error}") from None
        self._client.loop_start()
        self._is_started = True

    def receive(self) -> Delivery:
        if not self._is_started:
            self._start()
        with self._changed:
            self._changed.wait_for(lambda: self._is_subscribed or self._trouble, _SECONDS_TO_CONFIRM)
            if self._is_subscribed:
                self._changed.wait_for(lambda: self._waiting or self._trouble, _WAIT_SECONDS)
            if not self._waiting and not self._is_subscribed:
                raise self._trouble or BrokerDown(f"{self.description}: the broker does not answer")
            self._taken, losses = list(self._waiting), tuple(self._losses)
            self._waiting.clear()
            self._losses.clear()
            self._waiting_bytes = 0
            self._changed.notify_all()
        return Delivery(self._source, [delivery.message for delivery in self._taken], losses)

    def acknowledge(self) -> None:
        with self._changed:
            for delivery in self._taken:
                delivery.is_committed = True
                self._acknowledge(delivery)
            self._taken = []

    def _acknowledge(self, delivery: _Delivery) -> None:
        """One from an earlier connection waits until the broker has sent it again."""
        is_due = delivery.is_committed and delivery.connection == self._connection
        if is_due and self._unacknowledged.get(delivery.packet_id) is delivery:
            del self._unacknowledged[delivery.packet_id]
            self._client.ack(delivery.packet_id, 1)

    def close(self) -> None:
        with self._changed:
            self._is_closing = True
            self._changed.notify_all()
        if self._is_subscribed:
            # Once the broker answers this, it has read every acknowledgement before it.
            self._client.unsubscribe("bayesd/never-subscribed")
            self._confirmed.wait(_SECONDS_TO_CONFIRM)
        self._client.disconnect()
        self._client.loop_stop()

    # The rest runs in paho's thread.

    def _on_connect(self, client: mqtt.Client, _: Any, flags: mqtt.ConnectFlags, reason: ReasonCode, __: Any) -> None:
        if reason.is_failure:
            sort = BrokerDown if str(reason) in _PASSING_REFUSALS else BrokerError
            remedy = "; add --mqtt3 if it lacks MQTT 5" if "protocol" in str(reason).lower() else ""
            self._report(sort(f"{self.description}: the broker refuses the connection ({reason}){remedy}"))
            return
        with self._changed:
            if not flags.session_present:
                self._unacknowledged.clear()
                if self._subscribed_at:
                    self._losses.append("the broker forgot the session, and with it any messages that were waiting")
        client.subscribe(self._topic.filter, qos=1)

    def _on_subscribe(self, _: mqtt.Client, __: Any, ___: int, reasons: list[ReasonCode], ____: Any) -> None:
        if reasons[0].value != 1:
            self._report(BrokerError(f"{self.description}: QoS 1 is not granted ({reasons[0]})"))
            return
        with self._changed:
            self._is_subscribed, self._subscribed_at = True, monotonic()
            self._trouble = None
            self._changed.notify_all()

    def _on_disconnect(self, _: mqtt.Client, __: Any, ___: Any, reason: ReasonCode, ____: Any) -> None:
        with self._changed:
            self._connection += 1
        # Two consumers with one id push each other out in turn, and not every broker says why.
        is_brief = self._is_subscribed and monotonic() - self._subscribed_at < _BRIEF_SECONDS
        self._brief_connections = self._brief_connections + 1 if is_brief else 0
        if str(reason) == "Session taken over" or self._brief_connections >= _BRIEF_CONNECTIONS_TO_GIVE_UP:
            self._client.disconnect()
            cause = "the broker keeps closing the connection, as it does when another consumer has the same session"
            self._report(BrokerError(f"{self.description}: {cause}"))
            return
        self._report(BrokerDown(f"{self.description}: the connection is lost"))

    def _report(self, trouble: BrokerDown | BrokerError) -> None:
        with self._changed:
            self._is_subscribed = False
            if not isinstance(self._trouble, BrokerError):
                self._trouble = trouble
            self._changed.notify_all()

    def _on_message(self, client: mqtt.Client, _: Any, packet: mqtt.MQTTMessage) -> None:
        packet_id = packet.mid if packet.qos else 0
        # The flag marks a topic's stored last message, which comes again with each subscription. Live ones lack it.
        if packet.retain:
            client.ack(packet_id, packet.qos)
            return
        topic = "(not UTF-8)"
        with suppress(UnicodeDecodeError):
            topic = packet.topic
        levels = self._levels_of(topic)
        with self._changed:
            held = self._unacknowledged.get(packet_id)
            if packet.dup and held and (held.message.origin, held.message.content) == (topic, packet.payload):
                held.connection = self._connection
                self._acknowledge(held)
                return
            # Nothing else bounds messages at QoS 0. While this waits, they pile up at the broker.
            while self._waiting_bytes > MAX_WAITING_BYTES and not self._is_closing:
                self._changed.wait()
            if self._is_closing:
                return
            fault = None if levels else "the session has an older subscription to this topic: use a new --client-id"
            message = Message(topic, bytes(packet.payload), time(), next(self._offsets), levels or {}, fault)
            delivery = _Delivery(message, packet_id, self._connection)
            if packet_id:
                self._unacknowledged[packet_id] = delivery
            self._waiting.append(delivery)
            self._waiting_bytes += len(packet.payload) + _BYTES_BESIDE_A_PAYLOAD
            if len(self._waiting) == 1:
                self._changed.notify_all()

    def _find_levels(self, topic: str) -> dict[str, str] | None:
        return self._topic.levels_of(topic) if mqtt.topic_matches_sub(self._topic.matched, topic) else None
