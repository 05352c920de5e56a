"""From rows as they arrive to observations that a kind can add. All that depends on the clock is settled here."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import repeat
from typing import Any

import numpy as np

from estimators.errors import BadRow
from estimators.inputs.by_column import read_columns
from estimators.inputs.by_row import Readable, RowReader
from estimators.inputs.fields import TIME
from estimators.inputs.layouts import with_named_entries
from estimators.inputs.observations import LeftOut, Observations, Reading
from estimators.inputs.rows import ColumnSet, Rows
from estimators.inputs.times import MAX_SECONDS_FAST, held_back, read_time, without_blanks
from estimators.specification import Valid
from estimators.state import Layout

__all__ = ["FEW_ROWS", "LeftOut", "Reader", "Reading"]

FEW_ROWS = 4
"""Up to this many rows are quicker one by one in Python's floats than through NumPy."""


class Reader(RowReader):
    def __init__(self, kind: Readable, valid: Valid | None, cumulative: bool, memory: float | None) -> None:
        """`memory` is the seconds of a half-life or a window."""
        super().__init__(kind, valid, cumulative)
        self._slack = min(1.0, (memory or 100.0) / 100)

    def read(self, layout: Layout, rows: Rows, now: float, skip_bad: bool) -> Reading:
        """Checks the rows and settles their times. Without `skip_bad`, the first bad row is raised."""
        found = None
        if type(rows.value) is ColumnSet and self.kind.value.numeric and self.extra is None:
            layout, rows = with_named_entries(layout, rows, rows.value)
        if len(rows) > FEW_ROWS and rows.replaces is None:
            with suppress(BadRow):
                found = read_columns(self, layout, rows, now)
        reading, sent = found or self.read_rows(layout, rows, now, skip_bad)
        if self.cumulative and self.extra and self.extra.name == "trials" and np.all(np.equal(sent, now)):
            # Undated totals still come in order, and their rises need no times.
            sent = now - 1e-6 * np.arange(len(rows))[::-1]
            reading.observations.times = sent[np.asarray(reading.observations.positions, np.intp)]
        elif rows.time is not None and len(reading.observations) and not self._are_plain(sent, now):
            self._settle(reading.observations, np.asarray(sent), now)
        return reading

    def read_time(self, cell: Any, now: float) -> float:
        """The time that a lone row is counted at."""
        time = read_time(cell, now)
        return now if self._slack < time - now <= MAX_SECONDS_FAST else time

    def timed_values(self, rows: Rows, now: float) -> Iterator[tuple[Any, float]]:
        """Each row's `value` cell, as yet unread, and its time."""
        times: Any = repeat(now)
        if rows.time is not None:
            times = [read_time(cell, now) for cell in TIME.cells(rows.time)]
            if not self._are_plain(times, now):
                times = held_back(without_blanks(np.array(times), now), now, self._slack).tolist()
        yield from zip(self.kind.value.cells(rows.value), times, strict=False)

    def _are_plain(self, times: Any, now: float) -> bool:
        """Whether no time is blank beside a dated one, or too far ahead."""
        if type(times) is list:
            return bool(max(times) <= now + self._slack) and times.count(now) in (0, len(times))
        return bool(times.max() < now)

    def _settle(self, observations: Observations, sent: Any, now: float) -> None:
        rows = np.asarray(observations.positions)
        times, sent = held_back(without_blanks(sent, now), now, self._slack)[rows], sent[rows]
        if observations.replaced is not None:
            # A correction's time names the old row, so a neighbour's will not do.
            times = np.where([each is not None for each in observations.replaced] & (sent == now), now, times)
        if (times != sent).any():
            observations.stamps = np.where(sent == now, np.nan, sent)
        observations.times = times
