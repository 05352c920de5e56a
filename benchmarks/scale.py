"""A million estimators, and memory over a long run."""

from concurrent.futures import ThreadPoolExecutor
from statistics import median
from time import perf_counter

import numpy as np

from benchmarks.headline import batches, singles
from benchmarks.load import UNIQUE, create, megabytes, pinned_bayesd, print_table, request, wrk
from benchmarks.scrape import fleet, rows_per_second
from tests.servers import RedisServer

ESTIMATORS = 1_000_000
SOAK_MINUTES = 10


def _milliseconds(service, path, **query):
    started = perf_counter()
    service.http.get(path, params=query).raise_for_status()
    return (perf_counter() - started) * 1000


def run():
    rng = np.random.default_rng()
    with RedisServer() as redis, pinned_bayesd(redis.url) as service:
        before, started = redis.client.info("memory")["used_memory"], perf_counter()
        paths = create(service, "sensor", ESTIMATORS, history=0)
        created = ESTIMATORS / (perf_counter() - started)
        each = (redis.client.info("memory")["used_memory"] - before) / ESTIMATORS
        pages = [_milliseconds(service, "/v1/estimators", match=f"sensor.{start}*") for start in range(100, 130)]
        cold = wrk(service, singles(rng.choice(paths, 300_000).tolist(), rng), seconds=8).rate
        rows = [
            ["Created a second, through a template", created],
            ["Bytes each in Redis, with history off", each],
            ["A page of 100 summaries, median ms", median(pages)],
            ["A page of 100 summaries, worst ms", max(pages)],
            ["Single observations a second, to estimators not in the cache", cold],
            ["The worker's peak memory, MB", megabytes(service.process.pid)],
        ]
    print_table("A million Gaussian estimators", ["Measure", "Figure"], rows)


def run_soak():
    rng = np.random.default_rng()
    with RedisServer() as redis, pinned_bayesd(redis.url) as service:
        paths = create(service, "sensor", 5000, half_life={"seconds": 60})
        fleets = [*fleet(service), *fleet(service, 2000, definition={"kind": "time_series"})]
        for name, when in {"odd": {"incident": True}, "hot": {"above": 25}, "dead": {"silent_for": 600}}.items():
            service.http.put(f"/v1/rules/{name}", json={"match": "site*", "when": when}).raise_for_status()
        rows_per_second(service, fleets, scrapes=1)
        scraped = service.http.get("/v1/estimators?match=site*.sensor.1?").json()["items"]
        keyed = [request(f"{path}/observations", {"value": 1}, {"Idempotency-Key": UNIQUE}) for path in paths[:2]]
        polled = [*paths, *(f"/v1/estimators/{row['name']}" for row in scraped)]
        small = keyed * 100 + singles(paths, rng) + [request(path) for path in polled]
        large = [*batches(paths[:50], rng), request("/v1/estimators"), request(f"{paths[0]}/history")]
        rows = []
        for minute in range(1, SOAK_MINUTES + 1):
            with ThreadPoolExecutor() as pool:
                scrapes = pool.submit(rows_per_second, service, fleets, 60)
                loads = list(pool.map(lambda work: wrk(service, *work, 60), [(small, 64), (large, 2)]))
            rates = sum(load.rate for load in loads), scrapes.result()
            rows.append([minute, *rates, megabytes(service.process.pid, "VmRSS")])
    print_table("Mixed load for ten minutes", ["Minute", "Requests a second", "Scraped rows", "Worker, MB"], rows)
