"""What the commands that call a running service share: finding it, and ending with one line and an exit code."""

import functools
import re
from collections.abc import Callable
from enum import IntEnum
from typing import Any

import click

from bayesd.cli.text import inert

_SECONDS_FOR_A_STARTING_SERVICE = 3.0
_QUERY_OPTION = re.compile(
    r"(?<![\w'\"-])(value|x|trials|exposure|weight|time|replaces|event_id|rows|timezone|time_unit|date_order|decimal"
    r"|delimiter|header_row|features|sheet|melt|totals|encoding|unit)="
)
_REMEDIES = {
    "create it with PUT": "make it with `bayesd create`",
    "send the header `Authorization: Bearer TOKEN`": "set BAYESD_TOKEN",
    "set Content-Type: text/csv (with curl, use --data-binary)": "add --format csv",
    "with name={COLUMN}": "as {COLUMN} in NAME",
    "check header_row": "check --header-row",
}


class Exit(IntEnum):
    REFUSED = 1
    UNAVAILABLE = 3
    ROWS_REJECTED = 4
    INTERRUPTED = 130


class Failure(click.ClickException):
    def __init__(self, message: str, code: Exit = Exit.REFUSED) -> None:
        super().__init__(inert(in_flags(message)))
        self.exit_code = code  # type: ignore[misc]


def in_flags(message: str) -> str:
    """The service words its remedies for HTTP."""
    message = _QUERY_OPTION.sub(lambda found: f"--{found[1].replace('_', '-')}=", message)
    for remedy, here in _REMEDIES.items():
        message = message.replace(remedy, here)
    return message


def failure_of(error: Exception, before: str = "", after: str = "") -> Failure:
    from bayesd.client import Unavailable

    return Failure(f"{before}{error}{after}", Exit.UNAVAILABLE if isinstance(error, Unavailable) else Exit.REFUSED)


def with_client(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --url, and passes a client as the first argument."""

    @click.option("--url", metavar="URL", help="The service.  [default: BAYESD_URL, or http://127.0.0.1:8000]")
    @functools.wraps(command)
    def run(url: str | None, **arguments: Any) -> None:
        from bayesd.client import BayesdError, Client

        try:
            with Client(url, retry_seconds=_SECONDS_FOR_A_STARTING_SERVICE) as client:
                command(client, **arguments)
        except BayesdError as error:
            raise failure_of(error) from None
        except UnicodeEncodeError:
            raise Failure("an argument is not valid UTF-8") from None
        except KeyboardInterrupt:
            raise click.exceptions.Exit(Exit.INTERRUPTED) from None

    return run
