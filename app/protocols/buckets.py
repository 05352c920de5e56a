"""Histograms of any layout, as their occupied buckets."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from estimators.numeric import LARGEST, Array

MAX_BUCKETS = 10_000
_SCALES = range(-10, 21)


class Buckets(Struct, frozen=True, gc=False):
    """Occupied buckets. An edge at ±`LARGEST` is open. `total`, `least` and `most` are of the values, or NaN."""

    lowers: Array
    uppers: Array
    counts: Array
    total: float = math.nan
    least: float = math.nan
    most: float = math.nan

    def since(self, earlier: "Buckets") -> "Buckets | None":
        """What was added to `earlier`, or None if a count fell. Buckets that overlap, as across scales, are joined."""
        lowers, uppers = np.concatenate([self.lowers, earlier.lowers]), np.concatenate([self.uppers, earlier.uppers])
        counts = np.concatenate([self.counts, -earlier.counts])
        if len(counts):
            order = np.lexsort((uppers, lowers))
            lowers, uppers = lowers[order], np.maximum.accumulate(uppers[order])
            # A bucket of no width, as that of exact zeros, overlaps only its like.
            is_apart = (lowers[1:] >= uppers[:-1]) & (uppers[1:] > lowers[:-1])
            starts = np.flatnonzero(np.concatenate([[True], is_apart]))
            lowers, uppers = lowers[starts], np.maximum.reduceat(uppers, starts)
            counts = np.add.reduceat(counts[order], starts)
        if (counts < 0).any():
            return None
        return _occupied(lowers, uppers, counts, self.total - earlier.total, self.least, self.most)

    def edges(self) -> tuple[Array, Array]:
        """The lower and upper edges, with the open ones closed by the least and the most where those are known."""
        lowers, uppers = self.lowers, self.uppers
        if abs(self.least) < LARGEST:
            lowers = np.where(lowers > -LARGEST, lowers, np.minimum(self.least, uppers))
        if abs(self.most) < LARGEST:
            uppers = np.where(uppers < LARGEST, uppers, np.maximum(self.most, lowers))
        return lowers, uppers

    def values(self) -> Array:
        """A value in each bucket, placed so that with the counts they add up to the total, where that is known."""
        lowers, uppers = self.edges()
        is_open = (lowers <= -LARGEST) | (uppers >= LARGEST)
        finite = np.where(lowers > -LARGEST, lowers, np.where(uppers < LARGEST, uppers, 0.0))
        widths = np.where(is_open, 0.0, uppers - lowers)
        excess, room = self.total - float(self.counts @ finite), float(self.counts @ widths)
        if not math.isfinite(excess):
            return finite + widths / 2
        share = min(max(excess / room, 0.0), 1.0) if room else 0.0
        # What the closed buckets cannot hold lies beyond them.
        rest = excess - share * room
        beyond = uppers >= LARGEST if rest > 0 else lowers <= -LARGEST
        values: Array = finite + share * widths + beyond * (rest / max(float(self.counts @ beyond), 1.0))
        return values


def _occupied(lowers: Array, uppers: Array, counts: Array, total: float, least: float, most: float) -> Buckets:
    kept = np.flatnonzero(counts)
    return Buckets(lowers[kept], uppers[kept], counts[kept], total, least, most)


def _checked(edges: tuple[Array, Array], counts: Array, total: float, least: float, most: float) -> Buckets:
    if not ((counts >= 0) & (counts < 2.0**64)).all():
        raise ValueError("a bucket's count is negative, or not a number")
    lowers, uppers = (side.clip(-LARGEST, LARGEST) for side in edges)
    return _occupied(lowers, uppers, counts, total if abs(total) < LARGEST else math.nan, least, most)


def _check_size(buckets: int) -> None:
    if buckets > MAX_BUCKETS:
        raise ValueError(f"it has more than {MAX_BUCKETS:,} buckets")


def explicit(bounds: Sequence[float], counts: Sequence[float], total: float, least: float, most: float) -> Buckets:
    """The buckets of a histogram with one more count than bounds. Raises ValueError."""
    _check_size(len(counts))
    if len(counts) != len(bounds) + 1:
        raise ValueError("it does not have one more bucket than bounds")
    edges = np.array([-math.inf, *bounds, math.inf])
    if not (edges[1:] >= edges[:-1]).all():
        raise ValueError("its bounds are not in rising order")
    # OTLP gives a sum only for values that cannot be negative.
    if math.isnan(least) and total >= 0 and edges[1] >= 0:
        least = 0.0
    return _checked((edges[:-1], edges[1:]), np.array(counts, float), total, least, most)


def exponential(
    scale: int,
    negative: tuple[int, Sequence[float]],
    zero: tuple[float, float],
    positive: tuple[int, Sequence[float]],
    extent: tuple[float, float, float],
) -> Buckets:
    """The buckets of an exponential histogram. Raises ValueError.

    Each side is an offset and its counts, `zero` a threshold and a count, and `extent` the total, least and most.
    """
    _check_size(len(negative[1]) + len(positive[1]))
    if scale not in _SCALES or not 0 <= zero[0] < LARGEST:
        raise ValueError("its scale or zero threshold is out of range")
    with np.errstate(over="ignore"):
        below, above = (
            np.exp2(np.ldexp(offset + np.arange(len(counts) + 1.0), -scale)) for offset, counts in (negative, positive)
        )
    lowers = np.concatenate([-below[:0:-1], [0.0 - zero[0]], above[:-1]])
    uppers = np.concatenate([-below[-2::-1] if len(below) > 1 else [], [zero[0]], above[1:]])
    return _checked((lowers, uppers), np.array([*negative[1][::-1], zero[1], *positive[1]], float), *extent)
