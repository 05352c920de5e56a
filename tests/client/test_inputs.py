from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import bayesd
from bayesd import Client
from bayesd.client import arrow, parts
from tests.client.fixtures import count_and_mean
from tests.servers import Bayesd
from tests.support import fresh

WITH_A_GAP = {
    "list": [1, None, 4],
    "nan": (1.0, float("nan"), 4.0),
    "scalars": [np.float32(1), pd.NA, np.int8(4)],
    "decimals": [Decimal(1), Decimal("NaN"), Decimal(4)],
    "float32": np.array([1, np.nan, 4], np.float32),
    "longdouble": np.array([1, np.nan, 4], np.longdouble),
    "masked": np.ma.array([1, 99, 4], mask=[0, 1, 0]),
    "objects": np.array([1, None, 4], object),
    "series": pd.Series([1, np.nan, 4], index=[9, 8, 7]),
    "index": pd.Index([1, np.nan, 4]),
    "Int64": pd.Series([1, None, 4], dtype="Int64"),
    "Float64": pd.array([1, None, 4], dtype="Float64"),
    "arrow": pd.Series([1, None, 4], dtype="int64[pyarrow]"),
    "categorical": pd.Series([1, None, 4], dtype="category"),
    "sparse": pd.Series([1, np.nan, 4], dtype="Sparse[float]"),
    "durations": pd.Series(pd.to_timedelta([1000, None, 4000], unit="ms")),
    "timedeltas": [timedelta(seconds=1), pd.NaT, np.timedelta64(4000, "ms")],
}


@pytest.mark.parametrize("form", WITH_A_GAP)
def test_columns_and_their_gaps(client, mean, form):
    assert client.observe(mean, WITH_A_GAP[form])["missing"] == 1
    assert count_and_mean(client, mean) == (2, 2.5)


@pytest.mark.parametrize("values", [2.5, np.float64(2.5), np.array(2.5), range(1, 5), (each for each in (1, 4))])
def test_single_values_and_iterables(client, mean, values):
    client.observe(mean, values)
    assert count_and_mean(client, mean)[1] == 2.5


@pytest.mark.parametrize(
    "values",
    [
        np.inf,
        [1, -np.inf],
        [[1, np.inf]],
        [Decimal("Infinity")],
        np.array([1, np.inf], np.float32),
        np.array([[np.nan, 1], [2, np.inf]]),
        pd.Series([None, np.inf], dtype="Float64"),
        pd.DataFrame({"a": [np.inf], "b": [1]}),
    ],
)
def test_infinity_is_a_bad_row(client, mean, values):
    with pytest.raises(bayesd.BadInput, match="finite"):
        client.observe(mean, values)


BERLIN = pd.Series(pd.to_datetime(["2024-07-01 14:00:00.25"])).dt.tz_localize("Europe/Berlin")


@pytest.mark.parametrize(
    ("time", "expected"),
    [
        (BERLIN, "2024-07-01T12:00:00.250000Z"),
        (BERLIN[0], "2024-07-01T12:00:00.250000Z"),
        (pd.DatetimeIndex(BERLIN).as_unit("ns"), "2024-07-01T12:00:00.250000Z"),
        (BERLIN.astype("category"), "2024-07-01T12:00:00.250000Z"),
        (BERLIN.astype("timestamp[us, tz=Europe/Berlin][pyarrow]"), "2024-07-01T12:00:00.250000Z"),
        (BERLIN.dt.tz_localize(None), "2024-07-01T14:00:00.250000Z"),
        (np.array(["2024-07-01T12:00"], "datetime64[ns]"), "2024-07-01T12:00:00Z"),
        (np.datetime64("2024"), "2024-01-01T00:00:00Z"),
        (datetime(2024, 7, 1, 12, tzinfo=UTC), "2024-07-01T12:00:00Z"),
        ([date(2024, 7, 1)], "2024-07-01T00:00:00Z"),
        (pd.period_range("2024-07", periods=1, freq="M"), "2024-07-01T00:00:00Z"),
        (86_400, "1970-01-02T00:00:00Z"),
    ],
)
def test_times(client, mean, time, expected):
    client.observe(mean, [1], time=time)
    assert client.get(mean)["last"]["time"] == expected


