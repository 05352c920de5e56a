"""Rules, alerts and silences through the API, and what contacts are sent."""

import re
import time

import pytest
from scipy import stats

from tests.alerts.support import (
    HIGH,
    LOW,
    contact,
    freezer,
    listed,
    messages,
    observe,
    put_rule,
    settings_file,
    told,
)
from tests.servers import Bayesd, wait_until
from tests.servers.receiver import Receiver
from tests.support import Remote, fresh, ok, refused


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def service(receiver, tmp_path_factory):
    fixed = '[rules.fixed]\nmatch = "fixed.*"\nwhen = {above = 1}\nfor = 5\n'
    with Bayesd(config=settings_file(tmp_path_factory.mktemp("alerts"), receiver, fixed)) as service:
        yield service
        assert "Traceback" not in service.log, service.log


def test_a_rule_is_stored_shown_and_deleted(service):
    url, rule = f"/v1/rules/{fresh()}", {"match": "a.*", "tag": "site:a", "when": {"below": 0}, "for": 5, "notify": []}
    assert [service.http.put(url, json=rule).status_code for _ in range(2)] == [201, 200]
    assert ok(service.http.get(url)) == {"name": url[10:], **rule}
    assert {url[10:], "fixed"} <= {each["name"] for each in ok(service.http.get("/v1/rules"))}
    assert service.http.delete(url).status_code == 204
    refused(service.http.get(url), 404)
    assert "settings file" in refused(service.http.put("/v1/rules/fixed", json=rule), 409)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"when": {}}, "exactly one"),
        ({"when": {"above": 1, "below": 2}}, "exactly one"),
        ({"when": {"incident": True, "confidence": 0.9}}, "only with"),
        ({"when": {"above": 1, "within": 60, "of": "mean"}}, "leave out"),
        ({"when": {"above": 1, "confidence": 95}}, "confidence"),
        ({"when": {"silent_for": 0}}, "silent_for"),
        ({"for": -1}, "for"),
        ({"tag": "site"}, "key:value"),
        ({"match": "a/b"}, "pattern"),
        ({"notify": ["nobody"]}, "no contact 'nobody'"),
    ],
)
def test_a_bad_rule_is_refused(service, change, complaint):
    rule = {"match": "a.*", "when": {"above": 1}} | change
    assert complaint in refused(service.http.put("/v1/rules/bad", json=rule))


def test_a_dry_run_agrees_with_scipy_and_stores_nothing(service):
    name = fresh()
    for errors in range(20):
        ok(Remote(service, "bernoulli", f"{name}.{errors}").post({"value": errors, "trials": 200}))
    Remote(service, "bernoulli", f"{name}.empty")
    Remote(service, "categorical", f"{name}.labels").feed(["a", "b"])
    prior = Remote(service, name=f"{name}.0").get()["prior"]
    rule = {"match": f"{name}.*", "when": {"above": 0.04, "confidence": 0.9}}
    trial = ok(service.http.put(f"/v1/rules/{name}?dry_run=true", json=rule))
    expected = [k for k in range(20) if stats.beta.sf(0.04, prior["alpha"] + k, prior["beta"] + 200 - k) >= 0.9]
    assert {each["name"] for each in trial["items"]} == {f"{name}.{k}" for k in expected} and 3 < len(expected) < 17
    assert trial["estimators"] == 22 and "labels" in trial["notes"][0]
    refused(service.http.get(f"/v1/rules/{name}"), 404)


def test_a_bound_is_told_once_each_way_in_time(service, receiver):
    rule = put_rule(service, {"above": 50}, tag="site:a")
    Remote(service, "gaussian", f"{rule}.elsewhere", tags={"site": "b"}).feed(HIGH)
    started = time.time()
    oven = Remote(service, "gaussian", f"{rule}.oven 1", tags={"site": "a"}).feed(HIGH)
    assert told(receiver, rule, 1) == [("firing", ["oven 1"])] and time.time() < started + 10
    [message], [alert] = messages(receiver, rule), listed(service, rule)
    assert message["alerts"] == [
        {
            "name": oven.name,
            "tags": {"site": "a"},
            "since": alert["since"],
            "reason": f"{oven.name}'s mean is 100; the chance that it is above 50 is over 99.9%",
            "url": f"https://stats.example.org/bayesd/#/estimator?name={rule}.oven%201",
        }
    ]
    assert service.counter("bayesd_alerts_firing") >= 1 and message["alerts"][0]["reason"] in service.log
    oven.feed(LOW)
    assert told(receiver, rule, 2)[1:] == [("resolved", ["oven 1"])]
    assert [each["status"] for each in listed(service, rule)] == ["resolved"]


def test_a_thousand_that_fall_silent_go_in_one_message(service, receiver):
    rule = put_rule(service, {"silent_for": 2}, ["hook", "slack"])
    names = [f"{rule}.{number}" for number in range(1000)]
    for start in range(0, 1000, 200):
        observe(service, names[start : start + 200], [1])
        time.sleep(0.2)
    assert [(status, len(some)) for status, some in told(receiver, rule, 1)] == [("firing", 1000)]
    wait_until(lambda: any(rule in post.json["text"] for post in receiver.taken("/slack")), "Slack's message")
    assert receiver.taken("/slack")[-1].json["text"].endswith("and 980 more")
    service.http.delete(f"/v1/rules/{rule}")
    assert [(status, len(some)) for status, some in told(receiver, rule, 2)][1:] == [("resolved", 1000)]


