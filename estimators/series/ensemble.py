"""Forecasts of evenly spaced means: simple forecasters, weighted at each horizon by how they would have done so far.

A forecaster pairs a seasonal profile with a smoother of what the profile leaves. All are linear filters, so their
forecasts from every past origin come at once, and the errors of those give both the weights and the intervals.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from estimators.numeric import Array

_FEWEST_BINS = 12
_SHORTEST_SEASON_RATES = (0.2, 0.99)
_LONGER_SEASON_RATES = (0.35,)
_FLAT_GAINS = (0.99, 0.3, 0.05, 0.003)
_SLOPED_GAINS = (0.5, 0.3, 0.04)
_SLOPE_CYCLES = (1.0, 8.0, 8.0)
"""How far back each of those looks for its slope."""
_BANDS = ((1, 1), (2, 4), (5, 14), (15, 40), (41, 100))
"""Of horizons that share their weights. At one whole period, a forecaster with no season would pass for having it."""
_POWER = 4.5
_POOLED = 0.2
_LOSS_HALF_LIFE = 300.0
_WIDTH_HALF_LIVES = ((150.0, 0.7), (36.0, 0.3))
_HOURLY_SHARE = 0.5
_CAUTION = 1.5


@dataclass(frozen=True)
class Ensemble:
    """What the fit keeps. A forecaster is a smoother (first axis) of a profile's remainder (second axis)."""

    profiles: list[Array]
    """Each one's next cycle."""
    levels: Array
    slopes: Array
    horizons: Array
    """The middle of each band that the past was long enough to try."""
    weights: Array
    """By band, smoother and profile."""
    reaches: Array
    """By band: half the width of the 95% interval."""
    growth: float
    """The power of the horizon by which intervals widen beyond the last band."""
    unevenness: Array
    """The errors' size through the next cycle of the shortest season, about 1 on average."""
    gain: float
    """The share of a new error that lasts."""
    count: int

    def forecast(self, ahead: Any) -> tuple[Array, Array]:
        """Values and reaches, at whole numbers of bins after the last."""
        seasonal = np.array([profile[(ahead - 1) % len(profile)] for profile in self.profiles])
        each = self.levels[..., None] + self.slopes[..., None] * ahead + seasonal
        steps, known = np.log(np.maximum(ahead, 1)), np.log(self.horizons)
        shares = np.array([np.interp(steps, known, band) for band in np.eye(len(known))])
        values = (np.tensordot(self.weights, shares, (0, 0)) * each).sum((0, 1))
        beyond = np.maximum(ahead / self.horizons[-1], 1.0)
        reaches = np.exp(np.interp(steps, known, np.log(self.reaches))) * beyond**self.growth
        # Slopes that did equally well so far part ways further on.
        slope_squares = (self.weights[-1] * (self.slopes - (self.weights[-1] * self.slopes).sum()) ** 2).sum()
        reaches = np.hypot(reaches, 2 * np.sqrt(slope_squares) * self.horizons[-1] * (beyond - 1))
        return values, reaches * self.unevenness[(ahead - 1) % len(self.unevenness)]


def _smooth(values: Array, seen: Array, rates: Any) -> Array:
    """Exponentially weighted means along the last axis, of the entries seen so far, by a doubling scan."""
    shape = np.broadcast_shapes(values.shape, np.shape(rates))
    sums, weights = values * seen + np.zeros(shape), seen + 0 * np.asarray(rates)
    kept, step = 1 - np.asarray(rates), 1
    while step < shape[-1]:
        sums[..., step:] += kept * sums[..., :-step]
        weights[..., step:] += kept * weights[..., :-step]
        kept, step = kept * kept, 2 * step
    return np.asarray(sums / np.maximum(weights, 1e-300))


def _cycle_means(filled: Array, period: int) -> Array:
    """Of the cycle that ends at each entry. Before the first is whole, its trend is carried back."""
    sums = np.concatenate([[0.0], np.cumsum(filled)])
    means = (sums[period:] - sums[:-period]) / period
    reach = min(period, len(means) - 1)
    early = means[0] - (means[reach] - means[0]) / max(reach, 1) * np.arange(period - 1, 0, -1)
    return np.concatenate([early, means])


def _profile(deviations: Array, seen: Array, period: int, rate: float) -> Array:
    """Entry i is the seasonal effect at i, as the cycles before it tell. It runs a cycle past the end."""
    padding = np.zeros(-len(seen) % period)
    cycles, cycles_seen = (np.concatenate([each, padding]).reshape(-1, period).T for each in (deviations, seen))
    learnt = _smooth(cycles, cycles_seen, rate).T.ravel()[: len(seen)]
    return np.concatenate([learnt[:period], learnt])


