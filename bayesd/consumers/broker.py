"""What a consumer needs of a broker."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from msgspec import Struct


class Message(Struct, gc=False):
    """One entry, record or publication."""

    origin: str
    """Its id or its topic, for people."""
    content: bytes | Mapping[bytes, bytes]
    """A payload, or flat fields."""
    time: float
    """The time of rows that state none."""
    source: str
    """The ordered log that it belongs to."""
    offset: int
    """Its place in that log, which is the same when it is delivered again."""
    levels: Mapping[str, str] = {}
    """The named parts of its topic."""
    fault: str | None = None


class Delivery(NamedTuple):
    """The messages that have arrived together."""

    messages: list[Message]
    losses: tuple[str, ...] = ()
    """Descriptions of what left the broker unread."""
    warnings: tuple[str, ...] = ()
    is_behind: bool = False
    """More is known to wait, even if nothing came this time."""


class BrokerError(Exception):
    """An error that waiting will not cure. Its message never holds a password."""


class BrokerDown(Exception):
    """An outage, which is waited out."""


class Broker(Protocol):
    description: str
    level_names: tuple[str, ...]

    def receive(self) -> Delivery:
        """What has arrived, after waiting up to about a second. Call `acknowledge` before the next."""

    def acknowledge(self) -> None:
        """Tells the broker that the last delivery is committed."""

    def close(self) -> None: ...
