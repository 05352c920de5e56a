"""The rises of cumulative counters and histograms, from the newest point of each stream that feeds an estimator.

A stream is one origin's points with one start time. So a restart is a new stream, and processes that describe
themselves alike do not pass for restarts of each other.

A `cumulative` estimator follows the stream that it last heard from: its state holds that one's newest total, so that
the next can be appended as an ordinary row.
"""

import math

import numpy as np
from msgspec.structs import replace

from app.engine.ledger import Ledger
from app.engine.record import Record
from app.protocols.buckets import Buckets
from app.protocols.points import Accumulation
from estimators.errors import BadRow
from estimators.numeric import LARGEST, Array
from estimators.state import Totals
from estimators.statistics.base import Page

YOUNG_SECONDS = 300
"""A first point counts whole if its stream is no older. Otherwise it is a baseline."""
MAX_STREAMS = 1000
_IDLE_SECONDS = 3600
_FORGOTTEN = ""
"""The key of the latest start among the streams that have been forgotten."""


class Streams:
    """One estimator's streams, each stored as its start, time and total, then any lowers, uppers and counts."""

    def __init__(self, record: Record) -> None:
        self._ledger = ledger = record.ledger or Ledger()
        # A restored ledger may hold anything.
        self._stored = {key: page for key, page in ledger.totals.items() if _is_whole(page.content)}
        self.newest: Accumulation | None = None
        """The last point that was no duplicate."""
        self.duplicates = 0
        if page := self._stored.get(ledger.followed) if ledger.followed else None:
            if totals := record.state.totals:
                self._stored[ledger.followed] = Page(np.array([page.content[0], totals.stamp, totals.value]))
            else:
                # Someone has turned `cumulative` off, and what was appended before that is not known.
                self._forget([ledger.followed])

    def rise(self, point: Accumulation) -> Accumulation | None:
        """What the point adds. None for a baseline, and for one whose rise a point no older has brought already."""
        page = self._stored.get(key := point.stream())
        if page is None:
            counts_whole = self._is_new(point)
            self._make_room(point.time)
            self._stored[key], self.newest = _pack(point), point
            return point if counts_whole else None
        _, time, total = page.content[:3].tolist()
        if point.time <= time:
            self.duplicates += 1
            return None
        self._stored[key], self.newest = _pack(point), point
        # A fall is a restart from 0.
        if isinstance(point.amount, Buckets):
            lowers, uppers, counts = page.content[3:].reshape(3, -1)
            gained = point.amount.since(Buckets(lowers, uppers, counts, total if total < LARGEST else math.nan))
            return replace(point, start=time, amount=gained or point.amount)
        return replace(point, start=time, amount=point.amount if point.amount < total else point.amount - total)

    def save(self, record: Record) -> None:
        point, followed = self.newest, ""
        if point and not isinstance(point.amount, Buckets) and _can_follow(record, point.amount):
            followed = point.stream()
            record.state = replace(record.state, totals=Totals(point.amount, None, point.time, point.time))
        record.ledger = replace(self._ledger, totals=self._stored, followed=followed)

    def _is_new(self, point: Accumulation) -> bool:
        """Whether all that a stream's first point holds is recent, or came after a restart, and was never counted."""
        forgotten, origin = self._stored.get(_FORGOTTEN), point.stream().partition("@")[0] + "@"
        if not (0 if forgotten is None else forgotten.content[0]) < point.start < point.time:
            return False
        earlier = (key.startswith(origin) and page.content[0] < point.start for key, page in self._stored.items())
        return point.time - point.start <= YOUNG_SECONDS or any(earlier)

    def _make_room(self, time: float) -> None:
        by_time = sorted((page.content[1], key) for key, page in self._stored.items() if key != _FORGOTTEN)
        excess = len(by_time) + 1 - MAX_STREAMS
        if gone := [key for place, (last, key) in enumerate(by_time) if place < excess or last < time - _IDLE_SECONDS]:
            self._forget(gone)

    def _forget(self, keys: list[str]) -> None:
        starts = [self._stored.pop(key).content[0] for key in (*keys, _FORGOTTEN) if key in self._stored]
        self._stored[_FORGOTTEN] = Page(np.array([max(starts), 0.0, 0.0]))


def _can_follow(record: Record, total: float) -> bool:
    """Whether rows that are appended after this total would count just as its stream's rises do."""
    model = record.model
    try:
        is_plain = model.cumulative and model.specification["valid"] is None
        return is_plain and bool(model.reader.read_row(record.state.layout, total, None, None))
    except BadRow:
        return False


def _is_whole(numbers: Array) -> bool:
    return len(numbers) > 0 and len(numbers) % 3 == 0


def _pack(point: Accumulation) -> Page[Array]:
    amount = point.amount
    if not isinstance(amount, Buckets):
        return Page(np.array([point.start, point.time, amount]))
    # An export holds only finite numbers.
    total = amount.total if math.isfinite(amount.total) else LARGEST
    return Page(np.concatenate([[point.start, point.time, total], amount.lowers, amount.uppers, amount.counts]))
