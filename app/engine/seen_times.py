"""The times of the rows that an estimator has counted under `dedupe=time`, in bounded space."""

from bisect import bisect_right
from collections.abc import Iterable

import numpy as np
from msgspec import Struct

from estimators.numeric import Array

TIMES_KEPT = 16
MAX_FUTURE_TIMES = 4096
_SPANS_KEPT = 4


def microseconds(time: float) -> int:
    return round(time * 1e6)


def in_microseconds(times: Array) -> list[int]:
    whole: list[int] = (times * 1e6).round().astype(np.int64).tolist()
    return whole


class SeenTimes(Struct, frozen=True, array_like=True, gc=False):
    """In microseconds. The fields, in order, are the stored format."""

    recent: list[int] = []
    """In order: the newest 16, and besides those all that were in the future, so that they push no others out."""
    forgotten: list[tuple[int, int]] = []
    """Spans that cover all other times. A row outside them is certainly new, as when two batches have swapped."""

    def is_forgotten(self, time: int) -> bool:
        return any(first <= time <= last for first, last in self.forgotten)

    def future(self, now: float) -> int:
        """How many of the times are later than `now`."""
        return len(self.recent) - bisect_right(self.recent, microseconds(now))

    def added(self, times: Iterable[int], now: float) -> "SeenTimes":
        recent = sorted([*self.recent, *times])
        dropped = bisect_right(recent, microseconds(now)) - TIMES_KEPT
        if dropped <= 0:
            return SeenTimes(recent, self.forgotten)
        # What was recent before is forgotten apart from the new times, which keeps any gap between the two.
        newest_old = self.recent[-1] if self.recent else recent[0]
        cut = bisect_right(recent, newest_old, 0, dropped)
        spans = [(recent[start], recent[end - 1]) for start, end in ((0, cut), (cut, dropped)) if start < end]
        return SeenTimes(recent[dropped:], _joined(sorted(self.forgotten + spans)))


def _joined(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Closes the narrowest gaps until few enough spans remain."""
    while len(spans) > _SPANS_KEPT:
        gaps = [spans[at + 1][0] - spans[at][1] for at in range(len(spans) - 1)]
        at = gaps.index(min(gaps))
        spans[at : at + 2] = [(spans[at][0], max(spans[at][1], spans[at + 1][1]))]
    return spans
