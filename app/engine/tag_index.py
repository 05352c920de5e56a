"""The index from tags to names, which each commit keeps up."""

import asyncio
from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b

from app.engine.record import FORMAT, Record, new_revision
from app.store.base import ABSENT, INTERNAL_PREFIX, Operation, Store

_MARKER = INTERNAL_PREFIX + "tag-index"
_NONE: frozenset[bytes] = frozenset()


@lru_cache(maxsize=8192)
def tag_digest(key: str, text: str) -> bytes:
    """A tag as the index knows it. Searches check each name's tags, so a collision only costs time."""
    return blake2b(f"{key}:{text}".encode(errors="surrogatepass"), digest_size=8).digest()


def changed_tags(base: Record | None, record: Record | None) -> tuple[frozenset[bytes], frozenset[bytes]]:
    """The tags to add to the index and to drop from it. Those of a record in format 1 are not in it yet."""
    before = base.metadata.tags if base and base.checkpoint else {}
    after = record.metadata.tags if record else {}
    if before is after or before == after:
        return _NONE, _NONE
    old, new = (frozenset(map(tag_digest, tags, tags.values())) for tags in (before, after))
    return new - old, old - new


class TagIndex:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.is_known_complete = False

    async def is_complete(self) -> bool:
        """Whether it covers every estimator, as it does once those of format 1 have been migrated."""
        self.is_known_complete = self.is_known_complete or await self._store.heads([_MARKER]) != [ABSENT]
        return self.is_known_complete

    async def mark_complete(self) -> None:
        marking = Operation(_MARKER, ABSENT, new_revision() + FORMAT + b"{}")
        await self._store.exchange(self._store.lane(_MARKER), [marking])

    async def names(self, prefix: str, after: str, limit: int, tags: Sequence[tuple[str, str]]) -> list[str]:
        """As `Store.names`, but leaves out as many as it can of those that lack one of the tags."""
        if not tags or not await self.is_complete():
            return await self._store.names(prefix, after, limit)
        pages = await asyncio.gather(*[self._store.names(prefix, after, limit, tag_digest(*tag)) for tag in tags])
        # The rarest tag's page is the shortest, or reaches furthest.
        return max(pages, key=lambda page: (-len(page), page[-1:]))
