"""Long calls over big texts, made so that the event loop gets the interpreter between them."""

from collections.abc import Callable
from time import perf_counter, sleep
from typing import Any, AnyStr, TypeVar

Item = TypeVar("Item")

_CHARACTERS_A_STEP = 2**20
_LONG_SECONDS = 0.005


def then_rest(work: Callable[..., Item], *arguments: Any, **options: Any) -> Item:
    """Makes a call that cannot be cut up. After a long one it pauses, so that whoever waited can finish."""
    started = perf_counter()
    result = work(*arguments, **options)
    if perf_counter() - started > _LONG_SECONDS:
        sleep(_LONG_SECONDS)
    return result


def occurrences(text: AnyStr, character: AnyStr) -> int:
    starts = range(0, len(text), _CHARACTERS_A_STEP)
    return sum([text.count(character, start, start + _CHARACTERS_A_STEP) for start in starts])


def encoded(text: str, start: int) -> bytes:
    """`text[start:].encode()`. A long join lets go of the interpreter."""
    return b"".join([text[at : at + _CHARACTERS_A_STEP].encode() for at in range(start, len(text), _CHARACTERS_A_STEP)])
