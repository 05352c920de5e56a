"""What opens an incident, what does not, and what the incident then says."""

import numpy as np
import pytest
from scipy.signal import lfilter

from tests.estimators.series.support import DAY, HOUR, MINUTE, START, WEEK, cycle, every, fed, incidents, noise, scored

intervals = pytest.mark.parametrize("interval", [1, MINUTE, 5 * MINUTE, HOUR, DAY])
NOISES = {
    "gaussian": lambda rng, times: rng.normal(size=len(times)),
    "uniform": lambda rng, times: rng.random(len(times)),
    "correlated": lambda rng, times: lfilter([1], [1, -0.9], rng.normal(size=len(times))),
    "daily": lambda rng, times: cycle(times) + rng.normal(size=len(times)),
    "trending": lambda rng, times: 0.05 * np.arange(len(times)) + rng.normal(size=len(times)),
    "rounded": lambda rng, times: rng.normal(20, 0.5, len(times)).round(),
    "sparse counts": lambda rng, times: rng.poisson(0.02, len(times)),
    "small counts": lambda rng, times: rng.poisson(0.5, len(times)),
    "counts": lambda rng, times: rng.poisson(5, len(times)),
}


def opened_after(learning, times, values, **params):
    series = fed(times[:learning], values[:learning], **params)
    before = series.state.statistic.memory().opened
    return series.update_many(values[learning:], time=times[learning:]).state.statistic.memory().opened - before


@pytest.mark.parametrize("interval", [MINUTE, 5 * MINUTE, HOUR])
@pytest.mark.parametrize("name", NOISES)
def test_plain_noise_opens_at_most_one_incident_in_20000_rows(name, interval):
    times = every(interval, 105_000) - 105_000 * interval
    assert opened_after(5000, times, NOISES[name](np.random.default_rng(interval), times)) <= 5


@pytest.mark.parametrize("name", ["gaussian", "small counts"])
def test_and_at_most_one_a_week_at_a_row_a_second(name):
    times = every(1, WEEK + 3 * HOUR)
    assert opened_after(3 * HOUR, times, NOISES[name](np.random.default_rng(1), times)) <= 1


@intervals
@pytest.mark.parametrize("at", [0, 3, 20, 1500])
def test_a_glitch_neither_drags_the_level_nor_hides_a_smaller_incident(interval, at):
    times, values = every(interval, 1700), 10 + noise(1700, at)
    values[at] = 1e6
    assert fed(times[: at + 30], values[: at + 30])["level"] == pytest.approx(10, abs=1.5)
    values[1530:1533] += 9
    series, scores = scored(times, values)
    assert list(np.flatnonzero(scores["incident"][1000:]) + 1000) == [1500, 1530][at < 1000 :]
    assert (scores["upper"] - scores["lower"])[at + 60 :].max() < 40
    assert max(point["upper"] for point in series.forecast(100 * interval)) < 16


def test_minutes_of_a_sentinel_value_leave_no_trace():
    times, values = every(MINUTE, 4000), 10 + noise(4000)
    values[3000:3008] = -9999
    values[3500] += 9
    series = fed(times, values)
    assert [(each["start"], each["type"]) for each in incidents(series)] == [
        (times[3000], "dip"),
        (times[3500], "spike"),
    ]
    assert all(6 < point["lower"] < point["upper"] < 14 for point in series.forecast())


def test_a_glitch_does_not_hide_the_next_move_of_a_constant():
    values = np.zeros(3000)
    values[[1000, 2500]] = 1e6, 3
    assert list(np.flatnonzero(scored(every(MINUTE, 3000), values)[1]["incident"])) == [1000, 2500]


