"""What every statistic offers, and the pages that keep a big one cheap to change."""

from typing import Any, Generic, Self, TypeVar

from msgspec import Struct

from estimators.errors import BadRow

Content = TypeVar("Content")

RETRACTION_PRECISION = 1e-6
"""A retraction is refused if rounding could move what remains by more than this share."""
DRIFT = 1e-9
"""How far long sums of faded weights may stray, as a share, from what is later taken out of them."""
RESCALE_BELOW = 2.0**-64
"""A statistic that fades through one scale multiplies it in when it falls below this."""
FORGOTTEN_SHARE = 1e-12
"""A statistic that holds rows drops those with less than this share of its weight."""


class Statistic(Struct, frozen=True, array_like=True, tag=True, gc=False):
    """An immutable summary of rows.

    The class name and the fields, in order, are the stored format: add fields only at the end, with defaults.

    A field holds finite numbers, text, a float64 array, a `Page`, another statistic, or a tuple or dict of those.
    Arrays are shared between states, so they are never written to.
    """

    def faded(self, factor: float) -> Self:
        """The statistic as if every weight so far had been multiplied by `factor`, which lies in (0, 1]."""
        raise NotImplementedError

    def merged(self, other: Self) -> Self:
        """The statistic as if it had also seen the other's data. Either may be empty."""
        raise NotImplementedError

    def is_finite(self) -> bool:
        """Whether nothing has overflowed. It is asked after every change, so it must be quick."""
        return True

    def is_spent(self) -> bool:
        """Whether this can be what is left once the last row is taken back. The rows' weight is checked apart."""
        return True


class Page(Generic[Content]):
    """A piece of a big statistic: a float64 array, or a dict from text to numbers. Text or bytes can be one too.

    A change makes new pages only for what it touches, and only new pages are written to a store.
    """

    __slots__ = ("__weakref__", "content", "key")

    def __init__(self, content: Content, key: bytes | None = None) -> None:
        self.content = content
        self.key = key


def require_finite(statistic: Any) -> Any:
    if not statistic.is_finite():
        raise BadRow("value", "is too large: with its weight and the data so far, the state would overflow")
    return statistic


class NeverHeld(BadRow):
    """A row to take back that cannot have been counted."""


def never_held() -> BadRow:
    return NeverHeld("replaces", "the estimator cannot have counted this value; check the value, weight and time")


def ruined_by_rounding() -> BadRow:
    return BadRow(
        "replaces",
        "this value dwarfs what would remain, so rounding would ruin the result; reset and send the data again",
    )


def remainder(total: float, removed: float) -> float:
    """What is left of a sum of non-negative terms when one is taken out."""
    if removed > total * (1 + DRIFT):
        raise never_held()
    left = total - removed
    return 0.0 if left <= total * DRIFT and not _exact(total, removed) else left


def _exact(*terms: Any) -> bool:
    return all(term < 2**53 and term % 1 == 0 for term in terms)
