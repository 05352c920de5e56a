from typing import ClassVar

import numpy as np
from pydantic import Field

from estimators.distributions.base import NEEDS_ONE, Distribution, Undefined
from estimators.distributions.bucketed import QuantileOfBuckets, at_edges, spread_evenly
from estimators.distributions.empirical import Empirical, NextValue, QuantileOfSource
from estimators.estimate import Estimate
from estimators.kinds.base import Kind, Nothing
from estimators.kinds.sampled import NO_RETRACTION
from estimators.numeric import Array, Numbers
from estimators.schema import Probability, Schema
from estimators.statistics.digest import Digest

MAX_PROBABILITIES = 100


class Params(Schema):
    probabilities: list[Probability] = Field([0.5, 0.9, 0.95, 0.99], min_length=1, max_length=MAX_PROBABILITIES)
    """Whose quantiles the summary gives, in this order. `predict` answers any other."""


def _empirical(digest: Digest) -> Empirical | None:
    if (buckets := digest.weighed_buckets())[:, 2].any():
        return spread_evenly(digest.in_order(), buckets)
    values, weights, is_exact = digest.in_order()
    total = float(weights.sum())
    return Empirical(values, weights / total, is_exact, total) if total else None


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
        return NextValue(data.values, data.shares, data.is_exact, data.size)

    def notes(self, statistic: Digest) -> list[str]:
        if statistic.buckets.floats:
            return ["values came as a histogram, so a quantile is interpolated and its interval spans whole buckets"]
        return ["a digest stands in for the data, so quantiles are approximate"] if statistic.clusters.floats else []

    def effort(self, statistic: Digest) -> float:
        floats = statistic.clusters.floats + statistic.recent.floats
        return (1000 + 100 * len(self.params.probabilities) + 0.1 * floats) * (3 if statistic.buckets.floats else 1)
