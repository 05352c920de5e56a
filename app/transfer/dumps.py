"""A whole store as JSON lines: a heading, the templates, rules and estimators, and a last line that counts them."""

import asyncio
import os
import signal
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import islice
from multiprocessing import get_context
from typing import Any, Literal, TypeAlias, TypeVar

import msgspec
from msgspec import Struct

from app.alerts.rules import Rule
from app.errors import BadInput, Conflict, NotFound
from app.names import check_name
from app.service import Service
from app.settings import StoreSettings
from app.store import StoreOptions
from app.transfer import portable, validation
from app.views.search import Filter, matching_names, passing_heads
from app.writes.definition import Template
from app.writes.documents import Entries, Registry
from app.writes.templates import describe_template
from estimators.errors import EstimatorError
from estimators.export import FORMAT_VERSION, FORMATS
from estimators.schema import validate

_AT_ONCE = 50
_RESTORED_AT_ONCE = 200
_VALIDATED_ALONE = 1000
"""So many states take about as long as starting a process does."""
_CORES = min(os.cpu_count() or 1, 8)

IfExists: TypeAlias = Literal["fail", "skip", "overwrite"]
Result = TypeVar("Result")


class DumpSettings(StoreSettings):
    """The settings of a store to dump."""

    def store_options(self) -> StoreOptions:
        # Reading is safe anywhere, and is how data gets off a Redis that may lose it.
        return msgspec.structs.replace(super().store_options(), must_exist=True, throwaway=True, replicas=0)


class _Heading(Struct, tag="bayesd dump"):
    format: int


class _Item(Struct):
    name: str
    content: msgspec.Raw

    def __str__(self) -> str:
        return f"{self.__struct_config__.tag} {self.name!r}"


class _Template(_Item, tag="template"):
    content: msgspec.Raw = msgspec.field(name="template")

    @staticmethod
    def registry(service: Service) -> Registry:
        return service.templates

    @staticmethod
    def checked(document: Any) -> Entries:
        return describe_template(validate(Template, document))


class _Rule(_Item, tag="rule"):
    content: msgspec.Raw = msgspec.field(name="rule")

    @staticmethod
    def registry(service: Service) -> Registry:
        return service.alerting.rules

    @staticmethod
    def checked(document: Any) -> Entries:
        return validate(Rule, document).describe()


class _Estimator(_Item, tag="estimator"):
    content: msgspec.Raw = msgspec.field(name="state")


class _End(Struct, tag="end"):
    items: int


_Definition: TypeAlias = _Template | _Rule
_decode = msgspec.json.Decoder(_Heading | _Definition | _Estimator | _End).decode


def _line(item: Any) -> bytes:
    return msgspec.json.encode(item) + b"\n"


def _raw(document: Any) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(document))


async def dump(service: Service, advance: Callable[[int], None]) -> AsyncIterator[bytes]:
    """The lines of a dump. Each estimator is whole as of some moment, and `advance` hears how many more are done."""

    appended_ids = await service.store.appended_ids()

    async def export(name: str) -> bytes:
        ids = [*await service.store.ids(name), *appended_ids.pop(name, ())]
        with suppress(NotFound):
            return _line(_Estimator(name, msgspec.Raw(await portable.export(service.engine, name, ids))))
        return b""

    yield _line(_Heading(FORMAT_VERSION))
    items = 0
    for sort in (_Template, _Rule):
        for name, entry in (await sort.registry(service).all()).items():
            items += 1
            yield _line(sort(name, _raw(entry)))
    async for names, _ in matching_names(service.engine, None):
        for start in range(0, len(names), _AT_ONCE):
            lines = list(filter(None, await asyncio.gather(*map(export, names[start : start + _AT_ONCE]))))
            items += len(lines)
            advance(len(lines))
            yield b"".join(lines)
    yield _line(_End(items))


