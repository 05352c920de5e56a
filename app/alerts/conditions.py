"""The four conditions of a rule, each judged for many estimators at once. Nothing here reads or writes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from app.alerts.alert import Alert, Finding
from app.alerts.rules import DEFAULT_CONFIDENCE, Rule, When
from app.alerts.wording import chance, duration, number
from app.engine.record import Header, Record
from estimators.distributions.base import Ordered, Undefined
from estimators.errors import EstimatorError
from estimators.estimate import Estimate
from estimators.forgetting import HalfLifeInSeconds
from estimators.kinds.time_series import TimeSeries
from estimators.numeric import LARGEST, iso_time
from estimators.queries import forecasting
from estimators.queries.quantity import Quantity, find
from estimators.queries.vectorised import stack_of
from estimators.series.incidents import END
from estimators.series.memory import INCIDENTS
from estimators.series.reports import Incident

BACKFILL_SECONDS = 600.0
"""Rows that are committed so long after their time are history."""
_BACKFILL_PAUSE = 5.0
"""How long an incident in such rows must stay open, since the next part of the file may hold its end."""
_HALF_LIVES_AHEAD = 4.0
_USUAL_SCALES = 4.5
"""Of a series' errors: wide enough for nearly all noise, and short of what opens an incident by itself."""
_AVERAGES = ("mean", "probability", "rate", "level", "quantiles")
"""Quantities that a reading draws toward itself."""


class Subject(Struct, gc=False):
    """An estimator, with the alert that the rule has for it so far."""

    name: str
    record: Any
    """A `Record` or, where the rule needs no state, a `Header`."""
    alert: Alert | None

    @property
    def is_firing(self) -> bool:
        return self.alert is not None and self.alert.status == "firing"


def needs_state(rule: Rule) -> bool:
    return rule.when.silent_for is None


def effort(rule: Rule, subjects: Sequence[Subject]) -> float:
    """Roughly the microseconds that `examine` takes."""
    if rule.when.within:
        return forecasting.EFFORT * len(subjects)
    if rule.when.incident or rule.when.silent_for:
        return 30.0 * len(subjects)
    return sum(each.record.model.effort(each.record.state) for each in subjects) / 4


@np.errstate(all="ignore")
def examine(rule: Rule, subjects: Sequence[Subject], now: float, watched_since: float) -> list[Finding]:
    """Judges a rule, and gives a finding for each subject. `watched_since` is when the rule came into force."""
    when = rule.when
    if when.silent_for:
        return [_silence(each.name, each.record, when.silent_for, now) for each in subjects]
    if when.incident:
        return [_not_a_series(each) or _incident(each, rule.for_, watched_since) for each in subjects]
    if when.within:
        return [_not_a_series(each) or _forecast(each, when) for each in subjects]
    return _bounds(subjects, when, now)


def _silence(name: str, record: Record | Header, seconds: float, now: float) -> Finding:
    begins = record.counted_at + seconds
    if now < begins:
        return Finding(False, f"{name} is counting rows again", begins, usual=(-math.inf, math.inf))
    reason = f"{name} has been silent for over {duration(seconds)}, since {iso_time(record.counted_at // 1)}"
    return Finding(True, reason, started=begins)


def _not_a_series(subject: Subject) -> Finding | None:
    kind = subject.record.model.kind
    if isinstance(kind, TimeSeries):
        return None
    problem = f"{subject.name} is a {kind.name}, and this condition needs a time_series"
    return Finding(False, problem, problem=problem, usual=(-LARGEST, LARGEST))


def _usual_readings(record: Record) -> tuple[float, float]:
    memory = record.state.statistic.memory()
    return float(memory.centre - _USUAL_SCALES * memory.scale), float(memory.centre + _USUAL_SCALES * memory.scale)


def _incident(subject: Subject, least_seconds: float, watched_since: float) -> Finding:
    name, record, alert = subject.name, subject.record, subject.alert
    incidents, cutoff = forecasting.incidents(record.model, record.state), record.counted_at - BACKFILL_SECONDS
    told = -1
    if alert and alert.episode and alert.episode[0] == record.incarnation:
        told = alert.episode[1] - (alert.status == "pending")
    recent = [(each, each.end) for each in incidents if each.end is not None and each.end >= cutoff]
    missed = [
        (each.start, _incident_reason(name, each))
        for each, end in recent
        if each.number > told and end - each.start >= least_seconds and record.counted_at >= watched_since
    ]
    is_open = bool(incidents) and incidents[-1].end is None
    episode = (record.incarnation, incidents[-1].number) if is_open or recent else None
    if not is_open:
        reason = f"{name} has no open incident"
        return Finding(False, reason, episode=episode, missed=missed, usual=_usual_readings(record))
    newest, delay = incidents[-1], _BACKFILL_PAUSE if record.state.clock < cutoff else 0.0
    if newest.type in ("spike", "dip") and _calm_since(record, newest) - newest.start < least_seconds:
        # A glitch stays open for a while, which must not pass for lasting.
        delay = math.inf
    return Finding(True, _incident_reason(name, newest), math.inf, newest.start, delay, episode, missed)


def _calm_since(record: Record, incident: Incident) -> float:
    """When the readings of an open incident became usual again, if they have."""
    memory = record.state.statistic.memory()
    return float(memory.incidents[incident.number % INCIDENTS, END]) if memory.quiet_rows else math.inf


