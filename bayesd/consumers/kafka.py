"""A Kafka topic, counted exactly once.

Each partition is a source, whose offsets every estimator commits together with its rows. The consumer group shares the
partitions out and keeps a place to start from, which is never ahead of what is counted. So whatever a crash or a
rebalance delivers again is skipped.
"""

import logging
import re
from contextlib import suppress
from time import time
from typing import Any
from urllib.parse import parse_qsl, unquote

import confluent_kafka as kafka
from confluent_kafka import KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient

from bayesd.consumers.broker import BrokerDown, BrokerError, Delivery, Message

MAX_BATCH_RECORDS = 50_000
_BATCH_BYTES = 8 * 2**20
_WAIT_SECONDS, _SECONDS_TO_REPLY = 1.0, 5.0
_EPOCH_BITS, _OFFSET_BITS = 18, 44
_HOST = r"(?:\[[0-9a-fA-F:.]+\]|[\w.-]+)(?::[0-9]{1,5})?"
_URL = re.compile(
    rf"kafka(?P<tls>s)?://(?:(?P<login>[^/?#]*)@)?(?P<hosts>{_HOST}(?:,{_HOST})*)/?(?:\?(?P<query>[^#]*))?"
)
# A killed consumer's partitions wait for its session to end, which by Kafka's default takes 45 s.
_DEFAULTS = {"session.timeout.ms": 10_000}
_FIXED = {
    "enable.auto.commit": False,
    # Any other choice would pass over lost records in silence.
    "auto.offset.reset": "error",
    "enable.partition.eof": True,
}
_REFUSALS = (
    *(KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED, KafkaError.TOPIC_EXCEPTION),
    *(KafkaError.INVALID_GROUP_ID, KafkaError.INVALID_SESSION_TIMEOUT, KafkaError.INCONSISTENT_GROUP_PROTOCOL),
)
# librdkafka reports a connection that breaks during a login under the same code as a wrong password.
_REFUSED_LOGIN = re.compile("certificate verify failed|SASL authentication error|Unsupported SASL mechanism")
# A Schema Registry puts a zero and a 4-byte id before each value.
_REGISTRY_START, _REGISTRY_BYTES = b"\0\0", 5


