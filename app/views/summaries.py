"""An estimator's summary as the API gives it, made once for each revision."""

import asyncio
from collections import Counter
from functools import partial
from typing import Any

import msgspec

from app.engine.record import Record
from app.engine.threads import INLINE_EFFORT, Threads
from app.views.encoding import encode_in_steps
from estimators.queries.summary import iso_time, summarise

_sharers: Counter[asyncio.Task[bytes]] = Counter()


def effort_of(record: Record) -> float:
    return record.model.kind.effort(record.state.statistic)


def describe(name: str, record: Record, level: float) -> dict[str, Any]:
    metadata = record.metadata
    return {
        "name": name,
        **record.model.specification,
        "tags": metadata.tags,
        "history": metadata.history,
        "expire_after": metadata.expire_after,
        "updated_at": iso_time(record.updated_at),
        **summarise(record.model, record.state, level),
    }


def already_rendered(record: Record, level: float) -> bytes | None:
    rendered = record.rendered
    return rendered[1] if rendered and rendered[0] == level and type(rendered[1]) is bytes else None


def render_now(name: str, record: Record, level: float) -> bytes:
    summary = already_rendered(record, level)
    if summary is None:
        encode = encode_in_steps if record.pages else msgspec.json.encode
        summary = encode(describe(name, record, level))
        record.rendered = level, summary
    return summary


def remaining_effort(record: Record, level: float) -> float:
    return 0.0 if already_rendered(record, level) else effort_of(record)


async def render(threads: Threads, name: str, record: Record, level: float) -> bytes:
    effort = remaining_effort(record, level)
    if effort <= INLINE_EFFORT:
        return render_now(name, record, level)
    # Everyone who polls this revision shares one computation.
    rendered = record.rendered
    if rendered is None or rendered[0] != level or (type(rendered[1]) is not bytes and rendered[1] not in _sharers):
        task = asyncio.create_task(threads.run(effort, partial(render_now, name, record, level)))
        rendered = record.rendered = level, task
    return rendered[1] if type(rendered[1]) is bytes else await _share(rendered[1])


async def _share(task: asyncio.Task[bytes]) -> bytes:
    """Waits for a computation, which is cancelled if all who wait for it are."""
    _sharers[task] += 1
    try:
        return await asyncio.shield(task)
    finally:
        _sharers[task] -= 1
        if not _sharers[task]:
            del _sharers[task]
            task.cancel()
