import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from estimators.distributions.base import NEEDS_ONE, Distribution, Undefined
from estimators.distributions.counting import Bernoulli
from estimators.distributions.transformed import LogitNormal
from estimators.errors import BadRow
from estimators.estimate import Estimate
from estimators.fits.outcomes import Fit, Outcomes
from estimators.fits.recent import keep_recent
from estimators.inputs.fields import Features, Number
from estimators.kinds.base import EVERYTHING, Capability, Kind, Nothing, require
from estimators.kinds.supervised.shared import (
    RegressionParams,
    coefficient_estimate,
    coefficient_names,
    feature_moments,
)
from estimators.numeric import Array, Numbers
from estimators.state import Layout

_LARGEST_FEATURE = 1e140
"""Rows wait in a block before their squares are summed, so each must be safe there at any weight."""
_MOST_WIDENING = 20.0
_UNSETTLED = (
    "the fit does not settle: a long stream is sorted by outcome, or the relation has changed, or the weights or "
    "features span too many magnitudes; send the rows shuffled, or set a `half_life`"
)
_WIDENED = (
    "coefficients: the fit has moved far since early rows, as on a sorted stream or with very many features, so the "
    "intervals are wider"
)
_THIN = (
    "coefficients: with under 20 rows for each of so many features, slopes come out too steep and intervals too narrow"
)
_CONSTANT = "a feature that has not varied has no coefficient, and does not count in predictions"


class LogisticRegression(Kind[Outcomes]):
    """The probability of a 0/1 outcome as a logistic function of up to 256 features `x`, which need no scaling.

    Per standard deviation of its feature, each coefficient has a prior that is N(0, 1) near 0 and has exponential
    tails; the logit at the features' mean has N(0, 3²). From six of the rarer outcome for each feature, the prior gives
    way to a weak one on what the features add together, so that correlated ones, such as age and its square, are not
    held back. The posterior is Laplace's approximation. It uses every row at first: 1,272 to 4,096, by the number of
    features. Later a quadratic stands for all but the most telling, 40 for each feature and up to 2 MB, and is checked
    against a sample. On long streams sorted by outcome that widens the intervals, or gives null. A prediction's `mean`
    is P(1), and its `response` bounds that probability. In simulations on age and its square, 200 each of 500 shuffled
    rows and of 3,000 sorted by age or by outcome, 95% intervals covered 92% to 96%. Bishop, sections 4.3.2 and 4.5.
    """

    name = "logistic_regression"
    use = "the chance of a yes or no from features, such as a click or a failure"
    example: ClassVar = {
        "spec": {"params": {"features": ["hours_run", "vibration"]}},
        "observations": {
            "values": [0, 0, 1, 0, 1, 0, 0, 1, 1, 0, 1, 0, 1, 0],
            "x": [
                [1200.0, 0.21], [3400.0, 0.35], [8100.0, 0.62], [5200.0, 0.28], [6900.0, 0.44], [800.0, 0.47],
                [7400.0, 0.39], [4100.0, 0.71], [9300.0, 0.41], [2600.0, 0.18], [3000.0, 0.38], [4700.0, 0.52],
                [7800.0, 0.58], [1900.0, 0.30],
            ],
        },
    }  # fmt: skip
    statistic = Outcomes
    prior: Nothing
    params: RegressionParams
    value = Number(booleans=True)
    extra = Features()
    capabilities = EVERYTHING - {Capability.RETRACT}
    depends_on_order = True
    fades_in_turn = True
    is_regression = True
    row_effort = 15.0

    def layout(self) -> Layout:
        return self.params.layout()

    def start(self) -> Outcomes:
        return Outcomes(self.params.intercept)

    def check(self, value: Numbers, extra: Array) -> None:
        require((value == 0) | (value == 1), "value", value, "0, 1 or a boolean")
        if abs(extra).max() > _LARGEST_FEATURE:
            raise BadRow("x", f"is too large: beyond ±{_LARGEST_FEATURE:g} the sum of its squares could overflow")

    def add(self, statistic: Outcomes, value: float, extra: Array, weight: float) -> Outcomes:
        return statistic.add(np.concatenate([extra, [2 * value - 1, weight]])[None])

    def add_many(self, statistic: Outcomes, values: Array, extras: Array, weights: Array) -> Outcomes:
        return statistic.add(np.column_stack([extras, 2 * values - 1, weights]))

    @keep_recent
    def _fit(self, statistic: Outcomes) -> Fit | None:
        return statistic.fit()

    def _sound_fit(self, statistic: Outcomes) -> Fit | Undefined:
        if (fit := self._fit(statistic)) is None:
            return Undefined(NEEDS_ONE)
        settled = np.isfinite(fit.posterior.root).all() and fit.posterior.widening < _MOST_WIDENING
        return fit if settled else Undefined(_UNSETTLED)

    def estimates(self, statistic: Outcomes) -> dict[str, Estimate]:
        if isinstance(fit := self._sound_fit(statistic), Undefined):
            return {"coefficients": Estimate(note=fit.reason)}
        frame = fit.frame
        change = np.diag(np.concatenate([[1.0], np.where(frame.spread > 0, frame.inverse, np.nan)]))
        change[0, 1:] = -frame.centre * frame.inverse
        change = change[int(not frame.intercept) :]
        estimate = coefficient_estimate(change @ fit.posterior.mode, change @ fit.posterior.root)
        estimate.note = None if frame.spread.all() else _CONSTANT
        return {"coefficients": estimate}

    def response(self, statistic: Outcomes, features: Array) -> LogitNormal | Undefined:
        if isinstance(fit := self._sound_fit(statistic), Undefined):
            return fit
        terms = fit.frame.terms(features)
        # The least scale keeps x = 0 without an intercept, where the logit is exactly 0, a distribution.
        return LogitNormal(
            float(terms @ fit.posterior.mode), math.hypot(*(terms @ fit.posterior.root).tolist(), 1e-150)
        )

    def predictive(self, statistic: Outcomes, extra: Array) -> Distribution | Undefined:
        response = self.response(statistic, extra)
        return response if isinstance(response, Undefined) else Bernoulli(*response.chances())

    def feature_details(self, statistic: Outcomes, names: Sequence[str]) -> dict[str, Any]:
        found = coefficient_names(names, self.params.intercept)
        if fit := self._fit(statistic):
            found |= feature_moments(names, fit.moments.mean, np.sqrt(fit.moments.scatter / fit.moments.weight))
        return found

    def notes(self, statistic: Outcomes) -> list[str]:
        fit = self._sound_fit(statistic)
        if isinstance(fit, Undefined):
            return []
        is_thin = statistic.width > 20 and fit.moments.weight < 20 * statistic.width
        return [_WIDENED] * (fit.posterior.widening > 1.2) + [_THIN] * is_thin

    def effort(self, statistic: Outcomes) -> float:
        return 1000.0 + 0.7 * statistic.width**2 + statistic.fitted_rows * (0.3 + 0.02 * statistic.width)
