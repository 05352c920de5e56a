"""What the kinds that keep a bounded sample have in common."""

from typing import Annotated, Any

import numpy as np
from msgspec.structs import replace
from pydantic import Field

from estimators.distributions.base import Distribution
from estimators.distributions.multivariate import Elliptical
from estimators.distributions.real import PointMass
from estimators.errors import BadRow, BadSpecification
from estimators.fits.cache import FITS, fingerprint, points_of
from estimators.fits.spread import extent
from estimators.inputs.fields import MAX_VECTOR_LENGTH, Vector
from estimators.kinds.base import EVERYTHING, Capability, Kind, Nothing
from estimators.numeric import Array, Numbers
from estimators.schema import Schema, Whole
from estimators.statistics.sample import Sample

MAX_CAPACITY = 32_768
MAX_SAMPLE_NUMBERS = 262_144
"""Capacity times the vectors' length."""
NO_RETRACTION = EVERYTHING - {Capability.RETRACT}

NeighbourCount = Annotated[Whole, Field(ge=1, le=MAX_CAPACITY)]


class SampleParams(Schema):
    capacity: Annotated[Whole, Field(ge=4, le=MAX_CAPACITY)] = 4096
    """The most rows kept. Beyond it, a weighted random sample of them stands in for the data."""


def require_length(field: str, length: int, capacity: int) -> None:
    if length * capacity > MAX_SAMPLE_NUMBERS:
        raise BadRow(
            field, f"has {length} entries, which needs a `capacity` of at most {MAX_SAMPLE_NUMBERS // length:,}"
        )


def require_neighbours(neighbours: int, capacity: int) -> None:
    if neighbours > capacity:
        raise BadSpecification(f"params.neighbours: {neighbours:,} is more than the `capacity` of {capacity:,} rows")


def sample_notes(sample: Sample) -> list[str]:
    notes = []
    if sample.weight and points_of(sample).least_share:
        notes.append(f"a random sample of {sample.capacity:,} rows stands in for the data; `capacity` sets its size")
    if waiting := sample.count - sample.settled.count:
        notes.append(f"rows are taken in whenever they reach about 1% of the data, and {waiting:,} are waiting")
    return notes


def sample_range(sample: Sample) -> tuple[Array, Array]:
    def work_out() -> tuple[Array, Array]:
        points = points_of(sample)
        return extent(points.values, points.shares)

    return FITS.get(("range", fingerprint(sample)), 2 * sample.width, work_out)


def as_sent(sample: Sample, entries: Array, axes: int = 1) -> Numbers:
    """The entries shaped as the data was sent: without a vector's axes where that was plain numbers."""
    return entries if sample.of_vectors else entries.reshape(entries.shape[:-axes])[()]


def constant(sample: Sample) -> Distribution | None:
    """The point mass, if every row is the same."""
    least, most = sample_range(sample)
    if (least != most).any() or (points_of(sample).values != least).any():
        return None
    return Elliptical(least, np.zeros((sample.width, sample.width))) if sample.of_vectors else PointMass(least[0])


class OnSample(Kind[Sample]):
    statistic = Sample
    prior: Nothing
    params: SampleParams
    value = Vector(or_number=True)
    capabilities = NO_RETRACTION
    depends_on_order = True
    row_effort = 0.2
    max_length = MAX_VECTOR_LENGTH

    def start(self) -> Sample:
        return Sample(self.params.capacity, self.params.capacity)

    def check_length(self, length: int) -> None:
        """Raises `BadRow` if vectors this long would be too much work."""
        if length > self.max_length:
            raise BadRow("value", f"has {length} entries, and {self.name} takes up to {self.max_length}")
        require_length("value", length, self.params.capacity)

    def _shaped(self, sample: Sample, shape: tuple[int, ...]) -> Sample:
        width = shape[0] if shape else 1
        self.check_length(width)
        return replace(sample, width=width, of_vectors=bool(shape))

    def add(self, statistic: Sample, value: Any, extra: None, weight: float) -> Sample:
        sample = statistic if statistic.width else self._shaped(statistic, np.shape(value))
        return sample.add(tuple(value.tolist()) if sample.of_vectors else (value,), weight)

    def add_many(self, statistic: Sample, values: Array, extras: None, weights: Array) -> Sample:
        sample = statistic if statistic.width else self._shaped(statistic, values.shape[1:])
        return sample.add_many(values, weights)

    def details(self, statistic: Sample) -> dict[str, Any]:
        if not statistic.weight:
            return {"range": None}
        least, most = sample_range(statistic)
        return {"range": {"min": as_sent(statistic, least), "max": as_sent(statistic, most)}}

    def notes(self, statistic: Sample) -> list[str]:
        return sample_notes(statistic)

    def effort(self, statistic: Sample) -> float:
        return 2500.0 + statistic.width * (1500 + 10 * statistic.held)
