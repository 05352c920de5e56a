"""Hierarchical models: the members of a group draw their parameters from one prior, which is itself uncertain.

The prior has a location and a concentration. Their posterior is held on a grid, and a member's posterior is the mixture
over that grid of its conjugate ones (Gelman et al., *Bayesian Data Analysis*, chapter 5). The spread between members
has a half-Cauchy prior, so it is never taken to be 0. Sums over members go through `LogInterpolation`, which makes the
cost of the grid independent of their number.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special
from scipy.optimize import brentq

from estimators.distributions.base import Ordered
from estimators.distributions.large import log_multichoose
from estimators.distributions.positive import Beta, Gamma
from estimators.distributions.real import StudentT
from estimators.fits.interpolation import TINY, LogInterpolation
from estimators.numeric import Array

_NEGLIGIBLE = 12.0
"""A grid ends where the log density has fallen this far."""
_SEARCH_POINTS = 13
_LEAST_SHAPE = 0.01
_HEADROOM = 30.0
"""The prior's mean is unlikely to lie more than this many times above the highest rate seen."""


def _cover(log_density: Callable[[Array], Array], low: Array, high: Array) -> Array:
    """Even grids, one in each row, over the parts of the ranges that hold nearly all of the density."""
    rows = np.arange(len(low))
    for _ in range(30):
        grid = np.linspace(low, high, _SEARCH_POINTS, axis=1)
        found = log_density(grid)
        kept = found >= found.max(axis=1, keepdims=True) - _NEGLIGIBLE
        first = np.maximum(kept.argmax(axis=1) - 1, 0)
        last = np.minimum(_SEARCH_POINTS - kept[:, ::-1].argmax(axis=1), _SEARCH_POINTS - 1)
        low, high = grid[rows, first], grid[rows, last]
        if (last - first >= _SEARCH_POINTS // 2).all():
            break
    return np.linspace(low, high, int(np.clip(2 * (high - low).max(), 15, 49)), axis=1)


def _log_half_cauchy(log_concentration: Array) -> Array:
    """The density of a log concentration whose inverse square root, a spread, is half-Cauchy."""
    found: Array = -np.logaddexp(log_concentration / 2, -log_concentration / 2)
    return found


class Hierarchy(ABC):
    """A fitted group. Under one prior, a member's mean is (`prior_totals` + its total) / (`prior_sizes` + its size).

    The grid is flattened, in order of concentration. Neighbouring priors form up to seven components, within each of
    which a member's posterior is the one of its family that has the right mean and variance.
    """

    origin = 0.0
    """What `typical` and all means and distributions are measured from."""

    def __init__(self, totals: Array, sizes: Array, least: float, most: float) -> None:
        """`least` and `most` bound the log concentration."""
        self.totals, self.sizes = totals, sizes
        self._by_size = LogInterpolation(sizes)
        self._prepare()

        def log_marginal(grid: Array) -> Array:
            found: Array = special.logsumexp(self._conditional(grid.T)[1], axis=1)[None]
            return found

        concentrations = _cover(log_marginal, np.array([least]), np.array([most])).T
        locations, log_weights = self._conditional(concentrations)
        weights = special.softmax(log_weights)
        kept = weights > 1e-9
        self.weights, self.locations = weights[kept] / weights[kept].sum(), locations[kept]
        self.concentrations = np.broadcast_to(concentrations, kept.shape)[kept]
        self.prior_totals, self.prior_sizes = self._conjugate(self.locations, self.concentrations)
        components = np.broadcast_to(_components(concentrations[:, 0], weights.sum(axis=1))[:, None], kept.shape)[kept]
        members = (components[:, None] == np.unique(components)) * self.weights[:, None]
        self.shares: Array = members.sum(axis=0)
        """The weight of each component."""
        self._averaging = members / self.shares
        self._component_of = members.argmax(axis=1)

    @abstractmethod
    def _prepare(self) -> None:
        """Condenses the members into the weights of a few nodes."""

    @abstractmethod
    def _conditional(self, concentrations: Array) -> tuple[Array, Array]:
        """For a column of log concentrations, a row of locations each, and their log posterior weights."""

    @abstractmethod
    def _conjugate(self, locations: Array, concentrations: Array) -> tuple[Array, Array]:
        """The total and the size that each prior is worth."""

    @abstractmethod
    def _variance(self, means: Array, sizes: Array) -> Array:
        """The variance of a conjugate posterior."""

    @abstractmethod
    def matched(self, means: Array, variances: Array, members: Any) -> Ordered:
        """The distributions of the family that have these moments."""

    @property
    @abstractmethod
    def typical(self) -> float:
        """The centre of the group."""

    @abstractmethod
    def prior(self) -> dict[str, Any]:
        """What is known of a new member, as a kind's `prior`."""

    def means(self) -> Array:
        """Every member's posterior mean."""
        inverse = 1 / (self.prior_sizes + self._by_size.nodes[:, None])
        from_prior, from_data = inverse @ (self.weights * self.prior_totals), inverse @ self.weights
        return self._by_size.at_points(from_prior) + self.totals * self._by_size.at_points(from_data)

    def moments(self, totals: Array, sizes: Array) -> tuple[Array, Array]:
        """Posterior means and variances, with a row for each member and a column for each component."""
        sizes = self.prior_sizes + sizes[:, None]
        means = (self.prior_totals + totals[:, None]) / sizes
        averages = means @ self._averaging
        return averages, (
            self._variance(means, sizes) + (means - averages[:, self._component_of]) ** 2
        ) @ self._averaging


def _components(concentrations: Array, weights: Array) -> Array:
    """Numbers the parts of a distribution, each about one standard normal unit wide. A narrow one is one part."""
    if weights @ (concentrations - weights @ concentrations) ** 2 < 0.1**2:
        return np.zeros(len(weights))
    scores = special.ndtri(np.clip(weights.cumsum() - weights / 2, 1e-9, 1 - 1e-9))
    found: Array = np.clip(np.round(1.2 * scores), -3, 3)
    return found


class _Counted(Hierarchy):
    """Events among trials or over an exposure. The concentration is the prior's shape, 1 / (relative spread)²."""

    _range: tuple[float, float]
    """Of the location."""

    def __init__(self, events: Array, sizes: Array, least_shape: float = _LEAST_SHAPE) -> None:
        # Beyond this shape, rounding in the sum over members would pass for evidence.
        super().__init__(events, sizes, np.log(least_shape), np.log(min(1e12, 1e14 / len(sizes))))

    @abstractmethod
    def _log_density(self, locations: Array, shapes: Array) -> Array:
        """The log likelihood plus the log prior of the location."""

    def _conditional(self, concentrations: Array) -> tuple[Array, Array]:
        shapes, (low, high) = np.exp(concentrations), self._range
        everywhere = np.ones(len(shapes))
        locations = _cover(lambda grid: self._log_density(grid, shapes), low * everywhere, high * everywhere)
        steps = np.maximum(locations[:, 1:2] - locations[:, :1], 1e-300)
        return locations, self._log_density(locations, shapes) + np.log(steps) + _log_half_cauchy(concentrations)

    def _shape(self) -> float:
        """The shape of one prior that is as wide as the members' spread and the doubt about their centre together."""
        doubts = (self.locations - self.weights @ self.locations) ** 2
        return float(1 / (self.weights @ (np.exp(-self.concentrations) + doubts)))

    def _ceiling(self, events: Array) -> float:
        """A rate that the prior's mean hardly passes. With few members, its own mean would otherwise be infinite."""
        seen = (events >= 1) & (self.sizes > 0)
        pooled = (events.sum() + 0.5) / max(self.sizes.sum(), TINY)
        return _HEADROOM * float(np.max(events[seen] / self.sizes[seen], initial=pooled))


def _summed_multichoose(counts: Array) -> Callable[[Array], Array]:
    """From shapes to the sums of `log_multichoose` over the counts."""
    interpolation = LogInterpolation(counts)
    weights = interpolation.weights(np.sign(counts))
    return lambda shapes: log_multichoose(shapes[..., None], interpolation.nodes) @ weights


class BetaBinomial(_Counted):
    """Successes among trials. The location is the logit of the prior's mean, under Jeffreys's prior."""

    def _prepare(self) -> None:
        failures = np.maximum(self.sizes - self.totals, 0.0)
        self._sums = [_summed_multichoose(counts) for counts in (self.totals, failures, self.sizes)]
        self._ceilings = self._ceiling(self.totals), self._ceiling(failures)
        centre = np.log((self.totals.sum() + 0.5) / (failures.sum() + 0.5))
        self._range = min(centre, 0) - 25, max(centre, 0) + 25

    def _log_density(self, locations: Array, shapes: Array) -> Array:
        shares = special.expit(locations), special.expit(-locations)
        alpha, beta = shapes / shares[1], shapes / shares[0]
        found = self._sums[0](alpha) + self._sums[1](beta) - self._sums[2](alpha + beta)
        for share, ceiling in zip(shares, self._ceilings, strict=True):
            found += np.log(share) / 2 - 3 * np.log1p(share / ceiling)
        return found

    def _conjugate(self, locations: Array, concentrations: Array) -> tuple[Array, Array]:
        alpha = np.exp(concentrations) / special.expit(-locations)
        return alpha, alpha / special.expit(locations)

    def _variance(self, means: Array, sizes: Array) -> Array:
        return means * np.maximum(1 - means, 1e-16) / (sizes + 1)

    def matched(self, means: Array, variances: Array, members: Any) -> Beta:
        rest = np.maximum(1 - means, 1e-16)
        size = np.maximum(means * rest / variances - 1, 1e-3)
        return Beta(means * size, rest * size)

    @property
    def typical(self) -> float:
        return float(special.expit(self.weights @ self.locations))

    def prior(self) -> dict[str, Any]:
        shape, rest = self._shape(), float(special.expit(-self.weights @ self.locations))
        return {"family": "beta", "alpha": shape / rest, "beta": shape / self.typical}


class GammaPoisson(_Counted):
    """Events over an exposure. The location is the logarithm of the prior's mean, under Jeffreys's prior."""

    def _prepare(self) -> None:
        self._sum = _summed_multichoose(self.totals)
        self._members, self._events = self._by_size.weights(np.sign(self.sizes)), self._by_size.weights(self.totals)
        self._log_ceiling = np.log(self._ceiling(self.totals))
        self._range = np.log(0.5 / max(self.sizes.sum(), TINY)) - 25, self._log_ceiling + 10

    def _log_density(self, locations: Array, shapes: Array) -> Array:
        ratios = self._by_size.nodes * (np.exp(locations) / shapes)[..., None]
        found = self._sum(shapes) - shapes * (np.log1p(ratios) @ self._members) - np.log1p(1 / ratios) @ self._events
        found += locations / 2 - 3.5 * np.logaddexp(0, locations - self._log_ceiling)
        return found

    def _conjugate(self, locations: Array, concentrations: Array) -> tuple[Array, Array]:
        return np.exp(concentrations), np.exp(concentrations - locations)

    def _variance(self, means: Array, sizes: Array) -> Array:
        return means / sizes

    def matched(self, means: Array, variances: Array, members: Any) -> Gamma:
        rate = means / variances
        return Gamma(means * rate, rate)

    @property
    def typical(self) -> float:
        return float(np.exp(self.weights @ self.locations))

    def prior(self) -> dict[str, Any]:
        return {"family": "gamma", "shape": self._shape(), "rate": self._shape() / self.typical}

    def prior_in_logarithms(self) -> tuple[float, float]:
        """The shape and rate that give a new member's logarithm its mean and variance. Long tails sway these less."""
        means = special.digamma(self.prior_totals) - np.log(self.prior_sizes)
        mean = self.weights @ means
        variance = self.weights @ (special.polygamma(1, self.prior_totals) + (means - mean) ** 2)
        shape = np.exp(brentq(lambda log: special.polygamma(1, np.exp(log)) - variance, -10, 40))
        return float(shape), float(np.exp(special.digamma(shape) - mean))


class GaussianMeans(Hierarchy):
    """Averages of rows whose noise is unknown, and may differ between members. The location has a flat prior.

    The members' precisions are a Gamma hierarchy of their own, as in Smyth's moderated t (2004), so that a few rows
    that happen to agree do not pass for exact. The means must not be all the same unless some member has a spread.
    """

    def __init__(self, weights: Array, means: Array, scatters: Array) -> None:
        dof = np.maximum(weights - 1, 0.0)
        varied = (dof > 0) & (scatters > 0)
        between = float(np.ptp(means[weights > 0]) / 2) ** 2
        self.knows_noise = bool(varied.any())
        self._noise = (
            GammaPoisson(dof[varied] / 2, scatters[varied] / 2, least_shape=1.0).prior_in_logarithms()
            if self.knows_noise
            else (1.0, between)
        )
        shapes, rates = self._noise[0] + dof / 2, self._noise[1] + scatters / 2
        self._dof = 2 * shapes
        precisions = weights * shapes / rates / _t_variance(self._dof)
        # Everything is measured from here, so that means like 1e9 + 0.1 keep their digits.
        self.origin = float(means[precisions.argmax()])
        self._offsets = np.where(weights > 0, means - self.origin, 0.0)
        self._scale = -np.log(between + self._noise[1] / self._noise[0])
        super().__init__(
            precisions * self._offsets, precisions, self._scale - 12, max(np.log(precisions.sum()), self._scale) + 20
        )

    def _prepare(self) -> None:
        self._powers = [self._by_size.weights((self.sizes > 0) * self._offsets**power) for power in range(3)]

    def _conditional(self, concentrations: Array) -> tuple[Array, Array]:
        """Given the concentration the location is Gaussian, and two points have its mean and variance."""
        ratios = self._by_size.nodes / np.exp(concentrations)
        precision, total, squares = (self._by_size.nodes / (1 + ratios) @ weights for weights in self._powers)
        location = total / precision
        deviance = np.log1p(ratios) @ self._powers[0] + np.log(precision) + squares - location * total
        log_weights = _log_half_cauchy(concentrations - self._scale) - deviance[:, None] / 2
        return location[:, None] + np.outer(precision**-0.5, [-1, 1]), log_weights.repeat(2, axis=1)

    def _conjugate(self, locations: Array, concentrations: Array) -> tuple[Array, Array]:
        return locations * np.exp(concentrations), np.exp(concentrations)

    def _variance(self, means: Array, sizes: Array) -> Array:
        return 1 / sizes

    def matched(self, means: Array, variances: Array, members: Any) -> StudentT:
        """A member's degrees of freedom count as far as its own rows decide its mean (Satterthwaite)."""
        own_share = np.clip(variances * self.sizes[members, None], 1e-3, 1.0)
        dof = self._dof[members, None] / own_share**2
        return StudentT(dof, means, np.sqrt(variances / _t_variance(dof)))

    @property
    def typical(self) -> float:
        return float(self.weights @ self.locations)

    def prior(self) -> dict[str, Any]:
        shape, rate = self._noise
        strength = rate / shape / float(self.weights @ (1 / self.prior_sizes + (self.locations - self.typical) ** 2))
        return {
            "family": "gaussian_gamma",
            "mean": self.origin + self.typical,
            "strength": strength,
            "shape": shape,
            "rate": rate,
        }


def _t_variance(dof: Array) -> Array:
    """The variance of a standard Student t, held at 3 where it would grow without bound."""
    return dof / np.maximum(dof - 2, dof / 3)
