import json
import os
import re
import subprocess
import sys

import pytest

from app.ingest import ReadOptions
from bayesd.cli import calling, main
from bayesd.cli.reading import _OPTIONS
from bayesd.cli.text import number
from estimators import KINDS
from tests.client.relay import Relay
from tests.support import fresh


def test_help_imports_nothing_heavy():
    heavy = "{'app', 'estimators', 'httpx', 'numpy', 'rich', 'pydantic', 'redis'}"
    code = f"import sys, bayesd.cli; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("command", ["create", "feed", "consume", "show", "list", "predict", "compare", "delete"])
def test_help_has_examples_with_real_options(bayesd, command):
    examples = re.findall(rf"^  .*bayesd {command} (.*)$", bayesd(command, "--help").output, re.MULTILINE)
    flags = {flag for parameter in main.commands[command].params for flag in parameter.opts}
    assert examples and set(re.findall(r" (--[\w-]+)", " ".join(examples))) <= flags


def test_every_option_of_the_reader_is_a_flag():
    assert {flag[2:].replace("-", "_") for flag, *_ in _OPTIONS} == set(ReadOptions.model_fields) - {
        "name",
        "offset_column",
    }


def test_create(bayesd, client):
    name = fresh()
    settings = ["--half-life", "2h", "--min", "0", "--tag", "site=a:b", "--history", "0", "--expire-after", "1d"]
    bayesd(
        "create",
        name,
        "gaussian_mean",
        "--param",
        "noise_variance=4",
        "--prior",
        '{"mean": 1}',
        "--prior",
        "variance=9",
        *settings,
    )
    summary = client.get(name)
    assert (summary["params"], summary["prior"]) == ({"noise_variance": 4}, {"mean": 1, "variance": 9})
    assert (summary["half_life"], summary["valid"]["min"], summary["tags"]) == ({"seconds": 7200}, 0, {"site": "a:b"})
    assert (summary["history"], summary["expire_after"]) == (0, 86_400)
    assert "already a gaussian_mean" in bayesd("create", name, "mean", code=1).stderr
    assert "500rows" in bayesd("create", name, "mean", "--half-life", "500", code=2).stderr
    assert "--match" in bayesd("create", "temp.*", "mean", code=1).stderr


def test_templates_listing_and_deleting(bayesd, client):
    prefix = fresh()
    bayesd("create", prefix, "bernoulli", "--match", f"{prefix}.*", "--half-life", "1000000rows")
    assert f"{prefix}.*" in bayesd("list", "--templates").stdout
    client.observe_rows(prefix + ".{arm}", {"arm": ["a", "b"], "value": [10, 30], "trials": 98})
    first = bayesd("list", f"{prefix}.*").stdout.splitlines()[1].split()
    assert first[:5] == [f"{prefix}.a", "bernoulli", "1", "probability", "0.1100"]
    assert [each["name"] for each in json.loads(bayesd("list", f"{prefix}*", "--tag", "arm:b", "--json").stdout)] == [
        f"{prefix}.b"
    ]
    assert bayesd("list", "--text", prefix.upper(), "--sort", "-value").stdout.splitlines()[1].startswith(f"{prefix}.b")
    assert bayesd("list", f"{prefix}.*", "--incident").stdout == ""
    compared = bayesd("compare", f"{prefix}.*").stdout
    assert compared == bayesd("compare", f"{prefix}.a", f"{prefix}.b").stdout
    assert ">99.9%" in compared.splitlines()[2] and f"against {prefix}.a" in compared.splitlines()[4]
    checked = bayesd("compare", f"{prefix}.*", "--split", "1,9", "--margin", 0.9).stdout
    assert "<0.1%" in checked.splitlines()[5] and "No winner" in checked and "does not fit" in checked
    assert json.loads(bayesd("predict", f"{prefix}.a", "--trials", 100, "--json").stdout)["mean"] == pytest.approx(11)
    assert "--yes to delete 2 estimators" in bayesd("delete", f"{prefix}.*", code=1).stderr
    bayesd("delete", f"{prefix}.a")
    assert "1 estimator " in bayesd("delete", f"{prefix}.*", "--yes").stdout
    bayesd("delete", "--template", prefix)
    assert bayesd("list", f"{prefix}*").stdout == ""


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_is_shown_with_a_plot(bayesd, client, kind):
    (described,) = [each for each in client.kinds() if each["kind"] == kind]
    name, rows = client.create(fresh(), **described["example"]["spec"])["name"], described["example"]["observations"]
    assert "n = 0" in bayesd("show", name).stdout
    assert kind in bayesd("list", name).stdout
    client.send(name, json.dumps(rows).encode())
    shown = bayesd("show", name).stdout
    assert "█" in shown and "None" not in shown
    assert all(quantity in shown for quantity in client.get(name)["estimates"])
    assert kind in bayesd("list", name).stdout
    assert json.loads(bayesd("show", name, "--json").stdout) == client.get(name)
    if "predict" in described["capabilities"]:
        x = client.get(name)["last"].get("x")
        assert "None" not in bayesd("predict", name, *(["--x", json.dumps(x)] if x else [])).stdout


