"""A settings file with contacts, and ways to see what they were told."""

import base64
import time

import numpy as np
from standardwebhooks import Webhook

from tests.servers import wait_until
from tests.support import fresh, ok

SECRET = "whsec_" + base64.b64encode(b"0123456789abcdef0123456789abcdef").decode()
HIGH, LOW = [99, 100, 101, 100, 99, 101], [-300, -301, -299] * 10
QUIET_SECONDS = 3.5
"""Longer than an alert takes to be told."""


def settings_file(folder, receiver, more=""):
    path = folder / "bayesd.toml"
    hooks = [
        f'[contacts.{name}]\ntype = "webhook"\nurl = "{receiver.url}/{name}"\nsecret = "{SECRET}"\n'
        for name in ("hook", "other")
    ]
    slack = f'[contacts.slack]\ntype = "slack"\nurl = "{receiver.url}/slack"\n'
    path.write_text('public_url = "https://stats.example.org/bayesd/"\n' + "".join([*hooks, slack, more]))
    return path


def put_rule(service, when, notify=("hook",), kind="gaussian", template=None, **more):
    """A rule and a template for the names that start with the name that is returned."""
    name = fresh()
    ok(service.http.put(f"/v1/templates/{name}", json={"match": f"{name}.*", "kind": kind, **(template or {})}))
    ok(service.http.put(f"/v1/rules/{name}", json={"match": f"{name}.*", "when": when, "notify": notify, **more}))
    return name


def observe(service, names, values):
    rows = [{"name": name, "value": value} for name in names for value in values]
    assert ok(service.http.post("/v1/observations", json=rows))["accepted"] == len(rows)


def messages(receiver, rule, path="/hook"):
    """Those of one rule that were taken, with their signatures checked."""
    verified = [Webhook(SECRET).verify(post.body, post.headers) for post in receiver.taken(path)]
    return [message for message in verified if message["rule"] == rule]


def told(receiver, rule, count, path="/hook"):
    """Each message's status and names, once there are so many."""
    wait_until(lambda: len(messages(receiver, rule, path)) >= count, f"message {count}")
    return [
        (message["status"], [alert["name"].removeprefix(f"{rule}.") for alert in message["alerts"]])
        for message in messages(receiver, rule, path)
    ]


def listed(service, rule):
    return ok(service.http.get("/v1/alerts", params={"rule": rule}))["items"]


def contact(service, name):
    [found] = [each for each in ok(service.http.get("/v1/alerts"))["contacts"] if each["name"] == name]
    return found


def freezer(count, ago=0.0, step=5.0, faults=None):
    """Steady readings that end `ago` seconds before now, with `faults` by position."""
    values = np.random.default_rng(3).normal(-18, 0.2, count)
    for position, value in (faults or {}).items():
        values[position] = value
    return values.tolist(), (time.time() - ago - step * np.arange(count)[::-1]).tolist()
