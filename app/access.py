"""Who is asking: the rights and the pattern of the token behind the current request.

The caller is a context variable, so that searches, reads and writes keep to its pattern whatever the route.
Outside a request it is `ANYONE`. A task inherits the caller of whoever starts it, so start lasting tasks from the
service, not from a request.
"""

from collections.abc import Iterable
from contextvars import ContextVar
from typing import Literal, TypeAlias, get_args

from msgspec import Struct

from app.errors import Forbidden
from app.names import Pattern

Right: TypeAlias = Literal["read", "observe", "manage"]
ALL_RIGHTS: frozenset[Right] = frozenset(get_args(Right))


class Caller(Struct):
    """The bearer of one token."""

    name: str | None
    """The token's name, for the log. None where the service runs without tokens."""
    may: frozenset[Right]
    pattern: Pattern | None = None
    """The estimators that it reaches. None is all of them."""
    is_revoked: bool = False
    """Set when the token is removed or changed, so that its event streams end."""

    def require(self, name: str) -> None:
        """Raises `Forbidden` unless it reaches that estimator, whether or not one exists."""
        if self.pattern is not None and not self.pattern.matches(name):
            raise Forbidden(f"this token reaches only {self.pattern.text!r}, and not {name[:200]!r}")


ANYONE = Caller(None, ALL_RIGHTS)
caller: ContextVar[Caller] = ContextVar("caller", default=ANYONE)


def scope() -> Pattern | None:
    """The pattern that binds the current request, if any."""
    return caller.get().pattern


def require(name: str) -> None:
    """Raises `Forbidden` unless the current request reaches that estimator."""
    caller.get().require(name)


def require_all(names: Iterable[str]) -> None:
    if (current := caller.get()).pattern is not None:
        for name in names:
            current.require(name)


def reached(names: list[str]) -> list[str]:
    """Those of the names that the current request reaches."""
    pattern = scope()
    return names if pattern is None else list(filter(pattern.matches, names))


def can_see(match: str | None) -> bool:
    """Whether something that applies to `match`, such as a template, may apply to the current request's estimators."""
    pattern = scope()
    return pattern is None or pattern.overlaps(match or "*")


def require_pattern(match: str | None) -> None:
    """Raises `Forbidden` unless the current request reaches every name that `match` does. None stands for all."""
    pattern = scope()
    if pattern is not None and not pattern.covers(match or "*"):
        raise Forbidden(f"this token reaches only {pattern.text!r}, and this would apply to other names too")
