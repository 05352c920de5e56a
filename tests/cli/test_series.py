"""`bayesd forecast`, and `bayesd show` of a time series."""

import json
from datetime import timedelta

import numpy as np

from tests.support import fresh


def test_a_filling_disk_with_a_spike(bayesd, client):
    name, hours = client.create(fresh(), "time_series")["name"], np.arange(240)
    assert "no forecast yet" in bayesd("forecast", name).stdout
    used = 40 + hours / 8 + np.random.default_rng(0).normal(0, 0.1, 240) + 10 * (hours == 200)
    client.observe(name, values=used, time=1_704_067_200 + 3600 * hours)

    shown = bayesd("show", name).stdout
    assert "█" in shown and "2024-01-09 08:00" in shown and "spike  It rose to 7" in shown
    printed = bayesd("forecast", name, "--above", 90, "--horizon", "2w").stdout
    assert "above 90 by 2024-01-24 23:00 is >99.9%" in printed and "due at 2024-01-17" in printed
    points = json.loads(bayesd("forecast", name, "--horizon", "1d", "--step", 3600, "--json").stdout)
    assert points == client.forecast(name, timedelta(days=1), 3600) and len(points) == 24
    assert "mean" in bayesd("predict", name, "--time", "2024-01-12").stdout
    bayesd("forecast", name, "--horizon", "soon", code=2)
    bayesd("forecast", name, "--above", 1, "--below", 0, code=1)
