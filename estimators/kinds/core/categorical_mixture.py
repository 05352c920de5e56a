from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.random import Generator
from pydantic import Field
from scipy import special

from estimators.distributions.beta_mixture import BetaMixture
from estimators.distributions.labels import DirichletMultinomialMixture
from estimators.errors import BadSpecification
from estimators.estimate import Estimate
from estimators.kinds.base import Nothing
from estimators.kinds.shared import OnCounts, require_labels
from estimators.numeric import Array, sum_of_others
from estimators.schema import Label, NonNegative, Schema
from estimators.statistics.counts import Counts

MAX_COMPONENTS = 64
MAX_LABELS = 1000
_NEGLIGIBLE = 1e-17
"""A component with less weight than this moves no digit of an estimate."""


class Component(Schema):
    weight: NonNegative
    """How probable this component is beforehand. The weights are scaled to sum to 1."""
    alpha: Annotated[
        dict[Label, Annotated[float, Field(ge=1e-100, le=1e100)]], Field(min_length=2, max_length=MAX_LABELS)
    ]
    """Counts imagined beforehand, by label. Every component has the same labels, and no others are allowed."""


class MixturePrior(Schema):
    components: Annotated[list[Component], Field(min_length=1, max_length=MAX_COMPONENTS)]
    """The rival beliefs about the shares."""


class CategoricalMixture(OnCounts):
    """The share of each label, under a mixture of up to 64 Dirichlet priors over up to 1,000 labels.

    Each component is updated as in `categorical`, and its weight is multiplied by how well it foresaw the data.
    `weights` is then the probability of each. Bishop, sections 2.2.1 and 3.4.
    """

    name = "categorical_mixture"
    use = "the shares of labels and which of several known regimes gave them, such as a sound or a worn machine"
    example: ClassVar = {
        "spec": {
            "prior": {
                "components": [
                    {"weight": 0.9, "alpha": {"pass": 45, "rework": 4, "scrap": 1}},
                    {"weight": 0.1, "alpha": {"pass": 12, "rework": 5, "scrap": 3}},
                ]
            }
        },
        "observations": {
            "values": ["pass", "pass", "rework", "pass", "scrap", "pass", "pass", "rework", "pass", "pass"]
        },
    }
    posterior_family = "dirichlet_mixture"
    prior: MixturePrior
    params: Nothing

    def __init__(self, prior: MixturePrior, params: Nothing) -> None:
        super().__init__(prior, params)
        components = prior.components
        self.allowed, self.labels = components[0].alpha, sorted(components[0].alpha)
        for position, component in enumerate(components):
            if component.alpha.keys() != self.allowed.keys():
                raise BadSpecification(f"prior.components.{position}.alpha: its labels differ from the first one's")
        if not any(component.weight for component in components):
            raise BadSpecification("prior.components: at least one needs a `weight` above 0")
        self.log_weights = special.xlogy(1.0, [component.weight for component in components])
        self.alpha = np.array([[component.alpha[label] for label in self.labels] for component in components])

    def check(self, value: Any, extra: None) -> None:
        require_labels(value, self.allowed)

    def predictive(self, statistic: Counts, extra: None) -> DirichletMultinomialMixture:
        counts, logs = np.array([statistic.count(label) for label in self.labels]), self.log_weights
        seen = counts > 1e-200
        if seen.any():
            # The marginal likelihood, less the factors that all components share and that would swamp the rest.
            each = special.betaln(self.alpha[:, seen], counts[seen]).sum(axis=1)
            logs = logs + special.betaln(self.alpha.sum(axis=1), counts.sum()) - each
        weights = np.exp(logs - logs.max())
        return DirichletMultinomialMixture(self.labels, weights / weights.sum(), self.alpha + counts)

    def posterior(self, statistic: Counts) -> dict[str, Any]:
        return self.predictive(statistic, None).parameters()

    def estimates(self, statistic: Counts) -> dict[str, Estimate]:
        mixture = self.predictive(statistic, None)
        live = mixture.weights > _NEGLIGIBLE
        weights, alpha = mixture.weights[live], mixture.alpha[live]
        shares = BetaMixture(weights, alpha.T, np.array([sum_of_others(row) for row in alpha]).T)

        def draw(rng: Generator, count: int) -> Array:
            sizes = rng.multinomial(count, weights)
            return rng.permutation(np.vstack([rng.dirichlet(*pair) for pair in zip(alpha, sizes, strict=True)]))

        return {
            "probabilities": Estimate(shares, labels=self.labels, draw=draw),
            "weights": Estimate(value=mixture.weights),
        }

    def effort(self, statistic: Counts) -> float:
        return 2000.0 + 20.0 * self.alpha.size
