"""Tokens, and the Origin and Host guards, on every route that the OpenAPI document names."""

import httpx
import pytest

from app.configuration import Configuration
from app.errors import CannotStart
from app.http.dialects import AGENTS_PATHS
from tests.operations.conftest import READ_TOKEN, TOKEN
from tests.servers import Bayesd
from tests.support import Remote, fresh, ok, refused

OPEN_PATHS = {"/healthz": 200, "/readyz": 200, "/health": 200, "/ping": 204}
QUESTIONS_BY_POST = ("/v1/choose", "/v1/estimators/{name}/predict")


def routes(service):
    """Each as (method, path, a request that works)."""
    name = fresh()
    state = Remote(service, "bernoulli").feed([1]).get("/state")
    Remote(service, "bernoulli", name).feed([1, 0])
    Remote(service, "bernoulli", f"{name}.b").feed([0])
    ok(service.http.put(f"/v1/templates/{name}", json={"match": f"{name}.*", "kind": "bernoulli"}))
    ok(service.http.put(f"/v1/rules/{name}", json={"match": f"{name}.none", "when": {"incident": True}}))
    queries = {"/v1/compare": {"match": f"{name}*"}, "/v1/estimators/{name}/probability": {"above": 0.5}}
    queries |= {path: {"match": name} for path in ("/v1/estimators", "/v1/table", "/v1/events")}
    bodies = {"/v1/choose": {"match": f"{name}*"}, "/v1/observations": [{"name": name, "value": 1}]}
    bodies |= {"/v1/estimators/{name}/merge": state}
    found = []
    for path, operations in ok(service.http.get("/openapi.json"))["paths"].items():
        for method, operation in operations.items():
            examples = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("examples")
            body = examples and bodies.get(path, examples["example 1"]["value"])
            request = {"url": service.url + path.format(name=name), "params": queries.get(path), "json": body}
            found.append((method.upper(), path, request))
    assert {("GET", "/v1/estimators/{name}"), ("POST", "/v1/estimators/{name}/observations")} <= {r[:2] for r in found}
    return found


@pytest.fixture(scope="module")
def status():
    with httpx.Client(trust_env=False, timeout=60) as client:

        def send(method, request, **headers):
            with client.stream(method, **request, headers=headers) as reply:
                if reply.status_code in (401, 403):
                    is_problem = reply.headers["content-type"] == "application/problem+json"
                    assert is_problem or reply.url.path in AGENTS_PATHS
                    assert reply.status_code == 403 or reply.headers["www-authenticate"] == "Bearer"
                return reply.status_code

        yield send


def everything(service, request):
    """All that the requests of one `routes` could change."""
    name = request["url"].rpartition("/")[2]
    listed = ok(service.http.get("/v1/estimators", params={"match": f"{name}*"}))["items"]
    return listed, ok(service.http.get("/v1/templates")), ok(service.http.get("/v1/rejects"))


def test_every_route_that_holds_data_needs_a_token(guarded, status):
    found = routes(guarded)
    before = everything(guarded, found[0][2])
    for method, path, request in found:
        expected = OPEN_PATHS.get(path, 401)
        assert status(method, request) == expected, (method, path)
        for wrong in (
            "Bearer",
            f"Bearer {TOKEN[:-1]}",
            f"Bearer {TOKEN}x",
            f"Basic {TOKEN}",
            TOKEN,
            "Bearer é".encode(),
        ):
            assert status(method, request, authorization=wrong) == expected, (method, path, wrong)
        assert status("HEAD", request | {"json": None}) == 401 or path in OPEN_PATHS
    assert everything(guarded, found[0][2]) == before


def test_the_read_token_asks_every_question_and_changes_nothing(guarded, status):
    found = routes(guarded)
    before = everything(guarded, found[0][2])
    for method, path, request in found:
        asks = (method == "GET" and path != "/query") or path in QUESTIONS_BY_POST
        expected = OPEN_PATHS.get(path, 200) if asks else 403
        if path.endswith(("/forecast", "/recent", "/crossing", "/seasons")):
            # Past the guard, only a time_series answers these.
            expected = 422
        assert status(method, request, authorization=f"Bearer {READ_TOKEN}") == expected, (method, path)
    assert before[0]
    assert everything(guarded, found[0][2]) == before


