"""A token's rights and pattern, on every route that the OpenAPI document names, and what the log says of them."""

import itertools
import json
import re
import subprocess
import sys
import time
from base64 import b64encode, urlsafe_b64decode
from fnmatch import fnmatchcase

import httpx
import pytest

from app.names import Pattern
from tests.protocols import bodies as agents
from tests.servers import Bayesd, RedisServer, wait_until
from tests.servers.service import environment
from tests.support import Remote, ok, refused

ADMIN = "admin-s3cr3t"
EVERYTHING = ["read", "observe", "manage"]
TOKENS = {
    "prefix": (EVERYTHING, "ours.*"),
    # No prefix narrows the store's list of names for this one.
    "suffix": (EVERYTHING, "*.mine"),
    **{right: ([right], "*") for right in EVERYTHING},
    "gateway": (["observe"], "ours.*"),
}
OURS, THEIRS = ["ours.a.mine", "ours.b.mine"], ["other.a.private", "other.b.private"]
THEIR_SERIES, THEIR_TRIALS = "other.series.private", 7_654_321
WITHOUT_DATA = ("/healthz", "/readyz", "/ping", "/health")
OBSERVING = re.compile(r".*/observations|/v1/rejects|/v1/metrics|/query|.*/write(_lp)?")
QUESTIONS_BY_POST = re.compile(r"/v1/choose|.*/predict")


def bearer(name):
    return {"authorization": f"Bearer {name}-s3cr3t"}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    file = tmp_path_factory.mktemp("tokens") / "bayesd.toml"
    sections = [
        f'[tokens.{name}]\ntoken = "{name}-s3cr3t"\nmay = {json.dumps(may)}\nmatch = "{match}"\n'
        for name, (may, match) in TOKENS.items()
    ]
    file.write_text("".join(sections))
    with Bayesd(config=file, token=ADMIN) as service:
        for name in THEIRS:
            theirs = Remote(service, "bernoulli", name, tags={"site": "a", "owner": "confidential"})
            ok(theirs.post({"value": 1, "trials": THEIR_TRIALS}))
            refused(theirs.post({"value": "confidential"}))
        template = {"match": "other.*.private", "kind": "bernoulli", "tags": {"owner": "confidential"}}
        ok(service.http.put(f"/v1/templates/{THEIRS[0]}", json=template))
        Remote(service, "time_series", THEIR_SERIES).feed([THEIR_TRIALS] * 9, time=list(range(9)))
        ok(service.http.put(f"/v1/rules/{THEIRS[0]}", json={"match": "other.?.private", "when": {"below": 0.5}}))
        ok(service.http.post("/v1/silences", json={"match": "other.*.private", "seconds": 3600}))
        service.http.post("/write", content="other.a private=2")
        wait_until(lambda: ok(service.http.get("/v1/alerts"))["firing"] == 2, "their alerts")
        yield service
        assert "Traceback" not in service.log and "s3cr3t" not in service.log, service.log


def operations(service):
    document = ok(service.http.get("/openapi.json"))
    return [(method.upper(), path, each) for path, item in document["paths"].items() for method, each in item.items()]


def retargeted(body, name):
    """The example's body, with `name` wherever it names or matches estimators."""
    if isinstance(body, list):
        return [retargeted(each, name) for each in body]
    if not isinstance(body, dict):
        return body
    return {key: name if key in ("name", "match") else retargeted(part, name) for key, part in body.items()}


def from_agents(path, name):
    """Bodies in the protocols that a route takes, with a sample for that estimator."""
    if path == "/api/v1/write":
        return [
            {"content": agents.snappy(agents.time_series(name, [(time.time(), 1)])), "headers": agents.REMOTE_WRITE}
        ]
    if path == "/v1/metrics":
        sorts = ("gauge", "sum")
        return [{"json": agents.otlp(agents.metric(name, sort, [agents.point(1, 0, asDouble=1)]))} for sort in sorts]
    return [{"content": "{} {}=1".format(*name.rsplit(".", 1))}] if "write" in path else []


def attempts(path, operation):
    """Requests that try each way in which this operation can name estimators, as its description gives them."""
    parameters = {each["name"]: each for each in operation.get("parameters", ()) if each["in"] == "query"}
    needed = {name: each["schema"].get("examples", [1])[0] for name, each in parameters.items() if each.get("required")}
    ways = [{}, {"match": "*"}, {"match": "other.*"}, {"match": "*", "tag": "site:a"}, {"tag": "site:a"}]
    ways += [{"names": ",".join(names)} for names in (THEIRS, OURS + THEIRS)]
    ways += [{"match": "*", "by": "owner"}, {"match": "*", "baseline": THEIRS[0]}, {"name": THEIRS[0]}]
    ways += [{"dry_run": "true"}, {"rule": THEIRS[0]}, {"incident": "true"}, {"above": 1}]
    queries = [needed | way for way in ways if way.keys() <= parameters.keys()]
    bodies = [{}, *(body for aim in (THEIRS[0], "other.new.private", "other.new") for body in from_agents(path, aim))]
    for media, content in operation.get("requestBody", {}).get("content", {}).items():
        examples = [each["value"] for each in content.get("examples", {}).values()][:1]
        if media == "application/json":
            aims = (THEIRS[0], "other.new.private", "other.*", "*")
            bodies += [{"json": retargeted(example, aim)} for example in examples for aim in aims]
            bodies += [{"json": {"names": THEIRS}}]
        elif isinstance(text := content.get("example"), str):
            bodies.append({"content": text.replace("signup", THEIRS[0]), "headers": {"content-type": media}})
    aims = THEIR_SERIES if "time series" in operation.get("tags", ()) else THEIRS[0], "other.new.private", OURS[0]
    urls = {re.sub(r"\{\w+\}", name, path) for name in aims}
    return [
        {"url": url, "params": query, **body} for url, query, body in itertools.product(sorted(urls), queries, bodies)
    ]


