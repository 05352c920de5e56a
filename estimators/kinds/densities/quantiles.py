from typing import ClassVar

import numpy as np
from pydantic import Field

from estimators.distributions.base import NEEDS_ONE, Distribution, Undefined
from estimators.distributions.bucketed import QuantileOfBuckets, at_edges, spread_evenly
from estimators.distributions.empirical import Empirical, NextValue, QuantileOfSource, rank_tail
from estimators.estimate import Estimate
from estimators.fits.leading import stride
from estimators.kinds.base import Kind, Nothing
from estimators.kinds.sampled import NO_RETRACTION
from estimators.numeric import Array, Numbers
from estimators.schema import Probability, Schema
from estimators.statistics.digest import Digest

MAX_PROBABILITIES = 100
_DENSITY_STEPS = 8


class Params(Schema):
    probabilities: list[Probability] = Field([0.5, 0.9, 0.95, 0.99], min_length=1, max_length=MAX_PROBABILITIES)
    """Whose quantiles the summary gives, in this order. `predict` answers any other."""


def _empirical(digest: Digest) -> Empirical | None:
    if (buckets := digest.weighed_buckets())[:, 2].any():
        return spread_evenly(digest.in_order(), buckets)
    values, weights, is_exact = digest.in_order()
    total = float(weights.sum())
    return Empirical(values, weights / total, is_exact, total) if total else None


def _plain_rows(digest: Digest) -> Array:
    """The values in the order they came, while all are held exactly and weigh 1. Otherwise none."""
    values, weights = digest.recent.rows(2).T
    is_plain = digest.scale == 1 and not digest.clusters.floats and not digest.buckets.floats and (weights == 1).all()
    return values if is_plain else np.zeros(0)


def _leading(rows: Array) -> Empirical | None:
    """The rows without the last few, but with their whole range. A run of scores shares its rough density."""
    if len(rows) < 2 * _DENSITY_STEPS:
        return None
    count = max(len(rows) & -stride(len(rows), _DENSITY_STEPS), int(rows.argmin()) + 1, int(rows.argmax()) + 1)
    values, weights = np.unique(rows[:count], return_counts=True)
    return Empirical(values, weights / count, size=count)


class Quantiles(Kind[Digest]):
    """Medians and percentiles of numbers, with no assumption about their shape.

    The first 4,095 rows are kept exactly; later a t-digest pools neighbouring values, least of all in the tails, and
    common values stay exact. Intervals come from order statistics, and a bound is null until there are enough rows
    beyond it. A prediction's interval and `tail` go by rank, so a 95% interval needs 39 rows, and a new record after n
    rows has a tail of 2 / (n + 1). Dunning and Ertl, *Computing extremely accurate quantiles using t-digests*.
    """

    name = "quantiles"
    use = "percentiles, such as the p99 of a latency"
    example: ClassVar = {
        "spec": {"params": {"probabilities": [0.5, 0.8]}},
        "observations": {
            "values": [
                *(12.1, 15.3, 11.8, 48.0, 13.5, 14.2, 19.9, 12.7, 230.5, 16.4),
                *(13.1, 22.8, 11.2, 17.6, 14.9, 31.4, 12.4, 18.3, 75.2, 13.8),
            ]
        },
    }
    statistic = Digest
    prior: Nothing
    params: Params
    capabilities = NO_RETRACTION
    depends_on_order = True
    row_effort = 0.15

    def add(self, statistic: Digest, value: float, extra: None, weight: float) -> Digest:
        return statistic.add(value, weight)

    def add_many(self, statistic: Digest, values: Array, extras: None, weights: Array) -> Digest:
        return statistic.add_many(values, weights)

    def estimates(self, statistic: Digest) -> dict[str, Estimate]:
        return {"quantiles": self.at(statistic, np.array(self.params.probabilities))}

    def at(self, statistic: Digest, probabilities: Numbers) -> Estimate:
        """The quantile at any probability, or at each of several."""
        if (data := _empirical(statistic)) is None:
            return Estimate(note=NEEDS_ONE)
        quantiles = QuantileOfSource(data, probabilities)
        if not statistic.buckets.floats:
            return Estimate(quantiles, data.quantile(probabilities))
        known, (*edges, weights) = statistic.in_order(), statistic.weighed_buckets().T
        lowest, highest = (QuantileOfSource(at_edges(known, side, weights), probabilities) for side in edges)
        return Estimate(QuantileOfBuckets(lowest, highest, quantiles), data.quantile(probabilities))

    def entry_names(self, name: str) -> list[str]:
        return [f"p={probability!r}" for probability in self.params.probabilities]

    def predictive(self, statistic: Digest, extra: None) -> Distribution | Undefined:
        if (data := _empirical(statistic)) is None:
            return Undefined(NEEDS_ONE)
        return NextValue(data.values, data.shares, data.is_exact, data.size, _leading(_plain_rows(statistic)))

    def score_ahead(self, statistic: Digest, values: Array) -> tuple[Array, Array] | None:
        rows = _plain_rows(statistic)
        if (leading := _leading(rows)) is None:
            return None
        # The leading rows change after a record, and at the end of their stride.
        step, records = stride(len(rows), _DENSITY_STEPS), (values < leading.values[0]) | (values > leading.values[-1])
        values = values[: min(step - len(rows) % step, np.append(records, True).argmax() + 1)]
        rows, is_earlier = np.sort(rows), np.tri(len(values), k=-1, dtype=bool)
        at_most = rows.searchsorted(values, "right") + (is_earlier & (values <= values[:, None])).sum(axis=1)
        at_least = len(rows) - rows.searchsorted(values) + (is_earlier & (values >= values[:, None])).sum(axis=1)
        return rank_tail(at_most, at_least, len(rows) + np.arange(len(values))), leading.log_density(values)

    def notes(self, statistic: Digest) -> list[str]:
        if statistic.buckets.floats:
            return ["values came as a histogram, so a quantile is interpolated and its interval spans whole buckets"]
        return ["a digest stands in for the data, so quantiles are approximate"] if statistic.clusters.floats else []

    def effort(self, statistic: Digest) -> float:
        floats = statistic.clusters.floats + statistic.recent.floats
        return (1000 + 100 * len(self.params.probabilities) + 0.1 * floats) * (3 if statistic.buckets.floats else 1)
