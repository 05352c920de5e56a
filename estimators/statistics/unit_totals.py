"""A running total for each of millions of units, where one event rewrites only a few small pages.

An entry is a unit's key and its total, and a table is entries in the order of their keys. There are three tiers, as in
a log-structured merge tree: the `newest` few entries hide those in the `recent` page, which hide the `settled` pages.
"""

import math
from bisect import bisect_right

import numpy as np
from msgspec import field
from numpy.typing import NDArray

from estimators.errors import BadRow
from estimators.numeric import Array, ones
from estimators.statistics.base import Page, Statistic
from estimators.statistics.moments import Moments

MAX_UNITS = 5_000_000
_NEWEST = 48
_RECENT = 4096
_PAGE = 16_384
"""The most entries in each. A settled page that outgrows this is split."""
_DRIFT = 1e-11
"""The moments are worked out afresh once rounding could have moved their scatter by this share."""
_CANCELLED = 1e-13
"""A total below this share of the amounts just added is what rounding leaves of a full refund."""


def _no_entries() -> Array:
    return np.zeros((2, 0))


def _found(table: Array, keys: Array) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """Where each key is or belongs, and whether it is there."""
    places = table[0].searchsorted(keys)
    return places, table[0].take(places, mode="clip") == keys if table.size else np.zeros(len(keys), bool)


def _overlaid(table: Array, newer: Array) -> Array:
    kept = table[:, ~_found(newer, table[0])[1]]
    joined = np.concatenate([kept, newer], axis=1)
    # The stable sort merges two sorted runs in one pass.
    merged: Array = joined.take(joined[0].argsort(kind="stable"), axis=1)
    return merged


def _moments_of(totals: Array) -> Moments:
    if len(totals) == 1:
        return Moments().add(float(totals[0]), 1.0)
    return Moments().add_many(totals, ones(len(totals))) if len(totals) else Moments()


class UnitTotals(Statistic, frozen=True):
    moments: Moments = field(default_factory=Moments)
    """Of the units' totals, so its weight is their number."""
    positive: float = 0.0
    """How many totals are above 0."""
    newest: Array = field(default_factory=_no_entries)
    recent: Page[Array] = field(default_factory=lambda: Page(_no_entries()))
    settled: tuple[Page[Array], ...] = ()
    """Each holds the keys from its first up to the next page's first."""

    def add(self, keys: Array, amounts: Array, turnovers: Array | None = None) -> "UnitTotals":
        """`keys` are distinct and in order. `turnovers` are the amounts without signs, if those are sums themselves."""
        before = self._totals(keys)
        is_known = ~np.isnan(before)
        after = np.where(is_known, before, 0.0) + amounts
        after *= abs(after) > _CANCELLED * (abs(amounts) if turnovers is None else turnovers)
        if not (changed := after != before).any():
            return self
        keys, after, before = keys[changed], after[changed], before[changed & is_known]
        moments = self.moments.merged(_moments_of(after))
        if len(before):
            moments = moments.without(_moments_of(before))
        if moments.weight > MAX_UNITS:
            raise BadRow("unit", f"would be one too many: an estimator holds up to {MAX_UNITS:,} units")
        positive = self.positive + int(np.count_nonzero(after > 0)) - int(np.count_nonzero(before > 0))
        result = UnitTotals(moments, positive, *self._with_entries(np.array([keys, after])))
        if moments.noise > _DRIFT * moments.scatter:
            return UnitTotals(_moments_of(result.entries()[1]), positive, result.newest, result.recent, result.settled)
        return result

    def _totals(self, keys: Array) -> Array:
        """NaN for a new unit."""
        totals = np.full(len(keys), np.nan)
        tables = [(self.settled[page].content, part) for page, part in _parts(self.settled, keys)]
        for table, part in (*tables, (self.recent.content, slice(None)), (self.newest, slice(None))):
            places, is_there = _found(table, keys[part])
            totals[part][is_there] = table[1, places[is_there]]
        return totals

    def _with_entries(self, entries: Array) -> tuple[Array, Page[Array], tuple[Page[Array], ...]]:
        newest = _overlaid(self.newest, entries)
        if newest.shape[1] <= _NEWEST:
            return newest, self.recent, self.settled
        recent, settled = _overlaid(self.recent.content, newest), self.settled
        if (surplus := recent.shape[1] - _RECENT) > 0:
            recent, settled = _settle(recent, settled, surplus)
        return _no_entries(), Page(recent), settled

    def entries(self) -> Array:
        settled = np.concatenate([_no_entries(), *(page.content for page in self.settled)], axis=1)
        return _overlaid(settled, _overlaid(self.recent.content, self.newest))

    def merged(self, other: "UnitTotals") -> "UnitTotals":
        return self.add(*other.entries()) if self.moments.weight else other

    def is_finite(self) -> bool:
        return math.isfinite(self.moments.scatter)


def _parts(pages: tuple[Page[Array], ...], keys: Array) -> list[tuple[int, slice]]:
    """The pages that some of these keys belong to, each with its stretch of the keys."""
    parts, start = [], 0
    while pages and start < len(keys):
        following = bisect_right(pages, keys[start], 1, key=lambda page: page.content.item(0))
        end = int(keys.searchsorted(pages[following].content.item(0))) if following < len(pages) else len(keys)
        parts.append((following - 1, slice(start, max(end, start + 1))))
        start = parts[-1][1].stop
    return parts


def _settle(recent: Array, settled: tuple[Page[Array], ...], surplus: int) -> tuple[Array, tuple[Page[Array], ...]]:
    """Moves at least `surplus` recent entries into as few settled pages as can take them."""
    parts = _parts(settled, recent[0]) or [(0, slice(0, recent.shape[1]))]
    pages = [[page] for page in settled] or [[Page(_no_entries())]]
    stays = np.ones(recent.shape[1], bool)
    for page, part in sorted(parts, key=lambda each: each[1].start - each[1].stop):
        table = _overlaid(pages[page][0].content, recent[:, part])
        pages[page] = [Page(piece.copy()) for piece in np.array_split(table, -(-table.shape[1] // _PAGE), axis=1)]
        stays[part] = False
        if (surplus := surplus - (part.stop - part.start)) <= 0:
            break
    return recent.compress(stays, axis=1), tuple(page for pieces in pages for page in pieces)
