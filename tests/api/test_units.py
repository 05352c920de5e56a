"""The field `unit`, through every way in."""

import pandas as pd
import pytest

from bayesd import Client
from tests.support import Remote, ok, refused

CSV = {"content-type": "text/csv"}


def test_every_form_of_body_names_the_same_units(service):
    model = Remote(service, "per_unit").feed([0, 0, 0], unit=["007", 7, "1,5"])
    url = f"{model.url}/observations"
    ok(service.http.post(url, json={"value": 1, "unit": "7"}))
    ok(service.http.post(url, json={"values": [1, 2], "unit": "007"}))
    ok(service.http.post("/v1/observations", json=[{"name": model.name, "value": 4, "unit": 7}]))
    ok(
        service.http.post(
            url, content="user;paid\n007;1.250\n1,5;0.5\n", headers=CSV, params={"unit": "user", "value": "paid"}
        )
    )
    with Client(service.url) as client:
        client.observe(model.name, [1, 1], unit=pd.Series([7, 7]))
        client.observe_rows(model.name, pd.DataFrame({"who": ["007"], "paid": [3.0]}), unit="who", value="paid")
        with client.writer() as writer:
            writer.write(model.name, 0.25, unit="1,5")
    summary = model.get()
    assert (summary["units"], summary["n"], summary["estimates"]["mean"]["value"]) == (3, 13, pytest.approx(5))
    assert "unit" in refused(service.http.post(url, json={"value": 1}))
    copy = Remote(service, "per_unit")
    ok(service.http.post(f"{copy.url}/merge", json=model.get("/state")))
    assert copy.get()["estimates"] == summary["estimates"]
    assert ok(service.http.get("/v1/table", params={"match": model.name}))
    assert model.get("/history")


@pytest.mark.parametrize(
    "body",
    [
        {"json": {"value": 20.5, "unit": "°C"}},
        {"json": {"values": [20.5], "unit": "°C"}},
        {"json": [{"value": 20.5, "unit": {"symbol": "°C"}}]},
        {"content": "value,unit\n20.5,°C\n".encode(), "headers": CSV},
    ],
)
def test_other_kinds_still_ignore_a_unit_of_measure(service, body):
    reply = ok(service.http.post(f"{Remote(service, 'mean').url}/observations", **body))
    assert (reply["accepted"], reply["ignored"]) == (1, ["unit"])
