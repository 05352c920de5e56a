"""Requests to one service: what its errors mean, and when a request is tried again."""

import random
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import partial
from time import monotonic, time
from typing import Any, TypeVar, cast

import httpx
import msgspec

from bayesd.client.errors import BY_STATUS, BayesdError, Unavailable
from bayesd.client.http.endpoint import Endpoint
from bayesd.client.http.pool import Reply

Outcome = TypeVar("Outcome")

_LONGEST_PAUSE = 2.0
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)


class Connection:
    def __init__(self, endpoint: Endpoint, retry_seconds: float) -> None:
        self.endpoint = endpoint
        self.url = endpoint.url
        self.retry_seconds = retry_seconds

    async def call(self, method: str, path: str, **details: Any) -> Any:
        """The reply's JSON, or None if there is no content."""
        reply = await self.request(method, path, **details)
        try:
            return None if reply.status == 204 else msgspec.json.decode(reply.content)
        except msgspec.DecodeError:
            raise BayesdError(f"the reply from {self.url} is not JSON: is that the address of bayesd?") from None

    async def request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, Any] | None = None,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        repeatable: bool = True,
    ) -> Reply:
        """The successful reply. A request that is not `repeatable` is tried again only if it never left."""
        return await self._retry(partial(self.endpoint.send, method, path, query, body, headers or {}), repeatable)

    async def stream(self, path: str, query: Mapping[str, Any]) -> AsyncGenerator[bytes, None]:
        """The pieces of a reply without end."""
        return cast(AsyncGenerator[bytes, None], await self._retry(partial(self.endpoint.stream, path, query), True))

    async def _retry(self, attempt: Callable[[], Awaitable[Outcome]], repeatable: bool) -> Outcome:
        deadline, pauses, was_sent = None, _pauses(), False
        while True:
            try:
                outcome = await attempt()
                if not isinstance(outcome, Reply) or 200 <= outcome.status < 300:
                    return outcome
                error, never_sent, pause = self._error_of(outcome), False, _retry_after(outcome)
            except httpx.RequestError as failure:
                never_sent = isinstance(failure, _NEVER_SENT)
                error, pause = self._no_answer(failure, never_sent), 0.0
            if not ((repeatable or never_sent) and isinstance(error, Unavailable)):
                raise error
            error.was_sent = was_sent = was_sent or not never_sent
            # From the first failure, so that a request that timed out is still tried again.
            deadline = deadline or monotonic() + self.retry_seconds
            left = deadline - monotonic()
            if left <= pause:
                raise error
            await self.endpoint.backend.sleep(min(pause + next(pauses), left))

    def _no_answer(self, failure: httpx.RequestError, never_sent: bool) -> BayesdError:
        cause = str(failure).rstrip(".") or type(failure).__name__
        if "[SSL" in cause and "EOF" not in cause:
            return BayesdError(f"no secure connection to {self.url}: {cause}")
        if never_sent:
            return Unavailable(f"nothing answers at {self.url} ({cause}): start `bayesd serve`, or set BAYESD_URL")
        return Unavailable(f"no reply from {self.url} ({cause}); the request may have been carried out")

    def _error_of(self, reply: Reply) -> BayesdError:
        status = reply.status
        sort = BY_STATUS.get(status, BayesdError)
        if reply.headers.get("content-type", "").startswith("application/problem+json"):
            with suppress(msgspec.DecodeError, KeyError, TypeError):
                problem = msgspec.json.decode(reply.content)
                return sort(problem["detail"], status, problem.get("rejected", ()), problem.get("rejected_total", 0))
        # Another server's 404 or 400 says nothing about an estimator or a row.
        sort = BayesdError if status in (400, 404, 409, 415, 422) else sort
        return sort(
            f"{self.url} answers {status} {httpx.codes.get_reason_phrase(status)}, and not as bayesd does", status
        )


def _pauses() -> Iterator[float]:
    pause, chance = 0.05, random.SystemRandom()
    while True:
        yield pause * chance.uniform(0.5, 1)
        pause = min(2 * pause, _LONGEST_PAUSE)


def _retry_after(reply: Reply) -> float:
    text: str = reply.headers.get("retry-after", "0")
    try:
        return int(text) if text.isdecimal() else max(parsedate_to_datetime(text).timestamp() - time(), 0)
    except ValueError:
        return 0.0
