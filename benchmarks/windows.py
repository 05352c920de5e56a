"""What a write into a window costs, beside a plain one."""

import time

import numpy as np

from benchmarks.headline import batches, singles
from benchmarks.load import cpu_seconds, create, pinned_bayesd, print_table, wrk
from tests.servers import RedisServer

_SECONDS = 300


def _filled(service, prefix, kind, rng, **settings):
    """Estimators with rows in every pane."""
    paths, now = create(service, prefix, 50, kind=kind, **settings), time.time()
    times = np.linspace(now - _SECONDS, now, 5000).tolist()
    for path in paths:
        body = {"values": rng.normal(20, 3, len(times)).tolist(), "time": times}
        service.http.post(f"{path}/observations", json=body).raise_for_status()
    return paths


def _measure(service, redis, kind, rng):
    pids = service.process.pid, redis.client.info()["process_id"]
    plain = _filled(service, f"plain{kind}", kind, rng)
    windowed = _filled(service, f"window{kind}", kind, rng, window={"seconds": _SECONDS})
    for name, make in (("One value", singles), ("1,000 values", batches)):
        costs = []
        for requests in [make(plain, rng), make(windowed, rng)] * 3:
            before = cpu_seconds(*pids)
            count = wrk(service, requests, 16, 1).requests
            costs.append((cpu_seconds(*pids) - before) / count * 1e6)
        costs = np.reshape(costs, (-1, 2))
        yield [kind, name, *np.median(costs, axis=0), np.median(costs[:, 1] / costs[:, 0])]


def run():
    rng = np.random.default_rng()
    with RedisServer() as redis, pinned_bayesd(redis.url) as service:
        rows = [row for kind in ("gaussian", "quantiles") for row in _measure(service, redis, kind, rng)]
    header = ["Kind", "Request", "Plain", "Window", "Ratio"]
    print_table("Microseconds of CPU for a write, in the worker and Redis", header, rows)
