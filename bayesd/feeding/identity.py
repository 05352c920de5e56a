"""Which rows of a file were fed before, and under which source and offset each row is sent.

Rows that were fed before are sent again under their earlier offsets. The service skips those that it has counted, so
an interrupted feed needs no other care.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from hashlib import sha256
from uuid import uuid4

import numpy as np
from msgspec import Struct, field

from app.errors import BadInput
from bayesd.feeding.journal import Journal, Source, opening_of
from bayesd.feeding.keys import Keys
from bayesd.feeding.overlap import Overlap, compare_dated, compare_undated, resolution
from estimators.inputs.rows import Indices

_UNDATED_COMPARED = 20
_BYTES_BEYOND_CHANCE = 200


class Plan(Struct):
    source: Source
    """Takes the new rows."""
    earlier: list[Source] = []
    origins: Indices = field(default_factory=lambda: np.arange(0))
    """For each of the file's first rows, the index in `earlier` of the source that has it, or -1 if it is new."""
    offsets: Indices = field(default_factory=lambda: np.arange(0))
    """Its offset there."""
    shift: int = 0
    """What to add to an undated row's place in the file, to have it in the source's terms."""
    notes: list[str] = []


class Identifier:
    """Compares one file with the journal."""

    def __init__(self, journal: Journal, path: str, head: bytes, read_keys: Callable[[], tuple[Keys, str | None]]):
        """`head` is the start of the file's text. `read_keys` gives all its rows, and how their times were read."""
        self._journal, self._path, self._head, self._read_keys = journal, path, head, read_keys
        self._sources = journal.sources()
        known = {source.name for source in self._sources}
        self._earlier_feeds = [feed for feed in journal.earlier_feeds() if feed.source not in known]

    @cached_property
    def _file(self) -> tuple[Keys, str | None]:
        return self._read_keys()

    def plan(self, named: str | None, is_target_empty: Callable[[], bool]) -> Plan:
        """Plans the feed. Raises BadInput where skipping some rows and counting them could both be wrong."""
        chosen = next((source for source in self._sources if source.name == named), None)
        if (self._sources or self._earlier_feeds) and is_target_empty():
            # It was reset, or is another service. A file may still go on from its own beginning, which leaves no hole.
            plan = self._by_rows(None, asks=False) if self._sources and named is None else None
            if (
                plan
                and plan.earlier == [plan.source]
                and (plan.offsets == np.arange(len(plan.offsets)))[plan.origins == 0].all()
            ):
                self._journal.forget_all_but(plan.source.name)
                return plan
            self._journal.forget_all_but(None)
            self._sources, self._earlier_feeds = self._journal.sources(), []
            if named is None:
                return Plan(self._new_source())
            chosen = next((source for source in self._sources if source.name == named), None)
        if named is not None and not (chosen and named.startswith("file:")):
            return self._by_number(chosen or self._new_source(named))
        plan = self._by_rows(chosen, asks=chosen is None) if self._sources else Plan(self._new_source())
        if not plan.earlier and chosen:
            return self._by_number(chosen)
        return plan if plan.earlier else self._after_earlier_release() or plan

    def _by_number(self, source: Source) -> Plan:
        """As many rows as the source has are taken for its own, whatever they hold."""
        if not source.rows:
            return Plan(source)
        keys, clock = self._file
        offsets = np.arange(min(source.rows, len(keys)))
        if len(keys) >= source.rows:
            source.clock = clock
            self._journal.amend(source, offsets, keys[: source.rows])
        return Plan(source, [source], np.zeros(source.rows, np.intp), np.arange(source.rows))

    def _by_rows(self, chosen: Source | None, *, asks: bool) -> Plan:
        keys = self._file[0]
        plan = Plan(self._new_source(), [], np.full(len(keys), -1), np.zeros(len(keys), np.intp))
        doubts = []
        for source, found, offsets, is_comparable in self._overlaps(chosen) if len(keys) else ():
            is_taken = plan.origins[found.new] >= 0
            # A source that repeats rows of another was counted beside it, so it is another machine's.
            if (found.verdict == "other" and source is not chosen) or is_taken.any():
                continue
            if found.verdict == "doubt" and source is not chosen:
                doubts.append((source, found))
            elif not is_comparable:
                if not plan.earlier and not found.shift and len(keys) >= source.rows:
                    return self._by_number(source)
                doubts.append((source, found))
            elif len(found.new):
                self._take(plan, source, found, offsets[found.old])
        for source, found in doubts:
            if asks and (plan.origins[found.new] < 0).all():
                raise _question(source.paths[-1], source.name, "rows that may be the same as those fed from")
        is_new = plan.origins < 0
        first = plan.earlier[0] if plan.earlier else None
        if first and (first.answered == first.rows or (np.diff(is_new[(plan.origins == 0) | is_new] * 1) >= 0).all()):
            plan.source = first  # Otherwise its new rows would pass those that an interrupted feed left uncounted.
        else:
            plan.shift = 0
        if not first and any(self._path in source.paths for source in self._sources):
            plan.notes.append("other rows were fed from this path before, so this is taken as a new file")
        return plan

    def _take(self, plan: Plan, source: Source, found: Overlap, offsets: Indices) -> None:
        is_unanswered = offsets >= source.answered
        if (np.diff(offsets[is_unanswered][np.argsort(found.new[is_unanswered])]) < 0).any():
            raise BadInput(
                f"its rows were reordered since the feed of {source.paths[-1]} was cut off: finish that first"
            )
        plan.origins[found.new], plan.offsets[found.new] = len(plan.earlier), offsets
        plan.shift = plan.shift if plan.earlier else found.shift
        plan.earlier.append(source)
        if found.is_changed.any():
            rows = found.new[found.is_changed]
            keys = self._file[0][rows]
            keys["time"] += found.shift
            self._journal.amend(source, offsets[found.is_changed], keys)
            which = (
                f"row {rows[0] + 1:,} has" if len(rows) == 1 else f"{len(rows):,} rows from {rows.min() + 1:,} on have"
            )
            plan.notes.append(f"{which} changed since the last feed; what was counted then stays")

    def _overlaps(self, chosen: Source | None) -> Iterator[tuple[Source, Overlap, Indices, bool]]:
        """Each source that could share rows with the file, the likeliest first, and whether its times compare."""
        keys, clock = self._file
        first, last, step, opening = (
            int(keys["time"].min()),
            int(keys["time"].max()),
            resolution(keys["time"]),
            opening_of(keys),
        )
        latest_here = next((source for source in self._sources if source.paths[-1] == self._path), None)
        recent = {source.name for source in self._sources[:_UNDATED_COMPARED]}

        def rank(source: Source) -> tuple[bool, ...]:
            return source is not chosen, source.address != self._journal.address, self._path not in source.paths

        for source in sorted(self._sources, key=rank):
            found = None
            if clock is not None and source.clock is not None:
                margin = max(step, resolution(np.array([source.first, source.last]))) - 1
                if source.first - margin <= last and first <= source.last + margin:
                    old, offsets = self._journal.keys(source, first - margin, last + margin)
                    if len(old):
                        found = compare_dated(keys, old, (source.first, source.last), self._path in source.paths)
                        yield source, found, offsets, True
                if source.clock == clock or (found and found.verdict != "other"):
                    continue
            is_here = self._path in source.paths
            if is_here or source is chosen or source.name in recent or source.opening == opening:
                old, offsets = self._journal.keys(source)
                is_comparable = clock is None and source.clock is None
                if is_comparable:
                    yield source, compare_undated(keys, old, source is latest_here), offsets, True
                    continue
                # The same file may be read with another zone, or have dates that were ambiguous while it was short.
                new = keys.copy()
                new["time"], old["time"] = np.arange(len(new)), offsets
                found = compare_undated(new, old, False)
                if found.verdict == "same" or is_here:
                    yield source, found, offsets, False

    def _after_earlier_release(self) -> Plan | None:
        for feed in self._earlier_feeds:
            if sha256(self._head[: feed.length]).digest() == feed.digest_of_head:
                if feed.path == self._path or feed.length >= _BYTES_BEYOND_CHANCE:
                    return Plan(self._new_source(feed.source))
                raise _question(feed.path, feed.source, "rows that may be the same as those fed from")
        if not any(self._path in source.paths for source in self._sources):
            for feed in self._earlier_feeds:
                if feed.path == self._path:
                    raise _question(feed.path, feed.source, "rows that cannot be compared with those that 0.1 fed from")
        return None

    def _new_source(self, name: str | None = None) -> Source:
        if name is None:
            # By its content, so that a machine with no journal still knows the same file.
            name = f"file:{sha256(self._head).hexdigest()[:16]}"
            if name in {source.name for source in self._sources} | {feed.source for feed in self._earlier_feeds}:
                name += f"-{uuid4().hex[:8]}"
        return Source(name, self._journal.address, [self._path])


def _question(path: str, source: str, what: str) -> BadInput:
    return BadInput(
        f"it has {what} {path}. If they are the same, add --source {source} to skip them and count the rest. "
        "If all its rows are new, add --source NEW-NAME"
    )
