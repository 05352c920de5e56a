"""A sample without its last few rows, which stays the same while a run of rows arrives, so they share work on it."""

from dataclasses import dataclass
from hashlib import blake2b

import numpy as np

from estimators.fits.cache import points_of
from estimators.numeric import Array
from estimators.statistics.sample import Sample

STEPS = 16
"""How often a prediction's fit is renewed while the rows double, so it lacks under a sixteenth of them."""


@dataclass(frozen=True, eq=False)
class Leading:
    values: Array
    shares: Array
    kept: float
    """Its share of the whole sample's weight."""
    key: tuple[int, bytes]


def stride(count: int, steps: int) -> int:
    """The rows between one change of the leading rows and the next."""
    return 1 << max(count.bit_length() - steps.bit_length(), 0)


def steady_rows(sample: Sample) -> int:
    """How many coming rows of weight 1 are predicted from the same leading rows. 0 unless all rows weigh 1."""
    if not (sample.scale == 1 and sample.total == sample.squares == sample.count >= 2 * STEPS):
        return 0
    step = stride(sample.count, STEPS)
    return max(min(step - sample.count % step, sample.capacity - sample.count + 1), 0)


def leading_of(sample: Sample, steps: int) -> Leading | None:
    """The first rows of a sample, or None where they would not be much like the whole.

    They change `steps` times, a power of 2, while the rows double.
    """
    points = points_of(sample)
    count = len(points.shares) & -stride(len(points.shares), steps)
    values, kept = points.values[:count], points.shares[:count].sum()
    if count < 2 * steps or sample.count > sample.capacity or kept < 1 - 2 / steps:
        return None
    # Rounded, so that later rows and fading leave them as they are.
    shares = (points.shares[:count] / kept).astype(np.float32).astype(float)
    return Leading(values, shares / shares.sum(), kept, key_of(np.column_stack([values, shares])))


def key_of(rows: Array) -> tuple[int, bytes]:
    """What work on these rows is cached under."""
    return rows.shape[1], blake2b(rows.tobytes()).digest()
