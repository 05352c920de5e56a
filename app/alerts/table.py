"""The judging worker's current alerts, in pages that are stored one by one."""

from collections import Counter, defaultdict
from typing import TypeAlias

from app.alerts.alert import Alert
from app.alerts.storage import Writer, decode_alerts

Key: TypeAlias = tuple[str, str]
"""A rule and an estimator."""
RESOLVED_KEPT = 1000
_PAGE_SIZE = 500


class AlertTable:
    """The current alerts. Pages fill in order, so alerts that fire and resolve together share a few."""

    def __init__(self, stored: Writer) -> None:
        self.alerts: dict[Key, Alert] = {}
        self.resolved = decode_alerts(stored.parts[stored.index.resolved]) if stored.index.resolved else []
        """The latest, oldest first."""
        self._stored = stored
        self._pages: defaultdict[int, dict[Key, Alert]] = defaultdict(dict)
        self._page_of: dict[Key, int] = {}
        self._firing = Counter(stored.index.firing)
        self._changed: set[int] = set()
        self._has_new_resolved = False
        self._filling = 0
        for number, part in stored.index.pages.items():
            page = self._pages[number] = {(each.rule, each.name): each for each in decode_alerts(stored.parts[part])}
            self.alerts |= page
            self._page_of |= dict.fromkeys(page, number)

    @property
    def has_changed(self) -> bool:
        return bool(self._changed) or self._has_new_resolved

    def put(self, key: Key, alert: Alert | None) -> None:
        """Sets an alert or, with None, removes it."""
        if alert == (old := self.alerts.get(key)):
            return
        self._firing[key[0]] += bool(alert and alert.status == "firing") - bool(old and old.status == "firing")
        if old is None:
            while len(self._pages[self._filling]) >= _PAGE_SIZE:
                self._filling += 1
            self._page_of[key] = self._filling
        number = self._page_of[key]
        self._changed.add(number)
        if alert is None:
            del self.alerts[key], self._pages[number][key], self._page_of[key]
            self._filling = min(self._filling, number)
        else:
            self.alerts[key] = self._pages[number][key] = alert

    def add_resolved(self, alert: Alert) -> None:
        self.resolved.append(alert)
        self._has_new_resolved = True

    def save(self) -> None:
        """Puts what has changed into the commit that is being made."""
        stored, index = self._stored, self._stored.index
        for number in self._changed:
            if page := self._pages[number]:
                index.pages[number] = stored.add_part(list(page.values()))
            else:
                index.pages.pop(number, None)
        if self._has_new_resolved:
            del self.resolved[:-RESOLVED_KEPT]
            index.resolved = stored.add_part(self.resolved)
        index.firing = dict(+self._firing)
        self._changed, self._has_new_resolved = set(), False
