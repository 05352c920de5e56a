"""The von Mises concentration κ: its fit to a resultant length, and its posterior."""

import math

import numpy as np
from scipy import special

from estimators.distributions.bessel import length_of, shortfall_of, spread_of
from estimators.distributions.tabulated import Tabulated
from estimators.numeric import Numbers

_GRID = np.linspace(0.0, 1.0, 400)
_REACH = 9.0
"""Of the table, in standard errors."""


def fit_concentration(length: float, shortfall: float) -> float:
    """The root of A(κ) = length = 1 − shortfall."""
    if shortfall < 1e-4:
        return 0.5 / shortfall + 0.25 + 0.375 * shortfall
    # A is concave, so Newton's steps close in from one side. The start (Banerjee et al., 2005) is within 7%.
    root = length * (2 - length * length) / (shortfall * (1 + length))
    for _ in range(4 if length > 1e-8 else 0):
        found = float(length_of(root))
        root -= (found - length) / (1 - found * found - found / root)
    return root


def concentration_posterior(weight: float, length: float, shortfall: float, fitted: float) -> Tabulated:
    """The posterior of κ under the reference prior √A′(κ), with the direction integrated out.

    Tabulated in log(1 + κ), by summing the slope of the log-likelihood, whose values would cancel at large weights.
    """
    centre = math.log1p(fitted)
    error = max(1 / (math.sqrt(weight) * spread_of(fitted) * (1 + fitted)), 1e-10 * centre)
    low = max(centre - _REACH * error - 40 / (weight - 1), 0.0)
    places = low + _GRID * (centre + _REACH * min(error, 0.8) - low)
    values = np.expm1(places)
    slopes = shortfall_of(values) - shortfall - length * shortfall_of(values * weight * length)
    log_likelihoods = _running_integral(slopes * weight * (1 + values), places)
    densities = np.exp(log_likelihoods - log_likelihoods.max()) * spread_of(values) * (1 + values)
    masses = _running_integral(densities, places)
    return Tabulated(values, special.ndtri(masses / masses[-1]).clip(-_REACH, _REACH))


def _running_integral(heights: Numbers, places: Numbers) -> Numbers:
    return np.concatenate([[0.0], np.cumsum(heights[1:] + heights[:-1])]) * (
        (places[-1] - places[0]) / 2 / (len(places) - 1)
    )


def chance_if_uniform(weight: float, shortfall: float, fitted: float) -> float:
    """The rough chance of so long a resultant from uniform angles: Rayleigh's test, as a likelihood ratio."""
    return math.exp((weight - 1) * min(fitted * shortfall + math.log(special.i0e(fitted)), 0.0))
