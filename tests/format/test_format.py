"""What earlier releases stored opens whole, and what later ones store is left alone."""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from estimators import KINDS
from tests.estimators.support import leaves, stream
from tests.format.write_fixture import SETTINGS, bayesd, contents, count_once
from tests.servers import Bayesd, RedisServer
from tests.support import Remote, ok, refused

FIXTURES = sorted(path.parent for path in Path(__file__).parent.glob("*/expected.json.gz"))
REVISED_SINCE_V1 = {
    "logistic_regression": ("/estimates/", "/last/tail", "/histories/"),
    "quantiles": ("/predictive/", "/last/tail", "/histories/"),
    "knn_density": ("/predictive/", "/histories/"),
    "kernel_density": ("/last/tail",),
}
"""What the changelog says is now worked out differently from the same stored data. It stays within 3%."""


def tolerance(folder, expected, path):
    section, place = path.split("/")[1:3]
    name = expected[section][int(place)]["name"] if section == "estimators" else place
    is_revised = folder.name == "v1" and any(part in path for part in REVISED_SINCE_V1.get(name, ()))
    return 0.03 if is_revised else 1e-5


@pytest.fixture(params=FIXTURES, ids=lambda folder: folder.name)
def folder(request):
    return request.param


@pytest.fixture(params=["sqlite", "redis", "dump"])
def old_store(request, folder, tmp_path):
    file = tmp_path / "store.db"
    if request.param == "redis":
        with RedisServer({"appendonly": "no", "save": '""', "dir": folder}) as redis:
            yield redis.url
        return
    if request.param == "sqlite":
        file.write_bytes(gzip.decompress((folder / "store.db.gz").read_bytes()))
    else:
        bayesd("restore", folder / "dump.jsonl.gz", "--store", f"sqlite:///{file}")
    yield f"sqlite:///{file}"


def test_there_is_a_fixture():
    assert FIXTURES


def test_an_earlier_store_opens_whole_and_carries_on(folder, old_store):
    expected = json.loads(gzip.decompress((folder / "expected.json.gz").read_bytes()))
    with Bayesd(old_store, **SETTINGS) as service:
        found = dict(leaves(contents(service)))
        # Replies may gain fields and reword their notes, and fits end a little differently on other processors.
        for path, leaf in leaves(expected):
            if "/notes" not in path:
                if type(leaf) is float:
                    leaf = pytest.approx(leaf, rel=tolerance(folder, expected, path), abs=1e-9)
                assert found[path] == leaf, path
        assert count_once(service) == 0
        for name in expected["histories"].keys() & KINDS.keys():
            assert ok(Remote(service, name=name).post(stream(name, 10)))["n"] == 310
        merged = Remote(service, name="merged in").get("/state")
        assert ok(service.http.post("/v1/estimators/pooled/merge", json=merged))["n"] == 4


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
