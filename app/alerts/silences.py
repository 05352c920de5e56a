"""Silences: spans of time in which some alerts are told to nobody."""

import secrets
from time import time

from msgspec import Struct

from app import access
from app.alerts.rules import Seconds
from app.names import NameText, Pattern, PatternText
from app.store.base import Store
from app.writes.documents import Entries, Registry
from estimators.numeric import iso_time
from estimators.schema import Schema


class NewSilence(Schema):
    """With neither `rule` nor `match`, it covers every alert."""

    rule: NameText | None = None
    match: PatternText | None = None
    """Only the alerts of these estimators."""
    seconds: Seconds


class Silence(Struct, frozen=True):
    rule: str | None
    pattern: Pattern | None

    def covers(self, rule: str, name: str) -> bool:
        return self.rule in (None, rule) and (self.pattern is None or bool(self.pattern.matches(name)))


def _unexpired(entries: Entries) -> Entries:
    now = time()
    return {key: entry for key, entry in entries.items() if entry["until"] > now}


def _describe(key: str, entry: Entries) -> Entries:
    return {"id": key, **entry, "until": iso_time(entry["until"])}


class Silences(Registry):
    def __init__(self, store: Store) -> None:
        super().__init__(store, "silence")

    async def add(self, silence: NewSilence) -> Entries:
        """Stores a silence, clears away those that have ended, and returns its description."""
        access.require_pattern(silence.match)
        key = secrets.token_hex(6)
        entry = {"rule": silence.rule, "match": silence.match, "until": time() + silence.seconds}
        await self._document.change(lambda entries: _unexpired(entries) | {key: entry})
        return _describe(key, entry)

    async def described(self) -> list[Entries]:
        """The silences that the caller may see, the first to end first."""
        entries = sorted(_unexpired(await self.all()).items(), key=lambda item: item[1]["until"])
        return [_describe(key, entry) for key, entry in entries]

    async def active(self) -> list[Silence]:
        entries = _unexpired(await self.in_force()).values()
        return [Silence(entry["rule"], entry["match"] and Pattern(entry["match"])) for entry in entries]
