"""The service's own counters, for Prometheus. With several workers they add up through a shared folder."""

import os
from collections import defaultdict

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Histogram, disable_created_metrics, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

SHARED_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_SIZES = (1, 4, 16, 64, 256, 1000, 10_000, 100_000)


class Metrics:
    """Requests only append to lists and add to integers. `flush` hands those over in bulk, for a tenth of the cost."""

    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry = registry = CollectorRegistry()
        self.request_seconds: defaultdict[tuple[str, int], list[float]] = defaultdict(list)
        """By route and status."""
        self.rows: defaultdict[str, int] = defaultdict(int)
        """By what became of them."""
        self.lone_rows = 0
        """Requests of one accepted row, which are too many to count any slower."""
        self.request_rows: list[float] = []
        self.commit_sizes: list[float] = []
        self.commit_seconds: list[float] = []
        self.conflicts = Counter("bayesd_conflicts", "Commits redone after another worker's.", registry=registry)
        self.store_errors = Counter("bayesd_store_errors", "Operations that the store failed.", registry=registry)
        self._requests = Counter("bayesd_requests", "Requests answered.", ["route", "status"], registry=registry)
        self._rows = Counter("bayesd_rows", "Rows received, by what became of them.", ["outcome"], registry=registry)
        self._latency = Histogram(
            "bayesd_request_seconds", "Time to answer.", ["route"], buckets=_SECONDS, registry=registry
        )
        self._histograms = [
            (samples, Histogram(name, description, buckets=buckets, registry=registry))
            for samples, name, description, buckets in (
                (self.request_rows, "bayesd_request_rows", "Good rows in one request.", _SIZES),
                (self.commit_sizes, "bayesd_commit_requests", "Requests served by one trip to the store.", _SIZES),
                (self.commit_seconds, "bayesd_commit_seconds", "Time of one trip to the store.", _SECONDS),
            )
        ]
        for outcome in ("accepted", "duplicate", "missing", "out_of_range", "rejected"):
            self._rows.labels(outcome)

    def count_rows(self, accepted: int, duplicates: int, missing: int, out_of_range: int) -> None:
        """Counts the rows of one request, by what became of them."""
        self.request_rows.append(accepted + duplicates + missing + out_of_range)
        self.rows["accepted"] += accepted
        if duplicates or missing or out_of_range:
            self.rows["duplicate"] += duplicates
            self.rows["missing"] += missing
            self.rows["out_of_range"] += out_of_range

    def flush(self) -> None:
        self.rows["accepted"] += self.lone_rows
        self.request_rows += [1] * self.lone_rows
        self.lone_rows = 0
        for (route, status), seconds in self.request_seconds.items():
            self._requests.labels(route, status).inc(len(seconds))
            _observe_all(self._latency.labels(route), seconds)
        self.request_seconds.clear()
        for outcome, count in self.rows.items():
            self._rows.labels(outcome).inc(count)
        self.rows.clear()
        for samples, histogram in self._histograms:
            _observe_all(histogram, samples)
            samples.clear()

    def render(self) -> bytes:
        self.flush()
        if SHARED_FOLDER_VARIABLE not in os.environ:
            return generate_latest(self._registry)
        registry = CollectorRegistry()
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        return generate_latest(registry)


def _observe_all(histogram: Histogram, samples: list[float]) -> None:
    """prometheus_client has no public way to observe many at once."""
    if samples:
        counts = np.bincount(np.searchsorted(histogram._upper_bounds, samples))
        for bucket, count in zip(histogram._buckets, counts.tolist(), strict=False):
            bucket.inc(count)
        histogram._sum.inc(sum(samples))
