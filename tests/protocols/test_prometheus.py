"""Prometheus itself, remote-writing the series of node_exporter through a crash of the service."""

import shutil
import subprocess
import time

import pytest
import yaml

from tests.docs.test_examples import blocks
from tests.protocols.support import dropped, events_and_seconds, summaries, summary
from tests.servers import Bayesd, wait_until
from tests.servers.prometheus import Prometheus
from tests.servers.server import HOST, Disposable
from tests.support import ok


class NodeExporter(Disposable):
    def _set_up(self):
        self.address = f"{HOST}:{self._reserve_port()}"
        collectors = [f"--collector.{name}" for name in ("disable-defaults", "cpu", "loadavg", "meminfo", "time")]
        command = ["prometheus-node-exporter", f"--web.listen-address={self.address}", "--log.level=error", *collectors]
        self._cleanup.callback(self._cleanup.enter_context(subprocess.Popen(command)).kill)


@pytest.mark.skipif(
    not (shutil.which("prometheus") and shutil.which("prometheus-node-exporter")),
    reason="needs Prometheus and node_exporter",
)
def test_every_scrape_counts_once_through_a_crash():
    with NodeExporter() as exporter, Bayesd(token="s3cret", store_timeout=30) as service:
        scrapes = "promhttp_metric_handler_requests_total"
        service.http.put("/v1/templates/scrapes", json={"match": f"{scrapes}*", "kind": "poisson"}).raise_for_status()
        (service.folder / "bayesd_token").write_text("s3cret")
        recipe = blocks("docs/pipelines.md", "yaml")[0].replace("/run/secrets", str(service.folder))
        remote = yaml.safe_load(recipe.replace("http://localhost:8000", service.url))["remote_write"][0] | {
            "queue_config": {"batch_send_deadline": "200ms", "max_backoff": "200ms"},
            "metadata_config": {"send_interval": "1s"},
        }
        job = {"job_name": "node", "scrape_interval": "1s", "static_configs": [{"targets": [exporter.address]}]}
        labels = f"instance={exporter.address};job=node"

        def wait_for_scrapes(count):
            wait_until(
                lambda: time.sleep(0.1) or summaries(service, "up;*").get(f"up;{labels}", {"n": 0})["n"] >= count,
                "scrapes",
            )

        with Prometheus({"scrape_configs": [job], "remote_write": [remote]}) as prometheus:
            wait_for_scrapes(3)
            service.kill()
            service.start()
            wait_for_scrapes(summary(service, f"up;{labels}")["n"] + 4)
            exporter.close()
            wait_until(lambda: summary(service, f"up;{labels}")["last"]["value"] == 0, "the exporter's end")
            (loads,) = prometheus.query("count_over_time(node_load1[1h])")
            (rise,) = prometheus.query(f'max_over_time({scrapes}{{code="200"}}[1h]) - min_over_time({scrapes}[1h])')
            names = prometheus.query('last_over_time({job="node"}[1h])')

        found = summaries(service, "*")
        assert len(found) == len(names) > 100 and not dropped(service, "")
        assert (found[f"node_load1;{labels}"]["kind"], found[f"node_load1;{labels}"]["n"]) == ("time_series", loads)
        assert events_and_seconds(service, f"{scrapes};code=200;{labels}")[0] == rise
        idle = found[f"node_cpu_seconds_total;cpu=0;{labels};mode=idle"]
        assert idle["n"] == loads - 1 and 0 <= idle["last"]["value"] < 2 and idle["tags"]["mode"] == "idle"
        for name in (f"node_load1;{labels}", idle["name"]):
            (ahead,) = ok(service.http.get(f"/v1/estimators/{name}/forecast", params={"horizon": 1, "step": 1}))
            assert ahead["lower"] <= ahead["value"] <= ahead["upper"]
        assert "Traceback" not in service.log
