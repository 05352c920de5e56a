"""Which changed estimators the judge looks at first, and that the others get their turn."""

import asyncio
import math
import time

import numpy as np
import pytest

from app.alerts.inspection import Inspector
from app.alerts.rules import Rule
from app.alerts.screening import Screen, Screened
from app.service import opened
from app.settings import StoreSettings
from estimators.schema import validate
from tests.alerts.support import put_rule, settings_file, told
from tests.servers import Bayesd, wait_until
from tests.servers.receiver import Receiver
from tests.support import Remote, fresh, ok

NOISE = np.random.default_rng(0).normal(20, 1, 100).round(3).tolist()
TOTALS = np.cumsum(NOISE).tolist()
INCIDENT = {"incident": True}


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def service(receiver, tmp_path_factory):
    with Bayesd(config=settings_file(tmp_path_factory.mktemp("alerts"), receiver)) as service:
        wait_until(lambda: asyncio.run(has_long_logs(service)), "the series' code to be compiled", 300)
        yield service
        assert "Traceback" not in service.log, service.log


def scrape(service, at, rows):
    body = [{"name": name, "time": at, **row} for name, row in rows.items()]
    assert ok(service.http.post("/v1/observations", json=body))["accepted"] == len(body)


async def has_long_logs(service):
    series = Remote(service, "time_series").feed(NOISE)
    for _ in range(5):
        await asyncio.sleep(0.1)
        scrape(service, time.time(), {series.name: {"value": 20}})
    async with opened(StoreSettings(store=service.store, store_timeout=30)) as own:
        record = await own.engine.read(series.name)
    return record.log and record.checkpoint_state.n == len(NOISE)


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("definition", "when", "past", "usual", "unusual"),
    [
        ({"kind": "time_series"}, INCIDENT, NOISE, {"value": 21}, {"value": 12}),
        ({"kind": "time_series", "cumulative": True}, INCIDENT, TOTALS, {"value": TOTALS[-1] + 20}, {"value": 0}),
        ({"kind": "time_series"}, {"above": 40, "within": 10}, NOISE, {"value": 21}, {"value": 41}),
        ({"kind": "gaussian"}, {"above": 25}, NOISE, {"value": -100}, {"value": 26}),
        ({"kind": "gaussian"}, {"below": 25}, NOISE, {"value": -100}, {"value": 26}),
        ({"kind": "bernoulli"}, {"above": 0.1}, [0] * 99, {"value": 9, "trials": 100}, {"value": 1}),
    ],
)
async def test_rows_are_held_against_the_last_look(service, definition, when, past, usual, unusual):
    prefix, start = fresh(), time.time() - 200
    names = calm, odd, reset = [f"{prefix}.{each}" for each in ("calm", "odd", "reset")]
    for name in names:
        Remote(service, name=name, **definition).feed(past[:-1], time=[start + step for step in range(len(past) - 1)])
    scrape(service, start + len(past) - 1, {name: {"value": past[-1]} for name in names})
    async with opened(StoreSettings(store=service.store, store_timeout=30)) as own:
        rules = {"r": validate(Rule, {"match": "*", "when": when})}
        inspector, screen = Inspector(own.engine, rules, {"r": math.inf}, lambda _: None), Screen(own.store)
        screen.note(names, [each async for some, _ in inspector.inspect(names) for each in some])
        scrape(service, start + len(past), {calm: usual, odd: unusual})
        ok(service.http.post(f"/v1/estimators/{reset}/reset"))
        await screen.sort(names, screened := Screened())
    assert screened == Screened([calm], [odd], [reset])


def test_an_incident_made_only_of_usual_rows_is_told(service, receiver):
    rule, times = put_rule(service, INCIDENT, kind="time_series"), iter(time.time() - 500 + np.arange(500))
    series = Remote(service, name=f"{rule}.stuck").feed(NOISE * 2, time=[next(times) for _ in range(200)])

    def is_stuck():
        scrape(service, next(times), {series.name: {"value": 20}})
        return series.get()["incidents"]

    wait_until(is_stuck, "the incident")
    assert told(receiver, rule, 1) == [("firing", ["stuck"])]
