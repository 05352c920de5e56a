"""Putting alerts into messages, and messages into their contacts' bounded queues."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from time import time

from app.alerts.alert import Alert
from app.alerts.storage import Queue, Waiting, Writer, decode_alerts
from app.alerts.wording import counted
from app.log import log_event
from app.settings import MEGABYTE

MAX_ALERTS = 10_000
"""In one message."""
MAX_MESSAGES, MAX_BYTES = 1000, 64 * MEGABYTE
"""In one contact's queue."""


def in_messages(alerts: Iterable[Alert]) -> list[list[Alert]]:
    """As few groups of one rule and status as keep what happened to each estimator in order."""
    messages: list[list[Alert]] = []
    places: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
    latest: dict[tuple[str, str], int] = {}
    for alert in alerts:
        after, fitting = latest.get((alert.rule, alert.name), -1), places[alert.rule, alert.status]
        for place in fitting:
            if place > after and len(messages[place]) < MAX_ALERTS:
                break
        else:
            fitting.append(place := len(messages))
            messages.append([])
        messages[place].append(alert)
        latest[alert.rule, alert.name] = place
    return messages


def enqueue(stored: Writer, contact: str, alerts: Iterable[Alert]) -> None:
    """Queues alerts, within a commit. A full queue drops its oldest, since the newest say how things stand."""
    queue = stored.index.queues.setdefault(contact, Queue())
    for message in in_messages(alerts):
        key = stored.add_part(message)
        queue.messages.append(Waiting(key, len(stored.parts[key]), time()))
    size = sum(each.size for each in queue.messages)
    while len(queue.messages) > MAX_MESSAGES or (size > MAX_BYTES and len(queue.messages) > 1):
        size -= queue.messages[0].size
        drop(stored, contact, queue.messages[0], "its queue is full")


def drop(stored: Writer, contact: str, message: Waiting, why: str) -> None:
    """Gives up on a message, within a commit, and logs that."""
    queue, alerts = stored.index.queues[contact], decode_alerts(stored.parts[message.key])
    queue.messages.remove(message)
    queue.dropped += 1
    first = alerts[0]
    what = f"{counted(len(alerts), 'alert')} of the rule {first.rule!r}, {first.status}, such as: {first.reason}"
    facts = {"contact": contact, "rule": first.rule, "status": first.status, "count": len(alerts)}
    log_event("message_dropped", f"Dropped a message to {contact!r}, as {why}. It had {what}", logging.ERROR, **facts)
