"""The client: its settings, its life and its writers."""

import ssl
from contextlib import ExitStack
from typing import Self, cast
from weakref import WeakSet

import httpx

from bayesd.client import replies
from bayesd.client.calls.alerts import AlertCalls
from bayesd.client.calls.base import Tags, matching
from bayesd.client.calls.estimators import EstimatorCalls
from bayesd.client.calls.groups import GroupCalls
from bayesd.client.calls.observations import ObservationCalls
from bayesd.client.calls.questions import QuestionCalls
from bayesd.client.calls.series import SeriesCalls
from bayesd.client.connection import Connection
from bayesd.client.endpoint import Endpoint
from bayesd.client.writer import Writer


class Client(EstimatorCalls, ObservationCalls, QuestionCalls, SeriesCalls, GroupCalls, AlertCalls):
    """A bayesd service. `url` and `token` default to BAYESD_URL and BAYESD_TOKEN. Safe across threads and forks.

    `timeout` is for each attempt. A call that is safe to repeat is tried for `retry_seconds` after it first fails.
    A `transport` carries every request, in place of `verify` and the environment's proxies.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        timeout: float = 60.0,
        retry_seconds: float = 15.0,
        verify: ssl.SSLContext | bool = True,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        super().__init__(Connection(Endpoint(url, token, timeout, verify, transport), retry_seconds))
        self._writers: WeakSet[Writer] = WeakSet()

    def __repr__(self) -> str:
        return f"Client({self.connection.url!r})"

    def close(self) -> None:
        """Closes its writers first."""
        with ExitStack() as stack:
            stack.callback(self.connection.endpoint.close)
            for writer in self._writers:
                stack.callback(writer.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def writer(self, *, interval: float = 1.0, max_bytes: int = 32 * 2**20) -> Writer:
        """Sends single observations in the background, every `interval` seconds, and holds up to `max_bytes`."""
        writer = Writer(self, interval, max_bytes)
        self._writers.add(writer)
        return writer

    def health(self) -> replies.Health:
        """Returns if the service is alive."""
        return cast(replies.Health, self._call("GET", "/healthz"))

    def ready(self) -> replies.Health:
        """Returns if it reaches its store too."""
        return cast(replies.Health, self._call("GET", "/readyz"))

    def metrics(self, match: str | None = None, *, tags: Tags = None) -> str:
        """In Prometheus's text format."""
        return self.connection.request("GET", "/metrics", query=matching(match, tags)).text
