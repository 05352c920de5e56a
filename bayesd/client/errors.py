"""What the client raises.

BayesdError
├── Refused                  the service said no, and nothing of that request was counted
│   ├── Denied               401, 403
│   ├── NotFound             404
│   ├── Conflict             409
│   ├── PreconditionFailed   412
│   ├── TooLarge             413
│   └── BadInput             400, 415, 422
├── Unavailable              no answer, or 503, for as long as it was tried; a write may have counted
└── Undelivered              a writer's rows that were rejected or given up
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from bayesd.client.replies import Counts, Rejected


class BayesdError(Exception):
    """Raised as itself for a reply that has no other meaning, such as a 500."""

    def __init__(
        self, detail: str, status: int | None = None, rejected: Sequence[Rejected] = (), rejected_total: int = 0
    ) -> None:
        super().__init__(detail)
        self.detail = detail
        """The cause and the remedy."""
        self.status = status
        self.rejected = list(rejected)
        """The first 1,000 bad rows."""
        self.rejected_total = rejected_total or len(rejected)
        self.rows_done = 0
        """Of an input sent in parts: the rows of the parts that went through before this error."""

    def __str__(self) -> str:
        earlier = f" (in the part that starts at row {self.rows_done}; the rows before that are counted)"
        return self.detail + (earlier if self.rows_done else "")


class Refused(BayesdError):
    def as_counts(self) -> Counts:
        """The reply that a request whose rows are all bad would have had."""
        return Counts(
            accepted=0,
            duplicates=0,
            missing=0,
            out_of_range=0,
            rejected=self.rejected,
            rejected_total=self.rejected_total,
            ignored=[],
        )


class Denied(Refused):
    pass


class NotFound(Refused):
    pass


class Conflict(Refused):
    pass


class PreconditionFailed(Refused):
    """What `if_match` guards has changed since it was read."""


class TooLarge(Refused):
    pass


class BadInput(Refused):
    pass


class Unavailable(BayesdError):
    was_sent = True
    """False if no attempt even got a connection, so that nothing can have counted."""


class Failure(NamedTuple):
    row: dict[str, Any]
    reason: str
    may_have_counted: bool


class Undelivered(BayesdError):
    def __init__(self, detail: str, failures: Sequence[Failure] = (), count: int = 0) -> None:
        super().__init__(detail)
        self.failures = list(failures)
        """As many of the rows as the writer could keep."""
        self.count = count


BY_STATUS: dict[int, type[BayesdError]] = {
    **dict.fromkeys([400, 415, 422], BadInput),
    **dict.fromkeys([401, 403], Denied),
    404: NotFound,
    409: Conflict,
    412: PreconditionFailed,
    413: TooLarge,
    # The service itself says only 503. The others come from proxies before it.
    **dict.fromkeys([408, 429, 502, 503, 504], Unavailable),
}
