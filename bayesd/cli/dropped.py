"""`bayesd dropped`."""

from typing import TYPE_CHECKING

import click

from bayesd.cli.calling import with_client
from bayesd.cli.parameters import json_flag
from bayesd.cli.text import say_json, say_table

if TYPE_CHECKING:
    from bayesd.client import Client


@click.command(short_help="List what agents sent and was left out.")
@json_flag
@with_client
def dropped(client: "Client", as_json: bool) -> None:
    """List what Prometheus, OpenTelemetry, Influx and statsd senders sent and was left out, by metric and reason."""
    found = client.dropped()
    if as_json:
        return say_json(found)
    rows = [
        (each["metric"], f"{each['count']:,}", each["reason"] + (f" ({each['example']})" if each["example"] else ""))
        for each in found
    ]
    return say_table([("metric", "count", "reason"), *rows], "<><", otherwise="Nothing has been left out.")
