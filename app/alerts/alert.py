"""An alert, and how a finding moves it between pending, firing and resolved."""

import math
from collections.abc import Sequence
from typing import Literal, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from estimators.numeric import iso_time

Episode: TypeAlias = tuple[bytes, int]
"""An incident's identity: its estimator's incarnation, and its number."""


class Alert(Struct, frozen=True, array_like=True, gc=False):
    """The alert of one rule for one estimator. The fields, in order, are the stored format."""

    rule: str
    name: str
    tags: dict[str, str]
    """As they were when it fired, since Alertmanager knows an alert by them."""
    status: Literal["pending", "firing", "resolved"]
    started: float
    """When its cause began."""
    changed: float
    """When it took this status."""
    reason: str
    episode: Episode | None = None
    told: tuple[str, ...] = ()
    """The contacts that were sent its firing, and so are owed its resolution."""
    is_brief: bool = False
    """It was over before it was seen."""

    def resolved(self, reason: str, now: float) -> "Alert":
        return replace(self, status="resolved", changed=now, reason=reason)

    @property
    def since(self) -> str:
        return iso_time(self.changed if self.status == "resolved" else self.started)


class Finding(Struct, gc=False):
    """What one look at one estimator shows of a rule's condition."""

    holds: bool
    reason: str = ""
    """May be left empty where the status stays as it is."""
    due: float = math.inf
    """When to look again, even if the estimator has not changed."""
    started: float = math.inf
    """When the condition began to hold, where that is known."""
    delay: float = 0.0
    """Seconds that it must hold, if more than the rule's `for`."""
    episode: Episode | None = None
    """The newest incident, while it is open or recent."""
    missed: Sequence[tuple[float, str]] = ()
    """The start and the reason of each incident that opened and closed since the last look."""
    problem: str | None = None
    """Why the rule cannot apply to this estimator."""
    usual: tuple[float, float] = (math.inf, -math.inf)
    """Readings in this range are unlikely to change the finding. If it is endless, no change can before `due`."""


class Step(Struct, gc=False):
    kept: Alert | None
    """What to remember. A resolved alert is kept while its incident could otherwise be told again."""
    ended: Alert | None
    missed: list[Alert]
    due: float


def advance(
    rule: str, name: str, tags: dict[str, str], old: Alert | None, found: Finding, wait: float, now: float
) -> Step:
    """What a finding makes of the alert so far. `wait` is the rule's `for`."""
    goes_on = old is not None and old.status != "resolved" and found.holds and old.episode == found.episode
    ended = None
    if old is not None and old.status == "firing" and not goes_on:
        ended = old.resolved(f"{name} has left that incident" if found.holds else found.reason, now)
    missed = [
        Alert(rule, name, tags, "firing", min(start, now), now, why, is_brief=True) for start, why in found.missed
    ]
    if not found.holds:
        marker = found.episode and Alert(rule, name, {}, "resolved", 0.0, 0.0, "", found.episode)
        return Step(marker, ended, missed, found.due)
    alert = (
        old if old and goes_on else Alert(rule, name, {}, "pending", min(found.started, now), now, "", found.episode)
    )
    if alert.status == "pending":
        fires_at = alert.changed + max(wait, found.delay)
        if now < fires_at:
            return Step(alert, ended, missed, min(found.due, fires_at))
        alert = replace(alert, tags=tags, status="firing", changed=now, reason=found.reason)
    return Step(alert, ended, missed, found.due)
