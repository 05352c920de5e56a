"""A sample without its last few rows, which stays the same while a run of rows arrives, so they share work on it."""

from dataclasses import dataclass
from hashlib import blake2b

import numpy as np

from estimators.fits.cache import points_of
from estimators.numeric import Array
from estimators.statistics.sample import Sample


@dataclass(frozen=True, eq=False)
class Leading:
    values: Array
    shares: Array
    kept: float
    """Its share of the whole sample's weight."""
    key: tuple[int, bytes]


def leading_of(sample: Sample, steps: int) -> Leading | None:
    """The first rows of a sample, or None where they would not be much like the whole.

    They change `steps` times, a power of 2, while the rows double.
    """
    points = points_of(sample)
    count = len(points.shares) & -(1 << max(len(points.shares).bit_length() - steps.bit_length(), 0))
    values, kept = points.values[:count], points.shares[:count].sum()
    if count < 2 * steps or sample.count > sample.capacity or kept < 1 - 2 / steps:
        return None
    # Rounded, so that later rows and fading leave them as they are.
    shares = (points.shares[:count] / kept).astype(np.float32).astype(float)
    key = sample.width, blake2b(np.column_stack([values, shares]).tobytes()).digest()
    return Leading(values, shares / shares.sum(), kept, key)
