"""JSON objects that the service keeps for itself, such as its templates, each under one internal name in the store."""

from collections.abc import Callable, Mapping
from hashlib import blake2b
from typing import Any, TypeAlias

import msgspec

from app import access
from app.engine.record import FORMAT, new_revision, payload
from app.errors import Conflict, NotFound, ServiceError, TooLarge
from app.store.base import INTERNAL_PREFIX, REVISION_BYTES, Operation, Store
from app.writes.preconditions import UNCONDITIONAL, Precondition

Entries: TypeAlias = dict[str, Any]


def version_of(entry: Entries) -> str:
    """A digest of a definition, which is its ETag."""
    return blake2b(msgspec.json.encode(entry), digest_size=8).hexdigest()


class Document:
    """One JSON object, changed by compare-and-set. `name` says what its entries are, such as "templates"."""

    def __init__(self, store: Store, name: str, max_entries: int = 1000, max_megabytes: int = 4) -> None:
        self.name = name
        self._store, self._key = store, INTERNAL_PREFIX + name
        self._max_entries, self._max_megabytes = max_entries, max_megabytes
        self._revision = b""
        self._entries: Entries = {}

    async def read(self) -> Entries:
        """The current entries: the very same dict for as long as they do not change, so never modify it."""
        (head,) = await self._store.heads([self._key])
        if head[:REVISION_BYTES] != self._revision:
            self._entries = msgspec.json.decode(payload(self.name, head)) if head else {}
            self._revision = head[:REVISION_BYTES]
        return self._entries

    async def change(self, change: Callable[[Entries], Entries]) -> Entries:
        """Stores what `change` makes of the entries, and returns them as they were. After a conflict it runs again."""
        while True:
            before, revision = await self.read(), self._revision
            after = change(before)
            content = msgspec.json.encode(after)
            if content == msgspec.json.encode(before):
                return before
            if len(after) > self._max_entries or len(content) > self._max_megabytes * 2**20:
                limits = f"{self._max_entries:,} {self.name}, of {self._max_megabytes} MB in all"
                raise TooLarge(f"a store holds up to {limits}; use wider patterns")
            operation = Operation(self._key, revision, new_revision() + FORMAT + content)
            (outcome,) = await self._store.exchange(self._store.lane(self._key), [operation])
            if isinstance(outcome, ServiceError):
                raise outcome
            if outcome is None:
                return before


class Registry:
    """Named definitions that each apply to a `match`: those stored through the API, and those of the settings file.

    The file's are not stored. They hide stored ones of the same name, and cannot be changed through the API. A token
    with a pattern sees those that may apply to its estimators, and changes those that apply to no others.
    """

    def __init__(self, store: Store, noun: str) -> None:
        self._noun = noun
        self._document = Document(store, f"{noun}s")
        self._stored: Entries | None = None
        self._merged: Entries = {}
        self._configured: Entries = {}

    def configure(self, entries: Mapping[str, Any]) -> None:
        """Replaces those of the settings file."""
        self._configured, self._stored = dict(sorted(entries.items())), None

    async def in_force(self) -> Entries:
        """Every document, whoever asks: the file's first, then by name. It is the same dict while none changes."""
        stored = await self._document.read()
        if stored is not self._stored:
            self._stored, self._merged = stored, self._configured | stored | self._configured
        return self._merged

    async def all(self) -> Entries:
        """The definitions that the caller may see, by name."""
        entries = sorted((await self.in_force()).items())
        return {name: entry for name, entry in entries if access.can_see(entry.get("match"))}

    async def get(self, name: str) -> Entries:
        entry: Entries = self._find(await self.in_force(), name)
        return entry

    async def set(self, name: str, entry: Entries, precondition: Precondition = UNCONDITIONAL) -> bool:
        """Stores a definition, and says whether its name is new."""
        access.require_pattern(entry.get("match"))

        def put(entries: Entries) -> Entries:
            self._check_changeable(entries, name, precondition)
            return dict(sorted((entries | {name: entry}).items()))

        return name not in await self._document.change(put)

    async def delete(self, name: str, precondition: Precondition = UNCONDITIONAL) -> None:
        def remove(entries: Entries) -> Entries:
            self._find(entries | self._configured, name)
            self._check_changeable(entries, name, precondition)
            return {key: kept for key, kept in entries.items() if key != name}

        await self._document.change(remove)

    def _find(self, entries: Entries, name: str) -> Any:
        if name not in entries or not access.can_see(entries[name].get("match")):
            raise NotFound(f"there is no {self._noun} named {name!r}; GET /v1/{self._noun}s lists them")
        return entries[name]

    def _check_changeable(self, stored: Entries, name: str, precondition: Precondition) -> None:
        if existing := self._configured.get(name) or stored.get(name):
            access.require_pattern(existing.get("match"))
        if name in self._configured:
            raise Conflict(f"the settings file defines the {self._noun} {name!r}: change it there, and send SIGHUP")
        precondition.require(f"the {self._noun} {name!r}", version_of(stored[name]) if name in stored else None)
