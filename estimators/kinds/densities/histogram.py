from bisect import bisect_right
from itertools import pairwise
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from estimators.distributions.base import Distribution
from estimators.distributions.binned import Binned, bin_of
from estimators.distributions.positive import Beta
from estimators.distributions.real import PointMass
from estimators.errors import BadSpecification
from estimators.estimate import Estimate
from estimators.kinds.base import Kind
from estimators.numeric import Array, sum_of_others
from estimators.schema import NonNegative, Positive, Real, Schema
from estimators.statistics.base import FORGOTTEN_SHARE
from estimators.statistics.counts import Counts

MAX_BINS = 10_000


class Prior(Schema):
    alpha: Positive | Annotated[list[Positive], Field(min_length=1, max_length=MAX_BINS)] = 1.0
    """Counts imagined beforehand: a total that is shared out by bin width, or one for each bin."""
    below: NonNegative = 0.0
    """The count imagined below the first edge."""
    above: NonNegative = 0.0
    """The count imagined above the last edge."""


class Params(Schema):
    edges: Annotated[list[Real], Field(min_length=2, max_length=MAX_BINS + 1)]
    """Increasing, and not necessarily evenly. A bin holds its lower edge, and the last one its upper edge too."""


class Histogram(Kind[Counts]):
    """The probability that a number falls in each of some fixed bins.

    The posterior is Dirichlet. Values outside the edges are counted in `below` and `above`, and take their share, so
    `probabilities` then sum to less than 1. The prediction is flat within each bin. Bishop, section 2.5.
    """

    name = "histogram"
    use = "the share of values in fixed ranges, such as latency buckets"
    example: ClassVar = {
        "spec": {"params": {"edges": [0, 10, 25, 50, 100, 250]}},
        "observations": {"values": [12.1, 8.3, 15.8, 48.0, 13.5, 6.2, 19.9, 27.7, 130.5, 16.4, 61.3, 22.8]},
    }
    statistic = Counts
    posterior_family = "dirichlet"
    prior: Prior
    params: Params
    row_effort = 0.1

    def __init__(self, prior: Prior, params: Params) -> None:
        super().__init__(prior, params)
        self.edges = np.array(params.edges)
        widths = np.diff(self.edges)
        if (widths <= 0).any():
            raise BadSpecification("params.edges: each must be above the one before")
        if isinstance(prior.alpha, list) and len(prior.alpha) != len(widths):
            raise BadSpecification(f"prior.alpha: has {len(prior.alpha):,} entries, and there are {len(widths):,} bins")
        alpha = (
            prior.alpha if isinstance(prior.alpha, list) else np.maximum(widths / widths.sum() * prior.alpha, 1e-300)
        )
        self.alpha = np.concatenate([[prior.below], alpha, [prior.above]])

    def _label(self, value: float) -> str:
        """Counts are held under their bin's number. This is `bin_of` in Python's floats."""
        edges = self.params.edges
        return str(bisect_right(edges, value) - (value == edges[-1]))

    def add(self, statistic: Counts, value: float, extra: None, weight: float) -> Counts:
        return statistic.add({self._label(value): weight})

    def add_many(self, statistic: Counts, values: Array, extras: None, weights: Array) -> Counts:
        totals = np.bincount(bin_of(self.edges, values), weights)
        bins = np.flatnonzero(totals)
        return statistic.add(dict(zip(map(str, bins.tolist()), totals[bins].tolist(), strict=True)))

    def remove(self, statistic: Counts, value: float, extra: None, weight: float) -> Counts:
        return statistic.remove({self._label(value): weight})

    def _alpha(self, statistic: Counts) -> Array:
        """Below, each bin, and above."""
        alpha, counts = self.alpha.copy(), statistic.by_label()
        alpha[list(map(int, counts))] += list(counts.values())
        # What has faded to nothing outside the edges no longer makes the prediction's mean unknown.
        alpha[[0, -1]] *= alpha[[0, -1]] > FORGOTTEN_SHARE * alpha.sum()
        return alpha

    def posterior(self, statistic: Counts) -> dict[str, Any]:
        alpha = self._alpha(statistic)
        return {"alpha": alpha[1:-1], "below": alpha[0], "above": alpha[-1]}

    def estimates(self, statistic: Counts) -> dict[str, Estimate]:
        alpha = self._alpha(statistic)
        others = sum_of_others(alpha)[1:-1]
        shares = Beta(alpha[1:-1], others) if others.all() else PointMass(np.ones(1))
        return {"probabilities": Estimate(shares, draw=lambda rng, count: rng.dirichlet(alpha, count)[:, 1:-1])}

    def entry_names(self, name: str) -> list[str]:
        return [f"{low:.15g} to {high:.15g}" for low, high in pairwise(self.edges.tolist())]

    def predictive(self, statistic: Counts, extra: None) -> Distribution:
        alpha = self._alpha(statistic)
        shares = alpha / alpha.sum()
        return Binned(self.edges, shares[1:-1], shares[0], shares[-1])

    def details(self, statistic: Counts) -> dict[str, Any]:
        return {"below": statistic.count("0"), "above": statistic.count(str(len(self.edges)))}

    def notes(self, statistic: Counts) -> list[str]:
        notes: list[str] = self.predictive(statistic, None).details(None).get("notes", [])
        return notes

    def effort(self, statistic: Counts) -> float:
        return 250.0 + 15.0 * len(self.edges)
