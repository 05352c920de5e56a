"""The examples in monitoring/ and docs/monitoring.md, against a real Prometheus."""

import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from time import time

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families
from scipy import stats

from estimators.export import _checksum
from tests.operations.conftest import READ_TOKEN, TOKEN
from tests.servers import Bayesd, wait_until
from tests.servers.prometheus import Prometheus
from tests.support import Remote, fresh, ok, refused

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "monitoring"
MANUAL = (ROOT / "docs/monitoring.md").read_text()
ODD_TAGS = {"site": 'a"\\\n', "name": "x", "le": "1", "9": "y", "__z": "z", "a.b": "1", "a-b": "2"}
NEW_CONNECTION = {"connection": "close"}


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not on PATH")


def promtool(*arguments, text=None):
    run = subprocess.run(["promtool", *arguments], input=text, cwd=EXAMPLES, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


@needs("promtool")
def test_promtool_accepts_the_examples():
    promtool("check", "config", "prometheus.yml")
    promtool("check", "rules", "alerts.yml")
    promtool("test", "rules", "alerts_test.yml")


@needs("promtool")
def test_promtool_accepts_the_metrics(sqlite_service):
    odd = Remote(sqlite_service, "categorical", f'{fresh()} "é"', tags=ODD_TAGS).feed(['a"b', "c\\d", "e\nf"])
    promtool("check", "metrics", text=odd.http.get("/metrics").text)
    promtool("check", "metrics", text=odd.http.get("/metrics", params={"match": odd.name}).text)


def scraped(service, headers=None, **query):
    text = service.http.get("/metrics", params=query, headers=headers).raise_for_status().text
    return {family.name: family.samples for family in text_string_to_metric_families(text)}


def test_gauges_carry_tags_and_name_quantiles_by_probability(sqlite_service):
    latency = Remote(sqlite_service, "quantiles", tags=ODD_TAGS, params={"probabilities": [0.99, 0.5, 0.5]})
    gauges = scraped(sqlite_service, match=latency.feed([1, 2, 3]).name)
    tags = {"site": 'a"\\\n', "tag_name": "x", "tag_le": "1", "tag_9": "y", "tag___z": "z", "a_b": "2;1"}
    assert gauges["bayesd_estimator_n"][0].labels == {"name": latency.name, "kind": "quantiles", **tags}
    values = [(sample.labels["quantity"], sample.value) for sample in gauges["bayesd_estimate_value"]]
    assert values[:-1] == list(zip(["quantiles[p=0.99]", "quantiles[p=0.5]"], latency["quantiles"], strict=False))
    assert gauges["bayesd_estimators_left_out"][0].value == 0


def test_a_scrape_that_runs_out_of_time_gives_what_it_has(sqlite_service):
    prefix = fresh()
    ok(sqlite_service.http.put(f"/v1/templates/{prefix}", json={"match": f"{prefix}.*", "kind": "bernoulli"}))
    ok(sqlite_service.http.post("/v1/observations", json=[{"name": f"{prefix}.{k}", "value": 1} for k in range(300)]))
    gauges = scraped(sqlite_service, {"X-Prometheus-Scrape-Timeout-Seconds": "1e-9"}, match=f"{prefix}.*")
    left_out = gauges["bayesd_estimators_left_out"][0].value
    assert 0 < len(gauges["bayesd_estimator_n"]) == 300 - left_out < 300


def example_config(service):
    config = yaml.safe_load((EXAMPLES / "prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(EXAMPLES / name) for name in config["rule_files"]]
    for job in config["scrape_configs"]:
        job["static_configs"] = [{"targets": [service.url.removeprefix("http://")]}]
        job["authorization"] = {"credentials": READ_TOKEN}
    return config


@needs("prometheus")
def test_prometheus_sees_the_totals_of_two_workers_and_their_alerts():
    with (
        Bayesd(workers=2, token=TOKEN, read_token=READ_TOKEN, store_timeout=30) as service,
        Prometheus(example_config(service)) as prometheus,
    ):
        service.wait_for_workers()
        errors = Remote(service, "bernoulli", "errors.pay", tags={"monitor": "yes"})
        Remote(service, "bernoulli", "errors.untagged").feed([1] * 9)
        ok(service.http.put("/v1/rules/failing", json={"match": "errors.*", "when": {"above": 0.05}}))

        def send(_):
            ok(errors.post({"value": 1}, headers=NEW_CONNECTION))
            ok(errors.post({"values": [0, 0, 0, None, 7]}, headers=NEW_CONNECTION, on_error="skip"))

        # A conflict shows that both workers took part.
        rounds = 0
        with ThreadPoolExecutor(8) as pool:
            while not service.counter("bayesd_conflicts_total"):
                rounds += len(list(pool.map(send, range(40))))
                assert rounds < 10_000

        observe = 'route="POST /v1/estimators/{name}/observations"'
        posterior = stats.beta(1 + rounds, 1 + 3 * rounds)
        expected = {
            'bayesd_rows_total{outcome="accepted"}': 9 + 4 * rounds,
            'bayesd_rows_total{outcome="missing"}': rounds,
            'bayesd_rows_total{outcome="rejected"}': rounds,
            f'bayesd_requests_total{{{observe}, status="200"}}': 1 + 2 * rounds,
            f"bayesd_request_seconds_count{{{observe}}}": 1 + 2 * rounds,
            "bayesd_request_rows_sum": 9 + 5 * rounds,
            'bayesd_request_rows_bucket{le=~"1|1.0"}': rounds,
            "bayesd_estimator_n": 4 * rounds,
            'bayesd_estimate_value{quantity="probability"}': posterior.mean(),
            'bayesd_estimate_lower{quantity="probability"}': posterior.ppf(0.025),
            'bayesd_alerts_firing{rule="failing"}': 2,
        }
        for query, value in expected.items():
            wait_until(lambda q=query, v=value: prometheus.query(q) == [pytest.approx(v)], f"{query} to be {value}")


def test_the_manual_and_the_rules_name_the_metrics_that_exist(tmp_path):
    (tmp_path / "bayesd.toml").write_text('[contacts.unused]\ntype = "slack"\nurl = "http://127.0.0.1"')
    with Bayesd(config=tmp_path / "bayesd.toml") as service:
        estimator = Remote(service, "gaussian").feed([1, 2, 4])
        text = "".join(service.http.get("/metrics", params=query).text for query in ({}, {"match": estimator.name}))
    served = set(re.findall(r"^# TYPE (\w+)", text, re.MULTILINE))
    assert set(re.findall(r"bayesd_\w+", MANUAL)) == served
    rules = (EXAMPLES / "alerts.yml").read_text()
    samples = {sample.name for family in text_string_to_metric_families(text) for sample in family.samples}
    assert set(re.findall(r"bayesd_\w+", rules)) <= samples
    assert all(f"`{alert}`" in MANUAL for alert in re.findall(r"alert: (\w+)", rules))


def test_unknown_paths_and_methods_add_no_series(sqlite_service):
    name = fresh()
    refused(sqlite_service.http.get(f"/v1/{name}"), 404)
    refused(sqlite_service.http.request("PURGE", f"/v1/estimators/{name}"), 405)
    text = sqlite_service.http.get("/metrics").text
    assert name not in text
    assert "PURGE" not in text


def test_the_urls_of_the_grafana_recipe(sqlite_service):
    name, now = f"temp.{fresh()}", int(time())
    source = Remote(sqlite_service, "gaussian").feed([20, 21] * 50 + [40], time=range(now - 101, now))
    state = source.get("/state")
    state["service"]["counted_at"] -= 1000
    ok(source.http.put(f"/v1/estimators/{name}/state", json=state | {"checksum": _checksum(state)}))
    panels = re.findall(r"^\|[^|]+\| `(/v1/\S+)` \| (.+) \|$", MANUAL, re.MULTILINE)
    assert len(panels) == 5
    for url, columns in panels:
        for variable, text in {"name:percentencode": name, "__from": 1000 * (now - 50), "__to": 1000 * now}.items():
            url = url.replace(f"${{{variable}}}", str(text))
        rows = [row for row in ok(source.http.get(url)) if row.get("name", name) == name and row["quantity"] == "mean"]
        assert rows, url
        assert all(row[column] is not None for row in rows for column in re.findall(r"\w+", columns))
        assert min(row["n"] for row in rows) > 50
