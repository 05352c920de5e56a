"""Finding estimators by pattern, text, tag, silence, surprise or incident, in order of name."""

import math
import struct
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress
from functools import partial
from time import monotonic, time

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from app import access
from app.engine.engine import Engine
from app.engine.record import Record, decode, decode_header, has_expired
from app.errors import TooLarge
from app.names import Pattern
from app.store.base import REVISION_BYTES
from app.views.memo import recall, remember
from app.views.summaries import effort_of
from estimators.forgetting import At
from estimators.kinds.time_series import TimeSeries
from estimators.queries.forecasting import incidents
from estimators.queries.scoring import tails_of_each

_NAMES_PER_STEP = 1000
_RECORDS_PER_STEP = 200
_NAMES_WITHOUT_A_TURN = 50
_SECONDS_PER_TURN = 0.002
_SECONDS_PER_PAGE = 2.0
FLOAT = struct.Struct("d")


class Filter(Struct, frozen=True):
    pattern: Pattern | None = None
    tags: Sequence[tuple[str, str]] = ()
    silent_for: float | None = None
    tail_below: float | None = None
    at: At | None = None
    """When the tail is taken."""
    text: str | None = None
    """Sought in names in any case: anywhere in them or, if it has a wildcard, as a pattern."""
    incident: bool = False

    @property
    def is_by_name_alone(self) -> bool:
        return not (self.tags or self.silent_for or self.tail_below or self.incident)

    def searched(self, names: list[str]) -> list[str]:
        """The names that hold `text`."""
        if not self.text:
            return names
        sought = self.text.casefold()
        if "*" in sought or "?" in sought:
            matches = Pattern(sought).matches
            return [name for name in names if matches(name.casefold())]
        return [name for name in names if sought in name.casefold()]


async def _before_step(engine: Engine, count: int) -> None:
    if count > _NAMES_WITHOUT_A_TURN:
        await engine.threads.take_turn()


async def matching_names(
    engine: Engine,
    pattern: Pattern | None,
    after: str = "",
    first: int = _NAMES_PER_STEP,
    tags: Sequence[tuple[str, str]] = (),
) -> AsyncIterator[tuple[list[str], str | None]]:
    """The names that match and that the caller reaches, in steps. The first step looks at `first` names.

    Each step comes with the name to go on after, or with None at the end. `tags` narrows the search, but some of the
    names may lack them.
    """
    limit, scope = first, access.scope()
    prefix = max((each.prefix for each in (pattern, scope) if each), key=len, default="")
    while True:
        names = await engine.tag_index.names(prefix, after, limit, tags)
        await _before_step(engine, len(names))
        is_last = len(names) < limit
        after = "" if is_last else names[-1]
        # The name to go on after becomes a cursor, so it too must be one that the caller reaches.
        names = access.reached(names)
        if names or is_last:
            yield list(filter(pattern.matches, names)) if pattern else names, None if is_last else names[-1]
        if is_last:
            return
        limit = _NAMES_PER_STEP


async def passing_heads(engine: Engine, names: list[str], wanted: Filter) -> dict[str, bytes]:
    """The heads of those that the caller reaches, and that pass as much of the filter as needs no mathematics."""
    names = access.reached(names)
    heads, now = await engine.store.heads(names) if names else [], time()
    await _before_step(engine, len(names))
    found = {name: head for name, head in zip(names, heads, strict=True) if head}
    # A head holds its tags as they are packed here, and looking for those bytes is far quicker than decoding it.
    for key, text in wanted.tags:
        pair = msgspec.msgpack.encode(key) + msgspec.msgpack.encode(text)
        found = {name: head for name, head in found.items() if pair in head}
    latest, tags = now - wanted.silent_for if wanted.silent_for else math.inf, set(wanted.tags)
    return {
        name: head
        for name, head in found.items()
        if (header := decode_header(name, head)).counted_at <= latest
        and not has_expired(header, now)
        and (not tags or tags <= header.metadata.tags.items())
    }


async def records_of(engine: Engine, heads: dict[str, bytes]) -> dict[str, Record]:
    """Decodes heads. Only those with pages go through the engine, so that a listing does not empty its cache."""
    records = {}
    await _before_step(engine, len(heads))
    turn_ends = monotonic() + _SECONDS_PER_TURN
    for name, head in heads.items():
        # By the clock, since a record costs more the longer its log is.
        if monotonic() > turn_ends:
            await engine.threads.take_turn()
            turn_ends = monotonic() + _SECONDS_PER_TURN
        cached = engine.cached(name)
        if cached is not None and cached.revision == head[:REVISION_BYTES]:
            records[name] = cached
        else:
            with suppress(KeyError):
                records[name] = decode(name, head, {})
    records |= await engine.read_each([name for name in heads if name not in records])
    return {name: records[name] for name in heads if name in records}


