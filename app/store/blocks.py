"""The blocks of a shared log, from which each member's entries are gathered."""

from collections.abc import Iterable
from itertools import groupby

import numpy as np


class Blocks:
    """Each block has an entry for each of `size` members, all of one length."""

    def __init__(self, blocks: Iterable[bytes], size: int) -> None:
        self._runs = [
            np.frombuffer(b"".join(run), f"V{length // size}").reshape(-1, size) for length, run in groupby(blocks, len)
        ]

    def entries(self, place: int) -> bytes:
        return b"".join([run[:, place].tobytes() for run in self._runs])
