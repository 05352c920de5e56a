"""Intervals, forecasts and crossings, against the truth of simulated streams."""

import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

from estimators import Estimator, Unanswerable
from estimators.errors import TooMuchWork
from tests.estimators.series.support import (
    DAY,
    HOUR,
    MINUTE,
    START,
    WEEK,
    ahead,
    columns,
    cycle,
    every,
    fed,
    noise,
    outside,
    scored,
    seconds,
)

STREAMS = {
    "gaussian": lambda rng, count: rng.normal(size=count),
    "heavy tails": lambda rng, count: rng.standard_t(2.5, count),
    "skewed": lambda rng, count: rng.lognormal(size=count),
    "counts": lambda rng, count: rng.poisson(3, count),
    "correlated": lambda rng, count: lfilter([1], [1, -0.9], rng.normal(size=count)),
    "random walk": lambda rng, count: rng.normal(size=count).cumsum(),
}


@pytest.mark.parametrize("name", STREAMS)
def test_the_next_reading_is_calibrated(name):
    values = STREAMS[name](np.random.default_rng(0), 20_000)
    _, scores = scored(every(5 * MINUTE, 20_000), values)
    assert 0.04 < outside(values, scores)[500:].mean() < 0.06
    assert (scores["tail"][500:] < 0.001).mean() < 0.002


@pytest.mark.parametrize("name", ["gaussian", "random walk"])
def test_intervals_are_nearly_as_narrow_as_they_can_be(name):
    _, scores = scored(every(5 * MINUTE, 5000), STREAMS[name](np.random.default_rng(0), 5000))
    assert (scores["upper"] - scores["lower"])[1000:].mean() < 1.1 * 3.92