def test_the_write_token_passes_everywhere_from_any_host(guarded, status):
    for method, path, request in routes(guarded):
        answer = status(method, request, authorization=f"bearer {TOKEN}", host="stats.example")
        assert answer not in (401, 403), (method, path)
        assert answer < 500


@pytest.mark.parametrize(
    "path", ["predict/observations", "predict/reset", "a%2Fobservations/predict", "a/predict/../reset"]
)
def test_a_change_cannot_pass_for_a_question(guarded, path):
    Remote(guarded, "bernoulli", "predict")
    estimator = Remote(guarded, "bernoulli", "a")
    reply = guarded.http.post(
        f"/v1/estimators/{path}", json={"value": 1}, headers={"authorization": f"Bearer {READ_TOKEN}"}
    )
    assert reply.status_code == 403
    assert estimator.n == 0


def test_without_a_token_foreign_origins_and_hosts_are_refused_everywhere(sqlite_service, status):
    port = sqlite_service.port
    origins = ["https://site.example", "null", f"http://127.0.0.1:{port + 1}", f"http://127.0.0.1:{port}.site.example"]
    hosts = [f"site.example:{port}", "localhost.site.example", "127.0.0.1.site.example", "localhost@site.example"]
    found = routes(sqlite_service)
    pages = [("GET", path, {"url": sqlite_service.url + path}) for path in ("/", "/docs", "/openapi.json")]
    before = everything(sqlite_service, found[0][2])
    for method, path, request in found + pages:
        for origin in origins:
            assert status(method, request, origin=origin) == 403, (method, path, origin)
        for host in hosts:
            assert status(method, request, host=host, origin=f"http://{host}") == 403, (method, path, host)
            assert status(method, request, host=host) == 403, (method, path, host)
    assert everything(sqlite_service, found[0][2]) == before


@pytest.mark.parametrize("header", ["forwarded", "via", "x-forwarded-for", "X-Forwarded-Host", "x-real-ip"])
def test_without_a_token_what_a_proxy_forwards_is_refused(sqlite_service, guarded, header):
    estimator, headers = Remote(sqlite_service, "bernoulli").feed([1]), {header: "192.0.2.1"}
    assert "proxy" in refused(estimator.post({"value": 1}, headers=headers), 403)
    refused(sqlite_service.http.get(estimator.url, headers=headers), 403)
    assert estimator.n == 1
    ok(Remote(guarded, "bernoulli").post({"value": 1}, headers=headers))


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:8000", "127.0.0.1:8000", "[::1]:8000"])
def test_the_services_own_pages_pass(sqlite_service, host):
    estimator = Remote(sqlite_service, "bernoulli")
    assert ok(estimator.post({"value": 1}, headers={"host": host, "origin": f"http://{host}"}))["n"] == 1


def test_the_refusal_says_what_to_do(guarded, sqlite_service):
    assert "Authorization: Bearer" in refused(guarded.http.get("/v1/table", headers={"authorization": ""}), 401)
    assert "BAYESD_TOKEN" in refused(sqlite_service.http.get("/v1/table", headers={"host": "site.example"}), 403)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "stats.example", "localhost.example"])
def test_any_address_but_loopback_needs_a_token(host, monkeypatch):
    monkeypatch.setenv("BAYESD_TOKEN", "")
    with pytest.raises(CannotStart, match="export BAYESD_TOKEN="):
        Configuration.load(host=host)
    assert Configuration.load(host=host, token=TOKEN).settings.host == host


def test_the_command_refuses_before_it_opens_anything():
    # The store's URL is bad too, so that nothing would listen even if the guard failed.
    with pytest.raises(RuntimeError, match=r"Error: anyone who reaches 0\.0\.0\.0 .* export BAYESD_TOKEN="):
        Bayesd("nowhere://", host="0.0.0.0").__enter__()


@pytest.mark.parametrize("tokens", [{"read_token": "r"}, {"read_token": "r", "token": "r"}])
def test_a_read_token_needs_another_for_writing(tokens, monkeypatch):
    monkeypatch.delenv("BAYESD_TOKEN", raising=False)
    with pytest.raises(CannotStart, match="different BAYESD_TOKEN"):
        Configuration.load(**tokens)
