"""What the engine needs of a store: compare-and-set over opaque bytes.

Under each name a store keeps a head, whose first bytes are its revision, and three things beside it: parts (the pages
of a big state), points (history) and ids (what has been counted). They change together or not at all.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import TypeAlias

from msgspec import Struct

from app.errors import ServiceError

REVISION_BYTES = 8
ABSENT = b""
"""The revision, and the head, of a name that holds nothing."""
INTERNAL_PREFIX = "/"
"""Names that start so, as no estimator's can, are neither listed nor counted."""
REJECTS_KEPT = 1000


class StoreOptions(Struct, frozen=True, kw_only=True):
    prefix: str = "bayesd"
    """Starts every Redis key."""
    max_estimators: int = 10_000_000
    id_seconds: float = 3600.0
    """How long an id counts as seen."""
    max_ids: int = 200_000
    """Ids kept per name. The oldest go first, and among equals the lowest in byte order."""
    timeout: float = 3.0
    """Seconds that a call may take, resending included, before it is `Unavailable`."""
    replicas: int = 0
    """Replicas that must hold a commit before it is acknowledged."""
    throwaway: bool = False
    """Accept a Redis that may lose or evict data."""


class Attachments(Struct, gc=False):
    """What changes beside the head. Removals come first."""

    wipe: bool = False
    """Remove all parts, points and ids."""
    parts: Mapping[bytes, bytes] = {}
    dropped_parts: Collection[bytes] = ()
    points: Mapping[int, bytes] = {}
    dropped_points: Collection[int] = ()
    ids: Sequence[bytes] = ()
    """Distinct ids to remember. If any is already there (and `wipe` is not set), nothing is written: see `Seen`."""
    expires_at: float | None = None
    """When `expired` should start to list the name: 0 for never, None to leave it as it is."""


class Lease(Struct, gc=False):
    """A request for a turn, from a writer that keeps losing.

    If the write loses, the name is reserved for this store object for `seconds` or until it next writes there, unless
    another's claim with an earlier `since` holds. Others' writes meanwhile get `Wait`. Safety never rests on this.
    """

    since: float
    seconds: float


class Operation(Struct, gc=False):
    """If `name` is at revision `expected`, write `head`. With no head, only check the revision and any ids."""

    name: str
    expected: bytes
    head: bytes | None = None
    """`ABSENT` deletes the name with all that is kept beside it."""
    held_parts: Collection[bytes] = ()
    """Parts that the caller has, which `Stale` leaves out."""
    attachments: Attachments | None = None
    claim: Lease | None = None


class Stale(Struct, gc=False):
    """The revision was another, and nothing was written. Head and parts are the current ones, read atomically."""

    head: bytes
    parts: Mapping[bytes, bytes] = {}
    seen: Collection[bytes] = ()
    """After a check, those of its ids that are counted at this head."""


class Seen(Struct, gc=False):
    """The revision was right, but these ids are already counted, and nothing was written."""

    ids: Collection[bytes]


class Wait(Struct, gc=False):
    """Nothing was written; try again shortly. It is another writer's turn."""


Outcome: TypeAlias = Stale | Seen | Wait | ServiceError | None
"""None is success, and `TooLarge` a store that holds `max_estimators`. After `Unavailable` a write may have counted."""


class Store(ABC):
    """Calls raise `Unavailable` when the store cannot be reached, and work again once it can."""

    description: str
    """Where the data is, for people to read: never with a password."""

    @abstractmethod
    async def open(self) -> None:
        """Raises `CannotStart` for a store of an unknown version, or one that may lose data."""

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    async def check(self) -> dict[str, str]:
        """Facts about what the store will keep (`store`, `durability`). `Unavailable` if it is down or unsafe.

        A store found unsafe refuses writes until a later check passes.
        """

    @abstractmethod
    def lane(self, name: str) -> Hashable:
        """The node that holds `name`. The engine keeps one exchange in flight per lane. Called for every request."""

    @abstractmethod
    async def exchange(self, lane: Hashable, operations: Sequence[Operation]) -> list[Outcome]:
        """Carry out operations on distinct names, durably and each at most once, whatever replies are lost.

        Failures are returned as outcomes, not raised. A name that has since moved to another node is still served.
        """

    @abstractmethod
    async def names(self, prefix: str, after: str, limit: int) -> list[str]:
        """The first `limit` names that start with `prefix` and sort after `after`, by code point."""

    @abstractmethod
    async def count(self) -> int: ...

    @abstractmethod
    async def heads(self, names: Sequence[str]) -> list[bytes]:
        """Current heads, `ABSENT` for names that hold nothing."""

    @abstractmethod
    async def points(self, name: str) -> dict[int, bytes]: ...

    @abstractmethod
    async def ids(self, name: str) -> list[bytes]:
        """The ids that still count as seen, oldest first."""

    @abstractmethod
    async def expired(self, now: float, limit: int) -> list[str]:
        """Up to about `limit` names whose `expires_at` has passed."""

    @abstractmethod
    async def add_rejects(self, rejects: Sequence[bytes]) -> None:
        """Append to the log of refused rows, of which the last `REJECTS_KEPT` stay."""

    @abstractmethod
    async def rejects(self, limit: int) -> list[bytes]:
        """Newest first."""
