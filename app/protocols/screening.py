"""Leaving out the points that no estimator could take, before any is asked."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from app.ingest import Batch, Body
from app.ingest.limits import MAX_SECONDS_AHEAD
from app.protocols.buckets import Buckets
from app.protocols.points import Accumulation, Drops, Samples
from app.protocols.series import Role, Series
from estimators.inputs.rows import Indices, Rows, take
from estimators.numeric import LARGEST

_STALE_MARKER = 0x7FF0000000000002
"""The NaN by which Prometheus says that a series has ended."""
_YEAR_ONE = -62_135_596_800
_NOT_FINITE = "the value is NaN, infinite or too large"
_BAD_TIME = (
    f"its time is over {MAX_SECONDS_AHEAD // 60} minutes ahead, or out of range: check the clock and the precision"
)
_BUCKET = "the buckets of classic histograms are not taken"


class Screened(Struct):
    """Samples that are fit to count."""

    series: list[Series]
    roles: NDArray[np.uint8]
    batch: Batch

    def __getitem__(self, rows: Indices) -> "Screened":
        batch = self.batch[rows]
        series: Any = take(self.series, rows)
        return Screened(series, self.roles[rows], Batch(batch.rows, batch.event_ids))

    def body(self) -> Body:
        return Body(self.batch, [series.name for series in self.series], len(self.series))

    def by_name(self) -> dict[str, tuple[Series, Role]]:
        return {
            series.name: (series, Role(role)) for series, role in zip(self.series, self.roles.tolist(), strict=True)
        }


def screen_samples(samples: Samples, exceptions: Mapping[str, Role], now: float, drops: Drops) -> Screened:
    series, values, times = samples.series, np.array(samples.values), np.array(samples.times)
    listed = [each.role for each in series]
    if exceptions:
        listed = [exceptions.get(each.metric, each.role) if each.name else each.role for each in series]
    roles = np.frombuffer(bytes(listed), np.uint8)
    weights = None if samples.weights is None or set(samples.weights) == {1} else np.array(samples.weights)
    screened = Screened(series, roles, Batch(Rows(values, weight=weights, time=times), samples.event_ids))

    kept = values.view(np.uint64) != _STALE_MARKER
    with np.errstate(invalid="ignore"):
        checks = (
            (roles < Role.BUCKET, _BUCKET),
            ((times >= _YEAR_ONE) & (times <= now + MAX_SECONDS_AHEAD), _BAD_TIME),
            (abs(values) < LARGEST, _NOT_FINITE),
        )
    for passes, reason in checks:
        for row in np.flatnonzero(kept & ~passes).tolist():
            drops.add(series[row], reason, is_invalid=reason is _BAD_TIME)
        kept &= passes
    rows = np.flatnonzero(kept)
    if samples.by_time and len({each.name for each in series}) < len(series):
        # Oldest first, as totals need. Of two with one time the later in the body counts, as in InfluxDB.
        return screened[rows[::-1][times[rows[::-1]].argsort(kind="stable")]]
    return screened if len(rows) == len(series) else screened[rows]


def screen_accumulations(points: list[Accumulation], now: float, drops: Drops) -> dict[str, list[Accumulation]]:
    """The accumulations that are fit to count, by name."""
    by_name: dict[str, list[Accumulation]] = {}
    for point in points:
        if not point.series.name or not _YEAR_ONE <= point.time <= now + MAX_SECONDS_AHEAD:
            drops.add(point.series, _BAD_TIME, is_invalid=True)
        elif not isinstance(point.amount, Buckets) and not abs(point.amount) < LARGEST:
            drops.add(point.series, _NOT_FINITE)
        else:
            by_name.setdefault(point.series.name, []).append(point)
    return by_name
