"""Definitions for estimators that first observations create. All are stored together, under one internal name."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from app.engine.engine import Engine
from app.engine.record import FORMAT, new_revision, payload
from app.errors import NotFound, ServiceError, TooLarge
from app.store.base import ABSENT, INTERNAL_PREFIX, REVISION_BYTES, Operation
from app.writes.definition import Template
from estimators.schema import validate

MAX_TEMPLATES = 1000
MAX_TEMPLATE_BYTES = 4 * 2**20
"""Of all together."""
_NAME = INTERNAL_PREFIX + "templates"

Described = dict[str, dict[str, Any]]


def _describe(template: Template) -> dict[str, Any]:
    return {"match": template.match, **template.model.specification, **msgspec.structs.asdict(template.metadata)}


def _not_found(name: str) -> NotFound:
    return NotFound(f"there is no template named {name!r}; GET /v1/templates lists them")


class Templates:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._revision = ABSENT
        self._by_priority: list[Template] = []

    async def _load(self) -> tuple[bytes, Described]:
        (head,) = await self._engine.store.heads([_NAME])
        return head[:REVISION_BYTES], msgspec.json.decode(payload("templates", head)) if head else {}

    async def all(self) -> Described:
        """By name."""
        return (await self._load())[1]

    async def get(self, name: str) -> dict[str, Any]:
        described = await self.all()
        if name not in described:
            raise _not_found(name)
        return described[name]

    async def put(self, name: str, template: Template) -> tuple[bool, dict[str, Any]]:
        """Whether it is new, and the template with its defaults written out."""
        described = _describe(template)
        before = await self._change(lambda templates: templates | {name: described})
        return name not in before, described

    async def delete(self, name: str) -> None:
        before = await self._change(lambda templates: {key: kept for key, kept in templates.items() if key != name})
        if name not in before:
            raise _not_found(name)

    async def matching(self, names: Sequence[str]) -> dict[str, Template]:
        """The pattern with the most literal characters wins, then the first by name."""
        revision, described = await self._load()
        if revision != self._revision:
            templates = [validate(Template, each) for each in described.values()]
            self._revision = revision
            self._by_priority = sorted(templates, key=lambda template: -template.pattern.literal_length)
        by_priority = self._by_priority

        def match() -> dict[str, Template]:
            found = ((name, next((each for each in by_priority if each.pattern.matches(name)), None)) for name in names)
            return {name: template for name, template in found if template is not None}

        return await self._engine.threads.run(len(names) * (1 + 0.2 * len(by_priority)), match)

    async def _change(self, change: Callable[[Described], Described]) -> Described:
        """Returns them as they were before."""
        store = self._engine.store
        while True:
            revision, before = await self._load()
            after = dict(sorted(change(before).items()))
            head = new_revision() + FORMAT + msgspec.json.encode(after)
            if len(after) > MAX_TEMPLATES or len(head) > MAX_TEMPLATE_BYTES:
                raise TooLarge(f"a store holds up to {MAX_TEMPLATES:,} templates, of 4 MB in all; use wider patterns")
            (outcome,) = await store.exchange(store.lane(_NAME), [Operation(_NAME, revision, head)])
            if isinstance(outcome, ServiceError):
                raise outcome
            if outcome is None:
                return before
