"""What a request asks for, besides its rows."""

from msgspec import Struct, field

from app import access
from app.engine.history import CUTS_PER_REQUEST
from app.names import Pattern


class WriteOptions(Struct, gc=False):
    """What holds for every row of one request."""

    now: float
    skip_bad: bool = False
    score: bool = False
    source: str | None = None
    offset: int | None = None
    key: bytes | None = None
    fingerprint: bytes = b""
    cuts: int = CUTS_PER_REQUEST
    """The most history points that one estimator's rows may leave."""
    dry_run: bool = False
    """Find what would be counted and refused, and change nothing."""
    by_time: bool = False
    """Know a row by its estimator and time: `dedupe=time`."""
    scope: Pattern | None = field(default_factory=access.scope)
    """The names that the sender may write to: by default its token's. Rows that name others are rejected."""
