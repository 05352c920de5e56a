from functools import partial
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.random import Generator
from pydantic import Field

from estimators.distributions.base import Distribution
from estimators.distributions.labels import DirichletMultinomial
from estimators.distributions.positive import Beta
from estimators.distributions.real import PointMass
from estimators.errors import BadSpecification, TooMuchWork
from estimators.estimate import Estimate, proportion
from estimators.kinds.shared import OnCounts, require_labels
from estimators.numeric import Array, sum_of_others
from estimators.pacing import by_key, paced
from estimators.schema import Label, Positive, Schema
from estimators.statistics.counts import MAX_LABELS, Counts


class DirichletPrior(Schema):
    alpha: Positive | Annotated[dict[Label, Positive], Field(min_length=1, max_length=MAX_LABELS)] = 1.0
    """Counts imagined beforehand: by label, or one number for each of `categories`, or the weight of unseen labels."""


class Params(Schema):
    categories: Annotated[list[Label], Field(min_length=1, max_length=MAX_LABELS)] | None = None
    """The only labels allowed. Without them, or `alpha` by label, any label is."""


class Categorical(OnCounts):
    """The share of each label, from single labels or from `{label: count}`.

    With a closed set of labels the posterior is Dirichlet. Otherwise it is a Dirichlet process: a seen label has
    count / (N + alpha), and `unseen` is the rest. Bishop, section 2.2.1.
    """

    name = "categorical"
    use = "the shares of labels, such as status codes or browsers"
    example: ClassVar = {"observations": {"values": ["ok", "ok", "timeout", "ok", "error", "ok", "timeout"]}}
    posterior_family = "dirichlet"
    prior: DirichletPrior
    params: Params

    def __init__(self, prior: DirichletPrior, params: Params) -> None:
        super().__init__(prior, params)
        categories, alpha = params.categories, prior.alpha
        if categories and len(set(categories)) < len(categories):
            raise BadSpecification("params.categories: a label is listed twice")
        if isinstance(alpha, dict):
            if categories and set(categories) != set(alpha):
                raise BadSpecification("prior.alpha: its labels must be those of params.categories")
            self.closed, self.unseen_alpha = {label: alpha[label] for label in categories or sorted(alpha)}, None
        else:
            self.closed, self.unseen_alpha = dict.fromkeys(categories or (), alpha), None if categories else alpha

    def check(self, value: Any, extra: None) -> None:
        if self.closed:
            require_labels(value, self.closed)
        elif type(value) is list and len(value) > MAX_LABELS and len(set(paced(value))) > MAX_LABELS:
            # Counting up to the limit would take seconds.
            raise TooMuchWork(f"value: the rows have over {MAX_LABELS:,} labels, which is all that an estimator holds")

    def _counts_and_alpha(self, statistic: Counts) -> tuple[list[str], Array, Array]:
        if not self.closed:
            labels, counts = statistic.in_label_order()
            return labels, counts, counts
        counts = np.array([statistic.count(label) for label in self.closed])
        return list(self.closed), counts, counts + np.fromiter(paced(self.closed.values()), float)

    def posterior(self, statistic: Counts) -> dict[str, Any]:
        labels, _, alpha = self._counts_and_alpha(statistic)
        if not labels:
            return {"alpha": self.unseen_alpha}
        return {"alpha": by_key(labels, alpha.tolist())}

    def estimates(self, statistic: Counts) -> dict[str, Estimate]:
        labels, counts, alpha = self._counts_and_alpha(statistic)
        others = sum_of_others(alpha) + (self.unseen_alpha or 0.0)
        shares = Beta(alpha, others) if others.all() else PointMass(np.ones(1))
        found = {
            "probabilities": Estimate(shares, labels=labels, draw=partial(self._draw, alpha)),
            "probabilities_ml": proportion(counts, counts.sum(), labels),
        }
        if self.unseen_alpha:
            found["unseen"] = Estimate(Beta(self.unseen_alpha, alpha.sum()) if labels else PointMass(1.0))
        return found

    def _draw(self, alpha: Array, rng: Generator, count: int) -> Array:
        """Draws of the probabilities. With an open set of labels, each falls short of 1 by the unseen share."""
        return rng.dirichlet(np.append(alpha, self.unseen_alpha or []), count)[:, : len(alpha)]

    def predictive(self, statistic: Counts, extra: None) -> Distribution:
        labels, _, alpha = self._counts_and_alpha(statistic)
        return DirichletMultinomial(labels, alpha, self.unseen_alpha)

    def effort(self, statistic: Counts) -> float:
        return 100.0 + 15.0 * max(len(statistic), len(self.closed))