def answer(service, method, request, token):
    """The status and the text, or of a stream the events that come at once."""
    headers, text = request.get("headers", {}) | bearer(token), ""
    with service.http.stream(method, **request | {"headers": headers}) as reply:
        if not reply.headers.get("content-type", "").startswith("text/event-stream"):
            return reply.status_code, reply.read().decode(errors="replace")
    with (
        httpx.Client(base_url=service.url, trust_env=False, timeout=httpx.Timeout(60, read=0.3)) as client,
        pytest.raises(httpx.ReadTimeout),
        client.stream(method, **request, headers=headers) as reply,
    ):
        for piece in reply.iter_text():
            text += piece
    return 200, text


def all_but_ours(service):
    """Every estimator and named definition that reaches beyond the scoped tokens."""
    held = ok(service.http.get("/v1/estimators"))["items"] + ok(service.http.get("/v1/silences"))
    for method, path, _ in operations(service):
        if method == "PUT" and re.fullmatch(r"/v1/\w+/\{name\}", path) and "estimators" not in path:
            listed = ok(service.http.get(path.removesuffix("/{name}")))
            held += listed["items"] if isinstance(listed, dict) else listed
    return [each for each in held if (each["match"] if "match" in each else each["name"]) not in OURS]


@pytest.mark.parametrize("token", ["prefix", "suffix"])
def test_a_pattern_binds_every_route(service, token):
    before, shown = all_but_ours(service), set()
    for method, path, operation in operations(service):
        for name in OURS:
            Remote(service, "bernoulli", name, tags={"site": "a"}).feed([1, 0])
        for request in attempts(path, operation):
            if method == "GET" and path != "/v1/events":
                # So that anything remembered between requests holds what this token must not see.
                answer(service, method, request, "admin")
            status, text = answer(service, method, request, token)
            assert status < 500, (method, request, text)
            # A refusal may repeat the name that was sent.
            secrets = ["confidential", str(THEIR_TRIALS)[:5]]
            sent = "" if status < 300 and method == "GET" else str(request).replace(" private=", ".private=")
            secrets += [name for name in (*THEIRS, THEIR_SERIES, "private") if name not in sent]
            assert not [each for each in secrets if re.search(rf"(?<![\d.]){each}", text)], (method, request, text)
            if path.startswith("/v1/estimators/") and "other." in request["url"]:
                assert status == 403, (method, request)
            if status == 200 and OURS[0] in text:
                shown.add(path)
        assert all_but_ours(service) == before, (method, path)
    assert shown >= {"/v1/estimators", "/v1/table", "/v1/events", "/v1/compare", "/v1/rank", "/metrics"}


def test_the_same_requests_show_the_others_to_a_token_without_a_pattern(service):
    shown = {
        path
        for method, path, operation in operations(service)
        for request in attempts(path, operation)[:4]
        if method == "GET" and re.search("confidential|private", answer(service, method, request, "read")[1])
    }
    assert shown >= {"/v1/estimators", "/v1/table", "/v1/events", "/v1/rejects", "/v1/templates", "/metrics"}
    assert shown >= {"/v1/rules", "/v1/alerts", "/v1/silences", "/v1/dropped"}


def test_agents_bodies_count_within_the_pattern(service):
    """So it is the pattern that keeps the same bodies from the others."""
    ours = Remote(service, "mean", "ours.agents")
    for path in ("/api/v1/write", "/v1/metrics", "/write", "/api/v2/write", "/api/v3/write_lp"):
        ok(service.http.post(f"{ours.url}/reset"))
        assert answer(service, "POST", {"url": path, **from_agents(path, ours.name)[0]}, "gateway")[0] < 300
        assert ours.n == 1, path
    service.http.delete(ours.url)


def test_a_pattern_keeps_a_token_from_the_others_alerts(service):
    [silence], headers = ok(service.http.get("/v1/silences")), bearer("prefix")
    refused(service.http.delete(f"/v1/silences/{silence['id']}", headers=headers), 404)
    refused(service.http.post("/v1/silences", json={"seconds": 60}, headers=headers), 403)
    refused(service.http.post("/v1/contacts/any/test", headers=headers), 403)
    assert ok(service.http.get("/v1/alerts", headers=headers)) == {"items": [], "firing": 0, "contacts": []}


