"""What users ask about alerts: which are firing, which would, and how the contacts fare."""

import heapq
import math
from collections.abc import Iterator
from time import time
from typing import Any

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from app import access
from app.alerts.alert import Alert, advance
from app.alerts.alerting import Alerting
from app.alerts.inspection import NAMES_PER_READ, Inspector
from app.alerts.rules import Rule
from app.alerts.silences import Silence
from app.alerts.storage import Queue
from app.views.search import Filter, matching_names
from estimators.numeric import iso_time

DEFAULT_LIMIT = 10_000
_NOTES = 5


def _describe(alert: Alert, silences: list[Silence]) -> dict[str, Any]:
    return {
        "rule": alert.rule,
        "name": alert.name,
        "tags": alert.tags,
        "status": alert.status,
        "since": alert.since,
        "reason": alert.reason,
        "silenced": any(silence.covers(alert.rule, alert.name) for silence in silences),
    }


def _queues(alerting: Alerting) -> dict[str, Queue]:
    """The queue of each contact in the settings file, and of any other for which messages wait."""
    contacts, queues = alerting.directory.contacts, alerting.stored.index.queues
    names = [*contacts, *(name for name, queue in queues.items() if queue.messages)]
    return {name: queues.get(name) or Queue() for name in names}


def _contacts(alerting: Alerting) -> Iterator[dict[str, Any]]:
    for name, queue in _queues(alerting).items():
        contact = alerting.directory.contacts.get(name)
        yield {
            "name": name,
            "type": contact and contact.type,
            "waiting": len(queue.messages),
            "sent": queue.sent,
            "dropped": queue.dropped,
            "error": queue.error,
            "failing_since": queue.failing_since and iso_time(queue.failing_since),
        }


async def list_alerts(alerting: Alerting, rule: str | None, wanted: Filter, limit: int) -> dict[str, Any]:
    """The alerts that are firing and then the latest resolved, each newest first."""
    patterns, tags = [each for each in (wanted.pattern, access.scope()) if each], set(wanted.tags)

    def passing(alerts: list[Alert], status: str) -> list[Alert]:
        alerts = [each for each in alerts if each.status == status and rule in (None, each.rule)]
        for pattern in patterns:
            alerts = [each for each in alerts if pattern.matches(each.name)]
        return [each for each in alerts if tags <= each.tags.items()] if tags else alerts

    (pages, resolved), silences = await alerting.stored.alerts(), await alerting.silences.active()

    def select() -> dict[str, Any]:
        firing = [alert for page in pages for alert in passing(page, "firing")]
        shown = heapq.nlargest(limit, firing, lambda alert: alert.started) + passing(resolved, "resolved")[::-1]
        return {"items": [_describe(alert, silences) for alert in shown[:limit]], "firing": len(firing)}

    effort = (5 + len(silences)) * (sum(map(len, pages)) + len(resolved))
    # The contacts' counts tell of every estimator.
    contacts = [] if access.scope() else list(_contacts(alerting))
    return await alerting.engine.threads.run(effort, select) | {"contacts": contacts}


async def dry_run(alerting: Alerting, key: str, rule: Rule) -> dict[str, Any]:
    """The alerts that a rule would fire now, but for its `for`."""
    access.require_pattern(rule.match)
    engine, silences = alerting.engine, await alerting.silences.active()
    inspector = Inspector(engine, {key: rule}, {key: math.inf}, lambda _: None)
    items, notes, matched, firing = list[dict[str, Any]](), list[str](), 0, 0
    async for names, _ in matching_names(engine, rule.pattern, tags=rule.tags):
        for start in range(0, len(names), NAMES_PER_READ):
            async for outcomes, _ in inspector.inspect(names[start : start + NAMES_PER_READ]):
                matched += len(outcomes)
                for each in outcomes:
                    each.finding.delay = 0.0
                    firing += each.finding.holds
                    if each.finding.problem and len(notes) < _NOTES:
                        notes.append(each.finding.problem)
                    alert = advance(key, each.name, each.tags, None, each.finding, 0.0, time()).kept
                    if alert and each.finding.holds and len(items) < DEFAULT_LIMIT:
                        items.append(_describe(alert, silences))
                await engine.threads.take_turn()
    return {"items": items, "firing": firing, "estimators": matched, "notes": notes}


class AlertMetrics(Collector):
    """The metrics of alerts, as last polled: the same on every worker, and there even while the store is down."""

    def __init__(self, alerting: Alerting) -> None:
        self._alerting = alerting

    def render(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        alerting, lease = self._alerting, self._alerting.lease.entries
        firing = GaugeMetricFamily("bayesd_alerts_firing", "Alerts that are firing.", labels=["rule"])
        for rule in alerting.known_rules:
            firing.add_metric([rule], alerting.stored.index.firing.get(rule, 0))
        yield firing
        lag = lease["lag"] + max(time() - lease["renewed_at"], 0.0) if lease else 0.0
        yield GaugeMetricFamily("bayesd_alerts_lag_seconds", "How long a change may have gone unjudged.", lag)
        families = [
            GaugeMetricFamily("bayesd_contact_failing", "Whether the last attempt failed.", labels=["contact"]),
            GaugeMetricFamily("bayesd_contact_messages_waiting", "Messages in the queue.", labels=["contact"]),
            CounterMetricFamily("bayesd_contact_messages_sent", "Messages delivered.", labels=["contact"]),
            CounterMetricFamily("bayesd_contact_messages_dropped", "Messages given up on.", labels=["contact"]),
            CounterMetricFamily("bayesd_contact_failures", "Attempts that failed.", labels=["contact"]),
        ]
        for name, queue in _queues(alerting).items():
            values = queue.error is not None, len(queue.messages), queue.sent, queue.dropped, queue.failures
            for family, value in zip(families, values, strict=True):
                family.add_metric([name], value)  # type: ignore[attr-defined]
        yield from families
