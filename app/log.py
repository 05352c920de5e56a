"""The service's log, as text or JSON lines on standard error: its format, and the events that several parts report."""

import asyncio
import logging
import time
from typing import Any, Literal, TypeAlias

from pythonjsonlogger.json import JsonFormatter

from app.access import Caller
from app.errors import UnknownFormat

LogFormat: TypeAlias = Literal["text", "json"]

log = logging.getLogger("bayesd")
_TIME = "%Y-%m-%dT%H:%M:%SZ"
_REFUSALS_A_PERIOD = 10
_PERIOD_SECONDS = 60


def configure(log_format: LogFormat) -> None:
    """Sends the records of the service, and the warnings of uvicorn and other libraries, to standard error."""
    formatter = logging.Formatter("%(asctime)s %(levelname)s %(message)s", _TIME)
    if log_format == "json":
        names = {"asctime": "time", "levelname": "level"}
        formatter = JsonFormatter(
            "%(asctime)s %(levelname)s %(message)s", _TIME, rename_fields=names, json_ensure_ascii=True
        )
    formatter.converter = time.gmtime
    handler = logging.StreamHandler()
    handler.setFormatter(formatter)
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)


def log_event(event: str, message: str, level: int = logging.INFO, **facts: Any) -> None:
    """Logs one line. `event` and `facts` are fields of a JSON line, and a text line has `message` alone.

    A line break in `message` is escaped, so that no user's text can pass for a line of the log.
    """
    log.log(level, "%s", message if message.isprintable() else repr(message)[1:-1], extra={"event": event, **facts})


def by(caller: Caller) -> str:
    """How a message names a caller."""
    return "" if caller.name is None else f" with the token {caller.name!r}"


class Refusals:
    """Logs requests refused for their token, Host or Origin: the first few of each minute, and then how many more."""

    def __init__(self) -> None:
        self._count = 0

    def add(self, message: str, **facts: Any) -> None:
        if not self._count:
            asyncio.get_running_loop().call_later(_PERIOD_SECONDS, self.flush)
        self._count += 1
        if self._count <= _REFUSALS_A_PERIOD:
            log_event("refused", message, logging.WARNING, **facts)

    def flush(self) -> None:
        more, self._count = self._count - _REFUSALS_A_PERIOD, 0
        if more > 0:
            log_event("refused", f"Refused {more:,} more requests within that minute", logging.WARNING, count=more)


class Outages:
    """Logs when the store starts to fail and when it has recovered, once each however many requests fail."""

    def __init__(self) -> None:
        self._since: float | None = None
        self._has_failed = False

    def failed(self, error: Exception) -> None:
        if isinstance(error, UnknownFormat):
            # That is one estimator's fault, and not the store's.
            return
        self._has_failed = True
        if self._since is None:
            self._since = time.monotonic()
            log_event("outage", f"The store is unavailable, so requests get 503: {error}", logging.WARNING)

    def passed_check(self) -> None:
        """A full disk passes checks and fails writes, so recovery also needs no failure since the last check."""
        if self._since is not None and not self._has_failed:
            seconds, self._since = round(time.monotonic() - self._since, 1), None
            log_event("recovery", f"The store has recovered, and is available again after {seconds} s", seconds=seconds)
        self._has_failed = False


outages = Outages()
