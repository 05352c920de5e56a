"""A whole store as JSON lines: a heading, the templates, the estimators, and a last line that counts them."""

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

from app.errors import BadInput, Conflict, NotFound
from app.names import check_name
from app.service import Service
from app.settings import StoreSettings
from app.store import StoreOptions
from app.transfer import portable, validation
from app.views.search import Filter, matching_names, passing_heads
from app.writes.definition import Template
from estimators.errors import EstimatorError
from estimators.schema import validate

FORMAT_VERSION = 1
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


class _Template(Struct, tag="template"):
    name: str
    template: msgspec.Raw


class _Estimator(Struct, tag="estimator"):
    name: str
    state: msgspec.Raw


class _End(Struct, tag="end"):
    items: int


_decode = msgspec.json.Decoder(_Heading | _Template | _Estimator | _End).decode


def _line(item: Any) -> bytes:
    return msgspec.json.encode(item) + b"\n"


def _raw(document: Any) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(document))


async def dump(service: Service, advance: Callable[[int], None]) -> AsyncIterator[bytes]:
    """The lines of a dump. Each estimator is whole as of some moment, and `advance` hears how many more are done."""

    async def export(name: str) -> bytes:
        with suppress(NotFound):
            return _line(_Estimator(name, msgspec.Raw(await portable.export(service.engine, name, with_ids=True))))
        return b""

    yield _line(_Heading(FORMAT_VERSION))
    templates = await service.templates.all()
    for name, template in templates.items():
        yield _line(_Template(name, _raw(template)))
    items = len(templates)
    async for names, _ in matching_names(service.engine, None):
        for start in range(0, len(names), _AT_ONCE):
            lines = list(filter(None, await asyncio.gather(*map(export, names[start : start + _AT_ONCE]))))
            items += len(lines)
            advance(len(lines))
            yield b"".join(lines)
    yield _line(_End(items))


def _items(lines: Iterable[bytes]) -> Iterator[_Template | _Estimator]:
    count = 0
    for number, line in enumerate((line for line in lines if line.strip()), 1):
        try:
            item = _decode(line)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise BadInput(f"line {number:,} is not from `bayesd dump`, or is damaged: {error}") from None
        if isinstance(item, _Heading) != (number == 1):
            raise BadInput("this is not one whole dump: its heading must be the first line, and only that")
        if isinstance(item, _Heading):
            if item.format != FORMAT_VERSION:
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


def _in_groups(lines: Iterable[bytes]) -> Iterator[tuple[list[_Template], list[_Estimator]]]:
    items = _items(lines)
    while group := list(islice(items, _RESTORED_AT_ONCE)):
        templates = [item for item in group if isinstance(item, _Template)]
        yield templates, [item for item in group if isinstance(item, _Estimator)]


async def _taken(service: Service, templates: list[_Template], estimators: list[_Estimator]) -> list[str]:
    held = await service.templates.all() if templates else {}
    names = [item.name for item in templates if held.get(item.name) not in (None, _read(item, lambda same: same))]
    existing = await passing_heads(service.engine, [item.name for item in estimators], Filter())
    return [*(f"template {name!r}" for name in names), *(f"estimator {name!r}" for name in existing)]


async def check_dump(
    service: Service, lines: Iterable[bytes], if_exists: IfExists, advance: Callable[[int], None]
) -> int:
    """The number of its estimators. Raises, before anything is written, if any of it is unfit or would overwrite."""
    names: set[str] = set()
    trials: deque[Future[None]] = deque()
    # Trying out states is most of a restore's work, so a large dump's is shared among the cores.
    with ProcessPoolExecutor(_CORES, get_context("spawn"), signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        for templates, estimators in _in_groups(lines):
            if if_exists == "fail" and (taken := await _taken(service, templates, estimators)):
                raise Conflict(f"the store already has {taken[0]}; pass --if-exists skip or --if-exists overwrite")
            for template in templates:
                _read(template, _template)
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
    for templates, estimators in _in_groups(lines):
        held = await service.templates.all() if templates and if_exists != "overwrite" else {}
        for item in templates:
            if item.name not in held:
                await service.templates.put(item.name, _read(item, _template))
        states = {each.name: _read(each, portable.read_document) for each in estimators}
        jobs = {name: partial(portable.restore, state, if_exists == "overwrite") for name, state in states.items()}
        for outcome in (await service.engine.change_each(jobs)).values():
            if isinstance(outcome, Conflict) and if_exists == "skip":
                skipped += 1
            elif isinstance(outcome, Exception):
                raise outcome
        advance(len(estimators))
    return skipped


def _template(document: Any) -> Template:
    template = validate(Template, document)
    _ = template.model
    return template


def _read(item: _Template | _Estimator, read: Callable[[Any], Result]) -> Result:
    what, document = ("template", item.template) if isinstance(item, _Template) else ("estimator", item.state)
    try:
        return read(msgspec.json.decode(document))
    except (EstimatorError, ValueError) as error:
        raise BadInput(
            f"nothing was restored, because of {what} {item.name!r}: {error}. To restore the rest, remove its line "
            "and lower the count in the last line by one"
        ) from None