def _seasonal_models(filled: Array, seen: Array, periods: Sequence[int]) -> list[tuple[int, Array, Array]]:
    """Each one's period, its effects, and the rise of the series' mean over that period."""
    found = []
    for index, period in enumerate([max(len(filled) // 24, 1), *periods]):
        means = _cycle_means(filled, period)
        rises = np.diff(means, prepend=2 * means[0] - means[1])
        if not index:
            found.append((1, np.zeros(len(filled) + 1), rises))
        for rate in () if not index else _SHORTEST_SEASON_RATES if index == 1 else _LONGER_SEASON_RATES:
            found.append((period, _profile(filled - means, seen, period, rate), rises))
    return found


@np.errstate(all="ignore")
def fit_ensemble(values: Array, periods: Sequence[int]) -> Ensemble | None:
    """`values` has NaN for gaps, though not at its ends. `periods` ascend, in bins. None if there is too little."""
    count, is_seen = len(values), np.isfinite(values)
    at, seen = np.arange(count), 1.0 * is_seen
    periods = [period for period in periods if period >= 3 and seen[period:].sum() >= max(period / 2, _FEWEST_BINS)]
    if seen.sum() < _FEWEST_BINS:
        return None
    filled = np.interp(at, at[is_seen], values[is_seen])
    lengths, effects, rises = zip(*_seasonal_models(filled, seen, periods), strict=True)
    cycle = periods[0] if periods else max(count // 24, 1)

    gains = np.array(_FLAT_GAINS + _SLOPED_GAINS)[:, None, None]
    slopes = np.zeros((len(gains), len(lengths), count))
    slope_rates = np.minimum(1 / (cycle * np.array(_SLOPE_CYCLES)), 0.5)[:, None, None]
    slopes[len(_FLAT_GAINS) :] = _smooth(np.array(rises), np.ones(count), slope_rates)
    smoothed = _smooth(np.array([*(filled - each[:count] for each in effects), at]), seen, gains)
    levels = smoothed[:, :-1] + slopes * (at - smoothed[:, -1:])

    trials = []
    first = periods[-1] if periods else min(count // 4, 24)
    for nearest, farthest in _BANDS:
        origins = at[first:][is_seen[first:]]
        ahead = nearest + (origins * 0.618034 % 1 * (farthest - nearest + 1)).astype(int)
        usable = np.flatnonzero(origins + ahead < count)
        usable = usable[is_seen[(origins + ahead)[usable]]]
        if len(usable) < 2 * (nearest + farthest):
            break
        origins, ahead = origins[usable], ahead[usable]
        seasonal = [each[origins + (ahead - 1) % length + 1] for length, each in zip(lengths, effects, strict=True)]
        errors = filled[origins + ahead] - seasonal - levels[..., origins] - slopes[..., origins] * ahead
        trials.append(((nearest + farthest) / 2, origins + ahead - count, errors))
    if not trials:
        return None
    horizons = np.array([horizon for horizon, _, _ in trials])
    independent = np.array([len(ages) for _, ages, _ in trials]) / horizons
    weights = _weights(trials, independent)
    sizes: list[tuple[Any, Array]] = [
        (ages, abs(np.tensordot(each, errors, 2))) for each, (_, ages, errors) in zip(weights, trials, strict=True)
    ]
    unevenness = _unevenness(sizes, cycle) if periods else np.ones(1)
    reaches, lasting = _reaches(sizes, unevenness)
    return Ensemble(
        profiles=[each[count:].copy() for each in effects],
        levels=levels[..., -1].copy(),
        slopes=slopes[..., -1].copy(),
        horizons=horizons,
        weights=weights,
        reaches=reaches * (1 + _CAUTION / independent),
        growth=_growth(horizons, lasting),
        unevenness=unevenness,
        gain=float((weights[min(2, len(weights) - 1)] * gains[..., 0]).sum()),
        count=count,
    )


def _faded_mean(values: Array, ages: Array, half_life: float) -> Any:
    weights = np.exp2(ages / half_life)
    return values @ weights / weights.sum()


def _weights(trials: list[tuple[float, Any, Array]], independent: Array) -> Array:
    """A power of each forecaster's mean error, which is higher the more independent trials there were."""
    losses = np.log([_faded_mean(abs(errors), ages, _LOSS_HALF_LIFE) + 1e-300 for _, ages, errors in trials])
    losses = (1 - _POOLED) * losses + _POOLED * losses.mean(0)
    powers = np.minimum(_POWER * np.sqrt(independent), 40.0)[:, None, None]
    weights = np.exp(-powers * (losses - losses.min((1, 2), keepdims=True)))
    return np.asarray(weights / weights.sum((1, 2), keepdims=True))


def _unevenness(sizes: list[tuple[Any, Array]], cycle: int) -> Array:
    phases = np.concatenate([ages % cycle for ages, _ in sizes])
    relative = np.concatenate([np.minimum(each / (each.mean() + 1e-300), 8.0) for _, each in sizes])
    # A phase with few errors leans on the others.
    means = (np.bincount(phases, relative, cycle) + 8) / (np.bincount(phases, None, cycle) + 8)
    return np.asarray(1 + _HOURLY_SHARE * ((2 * means + np.roll(means, 1) + np.roll(means, -1)) / 4 - 1))


def _reaches(sizes: list[tuple[Any, Array]], unevenness: Array) -> tuple[Array, Array]:
    """By band: the half-width that its recent errors call for, and the mean of all of them."""
    lasting = np.array([each.mean() + 1e-300 for _, each in sizes])
    relative = [
        each / mean / unevenness[ages % len(unevenness)] for (ages, each), mean in zip(sizes, lasting, strict=True)
    ]
    # 2.46 mean errors hold 95% of Gaussian ones.
    quantile = max(float(np.quantile(np.concatenate(relative), 0.95)), 2.46)
    recent = [sum(share * _faded_mean(each, ages, life) for life, share in _WIDTH_HALF_LIVES) for ages, each in sizes]
    return quantile * np.array(recent) + 1e-300, lasting


def _growth(horizons: Array, errors: Array) -> float:
    """0 for a series that stays put, and ½ for a random walk, which anything near that is taken to be."""
    if len(horizons) < 2:
        return 0.5
    start = max(len(horizons) - 3, 0)
    power = float(np.log(errors[-1] / errors[start]) / np.log(horizons[-1] / horizons[start]))
    return min(max(min(2 * power, 0.5), power, 0.0), 1.0)
