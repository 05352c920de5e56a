"""A(κ) = I₁(κ) / I₀(κ), the resultant length that a von Mises concentration κ gives, and its relatives."""

import numpy as np
from scipy import special

from estimators.distributions.base import where
from estimators.numeric import Numbers

_LARGE = 2000.0
"""From here on, series in 1/κ have more digits than differences of Bessel functions."""


def length_of(concentration: Numbers) -> Numbers:
    return special.i1e(concentration) / special.i0e(concentration)


def shortfall_of(concentration: Numbers) -> Numbers:
    """1 − A(κ)."""
    inverse = 1 / np.maximum(concentration, _LARGE)
    series = inverse * (1 / 2 + inverse * (1 / 8 + inverse * (1 / 8 + inverse * 25 / 128)))
    return where(concentration < _LARGE, 1 - length_of(concentration), series)


def spread_of(concentration: Numbers) -> Numbers:
    """The root of A′(κ): the sd of one angle's cosine about the mean direction."""
    inverse, small = 1 / np.maximum(concentration, _LARGE), np.maximum(concentration, 1e-100)
    series = inverse * np.sqrt(1 / 2 + inverse * (1 / 4 + inverse * 3 / 8))
    length = length_of(small)
    return where(concentration < _LARGE, np.sqrt(abs(1 - length * length - length / small)), series)
