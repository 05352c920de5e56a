"""An estimator's summary as the API gives it, made again only when its revision or the clock has changed it."""

import asyncio
from collections import Counter
from functools import partial
from time import time
from typing import Any

import msgspec
from msgspec import Struct

from app.engine.record import Record
from app.engine.threads import INLINE_EFFORT, Threads
from app.views.encoding import encode_in_steps
from estimators.forgetting import At
from estimators.queries.summary import iso_time, summarise

_sharers: Counter[asyncio.Task[bytes]] = Counter()


class Viewpoint(Struct, gc=False):
    """The level and the moment that a summary is asked at."""

    level: float
    moment: float | None
    until: float | None
    """When the clock will next change the summary. None where it is read at the newest row."""

    @staticmethod
    def of(record: Record, level: float, at: At | None = None) -> "Viewpoint":
        moment = record.model.moment(at, time())
        return Viewpoint(level, moment, None if moment is None else record.model.holds_until(record.state, moment))

    @property
    def key(self) -> tuple[float, float | None]:
        """What two viewpoints share if they give one revision the same summary."""
        return self.level, self.until


def effort_of(record: Record) -> float:
    return record.model.effort(record.state)


def describe(name: str, record: Record, level: float, moment: float | None = None) -> dict[str, Any]:
    metadata = record.metadata
    return {
        "name": name,
        **record.model.specification,
        "tags": metadata.tags,
        "history": metadata.history,
        "expire_after": metadata.expire_after,
        "updated_at": iso_time(record.updated_at),
        "counted_at": iso_time(record.counted_at),
        **summarise(record.model, record.model.as_of(record.state, moment), level),
    }


def rendered_at(record: Record, viewpoint: Viewpoint) -> bytes | None:
    rendered = record.rendered
    return rendered[1] if rendered and rendered[0] == viewpoint.key and type(rendered[1]) is bytes else None


def render_now(name: str, record: Record, viewpoint: Viewpoint) -> bytes:
    summary = rendered_at(record, viewpoint)
    if summary is None:
        encode = encode_in_steps if record.pages else msgspec.json.encode
        summary = encode(describe(name, record, viewpoint.level, viewpoint.moment))
        record.rendered = viewpoint.key, summary
    return summary


def remaining_effort(record: Record, viewpoint: Viewpoint) -> float:
    return 0.0 if rendered_at(record, viewpoint) else effort_of(record)


async def render(threads: Threads, name: str, record: Record, viewpoint: Viewpoint) -> bytes:
    effort = remaining_effort(record, viewpoint)
    if effort <= INLINE_EFFORT:
        return render_now(name, record, viewpoint)
    # Everyone who polls this revision shares one computation.
    rendered = record.rendered
    if (
        rendered is None
        or rendered[0] != viewpoint.key
        or (type(rendered[1]) is not bytes and rendered[1] not in _sharers)
    ):
        task = asyncio.create_task(threads.run(effort, partial(render_now, name, record, viewpoint)))
        rendered = record.rendered = viewpoint.key, task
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
