"""Scrapes of a fixed set of estimators through two services, among every other change to some of them."""

from random import Random

import pytest

from tests.api.test_scrapes import WAYS, repeatably
from tests.faults.race import listed
from tests.support import Remote, fresh, ok

START = 1_700_000_000


class Fleet:
    """Estimators in two services, and beside them the values and tags that each must hold."""

    def __init__(self, services, size, seed, way):
        self._way = way
        self._services, self._random, self._prefix = services, Random(seed), fresh()
        self._service, self._second = services[0], START
        self.names = [f"{self._prefix}.{number:03}" for number in range(size)]
        self.values = {name: [] for name in self.names}
        self.tagged = set()
        ok(self._service.http.put(f"/v1/templates/{self._prefix}", json={"match": f"{self._prefix}.*", "kind": "mean"}))

    def _any_service(self):
        return self._random.choice(self._services)

    def _member(self):
        return Remote(self._any_service(), name=self._random.choice(self.names))

    def _send(self, service, names):
        self._second += 1
        rows = [{"name": name, "value": self._random.randrange(1000), "time": self._second} for name in names]
        reply = repeatably(service, rows, self._way, self._second)
        assert reply["accepted"] == len(rows), reply
        for row in rows:
            self.values[row["name"]].append(row["value"])
        return rows

    def scrape(self):
        return self._send(self._service, self.names)

    def scrape_twice(self):
        rows = self.scrape()
        reply = repeatably(self._any_service(), rows, self._way, self._second)
        assert (reply["accepted"], reply["duplicates"]) == (0, len(rows))

    def scrape_some(self):
        first = self._random.randrange(len(self.names) // 2)
        self._send(self._any_service(), self.names[first :: self._random.choice([1, 1, 2])])

    def change_service(self):
        self._service = self._any_service()

    def write_one(self):
        member, self._second = self._member(), self._second + 1
        self.values[member.name].append(7)
        assert ok(member.post({"value": 7, "time": self._second}))["n"] == len(self.values[member.name])

    def delete(self):
        member = self._member()
        member.http.delete(member.url).raise_for_status()
        self.values[member.name] = []
        self.tagged.discard(member.name)

    def reset(self):
        member = self._member()
        ok(member.http.post(f"{member.url}/reset"))
        self.values[member.name] = []

    def tag(self):
        member = self._member()
        self.tagged ^= {member.name}
        ok(member.http.patch(member.url, json={"tags": {"set": self._prefix} if member.name in self.tagged else {}}))

    def copy(self):
        source, target = self._member(), self._member()
        state = source.get("/state")
        target.http.delete(target.url).raise_for_status()
        ok(target.http.put(f"{target.url}/state", json=state))
        self.values[target.name] = list(self.values[source.name])
        self.tagged = self.tagged | {target.name} if source.name in self.tagged else self.tagged - {target.name}

    def merge(self):
        member, other = self._member(), Remote(self._service, "mean").feed([3, 4], time=[START, START])
        ok(member.http.post(f"{member.url}/merge", json=other.get("/state")))
        self.values[member.name] += [3, 4]

    def read_one(self):
        member = self._member()
        self._check(member.name, member.get())

    def read_all(self):
        service = self._any_service()
        for name, summary in zip(self.names, listed(service, match=f"{self._prefix}.*"), strict=True):
            self._check(name, summary)
        assert {summary["name"] for summary in listed(service, tag=f"set:{self._prefix}")} == self.tagged

    def _check(self, name, summary):
        values = self.values[name]
        assert summary["n"] == len(values), name
        assert summary["estimates"]["mean"]["value"] == pytest.approx(sum(values) / len(values)), name


@pytest.mark.parametrize("way", WAYS)
def test_every_service_sees_each_scrape_and_change_once(pair, way):
    """Long enough for every log to fill."""
    fleet, random = Fleet(pair, 200, seed=1, way=way), Random(2)
    changes = [
        *(fleet.scrape_twice, fleet.scrape_some, fleet.change_service, fleet.write_one, fleet.delete),
        *(fleet.reset, fleet.tag, fleet.copy, fleet.merge),
    ]
    for turn, change in enumerate(random.sample(changes * 4, 4 * len(changes))):
        for _ in range(random.choice([1, 4, 6])):
            fleet.scrape()
        fleet.read_one()
        change()
        if turn % 6 == 5:
            fleet.scrape()
            fleet.read_all()
