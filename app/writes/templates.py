"""Templates: definitions for the estimators that first observations create."""

import re
from collections.abc import Callable, Sequence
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
        self._first_match: Callable[[str], Any] = re.compile("").match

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
            self._first_match = re.compile("|".join(f"(?:{each.pattern.regex})()" for each in self._by_priority)).match
        by_priority, first_match = self._by_priority, self._first_match

        def match() -> dict[str, Template]:
            return {found.string: by_priority[found.lastindex - 1] for found in filter(None, map(first_match, names))}

        return await self._threads.run(len(names) * (0.4 + 0.02 * len(by_priority)), match) if by_priority else {}
