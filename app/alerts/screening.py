"""Telling which changed estimators need a look at once, from their newest rows alone.

Reading a state and folding its log in costs some fifty times what appending a row did. So each look notes which
readings would be usual, and later rows are held against that. It only orders the work: no alert is decided here.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from app.alerts.inspection import Outcome
from app.engine.record import Record, format_of
from app.engine.row_log import RowFormat
from app.store.base import Store
from estimators.model import Model
from estimators.numeric import Array

_DIVISORS = ("trials", "exposure")


class _Expectation(Struct, gc=False):
    low: float
    high: float
    form: RowFormat
    size: int
    """The bytes of the log that have been seen."""
    last_row: bytes
    """The last of them, which shows whether it is still the same log."""


class Screened(Struct):
    """Changed estimators, by what their new rows are like."""

    usual: list[str] = []
    unusual: list[str] = []
    unknown: list[str] = []
    """Those that changed otherwise than by rows in their logs, or of which nothing was expected."""


def _format_of(record: Record) -> RowFormat | None:
    """The format of the record's log, or None unless each of its rows gives one reading."""
    model, extra = record.model, record.model.reader.extra
    is_plain = model.kind.value.numeric and not record.state.layout.size and (extra is None or extra.name in _DIVISORS)
    # A total gives a reading only with the one before it.
    return format_of(record) if is_plain and (record.log or not model.cumulative) else None


@np.errstate(all="ignore")
def _readings(model: Model, rows: NDArray[Any]) -> Array:
    """Each row's value, for one trial or unit of exposure. Of running totals, that of its rise from the row before."""
    values, extra = rows["value"], model.reader.extra
    if model.cumulative:
        spans = rows["extra" if extra and extra.name == "trials" else "time"]
        rises = np.diff(values, prepend=0)
        return np.where(rises == 0, 0.0, rises / np.diff(spans, prepend=0))
    return np.asarray(values if extra is None else values / np.nan_to_num(rows["extra"], nan=1.0))


class Screen:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._expected: dict[str, _Expectation] = {}
        self._timed: set[str] = set()
        """Those that no change can bring to fire before they are due."""

    def note(self, names: Iterable[str], outcomes: Iterable[Outcome]) -> None:
        """Takes in a look at some estimators. A reading is usual if it is so for every rule."""
        for name in names:
            self._expected.pop(name, None)
            self._timed.discard(name)
        ranges: dict[str, tuple[float, float, Any]] = {}
        for each in outcomes:
            low, high, _ = ranges.get(each.name, (-math.inf, math.inf, None))
            ranges[each.name] = max(low, each.finding.usual[0]), min(high, each.finding.usual[1]), each.record
        for name, (low, high, record) in ranges.items():
            if (low, high) == (-math.inf, math.inf):
                self._timed.add(name)
            elif low <= high and (form := _format_of(record)):
                self._expected[name] = _Expectation(
                    low, high, form, len(record.log), record.log[-form.dtype.itemsize :]
                )

    async def sort(self, changed: Sequence[str], into: Screened) -> int:
        """Adds each that needs a look, sooner or later, to its list. Returns how many logs that took."""
        names = [name for name in changed if name in self._expected]
        if len(names) < len(changed):
            into.unknown += [name for name in changed if name not in self._expected and name not in self._timed]
        if not names:
            return 0
        tails: defaultdict[RowFormat, dict[str, bytes]] = defaultdict(dict)
        starts = [each.size - len(each.last_row) for each in map(self._expected.__getitem__, names)]
        for name, start, tail in zip(names, starts, await self._store.logs(names, starts), strict=True):
            expected = self._expected[name]
            if tail and tail.startswith(expected.last_row) and not len(tail) % expected.form.dtype.itemsize:
                tails[expected.form][name] = tail if expected.form.model.cumulative else tail[len(expected.last_row) :]
                expected.size, expected.last_row = start + len(tail), tail[-expected.form.dtype.itemsize :]
            else:
                del self._expected[name]
                into.unknown.append(name)
        for form, of_form in tails.items():
            for name, is_unusual in zip(of_form, self._are_unusual(form, of_form), strict=True):
                if is_unusual:
                    del self._expected[name]
                (into.unusual if is_unusual else into.usual).append(name)
        return len(names)

    def _are_unusual(self, form: RowFormat, tails: dict[str, bytes]) -> list[bool]:
        counts = np.array(list(map(len, tails.values()))) // form.dtype.itemsize
        owners, expected = np.arange(len(tails)).repeat(counts), list(map(self._expected.__getitem__, tails))
        lows, highs = np.array([each.low for each in expected]), np.array([each.high for each in expected])
        readings = _readings(form.model, np.frombuffer(b"".join(tails.values()), form.dtype))
        is_usual = (lows[owners] <= readings) & (readings <= highs[owners])
        if form.model.cumulative:
            is_usual[counts.cumsum() - counts] = True
        return list((np.bincount(owners[~is_usual], minlength=len(tails)) > 0).tolist())