@pytest.mark.parametrize("values", [[5, 5, 5], [1e-150, 3e-150, 2e-150], [1e140, -1e140, 5], [1e9 + 0.001, 1e9, 1e9]])
def test_extreme_data_is_shown(bayesd, client, values):
    name = client.create(fresh(), "gaussian")["name"]
    client.observe(name, values)
    assert "mean" in bayesd("show", name).stdout


def test_predict(bayesd, client):
    name = client.create(fresh(), "linear_regression")["name"]
    client.observe(name, [1, 3, 5.1, 6.9, 9], x={"a": [0, 1, 2, 3, 4], "b": [0, 1, 1, 0, 0]})
    expected = client.predict(name, 4, x=[2, 1], quantiles=[0.9])
    for features in ("2,1", "b=1,a=2", "[2, 1]"):
        assert (
            json.loads(bayesd("predict", name, "--x", features, "--value", 4, "--quantiles", 0.9, "--json").stdout)
            == expected
        )


@pytest.mark.parametrize(
    ("value", "spread", "text"),
    [
        (0.123456, None, "0.1235"),
        (101325.042, 0.03, "101,325.042"),
        (1200.0, None, "1,200"),
        (1.5e-9, None, "1.500e-09"),
    ],
)
def test_numbers_show_the_digits_that_matter(value, spread, text):
    assert number(value, spread) == text


def test_users_text_cannot_drive_the_terminal(bayesd, client, tmp_path):
    name, hostile = fresh() + "[red]\u202e", "\x1b]0;x\x07\x9b2J\n"
    client.create(name, "categorical", tags={"site": hostile})
    client.observe(name, hostile)
    (tmp_path / "a.json").write_text(json.dumps([{"value": {hostile: -1}, hostile: 1}, {"value": "a"}]))
    outputs = [
        bayesd(*command).output
        for command in (["show", name], ["show", name, "--json"], ["list", name], ["predict", name])
    ]
    outputs += [bayesd("feed", name, "a.json", "--skip-bad", code=4).output, bayesd("show", hostile, code=1).output]
    assert not re.search("[\x1b\x07\x9b\u202e]", "".join(outputs))
    assert "[red]" in outputs[0] and r"\x1b]0;x" in outputs[0]


def test_a_service_that_is_not_running(bayesd, sqlite_service, monkeypatch):
    monkeypatch.setattr(calling, "_SECONDS_FOR_A_STARTING_SERVICE", 0)
    with Relay(sqlite_service) as gone:
        pass
    (line,) = bayesd("list", "--url", gone.url.replace("//", "//user:s3cret@"), code=3).stderr.splitlines()
    assert "bayesd serve" in line and "s3cret" not in line


def test_a_closed_pipe_and_a_plain_terminal(client, mean):
    client.update(mean, tags={"site": "水"})
    client.observe(mean, [1, 2, 4, 8])
    command = [sys.executable, "-m", "bayesd", "show", mean]
    assert b"###" in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "latin-1"})
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
