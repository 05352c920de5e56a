"""Roots of many rising functions at once. SciPy's bracketed solver for arrays costs milliseconds a call."""

from collections.abc import Callable

import numpy as np

from estimators.numeric import Numbers

_MAX_STEPS = 100


def rising_root(
    function: Callable[[Numbers], tuple[Numbers, Numbers]], low: Numbers, high: Numbers, start: Numbers
) -> Numbers:
    """The root of `function`, which gives a value and a slope. A step that leaves the bracket halves it instead."""
    place = start
    for _ in range(_MAX_STEPS):
        value, slope = function(place)
        low, high = np.where(value <= 0, place, low), np.where(value >= 0, place, high)
        step = place - value / slope
        previous, place = place, np.where((step >= low) & (step <= high), step, (low + high) / 2)
        if not (abs(place - previous) > 1e-11 * abs(place) + 1e-15).any():
            break
    return place[()]
