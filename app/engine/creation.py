"""Creating many estimators at once. They start empty, and with cursors, so that their first rows can be appended."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping
from itertools import repeat
from time import time

from app.engine.cursors import Cursors
from app.engine.record import Blueprint, Record, new_incarnations, with_incarnations
from app.engine.transaction import Transaction
from app.errors import Unavailable
from app.store.base import ABSENT, Operation, Store

_NAMES_PER_TRIP = 160


async def create_empty(store: Store, cursors: Cursors, blueprints: Mapping[str, Blueprint]) -> None:
    """A name that is taken meanwhile, or that the store refuses, just gets no cursor. Raises `Unavailable`."""
    by_lane: defaultdict[Hashable, list[str]] = defaultdict(list)
    for name in blueprints:
        by_lane[store.lane(name)].append(name)
    # One trip at a time: more in flight are no quicker, and other requests wait behind them.
    for lane, names in by_lane.items():
        for start in range(0, len(names), _NAMES_PER_TRIP):
            await _trip(store, cursors, lane, names[start : start + _NAMES_PER_TRIP], blueprints)


async def _trip(
    store: Store, cursors: Cursors, lane: Hashable, names: list[str], blueprints: Mapping[str, Blueprint]
) -> None:
    """Those with one blueprint differ only in their incarnations, so one record is encoded for them all."""
    alike: defaultdict[tuple[int, int], list[str]] = defaultdict(list)
    for name in names:
        model, metadata = blueprints[name]
        alike[id(model), id(metadata)].append(name)
    now, operations, made = time(), list[Operation](), []
    for some in alike.values():
        record, incarnations = Record.new(*blueprints[some[0]], now), new_incarnations(len(some))
        transaction = Transaction.of(some[0], None, {}, now, math.inf)
        transaction.replace(record)
        first = transaction.operation()
        heads = with_incarnations(first.head or ABSENT, incarnations)
        operations += map(Operation, some, repeat(ABSENT), heads, repeat(()), repeat(first.attachments))
        made.append((record, dict(zip(some, incarnations, strict=True))))
    outcomes = await store.exchange(lane, operations)
    for outcome in outcomes:
        if isinstance(outcome, Unavailable):
            raise outcome
    refused = {each.name for each, outcome in zip(operations, outcomes, strict=True) if outcome is not None}
    for record, incarnation_of in made:
        for name in (incarnation_of.keys() & refused) | set(filter(cursors.slot, incarnation_of)):
            del incarnation_of[name]
        cursors.add_alike(record, incarnation_of)
