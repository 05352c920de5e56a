"""Reading estimators and putting them to rules, in short steps."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from functools import partial
from time import thread_time, time
from typing import Any

from msgspec import Struct

from app.alerts.alert import Alert, Finding
from app.alerts.conditions import Subject, effort, examine, needs_state
from app.alerts.rules import Rule
from app.engine.engine import Engine
from app.engine.record import decode_header, expires_at
from app.errors import Unavailable, UnknownFormat
from app.views.search import Filter, passing_heads, records_of

NAMES_PER_READ = 64
_RECORDS_PER_STEP = 16
_SECONDS_PER_HEAD, _SECONDS_PER_BYTE = 1e-5, 3e-9
_MOST_SECONDS_TO_DECODE = 5e-4


class Outcome(Struct, gc=False):
    """A finding, with the rule and the estimator that it is about."""

    rule: str
    name: str
    tags: dict[str, str]
    finding: Finding
    record: Any = None
    """What the finding is from: see `Subject`."""


class Inspector:
    """Applies rules that all ask for the same tags. `watched_since` has when each came into force."""

    def __init__(
        self,
        engine: Engine,
        rules: Mapping[str, Rule],
        watched_since: Mapping[str, float],
        alert_of: Callable[[tuple[str, str]], Alert | None],
    ) -> None:
        self._engine, self._rules, self._watched_since, self._alert_of = engine, rules, watched_since, alert_of
        self._filter = Filter(tags=next(iter(rules.values())).tags)
        self._needs_state = any(map(needs_state, rules.values()))

    async def inspect(self, names: Sequence[str]) -> AsyncIterator[tuple[list[Outcome], float]]:
        """The outcomes, a few at a time, each time with the seconds of work that they took."""
        try:
            heads = await passing_heads(self._engine, list(names), self._filter)
            size = _RECORDS_PER_STEP if self._needs_state else NAMES_PER_READ
            while names:
                yield await self._step(names[:size], heads)
                names = names[size:]
        except Exception as error:
            if isinstance(error, Unavailable) and not isinstance(error, UnknownFormat):
                raise
            # One estimator that cannot be read or judged must not stop the alerts of the rest.
            if len(names) == 1:
                problem = f"{names[0]} cannot be judged: {error!r}"
                yield (
                    [Outcome(rule, names[0], {}, Finding(False, problem, problem=problem)) for rule in self._rules],
                    0.0,
                )
                return
            for half in (names[: len(names) // 2], names[len(names) // 2 :]):
                async for step in self.inspect(half):
                    yield step
                await asyncio.sleep(0)

    async def _step(self, names: Sequence[str], heads: dict[str, bytes]) -> tuple[list[Outcome], float]:
        started, held = thread_time(), {name: heads[name] for name in names if name in heads}
        records: Mapping[str, Any]
        if self._needs_state:
            records = await records_of(self._engine, held)
        else:
            records = {name: decode_header(name, head) for name, head in held.items()}
        # Other requests' time is in this too, if the records had to be waited for.
        seconds = min(thread_time() - started, _MOST_SECONDS_TO_DECODE * len(names))
        seconds += _SECONDS_PER_HEAD * len(names) + _SECONDS_PER_BYTE * sum(map(len, held.values()))
        outcomes: list[Outcome] = []
        for key, rule in self._rules.items():
            subjects = []
            for name in names:
                alert = self._alert_of((key, name))
                if name in records and rule.pattern.matches(name):
                    subjects.append(Subject(name, records[name], alert))
                elif alert is not None:
                    outcomes.append(Outcome(key, name, {}, Finding(False, f"{name} is gone, or no longer matches")))
            found, spent = await self._engine.threads.run(effort(rule, subjects), partial(self._examine, key, subjects))
            outcomes += found
            seconds += spent
        return outcomes, seconds

    def _examine(self, key: str, subjects: list[Subject]) -> tuple[list[Outcome], float]:
        started, outcomes = thread_time(), []
        findings = examine(self._rules[key], subjects, time(), self._watched_since[key])
        for subject, finding in zip(subjects, findings, strict=True):
            if expiry := expires_at(subject.record):
                finding.due = min(finding.due, expiry)
            outcomes.append(Outcome(key, subject.name, subject.record.metadata.tags, finding, subject.record))
        return outcomes, thread_time() - started
