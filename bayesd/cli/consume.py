"""`bayesd consume`."""

import os
import signal
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

import click

from bayesd.cli.calling import Failure, in_flags, with_client
from bayesd.cli.parameters import dedupe_option
from bayesd.cli.reading import account, reader_options, target_of
from bayesd.cli.text import say

if TYPE_CHECKING:
    from app.ingest import Format
    from bayesd.client import Client
    from bayesd.consumers.broker import Broker

_LATER_OPTIONS = ("features", "unit", "sheet", "melt", "dedupe")
"""Those that 0.1.0 lacked. Unless they are given, a consumer keeps the group that it had then."""


@contextmanager
def _extra(broker: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError:
        raise Failure(f"{broker} needs an extra: pip install 'bayesd[{broker.lower()}]'") from None


def _refuse_flags(broker: str, **flags: object) -> None:
    if given := [name for name, flag in flags.items() if flag]:
        raise click.UsageError(f"--{given[0].replace('_', '-')} is not for {broker}")


@click.command(short_help="Count the messages of a Redis stream, or of a Kafka or MQTT topic.")
@click.argument("broker_url", metavar="BROKER")
@click.argument("channel", metavar="STREAM|TOPIC")
@click.argument("name")
@reader_options
@dedupe_option
@click.option(
    "--payload", metavar="FIELD", help="Redis: the field that holds JSON or CSV.  [default: fields are a row]"
)
@click.option("--client-id", metavar="ID", help="MQTT: names the session.  [default: made from the other arguments]")
@click.option("--mqtt3", is_flag=True, help="MQTT: speak version 3.1.1 instead of 5.")
@click.option("--group", metavar="ID", help="Kafka: the consumer group.  [default: made from the other arguments]")
@click.option("--drain", is_flag=True, help="Stop once no message waits.")
@with_client
def consume(
    client: "Client",
    broker_url: str,
    channel: str,
    name: str,
    form: "Format | None",
    payload: str | None,
    client_id: str | None,
    mqtt3: bool,
    group: str | None,
    drain: bool,
    **options: Any,
) -> None:
    """Count the messages of a Redis stream, or of a Kafka or MQTT topic, into NAME, until stopped.

    BROKER is a redis://, redis+cluster://, redis+sentinel://, kafka:// or mqtt:// URL, with rediss, kafkas or mqtts for
    TLS. Set BAYESD_BROKER_PASSWORD to keep its password out of process lists.

    NAME is an estimator, or a pattern built from a row's columns, an MQTT topic's named levels and Kafka's {key}.

    Each message counts once, across crashes. A bad one goes to the rejects, and an outage is waited out.

    \b
    bayesd consume redis://localhost readings 'temp.{sensor}' --value temp
    bayesd consume kafka://localhost:9092 readings 'temp.{key}' --value temp
    bayesd consume mqtt://localhost 'home/{room}/temp' 'temp.{room}'
    """
    from app.errors import BadInput
    from bayesd.consumers.broker import BrokerError
    from bayesd.consumers.consumer import Consumer
    from bayesd.targets import brief

    target, scheme = target_of(name, options), broker_url.partition("://")[0]
    password = os.environ.get("BAYESD_BROKER_PASSWORD") or None
    identity = brief(client.connection.url, channel, name, target.mapping_digest)
    client.connection.retry_seconds = 0  # The consumer does the waiting, so that it can be stopped meanwhile.
    # With other options a log is read again, for the messages that the old ones could not read.
    unused = {option for option in _LATER_OPTIONS if options[option] is None}
    reader = brief(identity, form, {option: given for option, given in options.items() if option not in unused})
    broker: Broker
    try:
        if scheme.startswith("redis"):
            from bayesd.consumers.redis_stream import RedisStream

            _refuse_flags("Redis", client_id=client_id, mqtt3=mqtt3, group=group)
            broker = RedisStream(broker_url, password, channel, payload, target.mapping_digest, reader)
        elif scheme in ("kafka", "kafkas"):
            with _extra("Kafka"):
                from bayesd.consumers.kafka import KafkaTopic
            _refuse_flags("Kafka", client_id=client_id, mqtt3=mqtt3, payload=payload)
            broker = KafkaTopic(broker_url, password, channel, target.mapping_digest, group or f"bayesd-{reader}")
        elif scheme in ("mqtt", "mqtts"):
            with _extra("MQTT"):
                from bayesd.consumers.mqtt import MqttSubscription
            _refuse_flags("MQTT", payload=payload, group=group)
            broker = MqttSubscription(broker_url, password, channel, client_id or f"bayesd{identity}", version_3=mqtt3)
        else:
            raise click.BadParameter(
                "start it with redis://, redis+cluster://, redis+sentinel://, kafka:// or mqtt://", param_hint="BROKER"
            )
        with closing(broker):
            consumer = Consumer(client, broker, target, form, lambda line: say(in_flags(line), err=True))

            def stop(number: int, _: object) -> None:
                signal.signal(number, signal.SIG_DFL)  # A second one does not wait for the batch.
                consumer.stopping.set()

            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, stop)
            consumer.run(drain=drain)
    except (BrokerError, BadInput) as error:
        raise Failure(str(error)) from None
    say(f"{account(consumer.counts)}.")
