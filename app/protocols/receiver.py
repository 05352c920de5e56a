"""Counting what any agent has sent."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from time import time
from typing import Any, cast

import numpy as np

from app import access
from app.errors import BadInput, NotFound, TooLarge, Unavailable
from app.log import log
from app.protocols.dropped import Dropped
from app.protocols.metric_types import MetricTypes
from app.protocols.models import NewEstimators
from app.protocols.points import Accumulation, Drops, Points, Samples
from app.protocols.quota import Quota
from app.protocols.rises import append_rises, count_rises
from app.protocols.screening import Screened, screen_accumulations, screen_samples
from app.protocols.series import Role, Series
from app.service import Service
from app.settings import Settings
from app.writes.counting import Counted
from app.writes.observing import RowsRefused, observe
from app.writes.options import WriteOptions
from app.writes.templates import Templates
from estimators.errors import BadRow, EstimatorError

_CHORE_SECONDS = 2
_EFFORT_OF_A_POINT = 0.4
_FORBIDDEN = "the token may not write to it"


class Receiver:
    """Gives new series their estimators, counts each point once, and keeps the list of what it leaves out."""

    def __init__(self, service: Service, settings: Settings) -> None:
        self._service, self._engine = service, service.engine
        self._quota = Quota(service.engine, settings.max_auto_estimators)
        self._types = MetricTypes(service.engine, service.templates, settings.gauge_metrics)
        self.dropped = Dropped(service.store)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        chores = asyncio.create_task(self._do_chores())
        try:
            yield
        finally:
            chores.cancel()
            with suppress(Unavailable):
                await self.dropped.flush()

    async def _do_chores(self) -> None:
        while True:
            await asyncio.sleep(_CHORE_SECONDS)
            try:
                if not self._service.not_open:
                    await self.dropped.flush()
                    await self._quota.free_places()
            except Unavailable:
                pass
            except Exception:
                log.exception("Looking after agents' series failed")

    async def count(self, points: Points) -> set[str]:
        """Commits the points, and adds what it leaves out to their `drops`. Returns counters that have no estimator.

        After `Unavailable` some may have counted.
        """
        if self._service.not_open:
            raise Unavailable(self._service.not_open)
        options, total = WriteOptions(time(), skip_bad=True, cuts=1), Counted()
        if points.declared:
            await self._types.learn(points.declared)
        for samples in points.samples:
            if samples.series:
                await self._count_samples(samples, points, options.now, total)
        absent = await self._count_accumulations(points, options, total) if points.accumulations else set()
        self._service.metrics.count_rows(total.accepted, total.duplicates, total.missing, total.out_of_range)
        self.note(points.drops)
        return absent

    def note(self, drops: Drops) -> None:
        """Adds to the list of what was left out, and to the service's counters."""
        if drops:
            self.dropped.add(drops)
            rows, invalid = self._service.metrics.rows, drops.total(only_invalid=True)
            rows["rejected"] += invalid
            rows["dropped"] += drops.total() - invalid

    async def _count_samples(self, samples: Samples, points: Points, now: float, total: Counted) -> None:
        run = partial(self._engine.threads.run, _EFFORT_OF_A_POINT * len(samples.series))
        exceptions = {}
        if samples.is_guessed:
            exceptions = await self._types.exceptions(await run(lambda: {series.metric for series in samples.series}))
        screened = await run(partial(screen_samples, samples, exceptions, now, points.drops))
        screened = await self._set_aside_totals(screened, points)
        if not screened.series:
            return
        new = NewEstimators(self._service, self._quota, screened.by_name)
        options = WriteOptions(now, skip_bad=True, by_time=samples.by_time)
        try:
            counted = await observe(self._engine, cast(Templates, new), await run(screened.body), options, None)
        except RowsRefused as refused:
            counted = Counted(rejected=refused.rejected)
        total.add_counts(counted)

        def note_rejected() -> None:
            for bad in counted.rejected:
                _note_rejected(points.drops, screened.series[bad.row], bad, new.refused)

        await self._engine.threads.run(len(counted.rejected), note_rejected)

    async def _set_aside_totals(self, screened: Screened, points: Points) -> Screened:
        """Makes accumulations of the totals whose estimators someone has made without `cumulative`."""
        engine, series = self._engine, screened.series
        rows = np.flatnonzero(screened.roles == Role.COUNTER).tolist()

        def find_doubtful() -> list[str]:
            names = [series[row].name for row in rows]
            models = zip(names, map(engine.model_of, names), strict=True)
            return access.reached(list({name for name, model in models if not (model and model.cumulative)}))

        doubtful = await engine.threads.run(_EFFORT_OF_A_POINT * len(rows), find_doubtful)
        plain = {name for name, record in (await engine.read_each(doubtful)).items() if not record.model.cumulative}
        if not plain:
            return screened
        aside = [row for row in rows if series[row].name in plain]
        columns: Any = screened.batch.rows
        for row, value, moment in zip(aside, columns.value[aside].tolist(), columns.time[aside].tolist(), strict=True):
            points.accumulations.append(Accumulation(series[row], 0.0, moment, value, is_cumulative=True))
        return screened[np.setdiff1d(np.arange(len(series)), aside)]

    async def _count_accumulations(self, points: Points, options: WriteOptions, total: Counted) -> set[str]:
        engine, drops = self._engine, points.drops
        screen = partial(screen_accumulations, points.accumulations, options.now, drops)
        by_name = await engine.threads.run(_EFFORT_OF_A_POINT * len(points.accumulations), screen)
        appended = await append_rises(engine, by_name, options)
        total.accepted += len(appended)
        by_name = {name: sent for name, sent in by_name.items() if name not in appended}
        jobs = {name: partial(count_rises, by_name[name], options, None) for name in access.reached(list(by_name))}
        outcomes = await engine.change_each(jobs)
        absent = {name for name, outcome in outcomes.items() if isinstance(outcome, NotFound)}
        wanted = {name: (first.series, first.series.role) for name in absent if (first := by_name[name][0]).creates}
        new = NewEstimators(self._service, self._quota, lambda: wanted)
        if wanted:
            choices = await new.matching(list(wanted))
            absent -= choices.keys()
            jobs = {name: partial(count_rises, by_name[name], options, choices[name].blueprint()) for name in choices}
            outcomes |= await engine.change_each(jobs)

        for name, sent in by_name.items():
            match outcomes.get(name):
                case Counted() as counted:
                    total.add_counts(counted)
                    for bad in counted.rejected:
                        _note_rejected(drops, sent[0].series, bad, {})
                case NotFound() if not sent[0].creates:
                    pass
                case None | NotFound() | BadInput() | TooLarge() | EstimatorError() as error:
                    _note_rejected(drops, sent[0].series, BadRow("name", str(error)), new.refused, len(sent))
                case Exception() as error:
                    raise error
        return absent


def _note_rejected(drops: Drops, series: Series, bad: BadRow, refused: dict[str, str], count: int = 1) -> None:
    """A reason holds no name or value, so that the list stays short. The example has those."""
    if series.name in refused:
        drops.add(series, refused[series.name], count)
    elif not access.reached([series.name]):
        drops.add(series, _FORBIDDEN, count, is_invalid=True)
    elif bad.field == "time":
        drops.add(series, f"its time {bad.reason}", count)
    else:
        drops.add(series, "its estimator cannot take it", count, f"{bad.field}: {bad.reason}")
