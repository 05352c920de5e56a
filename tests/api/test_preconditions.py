"""`If-Match` and `If-None-Match` on the routes that change things."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from bayesd import Client, PreconditionFailed
from tests.support import Remote, fresh, ok, refused


@pytest.mark.parametrize(
    ("method", "action", "body"),
    [
        ("PUT", "", {"kind": "mean", "tags": {"a": "b"}}),
        ("PATCH", "", {"tags": {"a": "b"}}),
        ("POST", "/reset", None),
        ("POST", "/merge", "state"),
        ("DELETE", "", None),
    ],
)
def test_a_change_needs_the_current_etag(service, method, action, body):
    estimator = Remote(service, "mean").feed([1])
    body = Remote(service, "mean").feed([5]).get("/state") if body == "state" else body

    def etag(query=""):
        return service.http.get(estimator.url + query).headers.get("etag")

    def change(*tags):
        return service.http.request(method, estimator.url + action, json=body, headers=[("if-match", t) for t in tags])

    old = etag()
    ok(estimator.post({"value": 2}))
    current = etag()
    for wrong in (old, '"other"', "", f"W/{current}", current.strip('"'), '"-"'):
        assert "If-Match" in refused(change(wrong), 412)
    assert etag() == current
    assert change(old, f'"a", {etag("?level=0.5")}').is_success
    assert etag() != current


def test_names_that_are_free_or_taken(sqlite_service):
    http, url, mean = sqlite_service.http, f"/v1/estimators/{fresh()}", {"kind": "mean"}
    state = Remote(sqlite_service, "mean").get("/state")
    assert "does not exist" in refused(http.put(url, json=mean, headers={"if-match": "*"}), 412)
    refused(http.put(f"{url}/state", json=state, headers={"if-match": "*"}), 412)
    refused(http.delete(url, headers={"if-match": "*"}), 404)
    assert http.put(url, json=mean, headers={"if-none-match": "*"}).status_code == 201
    assert "exists" in refused(http.put(url, json=mean, headers={"if-none-match": "*"}), 412)
    assert http.delete(url, headers={"if-match": "*"}).status_code == 204


def test_no_etag_stands_for_a_pattern(sqlite_service):
    estimator, http = Remote(sqlite_service, "mean"), sqlite_service.http
    guard = {"params": {"match": estimator.name}, "headers": {"if-match": http.get(estimator.url).headers["etag"]}}
    refused(http.patch("/v1/estimators", json={"history": 5}, **guard), 412)
    refused(http.delete("/v1/estimators", **guard), 412)
    assert estimator.n == 0


@pytest.mark.parametrize("template", [False, True])
def test_of_racing_changes_with_one_etag_just_one_wins(service, template):
    name = fresh()
    with Client(service.url) as client, ThreadPoolExecutor(8) as pool:

        def change(history, if_match=None):
            try:
                if template:
                    return client.create_template(name, name, "mean", history=history, if_match=if_match)
                return client.create(name, "mean", history=history, if_match=if_match)
            except PreconditionFailed:
                return None

        change(1)
        for start in range(10, 60, 10):
            etag = client.etag(name, template=template)
            (winner,) = filter(None, pool.map(change, range(start, start + 8), [etag] * 8))
            assert (client.template if template else client.get)(name)["history"] == winner["history"]
        delete = client.delete_template if template else client.delete
        with pytest.raises(PreconditionFailed):
            delete(name, if_match=etag)
        delete(name, if_match=client.etag(name, template=template))
