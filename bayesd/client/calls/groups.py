"""Asking about all the estimators that match: as a table, pooled, or ranked."""

from collections.abc import Iterable
from typing import Unpack, cast

from bayesd.client import replies
from bayesd.client.blocking import call
from bayesd.client.calls.base import At, Calls, Search, Tags, matching
from bayesd.client.calls.questions import Best


class GroupCalls(Calls):
    @call
    async def table(
        self,
        match: str | None = None,
        *,
        tags: Tags = None,
        of: str | None = None,
        sort: str | None = None,
        limit: int | None = None,
        **search: Unpack[Search],
    ) -> list[replies.TableRow]:
        """A flat row for each quantity of each estimator, ready for `pandas.DataFrame`. `sort="-value"` descends."""
        query = {**matching(match, tags), "of": of, "sort": sort, "limit": limit, **search}
        return cast(list[replies.TableRow], await self._call("GET", "/v1/table", query=query))

    @call
    async def pool(
        self,
        match: str | None = None,
        *,
        tags: Tags = None,
        by: str | Iterable[str] = (),
        level: float | None = None,
        at: At = None,
    ) -> replies.Pools:
        """The summary of all their rows together or, with `by`, one for each value of those tags."""
        query = {**matching(match, tags), "by": [by] if isinstance(by, str) else list(by), "level": level, "at": at}
        return cast(replies.Pools, await self._call("GET", "/v1/pool", query=query))

    @call
    async def rank(
        self,
        match: str | None = None,
        *,
        tags: Tags = None,
        best: Best = "highest",
        limit: int | None = None,
        level: float | None = None,
        at: At = None,
    ) -> replies.Ranking:
        """The first 100, or `limit`, under a prior that is fitted to them all."""
        query = {**matching(match, tags), "best": best, "limit": limit, "level": level, "at": at}
        return cast(replies.Ranking, await self._call("GET", "/v1/rank", query=query))
