"""Changing or deleting every estimator that a pattern matches."""

from collections.abc import Callable
from functools import partial
from typing import Any

from app.engine.engine import Engine
from app.engine.transaction import Transaction
from app.errors import NotFound
from app.views.search import Filter, matching_names, pages, passing_heads
from app.writes import lifecycle
from app.writes.definition import Changes
from estimators.errors import BadSpecification


async def _change_all(engine: Engine, wanted: Filter, job: Callable[[Transaction], Any]) -> int:
    changed = 0
    async for names, _ in matching_names(engine, wanted.pattern, tags=wanted.tags):
        outcomes = await engine.change_each(dict.fromkeys(await passing_heads(engine, names, wanted), job))
        for outcome in outcomes.values():
            if not isinstance(outcome, Exception):
                changed += 1
            elif not isinstance(outcome, NotFound):
                raise outcome
    return changed


async def change_settings(engine: Engine, wanted: Filter, changes: Changes) -> int:
    """Changes none if any of them cannot take the settings."""
    if changes.half_life or changes.window or changes.valid or changes.cumulative:
        async for records in pages(engine, wanted, 1000):
            for model, name in {record.model: name for name, record in records.items()}.items():
                try:
                    changes.changed_model(model)
                except BadSpecification as bad:
                    raise BadSpecification(f"{name}: {bad}") from None
    return await _change_all(engine, wanted, partial(lifecycle.change_settings, changes))


async def delete(engine: Engine, wanted: Filter) -> int:
    return await _change_all(engine, wanted, lifecycle.delete)
