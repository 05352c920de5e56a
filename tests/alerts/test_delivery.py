"""Messages through dead contacts, crashes, takeovers and outages, and to a real Alertmanager."""

import os
import signal
import time

import pytest

from tests.alerts.support import (
    HIGH,
    LOW,
    QUIET_SECONDS,
    contact,
    freezer,
    listed,
    messages,
    observe,
    put_rule,
    settings_file,
    told,
)
from tests.servers import Bayesd, RedisServer, wait_until
from tests.servers.alertmanager import PROGRAM, Alertmanager
from tests.servers.receiver import Receiver
from tests.servers.service import two_services
from tests.support import Remote, ok

JUDGING = "now judges"


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


def test_messages_wait_through_a_kill_and_a_dead_contact_delays_no_other(store_url, receiver, tmp_path):
    receiver.statuses = {"/hook": 500, "/slack": None}
    with Bayesd(store_url, config=settings_file(tmp_path, receiver)) as service:
        rule = put_rule(service, {"above": 50}, ["slack", "hook", "other"])
        series = put_rule(service, {"incident": True}, ["other"], kind="time_series")
        values, times = freezer(400, faults={370: -12.1})
        Remote(service, name=f"{series}.a").feed(values, time=times)
        observe(service, [f"{rule}.a", f"{rule}.b"], HIGH)
        told(receiver, rule, 1, "/other")
        observe(service, [f"{rule}.a"], LOW)
        expected = [("firing", ["a", "b"]), ("resolved", ["a"])]
        assert told(receiver, rule, 2, "/other") == expected
        wait_until(lambda: contact(service, "other")["sent"] == 4, "the deliveries to be noted")
        failing = contact(service, "hook")
        assert (failing["waiting"], failing["error"]) == (2, "it answered 500") and "'hook' is failing" in service.log
        assert service.counter("bayesd_contact_failing") == 1 and receiver.url not in service.log

        service.kill()
        [refused_id] = {post.headers["webhook-id"] for post in receiver.posts if post.path == "/hook"}
        receiver.statuses = {}
        service.start()
        started = time.time()
        assert told(receiver, rule, 2) == expected and time.time() < started + 5
        assert messages(receiver, rule)[0]["id"] == refused_id
        time.sleep(QUIET_SECONDS)
        assert [len(receiver.taken(path)) for path in ("/hook", "/slack", "/other")] == [2, 2, 4]
        assert contact(service, "hook") == failing | {"waiting": 0, "sent": 2, "error": None, "failing_since": None}
        assert "Traceback" not in service.log


def test_another_host_takes_over_from_a_frozen_one_and_nothing_is_told_twice(store_url, receiver, tmp_path):
    with two_services(store_url, config=settings_file(tmp_path, receiver)) as services:
        rule = put_rule(services[0], {"above": 50})
        observe(services[1], [f"{rule}.a"], HIGH)
        wait_until(lambda: contact(services[0], "hook")["sent"], "the first message")
        other, judge = sorted(services, key=lambda each: JUDGING in each.log)
        assert JUDGING not in other.log and listed(other, rule) == listed(judge, rule)

        def freeze():
            """Not within a transaction, where it would keep an SQLite file locked."""
            os.kill(judge.process.pid, signal.SIGSTOP)
            is_free = other.http.post(f"/v1/estimators/{rule}.b/observations", json={"values": HIGH}).is_success
            return is_free or os.kill(judge.process.pid, signal.SIGCONT)

        wait_until(freeze, "the judge to stop")
        started = time.time()
        assert told(receiver, rule, 2)[1] == ("firing", ["b"]) and time.time() < started + 30
        os.kill(judge.process.pid, signal.SIGCONT)
        observe(judge, [f"{rule}.a"], LOW)
        told(receiver, rule, 3)
        other.stop()
        started = time.time()
        observe(judge, [f"{rule}.b"], LOW)
        assert told(receiver, rule, 4)[2:] == [("resolved", ["a"]), ("resolved", ["b"])] and time.time() < started + 10


def test_two_workers_tell_once_through_an_outage_and_a_reload(receiver, tmp_path):
    rule = '[rules.r]\nmatch = "r.*"\nwhen = {above = 50}\nnotify = %s\n'
    config = settings_file(tmp_path, receiver, rule % '["hook"]')
    with RedisServer() as redis, Bayesd(redis.url, config=config, workers=2) as service:
        service.wait_for_workers()
        oven = Remote(service, "gaussian", "r.a").feed(HIGH)
        wait_until(lambda: contact(service, "hook")["sent"], "the first message")
        redis.kill()
        time.sleep(1)
        redis.start()
        settings_file(tmp_path, receiver, rule % '["hook", "other"]')
        service.process.send_signal(signal.SIGHUP)
        assert told(receiver, "r", 1, "/other") == [("firing", ["a"])]
        oven.feed(LOW)
        for path in ("/hook", "/other"):
            assert told(receiver, "r", 2, path) == [("firing", ["a"]), ("resolved", ["a"])]
        assert "Traceback" not in service.log


@pytest.mark.skipif(PROGRAM is None, reason="needs Alertmanager")
def test_alertmanager_hears_of_alerts_again_after_it_restarts(receiver, tmp_path):
    with Alertmanager(f"{receiver.url}/notified") as manager:
        more = f'[contacts.manager]\ntype = "alertmanager"\nurl = "{manager.url}"\n'
        with Bayesd(config=settings_file(tmp_path, receiver, more)) as service:
            rule = put_rule(service, {"above": 50}, ["manager"])
            tags = {"site": "a", "name": "x", "9 lives": "ü", "empty": ""}
            oven = Remote(service, "gaussian", f"{rule}.a", tags=tags).feed(HIGH)
            wait_until(lambda: manager.active(rule), "the alert")
            [alert] = manager.active(rule)
            labels = {"alertname": rule, "name": oven.name, "site": "a", "tag_name": "x", "tag_9_lives": "ü"}
            assert alert["labels"] == labels and alert["generatorURL"].endswith(oven.name)
            assert alert["annotations"] == {"summary": listed(service, rule)[0]["reason"]}

            manager.kill()
            manager.start()
            wait_until(lambda: manager.active(rule), "the alert to be sent again")
            ok(service.http.patch(oven.url, json={"tags": {"site": "b"}}))
            oven.feed(LOW)
            wait_until(lambda: "resolved" in [post.json["status"] for post in receiver.taken("/notified")], "its end")
            assert not manager.active(rule)
            assert ok(service.http.post("/v1/contacts/manager/test"))["delivered"] and manager.active("test")
