"""The latest refused rows and requests, kept because shippers do not read replies."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from time import time

import msgspec
from msgspec import Struct

from app.errors import Unavailable
from app.store.base import Store
from estimators.numeric import iso_time

KEPT_PER_REQUEST = 20
_LONGEST_TEXT = 500


class Reject(Struct):
    reason: str
    name: str | None = None
    """The estimator, unless the row or request names none."""
    row: int | None = None
    """None where the whole request was refused."""
    field: str | None = None
    source: str | None = None
    line: int | None = None
    """The row's line in a CSV, where that is known."""
    rejected_total: int | None = None
    """The bad rows of its request, where not all of them are kept."""


async def record_rejects(store: Store, rejects: Iterable[Reject]) -> None:
    now = iso_time(time())
    entries = [
        msgspec.json.encode({"time": now} | {key: _fit(cell) for key, cell in msgspec.structs.asdict(reject).items()})
        for reject in islice(rejects, KEPT_PER_REQUEST)
    ]
    # The sender's reply matters more than the log.
    with suppress(Unavailable):
        await store.add_rejects(entries)


def _fit(cell: object) -> object:
    return cell[:_LONGEST_TEXT].encode(errors="replace").decode() if isinstance(cell, str) else cell
