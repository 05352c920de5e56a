"""Writers of every sort, racing through several services.

Each row is a label that no other row has, so the posterior shows how often each one was counted: a loss and a double
count cannot cancel out.
"""

import json
import time
from collections import Counter
from contextlib import closing
from functools import partial
from http.client import HTTPConnection, HTTPException
from itertools import count

from tests.faults.load import Busy
from tests.servers import wait_until
from tests.servers.server import HOST
from tests.support import fresh, ok

KEYLESS = ("lone", "batch")
RETRIED = ("key", "event_id", "source")
SCRAPES = ("scrape", "scrape_time", "scrape_key", "scrape_event_id", "scrape_source")
"""One row for each of a fixed set of estimators. All but the first are retried."""
_FLEET_SIZES = dict.fromkeys(SCRAPES, 110)
"""Enough to share logs."""
_SCRAPES_IN_A_ROW = 6
"""Sent to one service, which appends the later ones without reading anything."""


def patiently(send):
    """The first reply that is not 503."""
    replies = []
    wait_until(lambda: replies.append(send()) or replies[-1].status_code != 503, "the service to recover")
    return replies[-1]


def _counts_in(summary):
    counts = summary["posterior"]["alpha"] if summary["n"] else {}
    assert sum(counts.values()) == summary["n"]
    return counts


def label_counts(service, name):
    return _counts_in(ok(patiently(lambda: service.http.get(f"/v1/estimators/{name}"))))


def listed(service, **query):
    """The summaries on all pages of a list."""
    summaries, cursor = [], {}
    while True:
        page = ok(patiently(partial(service.http.get, "/v1/estimators", params={"limit": 1000, **query, **cursor})))
        summaries += page["items"]
        if page["next_cursor"] is None:
            return summaries
        cursor = {"cursor": page["next_cursor"]}


def _stored_rows(service, names):
    """How often each row, a name with a label, was counted."""
    counts = {names[0]: label_counts(service, names[0])}
    if len(names) > 1:
        summaries = listed(service, match=names[0].removesuffix("000") + "*")
        assert [summary["name"] for summary in summaries] == list(names)
        counts |= {summary["name"]: _counts_in(summary) for summary in summaries[1:]}
    return {(name, label): times for name, labels in counts.items() for label, times in labels.items()}