@intervals
@pytest.mark.parametrize("size", [4, -10, 1000])
@pytest.mark.parametrize("seed", [0, 1])
def test_a_lasting_shift_is_one_incident_dated_to_its_start_and_then_normal(interval, size, seed):
    times, values = every(interval, 6000), noise(6000, seed)
    values[3000:] += size
    series, scores = scored(times, values)
    (shift,) = incidents(series, times[1000])
    assert shift["type"] == "shift" and shift["end"] is not None
    assert abs(shift["start"] - times[3000]) <= (3 if size == 4 else 0) * interval
    assert (shift["expected"], shift["value"]) == pytest.approx((0, size), abs=1)
    assert (scores["upper"] - scores["lower"])[3200:].mean() < 5
    soon = fed(times[:3150], values[:3150])
    assert soon["level"] == pytest.approx(size, abs=1.2)
    assert soon.forecast(200 * interval)[-1]["value"] == pytest.approx(size, abs=1.5)


@pytest.mark.parametrize("seed", range(3))
def test_a_small_shift_is_dated_to_before_it_was_noticed(seed):
    times = every(5 * MINUTE, 6000)
    series, scores = scored(times, cycle(times) + noise(6000, seed) + 2 * (times >= times[4500]))
    (shift,) = incidents(series, times[2000])
    assert shift["type"] == "shift" and abs(shift["start"] - times[4500]) <= HOUR
    assert shift["start"] < times[np.flatnonzero(scores["incident"])[-1]]


