"""The moments of the features of each class, one page a class."""

import math
from bisect import bisect_left

import numpy as np
from msgspec import field
from msgspec.structs import astuple

from estimators.errors import BadRow
from estimators.numeric import Array
from estimators.statistics.base import Page, Statistic, never_held
from estimators.statistics.moments import DiagonalMoments, VectorMoments, no_entries

MAX_CLASSES = 256
MAX_NUMBERS = 2**21
"""In the scatters of all classes together."""
_FORGOTTEN = 2.0**-64
"""A class is dropped once it has faded to this share of the weight that it had at its last row."""


class Classes(Statistic, frozen=True):
    diagonal: bool = False
    labels: tuple[str, ...] = ()
    """In order."""
    pages: tuple[Page[Array], ...] = ()
    """Rows: the weight, repeated; the mean; its low part; the noise; and then the scatter."""
    scales: Array = field(default_factory=no_entries)
    """How far each class has faded since its page was written."""

    @property
    def size(self) -> int:
        """How many numbers it holds."""
        return len(self.pages) * self.pages[0].content.size if self.pages else 0

    @property
    def width(self) -> int:
        return self.pages[0].content.shape[1] if self.pages else 0

    def room(self) -> int:
        """How many more classes it takes. Needs one class."""
        return min(MAX_CLASSES, MAX_NUMBERS // self.pages[0].content[4:].size) - len(self.labels)

    def _at(self, position: int) -> VectorMoments:
        page, scale = self.pages[position].content, self.scales.item(position)
        if self.diagonal:
            moments: VectorMoments = DiagonalMoments(page.item(0), page[1], page[2], page[4], page[3])
        else:
            moments = VectorMoments(page.item(0), page[1], page[2], page[4:], page[3])
        return moments if scale == 1 else moments.faded(scale)

    def by_class(self) -> list[VectorMoments]:
        return [self._at(position) for position in range(len(self.labels))]

    def of(self, label: str) -> VectorMoments:
        if label in self.labels:
            return self._at(self.labels.index(label))
        return DiagonalMoments() if self.diagonal else VectorMoments()

    def updated(self, label: str, moments: VectorMoments) -> "Classes":
        """A copy with this class's moments set. One of no weight is removed."""
        if not moments.is_finite():
            raise BadRow("x", "is too large: with its weight and the data so far, the state would overflow")
        start = bisect_left(self.labels, label)
        end = start + (self.labels[start : start + 1] == (label,))
        weight, mean, low, scatter, noise = astuple(moments)
        if end == start and len(self.labels) >= (most := min(MAX_CLASSES, MAX_NUMBERS // scatter.size)):
            raise BadRow("value", f"would be one class too many: with {len(mean)} features there may be {most}")
        page = np.empty((4 + scatter.size // len(mean), len(mean)))
        page[0], page[1], page[2], page[3], page[4:] = weight, mean, low, noise, scatter
        kept = int(weight > 0)
        return Classes(
            self.diagonal,
            self.labels[:start] + (label,) * kept + self.labels[end:],
            self.pages[:start] + (Page(page),) * kept + self.pages[end:],
            np.concatenate([self.scales[:start], [1.0] * kept, self.scales[end:]]),
        )

    def add_many(self, labels: list[str], features: Array, weights: Array) -> "Classes":
        codes = {label: code for code, label in enumerate(dict.fromkeys(labels))}
        coded = np.fromiter(map(codes.__getitem__, labels), np.intp, len(labels))
        groups = np.split(np.argsort(coded, kind="stable"), np.cumsum(np.bincount(coded))[:-1])
        own = self
        for label, rows in zip(codes, groups, strict=True):
            own = own.updated(label, own.of(label).add_many(features[rows], weights[rows]))
        return own

    def remove(self, label: str, features: Array, weight: float) -> "Classes":
        if label not in self.labels:
            raise never_held()
        return self.updated(label, self.of(label).remove(features, weight))

    def faded(self, factor: float) -> "Classes":
        scales = self.scales * factor
        if scales.min(initial=math.inf) >= _FORGOTTEN:
            return Classes(self.diagonal, self.labels, self.pages, scales)
        kept = np.flatnonzero(scales >= _FORGOTTEN)
        labels, pages = tuple(self.labels[at] for at in kept), tuple(self.pages[at] for at in kept)
        return Classes(self.diagonal, labels, pages, scales[kept])

    def merged(self, other: "Classes") -> "Classes":
        own = self
        for label, moments in zip(other.labels, other.by_class(), strict=True):
            own = own.updated(label, own.of(label).merged(moments))
        return own