def _items(lines: Iterable[bytes]) -> Iterator[_Definition | _Estimator]:
    count = 0
    for number, line in enumerate((line for line in lines if line.strip()), 1):
        try:
            item = _decode(line)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise BadInput(f"line {number:,} is not from `bayesd dump`, or is damaged: {error}") from None
        if isinstance(item, _Heading) != (number == 1):
            raise BadInput("this is not one whole dump: its heading must be the first line, and only that")
        if isinstance(item, _Heading):
            if item.format not in FORMATS:
                raise BadInput(f"this dump has format {item.format}; upgrade bayesd to restore it")
        elif isinstance(item, _End):
            if item.items == count:
                return
            break
        else:
            count += 1
            check_name(item.name)
            yield item
    raise BadInput(f"the dump is cut short or has lines missing, after {count:,} items; make it again")


def _in_groups(lines: Iterable[bytes]) -> Iterator[tuple[list[_Definition], list[_Estimator]]]:
    items = _items(lines)
    while group := list(islice(items, _RESTORED_AT_ONCE)):
        definitions = [item for item in group if not isinstance(item, _Estimator)]
        yield definitions, [item for item in group if isinstance(item, _Estimator)]


async def _held(service: Service, item: _Definition) -> Entries | None:
    held = (await item.registry(service).in_force()).get(item.name)
    return held and item.checked(held)


async def _taken(service: Service, definitions: list[_Definition], estimators: list[_Estimator]) -> list[str]:
    differing = [
        str(item) for item in definitions if await _held(service, item) not in (None, _read(item, item.checked))
    ]
    existing = await passing_heads(service.engine, [item.name for item in estimators], Filter())
    return [*differing, *(f"estimator {name!r}" for name in existing)]


async def check_dump(
    service: Service, lines: Iterable[bytes], if_exists: IfExists, advance: Callable[[int], None]
) -> int:
    """The number of its estimators. Raises, before anything is written, if any of it is unfit or would overwrite."""
    names: set[str] = set()
    trials: deque[Future[None]] = deque()
    # Trying out states is most of a restore's work, so a large dump's is shared among the cores.
    with ProcessPoolExecutor(_CORES, get_context("spawn"), signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        for definitions, estimators in _in_groups(lines):
            if if_exists == "fail" and (taken := await _taken(service, definitions, estimators)):
                raise Conflict(f"the store already has {taken[0]}; pass --if-exists skip or --if-exists overwrite")
            for item in definitions:
                _read(item, item.checked)
            for each in estimators:
                if each.name in names:
                    raise BadInput(f"nothing was restored, because the dump has estimator {each.name!r} twice")
                names.add(each.name)
            if len(names) <= _VALIDATED_ALONE:
                _validate(estimators)
            else:
                trials.append(pool.submit(_validate, estimators))
            if len(trials) > 2 * _CORES:
                await asyncio.wrap_future(trials.popleft())
            advance(len(estimators))
        for trial in trials:
            await asyncio.wrap_future(trial)
    return len(names)


def _validate(estimators: list[_Estimator]) -> None:
    for each in estimators:
        _read(each, validation.read_state)


async def restore(service: Service, lines: Iterable[bytes], if_exists: IfExists, advance: Callable[[int], None]) -> int:
    """Writes what `check_dump` has passed. Returns how many estimators were skipped because their names are taken."""
    skipped = 0
    for definitions, estimators in _in_groups(lines):
        for item in definitions:
            if if_exists == "overwrite" or await _held(service, item) is None:
                await item.registry(service).set(item.name, _read(item, item.checked))
        states = {each.name: _read(each, portable.read_document) for each in estimators}
        jobs = {name: partial(portable.restore, state, if_exists == "overwrite") for name, state in states.items()}
        for outcome in (await service.engine.change_each(jobs)).values():
            if isinstance(outcome, Conflict) and if_exists == "skip":
                skipped += 1
            elif isinstance(outcome, Exception):
                raise outcome
        advance(len(estimators))
    return skipped


def _read(item: _Item, read: Callable[[Any], Result]) -> Result:
    try:
        return read(msgspec.json.decode(item.content))
    except (EstimatorError, ValueError) as error:
        raise BadInput(
            f"nothing was restored, because of {item}: {error}. To restore the rest, remove its line "
            "and lower the count in the last line by one"
        ) from None
