"""What benchmarks leave out: odd times, odd scales, and the same results compiled or not."""

import json
import os
import subprocess
import sys
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from estimators import BadSpecification, Estimator
from estimators.packing import pack
from estimators.series import compiled
from estimators.series.wall_clock import offsets_at
from tests.estimators.series.support import (
    DAY,
    HOUR,
    MINUTE,
    START,
    ahead,
    cycle,
    every,
    fed,
    incidents,
    noise,
    outside,
    scored,
    seconds,
)


def eventful(count=1500):
    """A day, a spike, a shift, a gap, and late and equal times."""
    times = every(15 * MINUTE, count)
    times[900:] += 3 * DAY
    values = cycle(times) + noise(count) + 30 * (np.arange(count) > 1100)
    values[700] += 40
    times[[400, 401, 500]] = times[399], times[399], times[100]
    return times, values


def everything(series):
    return [series.summary(), series.forecast(), series.recent(), series.seasons(), series.crossing(above=1e3)]


def test_the_state_is_the_same_however_rows_are_cut_and_whether_or_not_they_are_scored():
    times, values = eventful()
    parts = Estimator("time_series")
    for cut in np.split(np.arange(len(times)), [1, 2, 9, 400, 401, 402, 700, 701, 1150]):
        parts.update_many(values[cut], time=times[cut])
    assert parts.state == fed(times, values).state == scored(times, values)[0].state


def test_plain_python_gives_the_very_same_state_and_scores(monkeypatch):
    times, values = eventful()
    quick = Estimator("time_series", params={"timezone": "Europe/Paris"})
    plain, expected = Estimator.restore(quick.export()), quick.score_and_update(values, time=times)
    monkeypatch.setattr(compiled, "_machine_code", None)
    monkeypatch.setattr(compiled, "_count_plain_rows", lambda count: None)
    assert plain.score_and_update(values, time=times) == expected and plain.state == quick.state
    assert [each["type"] for each in incidents(quick, times[600])] == ["spike", "shift"]