@pytest.mark.parametrize(("interval", "days"), [(5 * MINUTE, 10), (HOUR, 14), (HOUR, 60), (DAY, 200)])
def test_forecasts_cover_a_random_walk_a_week_ahead(interval, days):
    past, future = days * DAY // interval, WEEK // interval
    missed, widths = [], []
    for seed in range(80):
        values = noise(past + future, seed).cumsum()
        found = ahead(fed(every(interval, past), values[:past]), WEEK, DAY)
        missed.append(outside(values[past - 1 :: future // 7][1:], found))
        widths.append((found["upper"] - found["lower"])[-1] / (3.92 * np.sqrt(future)))
    assert np.mean(missed) < 0.09 and np.mean(missed, 0)[-1] < 0.12
    assert 0.9 < np.median(widths) < 1.7


@pytest.mark.parametrize("name", ["gaussian", "skewed", "correlated", "random walk"])
@pytest.mark.parametrize(("interval", "past"), [(1, 5000), (MINUTE, 3000), (MINUTE, 30_000), (HOUR, 500)])
def test_forecasts_cover_at_every_pace(name, interval, past):
    missed = []
    for seed in range(20):
        values = STREAMS[name](np.random.default_rng(seed), past + 200)
        found = ahead(fed(every(interval, past), values[:past]), 200 * interval, interval)
        missed.append(outside(values[past:], found))
    assert np.mean(missed) < 0.1 and (name == "random walk" or np.mean(missed) > 0.005)


@pytest.mark.parametrize("interval", [10, 5 * MINUTE, 17 * MINUTE, HOUR])
def test_tomorrow_follows_the_day(interval):
    times = every(interval, 10 * DAY // interval)
    series = fed(times, cycle(times) + noise(len(times)))
    found = ahead(series, DAY, 20 * MINUTE if interval < HOUR else HOUR)
    later = times[-1] + np.linspace(0, DAY, len(found["value"]) + 1)[1:]
    assert found["value"] == pytest.approx(cycle(later), abs=2)
    assert 3.3 < (found["upper"] - found["lower"]).mean() < 6.5
    assert series["level"] == pytest.approx(50, abs=2 if interval == HOUR else 1) and abs(series["trend"]) < 0.3 / DAY


def test_seasons_can_be_named_and_need_not_fit_each_other():
    times = every(10, 40_000)
    truth = cycle(every(10, 40_100), 600) + cycle(every(10, 40_100), DAY)
    series = fed(times, truth[:40_000] + noise(40_000), seasons=[DAY, 600])
    assert ahead(series, 1000, 10)["value"] == pytest.approx(truth[40_000:], abs=3)


def test_daily_rows_learn_the_week():
    values = np.resize([10.0, 10, 10, 10, 10, 3, 3], 98)
    series = fed(every(DAY, 84), values[:84] + 0.3 * noise(84))
    assert ahead(series, 14 * DAY, DAY)["value"] == pytest.approx(values[84:], abs=0.7)


def test_the_usual_day_and_week():
    times = every(HOUR, 6 * 168)
    weekend = (times - START) % WEEK >= 5 * DAY
    day, week = fed(times, cycle(times) - 15 * weekend + noise(len(times))).seasons()
    assert (day["period"], week["period"]) == (DAY, WEEK) and week["share"] > 0.9
    found = columns(week["points"], "offset", "value")
    errors = found["value"] - cycle(START + found["offset"]) + 15 * (found["offset"] >= 5 * DAY)
    assert errors.std() < 1 and abs(errors.mean()) < 5


@pytest.mark.parametrize(("interval", "days"), [(10, 0.25), (10 * MINUTE, 3), (10 * MINUTE, 40), (HOUR, 10), (DAY, 60)])
@pytest.mark.parametrize("spread", [0, 0.1])
def test_a_filling_disk_is_followed(interval, days, spread):
    times = every(interval, days * DAY // interval)
    series = fed(times, 40 + 3 * (times - START) / DAY + spread * noise(len(times)))
    now, wait = 40 + 3 * (times[-1] - START) / DAY, days * DAY / 2
    assert series["level"] == pytest.approx(now, abs=0.25) and series["trend"] * DAY == pytest.approx(3, rel=0.1)
    assert series.forecast(wait, wait)[0]["value"] == pytest.approx(now + 1.5 * days, abs=0.1 * days + 0.1)
    found = series.crossing(above=now + 1.5 * days + 3 * spread, horizon=4 * wait)
    assert found["probability"] > 0.95 and found["earliest"] <= found["time"] <= found["latest"]
    assert seconds(found["time"]) - times[-1] == pytest.approx(wait, rel=0.25)
    assert series.crossing(below=now - 1, horizon=wait)["probability"] < 0.01
    assert series.summary()["incidents"] == []


def test_a_disk_in_whole_percent_that_was_cleaned_and_a_disk_that_began_to_fill():
    times = every(10 * MINUTE, 20 * 144)
    days = (times - START) / DAY
    cleaned = fed(times, np.floor(20 + 3 * days - 30 * (days > 17)))
    assert cleaned.forecast(5 * DAY)[-1]["value"] == pytest.approx(64.5, abs=2.5)
    filling = fed(times, 20 + 3 * np.maximum(days - 16, 0) + 0.1 * noise(len(times)))
    assert filling["trend"] * DAY == pytest.approx(3, rel=0.2)
    assert filling.forecast(2 * DAY)[-1]["value"] == pytest.approx(38, abs=2)


def test_the_trend_of_a_random_walk_is_seldom_told_from_0():
    trends = [fed(every(HOUR, 500), noise(500, seed).cumsum()).summary()["estimates"]["trend"] for seed in range(100)]
    assert np.mean([trend["lower"] < 0 < trend["upper"] for trend in trends]) > 0.88


def test_crossings_match_the_theory_of_noise_and_of_random_walks():
    def chance(values, above, rows):
        return fed(every(10 * MINUTE, 4000), values).crossing(above=above, horizon=600 * rows)["probability"]

    walks = [noise(4000, seed).cumsum() for seed in range(15)]
    by_reflection = 2 * stats.norm.sf(20.58 / np.sqrt(400))
    assert np.mean([chance(walk, walk[-1] + 20, 400) for walk in walks]) == pytest.approx(by_reflection, abs=0.15)
    flats = [noise(4000, seed) for seed in range(15)]
    assert np.mean([chance(flat, 3, 400) for flat in flats]) == pytest.approx(1 - stats.norm.cdf(3) ** 400, abs=0.25)
    assert max(chance(flat, 7, 4000) for flat in flats) < 0.02


def test_a_bound_is_crossed_at_the_daily_peak_or_by_a_habit_or_already():
    times = every(5 * MINUTE, 10 * 288)
    series = fed(times, cycle(times) + 0.2 * noise(len(times)))
    assert seconds(series.crossing(above=60)["time"]) == pytest.approx(START + 10 * DAY + 2 * HOUR, abs=15 * MINUTE)
    assert series.crossing(above=75) == {"probability": 0, "time": None, "earliest": None, "latest": None, "notes": []}
    assert seconds(series.crossing(below=55)["time"]) == times[-1]
    bursts = 50.0 * (np.random.default_rng(0).random(len(times)) < 0.02)
    assert fed(times, bursts + noise(len(times))).crossing(above=40)["probability"] > 0.9


def test_the_forecast_begins_with_the_prediction_and_agrees_with_it_later():
    times = every(5 * MINUTE, 2000)
    series = fed(times, cycle(times) + noise(2000))
    points = series.forecast(DAY, 5 * MINUTE, level=0.8)
    for point in (points[0], points[7], points[-1]):
        answer = series.predict(time=point["time"], level=0.8)
        expected = [point[key] for key in ("value", "lower", "upper")]
        assert [answer[key] for key in ("mean", "lower", "upper")] == pytest.approx(expected, abs=0.01)
    assert seconds(points[0]["time"]) == times[-1] + 5 * MINUTE and len(points) == 288
    assert series.predict(time=times[-1] + 6 * HOUR) != series.predict()


def test_recent_holds_the_last_readings_with_their_scores():
    times, values = every(MINUTE, 1000), noise(1000)
    series, scores = scored(times, values)
    found = columns(series.recent(), "value", "lower", "upper")
    assert [seconds(point["time"]) for point in series.recent()] == list(times[-256:])
    for key, expected in (scores | {"value": values}).items():
        assert key not in found or list(found[key]) == list(expected[-256:])


def test_counts_are_not_forecast_below_0():
    series = fed(every(MINUTE, 3000), np.random.default_rng(0).poisson(0.3, 3000))
    assert min(point["lower"] for point in series.forecast() + series.recent()) == 0


def test_questions_that_cannot_be_answered():
    series, young = fed(every(MINUTE, 100), noise(100)), fed(every(MINUTE, 3), noise(3))
    for asked in ({"horizon": -1}, {"horizon": 1e12}, {"step": 0}, {"horizon": 60, "step": 61}, {"level": 1}):
        with pytest.raises(Unanswerable):
            series.forecast(**asked)
    with pytest.raises(TooMuchWork, match="10,000 points"):
        series.forecast(DAY, 1)
    for asked in ({}, {"above": 1, "below": 0}, {"above": float("nan")}):
        with pytest.raises(Unanswerable, match="either"):
            series.crossing(**asked)
    with pytest.raises(Unanswerable, match="time"):
        series.predict(time="noon")
    with pytest.raises(Unanswerable, match="only a time_series"):
        Estimator("gaussian").forecast()
    assert (young.forecast(), young.seasons(), young.crossing(above=9)["probability"]) == ([], [], None)
