"""What a request asks for, besides its rows."""

from collections.abc import Callable
from operator import attrgetter, is_
from typing import Any

from msgspec import Struct, field

from app import access
from app.engine.history import CUTS_PER_REQUEST
from app.names import Pattern
from app.writes.preconditions import Precondition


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
    precondition: Precondition | None = None
    """What `If-Match` and `If-None-Match` require of each estimator."""
    scope: Pattern | None = field(default_factory=access.scope)
    """The names that the sender may write to: by default its token's. Rows that name others are rejected."""


DEFAULT_OPTIONS = WriteOptions(0.0, scope=None)
NEUTRAL_OPTIONS = ("now", "skip_bad", "cuts", "scope")
"""Those that make no difference to a few good rows, for a name that the sender may write to."""


def defaults_but_for(defaults: Struct, *handled: str) -> Callable[[Any], bool]:
    """The one rule of every shortcut: all fields but those that it handles equal their defaults.

    So a field that is added later sends its requests the general way, until a shortcut learns of it.
    """
    # With only one name it would not give a tuple.
    others = attrgetter("__class__", "__class__", *[name for name in defaults.__struct_fields__ if name not in handled])
    expected = others(defaults)

    def has_defaults(given: Any) -> bool:
        # A column may be an array, which `==` would compare entry by entry.
        return all(map(is_, others(given), expected))

    return has_defaults
