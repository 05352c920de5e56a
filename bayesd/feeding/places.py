"""How a feed's requests are made safe to repeat: where each row stands in a source."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from bayesd.client.stamps import Stamps
from bayesd.feeding.chunks import Chunk
from bayesd.feeding.identity import Plan
from bayesd.feeding.journal import Journal
from bayesd.targets import Target
from estimators.inputs.rows import Indices

Request: TypeAlias = tuple[Indices, Indices | None, dict[str, Any]]
"""Rows of a chunk, their offsets if they have any, and the options that name their source or the request."""


class Place:
    """A place in a pipe with no name: safe to retry, but not to feed again."""

    can_resume = False

    def __init__(self, target: Target) -> None:
        self._target = target
        self._stamps = Stamps("pipe")

    def announce(self, chunk: Chunk, clock: str | None) -> None:
        """Called before a chunk is sent, and after the service has answered for the one before."""

    def requests(self, chunk: Chunk, rows: Indices) -> Iterator[Request]:
        yield rows, None, dict(self._stamps.next(len(rows), len(rows) if self._target.is_pattern else 1))

    def stop_at(self, row: int) -> None:
        """Called when the service has answered for the chunk's rows before this one, and has counted no later one."""

    def _source(self, name: str) -> dict[str, Any]:
        # The same rows under another mapping are other observations.
        return {"source": f"{name}#{self._target.mapping_digest}"}


class PlaceInSource(Place):
    """A place in an input that `--source` names. A row's offset is its number."""

    can_resume = True

    def __init__(self, target: Target, source: str) -> None:
        super().__init__(target)
        self._name = source

    def requests(self, chunk: Chunk, rows: Indices) -> Iterator[Request]:
        yield rows, chunk.first_row + rows, self._source(self._name)


class PlaceInFile(Place):
    """Rows that were fed before keep their offsets, and new ones are added to the journal."""

    can_resume = True

    def __init__(self, target: Target, plan: Plan, journal: Journal, path: str) -> None:
        super().__init__(target)
        for source in plan.earlier:
            journal.note_path(source, path)
        self._plan, self._journal = plan, journal
        self._sources = [*(source for source in plan.earlier if source is not plan.source), plan.source]
        self._index = np.array([*map(self._sources.index, plan.earlier), len(self._sources) - 1])
        self._origins = self._offsets = self._new = np.arange(0)
        """For the chunk in flight: each row's source and offset, and which rows are new."""
        self._rows_before, self._has_added = plan.source.rows, False

    def announce(self, chunk: Chunk, clock: str | None) -> None:
        plan, source = self._plan, self._plan.source
        origins, self._offsets = np.full(len(chunk), -1), np.zeros(len(chunk), np.intp)
        known = slice(chunk.first_row, chunk.first_row + len(chunk))
        size = len(plan.origins[known])
        origins[:size], self._offsets[:size] = plan.origins[known], plan.offsets[known]
        self._origins, self._new = self._index[origins], np.flatnonzero(origins < 0)
        self._rows_before = source.rows
        if len(self._new):
            self._offsets[self._new] = source.rows + np.arange(len(self._new))
            keys = chunk.keys[self._new]
            keys["time"] += plan.shift
            if self._has_added or not source.rows:
                source.answered, source.clock = source.rows, clock
            self._journal.append(source, keys)
            self._has_added = True

    def requests(self, chunk: Chunk, rows: Indices) -> Iterator[Request]:
        """The new rows go last, so that none is counted if an earlier request meets a bad row."""
        origins = self._origins[rows]
        for index in np.flatnonzero(np.bincount(origins)).tolist():
            some = rows[origins == index]
            yield some, self._offsets[some], self._source(self._sources[index].name)

    def stop_at(self, row: int) -> None:
        source = self._plan.source
        has_all_earlier = len(self._new) or self._offsets[:row].max(initial=-1) + 1 == source.rows
        if has_all_earlier and (kept := self._rows_before + int(np.count_nonzero(self._new < row))) >= source.answered:
            self._journal.cut(source, kept)
