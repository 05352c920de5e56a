"""`python -m tests.format.write_fixture` stores all that this release can, for later ones to open.

It writes the folder of the present format. Once that format is released, its folder never changes.
"""

import asyncio
import gzip
import json
import shutil
import sqlite3
import subprocess
import sys
from base64 import b64decode
from contextlib import closing
from pathlib import Path

from app.service import opened
from app.settings import StoreSettings
from app.store.base import Attachments, Operation
from app.store.staging import IDS_PER_PART
from app.writes.deduplication import row_ids
from estimators import KINDS
from estimators.export import FORMAT_VERSION
from tests.estimators.support import part, row_at, stream
from tests.faults.race import listed
from tests.protocols.bodies import time_series
from tests.protocols.support import remote_write
from tests.servers import Bayesd, RedisServer, wait_until
from tests.servers.service import environment
from tests.support import Remote, ok

SETTINGS = {"id_seconds": 3e9, "throwaway": True}
"""Ids must outlive the fixture's years in the repository."""
START = 1_600_000_000
_FLEET = [f"fleet.{number}" for number in range(130)]


def bayesd(*arguments):
    subprocess.run([sys.executable, "-m", "bayesd", *map(str, arguments)], env=environment(SETTINGS), check=True)


def contents(service):
    items = listed(service, at="newest")
    histories = {item["name"]: Remote(service, name=item["name"]).get("/history") for item in items}
    others = {sort: ok(service.http.get(f"/v1/{sort}")) for sort in ("templates", "rules", "alerts")}
    return {"estimators": items, "histories": histories, **others}


def count_once(service):
    """How many rows are accepted of three that are known by a key, an id and an offset."""
    remote = Remote(service, name="temp.a")
    replies = [
        remote.post(content='{"value": 1}', headers={"idempotency-key": "key"}),
        remote.post({"value": 2, "event_id": "event"}),
        remote.post({"value": 4}, source="log", offset=2**60),
    ]
    return sum(ok(reply)["accepted"] for reply in replies)


def count_staged(service):
    """How many rows are accepted of a batch whose ids take two parts."""
    ids = list(range(IDS_PER_PART + 1))
    return ok(Remote(service, name="staged").post({"values": ids, "event_id": ids}))["accepted"]


def scrape_fleet(service, second):
    rows = [{"name": name, "value": number * second, "time": START + second} for number, name in enumerate(_FLEET)]
    return ok(service.http.post("/v1/observations?dedupe=time", json=rows))


def send_total(service, second):
    """A counter that rises by 3 a second, both as a row and from Prometheus."""
    ok(Remote(service, name="totals").post({"value": 3 * second, "time": START + second}))
    remote_write(service, time_series("jobs_total", [(START + second, 3 * second)]))


def _feed(remote, columns):
    """The last rows go one by one, and so into a log. The late one among them starts that log again."""
    ok(remote.post(part(columns, slice(-8))))
    for row in (-8, -6, -5, -7, -4, -3, -2, -1):
        ok(remote.http.post("/v1/observations", json=[row_at(columns, row) | {"name": remote.name}]))


def _fill_with_kinds(service):
    for name, kind in KINDS.items():
        fading = {"half_life": {"seconds": 1000}} if "fade" in kind.capabilities else {}
        _feed(Remote(service, name, name, **kind.example.get("spec", {}), **fading, history=8), stream(name, 300))
    for name in ("gaussian", "quantiles"):
        _feed(Remote(service, name, f"window.{name}", window={"seconds": 100}, history=8), stream(name, 300))
    _feed(Remote(service, "gaussian", "clipped", valid={"max": 0, "clip": True}), stream("gaussian", 20))
    Remote(service, "mean", "vectors", history=4).feed([[1, 2], [3, 5], [4, 4], [0, 1]])
    Remote(service, "categorical", "paged", history=0).feed(f"w{index}" for index in range(600))
    Remote(service, "categorical", "long specification", params={"categories": [f"label {n}" for n in range(120)]})
    Remote(service, "poisson", "totals", cumulative=True, expire_after=1e10)
    for second in range(10, 60, 10):
        send_total(service, second)


def _fill_with_what_is_counted(service):
    template = {"match": "temp.*", "kind": "gaussian", "tags": {"site": "Küche"}, "valid": {"min": -50}}
    ok(service.http.put("/v1/templates/temp", json=template))
    assert count_once(service) == 3
    pooled, other = (Remote(service, "bernoulli", name).feed([1, 0]) for name in ("pooled", "merged in"))
    ok(service.http.post(f"{pooled.url}/merge", json=other.get("/state")))
    Remote(service, "mean", "staged", history=0)
    assert count_staged(service) == IDS_PER_PART + 1
    asyncio.run(_abandon_an_id(service, "staged", "abandoned"))
    ok(service.http.put("/v1/templates/fleet", json={"match": "fleet.*", "kind": "mean", "history": 0}))
    for second in range(30):
        scrape_fleet(service, second)
        if second == 22:
            ok(service.http.patch("/v1/estimators", params={"match": "fleet.*"}, json={"tags": {"site": "fleet"}}))


async def _abandon_an_id(service, name, event_id):
    """As a service does that is killed while it stages."""
    ids = row_ids(b64decode(Remote(service, name=name).get("/state")["service"]["incarnation"]), [event_id])
    async with opened(StoreSettings(store=service.store, **SETTINGS)) as other:
        [revision] = await other.store.revisions([name])
        staging = Operation(name, revision, attachments=Attachments(ids=ids, staging="token"))
        assert await other.store.exchange(other.store.lane(name), [staging]) == [None]


def fill(service, expected):
    """Also writes what the service then shows, to the file `expected`."""
    _fill_with_kinds(service)
    _fill_with_what_is_counted(service)
    ok(service.http.put("/v1/rules/high", json={"match": "pooled", "when": {"above": 0.01}}))
    wait_until(lambda: ok(service.http.get("/v1/alerts"))["items"], "the rule to fire")
    expected.write_bytes(gzip.compress(json.dumps(contents(service)).encode()))


def main(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    with Bayesd(**SETTINGS) as service:
        fill(service, folder / "expected.json.gz")
        bayesd("dump", folder / "dump.jsonl.gz", "--store", service.store)
        with closing(sqlite3.connect(service.folder / "store.db")) as database:
            database.execute("VACUUM INTO ?", [str(service.folder / "copy.db")])
        (folder / "store.db.gz").write_bytes(gzip.compress((service.folder / "copy.db").read_bytes()))
    with RedisServer() as redis, Bayesd(redis.url, **SETTINGS) as service:
        fill(service, folder / "expected-redis.json.gz")
        redis.client.save()
        shutil.copy(redis.folder / "dump.rdb", folder)


if __name__ == "__main__":
    main(Path(__file__).with_name(f"v{FORMAT_VERSION}"))
