"""The lease that lets one worker at a time judge rules. It saves work; safety rests on the commits in `storage.py`."""

import secrets
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from time import monotonic, time

from filelock import FileLock

from app.store.base import Store
from app.writes.documents import Document, Entries

LEASE_SECONDS = 15.0
RENEW_SECONDS = 3.0


def _lock_file(holder: str) -> Path:
    return Path(tempfile.gettempdir(), f"bayesd-judge-{Path(holder).name}.lock")


def _has_died(holder: str) -> bool:
    """Whether it ran on this machine and has ended, so that a restart after a crash need not wait out its lease."""
    with suppress(OSError):
        if (path := _lock_file(holder)).exists():
            with FileLock(path, blocking=False):
                pass
            path.unlink(missing_ok=True)
            return True
    return False


class Lease:
    def __init__(self, store: Store) -> None:
        self.entries: Entries = {}
        """As last read: `holder`, `renewed_at` and `lag`. Empty if no rule was ever judged."""
        self._document = Document(store, "judge")
        self._holder = secrets.token_hex(8)
        self._seen_at = self._renewed_at = monotonic()
        self._cleanup = ExitStack()

    async def read(self) -> None:
        if (entries := await self._document.read()) is not self.entries:
            self.entries, self._seen_at = entries, monotonic()

    async def acquire(self) -> bool:
        """Takes it, if it was free at the last `read`."""
        seen = self.entries
        if seen.get("holder") not in (None, self._holder):
            # Either clock will do: the holder's may be ahead, and this worker may only just have started.
            age = max(time() - seen["renewed_at"], monotonic() - self._seen_at)
            if age < LEASE_SECONDS and not _has_died(seen["holder"]):
                return False
        self._cleanup.close()
        with suppress(OSError):
            path = _lock_file(self._holder)
            self._cleanup.callback(path.unlink, missing_ok=True)
            self._cleanup.enter_context(FileLock(path, blocking=False))
        return await self._write(self._holder, 0.0, seen)

    @property
    def needs_renewing(self) -> bool:
        return monotonic() > self._renewed_at + RENEW_SECONDS

    @property
    def has_lapsed(self) -> bool:
        return monotonic() > self._renewed_at + LEASE_SECONDS

    async def renew(self, lag: float) -> bool:
        """Extends the lease. Returns False if another worker has taken it."""
        return await self._write(self._holder, lag)

    async def release(self) -> None:
        with self._cleanup:
            if self.entries.get("holder") == self._holder:
                await self._write(None, 0.0)

    async def _write(self, holder: str | None, lag: float, free: Entries | None = None) -> bool:
        def is_ours(entries: Entries) -> bool:
            return entries == free or entries.get("holder") == self._holder

        started, new = monotonic(), {"holder": holder, "renewed_at": time(), "lag": lag}
        if not is_ours(await self._document.change(lambda entries: new if is_ours(entries) else entries)):
            return False
        self.entries, self._renewed_at = new, started
        return True
