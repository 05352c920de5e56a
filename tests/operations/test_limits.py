"""Each limit refuses with its number, changes nothing, and leaves the service as it was."""

import gzip
import json
import socket
from contextlib import closing
from http.client import HTTPConnection, HTTPResponse

import pytest

from tests.servers import Bayesd
from tests.support import CSV, Remote, fresh, ok, refused

BODY_LIMIT = 32 * 2**20
GZIP = {"content-encoding": "gzip"}
BODY_ROUTES = [
    ("POST", "/v1/estimators/{name}/observations"),
    ("POST", "/v1/observations"),
    ("PUT", "/v1/estimators/{name}"),
    ("POST", "/v1/estimators/{name}/predict"),
    ("PUT", "/v1/estimators/{name}/state"),
]


@pytest.fixture
def estimator(sqlite_service):
    estimator = Remote(sqlite_service, "gaussian").feed([1, 2, 4])
    yield estimator
    assert estimator.n == 3


@pytest.mark.parametrize(("method", "path"), BODY_ROUTES)
def test_a_body_declared_too_large_is_refused_before_it_is_sent(sqlite_service, estimator, method, path):
    with closing(HTTPConnection("127.0.0.1", sqlite_service.port, timeout=60)) as connection:
        headers = {"content-length": str(BODY_LIMIT + 1), "expect": "100-continue"}
        connection.request(method, path.format(name=estimator.name), headers=headers)
        reply = connection.getresponse()
        assert reply.status == 413
        assert f"{BODY_LIMIT:,} bytes" in json.load(reply)["detail"]


@pytest.mark.parametrize(("method", "path"), BODY_ROUTES)
def test_a_body_too_large_in_chunks_or_once_inflated(estimator, method, path):
    url = path.format(name=estimator.name)
    chunks = (b" " * 2**20 for _ in range(33))
    assert f"{BODY_LIMIT:,}" in refused(estimator.http.request(method, url, content=chunks), 413)
    small = gzip.compress(b" " * (BODY_LIMIT + 1), 1)
    assert f"{BODY_LIMIT:,}" in refused(estimator.http.request(method, url, content=small, headers=GZIP), 413)


def test_a_body_at_the_limit_is_taken_however_it_comes(sqlite_service):
    estimator, body = Remote(sqlite_service, "gaussian"), b'{"values": [1]}'.ljust(BODY_LIMIT)
    ok(estimator.post(content=body))
    ok(estimator.post(content=iter([body[:9], body[9:]])))
    assert ok(estimator.post(content=gzip.compress(body, 1), headers=GZIP))["n"] == 3


@pytest.mark.parametrize(("method", "path"), BODY_ROUTES)
@pytest.mark.parametrize("depth", [100, 100_000])
def test_nesting(estimator, method, path, depth):
    body = '{"value": ' + "[" * depth + "]" * depth + "}"
    reply = estimator.http.request(method, path.format(name=estimator.name), content=body)
    assert "64" in refused(reply, reply.status_code)
    assert reply.status_code in (413, 422)


def test_headers_without_end(sqlite_service):
    with socket.create_connection(("127.0.0.1", sqlite_service.port), timeout=60) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nx-long: ".ljust(2**20 + 1, b"a"))
        with closing(HTTPResponse(connection)) as reply:
            reply.begin()
            assert reply.status == 431
            assert "1,048,576 bytes" in json.load(reply)["detail"]


def test_a_request_that_is_not_http_gets_a_problem_too(estimator):
    assert "control character" in refused(estimator.post({"value": 1}, headers={"idempotency-key": "a\x01b"}), 400)