def test_each_route_needs_one_right(service):
    for method, path, _ in operations(service):
        needed = "read" if method == "GET" or QUESTIONS_BY_POST.fullmatch(path) else "manage"
        needed = "observe" if OBSERVING.fullmatch(path) and (method == "POST" or path == "/query") else needed
        for right in EVERYTHING:
            with service.http.stream(method, re.sub(r"\{\w+\}", "none", path), headers=bearer(right)) as reply:
                assert (reply.status_code == 403) == (right != needed and path not in WITHOUT_DATA), (method, path)


def test_rows_beyond_the_pattern_are_rejected_and_the_rest_count(service):
    ours = Remote(service, "mean", "ours.rows")
    rows = [{"name": name, "value": 1} for name in (THEIRS[0], ours.name)]
    reply = ok(service.http.post("/v1/observations", json=rows, headers=bearer("gateway")))
    assert (reply["accepted"], [bad["row"] for bad in reply["rejected"]]) == (1, [0])
    assert "token" in reply["rejected"][0]["reason"]
    refused(service.http.post("/v1/observations?on_error=fail", json=rows, headers=bearer("gateway")))
    assert ours.n == 1
    # On one connection, where the fast path remembers each request.
    for _ in range(3):
        ok(ours.post({"value": 1}, headers=bearer("gateway")))
        refused(Remote(service, name=THEIRS[0]).post({"value": 1}, headers=bearer("gateway")), 403)
        ok(service.http.get(ours.url))
        refused(service.http.get(ours.url, headers=bearer("gateway")), 403)
    service.http.delete(ours.url)


def test_a_token_that_only_observes_can_feed_a_file(service, tmp_path):
    ours = Remote(service, "mean", "ours.fed")
    (tmp_path / "rows.csv").write_text("value\n1\n2\n")
    variables = environment({"url": service.url, "token": "gateway-s3cr3t"})
    variables |= {name: str(tmp_path) for name in ("HOME", "XDG_STATE_HOME", "XDG_DATA_HOME")}
    subprocess.run(
        [sys.executable, "-m", "bayesd", "feed", ours.name, tmp_path / "rows.csv"], env=variables, check=True
    )
    assert ours.n == 2
    service.http.delete(ours.url)


def test_a_page_names_and_counts_no_others(service):
    for name in OURS:
        Remote(service, "bernoulli", name)
    page = ok(service.http.get("/v1/estimators?limit=1", headers=bearer("suffix")))
    assert "stored" not in page and urlsafe_b64decode(page["next_cursor"] + "==").decode() == OURS[0]
    assert "match=" in refused(service.http.get("/metrics", headers=bearer("suffix")), 403)


@pytest.mark.parametrize("header", ["Token {}", "bearer  {}", "Basic {}"])
def test_the_ways_to_send_a_token(service, header):
    for secret, status in (("read-s3cr3t", 200), ("read-s3cr3", 401)):
        credentials = b64encode(f"anyone:{secret}".encode()).decode() if "Basic" in header else secret
        assert (
            service.http.get("/v1/kinds", headers={"authorization": header.format(credentials)}).status_code == status
        )


def test_covering_and_overlapping_agree_with_the_names_that_match():
    texts = ["".join(each) for length in (1, 2, 3) for each in itertools.product("a]*?", repeat=length)]
    names = ["".join(each) for length in range(1, 7) for each in itertools.product("a]c", repeat=length)]
    matched = {text: {name for name in names if fnmatchcase(name, text)} for text in texts}
    for one, other in itertools.product(texts, texts):
        assert Pattern(one).overlaps(other) == bool(matched[one] & matched[other]), (one, other)
        assert not Pattern(one).covers(other) or matched[other] <= matched[one], (one, other)
        assert Pattern(one).covers(one)


def test_the_log_tells_who_did_what_and_when_the_store_was_down():
    with RedisServer() as server, Bayesd(server.url, token=ADMIN, log_format="json") as service:

        def lines(event):
            return [line for line in map(json.loads, service.log.splitlines()) if line.get("event") == event]

        estimator = Remote(service, "mean", "a").feed([1])
        Remote(service, "mean", "a")
        assert not lines("changed")
        ok(service.http.patch(estimator.url, json={"history": 1}))
        Remote(service, "mean", "a", history=2)
        assert [line["settings"] for line in lines("changed")] == [["history"]] * 2
        ok(service.http.post(f"{estimator.url}/reset?token={ADMIN}"))
        assert [line["request"] for line in lines("reset")] == ["POST /v1/estimators/a/reset"]
        service.http.delete("/v1/estimators", params={"match": "*"})
        assert [(line["token"], line["count"]) for line in lines("deleted")] == [("BAYESD_TOKEN", 1)]

        for _ in range(30):
            refused(service.http.get("/v1/estimators/a%0Ab", headers=bearer("wrong")), 401)
        assert len(lines("refused")) == 10

        server.kill()
        for _ in range(3):
            refused(estimator.post({"value": 1}), 503)
        server.start()
        wait_until(lambda: lines("recovery"), "the recovery to be logged")
        assert len(lines("outage")) == 1
        service.stop()
        assert lines("refused")[-1]["count"] == 20
        assert "s3cr3t" not in service.log
