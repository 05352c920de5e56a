"""What a rule over 100,000 estimators costs while idle and during scrapes, and how soon it tells."""

import os
import time
from pathlib import Path
from statistics import median

from benchmarks.load import pinned_bayesd, print_table
from benchmarks.scrape import fleet, rows_per_second
from tests.servers import RedisServer, wait_until

ESTIMATORS = int(os.environ.get("BENCHMARK_ESTIMATORS", "100000"))
_IDLE_SECONDS = 10
_ROUNDS = 3
_RULE = {"match": "site*", "when": {"above": 1000}}


def _cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _seconds_to_fire(service, name):
    started = time.perf_counter()
    service.http.post(f"/v1/estimators/{name}/observations", json={"values": [2000, 2001] * 5}).raise_for_status()
    wait_until(lambda: service.http.get("/v1/alerts", params={"match": name}).json()["firing"], "the alert")
    return time.perf_counter() - started


def _measure(store, redis):
    with pinned_bayesd(redis and redis.url) as service:
        senders = fleet(service, ESTIMATORS)
        rows_per_second(service, senders, scrapes=3)
        # The last in order of name, so its first alert shows that all have been judged.
        for name in ("site~0", "site~1"):
            service.http.put(f"/v1/estimators/{name}", json={"kind": "gaussian"})
        service.http.put("/v1/rules/high", json=_RULE)
        first = _seconds_to_fire(service, "site~1")

        def used():
            times = redis.client.info("cpu") if redis else {}
            return _cpu_seconds(service.process.pid) + times.get("used_cpu_sys", 0) + times.get("used_cpu_user", 0)

        before = used()
        time.sleep(_IDLE_SECONDS)
        idle, soon = (used() - before) / _IDLE_SECONDS, _seconds_to_fire(service, "site~0")
        ratios = []
        for _ in range(_ROUNDS):
            watched = rows_per_second(service, senders, 1.5)
            service.http.delete("/v1/rules/high")
            time.sleep(0.6)
            ratios.append(rows_per_second(service, senders, 1.5) / watched)
            service.http.put("/v1/rules/high", json=_RULE)
            time.sleep(0.6)
        return [store, f"{idle:.1%}", f"{median(ratios) - 1:+.1%}", first, soon]


def run():
    with RedisServer() as redis:
        rows = [_measure("Redis", redis)]
    rows.append(_measure("SQLite", None))
    header = ["Store", "Of a core while idle, with the store", "A scrape's time", "Seconds to judge all", "To fire one"]
    print_table(f"A rule over {ESTIMATORS:,} estimators", header, rows)
