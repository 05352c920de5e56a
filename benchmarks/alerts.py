"""What a rule over many estimators costs while idle and while they are scraped, and how soon it tells."""

import os
import time
from contextlib import ExitStack
from statistics import median

import msgspec
import numpy as np

from benchmarks.load import cpu_seconds, pinned_bayesd, print_table
from tests.servers import RedisServer

ESTIMATORS = int(os.environ.get("BENCHMARK_ESTIMATORS", "100000"))
SERIES = int(os.environ.get("BENCHMARK_SERIES", "10000"))
"""Fewer by default, since 100,000 take 1.6 GB."""
_INTERVAL, _ROUNDS, _ROWS_A_REQUEST = 10.0, 3, 5000
_FIRST_ROWS = 60
"""Enough for a series to open incidents, and for a log of the usual length."""


class Fleet:
    def __init__(self, service, redis, kind, size):
        self.service, self.rng = service, np.random.default_rng(0)
        self.pids = [service.process.pid, *([redis.client.info()["process_id"]] if redis else [])]
        self.rows_to_fire = 1 if kind == "time_series" else 25
        self.names = [f"site.{number:06}" for number in range(size)]
        service.http.put("/v1/templates/site", json={"match": "site.*", "kind": kind}).raise_for_status()

    def scrape(self, at=None, faulty=None):
        """Sends a row for each, and returns the seconds that the service took."""
        values, at = self.rng.normal(20, 3, len(self.names)).round(3).tolist(), at or time.time()
        rows = [{"name": name, "value": value, "time": at} for name, value in zip(self.names, values, strict=True)]
        if faulty is not None:
            fault = rows.pop(faulty) | {"value": 1000}
            rows += [fault | {"time": at + step / 1000} for step in range(self.rows_to_fire)]
        bodies = [msgspec.json.encode(rows[at : at + _ROWS_A_REQUEST]) for at in range(0, len(rows), _ROWS_A_REQUEST)]
        started = time.perf_counter()
        replies = [self.service.http.post("/v1/observations?dedupe=time", content=body).json() for body in bodies]
        assert sum(reply["accepted"] for reply in replies) == len(rows), replies
        return time.perf_counter() - started

    def share_of_a_core(self, work):
        """What the service and its store use meanwhile, and the work's result."""
        before, started = cpu_seconds(*self.pids), time.perf_counter()
        result = work()
        return (cpu_seconds(*self.pids) - before) / (time.perf_counter() - started), result

    def paced(self):
        """The median seconds of scrapes that come at intervals."""
        seconds = []
        for _ in range(_ROUNDS):
            started = time.perf_counter()
            seconds.append(self.scrape())
            time.sleep(max(started + _INTERVAL - time.perf_counter(), 0))
        return median(seconds)

    def seconds_to_fire(self, name):
        started = time.perf_counter()
        # Seldom, since the judge gives way to requests.
        while not self.service.http.get(f"/v1/alerts?match={name}").json()["firing"]:
            assert time.perf_counter() < started + 600, f"{name} did not fire"
            time.sleep(0.2)
        return time.perf_counter() - started


def _measure(store, kind, size, when):
    with ExitStack() as stack:
        redis = stack.enter_context(RedisServer()) if store == "Redis" else None
        fleet = Fleet(stack.enter_context(pinned_bayesd(redis and redis.url)), redis, kind, size)
        start = time.time() - _INTERVAL * _FIRST_ROWS
        for number in range(_FIRST_ROWS):
            fleet.scrape(start + _INTERVAL * number)
        unwatched_share, unwatched = fleet.share_of_a_core(fleet.paced)
        # The last in order of name, so its alert shows that all have been judged.
        fleet.scrape(faulty=-1)
        fleet.service.http.put("/v1/rules/r", json={"match": "site.*", "when": when}).raise_for_status()
        first = fleet.seconds_to_fire(fleet.names[-1])
        idle, _ = fleet.share_of_a_core(lambda: time.sleep(_INTERVAL))
        share, watched = fleet.share_of_a_core(fleet.paced)
        fleet.scrape(faulty=-2)
        soon = fleet.seconds_to_fire(fleet.names[-2])
        shares = [f"{each:.1%}" for each in (idle, unwatched_share, share)]
        return [f"{size:,} `{kind}`, {store}", *shares, f"{watched / unwatched - 1:+.0%}", first, soon]


def run():
    wanted = os.environ.get("BENCHMARK_ONLY", "")
    fleets = [("gaussian", ESTIMATORS, {"above": 100}), ("time_series", SERIES, {"incident": True})]
    rows = [
        _measure(store, *each) for each in fleets for store in ("Redis", "SQLite") if wanted in f"{each[0]} {store}"
    ]
    header = ["Watched", "Of a core while idle", "Scraped, with no rule", "With the rule", "A scrape's time"]
    print_table(f"One rule, and a scrape every {_INTERVAL:g} s", [*header, "Seconds to judge all", "To fire one"], rows)
