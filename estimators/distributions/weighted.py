"""Moments of weighted values."""

import numpy as np

from estimators.numeric import Array, Numbers


def mean_and_sd(values: Array, shares: Array, own_sds: Numbers = 0.0) -> tuple[Numbers, Numbers]:
    """The mean and sd along the first axis, of values that may each have a spread. It does not overflow."""
    start = values[shares.argmax()]
    gaps = values - start
    step = shares @ gaps
    gaps = np.hypot(gaps - step, own_sds)
    unit = gaps.max(axis=0)
    return start + step, unit * np.sqrt(shares @ (gaps / np.where(unit > 0, unit, 1.0)) ** 2)
