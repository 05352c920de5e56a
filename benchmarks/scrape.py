"""One row for each of thousands of estimators, against a Lua script that takes the same body."""

import http.client
import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import count, cycle, pairwise
from statistics import mean, median

import numpy as np

from bayesd import Client
from benchmarks.headline import ratios
from benchmarks.load import UNIQUE, Baseline, create, pinned_bayesd, print_table, race, request
from tests.servers import Cluster, RedisServer

SENDERS = 2
_TIME = 1111111111
"""Stands for each scrape's time in a body."""
_SCRAPES_A_ROUND = 100
"""What a log holds on average, so that each round pays for its share of checkpoints."""
_prefixes = count()


class Sender:
    """Scrapes its own estimators in turn, each 15 s later than the time before."""

    def __init__(self, names, rows, query="dedupe=time", has_keys=False, has_ids=False, has_offsets=False):
        rng = np.random.default_rng()
        self._query, self._has_keys, self._times = query, has_keys, count(1_700_000_000, 15)
        self._source, self._offset = os.urandom(8).hex() if has_offsets else None, 0
        bodies = []
        for start in range(0, len(names), rows):
            values = rng.normal(20, 3, rows).round(3).tolist()
            body = [
                {"name": name, "value": value, "time": _TIME}
                for name, value in zip(names[start:], values, strict=False)
            ]
            if has_ids:
                body = [row | {"event_id": f"{_TIME}-{number}"} for number, row in enumerate(body)]
            bodies.append((json.dumps(body).encode().split(b"%d" % _TIME), len(body)))
        self.requests_per_scrape = len(bodies)
        self._bodies = cycle(bodies)

    def send(self, server, seconds=0.0, requests=1):
        """Returns how many rows it sent, all of which must be accepted."""
        deadline, sent = time.perf_counter() + seconds, 0
        with closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
            while (requests := requests - 1) >= 0 or time.perf_counter() < deadline:
                pieces, rows = next(self._bodies)
                headers = {"Idempotency-Key": os.urandom(16).hex()} if self._has_keys else {}
                body = (b"%d" % next(self._times)).join(pieces)
                query = f"source={self._source}&offset={self._offset}" if self._source else self._query
                connection.request("POST", f"/v1/observations?{query}", body, headers)
                reply = json.load(connection.getresponse())
                assert reply.get("accepted") == rows, reply
                sent, self._offset = sent + rows, self._offset + rows
        return sent


class WritingSender:
    """Scrapes its own estimators through one long-lived writer of the client's, and waits for each scrape."""

    requests_per_scrape = 1

    def __init__(self, names, rows):
        self._rows = list(zip(names, np.random.default_rng().normal(20, 3, rows).round(3).tolist(), strict=True))
        self._writer = None

    def send(self, server, seconds, requests):
        writer = self._writer = self._writer or Client(server.url).writer()
        for _ in range(requests):
            for name, value in self._rows:
                writer.write(name, value)
            writer.flush()
        return requests * len(self._rows)


def rows_per_second(server, senders, seconds=0.0, scrapes=0):
    started = time.perf_counter()
    with ThreadPoolExecutor() as pool:
        rows = sum(pool.map(lambda each: each.send(server, seconds, scrapes * each.requests_per_scrape), senders))
    return rows / (time.perf_counter() - started)


def fleet(service, estimators=10_000, rows=5000, definition=None, sender=Sender, **sending):
    """Senders that share out so many estimators, which a template will create."""
    prefix = f"site{next(_prefixes)}"
    if service is not None:
        template = {"match": f"{prefix}.*", "kind": "gaussian"} | (definition or {})
        service.http.put(f"/v1/templates/{prefix}", json=template).raise_for_status()
    names = [f"{prefix}.sensor.{number}" for number in range(estimators)]
    return [sender(names[first::SENDERS], rows, **sending) for first in range(SENDERS)]


def _row(work, baseline, measure, rounds):
    """The baseline runs before and after each round, since a round can be long."""
    ours, theirs = [], [rows_per_second(*baseline, 0.5)]
    for _ in range(rounds):
        ours.append(measure())
        theirs.append(rows_per_second(*baseline, 0.5))
    return [work, median(ours), median(theirs), ratios(ours, [mean(pair) for pair in pairwise(theirs)])]


