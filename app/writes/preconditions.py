"""`If-Match` and `If-None-Match` on a change (RFC 9110, section 13), judged on the version that the commit replaces."""

import re
from collections.abc import Callable
from typing import TypeVar

from msgspec import Struct

from app.engine.transaction import Transaction
from app.errors import PreconditionFailed

Result = TypeVar("Result")

# A summary's ETag is the revision in hex, and after a hyphen how it was read.
_TAG = re.compile(r'(W/)?"([^"-]*)[^"]*"')
UNTAGGED = "-"
"""The version of something that exists and has no ETag: only `*` names it."""


class Precondition(Struct, frozen=True):
    """A request's two headers, as sent."""

    if_match: str | None = None
    if_none_match: str | None = None

    def require(self, what: str, version: str | None) -> None:
        """Raises `PreconditionFailed` unless they allow the change. None is the version of what does not exist."""
        if self.if_match is not None and not _names(self.if_match, version, weak_too=False):
            why = "does not exist" if version is None else "does not have this ETag; read it again"
            raise PreconditionFailed(f"If-Match: {what} {why}")
        if self.if_none_match is not None and _names(self.if_none_match, version, weak_too=True):
            raise PreconditionFailed(f"If-None-Match: {what} exists")

    def guarding(
        self, job: Callable[[Transaction], Result], *, creates: bool = False
    ) -> Callable[[Transaction], Result]:
        """The job, run only if they allow it. Unless it `creates`, an estimator that is not there stays a 404."""

        def guarded(transaction: Transaction) -> Result:
            record = transaction.record if creates else transaction.existing()
            # A change by an earlier job of this commit has no revision yet, and so no ETag that anyone holds.
            version = transaction.base.revision.hex() if transaction.base and not transaction.changed else UNTAGGED
            self.require(repr(transaction.name), None if record is None else version)
            return job(transaction)

        return guarded


UNCONDITIONAL = Precondition()


def _names(header: str, version: str | None, *, weak_too: bool) -> bool:
    if version is None:
        return False
    return header.strip() == "*" or any(tag == version and (weak_too or not weak) for weak, tag in _TAG.findall(header))
