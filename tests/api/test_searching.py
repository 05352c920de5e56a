"""Searching the list by text and by incident, counting its matches and sorting it."""

import numpy as np
import pytest

from tests.support import Remote, fresh, ok, refused


def listing(service, **query):
    return ok(service.http.get("/v1/estimators", params=query))


def names(service, **query):
    return [each["name"] for each in listing(service, **query)["items"]]


def test_text_is_found_in_any_case_and_counted(service):
    prefix = fresh()
    hall, street, _ = (Remote(service, "mean", f"{prefix}.{end}", tags={"k": end}) for end in ("Hall", "Straße", "x"))
    assert names(service, text=f"{prefix[3:].upper()}.hALL") == [hall.name]
    assert names(service, text=f"{prefix}.STRASS*") == [street.name]
    assert listing(service, text=prefix, limit=1, count=True)["matched"] == 3
    assert listing(service, text=prefix, tag="k:x", count=True)["matched"] == 1
    assert "matched" not in listing(service, text=prefix)


@pytest.mark.parametrize(
    ("sort", "order"),
    [
        *{"n": "dbca", "-n": "acbd", "value": "cabd", "-value": "bacd"}.items(),
        *{"last_value": "cbad", "-name": "dcba", "age_seconds": "dcba", "-age_seconds": "abcd"}.items(),
    ],
)
def test_sorted_pages_hold_each_estimator_once(service, sort, order):
    prefix = fresh()
    for end, values in {"a": [0, 0, 9], "b": [5], "c": [1, 2], "d": []}.items():
        Remote(service, "mean", f"{prefix}.{end}").feed(values)
    query = {"match": f"{prefix}.*", "sort": sort, "limit": 3}
    first = listing(service, **query)
    second = listing(service, **query, cursor=first["next_cursor"])
    assert "".join(each["name"][-1] for each in first["items"] + second["items"]) == order
    assert (first["matched"], second["next_cursor"]) == (4, None)


def test_an_unknown_column_is_refused(service):
    assert "age_seconds" in refused(service.http.get("/v1/estimators?sort=colour"))


def test_only_open_incidents_are_found(service):
    prefix, calm = fresh(), np.random.default_rng(0).normal(20, 1, 300)
    for end, values in {"calm": calm, "open": [*calm, 90], "over": [*calm[:150], 90, *calm[150:]]}.items():
        Remote(service, "time_series", f"{prefix}.{end}").feed(values, time=1.7e9 + 60.0 * np.arange(len(values)))
    Remote(service, "mean", f"{prefix}.other", tags={"like": "time_series"}).feed([1])
    assert names(service, match=f"{prefix}.*", incident=True) == [f"{prefix}.open"]
