"""What reading a body gives."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count, pairwise, repeat
from typing import Any

import numpy as np
from msgspec import Struct, structs

from estimators.errors import BadRow
from estimators.inputs.rows import Column, Indices, Rows, Selection, take
from estimators.pacing import paced


class Batch(Struct, gc=False):
    """Rows in the order sent, with the fields by which a repeat is known."""

    rows: Rows
    event_ids: list[str | None] | None = None
    offsets: Indices | None = None
    """Each row's place in its source, where the rows state it themselves in an `offset` field."""
    positions: Indices | None = None
    """Each row's number in the body, where that is not simply 0, 1, 2…"""

    def __getitem__(self, selection: Selection) -> "Batch":
        event_ids: Any = self.event_ids and take(self.event_ids, selection)
        offsets = None if self.offsets is None else self.offsets[selection]
        if self.positions is not None:
            positions = self.positions[selection]
        else:
            positions = np.arange(*selection.indices(len(self.rows))) if isinstance(selection, slice) else selection
        return Batch(self.rows[selection], event_ids, offsets, positions)


class Body(Struct):
    """The rows of one request or message as columns, and the estimators that they are for."""

    batch: Batch
    names: str | list[str]
    """The one estimator of all the rows, or each row's."""
    count: int
    """All rows of the body, the rejected too."""
    rejected: Sequence[BadRow] = ()
    """Rows that no kind could take (no value field, a bad time, name or id, a malformed line). Not in `batch`."""
    ignored: Sequence[str] = ()
    tags: Mapping[str, dict[str, str]] = {}
    """By name, the raw values that it was built from. An estimator that the rows create takes them as tags."""
    rejected_names: Mapping[int, str] = {}
    """The estimators of the rejected rows, by row, where rows name theirs."""
    notes: Sequence[str] = ()
    """What the sender should know of how the body was read."""
    preview: dict[str, Any] | None = None
    """The columns and first rows as they were found, if that was asked for."""
    first_line: int | None = None
    """As `Table.first_line`."""

    def name_of(self, row: int) -> str | None:
        if isinstance(self.names, str):
            return self.names
        if row in self.rejected_names:
            return self.rejected_names[row] or None
        positions = self.batch.positions
        at = row if positions is None else int(np.searchsorted(positions, row))
        return self.names[at] if at < len(self.names) and (positions is None or positions[at] == row) else None

    def batches(self) -> dict[str, Batch]:
        """The rows of each estimator."""
        return {self.names: self.batch} if isinstance(self.names, str) else split(self.batch, self.names)


def factorize(cells: Sequence[Any]) -> tuple[list[Any], Indices]:
    """The distinct cells in order of appearance, and which of them each cell is."""
    code_of: dict[Any, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(code_of.__getitem__, paced(cells)), np.intp, len(cells))
    return list(code_of), codes


def split(batch: Batch, names: Sequence[str]) -> dict[str, Batch]:
    """Groups rows by estimator. Every column is sorted once, so that each group is a slice of it."""
    distinct, codes = factorize(names)
    # NumPy's stable sort is a radix sort for small integer types.
    whole = batch[np.argsort(codes.astype(np.min_scalar_type(len(distinct))), kind="stable")]
    spans = [slice(start, end) for start, end in pairwise([0, *np.bincount(codes).cumsum().tolist()])]

    def pieces(column: Column | None) -> Any:
        return repeat(None) if column is None else map(column.__getitem__, spans)

    rows = map(Rows, *map(pieces, structs.astuple(whole.rows)))
    batches = map(Batch, rows, pieces(whole.event_ids), pieces(whole.offsets), pieces(whole.positions))
    return dict(zip(distinct, batches, strict=True))
