"""`bayesd serve`."""

from typing import Any

import click

from bayesd.cli.parameters import host_option, port_option, store_options


@click.command()
@host_option
@port_option
@click.option("--workers", type=int, help="Processes; one for each core to use.  [default: 1]")
@click.option("--statsd-port", type=int, help="Also take statsd and DogStatsD on this UDP port, usually 8125.")
@click.option("--statsd-host", help="The address for that port, which has no tokens.  [default: 127.0.0.1]")
@store_options
@click.option("--replicas", type=int, help="The fewest replicas that must hold a commit; 0 waits for none.")
def serve(**flags: Any) -> None:
    """Run the service.

    Each option is also a variable, such as BAYESD_PORT, and a key of the settings file, which SIGHUP reloads. Tokens
    are never options, so that they stay out of process lists: BAYESD_TOKEN does everything, BAYESD_READ_TOKEN reads,
    and the file's have their own rights. docs/operations.md has every setting.
    """
    from app import server
    from app.configuration import Configuration
    from app.errors import CannotStart

    try:
        server.serve(Configuration.load(**flags), click.echo)
    except CannotStart as error:
        raise click.ClickException(str(error)) from None
