"""The rises of cumulative counters and histograms, from the newest point of each stream that feeds an estimator.

A stream is one origin's points with one start time. So a restart is a new stream, and processes that describe
themselves alike do not pass for restarts of each other.
"""

import math

import numpy as np
from msgspec.structs import replace

from app.protocols.buckets import Buckets
from app.protocols.points import Accumulation
from estimators.numeric import LARGEST, Array
from estimators.statistics.base import Page

YOUNG_SECONDS = 300
"""A first point counts whole if its stream is no older. Otherwise it is a baseline."""
MAX_STREAMS = 1000
_IDLE_SECONDS = 3600
_FORGOTTEN = ""
"""The key of the latest start among the streams that have been forgotten."""


class Totals:
    """One estimator's streams, each stored as its start, time and total, then any lowers, uppers and counts."""

    def __init__(self, stored: dict[str, Page[Array]]) -> None:
        self.stored = dict(stored)
        self.duplicates = 0

    def rise(self, point: Accumulation) -> Accumulation | None:
        """What the point adds. None for a baseline, and for one whose rise a point no older has brought already."""
        origin = f"{point.origin}{'h' if isinstance(point.amount, Buckets) else 'c'}@"
        key = f"{origin}{point.start!r}"
        page = self.stored.get(key)
        if page is None:
            counts_whole = self._is_new(origin, point)
            self._make_room(point.time)
            self.stored[key] = _pack(point)
            return point if counts_whole else None
        _, time, total = page.content[:3].tolist()
        if point.time <= time:
            self.duplicates += 1
            return None
        self.stored[key] = _pack(point)
        # A fall is a restart from 0.
        if isinstance(point.amount, Buckets):
            lowers, uppers, counts = page.content[3:].reshape(3, -1)
            gained = point.amount.since(Buckets(lowers, uppers, counts, total if total < LARGEST else math.nan))
            return replace(point, start=time, amount=gained or point.amount)
        return replace(point, start=time, amount=point.amount if point.amount < total else point.amount - total)

    def _is_new(self, origin: str, point: Accumulation) -> bool:
        """Whether all that a stream's first point holds is recent, or came after a restart, and was never counted."""
        forgotten = self.stored.get(_FORGOTTEN)
        if not (0 if forgotten is None else forgotten.content[0]) < point.start < point.time:
            return False
        earlier = (key.startswith(origin) and page.content[0] < point.start for key, page in self.stored.items())
        return point.time - point.start <= YOUNG_SECONDS or any(earlier)

    def _make_room(self, time: float) -> None:
        by_time = sorted((page.content[1], key) for key, page in self.stored.items() if key != _FORGOTTEN)
        excess = len(by_time) + 1 - MAX_STREAMS
        if gone := [key for place, (last, key) in enumerate(by_time) if place < excess or last < time - _IDLE_SECONDS]:
            starts = [self.stored.pop(key).content[0] for key in (*gone, _FORGOTTEN) if key in self.stored]
            self.stored[_FORGOTTEN] = Page(np.array([max(starts), 0.0, 0.0]))


def _pack(point: Accumulation) -> Page[Array]:
    amount = point.amount
    if not isinstance(amount, Buckets):
        return Page(np.array([point.start, point.time, amount]))
    # An export holds only finite numbers.
    total = amount.total if math.isfinite(amount.total) else LARGEST
    return Page(np.concatenate([[point.start, point.time, total], amount.lowers, amount.uppers, amount.counts]))
