"""Numbers and lengths of time, as an alert's reason gives them."""

import math

_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60))


def number(value: float, *gaps: float) -> str:
    """A number with three digits, or as many more as show each of the gaps to its neighbours."""
    if not value or not math.isfinite(value):
        return f"{value + 0.0:g}"
    size = math.floor(math.log10(abs(value)))
    wanted = [size + 1 - math.floor(math.log10(abs(gap))) for gap in gaps if 1e-12 * abs(value) < abs(gap) < math.inf]
    return f"{float(f'{value:.{max([3, *wanted])}g}'):,.15g}"


def duration(seconds: float) -> str:
    unit, size = next((each for each in _UNITS if seconds >= 2 * each[1]), ("second", 1))
    count = number(round(seconds / size, 1) or seconds)
    return f"{count} {unit}{'' if count == '1' else 's'}"


def chance(probability: float) -> str:
    return "over 99.9%" if probability > 0.999 else "under 0.1%" if probability < 0.001 else f"{probability:.1%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