def _steady(work, service, baseline, rounds=5, first_scrapes=15, **options):
    senders = fleet(service, **options)
    rows_per_second(service, senders, scrapes=first_scrapes)
    return _row(work, baseline, lambda: rows_per_second(service, senders, scrapes=_SCRAPES_A_ROUND), rounds)


def _keyed_singles(service, lua):
    paths, rng = create(service, "keyed", 50_000), np.random.default_rng()
    headers = {
        "Idempotency-Key": f"0af7651916cd43dd-{UNIQUE}",
        "traceparent": f"00-0af7651916cd43dd84{UNIQUE}-b7ad6b7169203331-01",
    }
    values = rng.normal(20, 3, len(paths)).round(3).tolist()
    requests = [
        request(f"{path}/observations", {"value": value}, headers)
        for path, value in zip(rng.permutation(paths), values, strict=True)
    ]
    ours, theirs = ([load.rate for load in loads] for loads in race({"bayesd": service, "lua": lua}, requests).values())
    return [
        "Single values with a fresh key and trace id, 50,000 estimators",
        median(ours),
        median(theirs),
        ratios(ours, theirs),
    ]


def _history_bytes(service, redis):
    """Of an estimator with 30,000 scraped rows: its history and all its keys, at their most over a log's life."""
    [sender] = fleet(service, 2, 1)[:1]
    sender.send(service, requests=30_000)
    sizes = []
    for _ in range(80):
        sender.send(service)
        used = {key: redis.client.memory_usage(key, samples=0) for key in redis.client.keys("*.sensor.0")}
        sizes.append((sum(size for key, size in used.items() if b"points:" in key), sum(used.values())))
    return np.max(sizes, axis=0).tolist()


def run():
    wanted = os.environ.get("BENCHMARK_ONLY", "")
    rows = []
    for works in (_on_redis, _with_ids, _singly, _at_scale, _on_sqlite, _on_a_cluster):
        if not any(wanted in name for name in works()):
            continue
        with ExitStack() as stack:
            redis = stack.enter_context(RedisServer())
            lua = stack.enter_context(Baseline("lua", redis.url))
            store = stack.enter_context(Cluster()) if works is _on_a_cluster else redis
            service = stack.enter_context(pinned_bayesd(None if works is _on_sqlite else store.url))
            baseline = lua, fleet(None)
            rows_per_second(*baseline, scrapes=2)
            rows += [work(name, service, baseline) for name, work in works().items() if wanted in name]
    print_table("Scrapes", ["Rows a second", "bayesd", "FastAPI + Lua", "Ratio"], rows)
    if wanted in "Bytes":
        with RedisServer({"appendfsync": "no"}) as redis, pinned_bayesd(redis.url) as service:
            print_table(
                "Bytes in Redis",
                ["A full default history", "With the state and its log"],
                [_history_bytes(service, redis)],
            )


def _with(**options):
    return lambda *given: _steady(*given, **options)


def _on_redis():
    return {
        "5,000 `gaussian` estimators a request, `dedupe=time`": _with(rounds=7),
        "With a half-life": _with(definition={"half_life": {"seconds": 3600}}),
        "500 rows a request": _with(rows=500),
        "5,000 `time_series` estimators a request": _with(
            definition={"kind": "time_series"}, first_scrapes=60, rounds=3
        ),
        "Each row creates its estimator": lambda work, service, baseline: _row(
            work, baseline, lambda: rows_per_second(service, fleet(service), scrapes=1), 3
        ),
    }


def _with_ids():
    return {
        "With an `Idempotency-Key` instead": _with(query="", has_keys=True, rounds=3),
        "With an event id in each row instead": _with(query="", has_ids=True, rounds=3),
        "With a source and an offset instead": _with(has_offsets=True, rounds=3),
        "Through the client's writer": _with(sender=WritingSender, first_scrapes=25, rounds=3),
    }


def _singly():
    return {"Single values": lambda _, service, baseline: _keyed_singles(service, baseline[0])}


def _at_scale():
    return {
        "200,000 estimators": _with(estimators=200_000, rounds=1),
        "50,000 rows a request": _with(estimators=100_000, rows=50_000, rounds=1),
    }


def _on_sqlite():
    return {"On SQLite": _with(), "On SQLite, with keys": _with(query="", has_keys=True, rounds=1)}


def _on_a_cluster():
    return {"On a Cluster": _with(rounds=3)}
