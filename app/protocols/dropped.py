"""The list of what agents sent and was left out, which all workers add to in the store."""

import asyncio
from heapq import nlargest
from time import time
from typing import Any

from app import access
from app.errors import Unavailable
from app.protocols.points import Drops
from app.store.base import Store
from app.writes.documents import Document, Entries
from estimators.numeric import iso_time

KEPT = 1000


def _joined(older: Entries, newer: Entries) -> Entries:
    """The entries of both, with their counts added, and only the latest kept."""
    joined = older | {
        key: entry | {"count": entry["count"] + older[key]["count"]} if key in older else entry
        for key, entry in newer.items()
    }
    if len(joined) <= KEPT:
        return joined
    return dict(nlargest(KEPT, joined.items(), key=lambda item: (item[1]["time"], item[1]["count"])))


class Dropped:
    """The list of what was left out. Counts wait in the worker until `flush`, so that they cost a request no write."""

    def __init__(self, store: Store) -> None:
        self._document = Document(store, "dropped", KEPT, 16)
        self._waiting: Entries = {}

    def add(self, drops: Drops) -> None:
        now = time()
        entries = {
            f"{metric}\n{reason}": {
                "metric": metric,
                "reason": reason,
                "count": drop.count,
                "name": drop.name or None,
                "example": drop.example[:300] or None,
                "time": now,
            }
            for (metric, reason), drop in nlargest(KEPT, drops.items(), key=lambda item: item[1].count)
        }
        self._waiting = _joined(self._waiting, entries)

    async def flush(self) -> None:
        waiting, self._waiting = self._waiting, {}
        try:
            if waiting:
                await self._document.change(lambda stored: _joined(stored, waiting))
        except Unavailable:
            self._waiting = _joined(waiting, self._waiting)
            raise

    async def listed(self) -> list[dict[str, Any]]:
        """The most numerous first. A token with a pattern sees those whose latest series it reaches."""
        # A reader that hangs up must not take the waiting counts with it.
        await asyncio.shield(self.flush())
        scope, entries = access.scope(), (await self._document.read()).values()
        seen = [entry for entry in entries if scope is None or (entry["name"] and scope.matches(entry["name"]))]
        seen.sort(key=lambda entry: (-entry["count"], entry["metric"]))
        return [entry | {"time": iso_time(entry["time"])} for entry in seen]
