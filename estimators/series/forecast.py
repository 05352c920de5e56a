"""The readings to come. The next follows the smoothers of rows, and later ones the ensemble fitted to the bins."""

import math
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np
from scipy import special

from estimators.distributions.scaled_errors import ScaledErrors
from estimators.fits.cache import FITS
from estimators.numeric import Array
from estimators.series.calibration import EDGES, bounds_of, error_cdf, rounding_of
from estimators.series.ensemble import Ensemble, fit_ensemble
from estimators.series.memory import BINS, Memory
from estimators.series.profiles import bin_mean_of_profile, profile_at, season_shares
from estimators.series.wall_clock import offsets_at

_DEGREES_OF_FREEDOM = 7
"""Of the Student's t that gives a bin's error at levels other than 95%."""
_PROBABILITIES = special.expit(np.linspace(-14, 14, 141))


def next_reading(memory: Memory) -> ScaledErrors:
    return ScaledErrors(memory.centre, memory.scale, EDGES, error_cdf(memory), *bounds_of(memory))


@dataclass(frozen=True)
class Forecast:
    """Readings at several times. The error of each has two parts, whose quantiles add as squares."""

    values: Array
    row_scales: Array
    """Multiply an error of the shape that the rows have shown."""
    reaches: Array
    """Half the 95% interval of a symmetric error in the mean of many rows."""
    cdf: Array
    floor: float
    ceiling: float

    def errors(self, probability: float | Array) -> Array:
        """Their quantiles."""
        of_rows = self.row_scales * np.interp(probability, self.cdf, EDGES)
        ratio = special.stdtrit(_DEGREES_OF_FREEDOM, probability) / special.stdtrit(_DEGREES_OF_FREEDOM, 0.975)
        squares = np.sign(of_rows) * of_rows**2 + np.sign(ratio) * (self.reaches * ratio) ** 2
        return np.asarray(np.sign(squares) * np.sqrt(abs(squares)))

    def bounded(self, values: Array) -> Array:
        return np.clip(values, self.floor, self.ceiling)

    def only_reading(self) -> ScaledErrors:
        """The distribution, where there is one time."""
        scale = float(np.hypot(self.row_scales[0], self.reaches[0] / 2.46))
        edges = np.maximum.accumulate(self.errors(_PROBABILITIES)) / scale + np.linspace(
            -1e-9, 1e-9, len(_PROBABILITIES)
        )
        return ScaledErrors(self.values[0], scale, edges, _PROBABILITIES, self.floor, self.ceiling)


@np.errstate(all="ignore")
def forecast_at(memory: Memory, seasons: Array, zone: str, times: Array) -> Forecast:
    """Needs rows at more than one time. A time before the next usual one counts as that one."""
    following = memory.clock + memory.interval
    times = np.append(np.maximum(times, following), following)
    later = times - following
    row_scales = memory.scale * np.sqrt(1 + memory.gain**2 * later / memory.interval)
    values, reaches, cdf = np.full(len(times), memory.centre), np.zeros(len(times)), error_cdf(memory)
    ensemble, last_bin = _ensemble(memory, seasons)
    if ensemble:
        walls = times + offsets_at(zone, times)
        path, reaches = _follow_bins(memory, seasons, ensemble, last_bin, walls)
        # What the newest rows know and the bins do not yet fades as the bins take over, unless the level wanders.
        bins_later = later / memory.bin_width
        lasting = ensemble.gain * min((memory.clock + memory.wall_offset) / memory.bin_width - last_bin - 1, 1.0)
        lasting = max(lasting, 0.0)
        values = path + (memory.centre - path[-1]) * (lasting + (1 - lasting) * np.exp(-bins_later))
        row_reach = np.ptp(np.interp((0.025, 0.975), cdf, EDGES)) / 2
        scatter = memory.bin_scatter * min(max(2.46 / row_reach, 1.0), 5.0)
        row_scales = np.minimum(row_scales, np.maximum(np.hypot(scatter, reaches / row_reach), memory.scale))
        share = np.minimum(bins_later, 1.0)
        row_scales = np.sqrt((1 - share) * row_scales**2 + share * scatter**2)
        reaches = reaches * np.sqrt(share)
    floor, ceiling = bounds_of(memory)
    # A bound that the forecast itself goes well beyond was only a pause in a trend.
    slack = np.hypot(row_scales, reaches)
    floor = floor if (values >= floor - slack).all() else -math.inf
    ceiling = ceiling if (values <= ceiling + slack).all() else math.inf
    row_scales = np.maximum(row_scales, rounding_of(memory.centre))
    return Forecast(values[:-1], row_scales[:-1], reaches[:-1], cdf, floor, ceiling)


def usual_cycle(memory: Memory, seasons: Array, index: int, walls: Array) -> Array:
    """A season with the shorter ones in it, about 0, at times on the wall clock.

    A longer season's profile only corrects the shorter ones as they stood at the time, so the bins draw it better.
    """
    ensemble, last_bin = _ensemble(memory, seasons) if index else (None, 0)
    for profile in ensemble.profiles if ensemble else ():
        if abs(len(profile) * memory.bin_width - seasons[index, 0]) < 1e-6:
            places = walls / memory.bin_width - memory.bin_phase - last_bin - 1
            cycle = (profile - profile.mean()) * memory.unit
            return np.asarray(np.interp(places, np.arange(len(cycle)), cycle, period=len(cycle)))
    return np.asarray(sum(profile_at(memory, each, walls) for each in seasons[: index + 1]))


def _ensemble(memory: Memory, seasons: Array) -> tuple[Ensemble | None, int]:
    """And the number of the last bin that it was fitted to."""
    if not memory.bin_width:
        return None, 0
    held = np.roll(memory.bins, -(memory.bin % BINS)).astype(float)
    held[held == 0] = np.nan
    is_whole = memory.clock + memory.wall_offset + 1.1 * memory.interval >= (memory.bin + 1) * memory.bin_width
    unit = memory.unit or 1.0
    held = np.append(
        held * (abs(held) > 2e-36), memory.bin_sum / memory.bin_rows / unit if is_whole and memory.bin_rows else np.nan
    )
    filled = np.flatnonzero(np.isfinite(held))
    if not len(filled):
        return None, 0
    values = held[filled[0] : filled[-1] + 1]
    periods = [round(period / memory.bin_width) for period in seasons[:, 0]]
    key = blake2b(values.tobytes() + repr(periods).encode()).digest()
    return FITS.get(key, 1000, lambda: fit_ensemble(values, periods)), memory.bin - BINS + int(filled[-1])


def _follow_bins(
    memory: Memory, seasons: Array, ensemble: Ensemble, last_bin: int, walls: Array
) -> tuple[Array, Array]:
    """Values and reaches between the bins' means, with the seasons' detail that is finer than a bin."""
    places = walls / memory.bin_width - memory.bin_phase - last_bin
    before = np.floor(places + 1e-6)
    ahead, onward = np.stack([before, before + 1]), places - before
    means, reaches = (each.reshape(2, -1) * memory.unit for each in ensemble.forecast(ahead.astype(int).ravel()))
    detail = np.zeros(len(walls))
    for season, share in zip(seasons, season_shares(memory, len(seasons)), strict=True):
        if share and memory.interval < memory.bin_width / 1.5:
            centres = (last_bin + ahead + memory.bin_phase) * memory.bin_width
            means -= share * bin_mean_of_profile(memory, season, centres)
            detail += share * profile_at(memory, season, walls)
    values = memory.origin + detail + (1 - onward) * means[0] + onward * means[1]
    return values, (1 - onward) * reaches[0] + onward * reaches[1]