def test_time_alone_resolves_a_window_and_a_half_life_and_so_does_deletion(service, receiver):
    rule = put_rule(service, {"above": 0.001}, kind="bernoulli")
    settings = {"window": {"window": {"seconds": 3}}, "fading": {"half_life": {"seconds": 1}}, "deleted": {}}
    for name, setting in settings.items():
        Remote(service, "bernoulli", f"{rule}.{name}", **setting).feed([1] * 8)
    Remote(service, "bernoulli", f"{rule}.prior")
    wait_until(lambda: listed(service, rule), "the alerts")
    service.http.delete(f"/v1/estimators/{rule}.deleted")
    wait_until(lambda: [each["status"] for each in listed(service, rule)] == ["resolved"] * 3, "all to resolve")
    assert {each["name"] for each in listed(service, rule)} == {f"{rule}.{name}" for name in settings}


def test_for_passes_over_a_glitch(service, receiver):
    rule = put_rule(service, {"above": 50}, **{"for": 3})
    started = time.time()
    observe(service, [f"{rule}.glitch", f"{rule}.lasting"], HIGH)
    time.sleep(1.2)
    observe(service, [f"{rule}.glitch"], LOW)
    assert told(receiver, rule, 1) == [("firing", ["lasting"])] and time.time() > started + 3


def test_incidents_open_brief_and_backfilled(service, receiver):
    rule = put_rule(service, {"incident": True}, kind="time_series")
    series = {
        "old": freezer(400, ago=3600, faults={300: -12.1}),
        "brief": freezer(400, faults={100: -5, 370: -12.1}),
        "open": freezer(400, faults={399: -12.1}),
    }
    for name, (values, times) in series.items():
        assert Remote(service, name=f"{rule}.{name}").feed(values, time=times).get()["incidents"]

    def changes(count):
        """However slow feeding has cut them into messages."""
        wait_until(lambda: sum(len(each["alerts"]) for each in messages(receiver, rule)) >= count, "the alerts")
        return sorted((name, status) for status, names in told(receiver, rule, 1) for name in names)

    assert changes(3) == [("brief", "firing"), ("brief", "resolved"), ("open", "firing")]
    reason = listed(service, rule)[0]["reason"]
    assert re.fullmatch(rf"{rule}\.open is -12\.1; expected -18\.\d+ to -17\.\d+", reason)
    for name in ("brief", "open"):
        Remote(service, name=f"{rule}.{name}").feed(freezer(30)[0])
    assert changes(4)[2:] == [("open", "firing"), ("open", "resolved")]


def test_a_forecast_fires_before_the_bound_is_reached(service, receiver):
    rule = put_rule(service, {"above": 95, "within": 86400}, kind="time_series")
    noise, times = freezer(300, step=600)
    for name, slope in (("filling", 0.1), ("steady", 0.0)):
        values = [78 + each + slope * step for step, each in enumerate(noise)]
        Remote(service, name=f"{rule}.{name}").feed(values, time=times)
    assert told(receiver, rule, 1) == [("firing", ["filling"])]
    assert "above 95 within 24 hours" in listed(service, rule)[0]["reason"]


def test_a_silenced_alert_is_listed_and_told_only_if_it_outlasts_the_silence(service, receiver):
    rule = put_rule(service, {"above": 50})
    silence = ok(service.http.post("/v1/silences", json={"rule": rule, "match": f"{rule}.hush*", "seconds": 600}))
    assert silence in ok(service.http.get("/v1/silences"))
    observe(service, [f"{rule}.{name}" for name in ("hushed", "hushed-brief", "loud")], HIGH)
    assert told(receiver, rule, 1) == [("firing", ["loud"])]
    assert sorted(each["silenced"] for each in listed(service, rule)) == [False, True, True]
    observe(service, [f"{rule}.hushed-brief"], LOW)
    wait_until(lambda: listed(service, rule)[-1]["status"] == "resolved", "one to resolve")
    service.http.delete(f"/v1/silences/{silence['id']}")
    assert told(receiver, rule, 2)[1:] == [("firing", ["hushed"])]
    refused(service.http.post("/v1/silences", json={"rule": "misspelt", "seconds": 1}), 404)


def test_names_and_tags_stay_text_in_slack(service, receiver):
    rule = put_rule(service, {"above": 50}, ["slack"])
    Remote(service, "gaussian", f"{rule}.<!channel>", tags={"a": "<@U1|x> & *b*\nc"}).feed(HIGH)
    wait_until(lambda: any(rule in post.json["text"] for post in receiver.taken("/slack")), "Slack's message")
    [body] = [post.json for post in receiver.taken("/slack") if rule in post.json["text"]]
    assert "&lt;!channel&gt;" in body["text"] and "a=&lt;@U1|x&gt; &amp; *b* c" in body["text"]
    assert body["mrkdwn"] is False and re.findall("<(.{8})", body["text"]) == ["https://"]


def test_a_message_too_large_for_its_contact_goes_in_parts(service, receiver):
    receiver.statuses["/other"] = lambda body: 413 if len(body) > 2000 else 200
    rule = put_rule(service, {"above": 50}, ["other"])
    observe(service, [f"{rule}.{number}" for number in range(20)], HIGH)
    wait_until(lambda: contact(service, "other")["sent"], "the message")
    parts = messages(receiver, rule, "/other")
    assert sum(len(part["alerts"]) for part in parts) == 20 and len({part["id"] for part in parts}) == len(parts) > 1


def test_a_contact_can_be_tested(service, receiver):
    assert ok(service.http.post("/v1/contacts/hook/test")) == {"delivered": True, "error": None}
    assert len(messages(receiver, "test")) == 1
    receiver.statuses["/other"] = 500
    assert ok(service.http.post("/v1/contacts/other/test")) == {"delivered": False, "error": "it answered 500"}
    refused(service.http.post("/v1/contacts/nobody/test"), 404)
