"""What the engine needs of a store: compare-and-set over opaque bytes.

Under each name a store keeps a head, whose first bytes are its revision, and beside it parts (the pages of a big
state), points (history), ids (what has been counted) and tags. They change together or not at all. A head is either
replaced whole, or appended to, which costs only the bytes that are new.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import TypeAlias, TypeVar

from msgspec import Struct

from app.errors import ServiceError

Item = TypeVar("Item")

REVISION_BYTES = 8
STAMP_BYTES = 17
"""The start of a head that an append replaces, the revision first."""
SHARED_KEY_BYTES = 16
STEM_BYTES = 13
"""The length of an id that a suffix can follow."""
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
    max_ids: int = 10_000_000
    """Ids that a name may hold, besides `appended_ids`. A commit that would pass this is refused."""
    timeout: float = 3.0
    """Seconds that a call, or each part of a divided one, may take before it is `Unavailable`. Resending counts."""
    replicas: int | None = None
    """The fewest replicas that must hold a commit. Unless it is 0, Sentinel and Cluster wait for every healthy one."""
    provider_durable: bool = False
    """Accept a Redis with no append-only file, whose provider keeps the data by other means."""
    must_exist: bool = False
    """Refuse to open a store that is not there yet."""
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
    tags: Collection[bytes] = ()
    """Of one length. `names` finds the name by each, until it is dropped, as a deletion too must do."""
    dropped_tags: Collection[bytes] = ()
    staging: str = ""
    """A token. With no head, the ids are staged under it: stored, but hidden."""
    staged: int = 0
    """How many ids this commit reveals. If the token no longer holds that many, the outcome is `Wait`."""


class Lease(Struct, gc=False):
    """A request for a name to be reserved, from a writer whose compare-and-set keeps failing.

    If the write loses, or only stages ids, the name is reserved for this store object for `seconds` or until it
    next writes there, unless another's lease with an earlier `since` holds. Others' writes meanwhile get `Wait`.
    Safety never rests on this.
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
    lease: Lease | None = None

    @property
    def writes(self) -> bool:
        return self.head is not None or bool(self.attachments and self.attachments.staging)


class SharedAppend(Struct, gc=False):
    """An append to each of up to 255 names that are at one stamp, which succeeds or fails for all of them.

    The store keeps the block whole, in a log that the names share until one is written in any other way. So the same
    names' next append costs one write, however many they are.
    """

    key: bytes
    """A digest of the names."""
    names: Sequence[str]
    expected: bytes
    block: bytes
    """An entry for each name, all of one length."""


class Appends(Struct, gc=False):
    """For each of some distinct names: if its head starts with the `expected` stamp, add the entry to its end."""

    stamp: bytes
    """Replaces the start of each head that is appended to."""
    names: Sequence[str] = ()
    expected: Sequence[bytes] = ()
    entries: Sequence[bytes] = ()
    shared: Sequence[SharedAppend] = ()
    """For yet other names. Their positions follow those of `names`."""
    ids: list[bytes] = []
    """To remember. A name's append fails if it holds one, and may if it once did."""
    id_names: list[str] = []
    """Each id's name. No name has an id twice."""
    id_suffix: bytes = b""
    """If given, each id is a stem, and is remembered a second time with this at its end."""
    with_committed_ids: Collection[str] = ()
    """Of those names, all that any operation has given ids since their last wipe."""

    @property
    def count(self) -> int:
        return len(self.names) + len(self.shared)

    def taken(self, positions: Sequence[int]) -> "Appends":
        """Without any ids."""

        def take(column: Sequence[Item]) -> list[Item]:
            return [column[at] for at in positions]

        return Appends(self.stamp, take(self.names), take(self.expected), take(self.entries))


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
    """Nothing was written; try again shortly. Another writer holds the lease."""


Outcome: TypeAlias = Stale | Seen | Wait | ServiceError | None
"""None is success, and `TooLarge` a limit of `StoreOptions`. After `Unavailable` a write may have counted."""


class Store(ABC):
    """Calls raise `Unavailable` when the store cannot be reached, and work again once it can."""

    description: str
    """Where the data is, for people to read: never with a password."""
    shares_logs = True
    """Whether it takes a `SharedAppend`, which needs all names to lie together."""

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
    async def append(self, appends: Appends) -> dict[int, ServiceError | None]:
        """Appends durably, each at most once. Returns the positions that failed: None if nothing was written."""

    @abstractmethod
    async def names(self, prefix: str, after: str, limit: int, tag: bytes | None = None) -> list[str]:
        """The first `limit` names that start with `prefix`, sort after `after` by code point, and have the tag."""

    @abstractmethod
    async def count(self) -> int: ...

    @abstractmethod
    async def heads(self, names: Sequence[str]) -> list[bytes]:
        """Current heads, `ABSENT` for names that hold nothing."""

    @abstractmethod
    async def revisions(self, names: Sequence[str]) -> list[bytes]:
        """The revisions of `heads`, at far less cost."""

    async def absent(self, names: Sequence[str]) -> set[str]:
        """Those of some estimators' names that hold nothing."""
        return {name for name, revision in zip(names, await self.revisions(names), strict=True) if not revision}

    @abstractmethod
    async def logs(self, names: Sequence[str], starts: Sequence[int]) -> list[bytes]:
        """What has been appended to each head since it was last written whole, from its start on."""

    @abstractmethod
    async def points(self, name: str) -> dict[int, bytes]: ...

    @abstractmethod
    async def ids(self, name: str) -> list[bytes]:
        """The ids that still count as seen, oldest first, except for those in `appended_ids`."""

    @abstractmethod
    async def appended_ids(self) -> dict[str, list[bytes]]:
        """All names' ids that came with appends, which are not kept by name."""

    @abstractmethod
    async def expired(self, now: float, limit: int) -> list[str]:
        """Up to about `limit` names whose `expires_at` has passed."""

    @abstractmethod
    async def tidy(self) -> None:
        """Frees space that no commit would. Called every few seconds."""

    @abstractmethod
    async def add_rejects(self, rejects: Sequence[bytes]) -> None:
        """Append to the log of refused rows, of which the last `REJECTS_KEPT` stay."""

    @abstractmethod
    async def rejects(self, limit: int) -> list[bytes]:
        """Newest first."""
