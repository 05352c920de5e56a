import pickle
import ssl
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime

import httpx
import pytest
from scipy import stats

import bayesd
from bayesd import Client
from bayesd.client.http import endpoint
from tests.client.fixtures import count_and_mean
from tests.client.relay import Relay
from tests.servers import Bayesd, RedisServer
from tests.support import fresh


def test_ordinary_calls_import_neither_the_service_nor_numpy_nor_arrow(sqlite_service, mean):
    code = """if True:
        import sys
        from bayesd import Client
        Client(sys.argv[1]).observe(sys.argv[2], [1.5] * 1000)
        print({"app", "estimators", "numpy", "pyarrow", "pydantic"} & set(sys.modules))
    """
    assert subprocess.check_output([sys.executable, "-c", code, sqlite_service.url, mean], text=True) == "set()\n"


def test_an_estimators_life(client):
    name = fresh()
    client.create(name, "bernoulli", prior={"alpha": 2, "beta": 3}, tags={"site": name})
    assert client.observe(name, [1, 1, 0])["n"] == 3
    posterior = stats.beta(4, 4)
    assert client.get(name, level=0.5)["estimates"]["probability"]["upper"] == pytest.approx(posterior.ppf(0.75))
    assert client.probability(name, above=0.7)["probability"] == pytest.approx(posterior.sf(0.7))
    assert client.probability(name, above=0.7, prior=True)["probability"] == pytest.approx(stats.beta(2, 3).sf(0.7))
    point = client.curve(name, points=9)[4]
    assert point["density"] == pytest.approx(posterior.pdf(point["x"]))
    assert client.sample(name, 3, seed=1) == client.sample(name, 3, seed=1) != client.sample(name, 3, seed=2)
    assert client.predict(name, 2, trials=5)["density"] == pytest.approx(stats.betabinom(5, 4, 4).pmf(2))
    assert [each["mean"] for each in client.predict_many(name, [{}, {"trials": 4}])] == [0.5, 2]
    assert client.history(name, start=datetime(2020, 1, 1, tzinfo=UTC))[-1]["n"] == 3
    assert client.history(name, end="2020-01-01") == []
    assert client.table(tags={"site": name})[0]["value"] == 0.5
    assert name in client.metrics(name)
    assert client.update(name, half_life={"seconds": 5})["half_life"] == {"seconds": 5}
    assert client.update(name, half_life=None)["half_life"] is None
    assert client.reset(name)["n"] == 0
    client.delete(name)
    with pytest.raises(bayesd.NotFound, match=name):
        client.get(name)
    assert client.health()["status"] == client.ready()["status"] == "ok"
    assert "bernoulli" in [kind["kind"] for kind in client.kinds()]


def test_many_estimators(client, prefix):
    rows = [
        {"arm": arm, "value": centre + step}
        for arm, centre in zip("abc", (1, 2, 90), strict=True)
        for step in range(20)
    ]
    client.observe_rows(prefix + ".{arm}", rows)
    names = [f"{prefix}.{arm}" for arm in "abc"]
    assert [each["name"] for each in client.estimators(f"{prefix}.*", page_size=2)] == names
    assert client.compare(names)["arms"][2]["probability_best"] > 0.999
    assert client.compare(match=f"{prefix}.*", best="lowest", baseline=names[1])["baseline"] == names[1]
    assert client.choose(names, count=2) == [names[2]] * 2
    assert client.update_matching(f"{prefix}.*", having_tags={"arm": "a"}, history=0) == 1
    client.delete_matching(f"{prefix}.*", tags={"arm": "b"})
    assert [each["history"] for each in client.estimators(f"{prefix}.*")] == [0, 256]
    assert client.template(prefix) in client.templates()
    client.delete_template(prefix)
    with pytest.raises(bayesd.NotFound):
        client.template(prefix)


def test_moving_state(client, mean):
    client.observe(mean, [1, 2])
    other = client.create(fresh(), "mean")["name"]
    client.observe(other, 6)
    client.merge(other, client.state(mean))
    copy = client.restore(fresh(), client.state(other))["name"]
    assert count_and_mean(client, copy) == (3, 3)
    with pytest.raises(bayesd.Conflict):
        client.restore(copy, client.state(mean))


def test_events(client):
    name = client.create(fresh(), "categorical")["name"]
    with closing(client.events(names=[name])) as events:
        assert next(events)["summary"]["n"] == 0
        client.observe(name, "a\u2028b\x85c")
        assert next(events)["summary"]["last"]["value"] == "a\u2028b\x85c"
        client.delete(name)
        assert next(events) == {"name": name, "summary": None}


def test_rejects(client):
    source = fresh()
    client.report_rejects([f"reason {index}" for index in range(25)], source)
    assert len([each for each in client.rejects() if each["source"] == source]) == 25


@pytest.mark.parametrize("ending", ["a b", "#1", "50%", "%2F", "é水", "a+b&c=d", "a;b:c@d", "[1]", ".."])
def test_names_reach_the_service_as_they_are(client, ending):
    name = fresh() + ending
    client.create(name, "mean")
    client.observe(name, 1)
    assert [(each["name"], each["n"]) for each in client.estimators(name)] == [(name, 1)]


@pytest.mark.parametrize("name", ["", ".", "..", "a/reset", "../templates/a", "?match=*", "\ud800"])
def test_a_name_never_leads_to_another_route(client, name):
    with pytest.raises(bayesd.BadInput):
        client.delete(name)


