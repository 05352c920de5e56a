"""What the calls share: the connection, and how estimators are named and sought."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal, TypeAlias, TypedDict
from urllib.parse import quote

from bayesd.client.connection import Connection
from bayesd.client.errors import BadInput

Tags: TypeAlias = Mapping[str, str] | None
At: TypeAlias = Literal["now", "newest"] | None
"""Where a window ends, or a half-life in seconds has faded to."""


class Search(TypedDict, total=False):
    silent_for: float | None
    tail_below: float | None
    incident: bool | None
    text: str | None
    level: float | None
    at: At


class Calls:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._call = connection.call


def _segment(name: str) -> str:
    # In a path these would lead to another route.
    if name in ("", ".", ".."):
        raise BadInput(f"{name!r} is not a valid name", 422)
    return quote(name, safe="", errors="surrogatepass")


@lru_cache(4096)
def estimator_path(name: str, action: str = "") -> str:
    return f"/v1/estimators/{_segment(name)}{action}"


def named_path(collection: str, name: str) -> str:
    return f"/v1/{collection}/{_segment(name)}"


def guarded(if_match: str | None, *, repeatable: bool = True) -> dict[str, Any]:
    """The details of a call that `if_match` may guard. One that it does is not retried, as it would fail on itself."""
    return {"repeatable": repeatable} if if_match is None else {"repeatable": False, "headers": {"if-match": if_match}}


def matching(match: str | None, tags: Tags) -> dict[str, Any]:
    return {"match": match, "tag": [f"{key}:{text}" for key, text in tags.items()] if tags else None}
