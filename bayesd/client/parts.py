"""Sending more rows than one request holds."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from bayesd.client.counts import add_counts, count_rejected, count_rows, no_counts
from bayesd.client.errors import BadInput, BayesdError, TooLarge
from bayesd.client.inputs import SlicedRows
from bayesd.client.replies import Counts

Item = TypeVar("Item")

MAX_PART_ROWS = 100_000
"""The service takes this many event ids, or names, in a request."""
MAX_PART_BYTES = 16 * 2**20
_ROWS_TO_SIZE_UP = 100


async def send_in_parts(
    table: SlicedRows, send: Callable[[bytes, int], Awaitable[Counts]], options: Mapping[str, Any], *, skip_bad: bool
) -> Counts:
    """Sends a table, and adds up the replies. The same table is always cut at the same rows.

    `send` takes a body and the number of its first row.
    """
    total, refusal = no_counts(), None
    start, size = 0, _rows_that_fit(table)
    while True:
        count = min(size, table.length - start)
        # The service numbers the rows that melting gives.
        first_row = count_rows(total) if "melt" in options else start
        try:
            body = table.part(slice(start, start + count))
            if len(body) > MAX_PART_BYTES and count > 1:
                raise TooLarge("the part is too large")
            counts = await send(body, start)
        except BayesdError as error:
            if isinstance(error, TooLarge) and count > 1:
                size = count // 2
                continue
            if not (skip_bad and isinstance(error, BadInput) and error.rejected_total >= count > 0):
                error.rows_done = 0 if options.get("dry_run") else start
                error.rejected = [{**bad, "row": bad["row"] + first_row} for bad in error.rejected]
                raise
            counts, refusal = error.as_counts(), refusal or error
            if options.get("score"):
                counts["scores"] = [{"tail": None, "log_density": None} for _ in range(error.rejected_total)]
        if count == table.length and not refusal:
            total = counts
        else:
            add_counts(total, counts, first_row)
        start += count
        if start >= table.length:
            break
    if refusal and count_rejected(total) == count_rows(total):
        raise BadInput(refusal.detail, refusal.status, total["rejected"], count_rows(total))
    total["ignored"] += table.left_out
    return total


def _rows_that_fit(table: SlicedRows) -> int:
    if table.length <= 10 * _ROWS_TO_SIZE_UP:
        return MAX_PART_ROWS
    sample = len(table.part(slice(_ROWS_TO_SIZE_UP)))
    return max(1, min(MAX_PART_ROWS, MAX_PART_BYTES // 2 * _ROWS_TO_SIZE_UP // sample))


def send_isolating(
    items: Sequence[Item], send: Callable[[Sequence[Item]], Counts]
) -> Iterator[tuple[Sequence[Item], Counts | BayesdError]]:
    """Sends unrelated items with `on_error=skip`, halving a body that is refused whole down to the one at fault.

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
