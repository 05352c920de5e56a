"""Pools beside tables, ranks beside a SciPy loop, and a scrape at its limit."""

from concurrent.futures import ThreadPoolExecutor
from time import perf_counter

import numpy as np
from scipy import stats

from benchmarks.headline import singles
from benchmarks.load import create, pinned_bayesd, print_table, request, wrk
from estimators import Estimator, rank
from tests.servers import RedisServer

POOLED, RANKED, SCRAPED, LOOPED = 10_000, 100_000, 50_000, 2000


def _first_and_again(service, path):
    seconds = []
    for _ in range(2):
        started = perf_counter()
        reply = service.http.get(path, timeout=120).raise_for_status()
        seconds.append(perf_counter() - started)
    return reply, seconds


def _create_stores(service, rng):
    service.http.put("/v1/templates/store", json={"match": "store.*", "kind": "bernoulli", "history": 0})
    visits = np.ceil(rng.lognormal(4, 1.5, RANKED)).astype(int)
    sales = rng.binomial(visits, rng.beta(10, 190, RANKED))
    for part in np.split(np.arange(RANKED), 5):
        rows = {"name": [f"store.{k}" for k in part], "values": sales[part].tolist(), "trials": visits[part].tolist()}
        service.http.post("/v1/observations", json=rows, timeout=120).raise_for_status()
    return sales, visits


def _in_the_library(sales, visits):
    stores = {str(k): Estimator("bernoulli").update(float(sales[k]), trials=float(visits[k])) for k in range(RANKED)}
    seconds = []
    for limit in (100, None):
        started = perf_counter()
        rank(stores, limit=limit)
        seconds.append(perf_counter() - started)
    return seconds


def _scipy_loop(service):
    """Seconds to read all summaries and to judge each under a given prior, scaled up from the first few."""
    summaries, query, started = [], {"match": "store.*", "limit": 1000}, perf_counter()
    while len(summaries) < LOOPED:
        page = service.http.get("/v1/estimators", params=query).json()
        summaries, query["cursor"] = summaries + page["items"], page["next_cursor"]
    read = perf_counter()
    for summary in summaries:
        # Freezing a distribution for each, as is usual, would take several times longer.
        alpha, beta = summary["posterior"]["alpha"] + 9, summary["posterior"]["beta"] + 189
        stats.beta.ppf([0.025, 0.975], alpha, beta), stats.beta.sf(0.05, alpha, beta)
    return [seconds * RANKED / len(summaries) for seconds in (read - started, perf_counter() - read)]


def _beside(service, cheap, path):
    with ThreadPoolExecutor() as threads:
        running = threads.submit(wrk, service, [request(path)], 1, 3)
        load = wrk(service, cheap, 4, 3)
        running.result()
    return [load.p99_ms, load.worst_ms]


def run():
    rng = np.random.default_rng(0)
    with RedisServer() as redis, pinned_bayesd(redis.url) as service:
        create(service, "route", POOLED, history=0)
        stores = _create_stores(service, rng)
        cheap = singles(create(service, "cheap", 10), rng)
        paths = {
            f"A table of {POOLED:,}": "/v1/table?match=route.*",
            f"A pool of {POOLED:,}": "/v1/pool?match=route.*",
            f"The first 100 of {RANKED:,}, ranked": "/v1/rank?match=store.*",
        }
        times = {title: _first_and_again(service, path)[1] for title, path in paths.items()}
        scrape, scraping = _first_and_again(service, "/metrics?match=store.*")
        assert scrape.text.count("\nbayesd_estimator_n{") == SCRAPED and not scrape.text.endswith("_left_out 0\n")
        reading, looping = _scipy_loop(service)
        rows = [[title, *times[title], *_beside(service, cheap, path)] for title, path in paths.items()]
    rows.append([f"A scrape of {SCRAPED:,}", *scraping, None, None])
    print_table("Groups", ["Request", "First, s", "Again, s", "Writes beside it: p99, ms", "Worst, ms"], rows)
    (first, again), (top, whole) = rows[2][1:3], _in_the_library(*stores)
    races = {
        "The service at first, against reading summaries and looping": (first, reading + looping),
        "The service again, against reading summaries and looping": (again, reading + looping),
        "The library's first 100, against the loop alone": (top, looping),
        "The library's whole list, against the loop alone": (whole, looping),
    }
    print_table(
        f"Ranking {RANKED:,}",
        ["Rank", "Seconds", "SciPy, seconds", "Times"],
        [[title, ours, theirs, theirs / ours] for title, (ours, theirs) in races.items()],
    )
