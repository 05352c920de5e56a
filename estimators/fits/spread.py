"""Where weighted points lie and how widely, entry by entry, in ways that outliers and ties do not upset."""

import numpy as np

from estimators.distributions.weighted import mean_and_sd
from estimators.numeric import Array, Numbers

_QUARTILE = 0.6744897501960817
"""Of the standard Gaussian."""
_GROSS = 100.0
"""Robust spreads from the median, beyond which a value is taken for a fault."""
_STRAY_SHARE = 1e-5
_TIE = 1e-11
"""Ranks that differ only by rounding count as equal."""


def quantile_of(values: Array, weights: Array, probability: Numbers) -> Numbers:
    """Midway between two values where the probability falls just between them, as a median does."""
    order = values.argsort()
    ranks = weights[order].cumsum()
    low, high = (values[order[ranks.searchsorted((probability + nudge) * ranks[-1])]] for nudge in (-_TIE, _TIE))
    return low + (high - low) / 2


def medians_and_spreads(values: Array, shares: Array) -> tuple[Array, Array]:
    """Each entry's median, and the sd of a Gaussian with the same quartiles, which is 0 only for a constant."""
    medians, spreads = np.zeros((2, values.shape[1]))
    for entry, column in enumerate(values.T):
        lower, medians[entry], upper = quantile_of(column, shares, np.array([0.25, 0.5, 0.75]))
        spreads[entry] = (upper - lower) / 2 / _QUARTILE
        differs = column != medians[entry]
        if lower == upper and differs.any():
            # Most values tie, so the spread is that which the others would give if none of them were far out.
            typical = quantile_of(abs(column[differs] - medians[entry]), shares[differs], 0.5)
            spreads[entry] = typical * np.sqrt(shares[differs].sum())
    return medians, spreads


def running_spreads(values: Array, counts: Array) -> tuple[Array, Array]:
    """For each count, the sd and the robust spread of so many first rows of weight 1. Tied quartiles give 0."""
    gaps, sizes, last = values - values[: int(counts[0])].mean(axis=0), counts[:, None], counts.astype(int) - 1
    sds = np.sqrt((gaps * gaps).cumsum(axis=0)[last] / sizes - (gaps.cumsum(axis=0)[last] / sizes) ** 2)
    wanted = np.ceil(sizes * np.add.outer([0.25, 0.75], [-_TIE, _TIE]).ravel()).astype(int) - 1
    spreads = np.zeros_like(sds)
    for entry, column in enumerate(values.T):
        # Among all the rows in order, a rank moves up by one for each row below it that is still to come.
        order = column.argsort()
        late = np.flatnonzero(order > last[0])
        is_to_come = order[late] > last[:, None]
        rows_below = np.where(is_to_come, late + 1 - is_to_come.cumsum(axis=1), len(values))
        ends = column[order[wanted + (rows_below[:, None] <= wanted[..., None]).sum(axis=-1)]]
        spreads[:, entry] = (ends[:, 2:] - ends[:, :2]).mean(axis=1) / 2 / _QUARTILE
    return sds, spreads


def medians_and_mads(values: Array, shares: Array) -> tuple[Array, Array]:
    """As `medians_and_spreads`, but by the median absolute deviation, which up to half the rows cannot inflate."""
    medians, spreads = medians_and_spreads(values, shares)
    mads = np.array([quantile_of(gaps, shares, 0.5) for gaps in abs(values - medians).T])
    return medians, np.where(mads > 0, mads / _QUARTILE, spreads)


def moments_without_faults(values: Array, shares: Array) -> tuple[Array, Array]:
    """Plain means and standard deviations, unless some values are so far out that they would flatten all the others."""
    medians, spreads = medians_and_spreads(values, shares)
    means, sds = mean_and_sd(np.where(abs(values - medians) > _GROSS * spreads, medians, values), shares)
    return means, np.where(sds > 0, sds, spreads)


def extent(values: Array, shares: Array) -> tuple[Array, Array]:
    """The least and greatest of each entry, apart from rows that have all but faded away."""
    present = values[shares >= min(_STRAY_SHARE, shares.max())]
    return present.min(axis=0), present.max(axis=0)
