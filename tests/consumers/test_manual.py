import shlex
import sys

import pytest
from paho.mqtt import publish

from bayesd import Client
from tests.docs.test_examples import blocks, run
from tests.servers import Bayesd, RedisServer, mosquitto
from tests.servers.kafka import Kafka
from tests.servers.server import HOST


@pytest.mark.skipif(mosquitto.BINARY is None, reason="mosquitto is not installed")
def test_the_examples_count_what_is_published():
    counters, create, from_redis, from_kafka, from_mqtt = "".join(blocks("docs/pipelines.md", "sh")).splitlines()
    with (
        Bayesd() as service,
        RedisServer() as redis,
        Kafka() as kafka,
        mosquitto.Mosquitto() as broker,
        Client(service.url) as client,
    ):

        def command(line):
            line = line.replace("redis://localhost", redis.url).replace("mqtt://localhost", broker.url)
            line = line.replace("localhost:9092", kafka.addresses)
            run([sys.executable, "-m", *shlex.split(line)], service)

        command(counters)
        command(create)
        command(f"{from_mqtt} --drain")
        redis.client.xadd("readings", {"sensor": "oven", "temp": 180})
        publish.single("home/hall/temp", "21.5", qos=1, hostname=HOST, port=broker.port)
        kafka.produce("readings", [{"key": "attic", "value": '{"temp": 14}'}])
        command(f"{from_redis} --drain")
        command(f"{from_kafka} --drain")
        command(f"{from_mqtt} --drain")
        assert {each["name"]: each["last"]["value"] for each in client.estimators()} == {
            "temp.attic": 14,
            "temp.hall": 21.5,
            "temp.oven": 180,
        }
