"""Sending as each agent does to a running service, and reading what came of it."""

import socket
from urllib.parse import quote

from google.protobuf import json_format
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceResponse

from tests.protocols.bodies import REMOTE_WRITE, as_protobuf, snappy
from tests.servers.server import HOST
from tests.support import fresh, ok


def template(service, kind, **definition):
    """Returns a new start of names, for which it makes that kind."""
    prefix = fresh()
    ok(service.http.put(f"/v1/templates/{prefix}", json={"match": f"{prefix}*", "kind": kind, **definition}))
    return prefix


def summary(service, name):
    return ok(service.http.get(f"/v1/estimators/{quote(name, safe='')}"))


def summaries(service, match):
    items = ok(service.http.get("/v1/estimators", params={"match": match, "limit": 1000}))["items"]
    return {item["name"]: item for item in items}


def count_and_mean(service, name):
    found = summary(service, name)
    return found["n"], found["estimates"]["mean"]["value"]


def events_and_seconds(service, name):
    """Of a `poisson` estimator with the default prior."""
    posterior = summary(service, name)["posterior"]
    return posterior["shape"] - 0.5, posterior["rate"]


def dropped(service, prefix):
    """The counts by metric, without the prefix, and reason."""
    items = ok(service.http.get("/v1/dropped"))["items"]
    return {
        (item["metric"].removeprefix(prefix), item["reason"]): item["count"]
        for item in items
        if item["metric"].startswith(prefix)
    }


def remote_write(service, *entries, status=204, headers=REMOTE_WRITE):
    reply = service.http.post("/api/v1/write", content=snappy(b"".join(entries)), headers=headers)
    assert reply.status_code == status, reply.text
    return reply


def write_lines(service, text, status=204, path="/api/v2/write", precision="s"):
    reply = service.http.post(path, content=text, params={"precision": precision})
    assert reply.status_code == status, reply.text
    return reply


def export(service, document, form="protobuf"):
    """Returns the reply, as JSON's types."""
    if form == "json":
        return ok(service.http.post("/v1/metrics", json=document))
    headers = {"content-type": "application/x-protobuf"}
    reply = service.http.post("/v1/metrics", content=as_protobuf(document), headers=headers)
    assert (reply.status_code, reply.headers["content-type"]) == (200, headers["content-type"]), reply.content
    return json_format.MessageToDict(ExportMetricsServiceResponse.FromString(reply.content))


def free_udp_port():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]
