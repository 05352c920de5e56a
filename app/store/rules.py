"""What every store decides in the same way."""

from app.errors import CannotStart, TooLarge, Unavailable
from app.store.base import ABSENT, INTERNAL_PREFIX, STAMP_BYTES, Attachments, Operation, StoreOptions


def attachments_of(operation: Operation) -> Attachments | None:
    """An operation's attachments. A deletion takes everything with it."""
    attachments = operation.attachments
    if operation.head != ABSENT:
        return attachments
    return Attachments(wipe=True, expires_at=0, dropped_tags=attachments.dropped_tags if attachments else ())


def joined(head: bytes | None, stamp: bytes | None, log: bytes | None) -> bytes:
    """A head as it is after its appends, which stores keep apart from it. The newest may follow the stamp."""
    if not (head and stamp) or not (log or len(stamp) > STAMP_BYTES):
        return head or ABSENT
    return b"".join((stamp[:STAMP_BYTES], head[STAMP_BYTES:], log or b"", stamp[STAMP_BYTES:]))


def is_counted(name: str) -> bool:
    return not name.startswith(INTERNAL_PREFIX)


def creates_estimator(operation: Operation) -> bool:
    return not operation.expected and bool(operation.head) and is_counted(operation.name)


def store_is_full(options: StoreOptions) -> TooLarge:
    return TooLarge(f"the store holds its limit of {options.max_estimators:,} estimators: delete some, or raise it")


def too_many_ids(options: StoreOptions) -> TooLarge:
    return TooLarge(
        f"the estimator remembers its limit of {options.max_ids:,} event ids and keys within {options.id_seconds:g} s: "
        "send fewer, lower `id_seconds`, or use source= and offset="
    )


def no_store(where: str) -> CannotStart:
    return CannotStart(f"there is no store in {where}: check its spelling")


def not_open() -> Unavailable:
    return Unavailable("the store is not open")


def name_range(prefix: str, after: str) -> tuple[bytes, bytes]:
    """The half-open range that holds the names to list, in UTF-8, which sorts by code point and never holds 0xFF."""
    start, previous = (text.encode(errors="surrogatepass") for text in (prefix, after))
    return max(start, previous + b"\0"), start + b"\xff"