def test_rows_columns_names_and_ids(estimator):
    assert "2,000,000 rows" in refused(estimator.post({"values": [1] * 2_000_001}), 413)
    assert "2,000,000 rows" in refused(estimator.post(content="value\n" + "1\n" * 2_000_001, headers=CSV), 413)
    wide = ",".join(["value", *(f"c{column}" for column in range(5000))]) + "\n" + ",".join("1" * 5001)
    assert "5,000 columns" in refused(estimator.post(content=wide, headers=CSV), 413)
    ids = list(range(100_001))
    assert "100,000 event ids" in refused(estimator.post({"values": ids, "event_id": ids}), 413)
    named = {"values": ids, "event_id": ids, "name": [estimator.name] * len(ids)}
    assert "100,000 event ids" in refused(estimator.http.post("/v1/observations", json=named), 413)
    many = {"values": ids, "name": [f"n{number}" for number in ids]}
    assert "100,000" in refused(estimator.http.post("/v1/observations", json=many), 413)


def test_vector_length(sqlite_service):
    vector = Remote(sqlite_service, "mean")
    assert "256" in refused(vector.post({"value": [1] * 257}))
    assert ok(vector.post({"value": [1] * 256}))["n"] == 1


def test_labels(sqlite_service):
    labels = Remote(sqlite_service, "categorical")
    assert "1,000" in refused(labels.post({"value": "x" * 1001}))
    assert "1,000,000" in refused(labels.post({"value": {f"w{number}": 1 for number in range(1_000_001)}}))
    assert labels.n == 0


@pytest.mark.parametrize(
    ("question", "limit"),
    [
        ("sample?count=100001", "100,000"),
        ("sample?count=1" + "0" * 400, "100,000"),
        ("curve?points=10001", "10,000"),
        ("curve?points=1" + "0" * 400, "10,000"),
        ("predict?quantiles=" + "0.5," * 1000 + "0.5", "1000"),
    ],
    ids=lambda text: text[:20],
)
def test_work_per_question(estimator, question, limit):
    reply = estimator.http.get(f"{estimator.url}/{question}")
    assert limit in refused(reply, reply.status_code)
    assert reply.status_code in (413, 422)


def test_questions_per_request_and_arms(estimator):
    assert "10,000" in refused(estimator.http.post(f"{estimator.url}/predict", json=[{}] * 10_001), 413)
    refused(estimator.http.post(f"{estimator.url}/predict", json=[{"quantiles": [0.5] * 1000}] * 2100), 413)
    refused(estimator.http.post("/v1/choose", json={"names": [estimator.name], "count": 10**9}), 413)
    prefix = fresh()
    ok(estimator.http.put(f"/v1/templates/{prefix}", json={"match": f"{prefix}.*", "kind": "bernoulli"}))
    ok(estimator.http.post("/v1/observations", json=[{"name": f"{prefix}.{arm}", "value": 1} for arm in range(101)]))
    assert "100" in refused(estimator.http.get("/v1/compare", params={"match": f"{prefix}.*"}), 413)
    estimator.http.delete("/v1/estimators", params={"match": f"{prefix}.*"})


def test_the_number_of_estimators(store_url):
    with Bayesd(store_url, max_estimators=3) as service:
        ok(service.http.put("/v1/templates/all", json={"match": "*", "kind": "bernoulli"}))
        reply = ok(service.http.post("/v1/observations", json=[{"name": name, "value": 1} for name in "abcde"]))
        assert (reply["accepted"], len(reply["rejected"])) == (3, 2)
        assert "limit of 3 estimators" in reply["rejected"][0]["reason"]
        assert "limit of 3 estimators" in refused(service.http.put("/v1/estimators/f", json={"kind": "mean"}), 413)
        assert "limit of 3 estimators" in refused(Remote(service, name="f").post({"value": 1}), 413)
        assert Remote(service, name="a").feed([1]).n == 2
        service.http.delete("/v1/estimators/a")
        assert Remote(service, name="f").feed([1]).n == 1


def test_more_labels_than_an_estimator_holds_are_refused_before_any_is_counted(sqlite_service):
    estimator = Remote(sqlite_service, "categorical")
    assert "1,000,000 labels" in refused(estimator.post({"values": list(map(str, range(1_000_001)))}), 413)
    assert estimator.n == 0
