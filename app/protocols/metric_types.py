"""The metrics whose suffix misleads: a counter with no `_total`, or a gauge that ends in `_count`.

Remote write 1.0 states types apart from samples, once a minute, and to one worker. So they are kept in the store.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import islice

from app import access
from app.engine.engine import Engine
from app.engine.record import Record
from app.engine.transaction import Transaction
from app.names import MAX_NAME_LENGTH, Pattern
from app.protocols.models import model_for
from app.protocols.series import Role, escape_part, role_by_suffix
from app.writes.documents import Document
from app.writes.templates import Templates
from estimators.errors import BadSpecification
from estimators.model import Model

MAX_TYPES = 10_000
_LEARNT_AT_ONCE = 500
_YOUNG_ROWS = 600
"""An estimator with more has not merely come before its metric's type, and is never started again."""


class MetricTypes:
    def __init__(self, engine: Engine, templates: Templates, gauges: Sequence[str]) -> None:
        self._engine, self._templates = engine, templates
        self._document = Document(engine.store, "metric types", 2 * MAX_TYPES, 16)
        patterns = [Pattern(text) for text in gauges]
        self._is_listed = lru_cache(65_536)(lambda metric: any(pattern.matches(metric) for pattern in patterns))

    async def exceptions(self, metrics: Iterable[str]) -> dict[str, Role]:
        """The roles of those metrics that the settings or a sender's metadata speak of."""
        stored, distinct = await self._document.read(), set(metrics)
        roles = {metric: Role(stored[metric]) for metric in distinct & stored.keys()} if stored else {}
        return roles | dict.fromkeys(filter(self._is_listed, distinct), Role.GAUGE)

    async def learn(self, declared: Mapping[str, Role]) -> None:
        """Where senders disagree a metric stays a gauge, so that its estimators do not keep starting again."""
        stored = await self._document.read()
        news = (
            (metric, role)
            for metric, role in declared.items()
            if role != stored.get(metric, role_by_suffix(metric)) and stored.get(metric) != Role.GAUGE
            if 0 < len(metric) < MAX_NAME_LENGTH and _may_declare(metric) and not self._is_listed(metric)
        )
        roles = dict(islice(news, max(min(_LEARNT_AT_ONCE, MAX_TYPES - len(stored)), 0)))
        for metric in roles:
            # OpenMetrics names the family of the counter `x_total` as `x`, which may also be a gauge's name.
            if roles[metric] is Role.COUNTER and await self._names(f"{metric}_total", 1):
                roles[metric] = Role.GAUGE
        if roles:
            await self._document.change(lambda entries: entries | roles)
        for metric, role in roles.items():
            if (believed := Role(stored.get(metric, role_by_suffix(metric)))) is not role:
                await self._start_again(await self._names(metric, 100_000), believed, role)

    async def _names(self, metric: str, limit: int) -> list[str]:
        bare, store = escape_part(metric), self._engine.store
        return [name for name in await store.names(bare, "", 1) if name == bare] + await store.names(
            f"{bare};", "", limit
        )

    async def _start_again(self, names: list[str], believed: Role, role: Role) -> None:
        """Replaces the estimators that took totals for readings, or readings for totals, until the type came."""
        names = access.reached(names)
        templates, jobs = await self._templates.matching(names), {}
        for name in names:
            with suppress(BadSpecification):
                template = templates.get(name)
                jobs[name] = partial(_replace, model_for(template, believed), model_for(template, role))
        await self._engine.change_each(jobs)


def _may_declare(metric: str) -> bool:
    """A type holds for all of a metric's series, so a token must reach them all."""
    scope = access.scope()
    return scope is None or scope.covers(f"{escape_part(metric)};*")


def _replace(wrong: Model, right: Model, transaction: Transaction) -> None:
    record = transaction.record
    if record and record.model.encoded == wrong.encoded != right.encoded and record.state.n <= _YOUNG_ROWS:
        transaction.replace(Record.new(right, record.metadata, transaction.now))
