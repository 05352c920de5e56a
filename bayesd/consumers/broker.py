"""What a consumer needs of a broker."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from msgspec import Struct


class Message(Struct, gc=False):
    origin: str
    """The entry's id or the topic, for people."""
    content: bytes | Mapping[bytes, bytes]
    """A payload, or flat fields."""
    time: float
    """For rows that state none."""
    offset: int
    """Rises from each message of a source to the next."""
    levels: Mapping[str, str] = {}
    """The named parts of its topic."""
    fault: str | None = None


class Delivery(NamedTuple):
    source: str
    messages: list[Message]
    losses: tuple[str, ...] = ()
    """Descriptions of what left the broker unread."""


class BrokerError(Exception):
    """One that waiting will not cure. Its message never holds a password."""


class BrokerDown(Exception):
    """One that it may."""


class Broker(Protocol):
    description: str
    level_names: tuple[str, ...]

    def receive(self) -> Delivery:
        """What has arrived, after waiting up to about a second. Call `acknowledge` before the next."""

    def acknowledge(self) -> None:
        """The last batch is committed."""

    def close(self) -> None: ...
