"""An operation with many ids, carried out in parts, so that the store serves others in between."""

import secrets
from collections.abc import Hashable
from time import time

from msgspec.structs import replace

from app.store.base import Attachments, Lease, Operation, Outcome, Seen, Stale, Store

IDS_PER_PART = 1500
_LEASE_SECONDS = 1.0


def needs_parts(operation: Operation) -> bool:
    """Staging would hide ids that a wipe, until it commits, must leave in force."""
    attachments = operation.attachments
    return attachments is not None and len(attachments.ids) > IDS_PER_PART and not attachments.wipe


async def exchange_in_parts(store: Store, lane: Hashable, operation: Operation) -> Outcome:
    """As `Store.exchange`. The ids are staged, hidden, and the commit of the head reveals them all at once."""
    attachments = operation.attachments
    assert attachments is not None
    token = secrets.token_hex(8) if operation.writes else ""
    lease = Lease(operation.lease.since if operation.lease else time(), _LEASE_SECONDS)
    seen: list[bytes] = []
    outcome: Outcome = None
    for start in range(0, len(attachments.ids), IDS_PER_PART):
        # After a repeat, nothing will commit, and the rest are only looked up.
        part = Attachments(ids=attachments.ids[start : start + IDS_PER_PART], staging="" if seen else token)
        [outcome] = await store.exchange(lane, [replace(operation, head=None, attachments=part, lease=lease)])
        if isinstance(outcome, Seen):
            seen += outcome.ids
        elif isinstance(outcome, Stale) and not token:
            seen += outcome.seen
        elif outcome is not None:
            return outcome
    if isinstance(outcome, Stale):
        return replace(outcome, seen=seen)
    if seen or not token:
        return Seen(seen) if seen else None
    revealing = replace(attachments, ids=(), staging=token, staged=len(attachments.ids))
    [outcome] = await store.exchange(lane, [replace(operation, attachments=revealing, lease=lease)])
    return outcome
