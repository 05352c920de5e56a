"""bayesd on Redis, with default settings, against the baselines."""

from contextlib import ExitStack
from functools import partial
from statistics import median

import numpy as np

from bayesd.client import arrow
from benchmarks.load import Baseline, create, pinned_bayesd, print_table, race, request
from tests.servers import RedisServer


def singles(paths, rng):
    values = rng.normal(20, 3, max(len(paths), 1000)).round(3).tolist()
    return [
        request(f"{paths[index % len(paths)]}/observations", {"value": value}) for index, value in enumerate(values)
    ]


def batches(paths, rng, size=1000):
    return [request(f"{path}/observations", {"values": rng.normal(20, 3, size).tolist()}) for path in paths]


def arrow_batches(paths, rng, size=1000):
    bodies = (arrow.encode_arrays({"value": rng.normal(20, 3, size)}, slice(None)) for _ in paths)
    headers = {"Content-Type": arrow.CONTENT_TYPE}
    return [request(f"{path}/observations", body, headers) for path, body in zip(paths, bodies, strict=True)]


def writes_and_reads(paths, rng):
    """Each read is of an estimator that was written to half a round before, and so finds a new state."""
    reads = map(request, np.roll(paths, len(paths) // 2))
    return [each for pair in zip(singles(paths, rng), reads, strict=True) for each in pair]


def predictions(paths, rng):
    return [request(f"{path}/predict", {"value": round(rng.normal(20, 3), 3)}) for path in paths]


def fanned(paths, rng, size):
    names = [path.rpartition("/")[2] for path in paths]
    rows = zip(rng.choice(names, size).tolist(), rng.normal(20, 3, size).round(3).tolist(), strict=True)
    return request("/v1/observations", [{"name": name, "value": value} for name, value in rows])


def ratios(ours, theirs):
    """Round by round, since the machine's speed drifts: the median, and the quartiles around it."""
    lower, middle, upper = np.quantile(np.divide(ours, theirs), [0.25, 0.5, 0.75])
    return (
        f"{middle:#.2g} ({lower:#.2g} to {upper:#.2g})" if upper < 10 else f"{middle:.0f} ({lower:.0f} to {upper:.0f})"
    )


def _rates(loads, rows=1):
    return [load.rate * rows for load in loads]


def _p99s(loads):
    return [load.p99_ms for load in loads]


def _against_baselines(work, loads, measure=_rates, better=max):
    ours, lua, watch = (measure(loads.get(name, [])) for name in ("bayesd", "lua", "watch"))
    best = better(lua, watch or lua, key=median)
    return [work, median(ours), median(lua), median(watch) if watch else None, ratios(ours, best)]


def _against_bare(work, loads):
    ours, bare = _rates(loads["bayesd"]), _rates(loads["bare"])
    return [work, median(ours), median(bare), ratios(ours, bare)]


def run():
    rng = np.random.default_rng()
    with ExitStack() as stack:
        store = stack.enter_context(RedisServer()).url
        service = stack.enter_context(pinned_bayesd(store))
        lua, watch, bare = (stack.enter_context(Baseline(module, store)) for module in ("lua", "watch", "bare"))
        servers = {"lua": lua, "bayesd": service, "watch": watch}
        with_bare = {"lua": lua, "bayesd": service, "bare": bare, "watch": watch}
        one, many = create(service, "one", 1), create(service, "many", 1000)
        lone, spread = race(with_bare, singles(one, rng)), race(with_bare, singles(many, rng))
        batched = race(servers, batches(many, rng), connections=16)
        in_arrow = race(servers, batches(many, rng), connections=16, bayesd=arrow_batches(many, rng))
        polled = race(servers, [request(path) for path in many])
        with_lua = {"lua": lua, "bayesd": service}
        fresh, predicted = race(with_lua, writes_and_reads(many, rng)), race(with_lua, predictions(many, rng))

    print_table(
        "Against the baselines",
        ["Work", "bayesd", "FastAPI + Lua", "FastAPI + River", "Ratio to the better"],
        [
            _against_baselines("Single observations a second, one estimator", lone),
            _against_baselines("Single observations a second, 1,000 estimators", spread),
            _against_baselines("Values a second, in batches of 1,000", batched, partial(_rates, rows=1000)),
            _against_baselines("The same, with bayesd's as Arrow", in_arrow, partial(_rates, rows=1000)),
            _against_baselines("Summaries a second, 1,000 estimators", polled),
            _against_baselines("Writes and summaries a second, in turn", fresh),
            _against_baselines("Predictions a second", predicted),
            _against_baselines("p99 of single observations in ms, one estimator", lone, _p99s, min),
            _against_baselines("p99 of single observations in ms, 1,000 estimators", spread, _p99s, min),
        ],
    )
    print_table(
        "Against a bare ASGI handler",
        ["Single observations a second", "bayesd", "Bare", "Share"],
        [_against_bare("One estimator", lone), _against_bare("1,000 estimators", spread)],
    )
