"""The bound on automatic estimators, which all workers share through the store."""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from functools import partial
from hashlib import blake2b
from itertools import compress
from time import monotonic, time

import numpy as np
from numpy.typing import NDArray

from app.engine.engine import Engine
from app.writes.documents import Document, Entries

Digests = NDArray[np.uint64]

_SETTLED_SECONDS = 10
"""By then, a name that was admitted has its estimator."""
_NAMES_A_STEP = 2000
_SHARE_OF_TIME = 0.02
"""The most that is spent on looking for deleted estimators."""


def _digests(names: Sequence[str]) -> Digests:
    return np.frombuffer(b"".join([blake2b(name.encode(), digest_size=8).digest() for name in names]), "<u8")


def _held(entries: Entries) -> Digests:
    return np.frombuffer(b64decode(entries.get("digests", "")), "<u8")


def _holding(entries: Entries, digests: Digests) -> Entries:
    return entries | {"digests": b64encode(np.sort(digests, kind="stable").tobytes()).decode()}


def _among(digests: Digests, held: Digests) -> NDArray[np.bool_]:
    """Whether each digest is in `held`, which must be sorted."""
    return held.searchsorted(digests, "right") > held.searchsorted(digests)


class Quota:
    """The places for automatic estimators. A name takes one first, and places are freed only once they are wanted."""

    def __init__(self, engine: Engine, limit: int) -> None:
        self.limit = limit
        self._engine = engine
        self._document = Document(engine.store, "automatic", max_megabytes=16)
        self._is_short = False
        self._next_look = 0.0

    async def admit(self, names: Sequence[str]) -> set[str]:
        """Those of the names that have a place, or get one now."""
        if not names or not self.limit:
            return set()
        wanted = await self._engine.threads.run(len(names), partial(_digests, names))
        is_admitted = np.zeros(len(names), bool)

        def take_places(entries: Entries) -> Entries:
            is_admitted[:] = _among(wanted, held := _held(entries))
            new = np.flatnonzero(~is_admitted)[: max(self.limit - len(held), 0)]
            is_admitted[new] = True
            if not is_admitted.any():
                return entries
            return _holding(entries, np.concatenate([held, wanted[new]])) | {"admitted_at": time()}

        await self._document.change(take_places)
        self._is_short |= not is_admitted.all()
        return set(compress(names, is_admitted.tolist()))

    async def free_places(self) -> None:
        """Frees those of estimators that have been deleted or have expired, if a series has been refused."""
        if not self._is_short or (started := monotonic()) < self._next_look:
            return
        seen = await self._document.read()
        if time() < seen.get("admitted_at", 0) + _SETTLED_SECONDS:
            return
        self._is_short, held, after = False, _held(seen), ""
        exists = np.zeros(len(held), bool)
        while names := await self._engine.store.names("", after, _NAMES_A_STEP):
            found, after = _digests(names), names[-1]
            exists[held.searchsorted(found[_among(found, held)])] = True
        await self._document.change(lambda entries: _holding(entries, held[exists]) if entries == seen else entries)
        self._next_look = started + (monotonic() - started) / _SHARE_OF_TIME
