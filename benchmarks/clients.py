"""The CPU time of the clients and of the command line against release 0.1.0's, both calling today's service."""

import json
import resource
import subprocess
import sys

from benchmarks.load import ROOT, create, pinned_bayesd, print_table
from benchmarks.released import released
from tests.servers.service import environment

_ROUNDS = 3
_CALLS = """
import asyncio, json, time
import numpy as np, pandas as pd
import bayesd

client, rng, seconds = bayesd.Client(), np.random.default_rng(0), {}
names, values = [f"sensor.{index}" for index in range(100)], rng.normal(size=1_000_000)
frame = pd.DataFrame({"name": rng.choice(names, 100_000), "value": values[:100_000]})

def measure(work, count, run):
    started = time.process_time()
    run()
    seconds[work] = (time.process_time() - started) / count

def write():
    with client.writer() as writer:
        for name in names * 500:
            writer.write(name, 1.5)

async def gather():
    if hasattr(bayesd, "AsyncClient"):
        async with bayesd.AsyncClient() as other:
            for _ in range(10):
                await asyncio.gather(*(other.observe(name, 1.5) for name in names))
    else:
        for _ in range(10):
            await asyncio.gather(*(asyncio.to_thread(client.observe, name, 1.5) for name in names))

client.observe(names[0], values[:1000])
measure("`observe` of one value", 500, lambda: [client.observe(name, 1.5) for name in names * 5])
measure("`get`", 500, lambda: [client.get(name) for name in names * 5])
measure("`predict`", 200, lambda: [client.predict(name, 1.5) for name in names * 2])
measure("`observe` from asyncio, 100 at once; 0.1.0 in threads", 1000, lambda: asyncio.run(gather()))
measure("A row through the writer", 50_000, write)
measure("An array of 1,000", 100, lambda: [client.observe(name, values[:1000]) for name in names])
measure("An array of 1,000,000", 1, lambda: client.observe(names[0], values))
measure("A data frame of 100,000 rows over 100 estimators", 1, lambda: client.observe_rows(None, frame))
print(json.dumps(seconds))
"""
_PROCESSES = {
    "`from bayesd import Client`, with Python's start": ["-c", "from bayesd import Client"],
    "`bayesd --help`": ["-m", "bayesd", "--help"],
    "`bayesd show`": ["-m", "bayesd", "show", "sensor.1"],
}


def _spent_by_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _measure(service, folder):
    def python(*arguments):
        variables = environment({"url": service.url}) | {"PYTHONPATH": str(folder)}
        return subprocess.check_output([sys.executable, *arguments], env=variables, cwd=folder)

    seconds = json.loads(python("-c", _CALLS))
    for work, arguments in _PROCESSES.items():
        started = _spent_by_children()
        python(*arguments)
        seconds[work] = _spent_by_children() - started
    return seconds


def run():
    with released() as folder, pinned_bayesd() as service:
        create(service, "sensor", 100)
        rounds = [[_measure(service, each) for each in (folder, ROOT)] for _ in range(_ROUNDS)]
    rows = []
    for work in rounds[0][0]:
        before, now = (min(each[work] for each in side) for side in zip(*rounds, strict=True))
        rows.append([work, 1e6 * before, 1e6 * now, before / now])
    print_table("The caller's CPU time, in µs", ["Work", "0.1.0", "Now", "Ratio"], rows)
