"""Local times in the hour that comes twice each autumn. The order of the rows shows which of the two is meant."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

_NEIGHBOURS = 20


def settle_repeated(seconds: Floats, readings: dict[int, tuple[float, float]], series: ArrayLike | None) -> None:
    """Fills in `seconds`, where the order tells, for the rows that have an earlier and a later reading.

    `series` says which series each row belongs to, where a table interleaves several.
    """
    rows = np.array(list(readings))
    earlier, shifts = seconds.copy(), np.zeros(len(seconds))
    earlier[rows], later = np.array(list(readings.values())).T
    shifts[rows] = later - earlier[rows]
    known = np.flatnonzero(~np.isnan(earlier))
    groups = [known]
    if series is not None:
        codes = np.unique(np.array(series, object)[known], return_inverse=True)[1]
        groups = np.split(known[np.argsort(codes, kind="stable")], np.bincount(codes).cumsum()[:-1])
    for group in groups:
        edges = np.flatnonzero(np.diff(shifts[group] > 0, prepend=False, append=False))
        for start, end in edges.reshape(-1, 2).tolist():
            run, shift = group[start:end], shifts[group[start]]
            before, after = earlier[group[max(start - _NEIGHBOURS, 0) : start]], earlier[group[end : end + _NEIGHBOURS]]
            if np.sign(np.diff(np.r_[before, earlier[run], after])).sum() < 0:  # The newest rows come first.
                run, before, after = run[::-1], after[::-1], before[::-1]
            if (first_pass := _first_pass(earlier[run], shift, before, after)) is not None:
                seconds[run] = earlier[run] + shift * (np.arange(len(run)) >= first_pass)


def _first_pass(run: Floats, shift: float, before: Floats, after: Floats) -> int | None:
    """How many rows of a run, oldest first, come before the clocks go back. None if that cannot be told."""
    if np.ptp(run) >= shift:
        return None
    steps_back = np.flatnonzero(np.diff(run) < 0)
    if len(steps_back):
        return int(steps_back[0]) + 1 if len(steps_back) == 1 else None
    neighbour = before[::-1] if len(before) else after
    repeats = int(np.count_nonzero(neighbour == neighbour[0])) if len(neighbour) else 1
    if run[0] == run[-1] and len(run) == 2 * repeats:
        return repeats  # Hourly readings.
    # A file may end in the first pass or start in the second, if it keeps its pace there.
    pace = max(np.diff(part).max(initial=0) for part in (before, run, after))
    if len(before) and not len(after) and 0 < run[0] - before[-1] <= pace < run[0] + shift - before[-1]:
        return len(run)
    if len(after) and not len(before) and 0 < after[0] - run[-1] - shift <= pace < after[0] - run[-1]:
        return 0
    return None
