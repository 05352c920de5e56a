"""What several kinds have in common: how observations enter a statistic, and the steps of conjugate updates."""

from abc import abstractmethod
from collections.abc import Collection
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from estimators.distributions.positive import Gamma, inverse_gamma
from estimators.errors import BadRow
from estimators.estimate import Estimate
from estimators.evidence import Evidence, evidence_of_mean
from estimators.fits.dispersion import LEAST_DOF, Dispersion
from estimators.inputs.fields import Labels
from estimators.kinds.base import HEADROOM, Kind, require
from estimators.numeric import Array, Numbers, everywhere, is_whole
from estimators.schema import NonNegative, Schema
from estimators.statistics.counts import Counts, weighted
from estimators.statistics.moments import Moments, VectorMoments
from estimators.statistics.tally import Tally


class GammaPrior(Schema):
    shape: NonNegative = 0.0
    """Of the Gamma prior."""
    rate: NonNegative = 0.0
    """Of the Gamma prior, whose mean is shape / rate."""


_UNDERFLOW = "values are too small to square, so their spread is lost; send them in units that put it above 1e-140"

AnyMoments = TypeVar("AnyMoments", bound=Moments | VectorMoments)


class OnMoments(Kind[AnyMoments]):
    def add(self, statistic: Any, value: Any, extra: None, weight: float) -> Any:
        return statistic.add(value, weight)

    def add_many(self, statistic: Any, values: Array, extras: None, weights: Array) -> Any:
        return statistic.add_many(values, weights)

    def remove(self, statistic: Any, value: Any, extra: None, weight: float) -> Any:
        return statistic.remove(value, weight)

    def evidence(self, statistic: Any, name: str) -> Evidence | None:
        return evidence_of_mean(statistic) if name == "mean" and isinstance(statistic, Moments) else None

    def notes(self, statistic: Any) -> list[str]:
        size = abs(statistic.mean)
        is_kept = (size == 0) | (size >= 1e-140) | (statistic.squares >= 1e-300 * statistic.weight)
        return [] if everywhere(is_kept) else [_UNDERFLOW]


class OnTally(Kind[Tally]):
    statistic = Tally
    is_vectorised = True
    against_unit = 0.0
    """1 where events are counted against other counts."""

    @abstractmethod
    def split(self, value: Numbers, extra: Numbers) -> tuple[Numbers, Numbers]:
        """A row's events, and what they are counted against."""

    def add(self, statistic: Tally, value: float, extra: Any, weight: float) -> Tally:
        events, against = self.split(value, extra)
        return statistic.add(events, against, weight)

    def add_many(self, statistic: Tally, values: Array, extras: Any, weights: Array) -> Tally:
        events, against = (
            np.full(len(weights), part) if type(part) is float else part for part in self.split(values, extras)
        )
        return statistic.add_many(events, against, weights)

    def remove(self, statistic: Tally, value: float, extra: Any, weight: float) -> Tally:
        return statistic.remove(*self.split(value, extra), weight, self.against_unit)


class OnDispersedTally(OnTally):
    """Counts whose intervals and predictions widen when their rows vary more than the model allows."""

    @abstractmethod
    def dispersion(self, statistic: Tally) -> Dispersion: ...

    def widening(self, statistic: Tally) -> Numbers:
        """What the data's variance is multiplied by: 1 unless the data rejects the model."""
        return self.dispersion(statistic).widening()

    def notes(self, statistic: Tally) -> list[str]:
        dispersion = self.dispersion(statistic)
        if dispersion.widening() == 1:
            return []
        return [
            f"the rows have {dispersion.factor:,.1f} times the variance that the model allows, so intervals and "
            "predictions are widened to match; `posterior` is not"
        ]


class OnCounts(Kind[Counts]):
    statistic = Counts
    value = Labels(or_counts=True)
    row_effort = 0.5

    def add(self, statistic: Counts, value: Any, extra: None, weight: float) -> Counts:
        return statistic.add(weighted(value, weight))

    def add_many(self, statistic: Counts, values: Any, extras: None, weights: Array) -> Counts:
        return statistic.add_many(values, weights)

    def remove(self, statistic: Counts, value: Any, extra: None, weight: float) -> Counts:
        return statistic.remove(weighted(value, weight))

    def has_room(self, statistic: Counts) -> bool:
        return statistic.room() >= HEADROOM


def require_count(count: Numbers, field: str = "value") -> None:
    require((count >= 0) & (count <= 2**53) & is_whole(count), field, count, "a whole number from 0 to 2^53")


def require_labels(value: Any, allowed: Collection[str]) -> None:
    """Raises `BadRow` at an unknown label, in one label, counts by label, or a column of labels."""
    for label in (value,) if isinstance(value, str) else set(value):
        if label not in allowed:
            known = ", ".join(islice(allowed, 10)) + (", …" if len(allowed) > 10 else "")
            raise BadRow("value", f"{label!r} is not one of the categories: {known}")


def gamma_posterior(shape: float, rate: float, statistic: Tally) -> dict[str, Any] | None:
    shape, rate = shape + statistic.events, rate + statistic.against
    return {"shape": shape, "rate": rate} if everywhere((shape > 0) & (rate > 0)) else None


def evidence_of_rate(statistic: Tally, dispersion: Dispersion) -> Evidence:
    rate = statistic.events / (statistic.against or 1.0)
    unseen = "has too few rows to show how bursty its counts are; send them by the hour or the day, not as one total"
    doubt = unseen if dispersion.dof < LEAST_DOF else None
    return Evidence(rate, statistic.against, dispersion.factor * rate, dispersion.dof, "poisson", None, doubt)


def unused_mean_notes(mean: Any, sureness: Any, key: str) -> list[str]:
    """`key` names the prior's `sureness` of its mean."""
    return [f"prior: its `mean` has no effect without a `{key}`"] if mean is not None and not sureness else []


def shrunk_mean(statistic: Moments | VectorMoments, prior_mean: Numbers, prior_weight: float) -> Numbers:
    """The average of the data's mean and the prior's, by their weights."""
    if not prior_weight:
        return statistic.mean
    total = prior_weight + statistic.weight
    return prior_mean * (prior_weight / total) + statistic.mean * (statistic.weight / total)


def precision_and_variance(shape: Numbers, rate: Numbers, lacking: str) -> dict[str, Estimate]:
    """The estimates from a precision that is Gamma(shape, rate). `lacking` says what an improper one needs."""
    if not everywhere(shape > 0):
        return {"precision": Estimate(note=lacking), "variance": Estimate(note=lacking)}
    is_flat = everywhere(rate == 0)
    precision = Estimate(note="is infinite while the data has no spread") if is_flat else Estimate(Gamma(shape, rate))
    return {"precision": precision, "variance": Estimate(inverse_gamma(shape, rate))}
