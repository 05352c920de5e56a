"""Stamps as scripts return them. `for_reply` in lua/stamps.lua describes a member's."""

from typing import Any

from app.store.blocks import Blocks
from app.store.rules import joined


class Stamps:
    """Reads those of one reply, in order."""

    def __init__(self) -> None:
        self._logs: dict[bytes, Blocks] = {}

    def read(self, stamp: bytes | list[Any] | None) -> bytes | None:
        """The stamp, with the entries that follow it."""
        if not isinstance(stamp, list):
            return stamp
        own, key, place, size, blocks = stamp
        if blocks:
            self._logs[key] = Blocks(blocks, size)
        return b"".join((own, self._logs[key].entries(place - 1)))


def joined_heads(reply: list[Any]) -> list[bytes]:
    """The heads in one reply of lua/heads.lua."""
    stamps = Stamps()
    return [joined(head, stamps.read(stamp), log) for head, stamp, log in reply]
