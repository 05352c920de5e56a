"""How cells are read: one by one or as columns, from lists, arrays and DataFrames."""

import random
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest

from estimators import KINDS, BadRow, Estimator
from estimators.inputs.rows import Rows
from tests.estimators.support import make, stream

MESSY = [None, np.nan, np.inf, -np.inf, "", "NA", " 1 ", "1e2", "TRUE", "warm", True, False, 0, 1, -1, 0.5, -0.0]
MESSY += [1e200, -1e200, 10**400, 2**53 + 2, np.float32(1), np.int64(1), [], [1], [1, None], [[1]], {}, {"a": 1}, b"1"]


def spoil(cell, rng):
    if isinstance(cell, list | dict) and cell and rng.random() < 0.7:
        spoilt = cell.copy()
        spoilt[rng.choice(range(len(cell)) if isinstance(cell, list) else list(cell))] = rng.choice(MESSY)
        return spoilt
    return rng.choice(MESSY)


def is_blank(time):
    """A row with such a time takes its neighbour's, so it is read differently on its own."""
    return time is None or str(time) in ("nan", "", "NA")


def outcome(readings):
    return (
        [[np.asarray(cell).tolist() for cell in row[1:]] for each in readings for row in each.observations],
        [(bad.field, bad.reason) for each in readings for bad in each.rejected],
        sum(each.missing for each in readings),
        sum(each.out_of_range for each in readings),
        readings[-1].layout,
    )


@pytest.mark.parametrize("name", KINDS)
def test_columns_and_single_rows_are_read_alike(name):
    rng = random.Random(0)
    models = [
        make(name).model,
        make(name, valid={"min": -1, "max": 20.6} if make(name).model.kind.value.numeric else None).model,
    ]
    for trial in range(300):
        columns = stream(name, 12, trial) | {"weight": [1] * 12}
        columns["value"] = columns.pop("values")
        row = rng.randrange(12)
        for field in rng.choices(list(columns), k=rng.randrange(4)):
            row = rng.choice([row, rng.randrange(12)])
            columns[field][row] = spoil(columns[field][row], rng)
        if any(map(is_blank, columns["time"])):
            del columns["time"]
        model, rows, singles = rng.choice(models), Rows(**columns), []
        layout = model.start().layout
        whole = model.reader.read(layout, rows, 2e9, skip_bad=True)
        for row in range(12):
            singles.append(model.reader.read(layout, rows[row : row + 1], 2e9, skip_bad=True))
            layout = singles[-1].layout
        assert outcome([whole]) == outcome(singles), columns


@pytest.mark.parametrize("repeats", [1, 5])
@pytest.mark.parametrize(
    "column",
    [
        lambda cells: np.array(cells, float),
        lambda cells: np.array(cells, object),
        lambda cells: np.ma.array([cell or -9999 for cell in cells], mask=[cell is None for cell in cells]),
        lambda cells: pd.Series(cells, index=range(len(cells), 0, -1)),
        lambda cells: pd.Series(cells, dtype="Int64"),
        lambda cells: pd.to_timedelta(pd.Series(cells), unit="s"),
        lambda cells: np.array(cells, "timedelta64[s]").astype("timedelta64[ns]"),
        lambda cells: [cell and timedelta(seconds=cell) for cell in cells],
        lambda cells: (str(cell or "NA") for cell in cells),
    ],
)
def test_any_column_of_numbers_or_durations(column, repeats):
    found = Estimator("mean").update_many(column([1, None, 5] * repeats))
    assert (found.n, found["mean"]) == (2 * repeats, 3)


@pytest.mark.parametrize("wait", [timedelta(minutes=2), np.timedelta64(120_000, "ms"), pd.Timedelta("2min")])
def test_a_duration_is_in_seconds(wait):
    assert Estimator("mean").update(wait)["mean"] == 120


@pytest.mark.parametrize(
    "time",
    [
        1_600_000_000,
        "2020-09-13T14:26:40+02:00",
        datetime(2020, 9, 13, 12, 26, 40),
        datetime(2020, 9, 13, 12, 26, 40, tzinfo=UTC).astimezone(timezone(timedelta(hours=-5))),
        np.datetime64("2020-09-13T12:26:40", "ns"),
        pd.Timestamp("2020-09-13 21:26:40+09:00"),
    ],
    ids=repr,
)
def test_any_spelling_of_a_time(time):
    fed = [Estimator("mean").update_many([1] * 9, time=times) for times in (time, [time] * 9, pd.Series([time] * 9))]
    for estimator in (*fed, Estimator("mean").update(1, time=time)):
        assert estimator.summary()["last"]["time"] == "2020-09-13T12:26:40Z"


@pytest.mark.parametrize("repeats", [1, 5])
def test_a_data_frame_gives_vectors_or_counts(repeats):
    frame = pd.DataFrame({"a": [1, 3, None] * repeats, "b": [2, 6, 9] * repeats})
    assert Estimator("mean").update_many(frame)["mean"] == [2, 4]
    assert Estimator("categorical").update_many(frame)["probabilities_ml"] == pytest.approx({"a": 1 / 3, "b": 2 / 3})


@pytest.mark.parametrize(
    ("values", "columns", "reason"),
    [
        ("abc", {}, "a list or an array"),
        (5, {}, "a list or an array"),
        ({"a": 1}, {}, "a list or an array"),
        ([1, 2], {"weight": [1]}, "has 1 rows"),
        ([1], {"wieght": [1]}, "not a field"),
        ([1], {"time": ["noon"]}, "time: .noon."),
    ],
)
def test_what_is_not_a_batch_is_refused(values, columns, reason):
    with pytest.raises(BadRow, match=reason):
        Estimator("categorical").update_many(values, **columns)


@pytest.mark.parametrize("count", [5, 30])
def test_features_by_name_are_matched_in_any_order(count):
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(count, 2)), columns=["a", "b"])
    y, swapped = 1 + 2 * x["a"] - 3 * x["b"], x[["b", "a"]]
    for again in (swapped, swapped.to_dict("records"), x.to_numpy()):
        line = Estimator("linear_regression").update_many(y, x=x).update_many(y, x=again)
        assert line["coefficients"] == pytest.approx([1, 2, -3])
    with pytest.raises(BadRow, match="unknown feature 'c'"):
        line.update_many(y, x=x.rename(columns={"b": "c"}))
