"""`time_series` in the library: a scored backfill beside River's HalfSpaceTrees, and what each call costs."""

from time import process_time

import numpy as np
from river import anomaly

from benchmarks.kinds import microseconds
from benchmarks.load import print_table
from estimators import Estimator
from estimators.inputs.observations import Observations
from estimators.packing import pack
from estimators.queries.forecasting import incidents
from estimators.series import compiled

ROWS, RIVER_ROWS, INTERVAL = 200_000, 20_000, 300.0


def _a_row(work, rows):
    started = process_time()
    work()
    return (process_time() - started) / rows * 1e6


def _river(values):
    trees = anomaly.HalfSpaceTrees(limits={"value": (min(values), max(values))}, seed=0)
    for value in values:
        trees.score_one({"value": value})
        trees.learn_one({"value": value})


def run():
    compiled.load()
    times = 1.6e9 + INTERVAL * np.arange(ROWS + 64)
    values = 50 + 20 * np.sin(2 * np.pi * times / 86_400) + np.random.default_rng(0).normal(size=len(times))
    values[::20_000] += 30
    past, series = {"values": values[:ROWS], "time": times[:ROWS]}, Estimator("time_series")
    backfills = {
        "River's HalfSpaceTrees, scoring and then learning": _a_row(
            lambda: _river(values[:RIVER_ROWS].tolist()), RIVER_ROWS
        ),
        "`time_series`, with scores": _a_row(lambda: series.score_and_update(**past), ROWS),
        "`time_series`, without": _a_row(lambda: Estimator("time_series").update_many(**past), ROWS),
    }
    river = next(iter(backfills.values()))
    rows = [(name, cost, river / cost) for name, cost in backfills.items()]
    print_table("A backfill of one time series", ["Method", "µs a row", "Times River's speed"], rows)

    model, state, kind = series.model, series.state, series.model.kind

    def absorb(count):
        rows = slice(ROWS, ROWS + count)
        observations = Observations(range(count), values[rows], None, None, times[rows])
        return lambda: pack(model.absorb(state, state.layout, observations), {})

    def point():
        for estimate in kind.estimates(state.statistic).values():
            estimate.numbers(0.95)
        predictive = kind.predictive(state.statistic, None)
        return predictive.moments(), predictive.interval(0.95)

    calls = {
        "Add one row and pack the state": absorb(1),
        "Add 64 rows and pack the state": absorb(64),
        "Estimates and the predictive": point,
        "Incidents": lambda: incidents(model, state),
        "Summary": series.summary,
        "Forecast of a day, once fitted": series.forecast,
        "Crossing within a week, once fitted": lambda: series.crossing(above=73, horizon=604_800),
    }
    title = f"Calls to one time series, whose state has {len(pack(state, {})):,} bytes"
    print_table(title, ["Call", "µs"], [(name, microseconds(call)) for name, call in calls.items()])
