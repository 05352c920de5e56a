"""Templates: definitions for the estimators that first observations create."""

from collections.abc import Sequence
from itertools import filterfalse
from typing import Any

import msgspec

from app.engine.engine import Engine
from app.writes.definition import Template
from app.writes.documents import Entries, Registry
from app.writes.preconditions import UNCONDITIONAL, Precondition
from estimators.schema import validate


def describe_template(template: Template) -> dict[str, Any]:
    """The template as it is stored and shown, with its defaults written out."""
    return {"match": template.match, **template.model.specification, **msgspec.structs.asdict(template.metadata)}


class Templates(Registry):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine.store, "template")
        self._threads = engine.threads
        self._described: Entries | None = None
        self._by_priority: list[Template] = []

    async def put(
        self, name: str, template: Template, precondition: Precondition = UNCONDITIONAL
    ) -> tuple[bool, dict[str, Any]]:
        """Stores a template. Returns whether it is new, and its description."""
        described = describe_template(template)
        return await self.set(name, described, precondition), described

    async def matching(self, names: Sequence[str]) -> dict[str, Template]:
        """The template for each name that has one.

        The pattern with the most literal characters wins, then the settings file's, then the first by name.
        """
        described = await self.in_force()
        if described is not self._described:
            templates = [validate(Template, each) for each in described.values()]
            self._described = described
            self._by_priority = sorted(templates, key=lambda template: -template.pattern.literal_length)
        by_priority = self._by_priority

        def match() -> dict[str, Template]:
            found: dict[str, Template] = {}
            for template in by_priority:
                found |= dict.fromkeys(
                    filter(template.pattern.matches, filterfalse(found.__contains__, names)), template
                )
            return found

        return await self._threads.run(len(names) * (1 + 0.2 * len(by_priority)), match)
