from typing import Annotated, Any, ClassVar, Literal
from zoneinfo import ZoneInfo

import numpy as np
from pydantic import Field, field_validator

from estimators.distributions.base import Distribution, Undefined
from estimators.distributions.real import gaussian, student_t
from estimators.estimate import Estimate
from estimators.kinds.base import Nothing, Score, SeriesKind
from estimators.numeric import Array, iso_time, plain
from estimators.schema import Schema
from estimators.series import compiled
from estimators.series.forecast import forecast_at, next_reading
from estimators.series.incidents import LEARNING_ROWS
from estimators.series.memory import MAX_SEASONS
from estimators.series.pace import DAY, WEEK
from estimators.series.profiles import lay_out
from estimators.series.reports import incidents_of
from estimators.series.seasons import is_resolved
from estimators.series.start import FIRST_ROWS
from estimators.series.wall_clock import offsets_at
from estimators.statistics.series import SeriesRecord

_STRICTNESS = {"low": 1.4, "normal": 1.0, "high": 0.8}
_TOO_FEW = f"needs {FIRST_ROWS} readings"
_PLAIN_ROW_EFFORT = 500.0


class TimeSeriesParams(Schema):
    seasons: Annotated[list[Annotated[float, Field(ge=1, le=1e9)]], Field(max_length=MAX_SEASONS)] = [DAY, WEEK]  # noqa: RUF012
    """Up to three periods in seconds. Each is used only as far as it helps."""
    timezone: Annotated[str, Field(max_length=100)] = "UTC"
    """Whose wall clock the seasons follow, such as `Europe/Paris`."""
    sensitivity: Literal["low", "normal", "high"] = "normal"
    """How readily an incident opens. It does not change the intervals' level."""

    @field_validator("seasons")
    @classmethod
    def _in_order(cls, seasons: list[float]) -> list[float]:
        return sorted(set(map(float, seasons)))

    @field_validator("timezone")
    @classmethod
    def _is_known(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"{name!r} is not a time zone; use a name such as Europe/Paris") from None
        return name


class TimeSeries(SeriesKind[SeriesRecord]):
    """One number over time that drifts, trends and repeats: its next readings, and its incidents.

    A bank of exponential smoothers with daily and weekly profiles predicts each reading, and intervals come from its
    own past errors. An incident opens when the series does what neither noise nor its recent habits explain.
    Hyndman and Athanasopoulos, Forecasting: Principles and Practice, chapter 8.
    """

    name = "time_series"
    use = "a measurement that moves over time: what comes next, and whether something is wrong"
    example: ClassVar = {
        "observations": {
            "values": [20.1, 20.4, 20.2, 20.6, 20.5, 20.9, 20.7, 21.1, 21.0, 21.3, 21.2, 21.6],
            "time": [1_704_067_200 + 300 * row for row in range(12)],
        }
    }
    statistic = SeriesRecord
    prior: Nothing
    params: TimeSeriesParams

    def __init__(self, prior: Nothing, params: TimeSeriesParams) -> None:
        super().__init__(prior, params)
        self.seasons = lay_out(params.seasons)
        self._strictness = _STRICTNESS[params.sensitivity]

    @property
    def row_effort(self) -> float:  # type: ignore[override]
        return 2.0 if compiled.is_compiled() else _PLAIN_ROW_EFFORT

    def has_room(self, statistic: SeriesRecord) -> bool:
        return True

    def _run(self, statistic: SeriesRecord, values: Array, times: Array) -> tuple[SeriesRecord, Array]:
        buffer, times, values = statistic.buffer(), np.array(times, float), np.array(values, float)
        offsets = offsets_at(self.params.timezone, times)
        scores = compiled.run(buffer, self.seasons, self._strictness, times, offsets, values)
        return SeriesRecord(bytes(buffer)), scores

    def add_many(self, statistic: SeriesRecord, values: Array, extras: Array, weights: Array) -> SeriesRecord:
        return self._run(statistic, values, extras)[0]

    def add_and_score(self, statistic: SeriesRecord, values: Array, times: Array) -> tuple[SeriesRecord, list[Score]]:
        statistic, scores = self._run(statistic, values, times)
        return statistic, [
            {"tail": tail, "log_density": log_density, "lower": lower, "upper": upper, "incident": opens == 1}
            for tail, log_density, lower, upper, opens in zip(*map(plain, scores.T), strict=True)
        ]

    def last_tail(self, statistic: SeriesRecord) -> float | None:
        tail: float | None = plain(statistic.memory().last_tail)
        return tail

    def estimates(self, statistic: SeriesRecord) -> dict[str, Estimate]:
        memory = statistic.memory()
        if memory.rows < FIRST_ROWS:
            return {"level": Estimate(note=_TOO_FEW), "trend": Estimate(note=_TOO_FEW)}
        level = Estimate(gaussian(memory.level, memory.level_sd**2))
        if memory.trend_blocks < 2:
            return {"level": level, "trend": Estimate(note="needs readings over a longer time")}
        return {"level": level, "trend": Estimate(student_t(memory.trend_blocks + 1.0, memory.trend, memory.trend_sd))}

    def predictive(self, statistic: SeriesRecord, extra: float | None) -> Distribution | Undefined:
        memory = statistic.memory()
        if memory.rows < FIRST_ROWS:
            return Undefined(_TOO_FEW)
        if extra is None or not memory.interval or extra <= memory.clock + memory.interval:
            return next_reading(memory)
        return forecast_at(memory, self.seasons, self.params.timezone, np.array([extra])).only_reading()

    def details(self, statistic: SeriesRecord) -> dict[str, Any]:
        memory = statistic.memory()
        incidents = [
            {
                "start": iso_time(incident.start),
                "end": None if incident.end is None else iso_time(incident.end),
                "type": incident.type,
                "value": incident.value,
                "expected": incident.expected,
                "reason": incident.reason,
            }
            for incident in incidents_of(memory)
        ]
        return {"interval": memory.interval or None, "incidents": incidents}

    def notes(self, statistic: SeriesRecord) -> list[str]:
        memory = statistic.memory()
        if memory.rows <= LEARNING_ROWS:
            return [f"still learning: intervals are rough, and no incident opens in the first {LEARNING_ROWS} readings"]
        if not memory.interval:
            return ["every reading has the same time, so there is no trend, season or forecast; send each row's `time`"]
        for season, period in enumerate(self.params.seasons):
            if is_resolved(memory, period):
                first_cycle = f"still learning: the season of {period:,.0f} seconds has not come round yet"
                return [] if memory.closed[season] else [first_cycle]
        return []
