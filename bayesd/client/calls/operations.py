"""The service's health and metrics."""

from typing import cast

from bayesd.client import replies
from bayesd.client.blocking import call
from bayesd.client.calls.base import At, Calls, Tags, matching


class OperationCalls(Calls):
    @call
    async def health(self) -> replies.Health:
        """Returns if the service is alive."""
        return cast(replies.Health, await self._call("GET", "/healthz"))

    @call
    async def ready(self) -> replies.Health:
        """Returns if it reaches its store too."""
        return cast(replies.Health, await self._call("GET", "/readyz"))

    @call
    async def metrics(
        self, match: str | None = None, *, tags: Tags = None, level: float | None = None, at: At = None
    ) -> str:
        """The metrics, in Prometheus's text format."""
        query = {**matching(match, tags), "level": level, "at": at}
        return (await self.connection.request("GET", "/metrics", query=query)).content.decode()
