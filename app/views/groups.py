"""Pools and ranks of the estimators that a search finds. They read a step at a time, and store nothing."""

import struct
from collections.abc import Sequence
from functools import partial
from time import time
from typing import Any

import numpy as np

from app.engine.engine import Engine
from app.engine.record import Record
from app.errors import TooLarge
from app.views.search import Filter, derived, find_heads, records_of
from app.views.summaries import effort_of
from app.views.table import MAX_SEARCHED, NARROW_THEM
from estimators.forgetting import At
from estimators.queries.pool import Pool
from estimators.queries.rank import evidence_of, rank

MAX_GROUPS = 10_000
_RECORDS_PER_STEP = 200
_EVIDENCE = struct.Struct("5d")
_EFFORT_TO_FIT = 100_000.0


async def pool_groups(engine: Engine, wanted: Filter, by: Sequence[str], level: float, at: At | None) -> dict[str, Any]:
    """A pool for each combination of the tags `by`, in their order. Those that lack a tag pool together, last."""
    pools: dict[tuple[str | None, ...], Pool] = {}
    now = time()

    def add(records: dict[str, Record]) -> None:
        for name, record in records.items():
            key = tuple(map(record.metadata.tags.get, by))
            if key not in pools:
                if len(pools) == MAX_GROUPS:
                    raise TooLarge(f"by: there are more than {MAX_GROUPS:,} groups; {NARROW_THEM}")
                pools[key] = Pool(name, record.model, record.model.moment(at, now))
            merged = dict(record.ledger.all_origins().items()) if record.ledger else ()
            pools[key].add(name, record.model, record.state, [record.incarnation.hex(), *merged])

    def describe(key: tuple[str | None, ...]) -> dict[str, Any]:
        tags = {tag: text for tag, text in zip(by, key, strict=True) if text is not None}
        return {"tags": tags, "estimators": pools[key].estimators, "summary": pools[key].summary(level)}

    def in_order() -> list[dict[str, Any]]:
        return [describe(key) for key in sorted(pools, key=lambda key: [(text is None, text) for text in key])]

    effort = 0.0
    async for heads in find_heads(engine, wanted, MAX_SEARCHED, NARROW_THEM):
        found = list(heads.items())
        for start in range(0, len(found), _RECORDS_PER_STEP):
            records = await records_of(engine, dict(found[start : start + _RECORDS_PER_STEP]))
            step = sum(map(effort_of, records.values()))
            await engine.threads.run(step, partial(add, records))
            effort += step
    return {"groups": await engine.threads.run(effort, in_order)}


def _packed_evidence(records: dict[str, Record]) -> dict[str, bytes]:
    return {name: _EVIDENCE.pack(*evidence_of(name, record.model, record.state)) for name, record in records.items()}


async def rank_group(
    engine: Engine, wanted: Filter, best: str, limit: int, level: float, at: At | None
) -> dict[str, Any]:
    names: list[str] = []
    evidence = bytearray()
    async for heads in find_heads(engine, wanted, MAX_SEARCHED, NARROW_THEM):
        found = await derived(engine, heads, "rank", at, _packed_evidence)
        names += found
        evidence += b"".join(found.values())
    work = partial(rank, names, np.frombuffer(evidence), best=best, limit=limit, level=level)
    return await engine.threads.run(_EFFORT_TO_FIT, work)
