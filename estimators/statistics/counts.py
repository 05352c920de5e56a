"""Weighted counts by label."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
from msgspec import field

from estimators.errors import BadRow
from estimators.numeric import Array
from estimators.pacing import by_key, in_order, paced, types_of
from estimators.statistics.base import RESCALE_BELOW, RETRACTION_PRECISION, Statistic, remainder
from estimators.statistics.paged_map import PagedMap

MAX_LABELS = 1_000_000
_FORGOTTEN = 2.0**-64
"""A label is dropped, when the counts are rescaled, if its share of a row is below this."""

Outcome: TypeAlias = str | dict[str, float]
"""One label, or counts by label."""


def weighted(outcome: Outcome, weight: float) -> dict[str, float]:
    if isinstance(outcome, str):
        return {outcome: weight}
    return {label: count * weight for label, count in outcome.items()}


class Counts(Statistic, frozen=True):
    scale: float = 1.0
    """What `scaled` is multiplied by, so that fading touches no label."""
    scaled: PagedMap = field(default_factory=PagedMap)

    def __len__(self) -> int:
        return self.scaled.size

    def by_label(self) -> dict[str, float]:
        """The counts, in label order."""
        labels, counts = self.in_label_order()
        return by_key(labels, counts.tolist())

    def in_label_order(self) -> tuple[list[str], Array]:
        scaled = dict(self.scaled.items())
        labels = in_order(scaled)
        return labels, np.fromiter(map(scaled.__getitem__, paced(labels)), float, len(labels)) * self.scale

    def room(self) -> int:
        """How many more labels it can hold."""
        return MAX_LABELS - self.scaled.size

    def count(self, label: str) -> float:
        return self.scaled.get(label) * self.scale

    def add(self, counts: Mapping[str, float]) -> "Counts":
        held, scale = self.scaled.get, self.scale
        # Checked first, since a batch that is refused is halved and tried again, and each try would copy pages.
        if (
            len(counts) > self.room()
            and sum(count > 0 and not held(label) for label, count in counts.items()) > self.room()
        ):
            raise BadRow("value", f"would be one label too many: an estimator holds up to {MAX_LABELS:,}")
        changes = {label: held(label) + count / scale for label, count in counts.items()}
        if changes and max(changes.values()) * scale > 1e250:
            raise BadRow("value", "is too large: with its weight, the counts would overflow")
        return Counts(scale, self.scaled.updated(changes))

    def add_many(self, outcomes: Sequence[Outcome], weights: Array) -> "Counts":
        if weights.min() == weights.max() and dict not in types_of(outcomes):
            return self.add(weighted(dict(Counter(map(str, paced(outcomes)))), float(weights[0])))
        totals: dict[str, float] = defaultdict(float)
        for outcome, weight in zip(outcomes, weights.tolist(), strict=True):
            for label, count in weighted(outcome, weight).items():
                totals[label] += count
        return self.add(totals)

    def remove(self, counts: Mapping[str, float]) -> "Counts":
        left = {label: remainder(self.count(label), count) / self.scale for label, count in counts.items()}
        return Counts(self.scale, self.scaled.updated(left))

    def faded(self, factor: float) -> "Counts":
        scale = self.scale * factor
        if scale >= RESCALE_BELOW:
            return Counts(scale, self.scaled)
        counts = ((label, count * self.scale * factor) for label, count in self.scaled.items())
        return Counts(1.0, PagedMap.of({label: count for label, count in counts if count >= _FORGOTTEN}))

    def is_spent(self) -> bool:
        return sum(self.by_label().values()) < RETRACTION_PRECISION

    def merged(self, other: "Counts") -> "Counts":
        return self.add(other.by_label())
