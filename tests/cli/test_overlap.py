"""The rule by which `feed` knows rows, against a stand-in for the offsets that the service keeps."""

from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from app.errors import BadInput
from bayesd.feeding.identity import Identifier
from bayesd.feeding.journal import Journal
from bayesd.feeding.keys import KEY, hash_values
from bayesd.feeding.places import PlaceInFile
from bayesd.targets import Target
from tests.support import fresh

HOUR = 3_600_000


class Rows:
    def __init__(self, keys):
        self.keys, self.first_row = keys, 0

    def __len__(self):
        return len(self.keys)


@pytest.fixture
def feed():
    """Feeds values, at hours unless those are None, and gives the number that count, or None for a question."""
    marks = Counter()

    def run(values, hours=None, path="a.csv"):
        keys = np.zeros(len(values), KEY)
        keys["value"] = hash_values([np.array(values, float)])
        keys["time"] = np.arange(len(keys)) if hours is None else np.round(np.array(hours) * HOUR)
        clock, counted = None if hours is None else "", 0
        with closing(Journal("scope", "address")) as journal:
            journal._database.execute("PRAGMA synchronous = OFF")
            try:
                plan = Identifier(journal, path, keys.tobytes(), lambda: (keys, clock)).plan(None, lambda: False)
            except BadInput:
                return None
            place = PlaceInFile(Target("a", {}), plan, journal, path)
            place.announce(Rows(keys), clock)
            for _, offsets, stamp in place.requests(Rows(keys), np.arange(len(keys))):
                counted += np.count_nonzero(offsets >= marks[stamp["source"]])
                marks[stamp["source"]] = max(marks[stamp["source"]], offsets.max() + 1)
            place.stop_at(len(keys))
        return counted

    return run


@pytest.mark.parametrize("is_dated", [True, False])
@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("paths", ["a.csv", "{}.csv"])
def test_any_windows_over_a_log_count_each_row_once(feed, is_dated, direction, paths):
    rng = np.random.default_rng(0)
    log, seen = rng.normal(20, 3, 600).round(1), set()
    for day in range(12):
        end = 50 * (day + 1)
        rows = np.arange(rng.integers(max(end - 56, 1)), end)[::direction]
        assert feed(log[rows], rows if is_dated else None, paths.format(day)) == len({*rows} - seen)
        seen |= {*rows}


@pytest.mark.parametrize("paths", ["export.csv", "{}.csv"])
@pytest.mark.parametrize(("rate", "days"), [(0.05, 365), (0.2, 60), (0.5, 30), (3, 20)])
def test_machines_sparse_counts_on_the_same_dates_all_count(feed, paths, rate, days):
    counts = np.random.default_rng(1).poisson(rate, (5, days + 10))
    for size, new in [(days, days), (days, 0), (days + 10, 10)]:
        for machine, values in enumerate(counts):
            assert feed(values[:size], 24 * np.arange(size), paths.format(machine)) == new


@pytest.mark.parametrize("paths", ["export.csv", "{}.csv"])
@pytest.mark.parametrize("days", [1, 2, 10])
@pytest.mark.parametrize(
    "draw", [lambda rng, size: rng.binomial(1, 0.3, size), lambda rng, size: rng.poisson(20, size)]
)
def test_batches_of_events_dated_by_the_day_all_count_once(feed, paths, days, draw):
    rng = np.random.default_rng(7)
    for batch, size in enumerate([3000, 100, 400, 400, 60]):
        values, hours = draw(rng, size), 24 * np.sort(rng.integers(days, size=size))
        assert feed(values[:-20], hours[:-20], paths.format(batch)) == size - 20
        assert feed(values[::-1], hours[::-1], paths.format(batch)) == 20


def test_two_rows_of_fractions_are_no_chance(feed):
    values = [20.38, 19.6, 21.92, 20.31, 18.39]
    assert [feed(values[at : at + 3], range(at, at + 3), f"{at}.csv") for at in range(3)] == [3, 1, 1]


def test_two_sensors_side_by_side_both_count(feed):
    rng = np.random.default_rng(2)
    truth = 20 + 5 * np.sin(np.arange(1000) / 20)
    for sensor in "ab":
        assert feed((truth + rng.normal(0, 0.2, 1000)).round(), range(1000), sensor) == 1000


