"""Following the service's stream of changes."""

from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing, suppress
from typing import Any

import httpx
import msgspec

from bayesd.client.connection import Connection
from bayesd.client.replies import Event

_SECONDS_BEFORE_RECONNECTING = 1


async def follow(connection: Connection, query: Mapping[str, Any]) -> AsyncGenerator[Event, None]:
    """The events. A stream that ends is opened again, and starts over with every summary."""
    while True:
        sort = rest = b""
        with suppress(httpx.RequestError):
            async with aclosing(await connection.stream("/v1/events", query)) as pieces:
                async for piece in pieces:
                    # httpx's own lines also end at U+2028 and the like, which a label may hold.
                    *lines, rest = (rest + piece).split(b"\n")
                    for line in lines:
                        field, _, text = line.partition(b": ")
                        if field == b"data" and sort != b"error":
                            data = msgspec.json.decode(text)
                            yield Event(name=data["name"], summary=None if sort == b"deleted" else data)
                        sort = text if field == b"event" else b""
        await connection.endpoint.backend.sleep(_SECONDS_BEFORE_RECONNECTING)