def test_an_error_carries_the_problem_and_can_be_pickled(client, mean):
    with pytest.raises(bayesd.BadInput, match="'warm' is not a number") as caught:
        client.observe(mean, [1, "warm"])
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.status, error.rejected[0]["row"], error.detail) == (422, 1, caught.value.detail)


def test_address_and_token_come_from_the_environment_and_loopback_skips_proxies(monkeypatch, relay):
    with Bayesd(token="s3cret") as service:
        for variable in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(variable, raising=False)
        for variable in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(variable, relay.url)
        monkeypatch.setenv("BAYESD_URL", f"localhost:{service.port}")
        monkeypatch.setenv("BAYESD_TOKEN", "s3cret\n")
        with Client() as client:
            assert client.templates() == []
        with Client(token="wrong") as client, pytest.raises(bayesd.Denied):
            client.templates()
    assert relay.requests == []


@pytest.mark.parametrize(("variable", "exempt", "relayed"), [("http", "", 1), ("all", "", 1), ("all", "127.0.0.1", 0)])
def test_other_hosts_are_reached_through_proxies(monkeypatch, sqlite_service, relay, mean, variable, exempt, relayed):
    monkeypatch.setattr(endpoint, "_is_loopback", lambda _: False)
    for each in ("http", "https", "all"):
        monkeypatch.setenv(f"{each}_proxy", relay.url if each == variable else "")
    monkeypatch.setenv("no_proxy", exempt)
    with Client(sqlite_service.url) as client:
        assert client.observe(mean, [1, 2])["n"] == 2
    assert len(relay.requests) == relayed


def test_tls_is_verified(sqlite_service, mean):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with RedisServer(tls=True) as issuer:
        context.load_cert_chain(issuer.certificate, issuer.folder / "key.pem")
        trusting = ssl.create_default_context(cafile=issuer.certificate)
    with Relay(sqlite_service, context) as relay:
        with Client(relay.url) as client, pytest.raises(bayesd.BayesdError, match="no secure connection"):
            client.observe(mean, 1)
        with Client(relay.url, verify=trusting) as client:
            assert client.observe(mean, 1)["n"] == 1


def test_a_transport_of_ones_own_gets_the_urls_path_and_login(sqlite_service, mean):
    seen = []

    class Unprefixing(httpx.HTTPTransport):
        def handle_request(self, request):
            seen.append((str(request.url), request.headers["authorization"]))
            request.url = request.url.copy_with(path=request.url.path.removeprefix("/stats"))
            return super().handle_request(request)

    with Client(sqlite_service.url.replace("//", "//ann:a%40b@") + "/stats/", transport=Unprefixing()) as client:
        assert client.get(mean, level=0.5)["level"] == 0.5
    assert seen == [(f"{sqlite_service.url}/stats/v1/estimators/{mean}?level=0.5", "Basic YW5uOmFAYg==")]


@pytest.mark.parametrize(
    ("url", "token"), [("ftp://u:s3cret@localhost", ""), ("http://u:s3cret@", ""), (None, "s3cret\nx")]
)
def test_secrets_stay_out_of_errors(url, token):
    with pytest.raises(bayesd.BayesdError) as caught:
        Client(url, token)
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize("faults", [["lose"], ["busy", "lose", "lose", "busy"]])
def test_a_retry_counts_once(client, mean, relay, faults):
    relay.faults = list(faults)
    with Client(relay.url) as unlucky:
        assert unlucky.observe(mean, [1, 2, 3])["n"] == 3
        unlucky.observe(mean, [1, 2, 3])
    assert (len(relay.requests), client.get(mean)["n"]) == (len(faults) + 2, 6)


@pytest.mark.parametrize("fault", ["lose", "busy"])
@pytest.mark.parametrize("call", ["reset", "delete", "delete_matching"])
def test_what_is_not_safe_to_repeat_is_sent_once(mean, relay, call, fault):
    relay.faults = [fault]
    with Client(relay.url) as unlucky, pytest.raises(bayesd.Unavailable):
        getattr(unlucky, call)(mean)
    assert len(relay.requests) == 1


def test_retry_after_is_honoured_and_bounded(mean, relay, monkeypatch):
    pauses = []
    monkeypatch.setattr("bayesd.client.http.blocking_backend.sleep", pauses.append)
    with Client(relay.url, retry_seconds=100) as unlucky:
        relay.faults, relay.retry_after = ["busy"], "7"
        unlucky.observe(mean, 1)
        relay.faults, relay.retry_after = ["busy"], "101"
        with pytest.raises(bayesd.Unavailable):
            unlucky.observe(mean, 1)
    assert len(pauses) == 1 and 7 <= pauses[0] < 8


def test_a_forked_child_has_its_own_connection(sqlite_service, mean, client):
    code = """if True:
        import os, sys
        from bayesd import Client
        client = Client(sys.argv[1])
        client.health()
        child = os.fork()
        for _ in range(50):
            assert "accepted" in client.observe(sys.argv[2], 1) if child else "kind" in client.get(sys.argv[2])
        sys.exit(child and os.waitstatus_to_exitcode(os.wait()[1]))
    """
    subprocess.run([sys.executable, "-c", code, sqlite_service.url, mean], check=True, timeout=60)
    assert client.get(mean)["n"] == 50