def test_a_last_row_that_changes_every_day(feed):
    totals = np.random.default_rng(3).poisson(2, 30)
    feed([-1], [0])
    for day in range(2, 30):
        assert feed([*totals[: day - 1], -1], 24 * np.arange(day)) == 1


@pytest.mark.parametrize("path", ["a.csv", "b.csv"])
def test_a_dated_file_that_was_edited_filtered_or_saved_without_its_seconds(feed, path):
    values, hours = np.random.default_rng(4).normal(size=200), np.arange(200) + 17 / 3600
    assert feed(values[:100], hours[:100]) == 100
    assert feed(values[5:100:3], hours[5:100:3], path) == 0
    assert feed(np.where(np.arange(150) % 40 == 9, 0, values[:150]), hours[:150], path) == 50
    assert feed(values[:100], hours[:100], path) == 0


@pytest.mark.parametrize("path", ["a.csv", "b.csv"])
def test_a_spreadsheet_drops_the_seconds(feed, path):
    values = np.random.default_rng(5).normal(size=200)
    assert feed(values[:100], np.arange(100) + 17 / 3600) == 100
    assert [feed(values, np.arange(200), path) for _ in range(2)] == [100, 0]


def test_a_file_that_joins_earlier_ones(feed):
    values = np.random.default_rng(6).normal(size=120)
    for rows in (np.arange(30), np.arange(60, 90)):
        feed(values[rows], rows, f"{rows[0]}.csv")
    assert [feed(values[:size], np.arange(size), "all.csv") for size in (100, 100, 120)] == [40, 0, 20]


@pytest.mark.parametrize(("values", "hours"), [([0] * 9, range(5, 14)), ([7, 3], [9, 10])])
def test_shared_rows_that_chance_explains_ask_only_under_another_path(feed, values, hours):
    feed([0] * 9 + [values[0]], range(10))
    assert feed(values, hours, "b.csv") is None
    assert feed(values, hours) == max(hours) - 9


def test_the_same_values_at_other_times_count(feed):
    assert [feed([3, 1, 4, 1, 5, 9], np.arange(6) + start) for start in (0, 6, 0.5)] == [6, 6, 6]


def test_sources_keep_the_names_that_the_first_release_gave_them():
    assert Target("a", {"value": "temp"}).mapping_digest == "4c1f819eba9d"


VERSIONS = {
    "first row edited": lambda rows: [-1, *rows[1:]],
    "three rows edited": lambda rows: [-1, *rows[1:3], -2, *rows[4:-1], -3],
    "row taken out": lambda rows: rows[:4] + rows[5:],
    "row put in": lambda rows: [*rows[:4], -1, *rows[4:]],
    "head": lambda rows: rows[:3],
    "tail": lambda rows: rows[-6:],
    "middle": lambda rows: rows[2:-2],
    "sorted": sorted,
}


@pytest.mark.parametrize("count", [10, 1000])
@pytest.mark.parametrize("version", VERSIONS)
def test_no_version_of_an_undated_file_counts_its_rows_again(feed, version, count):
    rows = np.random.default_rng(0).permutation(10_000)[:count].tolist()
    feed(rows)
    assert feed(VERSIONS[version](rows), path="b.csv") in (0, None)


@pytest.mark.parametrize("paths", ["a.csv", "{}.csv"])
def test_undated_counts_are_not_taken_for_each_other(feed, paths):
    rng = np.random.default_rng(0)
    for day, size in enumerate([24, 2000] * 12):
        assert feed(rng.poisson(5, size), path=paths.format(day)) == size


@pytest.mark.parametrize(("chance", "least"), [(0.002, 5000), (0.02, 500), (0.2, 100), (0.5, 30)])
@pytest.mark.parametrize("paths", ["a.csv", "{}.csv"])
def test_undated_files_of_few_distinct_values_are_not_taken_for_each_other(feed, chance, least, paths):
    rng = np.random.default_rng(0)
    for day, size in enumerate([least, 3 * least, 5000] * 6):
        assert feed(rng.binomial(1, chance, size), path=paths.format(day)) == size


def test_a_blank_time_among_the_new_rows_of_a_log_fades_nothing(bayesd, client):
    client.create(name := fresh(), "mean", half_life={"seconds": 86_400})
    text = "time,value\n2024-05-01,1\n2024-05-02,2\n"
    for log in (text, text + ",7\n"):
        Path("a.csv").write_text(log)
        bayesd("feed", name, "a.csv")
    assert client.get(name)["total_weight"] == 2.5