def _incident_reason(name: str, incident: Incident) -> str:
    gaps = incident.value - incident.expected, incident.upper - incident.lower
    value, lower, upper = (number(each, *gaps) for each in (incident.value, incident.lower, incident.upper))
    verb = {"shift": "has shifted to", "noise": "is swinging as far as", "stuck": "is stuck at"}.get(
        incident.type, "is"
    )
    expected = "it to move" if incident.type == "stuck" else lower if lower == upper else f"{lower} to {upper}"
    return f"{name} {verb} {value}; expected {expected}"


def _is_enough(probability: float, when: When, subject: Subject) -> bool:
    """Whether a probability fires. It takes less to go on than to start, so that an alert does not flap."""
    return probability >= (when.confidence or DEFAULT_CONFIDENCE) / (2 if subject.is_firing else 1)


def _side(when: When) -> tuple[str, float]:
    return ("below", when.below or 0.0) if when.above is None else ("above", when.above)


def _range_of(when: When, *, is_past: bool) -> tuple[float, float]:
    """The readings on one side of the bound."""
    side, bound = _side(when)
    return (bound, LARGEST) if is_past == (side == "above") else (-LARGEST, bound)


def _forecast(subject: Subject, when: When) -> Finding:
    name, record, (side, bound) = subject.name, subject.record, _side(when)
    try:
        crossing = forecasting.crossing(record.model, record.state, when.above, when.below, when.within)
    except EstimatorError as error:
        return Finding(False, f"{name}: {error}", problem=f"{name}: {error}")
    if (probability := crossing["probability"]) is None:
        return Finding(False, f"{name} has too few readings for a forecast")
    last = record.state.last_value
    reason = f"{name} is {number(last, last - bound)}"
    if last > bound if side == "above" else last < bound:
        reason += f", already {side} {bound:,.15g}"
    else:
        reason += f"; the chance that it goes {side} {bound:,.15g} within {duration(when.within or 0)} is "
        reason += chance(probability) + (f", at about {crossing['time'][:16]}Z" if crossing["time"] else "")
    holds = _is_enough(probability, when, subject)
    (low, high), (least, most) = _usual_readings(record), _range_of(when, is_past=False)
    return Finding(holds, reason, usual=(low, high) if holds else (max(low, least), min(high, most)))


def _quantity(record: Record, of: str | None, time: float) -> tuple[Quantity, Ordered] | EstimatorError | None:
    """The quantity as of a time, with its distribution. None where there is too little data."""
    model = record.model
    state = model.as_of(record.state, model.moment("now", time))
    if state.weight < 1:
        return None
    try:
        quantity = find(model, state, of, {})
        distribution = quantity.ordered()
    except EstimatorError as error:
        return error
    return None if isinstance(distribution, Undefined) else (quantity, distribution)


def _probabilities(quantities: Sequence[Any], when: When) -> list[float]:
    """The probability that each is past the bound, or 0 where it has no distribution."""
    distributions = [each[1] for each in quantities if isinstance(each, tuple)]
    if len(distributions) > 1 and (stack := stack_of(distributions)):
        found = iter(stack.between(when.above, when.below).tolist())
    else:
        found = (float(each.between(when.above, when.below)) for each in distributions)
    return [next(found) if isinstance(each, tuple) else 0.0 for each in quantities]


def _bounds(subjects: Sequence[Subject], when: When, now: float) -> list[Finding]:
    quantities = [_quantity(each.record, when.of, now) for each in subjects]
    findings, fading = [], []
    for subject, quantity, probability in zip(subjects, quantities, _probabilities(quantities, when), strict=True):
        name, model, state = subject.name, subject.record.model, subject.record.state
        finding = Finding(_is_enough(probability, when, subject))
        if isinstance(quantity, EstimatorError):
            finding.reason = finding.problem = f"{name}: {quantity}"
        elif finding.holds != subject.is_firing:
            finding.reason = (
                _bound_reason(name, when, probability, *quantity) if quantity else f"{name} has too little data"
            )
        if isinstance(quantity, tuple) and quantity[0].name.startswith(_AVERAGES):
            finding.usual = _range_of(when, is_past=finding.holds)
        if not isinstance(model.forgetting, HalfLifeInSeconds):
            finding.due = model.holds_until(state, model.moment("now", now))
        elif isinstance(quantity, tuple):
            fading.append((subject, finding, _HALF_LIVES_AHEAD * model.forgetting.seconds))
        findings.append(finding)
    _look_ahead(fading, when, now)
    return findings


def _look_ahead(fading: list[tuple[Subject, Finding, float]], when: When, now: float) -> None:
    """Sets when each is due. A half-life changes an estimate all the time, so this finds how long its verdict lasts."""
    while fading:
        quantities = [_quantity(subject.record, when.of, now + seconds) for subject, _, seconds in fading]
        turning = []
        for (subject, finding, seconds), probability in zip(fading, _probabilities(quantities, when), strict=True):
            finding.due = now + seconds
            if seconds > 1 and _is_enough(probability, when, subject) != finding.holds:
                turning.append((subject, finding, seconds / 4))
        fading = turning


def _bound_reason(name: str, when: When, probability: float, quantity: Quantity, distribution: Ordered) -> str:
    (side, bound), source = _side(when), quantity.source
    fitted = source.value if isinstance(source, Estimate) else None
    value = float(distribution.moments()[0] if fitted is None else np.asarray(fitted)[quantity.index])
    value = value if math.isfinite(value) else float(distribution.quantile(0.5))
    estimate = f"{name}'s {quantity.name} is {number(value, value - bound)}"
    return f"{estimate}; the chance that it is {side} {bound:,.15g} is {chance(probability)}"
