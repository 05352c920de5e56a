"""An MQTT subscription at QoS 1, in a session that the broker keeps while the consumer is away."""

import re
import ssl
import threading
from collections import deque
from contextlib import suppress
from functools import lru_cache
from time import monotonic, time
from typing import Any
from urllib.parse import unquote

from msgspec import Struct
from paho.mqtt import client as mqtt
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from bayesd.consumers.broker import BrokerDown, BrokerError, Delivery, Message
from bayesd.consumers.mqtt_journal import MAX_IN_FLIGHT, Entry, Journal
from bayesd.consumers.topics import TopicPattern

# The journal must cover a batch, and the one before it, whose acknowledgements may not have left yet.
_MAX_BATCH = MAX_IN_FLIGHT // 2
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


class _Packet(Struct, gc=False):
    """A publication that waits to be acknowledged, in the order of arrival as MQTT demands."""

    entry: Entry
    connection: int
    size: int
    message: Message | None
    """None if there is nothing to count."""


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
        self._journal = Journal(parts["address"], client_id)

        self._changed = threading.Condition()
        self._waiting: deque[_Packet] = deque()
        self._waiting_bytes = 0
        self._taken: list[_Packet] = []
        self._connection = 0
        self._trouble: BrokerDown | BrokerError | None = None
        self._losses: list[str] = []
        self._warnings: list[str] = []
        self._warned: set[str] = set()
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
            self._taken = [self._waiting.popleft() for _ in range(min(len(self._waiting), _MAX_BATCH))]
            self._waiting_bytes -= sum(packet.size for packet in self._taken)
            losses, warnings, self._losses, self._warnings = tuple(self._losses), tuple(self._warnings), [], []
            self._changed.notify_all()
        self._journal.save([packet.entry for packet in self._taken])
        messages = [packet.message for packet in self._taken if packet.message]
        return Delivery(messages, losses, warnings, is_behind=bool(self._taken))

    def acknowledge(self) -> None:
        with self._changed:
            for packet in self._taken:
                # One from an earlier connection is acknowledged when the broker has sent it again.
                if packet.entry.packet_id and packet.connection == self._connection:
                    self._client.ack(packet.entry.packet_id, 1)
            self._taken = []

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

    def _on_connect(
        self, client: mqtt.Client, _: Any, flags: mqtt.ConnectFlags, reason: ReasonCode, granted: Properties | None
    ) -> None:
        if reason.is_failure:
            sort = BrokerDown if str(reason) in _PASSING_REFUSALS else BrokerError
            remedy = "; add --mqtt3 if it lacks MQTT 5" if "protocol" in str(reason).lower() else ""
            self._report(sort(f"{self.description}: the broker refuses the connection ({reason}){remedy}"))
            return
        with self._changed:
            self._journal.connected(has_session=flags.session_present)
            if not flags.session_present and (self._journal.knows_session or self._subscribed_at):
                self._losses.append("the broker forgot the session, and with it any messages that were waiting")
            if (seconds := getattr(granted, "SessionExpiryInterval", _NEVER_EXPIRES)) != _NEVER_EXPIRES:
                self._warn(f"the broker keeps the session for {seconds:,} s: a longer absence loses messages")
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

    def _warn(self, warning: str) -> None:
        if warning not in self._warned:
            self._warned.add(warning)
            self._warnings.append(warning)

    def _report(self, trouble: BrokerDown | BrokerError) -> None:
        with self._changed:
            self._is_subscribed = False
            if not isinstance(self._trouble, BrokerError):
                self._trouble = trouble
            self._changed.notify_all()

    def _on_message(self, _: mqtt.Client, __: Any, publication: mqtt.MQTTMessage) -> None:
        topic, payload, may_repeat = "(not UTF-8)", bytes(publication.payload), bool(publication.dup)
        with suppress(UnicodeDecodeError):
            topic = publication.topic
        levels = self._levels_of(topic)
        with self._changed:
            # Nothing else bounds messages at QoS 0. While this waits, they pile up at the broker.
            while self._waiting_bytes > MAX_WAITING_BYTES and not self._is_closing:
                self._changed.wait()
            if self._is_closing:
                return
            if may_repeat and not (self._journal.knows_session or self._connection):
                self._warn("the session's journal is not here: repeated messages with no event_id may count twice")
            packet_id = publication.mid if publication.qos else 0
            entry, is_first = self._journal.enter(packet_id, topic, payload, may_repeat=may_repeat)
            packet = _Packet(entry, self._connection, len(payload) + _BYTES_BESIDE_A_PAYLOAD, None)
            # `retain` marks a topic's stored last message, which comes again with each subscription.
            if is_first and not publication.retain:
                fault = None if levels else "the session has an older subscription to this topic: use a new --client-id"
                packet.message = Message(topic, payload, time(), entry.source, entry.position, levels or {}, fault)
            self._waiting.append(packet)
            self._waiting_bytes += packet.size
            if len(self._waiting) == 1:
                self._changed.notify_all()

    def _find_levels(self, topic: str) -> dict[str, str] | None:
        return self._topic.levels_of(topic) if mqtt.topic_matches_sub(self._topic.matched, topic) else None