class Writer:
    """Goes from service to service. One that `is_retried` resends until it gets 200, and at times after that."""

    def __init__(self, sort, number, names, services):
        self.sort, self.names, self.is_retried = sort, names, sort not in (*KEYLESS, "scrape")
        self.sent, self.acknowledged = set(), set()
        self.statuses = Counter()
        """0 stands for no reply."""
        self._number = self._turn = number
        self._requests = count()
        self._milliseconds = 0
        self.connections = [HTTPConnection(HOST, service.port, timeout=60) for service in services]

    def step(self):
        request = next(self._requests)
        names = self.names if self.sort in SCRAPES else self.names[:1] * (1 if self.sort == "lone" else 2)
        rows = [(name, f"{self._number}.{request}.{at}") for at, name in enumerate(names)]
        path, body = self._scrape(rows) if self.sort in SCRAPES else self._batch([label for _, label in rows])
        message = path, json.dumps(body).encode(), {"idempotency-key": rows[0][1]} if "key" in self.sort else {}
        self.sent.update(rows)
        self._turn += self.sort not in SCRAPES or request % _SCRAPES_IN_A_ROW == 0
        deadline = time.monotonic() + 60
        while (reply := self._send(*message)) is None:
            self._turn += self.is_retried
            if not self.is_retried:
                return
            assert time.monotonic() < deadline, "a retried request was never acknowledged"
        assert reply["accepted"] + reply["duplicates"] == len(rows), reply
        self.acknowledged.update(rows)
        if self.is_retried and request % 8 == 7:
            self._turn += 1
            self._send(*message)

    def _batch(self, labels):
        path, body = f"/v1/estimators/{self.names[0]}/observations", {"values": labels}
        if self.sort == "lone":
            body = {"value": labels[0]}
        elif self.sort == "event_id":
            body["event_id"] = labels
        elif self.sort == "source":
            path += f"?source=log{self._number}&offset={len(self.sent)}"
        return path, body

    def _scrape(self, rows):
        path, fields = "/v1/observations", {}
        if self.sort == "scrape_time":
            self._milliseconds = max(self._milliseconds + 1, time.time_ns() // 10**6)
            path, fields = f"{path}?dedupe=time", {"time": self._milliseconds / 1000}
        elif self.sort == "scrape_event_id":
            fields = {"event_id": rows[0][1]}
        elif self.sort == "scrape_source":
            path += f"?source=log{self._number}&offset={len(self.sent)}"
        return path, [{"name": name, "value": label, **fields} for name, label in rows]

    def _send(self, path, body, headers):
        connection = self.connections[self._turn % len(self.connections)]
        try:
            connection.request("POST", path, body, headers)
            with closing(connection.getresponse()) as reply:
                status, text = reply.status, reply.read()
        except TimeoutError:
            raise
        except (OSError, HTTPException):
            connection.close()
            status = 0
        self.statuses[status] += 1
        if status == 200:
            return json.loads(text)
        assert status == 0 or (status == 503 and reply.headers["retry-after"]), (status, text)
        time.sleep(0.02)
        return None


class Race(Busy):
    """Each sort of writer has estimators of its own, unless they are to share the one named.

    Two writers race for each. Beside a scraper, the second writes to the first of its estimators.
    """

    def __init__(self, services, sorts=KEYLESS + RETRIED + SCRAPES, *, name=None):
        super().__init__()
        self.services = services
        self._prefix = None if name else fresh()
        self._fleets = {
            sort: [name] if name else [f"{self._prefix}.{sort}.{at:03}" for at in range(_FLEET_SIZES.get(sort, 1))]
            for sort in sorts
        }
        self.names = {sort: names[0] for sort, names in self._fleets.items()}
        self.writers = []
        for sort, names in self._fleets.items():
            for each in (sort, "lone" if sort in SCRAPES else sort):
                self.writers.append(Writer(each, len(self.writers), names, services))
                self._repeat(self.writers[-1].step)

    def __enter__(self):
        if self._prefix:
            self._create()
        return super().__enter__()

    def _create(self):
        """With a missing value, which creates an estimator from its template and counts nothing."""
        http, template = self.services[0].http, f"/v1/templates/{self._prefix}"
        ok(http.put(template, json={"match": f"{self._prefix}.*", "kind": "categorical"}))
        rows = [{"name": name, "value": None} for names in self._fleets.values() for name in names]
        ok(patiently(lambda: http.post("/v1/observations", json=rows)))
        # Without it, an estimator that a fault has lost is not quietly made again.
        patiently(lambda: http.delete(template)).raise_for_status()

    def __exit__(self, *_):
        try:
            super().__exit__()
        finally:
            for writer in self.writers:
                for connection in writer.connections:
                    connection.close()

    def advance(self, requests=10):
        """Until every writer has had this many more acknowledged. A scraper, which is far slower, needs 12 at most."""
        self._wait_for_each(200, requests)

    def stall(self):
        """Until every writer has had a 503."""
        self._wait_for_each(503, 1)

    def _wait_for_each(self, status, requests):
        scrapes = min(requests, 2 * _SCRAPES_IN_A_ROW)
        goals = [
            (each, each.statuses[status] + (scrapes if each.sort in SCRAPES else requests)) for each in self.writers
        ]
        self.wait_until(
            lambda: all(writer.statuses[status] >= goal for writer, goal in goals), f"every writer to get {status}"
        )

    @property
    def statuses(self):
        return sum((writer.statuses for writer in self.writers), Counter())

    def rows(self, which):
        """`which` is "sent" or "acknowledged"."""
        return set().union(*(getattr(writer, which) for writer in self.writers))

    def _audit(self, others=frozenset()):
        """Rows by fate, on which all services agree. `others` are labels that the test itself sent."""
        stored = {}
        for names in set(map(tuple, self._fleets.values())):
            rows, *again = [_stored_rows(service, names) for service in dict.fromkeys(self.services)]
            assert all(counts == rows for counts in again), "the services disagree"
            stored |= rows
        sent, acknowledged = self.rows("sent"), self.rows("acknowledged")
        others = {(name, label) for name in set(self.names.values()) for label in others}
        fates = Counter(
            sent=len(sent),
            acknowledged=len(acknowledged),
            stored=len(stored.keys() - others),
            lost=len((acknowledged | others) - stored.keys()),
            doubled=sum(times != 1 for times in stored.values()),
            invented=len(stored.keys() - sent - others),
        )
        print(dict(fates), "replies:", dict(self.statuses))
        return fates

    def verify(self, *, every_reply_200=False, others=frozenset()):
        """Acknowledged ⊆ stored ⊆ sent, each once. For writers that retry, the three are the same."""
        fates = self._audit(others)
        assert (fates["lost"], fates["doubled"], fates["invented"]) == (0, 0, 0), str(dict(fates))
        assert all(writer.sent == writer.acknowledged for writer in self.writers if writer.is_retried)
        assert fates["acknowledged"]
        if every_reply_200:
            assert set(self.statuses) == {200}
            assert fates["stored"] == fates["acknowledged"]
        return fates
