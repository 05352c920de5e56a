"""Small bodies and repeated polls skip ASGI, and must still behave as HTTP on every sort of connection."""

import json
import socket
import sys
import time
from contextlib import suppress
from http.client import parse_headers
from random import Random

import pytest

from app.http.express import Ticket
from app.http.protocol import heads
from tests.servers import Bayesd
from tests.servers.server import wait_until
from tests.support import Remote, fresh, ok, refused


class Wire:
    def __init__(self, service):
        self.socket = socket.create_connection(("127.0.0.1", service.port), timeout=60)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.send, self.reader = self.socket.sendall, self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.reader.close()
        self.socket.close()

    def reply(self):
        status, headers = int(self.reader.readline().split()[1]), parse_headers(self.reader)
        return status, headers, json.loads(self.reader.read(int(headers.get("content-length", 0))) or "null")

    def is_closed(self):
        return self.reader.read() == b""


def post(estimator, body='{"value": 1}', header="accept: */*", version="1.1"):
    start = f"POST {estimator.url}/observations HTTP/{version}\r\nhost: localhost\r\n{header}\r\n"
    return f"{start}content-length: {len(body)}\r\n\r\n{body}".encode()


def get(estimator, header="accept: */*"):
    return f"GET {estimator.url} HTTP/1.1\r\nhost: localhost\r\n{header}\r\n\r\n".encode()


@pytest.fixture
def estimator(sqlite_service):
    return Remote(sqlite_service, "gaussian", valid={"min": 0})


@pytest.fixture
def wire(sqlite_service):
    with Wire(sqlite_service) as wire:
        yield wire


@pytest.mark.parametrize("cell", ["1", "-1", "null", '"NA"', '"high"', "true", "[1]", "1e200", "{", str(2**60)])
def test_a_small_body_is_answered_as_a_large_one_is(sqlite_service, cell):
    def outcome(padding):
        estimator = Remote(sqlite_service, "gaussian", valid={"min": 0})
        reply = estimator.post(content=f'{{"value": {cell}}}{padding}')
        return reply.status_code, sorted(reply.headers), reply.json() if cell != "{" else None, estimator.n

    assert outcome("") == outcome(" " * 100) == outcome(" " * 100_000)


def test_pipelined_requests_are_answered_in_order(estimator, wire):
    requests = [post(estimator), post(estimator, '{"value": "high"}'), get(estimator), post(estimator), get(estimator)]
    for done in (0, 2, 4):
        wire.send(b"".join(requests))
        replies = [wire.reply() for _ in requests]
        assert [status for status, _, _ in replies] == [200, 422, 200, 200, 200]
        assert [body.get("n", done) - done for _, _, body in replies] == [1, 0, 1, 2, 2]
        wire.send(get(estimator) + get(estimator))
        assert [wire.reply()[2]["n"] for _ in range(2)] == [done + 2] * 2


@pytest.mark.parametrize("size", [1, 7, 50, 131])
def test_requests_may_arrive_in_any_pieces(estimator, wire, size):
    stream = post(estimator) * 3
    for start in range(0, len(stream), size):
        wire.send(stream[start : start + size])
        time.sleep(0.001)
    assert [wire.reply()[2]["n"] for _ in range(3)] == [1, 2, 3]


@pytest.mark.parametrize("how", [{"header": "connection: close"}, {"version": "1.0"}])
def test_a_connection_closes_when_asked(estimator, wire, how):
    wire.send(post(estimator, **how))
    _, headers, body = wire.reply()
    assert (headers["connection"], body["n"]) == ("close", 1)
    assert wire.is_closed()


def test_a_sender_may_wait_for_100_continue(estimator, wire):
    head, body = post(estimator, header="expect: 100-continue").split(b"{")
    wire.send(head)
    assert wire.reply()[0] == 100
    wire.send(b"{" + body)
    assert wire.reply()[2]["n"] == 1


@pytest.mark.parametrize("padding", ["", " " * 40_000], ids=["small", "large"])
def test_an_offer_of_http2_is_declined_and_the_body_counts(estimator, wire, padding):
    offer = "connection: Upgrade, HTTP2-Settings\r\nupgrade: h2c\r\nhttp2-settings: AAMAAABk"
    request = post(estimator, '{"value": 1}' + padding, offer)
    wire.send(request * 2 + request[:-5])
    assert [wire.reply()[2]["n"] for _ in range(2)] == [1, 2]
    wire.send(request[-5:])
    assert wire.reply()[2]["n"] == 3


@pytest.mark.parametrize("padding", ["", " " * 40_000], ids=["small", "large"])
def test_a_request_that_counts_is_not_refused_for_what_follows_it(estimator, wire, padding):
    wire.send(post(estimator, '{"value": 1}' + padding) + b"}x")
    status, _, body = wire.reply()
    assert (status, body["n"]) == (200, 1)


def test_a_repeated_head_gets_the_answer_of_its_own_body(sqlite_service, estimator, wire):
    other, random, sums = Remote(sqlite_service, "gaussian"), Random(0), {}
    for _ in range(300):
        target, cell = random.choice([estimator, other]), random.choice(["1", "2", "3", "4", "10", "x", '""'])
        request = post(target, f'{{"value": {cell}}}')
        cut = random.choice([0, 0, 0, 5, -3])
        for piece in filter(None, (request[:cut], request[cut:])):
            wire.send(piece)
            time.sleep(0.002 * bool(cut))
        status, _, body = wire.reply()
        values = sums.setdefault(target, [])
        values += [int(cell)] if cell.isdigit() else []
        assert (status, body.get("n")) == ((422, None) if cell == "x" else (200, len(values)))
        if random.random() < 0.2:
            wire.send(get(target))
            assert wire.reply()[2]["n"] == len(values)
    for target, values in sums.items():
        assert target["mean"] == pytest.approx(sum(values) / len(values))


