"""P(density ≤ the observed one), from a table of the densities at weighted reference points."""

from functools import lru_cache

import numpy as np
from scipy import special

from estimators.numeric import Array, Numbers

_KNOTS = 512
_TIE = 1e-9


def graded_strata(count: int, power: int) -> tuple[Array, Array]:
    """The middles and widths of strata of (0, 1) that narrow toward 0, so that small tails are resolved."""
    return ((np.arange(count) + 0.5) / count) ** power, np.diff(np.linspace(0, 1, count + 1) ** power)


@lru_cache(maxsize=8)
def gaussian_references(count: int, size: int, power: int = 3) -> tuple[Array, Array]:
    """Standard Gaussian vectors, always the same ones and the farthest first, and the mass of each. To be read only."""
    beyond, masses = graded_strata(count, power)
    directions = np.random.default_rng(0).standard_normal((count, size))
    directions[1::2] = -directions[::2]
    radii = np.sqrt(2 * special.gammainccinv(size / 2, beyond))
    return directions * (radii / np.linalg.norm(directions, axis=1))[:, None], masses


class SmoothRanks:
    def __init__(self, log_densities: Array, masses: Array) -> None:
        usable = np.flatnonzero(np.isfinite(log_densities) & (masses > 0))
        order = usable[log_densities[usable].argsort()]
        masses = masses[order] / masses[order].sum()
        ranks = masses.cumsum() - masses / 2
        least, most = special.logit([max(ranks[0], 1e-14), min(ranks[-1], 1 - 1e-4)])
        log_odds = np.linspace(least, most, _KNOTS)
        self._log_ranks = special.log_expit(log_odds)
        self._levels = np.interp(self._log_ranks, np.log(ranks), log_densities[order])

    def tail(self, log_density: Numbers) -> Numbers:
        # Beyond the table, a Gaussian's tail falls about as its density does.
        beyond = np.minimum(log_density - self._levels[0], 0.0)
        return np.exp(np.interp(log_density + _TIE, self._levels, self._log_ranks, right=0.0) + beyond)


class SteppedRanks:
    """Tails by rank, for a density that is flat in places, where ties count."""

    def __init__(self, log_densities: Array, masses: Array) -> None:
        order = log_densities.argsort()
        self._levels, self._ranks = log_densities[order], np.append(0.0, masses[order].cumsum())

    def tail(self, log_density: Numbers) -> Numbers:
        return self._ranks[self._levels.searchsorted(log_density + _TIE, "right")] / self._ranks[-1]
