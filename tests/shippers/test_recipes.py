"""Bodies in each shipper's format, posted to the URL of its recipe in the manual."""

import gzip
import json
import re
import tomllib

import pytest

from bayesd import Client
from tests.client.fixtures import count_and_mean
from tests.docs.test_examples import blocks
from tests.servers import Bayesd

PAGE = "docs/pipelines.md"
TELEGRAF, VECTOR = map(tomllib.loads, blocks(PAGE, "toml"))
FLUENT_BIT = dict(re.findall(r"^ +(\w+) +(.*)$", blocks(PAGE, "ini")[0], re.MULTILINE))


@pytest.fixture(scope="module")
def guarded():
    with Bayesd(token="s3cret") as service, Client(service.url, "s3cret") as client:
        client.create_template("all", "*", "mean")
        yield service, client


def post(service, url, text, headers):
    secret = re.compile(r"\$\{BAYESD_TOKEN\}|SECRET\[files.bayesd_token\]")
    headers = {key: secret.sub("s3cret", header) for key, header in headers.items()} | {"content-encoding": "gzip"}
    path, body = url.removeprefix("http://localhost:8000"), gzip.compress(text.encode())
    # The path goes as it is written, bare braces too.
    return service.http.post("/", content=body, headers=headers, extensions={"target": path.encode()})


def test_vector_finds_nothing_to_expand():
    assert not re.search(r"%|\$|\{\{", json.dumps(VECTOR["sinks"]["bayesd"]))
    assert VECTOR["secret"]["files"]["type"] == "directory"


def test_telegraf(guarded):
    service, client = guarded
    (output,) = TELEGRAF["outputs"]["influxdb_v2"]
    url = f"{output['urls'][0]}/api/v2/write?bucket={output['bucket']}&org={output['organization']}"
    headers = {"content-type": "text/plain; charset=utf-8", "authorization": f"Token {output['token']}"}
    lines = [
        f"cpu,cpu=cpu0,host=web-1 usage_user={10 * step},usage_idle=50 {1_700_000_000 + step}000000000\n"
        for step in (1, 2)
    ]
    # A retry is rebuilt from Telegraf's buffer, and may have grown.
    assert [post(service, url, "".join(lines[:count]), headers).status_code for count in (1, 2)] == [204, 204]
    assert count_and_mean(client, "cpu.usage_user;cpu=cpu0;host=web-1") == (2, 15)


@pytest.mark.parametrize(
    ("route", "url", "authorization", "stamp"),
    [
        (
            "vector",
            VECTOR["sinks"]["bayesd"]["uri"],
            "Bearer " + VECTOR["sinks"]["bayesd"]["auth"]["token"],
            {"timestamp": "2024-01-31T13:00:00.123456000Z", "source_type": "file"},
        ),
        (
            "fluent-bit",
            FLUENT_BIT["uri"],
            FLUENT_BIT["header"].removeprefix("Authorization "),
            {FLUENT_BIT["json_date_key"]: "2024-01-31T13:00:00.123456Z"},
        ),
    ],
)
def test_vector_and_fluent_bit(guarded, route, url, authorization, stamp):
    service, client = guarded
    events = [{"route": f"/{route}", "ms": 40}, {"message": "started"}, {"route": f"/{route}", "ms": 43}]
    text = "".join(json.dumps(event | stamp | {"event_id": f"id-{index}"}) + "\n" for index, event in enumerate(events))
    for _ in range(2):
        reply = post(service, url, text, {"content-type": "application/x-ndjson", "authorization": authorization})
        assert (reply.status_code, [bad["row"] for bad in reply.json()["rejected"]]) == (200, [1])
    assert count_and_mean(client, f"latency.~2F{route}") == (2, 41.5)
    assert client.get(f"latency.~2F{route}")["last"]["time"] == "2024-01-31T13:00:00.123456Z"
