from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.random import Generator

from estimators.distributions.base import NEEDS_ONE, Distribution, Undefined
from estimators.distributions.labels import Categorical
from estimators.distributions.multivariate import Elliptical
from estimators.distributions.real import StudentT
from estimators.estimate import Estimate
from estimators.fits.discriminant import Discriminant
from estimators.fits.recent import keep_recent
from estimators.inputs.fields import Features, Labels
from estimators.kinds.base import HEADROOM, Kind, Nothing
from estimators.kinds.supervised.shared import (
    TOO_FAR,
    FeatureParams,
    class_shares,
    coefficient_estimate,
    coefficient_names,
    feature_moments,
)
from estimators.numeric import Array
from estimators.state import Layout
from estimators.statistics.classes import Classes


class Params(FeatureParams):
    covariance: Literal["shared", "full", "diagonal"] = "shared"
    """One for all classes (linear boundaries), one for each (quadratic), or each one's variances (naive Bayes)."""


class GaussianClassifier(Kind[Classes]):
    """A label from features `x`, where each class's features are Gaussian: discriminant analysis, or naive Bayes.

    Predictions use the maximum-likelihood shares, means and covariances. A covariance that is singular or rests on
    few rows is shrunk, in each feature's own units. `shared` with two classes also gives the logistic
    `coefficients` of the label that sorts last, intercept first. There may be 256 classes, or fewer with over 90
    features unless `covariance` is `diagonal`. Bishop, section 4.2.
    """

    name = "gaussian_classifier"
    use = "a label from measurements, such as a machine's state from its sensors"
    example: ClassVar = {
        "spec": {"params": {"features": ["temperature", "vibration"]}},
        "observations": {
            "values": [
                "sound", "worn", "sound", "sound", "worn", "sound", "worn", "sound", "worn", "sound", "worn", "sound",
            ],
            "x": [
                [61.0, 0.31], [70.5, 0.52], [64.2, 0.27], [58.9, 0.38], [66.1, 0.61], [67.3, 0.35],
                [73.8, 0.44], [62.5, 0.46], [63.9, 0.49], [60.2, 0.24], [69.4, 0.37], [65.7, 0.41],
            ],
        },
    }  # fmt: skip
    statistic = Classes
    prior: Nothing
    params: Params
    value = Labels()
    extra = Features()
    row_effort = 2.0

    def layout(self) -> Layout:
        return self.params.layout()

    def start(self) -> Classes:
        return Classes(self.params.covariance == "diagonal")

    def add(self, statistic: Classes, value: str, extra: Array, weight: float) -> Classes:
        return statistic.updated(value, statistic.of(value).add(extra, weight))

    def add_many(self, statistic: Classes, values: list[str], extras: Array, weights: Array) -> Classes:
        return statistic.add_many(values, extras, weights)

    def remove(self, statistic: Classes, value: str, extra: Array, weight: float) -> Classes:
        return statistic.remove(value, extra, weight)

    @keep_recent
    def _fit(self, statistic: Classes) -> Discriminant | None:
        classes = statistic.by_class()
        return Discriminant(classes, self.params.covariance) if any(each.weight for each in classes) else None

    def _has_coefficients(self, statistic: Classes) -> bool:
        return self.params.covariance == "shared" and len(statistic.labels) <= 2

    def estimates(self, statistic: Classes) -> dict[str, Estimate]:
        if (fit := self._fit(statistic)) is None:
            found = {name: Estimate(note=NEEDS_ONE) for name in ("class_probabilities", "means")}
        else:
            labels = statistic.labels
            found = {"class_probabilities": class_shares(fit.weights, labels), "means": self._means(fit, labels)}
        return found | ({"coefficients": self._coefficients(fit)} if self._has_coefficients(statistic) else {})

    def _means(self, fit: Discriminant, labels: Sequence[str]) -> Estimate:
        """Student-t, from the spread within each class or, where that is shared, within all."""
        dofs, squares, scatters = fit.dofs, fit.squares, [each.scatter for each in fit.classes]
        if self.params.covariance == "shared":
            dofs, squares = np.full_like(dofs, dofs.sum()), squares.sum(axis=0)
            scatters = [np.sum(scatters, axis=0)] * len(dofs)
        dofs = np.where(dofs > 0, dofs, np.nan)
        errors = np.sqrt(squares / (dofs * fit.weights)[:, None])

        def draw(rng: Generator, count: int) -> Array:
            draws = np.full((count, *fit.means.shape), np.nan)
            for at in np.flatnonzero(dofs > 0):
                shape = scatters[at] / dofs[at] / fit.weights[at]
                draws[:, at] = Elliptical(fit.means[at], np.diag(shape) if shape.ndim == 1 else shape, dofs[at]).sample(
                    rng, count
                )
            return draws

        note = "a class needs two observations for an interval" if np.isnan(dofs).any() else None
        return Estimate(StudentT(dofs[:, None], fit.means, errors), fit.means, errors, None, labels, note, draw)

    def _coefficients(self, fit: Discriminant | None) -> Estimate:
        if fit is None or len(fit.classes) < 2:
            return Estimate(note="needs observations of two classes")
        mean, root = fit.logistic()
        if fit.ridge:
            return Estimate(value=mean, note="are shrunk, so they have no interval")
        return coefficient_estimate(mean, root)

    def predictive(self, statistic: Classes, extra: Array) -> Distribution | Undefined:
        if (fit := self._fit(statistic)) is None:
            return Undefined(NEEDS_ONE)
        chances = fit.probabilities(extra)
        return Categorical(statistic.labels, chances) if np.isfinite(chances).all() else Undefined(TOO_FAR)

    def feature_details(self, statistic: Classes, names: Sequence[str]) -> dict[str, Any]:
        found = coefficient_names(names) if self._has_coefficients(statistic) else {}
        if fit := self._fit(statistic):
            found |= feature_moments(names, fit.overall.mean, np.sqrt(fit.overall.squares / fit.overall.weight))
        return found

    def notes(self, statistic: Classes) -> list[str]:
        if (fit := self._fit(statistic)) is None:
            return []
        notes = [] if fit.used.all() else ["x: a feature that has not varied does not count in predictions"]
        return notes + ["covariance: is shrunk, since it is singular or rests on few rows"] * bool(fit.ridge)

    def has_room(self, statistic: Classes) -> bool:
        finite = all(moments.faded(2.0**20).is_finite() for moments in statistic.by_class())
        return finite and statistic.room() >= HEADROOM

    def effort(self, statistic: Classes) -> float:
        return 600.0 + len(statistic.labels) * (100.0 + 10.0 * statistic.width) + 0.3 * statistic.size