def test_numba_is_loaded_in_the_background_and_only_for_this_kind():
    program = """
import sys, time
from estimators import Estimator
from estimators.series import compiled
Estimator("gaussian").update_many(range(1000)).summary()
series = Estimator("time_series").update_many(range(20), time=range(20))
assert series.forecast() and "numba" not in sys.modules
series.update_many(range(20, 120), time=range(20, 120))
assert not compiled.is_compiled()
while not compiled.is_compiled():
    time.sleep(0.05)
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60, env=os.environ | {"PYTHONPATH": "."})


def test_the_state_stays_within_16_kb():
    assert len(pack(fed(*eventful()).state, {})) < 15_950


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e12, 0), (1, 1e9), (1e-3, -1e6), (1e-100, 0), (1e100, 0)])
def test_scale_and_offset_change_nothing(scale, offset):
    times, values = eventful()
    (plain, expected), (series, scores) = scored(times, values), scored(times, values * scale + offset)
    assert list(scores["incident"]) == list(expected["incident"])
    assert ((scores["upper"] - offset) / scale)[5:] == pytest.approx(expected["upper"][5:], abs=0.05)
    for key, column in ahead(series, DAY, HOUR).items():
        assert (column - offset) / scale == pytest.approx(ahead(plain, DAY, HOUR)[key], abs=0.05)


@pytest.mark.parametrize("constant", [0.0, 0.1, -7e11])
def test_a_constant_is_predicted_exactly_until_it_moves(constant):
    series, scores = scored(every(MINUTE, 3000), np.full(3000, constant))
    assert (series["level"], series["trend"], incidents(series)) == (constant, 0, [])
    assert scores["tail"][-1] > 0.9 and scores["lower"][-1] == scores["upper"][-1] == constant
    assert {point[key] for point in series.forecast() for key in ("value", "lower", "upper")} == {constant}
    assert series.crossing(above=constant + 1)["probability"] == 0
    assert series.score_and_update([constant + 40], time=[START + 3000 * MINUTE])[0]["incident"]


@pytest.mark.parametrize("gaps", ["random", "jittered", "bursts"])
def test_irregular_times(gaps):
    rng = np.random.default_rng(0)
    bursts = np.resize([0.01, 0.01, 0.01, 1200], 8000)
    times = (
        START
        + {"random": rng.exponential(300, 8000), "jittered": rng.uniform(280, 320, 8000), "bursts": bursts}[
            gaps
        ].cumsum()
    )
    values = cycle(times) + noise(8000)
    series, scores = scored(times, values)
    assert (
        0.03 < outside(values, scores)[2000:].mean() < 0.07 and (scores["upper"] - scores["lower"])[2000:].mean() < 5.5
    )
    assert incidents(series, times[2000]) == []
    assert ahead(series, DAY, HOUR)["value"] == pytest.approx(cycle(times[-1] + HOUR * np.arange(1, 25)), abs=2.5)


@pytest.mark.parametrize("name", ["daily", "trending", "random walk"])
@pytest.mark.parametrize("days", [0.3, 3.4, 50])
def test_a_gap_is_no_incident(name, days):
    times = every(10 * MINUTE, 3500 + int(days * 144))
    shapes = {
        "daily": cycle(times),
        "trending": 30 * (times - START) / DAY,
        "random walk": noise(len(times), 1).cumsum(),
    }
    values, kept = shapes[name] + noise(len(times)), np.r_[:3000, len(times) - 500 : len(times)]
    series, scores = scored(times[kept], values[kept])
    assert not scores["incident"][1000:3200].any() and scores["tail"][3000] > 0.003
    assert outside(values[kept], scores)[3000:].mean() < 0.08 and series.summary()["interval"] == 10 * MINUTE


def test_late_and_equal_times_count_and_leave_the_clock_alone():
    times = every(MINUTE, 3000)
    values = 0.1 * np.arange(3000) + noise(3000)
    series = fed(times, values)
    before = series.summary()
    scores = series.score_and_update(values[100:150], time=times[100:150])
    after = series.summary()
    assert all(score["tail"] is not None and not score["incident"] for score in scores)
    assert after["n"] == 3050 and all(after[key] == before[key] for key in ("estimates", "last", "predictive"))
    series.update_many(values[-1] + noise(50), time=times[-1])
    assert series.n == 3100 and incidents(series) == [] and series["level"] == pytest.approx(300, abs=2.5)
    assert seconds(series.forecast(60, 60)[0]["time"]) == times[-1] + 60


def test_rows_that_all_have_one_time_are_taken_in_turn():
    values = noise(2000)
    values[1500] = 30
    series, scores = scored(np.full(2000, START), values)
    assert list(np.flatnonzero(scores["incident"])) == [1500] and 0.03 < outside(values, scores)[200:].mean() < 0.07
    assert series.forecast() == [] and "same time" in series.summary()["notes"][0]


@pytest.mark.parametrize(("first", "then"), [(HOUR, 10), (10, HOUR)])
def test_a_change_of_pace(first, then):
    times = np.append(every(first, 3000), START + first * 3000 + then * np.arange(3000))
    series = fed(times, cycle(times) + noise(6000))
    assert len(incidents(series, times[3000] + 4 * DAY)) <= 1 and series.summary()["interval"] == pytest.approx(then)
    assert ahead(series, 6 * HOUR, HOUR)["value"] == pytest.approx(cycle(times[-1] + HOUR * np.arange(1, 7)), abs=3)


@pytest.mark.parametrize("start", ["2024-03-10", "2024-10-06"])
def test_seasons_follow_the_wall_clock_through_its_changes(start):
    zone = ZoneInfo("Europe/Paris")
    times = seconds(start + "T00:00Z") + 600 * np.arange(26 * 144)
    hours = np.array([(local := datetime.fromtimestamp(time, zone)).hour + local.minute / 60 for time in times])
    values = 20 + 40 * ((hours >= 9) & (hours < 17)) + noise(len(times))
    assert incidents(fed(times, values, timezone="Europe/Paris"), times[10 * 144]) == []
    assert incidents(fed(times, values), times[10 * 144]) != []
    found = ahead(fed(times[: 20 * 144], values[: 20 * 144], timezone="Europe/Paris"), 3 * DAY, 600)
    assert np.mean(abs(found["value"] - values[20 * 144 : 23 * 144])) < 1.5


@pytest.mark.parametrize("zone", ["America/St_Johns", "Australia/Lord_Howe", "Asia/Kathmandu"])
def test_offsets_agree_with_zoneinfo(zone):
    times = every(1700, 20_000)
    expected = [datetime.fromtimestamp(time, ZoneInfo(zone)).utcoffset().total_seconds() for time in times]
    assert list(offsets_at(zone, times)) == expected


@pytest.mark.parametrize("seed", range(40))
def test_any_rows_give_finite_answers(seed):
    rng = np.random.default_rng(seed)
    count = rng.choice([6, 15, 60, 700, 3000])
    gaps = rng.choice(rng.choice([0, 1e-6, 1, 60, -500, 3600, 1e5, 1e7], rng.integers(1, 4)), count)
    sizes = rng.choice(rng.choice([0, 1e-300, 1e-9, 1, 1e9, 1e149], rng.integers(1, 4)), count)
    values = np.clip(sizes * rng.normal(rng.choice([0, 5]), rng.choice([0, 1]), count), -1e150, 1e150)
    seasons = [[], [1], [60, 1e9], [DAY, 7 * DAY], [7, 100, 1e4]][seed % 5]
    series, scores = scored(gaps.cumsum() + rng.choice([-1e9, 0, 1e9]), values, seasons=seasons)
    json.dumps(everything(series), allow_nan=False)
    assert all(np.isfinite(column[5:]).all() for column in scores.values()) and series.n == count
    assert None not in [series["level"], *(cell for point in series.forecast() for cell in point.values())]


@pytest.mark.parametrize(
    "params",
    [
        {"seasons": [0]},
        {"seasons": [1, 2, 3, 4]},
        {"timezone": "Mars/Base"},
        {"timezone": "../x"},
        {"sensitivity": "max"},
    ],
)
def test_bad_parameters_are_named(params):
    with pytest.raises(BadSpecification, match=next(iter(params))):
        Estimator("time_series", params=params)