def test_a_body_that_looks_like_a_repeated_request_is_only_a_body(estimator, wire):
    for n in (1, 2, 3):
        wire.send(post(estimator))
        assert wire.reply()[2]["n"] == n
    outer = post(estimator, post(estimator).decode())
    wire.send(outer.removesuffix(post(estimator)))
    time.sleep(0.05)
    wire.send(post(estimator))
    assert (wire.reply()[0], estimator.n) == (422, 3)


def test_a_length_may_start_with_zeros(estimator, wire):
    wire.send(post(estimator).replace(b"length: ", b"length: " + b"0" * 5000))
    assert wire.reply()[2]["n"] == 1


@pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")
def test_memory_is_bounded_however_connections_behave():
    with Bayesd() as service:
        estimator = Remote(service, "gaussian").feed([1])
        before = service.megabytes
        for number in range(1500):
            with Wire(service) as wire:
                wire.send(f"GET /{number}{'x' * 60_000} HTTP/1.1\r\nhost: localhost\r\n\r\n".encode())
                assert wire.reply()[0] == 404
                wire.send(post(estimator, '{"value": 1}' + " " * 30_000))
                assert wire.reply()[0] == 200
        with Wire(service) as wire, suppress(TimeoutError):
            wire.socket.settimeout(3)
            wire.send(get(estimator) * 200_000)
        assert service.megabytes < before + 40


def test_a_repeated_poll_has_the_same_headers_and_sees_every_write(estimator):
    first, again = (estimator.http.get(estimator.url) for _ in range(2))
    assert (again.content, again.headers["etag"]) == (first.content, first.headers["etag"])
    assert sorted(again.headers) == sorted(first.headers)
    known = {"if-none-match": first.headers["etag"]}
    assert estimator.http.get(estimator.url, headers=known).status_code == 304
    ok(estimator.post({"value": 1}))
    assert ok(estimator.http.get(estimator.url, headers=known))["n"] == 1
    estimator.http.delete(estimator.url)
    refused(estimator.http.get(estimator.url), 404)


def test_a_sender_that_does_not_wait_still_creates_its_estimator(sqlite_service):
    estimator = Remote(sqlite_service, name=fresh())
    ok(estimator.http.put(f"/v1/templates/{estimator.name}", json={"match": estimator.name, "kind": "mean"}))
    with Wire(sqlite_service) as wire:
        wire.send(post(estimator))
    wait_until(lambda: estimator.http.get(estimator.url).is_success, "the value to count")
    assert estimator.n == 1


def test_they_are_counted_in_the_metrics():
    with Bayesd() as service:
        estimator = Remote(service, "gaussian")
        before = service.counter("bayesd_requests_total")
        for value in (1, None, 3):
            ok(estimator.post({"value": value}))
        assert [estimator.n, estimator.n] == [2, 2]
        assert service.counter("bayesd_requests_total") == before + 6
        assert service.counter("bayesd_rows_total") == 3


class Impatient(Bayesd):
    def _command(self):
        tuning = "import app.server; app.server.UVICORN_TUNING['timeout_keep_alive'] = 1"
        return [sys.executable, "-c", f"{tuning}; from bayesd.cli import main; main()", "serve"]


def test_idle_connections_are_closed_and_streams_are_not():
    with Impatient() as service:
        estimator = Remote(service, "gaussian")
        with service.http.stream("GET", "/v1/events", params={"match": estimator.name}) as events:
            with Wire(service) as silent, Wire(service) as answered, Wire(service) as stalled:
                answered.send(post(estimator))
                stalled.send(post(estimator)[:-1])
                assert answered.reply()[2]["n"] == 1
                assert [wire.is_closed() for wire in (silent, answered, stalled)] == [True] * 3
            with Wire(service) as busy:
                for n in range(2, 32):
                    busy.send(post(estimator))
                    assert busy.reply()[2]["n"] == n
                    time.sleep(0.1)
            assert any('"n":31' in line for line in events.iter_lines())


def test_heads_that_differ_only_in_name_and_key_are_each_served_as_sent(service):
    remotes = [Remote(service, "bernoulli") for _ in range(5)]

    def post(remote, key, value=1):
        return remote.post({"value": value}, headers={"Idempotency-Key": key, "traceparent": f"00-{fresh()}-01"})

    for round_ in range(3):
        assert [ok(post(remote, f"key{round_}"))["n"] for remote in remotes] == [round_ + 1] * 5
    assert ok(post(remotes[1], "key1"))["duplicates"] == 1
    assert "another body" in refused(post(remotes[2], "key1", 0))
    assert "7 is not" in refused(post(remotes[3], "key9", 7))
    assert ok(service.http.get("/v1/rejects"))[0]["name"] == remotes[3].name
    absent = Remote(service)
    assert absent.name in refused(post(absent, "key9"), 404)


def test_heads_that_never_repeat_push_no_others_out():
    ticket = Ticket(None, None, "a", {}, {"headers": []}, False)
    for head in (b"steady", b"steady", *(b"fresh %d" % number for number in range(20_000))):
        heads.remember(head, (ticket, 0, 0))
    assert heads.recall(b"steady", 0) and not heads.recall(b"steady", 1) and not heads.recall(b"fresh 19999", 0)
