"""Following estimators as they change, on whichever worker.

A watcher compares revisions in the store when it is ready for more, and knows when the clock will next change each
summary. Writers do nothing for it, and a slow one skips to the newest summaries and holds no backlog.
"""

import asyncio
import math
from collections.abc import AsyncIterator, Sequence
from time import monotonic, time

from app.engine.engine import Engine
from app.errors import TooLarge
from app.store.base import REVISION_BYTES
from app.views.listing import listed
from app.views.search import Filter, find_names, passing_heads, records_of
from estimators.forgetting import At

MAX_WATCHED = 10_000
_SECONDS_APART = 0.2
_BUSY_SHARE = 0.1
"""Of the time, at most, that one watcher spends looking."""
_NAMES_PER_STEP = 200


async def watched_names(engine: Engine, wanted: Filter, names: Sequence[str] | None) -> list[str]:
    """`names`, or without them those that match now. Raises `TooLarge`."""
    if names is None:
        return await find_names(engine, wanted, MAX_WATCHED, "narrow them with match= or tag=, or poll the list")
    if len(names) > MAX_WATCHED:
        raise TooLarge(f"names: a stream follows up to {MAX_WATCHED:,} estimators")
    return list(names)


async def watch(
    engine: Engine, wanted: Filter, names: Sequence[str] | None, level: float, at: At | None
) -> AsyncIterator[tuple[str, bytes | None] | None]:
    """Each name with its summary, at first and when it changes, or with None once it is gone. None alone is a pause.

    The first item is a pause, which comes once the request is known to be within the limits.
    """
    revisions: dict[str, bytes] = {}
    due: dict[str, float] = {}
    present = await watched_names(engine, wanted, names)
    yield None
    looking = 0.0
    while True:
        gone = set(revisions)
        for start in range(0, len(present), _NAMES_PER_STEP):
            started = monotonic()
            heads = await passing_heads(engine, present[start : start + _NAMES_PER_STEP], wanted)
            gone -= heads.keys()
            now = time()
            changed = {
                name: head
                for name, head in heads.items()
                if revisions.get(name) != head[:REVISION_BYTES] or due[name] <= now
            }
            records = await records_of(engine, changed)
            async for name, summary, until in listed(engine.threads, records, level, at, whole=len(names or ()) == 1):
                revisions[name], due[name] = records[name].revision, until or math.inf
                looking += monotonic() - started
                yield name, summary
                started = monotonic()
            looking += monotonic() - started
        for count, name in enumerate(sorted(gone), 1):
            if count % _NAMES_PER_STEP == 0:
                await engine.threads.take_turn()
            del revisions[name], due[name]
            yield name, None
        pause_ends = monotonic() + min(max(_SECONDS_APART, looking / _BUSY_SHARE), 10.0)
        while monotonic() < pause_ends:
            yield None
            await asyncio.sleep(min(_SECONDS_APART, pause_ends - monotonic()))
        started = monotonic()
        present = await watched_names(engine, wanted, names)
        looking = monotonic() - started
