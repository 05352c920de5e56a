"""A time series through the API gives what the library gives."""

import numpy as np
import pytest

from estimators import Estimator
from tests.support import Remote, ok, refused

TIMES = 1_704_067_200 + 1800 * np.arange(200)
VALUES = 50 + 20 * np.sin(2 * np.pi * TIMES / 86_400) + np.random.default_rng(0).normal(size=200)
VALUES[190] += 60


@pytest.fixture(scope="module")
def pair(sqlite_service):
    remote, local = Remote(sqlite_service, "time_series"), Estimator("time_series")
    scores = ok(remote.post({"values": VALUES[:192].tolist(), "time": TIMES[:192].tolist()}, score="true"))["scores"]
    assert scores == local.score_and_update(VALUES[:192], time=TIMES[:192]) and scores[190]["incident"]
    for value, time in zip(VALUES[192:].tolist(), TIMES[192:].tolist(), strict=True):
        ok(remote.post({"value": value, "time": time}))
        local.update(value, time=time)
    return remote, local


def test_every_question(pair):
    remote, local = pair
    assert remote.get()["incidents"] == local.summary()["incidents"] != []
    assert remote.get("/forecast", horizon=7200, step=3600, level=0.5) == local.forecast(7200, 3600, level=0.5)
    assert remote.get("/crossing", below=35) == local.crossing(below=35)
    assert (remote.get("/recent"), remote.get("/seasons")) == (local.recent(), local.seasons())
    for time in ("2024-01-06T06:00:00Z", 1_704_520_800):
        assert remote.get("/predict", time=time) == local.predict(time=1_704_520_800)
    assert {point["quantity"] for point in remote.get("/history")} == {"level", "trend", "predictive"}


def test_bad_questions_are_refused(sqlite_service, pair):
    def asked(remote, path, **query):
        return refused(sqlite_service.http.get(remote.url + path, params=query))

    assert "horizon" in asked(pair[0], "/forecast", horizon=0)
    assert "above" in asked(pair[0], "/crossing")
    assert "only a time_series" in asked(Remote(sqlite_service, "gaussian"), "/recent")