def test_a_zone_applies_only_to_times_without_one(client, mean):
    client.observe(mean, [1], time=BERLIN, timezone="Asia/Tokyo")
    assert client.get(mean)["last"]["time"].startswith("2024-07-01T12:00")
    client.observe(mean, [1], time=BERLIN.dt.tz_localize(None), timezone="America/New_York")
    assert client.get(mean)["last"]["time"].startswith("2024-07-01T18:00")


def test_labels_booleans_and_counts(client):
    name = client.create(fresh(), "categorical")["name"]
    client.observe(name, pd.Series(["NA", None, "b"], dtype="category"))
    client.observe(name, pd.Series(["b", None], dtype="string"))
    client.observe(name, pd.Series([True, None], dtype="boolean"))
    client.observe(name, {np.int64(7): np.int64(2), True: 1})
    assert client.get(name)["posterior"]["alpha"] == {"NA": 1, "b": 2, "true": 2, "7": 2}


def test_features_in_every_form(client):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), columns=["y", "a, kg", "b"])
    features = frame[["a, kg", "b"]]
    expected = np.linalg.lstsq(np.c_[np.ones(30), features], frame.y)[0]
    for count in (
        lambda name: client.observe(name, frame.y, x=features),
        lambda name: client.observe(name, frame.y, x=features.to_numpy()),
        lambda name: client.observe(name, frame.y, x=features.to_dict("list")),
        lambda name: client.observe_rows(name, frame, value="y", x=["a, kg", "b"]),
        lambda name: client.observe_rows(name, frame.to_records(), value="Y", x=["a, kg", "b"]),
        lambda name: client.observe_rows(name, frame.to_dict("records"), value="y", x=["a, kg", "b"]),
    ):
        name = client.create(fresh(), "linear_regression")["name"]
        count(name)
        assert client.get(name)["estimates"]["coefficients"]["value"] == pytest.approx(expected)
    backwards = features.iloc[0][::-1]
    assert client.predict(name, x=backwards)["mean"] == pytest.approx(expected @ [1, *features.iloc[0]])
    assert client.curve(name, of="predictive", x=backwards)


def test_a_data_frame_for_many_estimators(client, prefix):
    frame = pd.DataFrame(
        {"room": pd.Categorical(["a/b", "c", "a/b"]), "temp": [1, 5, 2], "weight": 80, "other": object()},
        pd.DatetimeIndex(["2024-01-01", None, "2024-01-03"], name="at"),
    )
    counts = client.observe_rows(prefix + ".{room}", frame, value="temp", time="at")
    assert (counts["accepted"], counts["ignored"]) == (3, ["weight", "other"])
    first = client.get(f"{prefix}.a~2Fb")
    assert (first["total_weight"], first["last"]["time"]) == (2, "2024-01-03T00:00:00Z")


def test_a_lone_value_column_is_rows(client, mean):
    client.observe_rows(mean, pd.DataFrame({"value": [1, 4]}))
    assert count_and_mean(client, mean) == (2, 2.5)
    assert client.observe(mean, [])["n"] == client.observe_rows(mean, [])["n"] == 2


@pytest.mark.parametrize(
    "fields", [{"weight": [1]}, {"event_id": "a"}, {"source": "log"}, {"offset": 3}, {"x": {"a": [1, 2, 3]}}]
)
def test_fields_that_do_not_fit_the_rows(client, mean, fields):
    with pytest.raises(ValueError, match=next(iter(fields))):
        client.observe(mean, [1, 2], **fields)


def test_inputs_over_the_services_limit_are_split():
    values = np.random.default_rng(1).normal(size=20_000)
    with Bayesd(max_body_mb=0.05) as service, Client(service.url) as client:
        for name, sending in {"a": {"key": "é 1"}, "b": {"source": "log", "offset": 5}}.items():
            client.create(name, "mean")
            assert client.observe(name, values, **sending)["accepted"] == len(values)
            assert client.observe(name, values, **sending)["duplicates"] == len(values)
            assert count_and_mean(client, name) == (len(values), values.mean())


