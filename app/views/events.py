"""Following estimators as they change, on whichever worker.

A watcher compares revisions in the store when it is ready for more. Writers do nothing for it, and a slow one skips
to the newest summaries and holds no backlog.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from time import monotonic

from app.engine.engine import Engine
from app.store.base import REVISION_BYTES
from app.views.search import Filter, find_names, passing_heads, records_of
from app.views.summaries import render

MAX_WATCHED = 10_000
_SECONDS_APART = 0.2
_BUSY_SHARE = 0.1
"""Of the time, at most, that one watcher spends looking."""
_NAMES_PER_STEP = 200


async def watched_names(engine: Engine, wanted: Filter) -> list[str]:
    return await find_names(engine, wanted, MAX_WATCHED, "narrow them with match= or tag=, or poll the list")


async def watch(
    engine: Engine, wanted: Filter, names: Sequence[str] | None, level: float
) -> AsyncIterator[tuple[str, bytes | None] | None]:
    """Each name with its summary, at first and when it changes, or with None once it is gone. None alone is a pause."""
    revisions: dict[str, bytes] = {}
    while True:
        started = monotonic()
        present = list(names) if names is not None else await watched_names(engine, wanted)
        gone = set(revisions)
        looking = monotonic() - started
        for start in range(0, len(present), _NAMES_PER_STEP):
            started = monotonic()
            heads = await passing_heads(engine, present[start : start + _NAMES_PER_STEP], wanted)
            gone -= heads.keys()
            changed = {name: head for name, head in heads.items() if revisions.get(name) != head[:REVISION_BYTES]}
            summaries = []
            for name, record in (await records_of(engine, changed)).items():
                revisions[name] = record.revision
                summaries.append((name, await render(engine.threads, name, record, level)))
            looking += monotonic() - started
            for summary in summaries:
                yield summary
        for name in sorted(gone):
            del revisions[name]
            yield name, None
        pause_ends = monotonic() + min(max(_SECONDS_APART, looking / _BUSY_SHARE), 10.0)
        while monotonic() < pause_ends:
            yield None
            await asyncio.sleep(min(_SECONDS_APART, pause_ends - monotonic()))
