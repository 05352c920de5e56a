"""Questions to a time series: what is to come, what just happened, and what is usual."""

import math
from typing import Any

import numpy as np

from estimators.errors import TooMuchWork, Unanswerable
from estimators.kinds.time_series import TimeSeries
from estimators.model import AnyState, Model
from estimators.numeric import LARGEST, iso_time, plain
from estimators.queries.summary import DEFAULT_LEVEL, check_level
from estimators.series.crossing import passing_chances
from estimators.series.forecast import forecast_at, usual_cycle
from estimators.series.memory import RECENT, TIME, VALUE, Memory
from estimators.series.pace import DAY, WEEK
from estimators.series.profiles import season_shares
from estimators.series.reports import Incident, incidents_of
from estimators.series.start import FIRST_ROWS

MAX_POINTS = 10_000
MAX_HORIZON = 3660 * DAY
EFFORT = 5000.0
"""Roughly the microseconds that a forecast or a crossing takes."""
_DEFAULT_POINTS = 48
_LAST_TIME = 253_402_300_799
_FIRST_MONDAY = 4 * DAY


def _series(model: Model, state: AnyState, question: str) -> tuple[TimeSeries, Memory]:
    if not isinstance(model.kind, TimeSeries):
        raise Unanswerable(f"{question}: only a time_series has one, and this is a {model.kind.name}")
    return model.kind, state.statistic.memory()


def _can_forecast(memory: Memory) -> bool:
    return memory.rows >= FIRST_ROWS and bool(memory.interval > 0)


def _check_seconds(name: str, seconds: float | None, memory: Memory) -> None:
    if seconds is not None and not (0 < seconds <= MAX_HORIZON and memory.clock + seconds <= _LAST_TIME):
        raise Unanswerable(f"{name}: give a number of seconds above 0, and up to ten years")


def _default_horizon(memory: Memory) -> float:
    """A day, or less of a series too young to tell, or more of one with few rows a day."""
    return float(min(max(min(DAY, memory.rows * memory.interval / 2), 12 * memory.interval), MAX_HORIZON))


def _points(*columns: Any) -> list[dict[str, Any]]:
    return [
        {"time": iso_time(time), "value": value, "lower": lower, "upper": upper}
        for time, value, lower, upper in zip(*map(plain, columns), strict=True)
    ]


def incidents(model: Model, state: AnyState) -> list[Incident]:
    """The newest 20, oldest first. Other kinds have none."""
    return incidents_of(state.statistic.memory()) if isinstance(model.kind, TimeSeries) else []


def forecast(
    model: Model, state: AnyState, horizon: float | None = None, step: float | None = None, level: float = DEFAULT_LEVEL
) -> list[dict[str, Any]]:
    """Readings at `step`, 2 `step`, … seconds after the newest. Empty until there are five, at different times."""
    kind, memory = _series(model, state, "forecast")
    check_level(level)
    _check_seconds("horizon", horizon, memory)
    _check_seconds("step", step, memory)
    if horizon and step and step > horizon:
        raise Unanswerable("step: is longer than the horizon")
    if not _can_forecast(memory):
        return []
    horizon = horizon or max(_default_horizon(memory), step or 0)
    step = step or min(max(horizon / _DEFAULT_POINTS, memory.interval), horizon)
    if horizon / step > MAX_POINTS:
        raise TooMuchWork(f"a forecast has up to {MAX_POINTS:,} points; give a longer `step`")
    times = np.minimum(memory.clock + step * np.arange(1, math.floor(horizon / step + 1e-9) + 1), _LAST_TIME)
    found = forecast_at(memory, kind.seasons, kind.params.timezone, times)
    lower, upper = (found.values + found.errors((1 + sign * level) / 2) for sign in (-1, 1))
    return _points(times, *map(found.bounded, (found.values, lower, upper)))


def recent(model: Model, state: AnyState) -> list[dict[str, Any]]:
    """The last readings in order of time, each with the 95% interval made before it."""
    _, memory = _series(model, state, "recent")
    rows = np.roll(memory.recent[: min(memory.kept, RECENT)], -memory.kept, 0)
    return _points(*rows[np.argsort(rows[:, TIME], kind="stable")].T)


def crossing(
    model: Model,
    state: AnyState,
    above: float | None = None,
    below: float | None = None,
    horizon: float | None = None,
) -> dict[str, Any]:
    """The chance that a reading passes a bound within `horizon` seconds of the newest, and when it first does."""
    kind, memory = _series(model, state, "crossing")
    bound, sign = (below, -1.0) if above is None else (above, 1.0)
    if bound is None or (above is not None and below is not None) or not abs(bound) <= LARGEST:
        raise Unanswerable("crossing: give one number, as either `above` or `below`")
    _check_seconds("horizon", horizon, memory)
    moments = {"time": 0.5, "earliest": 0.025, "latest": 0.975}
    if state.last_value is not None and sign * (_newest_value(memory) - bound) > 0:
        note = "the newest reading is already past the bound"
        return {"probability": 1.0, **dict.fromkeys(moments, iso_time(memory.clock)), "notes": [note]}
    if not _can_forecast(memory):
        note = f"still learning: needs {FIRST_ROWS} readings, at different times"
        return {"probability": None, **dict.fromkeys(moments), "notes": [note]}
    horizon = horizon or _default_horizon(memory)
    seconds, chances = passing_chances(memory, kind.seasons, kind.params.timezone, bound, sign, horizon)

    def when(chance: float) -> str | None:
        if not chances[-1] >= chance:
            return None
        step = int(np.argmax(chances >= chance))
        found = np.interp(chance, chances[step - 1 : step + 1], seconds[step - 1 : step + 1])
        return iso_time(min(memory.clock + math.ceil(found), _LAST_TIME))

    times = {name: when(chance) for name, chance in moments.items()}
    return {"probability": plain(chances[-1] + 0.0), **times, "notes": kind.notes(state.statistic)}


def _newest_value(memory: Memory) -> float:
    rows = np.roll(memory.recent[: min(memory.kept, RECENT)], -memory.kept, 0)[::-1]
    return float(rows[rows[:, TIME].argmax(), VALUE])


def seasons(model: Model, state: AnyState) -> list[dict[str, Any]]:
    """The usual cycle of each season that has come round, at today's level and with the shorter seasons in it.

    `offset` is in seconds on the wall clock, from midnight and, in a week, from Monday.
    """
    kind, memory = _series(model, state, "seasons")
    if not _can_forecast(memory):
        return []
    shares, found = season_shares(memory, len(kind.seasons)), []
    for index, (period, _, slots) in enumerate(kind.seasons.tolist()):
        if memory.closed[index]:
            offsets = np.arange(slots) * period / slots
            walls = offsets + (_FIRST_MONDAY if period % WEEK == 0 else 0)
            values = memory.level + usual_cycle(memory, kind.seasons, index, walls)
            points = [
                {"offset": offset, "value": value}
                for offset, value in zip(offsets.tolist(), plain(values), strict=True)
            ]
            found.append({"period": period, "share": plain(shares[index]), "points": points})
    return found
