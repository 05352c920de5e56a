"""No small request costs much memory or time, and none that only reads holds up a write."""

import gzip
import json
import re
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.servers import Bayesd, wait_until
from tests.support import CSV, Remote, fresh, ok, refused

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="memory and time are read from /proc")
BODY_MB = 2


@pytest.fixture(scope="module")
def service():
    with Bayesd(max_body_mb=BODY_MB, store_timeout=30) as service:
        yield service
        assert "Traceback" not in service.log, service.log


def proc(service, file):
    return Path(f"/proc/{service.process.pid}/{file}")


def peak_megabytes(service, action):
    """How far the service's memory rises during `action`."""
    proc(service, "clear_refs").write_text("5")
    before = service.megabytes
    action()
    return int(re.findall(r"VmHWM:\s+(\d+)", proc(service, "status").read_text())[0]) / 1024 - before


def cpu_seconds(service):
    return sum(map(int, proc(service, "stat").read_text().split()[13:15])) / 100


def is_idle(service):
    before = cpu_seconds(service)
    time.sleep(0.3)
    return cpu_seconds(service) - before < 0.05


def ask(service, request, body=b""):
    """A connection on which the request has been sent, and nothing read."""
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.settimeout(60)
    connection.connect(("127.0.0.1", service.port))
    connection.sendall(f"{request} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {len(body)}\r\n\r\n".encode() + body)
    return connection


