"""Sending more rows than one request holds."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import TypeVar

import msgspec

from bayesd.client.counts import add_counts, count_rejected, no_counts
from bayesd.client.errors import BadInput, BayesdError, TooLarge
from bayesd.client.inputs import SlicedRows
from bayesd.client.replies import Counts

Item = TypeVar("Item")

MAX_PART_ROWS = 100_000
"""The service takes this many event ids, or names, in a request."""
MAX_PART_BYTES = 16 * 2**20
_ROWS_TO_SIZE_UP = 100


async def send_in_parts(
    table: SlicedRows, send: Callable[[bytes, int], Awaitable[Counts]], *, skip_bad: bool, score: bool
) -> Counts:
    """`send` takes a body and the number of its first row. The same table is always cut at the same rows."""
    total, refusal = no_counts(), None
    start, size = 0, _rows_that_fit(table)
    while True:
        count = min(size, table.length - start)
        try:
            body = msgspec.json.encode(table.part(slice(start, start + count)))
            if len(body) > MAX_PART_BYTES and count > 1:
                raise TooLarge("the part is too large")
            counts = await send(body, start)
        except BayesdError as error:
            if isinstance(error, TooLarge) and count > 1:
                size = count // 2
                continue
            if not (skip_bad and isinstance(error, BadInput) and error.rejected_total == count > 0):
                error.rows_done = start
                error.rejected = [{**bad, "row": bad["row"] + start} for bad in error.rejected]
                raise
            counts, refusal = error.as_counts(), refusal or error
            if score:
                counts["scores"] = [{"tail": None, "log_density": None} for _ in range(count)]
        add_counts(total, counts, start)
        start += count
        if start >= table.length:
            break
    if refusal and count_rejected(total) == table.length:
        raise BadInput(refusal.detail, refusal.status, total["rejected"], table.length)
    total["ignored"] += table.left_out
    return total


def _rows_that_fit(table: SlicedRows) -> int:
    if table.length <= 10 * _ROWS_TO_SIZE_UP:
        return MAX_PART_ROWS
    sample = len(msgspec.json.encode(table.part(slice(_ROWS_TO_SIZE_UP))))
    return max(1, min(MAX_PART_ROWS, MAX_PART_BYTES // 2 * _ROWS_TO_SIZE_UP // sample))


def send_isolating(
    items: Sequence[Item], send: Callable[[Sequence[Item]], Counts]
) -> Iterator[tuple[Sequence[Item], Counts | BayesdError]]:
    """For unrelated items, sent with `on_error=skip`. Halves a body that is refused whole, down to the one at fault.

    Gives the items of each request with its counts, or a lone item with its error.
    """
    try:
        yield items, send(items)
    except (BadInput, TooLarge) as refusal:
        if refusal.rejected:
            yield items, refusal.as_counts()
        elif len(items) == 1:
            yield items, refusal
        else:
            yield from send_isolating(items[: len(items) // 2], send)
            yield from send_isolating(items[len(items) // 2 :], send)
