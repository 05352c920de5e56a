"""Asking about a time series. Horizons and steps are seconds or timedeltas."""

from datetime import timedelta
from typing import TypeAlias, cast

from bayesd.client import replies
from bayesd.client.blocking import call
from bayesd.client.calls.base import Calls, estimator_path

Span: TypeAlias = float | timedelta | None


class SeriesCalls(Calls):
    @call
    async def forecast(
        self, name: str, horizon: Span = None, step: Span = None, *, level: float | None = None
    ) -> list[replies.SeriesPoint]:
        """The readings at `step`, 2 `step`, … after the newest."""
        query = {"horizon": _seconds(horizon), "step": _seconds(step), "level": level}
        return cast(list[replies.SeriesPoint], await self._call("GET", estimator_path(name, "/forecast"), query=query))

    @call
    async def recent(self, name: str) -> list[replies.SeriesPoint]:
        """The last 256 readings, each with the 95% interval made before it."""
        return cast(list[replies.SeriesPoint], await self._call("GET", estimator_path(name, "/recent")))

    @call
    async def crossing(
        self, name: str, *, above: float | None = None, below: float | None = None, horizon: Span = None
    ) -> replies.Crossing:
        """The chance that a reading passes a bound within the horizon, and when it first does."""
        query = {"above": above, "below": below, "horizon": _seconds(horizon)}
        return cast(replies.Crossing, await self._call("GET", estimator_path(name, "/crossing"), query=query))

    @call
    async def seasons(self, name: str) -> list[replies.Season]:
        """The usual day and week, at today's level."""
        return cast(list[replies.Season], await self._call("GET", estimator_path(name, "/seasons")))


def _seconds(span: Span) -> float | None:
    return span.total_seconds() if isinstance(span, timedelta) else span
