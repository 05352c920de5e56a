"""`bayesd alerts`, which also covers the client's calls, rules in dumps, and the manual's examples."""

import json

from click.testing import CliRunner

from app.configuration import Configuration
from bayesd.cli import main
from tests.alerts.support import HIGH, listed, messages, settings_file
from tests.docs.test_examples import ROOT, blocks, run_curls
from tests.servers import Bayesd, wait_until
from tests.servers.receiver import Receiver
from tests.support import Remote


def bayesd(*arguments, code=0, **variables):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, env=variables)
    assert result.exit_code == code, result.output
    return result.output


def test_the_commands_and_a_dump(tmp_path):
    with Receiver() as receiver, Bayesd(config=settings_file(tmp_path, receiver)) as service:

        def alerts(*arguments, code=0):
            return bayesd("alerts", *arguments, code=code, BAYESD_URL=service.url)

        assert "No alerts" in alerts()
        Remote(service, "gaussian", "oven", tags={"site": "a"}).feed(HIGH)
        rule = "add", "hot", "ov*", "above=50", "--tag", "site=a", "--notify", "hook"
        assert "oven's mean is 100" in alerts(*rule, "--dry-run") and "No rules" in alerts("rules")
        silence = alerts("silence", "2h", "--match", "ov*").split()[-1]
        alerts(*rule)
        wait_until(lambda: listed(service, "hot"), "the alert")
        assert "firing, silenced  hot" in alerts("ov*") and silence in alerts("silences")
        receiver.statuses["/hook"] = 503
        alerts("unsilence", silence)
        wait_until(lambda: "hook is failing: it answered 503" in alerts(), "the contact to fail")
        assert "503" in alerts("test", "hook", code=1)
        assert "took" in alerts("test", "other") and messages(receiver, "test", "/other")
        assert json.loads(alerts("--json", "--rule", "hot"))["firing"] == 1

        rules, first, second = json.loads(alerts("rules", "--json")), tmp_path / "first", tmp_path / "second"
        bayesd("dump", first, "--store", service.store)
        for _ in range(2):
            bayesd("restore", first, "--store", f"sqlite:///{tmp_path}/new.db", "--if-exists", "skip")
        bayesd("dump", second, "--store", f"sqlite:///{tmp_path}/new.db")
        line = json.loads(second.read_text().splitlines()[1])
        assert [{"name": line["name"], **line["rule"]}] == rules
        alerts("add", "hot", "ov*", "above=60", "--for", "5m")
        assert "rule 'hot'" in bayesd("restore", first, "--store", service.store, code=1)
        alerts("remove", "hot")
        assert "no rule" in alerts("remove", "hot", code=1)


def test_the_examples_work(tmp_path, monkeypatch):
    monkeypatch.setenv("SLACK_URL", "http://127.0.0.1/slack")
    (tmp_path / "bayesd.toml").write_text(blocks("docs/alerts.md", "toml")[0])
    assert Configuration.load(tmp_path / "bayesd.toml").sections.rules["odd"].notify == ["oncall"]
    assert len(Configuration.load(ROOT / "monitoring/bayesd.toml").sections.rules) == 3
    with Bayesd() as service:
        assert run_curls("docs/alerts.md", service)[2]["items"][0]["name"] == "errors.pay"
