"""What the kinds with features have in common."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from numpy.random import Generator
from pydantic import Field, field_validator

from estimators.distributions.positive import Beta
from estimators.distributions.real import gaussian, student_t
from estimators.estimate import Estimate
from estimators.inputs.fields import MAX_VECTOR_LENGTH
from estimators.numeric import Array, sum_of_others
from estimators.schema import Schema
from estimators.state import Layout
from estimators.statistics.triangular import lengths

TOO_FAR = "this `x` is so far from the data that the prediction overflows"
_Name = Annotated[str, Field(min_length=1, max_length=200)]


class FeatureParams(Schema):
    features: Annotated[list[_Name], Field(min_length=1, max_length=MAX_VECTOR_LENGTH)] | None = None
    """The features' names, in the order of an `x` that is sent as an array. By default the first row settles them."""

    @field_validator("features")
    @classmethod
    def _are_names(cls, names: list[str] | None) -> list[str] | None:
        if names and len(set(names)) < len(names):
            raise ValueError("a name is listed twice")
        if names and not all(map(str.isprintable, names)):
            raise ValueError("a name holds a character that cannot be printed")
        return names

    def layout(self) -> Layout:
        return Layout(None, len(self.features), tuple(self.features)) if self.features else Layout()


class RegressionParams(FeatureParams):
    intercept: bool = True
    """Whether to fit a constant term, which is then the first coefficient."""


def coefficient_names(features: Sequence[str], intercept: bool = True, degree: int = 1) -> dict[str, Any]:
    powers = [f"{name}^{power}" for power in range(2, degree + 1) for name in features]
    return {"coefficient_names": ["intercept"] * intercept + [*features, *powers]}


def feature_moments(features: Sequence[str], means: Array, sds: Array) -> dict[str, Any]:
    """Where the data lies, for whoever draws the fit."""
    found = zip(features, means.tolist(), sds.tolist(), strict=True)
    return {"feature_moments": {name: {"mean": mean, "sd": sd} for name, mean, sd in found}}


def class_shares(weights: Array, labels: Sequence[str]) -> Estimate:
    """Each class's share of the weight, with Jeffreys' interval."""
    shares = weights / weights.sum()
    posterior = Beta(weights + 0.5, sum_of_others(weights) + 0.5)

    def interval(level: float) -> tuple[Array, Array]:
        lower, upper = posterior.interval(level)
        return np.minimum(lower, shares), np.maximum(upper, shares)

    return Estimate(
        posterior, shares, interval=interval, labels=labels, draw=lambda rng, count: rng.dirichlet(weights + 0.5, count)
    )


def coefficient_estimate(mean: Array, root: Array, dof: float = np.inf) -> Estimate:
    """Student-t or, with infinite `dof`, Gaussian. Draws use the shape's root, whose square would lose digits."""

    def draw(rng: Generator, count: int) -> Array:
        gaps = rng.standard_normal((count, root.shape[1])) @ root.T
        return mean + (gaps if np.isinf(dof) else gaps / np.sqrt(rng.chisquare(dof, (count, 1)) / dof))

    scales = lengths(root, 1)
    return Estimate(gaussian(mean, scales**2) if np.isinf(dof) else student_t(dof, mean, scales), mean, draw=draw)