@pytest.mark.parametrize("interval", [MINUTE, 10 * MINUTE])
def test_a_new_trend_is_one_incident_that_ends(interval):
    times = every(interval, 20 * DAY // interval)
    values = 40 + 3 * np.maximum((times - START) / DAY - 14, 0) + 0.1 * noise(len(times))
    (onset,) = incidents(fed(times, values), START + DAY)
    assert START + 14 * DAY - HOUR < onset["start"] < START + 14.2 * DAY and onset["end"] < START + 18 * DAY


def test_an_outage_that_ends_is_one_incident():
    times, values = every(5 * MINUTE, 5000), 100 + noise(5000)
    values[3000:3120] -= 50
    (outage,) = incidents(fed(times, values), times[500])
    assert (outage["type"], outage["start"], outage["end"]) == ("dip", times[3000], times[3120])


@pytest.mark.parametrize(("interval", "rows"), [(MINUTE, 9000), (DAY, 500)])
@pytest.mark.parametrize("size", [30, -1e4])
def test_a_shift_far_beyond_a_long_past_ends_and_hides_nothing(interval, rows, size):
    times, values = every(interval, rows + 400), noise(rows + 400, 5)
    values[rows:] += size
    values[rows + 390] += 12
    shift, spike = incidents(fed(times, values), times[rows - 100])
    assert (shift["type"], shift["start"]) == ("shift", times[rows]) and shift["end"] < times[rows + 100]
    assert (spike["type"], spike["start"]) == ("spike", times[rows + 390])


@pytest.mark.parametrize("interval", [10 * MINUTE, HOUR])
@pytest.mark.parametrize("rows", [3, 15, 30])
def test_an_outage_of_a_daily_cycle_is_one_dip_and_hides_nothing(interval, rows):
    times = every(interval, 2400)
    values = cycle(times) + 50 + 2 * noise(2400, rows)
    values[2000 : 2000 + rows] = 0
    values[2300:2303] -= 25
    outage, later = incidents(fed(times, values), times[1500])
    assert (outage["type"], outage["start"], later["start"]) == ("dip", times[2000], times[2300])
    assert times[2000 + rows] <= outage["end"] <= times[2003 + rows]


def test_intervals_narrow_as_soon_as_an_outage_is_over():
    times, values = every(10 * MINUTE, 2100), 200 + noise(2100)
    values[2000:2004] = 0
    _, scores = scored(times, values)
    assert scores["lower"][2005:].min() > 100 and scores["lower"][2012:].min() > 175


def test_traffic_that_stops_is_an_incident_however_wide_its_range():
    times = every(MINUTE, 8000)
    values = 100 * np.exp(np.sin(2 * np.pi * times / DAY) + lfilter([0.005], [1, -0.999], noise(8000)))
    values[100::173] *= 0.5
    quietest = 6000 + int(values[6000:].argmin()) + 20
    values[quietest : quietest + 3] = 0
    assert scored(times, values)[1]["incident"][quietest]


def test_an_incident_is_open_until_it_ends_and_tells_of_its_worst_reading():
    times, values = every(MINUTE, 3100), 100 + noise(3100)
    values[3000:3004] = 120, 150, 130, 125
    assert incidents(fed(times[:3002], values[:3002]))[-1]["end"] is None
    spike = incidents(fed(times, values))[-1]
    assert (spike["type"], spike["start"], spike["value"]) == ("spike", times[3000], 150)
    assert times[3004] <= spike["end"] <= times[3030] and spike["expected"] == pytest.approx(100, abs=1)
    assert spike["reason"].startswith("It rose to 150, where 98") and spike["reason"].endswith(" was expected.")


@pytest.mark.parametrize("interval", [MINUTE, 5 * MINUTE, HOUR])
def test_more_noise_and_a_stuck_sensor_are_named(interval):
    times, louder, stuck = every(interval, 4000), noise(4000), noise(4000)
    louder[3000:] *= 5
    stuck[3000:] = stuck[3000]
    found = incidents(fed(times, louder), times[500])
    assert found[0]["type"] == "noise" and 0 <= found[0]["start"] - times[3000] <= 20 * interval and len(found) <= 2
    (found,) = incidents(fed(times[:3090], stuck[:3090]), times[500])
    assert (found["type"], found["start"], found["end"]) == ("stuck", times[3000], None)


def test_an_ordinary_value_at_the_wrong_hour_is_an_incident():
    times = every(5 * MINUTE, 10 * 288)
    values, night = cycle(times) + noise(len(times)), 9 * 288 + 216
    values[night : night + 6] += 25
    assert [each["start"] for each in incidents(fed(times, values), START + 2 * DAY)] == [times[night]]


def test_working_hours_and_a_nightly_job_are_learnt_and_then_missed():
    times = every(5 * MINUTE, 30 * 288)
    hours, days = (times - START) % DAY / HOUR, (times - START) // DAY
    values = 20 + 60 * ((hours >= 9) & (hours < 17) & (days != 28)) + 40 * (hours == 3) + noise(len(times))
    starts = [each["start"] for each in incidents(fed(times, values), START + 4 * DAY)]
    assert starts[0] == START + 28 * DAY + 9 * HOUR and len(starts) <= 2


def test_quiet_weekends_are_learnt():
    times = every(15 * MINUTE, 8 * 7 * 96)
    values = np.where((times - START) % WEEK >= 5 * DAY, 0.3, 1) * (cycle(times) - 50) + noise(len(times))
    assert incidents(fed(times, values), START + 3 * WEEK) == []


@pytest.mark.parametrize("interval", [5 * MINUTE, HOUR])
def test_a_lower_level_at_weekends_is_learnt(interval):
    times = every(interval, 7 * WEEK // interval)
    values = cycle(times) - 15 * ((times - START) % WEEK >= 5 * DAY) + noise(len(times))
    assert len(incidents(fed(times, values), START + 3 * WEEK + DAY)) <= 1


def test_a_burst_in_sparse_counts_is_an_incident():
    times, values = every(MINUTE, 5000), np.random.default_rng(0).poisson(0.05, 5000)
    values[4000] = 8
    assert [each["start"] for each in incidents(fed(times, values), times[1000])] == [times[4000]]


def test_sensitivity_orders_the_incidents():
    times, values = every(5 * MINUTE, 30_000), np.random.default_rng(0).standard_t(4, 30_000)
    low, normal, high = (opened_after(1000, times, values, sensitivity=each) for each in ("low", "normal", "high"))
    assert low < normal < high


def test_only_the_newest_20_are_kept():
    times, values = every(HOUR, 30_000), np.random.default_rng(0).random(30_000)
    values[1000::1000] = 50
    assert [each["start"] for each in incidents(fed(times, values))] == list(times[10_000::1000])


def test_a_young_series_says_that_it_is_learning():
    def is_learning(rows):
        return any("still learning" in note for note in fed(times[:rows], values[:rows]).summary()["notes"])

    times, values = every(5 * MINUTE, 1000), noise(1000)
    values[30] = 100
    assert [is_learning(rows) for rows in (0, 10, 200, 1000)] == [True, True, True, False]
    assert incidents(fed(times, values)) == []
