"""Servers pinned to one core, and wrk, Redis and the benchmark itself on another."""

import ctypes
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from tests.servers import Bayesd

ROOT = Path(__file__).resolve().parent.parent
SERVER_CORE, LOAD_CORE = sorted(os.sched_getaffinity(0))[:2]
PINNED = ("taskset", "--cpu-list", str(SERVER_CORE))
SECONDS = int(os.environ.get("BENCHMARK_SECONDS", "2"))
ROUNDS = int(os.environ.get("BENCHMARK_ROUNDS", "15"))
UNIQUE = "UNIQUE_NUMBER_"
_LIBC = ctypes.CDLL(None)


def pinned_bayesd(store=None, **settings):
    return Bayesd(store, wrapper=PINNED, **settings)


class Baseline(Bayesd):
    def __init__(self, module, store):
        super().__init__(store, wrapper=("env", f"PYTHONPATH={ROOT}", *PINNED))
        self.module = module

    def _command(self):
        return [sys.executable, "-m", "benchmarks.baselines", self.module]


@dataclass
class Load:
    rate: float
    """Requests a second."""
    p99_ms: float
    worst_ms: float
    requests: int


def request(path, body=None, headers=None):
    """As it goes over the wire. Without a body it is a GET; a body that is not bytes is sent as JSON."""
    content = b"" if body is None else body if isinstance(body, bytes) else json.dumps(body).encode()
    fields = {"Host": "localhost"} | ({"Content-Type": "application/json"} if content else {}) | (headers or {})
    fields |= {"Content-Length": len(content)} if content else {}
    lines = [f"{'POST' if content else 'GET'} {path} HTTP/1.1", *(f"{name}: {text}" for name, text in fields.items())]
    return "\r\n".join([*lines, "", ""]).encode() + content


def wrk(server, requests, connections=64, seconds=SECONDS):
    """Fails if any request does."""
    if not shutil.which("wrk"):
        sys.exit("The benchmarks need wrk on PATH.")
    with tempfile.NamedTemporaryFile() as file:
        file.writelines(b"%d\n%s" % (len(each), each) for each in requests)
        file.flush()
        options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=60s", "-s", ROOT / "benchmarks/requests.lua"]
        output = subprocess.run(
            ["wrk", *options, server.url, "--", file.name], capture_output=True, text=True, check=True
        )
    count, microseconds, failed, p99, worst = map(int, output.stdout.rpartition("RESULT")[2].split())
    if failed:
        raise RuntimeError(f"{failed} of {count} requests failed:\n{output.stdout}\n{server.log[-2000:]}")
    return Load(count / microseconds * 1e6, p99 / 1000, worst / 1000, count)


def race(servers, requests, connections=64, **other_requests):
    """Each server's rounds of one second. They take turns, so that the machine's moods touch all alike.

    A keyword gives the server of that name requests of its own.
    """

    def round_of_each():
        return {name: wrk(each, other_requests.get(name, requests), connections, 1) for name, each in servers.items()}

    rounds = [round_of_each() for _ in range(1 + ROUNDS)][1:]
    return {name: [each[name] for each in rounds] for name in servers}


def create(service, prefix, count, first_values=(19.0, 20.0, 22.0), kind="gaussian", **specification):
    """`count` estimators, made through a template. Returns their paths."""
    template = {"match": f"{prefix}.*", "kind": kind, **specification}
    service.http.put(f"/v1/templates/{prefix}", json=template).raise_for_status()
    names = [f"{prefix}.{index}" for index in range(count)]
    for start in range(0, count, 20_000):
        rows = [{"name": name, "value": value} for name in names[start : start + 20_000] for value in first_values]
        assert service.http.post("/v1/observations", json=rows).json()["accepted"] == len(rows)
    return [f"/v1/estimators/{name}" for name in names]


def cpu_seconds(*pids):
    """The CPU time that these processes have used, in all their threads, to the nanosecond."""
    total, clock = 0.0, ctypes.c_int()
    for pid in pids:
        if error := _LIBC.clock_getcpuclockid(pid, ctypes.byref(clock)):
            raise OSError(error, os.strerror(error))
        total += time.clock_gettime(clock.value)
    return total


def megabytes(pid, field="VmHWM"):
    """A process's peak memory or, with VmRSS, its present."""
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"{field}:")[2].split()[0]) / 1024


def print_table(title, header, rows):
    def show(cell):
        return (
            cell if isinstance(cell, str) else "" if cell is None else f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}"
        )

    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(show, row))} |", flush=True)
