"""Moves arms toward 0 where their spread is so small beside their level that floats could not tell them apart."""

from collections.abc import Mapping
from dataclasses import replace

from estimators.distributions.base import Ordered
from estimators.distributions.empirical import Empirical, QuantileOfSource
from estimators.distributions.real import Gaussian, PointMass, StudentT
from estimators.statistics.moments import Moments

_NARROW = 1e-9
"""A spread, as a share of the level, below which rounding begins to show in a probability."""


def _level_and_spread(arm: Ordered) -> tuple[float, float] | None:
    """None for a family that cannot be moved."""
    match arm:
        case StudentT():
            return arm.location, arm.scale
        case Gaussian() | PointMass():
            return arm.moments()
        case Empirical():
            return arm.values[0], arm.values[-1] - arm.values[0]
        case QuantileOfSource():
            return _level_and_spread(arm.data)
    return None


def _moved(arm: Ordered, origin: float, statistic: object) -> Ordered:
    def less(level: float) -> float:
        # A mean is held to more digits than a float has.
        if isinstance(statistic, Moments) and level == statistic.mean:
            return float(statistic.gap_to(origin))
        return level - origin

    match arm:
        case StudentT():
            return replace(arm, location=less(arm.location))
        case Gaussian():
            return replace(arm, mean=less(arm.mean))
        case PointMass():
            return PointMass(less(arm.value))
        case Empirical():
            return replace(arm, values=arm.values - origin)
    assert isinstance(arm, QuantileOfSource)
    return QuantileOfSource(replace(arm.data, values=arm.data.values - origin), arm.probability)


def recentred(
    arms: dict[str, Ordered], statistics: Mapping[str, object], sign: int
) -> tuple[dict[str, Ordered], float]:
    """The arms less an origin, and that origin: the leader's level, or 0 where there is no need."""
    found = [each for each in map(_level_and_spread, arms.values()) if each]
    if not found or len(found) < len(arms):
        return arms, 0.0
    origin, spread = max(found, key=lambda each: sign * each[0])
    if not spread < _NARROW * abs(origin):
        return arms, 0.0
    return {name: _moved(arm, origin, statistics[name]) for name, arm in arms.items()}, float(origin)
