"""CPU time against release 0.1.0 for comparisons, histories and scores; and a `per_unit` event's as units grow."""

import json
import subprocess
import sys
from contextlib import ExitStack

import numpy as np

from benchmarks.load import PINNED, ROOT, cpu_seconds, create, pinned_bayesd, print_table, request, wrk
from benchmarks.released import released
from tests.servers import Bayesd, RedisServer

_DRAWS = {
    "bernoulli": lambda rng, count: rng.binomial(1, 0.25, count).tolist(),
    "poisson": lambda rng, count: rng.poisson(3, count).tolist(),
    "gaussian": lambda rng, count: rng.normal(20, 2, count).tolist(),
}
_SCORING = """
import json, time
import numpy as np
from estimators import Estimator

rng = np.random.default_rng(0)
numbers = rng.normal(size=3000) + 4 * (rng.random(3000) < 0.4)
pairs, seconds = np.column_stack([numbers, rng.normal(size=3000)]), {}
for kind in ("quantiles", "student_t", "gaussian_mixture", "kernel_density"):
    for name, values in (("numbers", numbers), ("pairs", pairs))[: 1 + (kind != "quantiles")]:
        estimator = Estimator(kind, params={"components": 2} if kind == "gaussian_mixture" else {})
        started = time.process_time()
        estimator.score_and_update(values)
        seconds[f"Scoring 3,000 {name} into a new {kind}"] = time.process_time() - started
print(json.dumps(seconds))
"""


def _timed(service, path):
    started = cpu_seconds(service.process.pid)
    service.http.get(path).raise_for_status()
    return cpu_seconds(service.process.pid) - started


def _comparing(service):
    rng = np.random.default_rng(0)
    for kind, draw in _DRAWS.items():
        names = [each.rpartition("/")[2] for each in create(service, kind, 10, draw(rng, 1000), kind)]
        path, spent = f"/v1/compare?names={','.join(names)}", []
        for _ in range(30):
            rows = [{"name": name, "value": value} for name, value in zip(names, draw(rng, 10), strict=True)]
            service.http.post("/v1/observations", json=rows).raise_for_status()
            spent.append(_timed(service, path))
        yield f"Comparing 10 {kind} arms, all changed", np.median(spent)
        started = cpu_seconds(service.process.pid)
        polls = wrk(service, [request(path)], 16, seconds=1).requests
        yield f"Comparing 10 {kind} arms, unchanged", (cpu_seconds(service.process.pid) - started) / polls


def _histories(service):
    """Each estimator has been sent a row a minute: three days in three files, or five hours in scrapes."""
    rng = np.random.default_rng(0)
    for kind, draw in _DRAWS.items():
        for how, requests, rows in (("files", 3, 1440), ("scrapes", 330, 1)):
            names = [f"{how}.{kind}.{index}" for index in range(5)]
            for name in names:
                service.http.put(f"/v1/estimators/{name}", json={"kind": kind}).raise_for_status()
            for times in (1.6e9 + 60 * np.arange(requests * rows)).reshape(requests, rows).tolist():
                for some in [names] if rows == 1 else [[name] for name in names]:
                    body = [
                        {"name": name, "value": value, "time": time}
                        for name in some
                        for value, time in zip(draw(rng, rows), times, strict=True)
                    ]
                    service.http.post("/v1/observations", json=body).raise_for_status()
            spent = [_timed(service, f"/v1/estimators/{name}/history") for name in names]
            yield f"A {kind} history from {how}, read for the first time", np.median(spent)


def _scoring(service):
    command = [*service.wrapper, sys.executable, "-c", _SCORING]
    yield from json.loads(subprocess.check_output(command, cwd=service.folder)).items()


def _an_event(service, units):
    path = f"/v1/estimators/units.{units}"
    service.http.put(path, json={"kind": "per_unit"}).raise_for_status()
    for start in range(0, units, 250_000):
        ids = list(range(start, min(start + 250_000, units)))
        service.http.post(f"{path}/observations", json={"values": [0] * len(ids), "unit": ids}).raise_for_status()
    # The first 5,000 fill the recent page, so that the events after them also reach the settled pages.
    drawn = np.random.default_rng(0).integers(units, size=6000).tolist()
    for start in range(0, 5000, 100):
        events = {"values": [9.5] * 100, "unit": drawn[start : start + 100]}
        service.http.post(f"{path}/observations", json=events).raise_for_status()
    started = cpu_seconds(service.process.pid)
    for unit in drawn[5000:]:
        service.http.post(f"{path}/observations", json={"value": 9.5, "unit": unit}).raise_for_status()
    return (cpu_seconds(service.process.pid) - started) / 1000


def run_units():
    rows = []
    with RedisServer() as redis:
        for name, store in (("SQLite", None), ("Redis", redis.url)):
            with pinned_bayesd(store) as service:
                few, many = (1e3 * _an_event(service, units) for units in (1000, 1_000_000))
            rows.append([name, few, many, many / few])
    print_table("A worker's CPU time for a per_unit event, ms", ["Store", "1,000 units", "A million", "Ratio"], rows)


def run():
    """The two versions take turns, so that the machine's moods touch both alike."""
    with ExitStack() as cleanup:
        folder = cleanup.enter_context(released())
        services = [
            cleanup.enter_context(Bayesd(wrapper=["env", f"PYTHONPATH={code}", *PINNED])) for code in (folder, ROOT)
        ]
        rows = [
            [work, 1e3 * before, 1e3 * now, before / now]
            for part in (_comparing, _histories, _scoring)
            for (work, before), (_, now) in zip(*map(part, services), strict=True)
        ]
    print_table("CPU time on SQLite, in ms", ["Work", "0.1.0", "Now", "Ratio"], rows)
