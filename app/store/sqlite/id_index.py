"""A worker's index of the appended ids, which tells the few blocks that may hold an id.

An entry is 8 bytes: a hash of the id and its name, then the low bits of its block's number. Entries lie in
sorted runs, which are merged as in a log-structured merge tree.
"""

import threading
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from app.store.base import STEM_BYTES

NamedId: TypeAlias = tuple[str, bytes]

ENTRY = np.dtype("<u8")
MOST_IDS = 1 << 25
"""As many as there are block numbers that an entry can tell apart. They take 256 MB."""
_NUMBER_BITS = np.uint64(MOST_IDS - 1)
_ODD_FACTORS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F], ENTRY)
_NAME_FACTOR = np.uint64(0x165667B19E3779F9)
_LONGEST_RUN = 1 << 21
"""Writes wait for a merge, which takes about 10 ms at this length."""
_GROWTH = 4
_NO_ENTRIES = np.empty(0, ENTRY)


class _Run(NamedTuple):
    entries: NDArray[np.uint64]
    last_block: int


def hashes(named: Sequence[NamedId]) -> NDArray[np.uint64]:
    """Entries that lack their blocks' numbers. They are stored, so this is part of the layout.

    Ids are digests, so their stems are enough. Copies of one estimator share ids, so the name counts too.
    """
    words = np.array([id_ for _, id_ in named], f"S{STEM_BYTES}").astype("S16").view(ENTRY).reshape(-1, 2)
    names = np.array([crc32(name.encode()) for name, _ in named], ENTRY)
    return np.asarray(words @ _ODD_FACTORS + names * _NAME_FACTOR & ~_NUMBER_BITS)


def entries(named: Sequence[NamedId], blocks: NDArray[np.intp]) -> NDArray[np.uint64]:
    return (hashes(named) | blocks.astype(ENTRY) & _NUMBER_BITS).astype(ENTRY)


class IdIndex:
    """Shared by a store's threads."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        """Held while it is changed. Lookups need none, since the runs are replaced and never altered."""
        self.last_time: float | None = None
        """The last block's time, which tells it from one with the same number in a restored file."""
        self._runs: list[_Run] = []

    def __len__(self) -> int:
        return sum(len(run.entries) for run in self._runs)

    @property
    def last_block(self) -> int:
        return self._runs[-1].last_block if self._runs else 0

    def extend(self, added: NDArray[np.uint64], last_block: int) -> None:
        runs, merged, size = self._runs.copy(), [np.sort(added)], len(added)
        while runs and len(runs[-1].entries) <= min(_GROWTH * size, _LONGEST_RUN - size):
            merged.append(runs.pop().entries)
            size += len(merged[-1])
        joined = np.concatenate(merged)
        # The stable sort takes linear time to merge what is sorted already.
        joined.sort(kind="stable")
        self._runs = [*runs, _Run(joined, last_block)]

    def clear(self) -> None:
        self._runs = []

    def drop_before(self, block: int) -> None:
        self._runs = [run for run in self._runs if run.last_block >= block]

    def candidates(self, named: Sequence[NamedId]) -> list[tuple[int, int]]:
        """Each id's position with each block that may hold it."""
        wanted = hashes(named) if self._runs else _NO_ENTRIES
        order = wanted.argsort()
        lowest, found = wanted[order], []
        for run, last_block in self._runs:
            starts = run.searchsorted(lowest)
            for at in np.flatnonzero(run.take(starts, mode="clip") ^ lowest <= _NUMBER_BITS).tolist():
                matches = run[starts[at] : run.searchsorted(lowest[at] | _NUMBER_BITS, "right")].tolist()
                found += [(int(order[at]), last_block - (last_block - entry) % MOST_IDS) for entry in set(matches)]
        return found