def bombs(schema, schemas, size):
    """Bodies with a long run of faults at the top, and in each field that the route's schema names."""
    count = size // 12
    runs = [b"[%b0]" % (b"0," * (size // 2 - 100)), b"[%b0]" % (b'{"a":[]},' * count)]
    runs += [b'{%b"":0}' % b"".join(b'"%x":"",' % number for number in range(count))]
    runs += [b"[%b0]" % (b"[]," * 30_000)]
    shapes = [schemas.get(each.get("$ref", "").rpartition("/")[2], each) for each in schema.get("anyOf", [schema])]
    fields = {field for shape in shapes for field in shape.get("properties", ())}
    yield from runs
    for run in runs:
        yield from (b'{"%b":%b}' % (field.encode(), run) for field in sorted(fields)[:: 1 if run is runs[-1] else 3])
        if "params" in fields:
            yield b'{"kind":"categorical","params":{"categories":%b}}' % run
            yield b'{"kind":"categorical","prior":{"alpha":%b}}' % run
            yield b'{"kind":"histogram","params":{"edges":%b}}' % run


def test_no_body_takes_much_more_memory_than_it_holds(service):
    name = Remote(service, "gaussian").name
    document = ok(service.http.get("/openapi.json"))
    tried = 0
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            if (content := operation.get("requestBody", {}).get("content")) is None:
                continue
            schema = content.get("application/json", {}).get("schema", {})
            url = re.sub(r"\{\w+\}", name, path) + ("?match=nothing" if path == "/v1/estimators" else "")
            for body in bombs(schema, document["components"]["schemas"], BODY_MB * 2**19):

                def send(method=method, url=url, body=body):
                    headers = {"content-encoding": "gzip"}
                    reply = service.http.request(method, url, content=gzip.compress(body, 1), headers=headers)
                    assert reply.status_code < 500

                assert peak_megabytes(service, send) < 100, (method, path, body[:40])
                tried += 1
    assert tried > 100


def test_the_limits_on_lists_are_named(service):
    assert "100,000 values" in refused(service.http.post("/v1/choose", json={"names": [0] * 100_000}), 413)
    assert "names.0" in refused(service.http.post("/v1/choose", json={"names": [0] * 90_000}))
    unknown = refused(service.http.put("/v1/estimators/a", json=dict.fromkeys(map(str, range(999))) | {"kind": "mean"}))
    assert "unknown key" in unknown and "required" not in unknown
    assert "64" in refused(service.http.get("/v1/table", params={"tag": ["a:b"] * 65}))
    assert "10,000" in refused(service.http.get("/v1/events?names=" + "a," * 10_000 + "a"), 413)
    with socket.create_connection(("127.0.0.1", service.port), timeout=60) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\n" + b"a:\r\n" * 2000)
        assert connection.recv(12) == b"HTTP/1.1 431"


def slow_questions(count):
    return [{"trials": 1e9 + each, "quantiles": [step / 1001 for step in range(1, 1001)]} for each in range(count)]


def test_too_much_work_is_refused_before_any_is_done(service):
    estimator, before = Remote(service, "bernoulli"), cpu_seconds(service)
    assert "too long" in refused(service.http.post(f"{estimator.url}/predict", json=slow_questions(24)), 413)
    assert cpu_seconds(service) - before < 1


def test_questions_hold_up_no_upload_and_end_when_their_senders_hang_up(service):
    estimator, body = Remote(service, "bernoulli"), json.dumps(slow_questions(6)).encode()
    with ExitStack() as senders:
        asking = [senders.enter_context(ask(service, f"POST {estimator.url}/predict", body)) for _ in range(8)]
        wait_until(lambda: not is_idle(service), "the questions to start")
        # These would fill the room for large bodies, if writes shared it.
        for _ in range(4):
            senders.enter_context(ask(service, f"POST {estimator.url}/predict", body.ljust(BODY_MB * 2**19)))
        table = "value\n" + "1\n" * 900_000
        assert ok(Remote(service, "bernoulli").post(content=table, headers=CSV))["n"] == 900_000
        for connection in asking:
            connection.setblocking(False)
            with pytest.raises(BlockingIOError):
                connection.recv(1)
    before = cpu_seconds(service)
    wait_until(lambda: is_idle(service), "the questions to end")
    assert cpu_seconds(service) - before < 1


def test_streams_that_open_together_keep_to_their_limit_and_let_writes_through(service):
    prefix, other = fresh(), Remote(service, "mean")
    ok(service.http.put(f"/v1/templates/{prefix}", json={"match": f"{prefix}.*", "kind": "gaussian"}))
    ok(service.http.post("/v1/observations", json=[{"name": f"{prefix}.{k}", "value": k} for k in range(1000)]))
    with ExitStack() as readers:
        streams = [readers.enter_context(ask(service, f"GET /v1/events?match={prefix}.*")) for _ in range(230)]
        waits = []
        for _ in range(20):
            before = cpu_seconds(service)
            ok(other.post({"value": 1}))
            waits.append(cpu_seconds(service) - before)
        statuses = [stream.recv(12)[-3:] for stream in streams]
    assert (statuses.count(b"200"), statuses.count(b"503")) == (200, 30)
    assert max(waits) < 0.5
    wait_until(lambda: is_idle(service), "the streams to end")
    with ask(service, f"GET /v1/events?match={prefix}.1") as stream:
        assert stream.recv(12) == b"HTTP/1.1 200"


def test_many_tables_at_once_take_the_memory_of_a_few(service):
    prefix = fresh()
    ok(service.http.put(f"/v1/templates/{prefix}", json={"match": f"{prefix}.*", "kind": "gaussian"}))
    ok(service.http.post("/v1/observations", json=[{"name": f"{prefix}.{k}", "value": k} for k in range(2000)]))

    def read(count):
        with ThreadPoolExecutor(count) as pool:
            assert all(each.is_success for each in pool.map(service.http.get, [f"/v1/table?match={prefix}.*"] * count))

    read(1)
    assert peak_megabytes(service, lambda: read(60)) < 50


@pytest.fixture(scope="module")
def huge(service):
    """Its summary has 14 MB."""
    return Remote(service, "categorical", history=0).feed(f"{number:0900}" for number in range(2000))


def test_a_list_abridges_a_huge_summary_and_says_so(service, huge):
    small = Remote(service, "categorical", f"{huge.name}.b").feed(["a"])
    for _ in range(2):
        reply = service.http.get("/v1/estimators", params={"match": f"{huge.name}*"})
        (abridged, other), whole = ok(reply)["items"], huge.get()
        assert len(reply.content) < 10_000 and other == small.get()
        assert abridged["left_out"] == ["estimates.probabilities", "estimates.probabilities_ml", "posterior"]
        assert abridged["estimates"] == {"unseen": whole["estimates"]["unseen"]}
        assert (abridged["n"], abridged["last"]) == (whole["n"], whole["last"])
        huge.feed(["more"])
    for query, is_whole in (({"match": huge.name}, False), ({"names": huge.name}, True)):
        with service.http.stream("GET", "/v1/events", params=query) as stream:
            event = next(line for line in stream.iter_lines() if line.startswith("data:"))
        assert ("left_out" not in json.loads(event[5:])) == is_whole


def test_a_page_of_large_summaries_ends_early_and_the_next_goes_on(service):
    prefix = fresh()
    names = [f"{prefix}.{number:02}" for number in range(60)]
    for name in names:
        Remote(service, "categorical", name, history=0).feed(f"{number:0900}" for number in range(25))
    first = ok(service.http.get("/v1/estimators", params={"match": f"{prefix}.*"}))
    second = ok(service.http.get("/v1/estimators", params={"match": f"{prefix}.*", "cursor": first["next_cursor"]}))
    assert [item["name"] for item in first["items"] + second["items"]] == names
    assert len(first["items"]) < 60 and second["next_cursor"] is None


def test_readers_that_do_not_read_hold_little_and_are_cut_off(service, huge):
    def sockets():
        return len(list(proc(service, "fd").iterdir()))

    huge.get()
    before = sockets()
    with ExitStack() as readers:

        def stall(request, count):
            for _ in range(count):
                assert readers.enter_context(ask(service, request)).recv(12) == b"HTTP/1.1 200"
            wait_until(lambda: is_idle(service), "the replies to be written")

        assert peak_megabytes(service, lambda: stall(f"GET {huge.url}", 30)) < 50
        wait_until(lambda: sockets() <= before + 9, "all but 64 MB of them to be cut off")
        assert peak_megabytes(service, lambda: stall(f"GET /v1/events?names={huge.name}", 30)) < 50
        assert huge.get()["n"] >= 2000