async def derived(
    engine: Engine,
    heads: dict[str, bytes],
    purpose: str,
    at: At | None,
    derive: Callable[[dict[str, Record]], dict[str, bytes]],
) -> dict[str, bytes]:
    """What `derive` makes of each record, in order, with its state as of `at`.

    It is remembered under `purpose` until the revision changes, or the clock changes what the state says.
    """
    results, lacking, now = {}, [], time()
    for name, head in heads.items():
        result = recall(f"{purpose} {at}/{name}")
        if result[:REVISION_BYTES] == head[:REVISION_BYTES] and now < FLOAT.unpack_from(result, REVISION_BYTES)[0]:
            results[name] = result[REVISION_BYTES + FLOAT.size :]
        else:
            lacking.append(name)

    def work_out(records: dict[str, Record]) -> tuple[dict[str, bytes], list[float]]:
        read, ends = {}, []
        for name, record in records.items():
            model, moment = record.model, record.model.moment(at, now)
            state = model.as_of(record.state, moment)
            read[name] = record if state is record.state else replace(record, state=state)
            ends.append(model.holds_until(record.state, moment))
        return derive(read), ends

    for start in range(0, len(lacking), _RECORDS_PER_STEP):
        await engine.threads.take_turn()
        records = await records_of(engine, {name: heads[name] for name in lacking[start : start + _RECORDS_PER_STEP]})
        found, ends = await engine.threads.run(2 * sum(map(effort_of, records.values())), partial(work_out, records))
        results |= found
        for (name, record), end in zip(records.items(), ends, strict=True):
            remember(f"{purpose} {at}/{name}", record.revision + FLOAT.pack(end) + found[name])
    return {name: results[name] for name in heads if name in results} if lacking else results


def _tails(records: dict[str, Record]) -> dict[str, bytes]:
    tails = tails_of_each((record.model, record.state) for record in records.values())
    return {name: FLOAT.pack(math.inf if tail is None else tail) for name, tail in zip(records, tails, strict=True)}


def _open_incidents(records: dict[str, Record]) -> dict[str, bytes]:
    return {
        name: b"open" * any(each.end is None for each in incidents(record.model, record.state))
        for name, record in records.items()
    }


async def matching_heads(
    engine: Engine, wanted: Filter, after: str = "", first: int = _NAMES_PER_STEP
) -> AsyncIterator[tuple[dict[str, bytes], str | None]]:
    """As `matching_names`, with the heads of those that pass the whole filter."""
    async for names, reached in matching_names(engine, wanted.pattern, after, first, wanted.tags):
        heads = await passing_heads(engine, wanted.searched(names), wanted)
        if wanted.incident:
            # A head spells out its kind, so the other kinds need no decoding.
            series = {name: head for name, head in heads.items() if TimeSeries.name.encode() in head}
            found = await derived(engine, series, "open incident", None, _open_incidents)
            heads = {name: heads[name] for name, is_open in found.items() if is_open}
        if wanted.tail_below is not None:
            await engine.threads.take_turn()
            tails = await derived(engine, heads, "tail", wanted.at, _tails)
            heads = {name: heads[name] for name, tail in tails.items() if FLOAT.unpack(tail)[0] < wanted.tail_below}
        yield heads, reached


async def page(engine: Engine, wanted: Filter, after: str, limit: int) -> tuple[dict[str, Record], str | None]:
    """Up to `limit` estimators, and the name to go on after. A search that finds few stops early, with a short page."""
    found: dict[str, Record] = {}
    deadline = monotonic() + _SECONDS_PER_PAGE
    async for heads, reached in matching_heads(engine, wanted, after, min(limit + 1, _NAMES_PER_STEP)):
        found |= await records_of(engine, dict(list(heads.items())[: limit + 1 - len(found)]))
        if len(found) > limit:
            found = dict(list(found.items())[:limit])
            return found, next(reversed(found))
        if monotonic() > deadline:
            return found, reached
    return found, None


async def pages(engine: Engine, wanted: Filter, size: int = 200) -> AsyncIterator[dict[str, Record]]:
    after: str | None = ""
    while after is not None:
        found, after = await page(engine, wanted, after, size)
        yield found


async def find_heads(engine: Engine, wanted: Filter, most: float, advice: str) -> AsyncIterator[dict[str, bytes]]:
    """The heads that match, in steps. Raises `TooLarge` beyond `most`, with `advice`."""
    count = 0
    async for heads, _ in matching_heads(engine, wanted):
        count += len(heads)
        if count > most:
            raise TooLarge(f"more than {most:,} estimators match; {advice}")
        yield heads


async def find_names(engine: Engine, wanted: Filter, most: float, advice: str = "") -> list[str]:
    return [name async for heads in find_heads(engine, wanted, most, advice) for name in heads]
