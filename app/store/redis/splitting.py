"""Calls that a script has found too long, and that are made again in parts. lua/split.lua divides them."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from app.errors import Unavailable

Part = TypeVar("Part")
Outcome = TypeVar("Outcome")


def parts_of(reply: Sequence[Any]) -> list[list[int]]:
    """The positions in each part. There are no parts if the call was carried out."""
    return [[at - 1 for at in part] for part in reply[1:]] if reply and reply[0] == 0 else []


async def in_turn(
    parts: Iterable[tuple[Sequence[int], Part]], run: Callable[[Part], Awaitable[Mapping[int, Outcome]]]
) -> dict[int, Outcome | Unavailable]:
    """The parts' failures, by position in the whole. Once one has waited for Redis in vain, the rest do not wait."""
    failures: dict[int, Outcome | Unavailable] = {}
    outage = None
    for positions, part in parts:
        if outage:
            failures |= dict.fromkeys(positions, outage)
        else:
            found = await run(part)
            failures |= {positions[at]: failure for at, failure in found.items()}
            outage = next((each for each in found.values() if isinstance(each, Unavailable)), None)
    return failures
