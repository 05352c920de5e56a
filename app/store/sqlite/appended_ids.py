"""The ids that came with appends, in blocks in their order of arrival.

In a table with an index, each id of a scrape would rewrite pages of its own. So the index is in memory instead, and
each transaction first adds to it the blocks that are new. Block numbers have no gaps, and are never used twice.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec import msgpack

from app.store.base import STEM_BYTES
from app.store.sqlite import id_index
from app.store.sqlite.database import Database
from app.store.sqlite.id_index import IdIndex, NamedId

_IDS_PER_BLOCK = 64
"""About a page of the file, which a lookup searches whole."""
_BLOCKS_PER_STEP = 1024
_ENDS = "SELECT ifnull((SELECT min(number) FROM appended_ids), 1), ifnull((SELECT max(number) FROM appended_ids), 0)"
_TIME = "SELECT (SELECT time FROM appended_ids WHERE number = ?)"
_ENTRIES = "SELECT group_concat(hex(entries), '') FROM appended_ids WHERE number > ? AND number <= ?"
_HELD = """
    SELECT column1 FROM (SELECT ? AS cutoff), ({rows}) CROSS JOIN appended_ids AS block ON number = column2
    WHERE time > cutoff AND (instr(ids, column4) OR suffix = column6 AND instr(ids, column5))
    AND NOT EXISTS (SELECT 1 FROM wipes WHERE name = column3 AND last_block >= block.number)
"""
_WIPE = """
    INSERT OR REPLACE INTO wipes SELECT ?, number FROM appended_ids
    WHERE number = (SELECT max(number) FROM appended_ids) AND time > ?
"""
# The newest block stays, to carry on the numbering.
_FIRST_TO_KEEP = f"""
    WITH ends (first, last) AS ({_ENDS}), bounds (most) AS (SELECT min(first + ?2, last) FROM ends)
    SELECT coalesce((SELECT min(number) FROM appended_ids WHERE number < most AND time > ?1), most) FROM bounds
"""
# Blocks that a wrong clock dated in the future have expired once a later one has.
# Finding it scans them all, which is too slow for `add`.
_END_OF_MISDATED = """
    SELECT ifnull(max(number), 0) FROM (SELECT number, time FROM appended_ids WHERE time <= ? ORDER BY number LIMIT 1)
    WHERE time <= ?
"""


class AppendedIds:
    """As one transaction sees them."""

    def __init__(self, database: Database, index: IdIndex, now: float, cutoff: float) -> None:
        self._database, self._index, self._now, self._cutoff = database, index, now, cutoff

    def catch_up(self, steps: int | None = None) -> bool:
        """Indexes the new blocks, and returns whether that was all. It must not follow `add`, which may be undone."""
        [(first, last)], index = self._database.run(_ENDS), self._index
        with index.lock:
            index.drop_before(first)
            if index.last_block and self._time_of(index.last_block) != index.last_time:
                # A reader may just see an earlier state. To a writer it means that a backup was restored.
                if not self._database.is_writing:
                    return True
                index.clear()
            for start in range(max(index.last_block, first - 1), last, _BLOCKS_PER_STEP)[:steps]:
                end = min(start + _BLOCKS_PER_STEP, last)
                [(text,)] = self._database.run(_ENTRIES, start, end)
                index.extend(np.frombuffer(bytes.fromhex(text), id_index.ENTRY), end)
                index.last_time = self._time_of(end)
            return bool(index.last_block >= last)

    def held(self, named: Sequence[NamedId]) -> set[NamedId]:
        self.catch_up()
        rows = []
        for at, block in self._index.candidates(named):
            name, id_ = named[at]
            stem, suffix = id_[:STEM_BYTES], id_[STEM_BYTES:]
            rows.append((at, block, name, msgpack.encode((name, id_)), msgpack.encode((name, stem)), suffix))
        return {named[at] for (at,) in self._database.run_on_rows(_HELD, rows, self._cutoff)}

    def has_room(self, more: int) -> bool:
        return len(self._index) + more <= id_index.MOST_IDS

    def add(self, named: Sequence[NamedId], suffix: bytes) -> None:
        if not named:
            return
        [(_, last)] = self._database.run(_ENDS)
        first = last + 1
        entries = id_index.entries(named, first + np.arange(len(named)) // _IDS_PER_BLOCK)
        spans = (slice(start, start + _IDS_PER_BLOCK) for start in range(0, len(named), _IDS_PER_BLOCK))
        rows = [
            (number, self._now, entries[span].tobytes(), suffix, msgpack.encode(named[span]))
            for number, span in enumerate(spans, first)
        ]
        self._database.run_on_rows("INSERT INTO appended_ids {rows}", rows)
        [(keep,)] = self._database.run(_FIRST_TO_KEEP, self._cutoff, 2 * len(rows))
        self.free_before(keep)

    def wipe(self, name: str) -> None:
        self._database.run(_WIPE, name, self._cutoff)

    def expired_before(self) -> int:
        """The number that follows some of the oldest blocks, if they have expired, or else 0."""
        [(first, _)] = self._database.run(_ENDS)
        [(keep,)] = self._database.run(_FIRST_TO_KEEP, self._cutoff, _BLOCKS_PER_STEP)
        [(misdated,)] = self._database.run(_END_OF_MISDATED, self._now, self._cutoff)
        block: int = max(keep, min(misdated, first + _BLOCKS_PER_STEP))
        return block if block > first else 0

    def free_before(self, block: int) -> None:
        database, before = self._database, self._database.changes()
        database.run("DELETE FROM appended_ids WHERE number < ?", block)
        if database.changes() > before:
            database.run("DELETE FROM wipes WHERE last_block < (SELECT min(number) FROM appended_ids)")

    def page(self, after: int) -> tuple[dict[str, list[bytes]], int]:
        """The ids in some blocks, by name, and the last block's number, which is 0 once none is left."""
        statement = "SELECT number, suffix, ids FROM appended_ids WHERE number > ? AND time > ? ORDER BY number LIMIT ?"
        blocks = self._database.run(statement, after, self._cutoff, _BLOCKS_PER_STEP)
        wipes = dict(self._database.run("SELECT name, last_block FROM wipes WHERE last_block > ?", after))
        found: defaultdict[str, list[bytes]] = defaultdict(list)
        for number, suffix, packed in blocks:
            for name, id_ in msgpack.decode(packed):
                if number > wipes.get(name, 0):
                    found[name] += (id_, id_ + suffix) if suffix else (id_,)
        return found, blocks[-1][0] if blocks else 0

    def _time_of(self, block: int) -> float | None:
        time: float | None = self._database.run(_TIME, block)[0][0]
        return time
