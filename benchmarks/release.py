"""CPU time against release 0.1.0, for comparing and for scoring; and what one `per_unit` event costs as units grow."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.load import PINNED, ROOT, create, pinned_bayesd, print_table, request, wrk
from tests.servers import Bayesd

_RELEASE = "2a1f844"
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


def _cpu_seconds(service):
    tasks = Path(f"/proc/{service.process.pid}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


def _comparing(service):
    rng, seconds = np.random.default_rng(0), {}
    for kind, values in (("bernoulli", [1, 0, 0, 0] * 250), ("gaussian", rng.normal(20, 2, 1000).tolist())):
        names = [path.rpartition("/")[2] for path in create(service, kind, 10, values, kind)]
        path, spent = f"/v1/compare?names={','.join(names)}", []
        for _ in range(40):
            rows = [{"name": name, "value": values[rng.integers(1000)]} for name in names]
            service.http.post("/v1/observations", json=rows).raise_for_status()
            started = _cpu_seconds(service)
            service.http.get(path).raise_for_status()
            spent.append(_cpu_seconds(service) - started)
        seconds[f"Comparing 10 {kind} arms, all changed"] = np.median(spent)
        started = _cpu_seconds(service)
        polls = wrk(service, [request(path)], 4, seconds=1).requests
        seconds[f"Comparing 10 {kind} arms, unchanged"] = (_cpu_seconds(service) - started) / polls
    return seconds


def _measure(folder):
    command = ["env", f"PYTHONPATH={folder}", *PINNED]
    with Bayesd(wrapper=command) as service:
        seconds = _comparing(service)
    return seconds | json.loads(subprocess.check_output([*command, sys.executable, "-c", _SCORING], cwd=folder))


def _an_event(service, units):
    path = f"/v1/estimators/units.{units}"
    service.http.put(path, json={"kind": "per_unit"}).raise_for_status()
    for start in range(0, units, 250_000):
        ids = list(range(start, min(start + 250_000, units)))
        service.http.post(f"{path}/observations", json={"values": [0] * len(ids), "unit": ids}).raise_for_status()
    drawn = np.random.default_rng(0).integers(units, size=7000).tolist()
    for count, unit in enumerate(drawn):
        # By then the recent page is full, and events also reach the settled pages.
        if count == 5000:
            started = _cpu_seconds(service)
        service.http.post(f"{path}/observations", json={"value": 9.5, "unit": unit}).raise_for_status()
    return (_cpu_seconds(service) - started) / 2000


def run_units():
    with pinned_bayesd() as service:
        rows = [[units, 1e3 * _an_event(service, units)] for units in (1000, 1_000_000)]
    print_table("One per_unit event, on SQLite", ["Units", "CPU ms"], rows)


def run():
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", _RELEASE], cwd=ROOT)
        subprocess.run(["tar", "x", "-C", folder], input=archive, check=True)
        before, now = _measure(folder), _measure(ROOT)
    rows = [[work, 1e3 * before[work], 1e3 * now[work], before[work] / now[work]] for work in now]
    print_table("CPU time, in ms", ["Work", "0.1.0", "Now", "Ratio"], rows)