def test_parts_keep_the_numbers_of_their_rows(client, mean, monkeypatch):
    monkeypatch.setattr(parts, "MAX_PART_ROWS", 2)
    values = [1, 2, "a", "b", 3, "c", 4]
    counts = client.observe(mean, values, on_error="skip", score=True)
    assert ([bad["row"] for bad in counts["rejected"]], counts["n"], len(counts["scores"])) == ([2, 3, 5], 4, 7)
    with pytest.raises(bayesd.BadInput, match="starts at row 2") as caught:
        client.observe(mean, values)
    assert (caught.value.rows_done, caught.value.rejected[0]["row"], client.get(mean)["n"]) == (2, 2, 6)
    with pytest.raises(bayesd.BadInput):
        client.observe(mean, list("abc"), on_error="skip")


MANY = np.random.default_rng(2).integers(1, 9, 600)


@pytest.mark.parametrize(
    ("kind", "values", "fields", "is_arrow"),
    [
        ("gaussian", np.where(MANY == 1, np.nan, MANY / 7), {"score": True}, True),
        ("gaussian", np.where(MANY == 1, np.inf, MANY).astype(">f4")[::-1], {"on_error": "skip"}, True),
        ("gaussian", pd.Series(MANY / 3), {"weight": np.where(MANY == 2, np.nan, MANY), "time": 1e9 + MANY}, True),
        ("bernoulli", MANY.astype(np.uint8), {"trials": MANY + 2}, True),
        ("poisson", MANY, {"exposure": MANY / 2, "time": 10**12 + MANY, "time_unit": "ms"}, True),
        ("categorical", MANY, {}, True),
        ("categorical", MANY + 2**60, {}, False),
        ("categorical", MANY > 4, {}, False),
        ("gaussian", np.ma.masked_equal(MANY, 1), {}, False),
        ("gaussian", MANY, {"key": "a"}, False),
    ],
)
def test_arrow_counts_as_json_does(client, relay, monkeypatch, kind, values, fields, is_arrow):
    monkeypatch.setattr(parts, "MAX_PART_ROWS", 300)
    outcomes = []
    with Client(relay.url) as watched:
        for has_pyarrow in (True, False):
            monkeypatch.setattr(arrow, "_has_pyarrow", lambda has=has_pyarrow: has)
            name = client.create(fresh(), kind)["name"]
            counts, summary = watched.observe(name, values, **fields), client.get(name)
            last = summary["last"] | ({} if "time" in fields else {"time": None})
            outcomes.append((counts, summary["posterior"], summary["total_weight"], last))
    assert outcomes[0] == outcomes[1]
    assert ["arrow" in headers["content-type"] for *_, headers in relay.requests] == [is_arrow] * 2 + [False] * 2


def test_a_dry_run_counts_nothing_and_dedupe_counts_once(client, mean):
    rows = pd.DataFrame({"at": [1000, 2000], "value": [1, 4]})
    assert client.observe(mean, [1, 4], dry_run=True)["accepted"] == 2
    assert client.observe_rows(mean, rows, value="value", time="at", dry_run=True)["preview"]["count"] == 2
    assert client.get(mean)["n"] == 0
    assert client.observe(mean, 1, time=1000, dedupe="time")["accepted"] == 1
    assert client.observe_rows(mean, rows, value="value", time="at", dedupe="time")["duplicates"] == 1
    assert count_and_mean(client, mean) == (2, 2.5)


@pytest.mark.parametrize("rows_a_part", [1, 100])
def test_melted_rows_keep_their_numbers_across_parts(client, prefix, monkeypatch, rows_a_part):
    monkeypatch.setattr(parts, "MAX_PART_ROWS", rows_a_part)
    wide = {"value": [1, "a", None, 4], "roof": [5, "b", 6, "c"]}
    counts = client.observe_rows(prefix + ".{column}", wide, melt=["value", "roof"])
    assert ([bad["row"] for bad in counts["rejected"]], counts["missing"]) == ([2, 3, 7], 1)
    assert [count_and_mean(client, f"{prefix}.{column}") for column in wide] == [(2, 2.5), (2, 5.5)]
