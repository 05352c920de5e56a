"""What earlier releases stored opens whole, and what later ones store is left alone."""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from estimators import KINDS
from estimators.export import FORMATS
from tests.estimators.support import leaves, part, stream
from tests.format.write_fixture import SETTINGS, START, contents, count_once, count_staged, scrape_fleet, send_total
from tests.protocols.support import count_and_mean
from tests.servers import Bayesd
from tests.support import Remote, ok, refused

NEW_METHODS = {1: {"kernel_density", "knn_density", "logistic_regression", "quantiles"}}
"""By format, the kinds that now work out slightly different results from the same data. See the changelog."""


def expected_of(folder, sort):
    """Format 1's Redis has no file of its own. A dump holds no alerts, and a restore puts off expiry."""
    own = folder / f"expected-{sort}.json.gz"
    expected = json.loads(gzip.decompress((own if own.exists() else folder / "expected.json.gz").read_bytes()))
    if sort == "dump":
        expected.pop("alerts", None)
        for summary in expected["estimators"]:
            if summary.get("expire_after"):
                del summary["updated_at"]
    return expected


def assert_shows(shown, expected, roughly):
    """Replies may gain fields and reword their notes, and fits end a little differently on other processors."""

    def by_name(content):
        return dict(leaves(content | {"estimators": {summary["name"]: summary for summary in content["estimators"]}}))

    found = by_name(shown)
    assert len(shown["estimators"]) == len(expected["estimators"])
    for path, leaf in by_name(expected).items():
        if "/notes" not in path:
            rel = 0.03 if type(leaf) is float and path.split("/")[2] in roughly and "weight" not in path else 1e-5
            assert found[path] == (pytest.approx(leaf, rel=rel, abs=1e-9) if type(leaf) is float else leaf), path


def tagged(service, tag):
    return [item["name"] for item in ok(service.http.get("/v1/estimators", params={"tag": tag}))["items"]]


@pytest.mark.parametrize("sort", ["sqlite", "redis", "dump"])
@pytest.mark.parametrize("version", FORMATS)
def test_a_store_of_each_format_opens_whole_and_carries_on(version, sort, copy_of):
    folder = Path(__file__).with_name(f"v{version}")
    expected = expected_of(folder, sort)
    with Bayesd(copy_of(folder, sort), **SETTINGS) as service:
        assert_shows(contents(service), expected, NEW_METHODS.get(version, ()))
        assert count_once(service) == 0
        assert tagged(service, "site:Küche") == ["temp.a"]
        for name in expected["histories"].keys() & KINDS.keys():
            assert ok(Remote(service, name=name).post(part(stream(name, 310), slice(300, None))))["n"] == 310
        merged = Remote(service, name="merged in").get("/state")
        assert ok(service.http.post("/v1/estimators/pooled/merge", json=merged))["n"] == 4
        if version >= 2:
            assert_times_ids_and_totals_carry_on(service)
        assert "Traceback" not in service.log


def assert_times_ids_and_totals_carry_on(service):
    assert "too old to tell" in refused(
        Remote(service, name="fleet.2").post({"value": 1, "time": START}, dedupe="time")
    )
    logged, new = (scrape_fleet(service, second) for second in (29, 30))
    assert [(reply["accepted"], reply["duplicates"]) for reply in (logged, new)] == [(0, 130), (130, 0)]
    assert count_and_mean(service, "fleet.2") == (31, pytest.approx(30))
    assert count_staged(service) == 0
    assert ok(Remote(service, name="staged").post({"value": 0, "event_id": "abandoned"}))["accepted"] == 1
    send_total(service, 60)
    totals, jobs = (Remote(service, name=name).get() for name in ("totals", "jobs_total"))
    assert (totals["n"], totals["last"]["value"], jobs["n"], jobs["last"]["value"]) == (5, 30, 5, 3)


def test_an_estimator_in_a_later_format_is_refused_and_never_overwritten():
    with Bayesd() as service, closing(sqlite3.connect(service.folder / "store.db", isolation_level=None)) as database:
        remote = Remote(service, "mean").feed([1])
        later = b"revision\x03what a later release writes"
        database.execute("UPDATE heads SET head = ? WHERE name = ?", [later, remote.name])
        for reply in (
            service.http.get(remote.url),
            remote.post({"value": 1}),
            service.http.put(remote.url, json={"kind": "mean"}),
            service.http.post(f"{remote.url}/reset"),
            service.http.delete(remote.url),
        ):
            assert "format 3" in refused(reply, 503)
        assert database.execute("SELECT head FROM heads WHERE name = ?", [remote.name]).fetchall() == [(later,)]
