"""Finding which of some estimators need another look: those whose revision has changed, or whose timer is due.

Commits mark nothing, so that writers pay nothing for rules.
"""

import asyncio
import math
import re
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from itertools import islice
from time import monotonic, time

from app.alerts.inspection import NAMES_PER_READ, Inspector, Outcome
from app.alerts.pacing import Pacer
from app.alerts.rules import Rule
from app.alerts.screening import Screen, Screened
from app.engine.engine import Engine
from app.errors import Unavailable
from app.names import MAX_NAME_LENGTH, Pattern
from app.views.search import matching_names

_SECONDS_PER_NAME, _SECONDS_PER_CALL = 3e-6, 2e-4
"""What listing a name, or reading its revision, costs."""
_SECONDS_PER_LOG = 1.5e-5
_NAMES_PER_SCAN = 1000
_LISTING_SHARE = 0.01
"""Of a core, while no estimator seems to have come or gone."""
_ROUTINE_SHARE = 0.25
"""Of the time, for estimators whose new rows are all usual."""
_SECONDS_OF_BACKLOG = 3.0
"""How long to work through changed estimators before scanning again."""
_FEW = 2000
QUICKEST_PERIOD = 0.5


def scope_of(rule: Rule) -> tuple[str, tuple[tuple[str, str], ...]]:
    """Rules with the same scope share one watch, and so one listing of names and one reading of each state."""
    return rule.pattern.prefix, rule.tags


class Watch:
    """Follows the estimators of some rules. `names` get a first look even if they are gone.

    `record` takes the outcomes, and says whether any alert fired or resolved.
    """

    def __init__(
        self,
        engine: Engine,
        rules: Mapping[str, Rule],
        inspector: Inspector,
        pacer: Pacer,
        record: Callable[[list[Outcome]], Awaitable[bool]],
        names: Iterable[str],
    ) -> None:
        self.rules = rules
        self.scan_seconds = 0.0
        """Roughly what a scan costs."""
        self._engine, self._inspector, self._pacer, self._record = engine, inspector, pacer, record
        prefix, self._tags = scope_of(next(iter(rules.values())))
        self._listed = Pattern(f"{prefix[: MAX_NAME_LENGTH - 1]}*")
        self._matches = re.compile("|".join({rule.pattern.regex for rule in rules.values()})).match
        self._names: list[str] = []
        self._count, self._list_at = -1, 0.0
        self._revisions: dict[str, bytes] = {}
        self._due: dict[str, float] = {}
        self._restless: set[str] = set()
        """Those that the last scan found changed."""
        self._scanned_at = monotonic()
        self._queue = OrderedDict.fromkeys(names, self._scanned_at)
        """Names to look at, each with the earliest time at which it may have changed."""
        self._routine: OrderedDict[str, float] = OrderedDict()
        """Those that have had only usual rows since their last look, which take turns."""
        self._screen = Screen(engine.store)

    @property
    def lag(self) -> float:
        """The seconds for which a change, other than by usual rows, may have gone unjudged."""
        return monotonic() - min([self._scanned_at, *self._queue.values()])

    async def run(self, period: Callable[[], float]) -> None:
        while True:
            started, has_news = monotonic(), False
            with suppress(Unavailable):
                await self._scan()
                has_news = await self._work(self._queue, _SECONDS_OF_BACKLOG)
                has_news |= await self._work(self._routine, _ROUTINE_SHARE * period())
                if self._queue:
                    continue
            # More may be about to fire, and should go in the same message.
            await asyncio.sleep(QUICKEST_PERIOD if has_news else max(started + period() - monotonic(), 0.1))

    async def _list(self) -> None:
        """Lists the names afresh, unless that is costly and the store holds as many estimators as it did."""
        count, cost = await self._engine.store.count(), 0.0
        if count == self._count and monotonic() < self._list_at:
            return
        names: list[str] = []
        async for page, _ in matching_names(self._engine, self._listed, tags=self._tags):
            names += filter(self._matches, page)
            cost += (seconds := _SECONDS_PER_CALL + _SECONDS_PER_NAME * len(page))
            await self._pacer.rest_after(seconds)
        self._names, self._count, self._list_at = names, count, monotonic() + cost / _LISTING_SHARE

    async def _scan(self) -> None:
        started, known, cost = monotonic(), self._revisions, 0.0
        changed: dict[str, bytes] = {}
        screened = Screened()
        await self._list()
        for start in range(0, len(self._names), _NAMES_PER_SCAN):
            names, logs = self._names[start : start + _NAMES_PER_SCAN], 0
            revisions = await self._engine.store.revisions(names)
            if revisions != (before := list(map(known.get, names))):
                some = {name: new for name, new, old in zip(names, revisions, before, strict=True) if new != old}
                changed |= some
                logs = await self._screen.sort(list(some), screened)
            cost += (seconds := _SECONDS_PER_CALL + _SECONDS_PER_NAME * len(names))
            await self._pacer.rest_after(seconds + _SECONDS_PER_LOG * logs)
        restless = changed.keys() & known.keys()
        known |= changed
        gone = known.keys() - self._names if len(known) > len(self._names) else set()
        for name in gone:
            del known[name]
        now = time()
        others = [*(name for name, due in self._due.items() if due <= now), *gone, *screened.unknown]
        self._enqueue(screened.unusual, others)
        self._routine.update(dict.fromkeys(screened.usual, 0.0))
        self.scan_seconds, self._scanned_at, self._restless = cost, started, restless

    def _enqueue(self, unusual: list[str], others: list[str]) -> None:
        """A few that are unusual, or were quiet until now, go first, so that no restless fleet holds them up."""
        self._queue.update({name: self._scanned_at for name in (*unusual, *others) if name not in self._queue})
        for sudden in ([name for name in others if name not in self._restless], unusual):
            if len(sudden) <= _FEW:
                for name in reversed(sudden):
                    self._queue.move_to_end(name, last=False)

    async def _work(self, queue: OrderedDict[str, float], allowed_seconds: float) -> bool:
        has_news, deadline = False, monotonic() + allowed_seconds
        while queue and monotonic() < deadline:
            names, found = list(islice(queue, NAMES_PER_READ)), list[Outcome]()
            async for outcomes, seconds in self._inspector.inspect(names):
                has_news |= await self._record(outcomes)
                found += outcomes
                await self._pacer.rest_after(seconds)
            for name in names:
                for times in (self._queue, self._routine, self._due):
                    times.pop(name, None)
            for each in found:
                if each.finding.due < self._due.get(each.name, math.inf):
                    self._due[each.name] = each.finding.due
            self._screen.note(names, found)
        return has_news
