"""What the holder of the lease does: watches estimators, moves alerts on, and commits them with their messages."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Mapping
from time import monotonic, time

from msgspec.structs import replace

from app.alerts import outbox
from app.alerts.alert import Alert, Finding, advance
from app.alerts.courier import Courier, Directory
from app.alerts.inspection import Inspector, Outcome
from app.alerts.pacing import Pacer
from app.alerts.rules import Rule
from app.alerts.silences import Silence, Silences
from app.alerts.storage import Writer
from app.alerts.table import AlertTable
from app.alerts.watch import QUICKEST_PERIOD, Watch, scope_of
from app.engine.engine import Engine
from app.log import log_event

_SCANNING_SHARE = 0.03
"""Of a core, as far as the slowest period allows."""
_SLOWEST_PERIOD = 5.0
_LULLS = ((0.0, 1.5), (3.0, 0.3), (4.0, 0.0))
"""Changes that have waited so many seconds are committed once none has come for so many."""


class Judge:
    """Judges the rules, in `tasks`. What it has not committed when those end, the next judge finds again."""

    def __init__(
        self, engine: Engine, stored: Writer, silences: Silences, directory: Directory, tasks: asyncio.TaskGroup
    ) -> None:
        self.couriers: dict[str, Courier] = {}
        self._engine, self._stored, self._directory, self._tasks = engine, stored, directory, tasks
        self._silences, self._silenced = silences, list[Silence]()
        self._table, self._pacer = AlertTable(stored), Pacer()
        self._rules: Mapping[str, Rule] | None = None
        self._watched_since = dict(stored.index.watched_since)
        self._watches: dict[object, tuple[Watch, asyncio.Task[None]]] = {}
        self._period = QUICKEST_PERIOD
        self._news: list[Alert] = []
        self._owed: defaultdict[str, list[Alert]] = defaultdict(list)
        """By contact."""
        self._first_news_at = self._last_news_at = 0.0
        self._warned: set[str] = set()
        tasks.create_task(self._keep_committing())

    @property
    def lag(self) -> float:
        return max((watch.lag for watch, _ in self._watches.values()), default=0.0)

    async def follow(self, rules: Mapping[str, Rule], new_since: Mapping[str, float]) -> None:
        """Takes up the current rules, silences and contacts. `new_since` has when each rule may have appeared."""
        await self._read_silences()
        if rules is not self._rules:
            self._rules, self._warned = rules, set()
            self._watched_since = {name: self._watched_since.get(name, new_since[name]) for name in rules}
            self._watch(rules)
            self._tell_all()
        self._add_couriers()
        cost = sum(watch.scan_seconds for watch, _ in self._watches.values())
        self._period = min(max(cost / _SCANNING_SHARE, QUICKEST_PERIOD), _SLOWEST_PERIOD)

    def _watch(self, rules: Mapping[str, Rule]) -> None:
        groups: defaultdict[object, dict[str, Rule]] = defaultdict(dict)
        for name, rule in rules.items():
            groups[scope_of(rule)][name] = rule
        for scope, (watch, task) in list(self._watches.items()):
            if watch.rules != groups.get(scope):
                task.cancel()
                del self._watches[scope]
        alerted: defaultdict[str, list[str]] = defaultdict(list)
        for key, name in self._table.alerts:
            alerted[key].append(name)
        for key in alerted.keys() - rules.keys():
            for name in alerted[key]:
                self._apply(
                    Outcome(key, name, {}, Finding(False, f"{name} is no longer watched: its rule is gone")), 0.0
                )
        for scope in groups.keys() - self._watches.keys():
            group = groups[scope]
            inspector = Inspector(self._engine, group, self._watched_since, self._table.alerts.get)
            names = [name for key in group for name in alerted[key]]
            watch = Watch(self._engine, group, inspector, self._pacer, self._record, names)
            self._watches[scope] = watch, self._tasks.create_task(watch.run(lambda: self._period))

    def _add_couriers(self) -> None:
        for name in {*self._directory.contacts, *self._stored.index.queues} - self.couriers.keys():
            self.couriers[name] = Courier(name, self._directory, self._stored, self._table)
            self._tasks.create_task(self.couriers[name].run())

    async def _read_silences(self) -> None:
        before, self._silenced = self._silenced, await self._silences.active()
        if not set(before) <= set(self._silenced):
            self._tell_all()

    async def _record(self, outcomes: list[Outcome]) -> bool:
        alerts, rules = self._table.alerts, self._rules or {}
        telling = [
            each for each in outcomes if each.finding.holds or each.finding.episode or (each.rule, each.name) in alerts
        ]
        if any(each.finding.missed or (each.finding.holds and not self._is_firing(each)) for each in telling):
            # A silence that was acknowledged before the cause must hold.
            await self._read_silences()
        for each in outcomes:
            if each.finding.problem and each.rule not in self._warned:
                self._warned.add(each.rule)
                text = f"The rule {each.rule!r} cannot apply to every estimator that it matches. {each.finding.problem}"
                log_event("rule_inapplicable", text, logging.WARNING, rule=each.rule)
        count = len(self._news)
        for each in telling:
            self._apply(each, rules[each.rule].for_)
        return len(self._news) > count

    def _is_firing(self, outcome: Outcome) -> bool:
        alert = self._table.alerts.get((outcome.rule, outcome.name))
        return alert is not None and alert.status == "firing"

    def _apply(self, outcome: Outcome, wait: float) -> None:
        key, now = (outcome.rule, outcome.name), time()
        old = self._table.alerts.get(key)
        step = advance(*key, outcome.tags, old, outcome.finding, wait, now)
        outcome.finding.due = step.due
        if step.ended:
            self._resolve(step.ended)
        for alert in step.missed:
            self._resolve(self._fire(alert).resolved(f"{alert.name} has left that incident", now))
        is_new = step.kept is not None and step.kept is not old and step.kept.status == "firing"
        self._table.put(key, self._fire(step.kept) if step.kept and is_new else step.kept)

    def _fire(self, alert: Alert) -> Alert:
        self._note_news()
        self._news.append(alert)
        return self._tell(alert)

    def _resolve(self, alert: Alert) -> None:
        self._note_news()
        self._news.append(alert)
        self._table.add_resolved(alert)
        for contact in alert.told:
            self._owed[contact].append(alert)

    def _tell(self, alert: Alert) -> Alert:
        """Owes a firing alert to those of its rule's contacts that have not heard of it, unless it is silenced."""
        contacts = (self._rules or {})[alert.rule].contacts
        if contacts == alert.told or any(silence.covers(alert.rule, alert.name) for silence in self._silenced):
            return alert
        untold = tuple(contact for contact in contacts if contact not in alert.told)
        for contact in untold:
            self._note_news()
            self._owed[contact].append(alert)
        return replace(alert, told=alert.told + untold)

    def _tell_all(self) -> None:
        for key, alert in self._table.alerts.items():
            if alert.status == "firing" and (told := self._tell(alert)) is not alert:
                self._table.put(key, told)

    def _note_news(self) -> None:
        self._last_news_at = monotonic()
        if not self._news and not self._owed:
            self._first_news_at = self._last_news_at

    async def _keep_committing(self) -> None:
        while True:
            await asyncio.sleep(0.1)
            if self._news or self._owed:
                waited, lull = monotonic() - self._first_news_at, monotonic() - self._last_news_at
                if any(waited >= least and lull >= enough for least, enough in _LULLS):
                    await self._commit()
            elif self._table.has_changed or self._watched_since != self._stored.index.watched_since:
                await self._commit()

    async def _commit(self) -> None:
        async with self._stored.changing() as index:
            news, owed, self._news, self._owed = self._news, self._owed, [], defaultdict(list)
            index.watched_since = self._watched_since
            self._table.save()
            for contact, alerts in owed.items():
                outbox.enqueue(self._stored, contact, alerts)
        self._add_couriers()
        for contact in owed:
            self.couriers[contact].wake.set()
        for first, *others in outbox.in_messages(news):
            more = f" (and {len(others):,} more)" if others else ""
            text = f"Alert {first.status}, by the rule {first.rule!r}: {first.reason}{more}"
            level = logging.WARNING if first.status == "firing" else logging.INFO
            log_event(
                f"alert_{first.status}", text, level, rule=first.rule, estimator=first.name, count=1 + len(others)
            )
