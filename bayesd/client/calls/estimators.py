"""Making, reading, changing and moving estimators, and their templates."""

from collections.abc import AsyncGenerator, Mapping
from typing import Any, Unpack, cast

from bayesd.client import replies
from bayesd.client.blocking import call, iterator
from bayesd.client.calls.base import At, Calls, Search, Tags, estimator_path, guarded, matching, named_path
from bayesd.client.encoding import encode
from bayesd.client.replies import Definition, Settings, Summary

_PAGE = 1000


class EstimatorCalls(Calls):
    @call
    async def kinds(self) -> list[replies.Kind]:
        return cast(list[replies.Kind], await self._call("GET", "/v1/kinds"))

    @call
    async def create(
        self, name: str, kind: str, *, if_match: str | None = None, **definition: Unpack[Definition]
    ) -> Summary:
        """If the name holds the same kind, prior and params, its data stays and the settings given are applied."""
        body = encode({"kind": kind, **definition})
        return cast(Summary, await self._call("PUT", estimator_path(name), body=body, **guarded(if_match)))

    @call
    async def get(self, name: str, *, level: float | None = None, at: At = None) -> Summary:
        return cast(Summary, await self._call("GET", estimator_path(name), query={"level": level, "at": at}))

    @call
    async def etag(self, name: str, *, template: bool = False, rule: bool = False) -> str:
        """The present version of an estimator, template or rule, for `if_match`. Take it before reading the thing."""
        path = named_path("rules" if rule else "templates" if template else "estimators", name)
        return (await self.connection.request("GET", path)).headers["etag"]

    @iterator
    async def estimators(
        self,
        match: str | None = None,
        *,
        tags: Tags = None,
        page_size: int = _PAGE,
        sort: str | None = None,
        **search: Unpack[Search],
    ) -> AsyncGenerator[Summary, None]:
        """In order of name or of `sort`, such as `-n`, fetched a page at a time."""
        query = {**matching(match, tags), **search, "sort": sort, "limit": page_size}
        while True:
            page = await self._call("GET", "/v1/estimators", query=query)
            for summary in page["items"]:
                yield summary
            query["cursor"] = page["next_cursor"]
            if query["cursor"] is None:
                return

    @call
    async def update(self, name: str, *, if_match: str | None = None, **settings: Unpack[Settings]) -> Summary:
        """Changes settings from now on, and keeps the data. None restores a default."""
        return cast(
            Summary, await self._call("PATCH", estimator_path(name), body=encode(settings), **guarded(if_match))
        )

    @call
    async def update_matching(self, match: str, *, having_tags: Tags = None, **settings: Unpack[Settings]) -> int:
        """Returns how many were changed."""
        query = matching(match, having_tags)
        return cast(int, (await self._call("PATCH", "/v1/estimators", query=query, body=encode(settings)))["changed"])

    @call
    async def reset(self, name: str, *, if_match: str | None = None) -> Summary:
        """Not retried, like the deletions: a second one would wipe the rows that came in between."""
        return cast(
            Summary, await self._call("POST", estimator_path(name, "/reset"), **guarded(if_match, repeatable=False))
        )

    @call
    async def delete(self, name: str, *, if_match: str | None = None) -> None:
        await self._call("DELETE", estimator_path(name), **guarded(if_match, repeatable=False))

    @call
    async def delete_matching(self, match: str, *, tags: Tags = None) -> None:
        await self._call("DELETE", "/v1/estimators", query=matching(match, tags), repeatable=False)

    # Templates

    @call
    async def create_template(
        self, name: str, match: str, kind: str, *, if_match: str | None = None, **definition: Unpack[Definition]
    ) -> replies.Template:
        """Or replaces it. The first observation for an unknown name that matches then creates an estimator."""
        body = encode({"match": match, "kind": kind, **definition})
        return cast(
            replies.Template, await self._call("PUT", named_path("templates", name), body=body, **guarded(if_match))
        )

    @call
    async def template(self, name: str) -> replies.Template:
        return cast(replies.Template, await self._call("GET", named_path("templates", name)))

    @call
    async def templates(self) -> list[replies.Template]:
        return cast(list[replies.Template], await self._call("GET", "/v1/templates"))

    @call
    async def delete_template(self, name: str, *, if_match: str | None = None) -> None:
        await self._call("DELETE", named_path("templates", name), **guarded(if_match, repeatable=False))

    # Moving state

    @call
    async def state(self, name: str) -> dict[str, Any]:
        return cast(dict[str, Any], await self._call("GET", estimator_path(name, "/state")))

    @call
    async def restore(self, name: str, state: Mapping[str, Any]) -> Summary:
        """Under a free name. Not retried, since a second attempt would find the name taken."""
        return cast(
            Summary, await self._call("PUT", estimator_path(name, "/state"), body=encode(state), repeatable=False)
        )

    @call
    async def merge(self, name: str, state: Mapping[str, Any], *, if_match: str | None = None) -> Summary:
        return cast(
            Summary, await self._call("POST", estimator_path(name, "/merge"), body=encode(state), **guarded(if_match))
        )