class KafkaTopic:
    level_names: tuple[str, ...] = ("key",)

    def __init__(self, url: str, password: str | None, topic: str, mapping: str, group: str) -> None:
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", topic):
            raise BrokerError(f"{topic!r} is not a Kafka topic: a name has only letters, digits, dots, _ and -")
        public_url, settings = _read_url(url, password)
        self.description = f"the topic {topic} at {public_url}"
        self._topic, self._mapping = topic, mapping
        self._topic_id: str | None = None
        self._records: list[kafka.Message] = []
        self._behind: set[int] | None = None
        """The assigned partitions that are not read to their end, or None while the group shares them out."""
        self._next: dict[int, int] = {}
        """The offset expected next of each partition, where that is not simply the group's place."""
        self._unplaced: dict[int, bool] = {}
        """The partitions that stand still until they are given a place to start from, and whether they had one."""
        self._rewound: set[int] | None = None
        """Once the topic has been made again, the partitions that have gone back to their start."""
        self._losses: list[str] = []
        self._refusal: BrokerError | None = None
        self._last_error = ""

        silent = logging.Logger(__name__, logging.CRITICAL + 1)
        settings |= {"error_cb": self._on_error, "logger": silent, "allow.auto.create.topics": False}
        self._settings = _DEFAULTS | settings | _FIXED | {"group.id": group, "on_commit": self._on_commit}
        try:
            self._admin = AdminClient(settings)
            self._consumer = self._subscribe()
        except KafkaException as error:
            raise BrokerError(f"the broker URL has a bad option: {error.args[0].str()}") from None

    def receive(self) -> Delivery:
        self._admin.poll(0)
        try:
            self._place()
            if not self._records:
                self._gather()
            # Only now is it sure which topic of this name the records came from.
            self._follow_topic()
        except KafkaException as error:
            self._on_error(error.args[0])
            raise self._refusal or BrokerDown(f"{self.description}: {self._cause(error.args[0])}") from None
        if self._refusal:
            raise self._refusal
        now, losses, self._losses, self._last_error = time(), tuple(self._losses), [], ""
        # A record with no value is a tombstone, and no observation.
        messages = [self._message(record, value, now) for record in self._records if (value := record.value())]
        return Delivery(messages, losses, is_behind=bool(self._records) or self._behind != set())

    def acknowledge(self) -> None:
        """Moves the group's place. If that fails, as it may in a rebalance, the records only come again."""
        last = {record.partition(): record for record in self._records}
        self._records = []
        for record in last.values():
            with suppress(KafkaException):
                self._consumer.commit(message=record, asynchronous=True)

    def close(self) -> None:
        self._consumer.close()

    def _subscribe(self) -> kafka.Consumer:
        consumer = kafka.Consumer(self._settings)
        consumer.subscribe([self._topic], on_assign=self._on_assign, on_revoke=self._on_revoke)
        return consumer

    def _gather(self) -> None:
        seconds, size = _WAIT_SECONDS, 0
        while len(self._records) < MAX_BATCH_RECORDS and size < _BATCH_BYTES:
            if (record := self._consumer.poll(seconds)) is None:
                return
            seconds, partition, error = 0.0, record.partition() or 0, record.error()
            behind = set() if self._behind is None else self._behind
            if error is None:
                self._records.append(record)
                self._next[partition] = (record.offset() or 0) + 1
                size += len(record)
                behind.add(partition)
            elif error.code() == KafkaError._PARTITION_EOF:
                behind.discard(partition)
            elif error.code() in (KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION):
                self._unplaced[partition] = error.code() == KafkaError._LOG_TRUNCATION or record.offset() is not None
                behind.add(partition)
            else:
                self._on_error(error)

    def _place(self) -> None:
        """Starts at its oldest record each partition that has no valid place, and reports what was lost."""
        unplaced = [TopicPartition(self._topic, partition) for partition in sorted(self._unplaced)]
        if not unplaced:
            return
        for committed in self._consumer.committed(unplaced, _SECONDS_TO_REPLY):
            partition = committed.partition
            oldest, _ = self._consumer.get_watermark_offsets(committed, _SECONDS_TO_REPLY)
            expected, self._next[partition] = self._next.get(partition, committed.offset), oldest
            if not self._unplaced[partition]:
                # Any place that it has now is one that another member of the group has committed since.
                continue
            if 0 <= expected < oldest:
                span = f"offsets {expected:,} to {oldest - 1:,} of partition {partition}"
                self._losses.append(f"{span} were deleted before they were read")
            elif expected > oldest:
                self._losses.append(f"partition {partition} was cut back, and unread records may have gone with it")
        # A partition that stands still cannot seek.
        self._assign(self._consumer.assignment())
        self._unplaced.clear()

    def _assign(self, partitions: list[TopicPartition]) -> None:
        offsets = {each.partition: self._next.get(each.partition, kafka.OFFSET_STORED) for each in partitions}
        self._consumer.assign([TopicPartition(self._topic, *each) for each in offsets.items()])

    def _follow_topic(self) -> None:
        """Starts afresh if the topic was deleted and made again, since its offsets then repeat."""
        known, self._topic_id = self._topic_id, self._ask_topic_id()
        if known not in (None, self._topic_id):
            self._losses.append("the topic was deleted and made again; records that were not yet read went with it")
            self._consumer.close()
            self._records, self._rewound, self._consumer = [], set(), self._subscribe()

    def _ask_topic_id(self) -> str:
        cluster = self._admin.list_topics(self._topic, _SECONDS_TO_REPLY)
        if error := cluster.topics[self._topic].error:
            raise KafkaException(error)
        # Topics are described through the controller. -1 is one that is being elected.
        if cluster.controller_id not in (-1, *cluster.brokers):
            return str(cluster.cluster_id)
        asked = self._admin.describe_topics(kafka.TopicCollection([self._topic]), request_timeout=_SECONDS_TO_REPLY)
        topic_id = asked[self._topic].result().topic_id
        # Before Kafka 2.8 it is zero.
        return str(topic_id if topic_id.get_most_significant_bits() else cluster.cluster_id)

    def _message(self, record: kafka.Message, value: bytes, now: float) -> Message:
        # A log that is cut back gives its offsets out again, but under a later leader.
        high_epoch, epoch = divmod(max(record.leader_epoch() or 0, 0), 1 << _EPOCH_BITS)
        high_offset, offset = divmod(record.offset() or 0, 1 << _OFFSET_BITS)
        era = f":{high_epoch}-{high_offset}" if high_epoch or high_offset else ""
        seconds = record.timestamp()[1] / 1000
        message = Message(
            f"partition {record.partition()}, offset {record.offset()}",
            value,
            seconds if 0 < seconds < now else now,
            f"kafka:{self._topic[:100]}:{self._topic_id}:{record.partition()}{era}#{self._mapping}",
            epoch << _OFFSET_BITS | offset,
            {"key": (record.key() or b"").decode(errors="backslashreplace")},
        )
        if value.startswith(_REGISTRY_START):
            message.content = value[_REGISTRY_BYTES:]
            if not message.content.startswith((b"{", b"[")):
                message.fault = "it is binary, as Avro and Protobuf are; send JSON, CSV or the value as text"
        return message

    def _cause(self, error: KafkaError) -> str:
        if error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
            return "there is no such topic"
        return self._last_error or error.str()

    # The rest is called from within `poll`.

    def _on_assign(self, _: kafka.Consumer, partitions: list[TopicPartition]) -> None:
        self._behind = {each.partition for each in partitions}
        if self._rewound is not None:
            # The group's places may be those of the topic that was deleted.
            self._next = dict.fromkeys(self._behind - self._rewound, kafka.OFFSET_BEGINNING)
            self._rewound |= self._behind
            self._assign(partitions)

    def _on_revoke(self, _: kafka.Consumer, __: list[TopicPartition]) -> None:
        self._behind, self._next, self._unplaced = None, {}, {}

    def _on_commit(self, error: KafkaError | None, _: list[TopicPartition]) -> None:
        if error:
            self._on_error(error)

    def _on_error(self, error: KafkaError) -> None:
        if error.fatal() or error.code() in _REFUSALS or _REFUSED_LOGIN.search(error.str()):
            self._refusal = BrokerError(f"{self.description} cannot be read: {error.str()}")
        elif error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._last_error = error.str()


def _read_url(url: str, password: str | None) -> tuple[str, dict[str, Any]]:
    """The URL without its secrets, and the settings for librdkafka."""
    parts = _URL.fullmatch(url)
    if not parts:
        form = "kafka://[user:password@]host[:port][,host[:port]...]"
        raise BrokerError(f"write the broker URL as {form}, with kafkas for TLS and the password percent-encoded")
    options = dict(parse_qsl(parts["query"] or ""))
    # Rebalances are followed as wholes, which only the classic, eager protocols give.
    if fixed := options.keys() & {*_FIXED, "group.id", "group.protocol", "partition.assignment.strategy"}:
        raise BrokerError(f"the broker URL cannot set {min(fixed)}, which the consumer sets itself")
    user, _, given = (parts["login"] or "").partition(":")
    protocol = ("sasl_" if user else "") + ("ssl" if parts["tls"] else "plaintext")
    settings = {"bootstrap.servers": parts["hosts"], "security.protocol": protocol, "client.id": "bayesd"}
    if user:
        settings |= {"sasl.mechanism": "PLAIN", "sasl.username": unquote(user)}
        settings["sasl.password"] = unquote(given) or password or ""
    return f"{url.partition(':')[0]}://{parts['hosts']}", settings | options
