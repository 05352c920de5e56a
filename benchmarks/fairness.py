"""How long single values wait while expensive requests run without a break."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.headline import batches, fanned, singles
from benchmarks.load import UNIQUE, create, pinned_bayesd, print_table, request, wrk
from tests.servers import RedisServer


def _expensive(service, rng):
    many = create(service, "many", 10_000)
    mixture, words, line = (f"/v1/estimators/{name}" for name in ("mixture", "words", "line"))
    service.http.put(mixture, json={"kind": "gaussian_mixture", "params": {"components": 5}})
    service.http.put(line, json={"kind": "linear_regression"})
    service.http.put(words, json={"kind": "categorical"})
    service.http.post(f"{words}/observations", json={"values": [f"word {index}" for index in range(100_000)]})
    points = rng.normal(rng.integers(5, size=(5000, 1)), size=(5000, 4)).tolist()
    values, observe = rng.normal(20, 3, 100_000).tolist(), f"{many[0]}/observations"
    lines = "".join(json.dumps({"time": "2024-01-01T00:00:00Z", "value": value}) + "\n" for value in values)
    csv = "time,value\n" + "".join(f"2024-01-01T00:00:00Z,{value:.3f}\n" for value in values) * 10

    scrape = [
        {"name": path.rpartition("/")[2], "value": value} for path, value in zip(many[:5000], values, strict=False)
    ]

    def with_ids(count):
        return [request(observe, {"values": values[:count], "event_id": [f"{UNIQUE}{row}" for row in range(count)]})]

    return {
        "Nothing": [],
        "Batches of 1,000,000 values": batches(many[:1], rng, 1_000_000),
        "CSV of 1,000,000 timed rows": [request(observe, csv.encode(), {"Content-Type": "text/csv"})],
        "100,000 JSON lines": [request(observe, lines.encode(), {"Content-Type": "application/x-ndjson"})],
        "100,000 rows of 10 features": [
            request(f"{line}/observations", {"values": values, "x": rng.normal(size=(100_000, 10)).tolist()})
        ],
        "100,000 rows, scored": [request(f"{observe}?score=true", {"values": values})],
        "Scrapes of 5,000 estimators": [request("/v1/observations", scrape)],
        "Scrapes with keys": [request("/v1/observations", scrape, {"Idempotency-Key": UNIQUE})],
        "100,000 rows over 10,000 estimators": [fanned(many, rng, 100_000)],
        "Refitting a mixture": [request(f"{mixture}/observations", {"values": points}), request(mixture)],
        "Summaries of 100,000 labels": [request(f"{words}/observations", {"value": "word 1"}), request(words)],
        "Exporting 100,000 labels": [request(f"{words}/state")],
        "A table of 10,000": [request("/v1/table?match=many.*")],
        "Comparing 100 arms": [
            request(f"{many[100]}/observations", {"value": 20}),
            request("/v1/compare?match=many.1??"),
        ],
        "10,000 predictions a call": [request(f"{many[0]}/predict", [{"value": index} for index in range(10_000)])],
        "5,000 rows with event ids": with_ids(5000),
        "100,000 rows with event ids": with_ids(100_000),
        "Scrapes that create 5,000 estimators": [
            request("/v1/observations", [row | {"name": f"cheap.{row['name']}.{UNIQUE}"} for row in scrape])
        ],
    }


def run():
    rng = np.random.default_rng()
    rows = []
    with RedisServer() as store, pinned_bayesd(store.url) as service:
        cheap = singles(create(service, "cheap", 10), rng)
        for name, requests in _expensive(service, rng).items():
            if os.environ.get("BENCHMARK_ONLY", "") not in name:
                continue
            with ThreadPoolExecutor() as pool:
                running = pool.submit(wrk, service, requests, 1, 6) if requests else None
                load = wrk(service, cheap, 4, 6)
            rows.append([name, running.result().rate if running else None, load.p99_ms, load.worst_ms])
            time.sleep(3)
    print_table(
        "Single values beside expensive work", ["Beside", "Its requests a second", "p99, ms", "Worst, ms"], rows
    )
