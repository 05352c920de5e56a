"""librdkafka's built-in cluster, which speaks Kafka's protocol on loopback ports from within this process."""

import ctypes

import confluent_kafka as kafka

from tests.servers.server import Disposable

# Python has no calls for steering the cluster, so those of the C library are used.
_library = ctypes.CDLL(kafka.cimpl.__file__)
for _name in ("conf_new", "new", "mock_cluster_new"):
    getattr(_library, f"rd_kafka_{_name}").restype = ctypes.c_void_p
_library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
BROKERS = (1, 2, 3)


class Kafka(Disposable):
    """Each partition keeps its last 5 MB. The cluster describes topics only `with_controller`."""

    def __init__(self, *, with_controller: bool = True) -> None:
        super().__init__()
        self._with_controller = with_controller

    def _set_up(self) -> None:
        settings = ctypes.c_void_p(_library.rd_kafka_conf_new())
        _library.rd_kafka_conf_set(settings, b"log_level", b"0", None, 0)
        owner = ctypes.c_void_p(_library.rd_kafka_new(0, settings, None, 0))
        self._cleanup.callback(_library.rd_kafka_destroy, owner)
        self._cluster = ctypes.c_void_p(_library.rd_kafka_mock_cluster_new(owner, len(BROKERS)))
        self._cleanup.callback(self.steer, "cluster_destroy")
        self.steer("group_initial_rebalance_delay_ms", 0)
        if self._with_controller:
            self.steer("set_controller_id", BROKERS[0])
        self.addresses = self.steer("cluster_bootstraps").decode()
        self.url = f"kafka://{self.addresses}?session.timeout.ms=2000&heartbeat.interval.ms=200&fetch.wait.max.ms=50"

    def steer(self, call: str, *arguments: object):
        """Calls `rd_kafka_mock_CALL` of rdkafka_mock.h."""
        encoded = [each.encode() if isinstance(each, str) else each for each in arguments]
        return getattr(_library, f"rd_kafka_mock_{call}")(self._cluster, *encoded)

    def create(self, topic: str, partitions: int = 1) -> None:
        assert self.steer("topic_create", topic, partitions, len(BROKERS)) == 0

    def produce(self, topic: str, records) -> None:
        """Each record is a value, or a dict of `Producer.produce`'s arguments."""
        producer = kafka.Producer({"bootstrap.servers": self.addresses, "log_level": 0, "batch.num.messages": 100})
        for record in records:
            producer.produce(topic, **(record if isinstance(record, dict) else {"value": record}))
        assert producer.flush(60) == 0
