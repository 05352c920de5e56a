"""The rows of many estimators as entries for their logs."""

from collections.abc import Sequence
from itertools import compress, pairwise
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from app.engine.appends import Entries
from app.engine.cursors import HIGHEST_MARK, Cursors
from app.engine.row_log import RowFormat
from app.ingest.batch import Batch, factorize
from app.writes.counting import unused_fields
from app.writes.deduplication import body_suffix, key_ids, offsets_of, row_ids
from app.writes.options import WriteOptions
from estimators.inputs.rows import Indices


class Group(Struct):
    """Some estimators, and their rows in that order."""

    names: Sequence[str]
    batch: Batch
    sizes: Indices

    @property
    def starts(self) -> Indices:
        """The position of each estimator's first row."""
        return np.asarray(self.sizes.cumsum() - self.sizes)

    def only(self, wanted: NDArray[Any]) -> "Group":
        names = list(compress(self.names, wanted.tolist()))
        return Group(names, self.batch[np.flatnonzero(wanted.repeat(self.sizes))], self.sizes[wanted])

    def each(self, cells: Sequence[Any]) -> list[Sequence[Any]]:
        """A column's cells for each estimator."""
        return [cells[start:end] for start, end in pairwise([0, *self.sizes.cumsum().tolist()])]


def encoded_entries(
    group: Group, slots: Indices, each_format: list[Any], options: WriteOptions, unused: set[str]
) -> Entries:
    """Reads each estimator's rows together with those of all that have its format."""
    rows, sizes = group.batch.rows, group.sizes
    formats, codes = factorize(each_format)
    widths = {form.dtype.itemsize for form in formats if form}
    entries = np.empty(len(rows), f"V{widths.pop()}" if len(widths) == 1 and len(rows) == len(sizes) else object)
    times, gaps = np.full(len(rows), np.nan), np.zeros(len(formats))
    marks = None if options.source is None else offsets_of(group.batch, options) + 1
    row_codes = codes.repeat(sizes)
    for code, at in enumerate(np.split(row_codes.argsort(kind="stable"), np.bincount(row_codes).cumsum()[:-1])):
        form: RowFormat | None = formats[code]
        if form is not None:
            logged = form.encode(rows if len(formats) == 1 else rows[at], options.by_time, options.now)
            if marks is not None and form.has_marks:
                logged["mark"] = marks[at]
            entries[at], times[at] = logged.view(f"V{logged.itemsize}"), logged["time"]
            gaps[code] = form.least_gap(options.by_time)
            unused.update(unused_fields(form.model, rows))
    earliest, newest = times - gaps[row_codes], times
    if len(rows) > len(sizes):
        starts, is_in_order = group.starts, earliest >= np.roll(times, 1)
        is_in_order[starts] = True
        earliest = np.where(np.logical_and.reduceat(is_in_order, starts), earliest[starts], np.nan)
        entries = np.array([b"".join(filter(None, some)) for some in group.each(entries.tolist())], object)
        newest = times[starts + sizes - 1]
    return Entries(slots, entries, sizes, earliest, newest)


def entries_with_ids(
    cursors: Cursors, group: Group, slots: Indices, options: WriteOptions, unused: set[str]
) -> Entries:
    """The encoded rows, with all by which a repeat would be known. One that is plainly a repeat cannot be appended."""
    entries = encoded_entries(group, slots, cursors.formats[slots].tolist(), options, unused)
    if options.source is not None:
        offsets = offsets_of(group.batch, options)
        lowest, highest = np.minimum.reduceat(offsets, group.starts), np.maximum.reduceat(offsets, group.starts)
        are_fit = (lowest >= cursors.marks[slots]) & (highest < HIGHEST_MARK)
        entries.earliest[~are_fit | (cursors.sources[slots] != np.array(options.source, object))] = np.nan
        entries.marks = highest + 1
    incarnations, positions = cursors.incarnations[slots], np.arange(len(slots))
    if event_ids := group.batch.event_ids:
        digests = row_ids(incarnations.repeat(group.sizes).tolist(), event_ids)
        entries.ids, entries.id_entries = list(filter(None, digests)), positions.repeat(group.sizes)
        if len(entries.ids) < len(digests):
            entries.id_entries = entries.id_entries[list(map(bool, digests))]
        if len(digests) > len(slots) and len(set(entries.ids)) < len(entries.ids):
            entries.earliest[[has_repeats(list(filter(None, some))) for some in group.each(digests)]] = np.nan
    if options.key is not None:
        entries.ids, entries.id_suffix = (
            [*entries.ids, *key_ids(incarnations.tolist(), options.key)],
            body_suffix(options),
        )
        entries.id_entries = positions if entries.id_entries is None else np.append(entries.id_entries, positions)
    return entries


def has_repeats(ids: Sequence[bytes]) -> bool:
    return len(set(ids)) < len(ids)
