"""The ids that commits have counted. `id_totals` keeps their number per name, so that no commit has to count them.

Staged ids have a time of their own, and are hidden for as long as `staged` holds that time for their name.
"""

import math
import time
from collections.abc import Sequence

from app.store.base import StoreOptions
from app.store.sqlite.appended_ids import AppendedIds
from app.store.sqlite.database import Database
from app.store.sqlite.id_index import IdIndex, NamedId

_SWEPT_PER_COMMIT = 2000
_VISIBLE = "time NOT IN (SELECT time FROM staged WHERE staged.name = ids.name)"
_HOLDING = "({rows}) CROSS JOIN ids ON name = column1 AND id = column2"
_ADD_TO_TOTAL = """
    INSERT INTO id_totals VALUES (?, ?, ?)
    ON CONFLICT (name) DO UPDATE SET count = count + excluded.count, newest = excluded.newest
"""


class Ids:
    def __init__(self, database: Database, options: StoreOptions, index: IdIndex) -> None:
        self._database = database
        self._max_ids = options.max_ids
        self._now = time.time()
        self._cutoff = self._now - options.id_seconds
        self.appended = AppendedIds(database, index, self._now, self._cutoff)

    def all(self, name: str) -> list[bytes]:
        statement = f"SELECT id FROM ids WHERE name = ?1 AND time > ?2 AND {_VISIBLE} ORDER BY time, id"
        return [id_ for (id_,) in self._database.run(statement, name, self._cutoff)]

    def seen(self, named: Sequence[NamedId]) -> set[NamedId]:
        if not named:
            return set()
        # The plus keeps the planner from walking the index by time.
        statement = f"SELECT name, id FROM (SELECT ? AS cutoff), {_HOLDING} WHERE +time > cutoff AND {_VISIBLE}"
        return self.appended.held(named).union(self._database.run_on_rows(statement, named, self._cutoff))

    def has_room(self, name: str, more: int) -> bool:
        """Frees some expired ids on the way: few enough to be quick, and more than arrive."""
        held = self._database.run("SELECT count FROM id_totals WHERE name = ?", name)
        return (held[0][0] - self._forget(name, 2 * more + 1000) if held else 0) + more <= self._max_ids

    def add(self, name: str, ids: Sequence[bytes], at: float | None = None) -> None:
        database, rows, at = self._database, [(id_,) for id_ in sorted(ids)], at or self._now
        before = database.changes()
        database.run_on_rows("INSERT OR IGNORE INTO ids SELECT ?, column1, ? FROM ({rows})", rows, name, at)
        if (added := database.changes() - before) < len(ids):
            database.run_on_rows("UPDATE ids SET time = ? WHERE name = ? AND id IN ({rows})", rows, at, name)
        database.run(_ADD_TO_TOTAL, name, added, at)

    def unable_to_append(self, names: Sequence[str], named: Sequence[NamedId]) -> set[str]:
        """Those of the ids' names that hold any of theirs, even hidden. All of them, while the index is full."""
        if not named:
            return set()
        holders = {name for name, _ in self.appended.held(named)}
        # Names that are only ever appended to have none here, which one lookup can show for all.
        if self._database.run("SELECT 1 FROM id_totals WHERE name BETWEEN ? AND ? LIMIT 1", min(names), max(names)):
            holders.update(name for (name,) in self._database.run_on_rows(f"SELECT name FROM {_HOLDING}", named))
        return holders if self.appended.has_room(len(named)) else set(names)

    def stage(self, name: str, ids: Sequence[bytes], token: str) -> None:
        self._database.run("DELETE FROM staged WHERE time <= ?", self._cutoff)
        times = dict(self._database.run("SELECT token, time FROM staged WHERE name = ?", name))
        if token not in times:
            times[token] = math.nextafter(max([self._now, *times.values()]), math.inf)
            self._database.run("INSERT INTO staged VALUES (?, ?, ?)", name, token, times[token])
        self.add(name, ids, times[token])

    def count_staged(self, name: str, token: str) -> int:
        """Another writer that has since added one of them has changed its time."""
        statement = "SELECT count(*) FROM staged JOIN ids USING (name, time) WHERE name = ? AND token = ?"
        return int(self._database.run(statement, name, token)[0][0])

    def reveal(self, name: str, token: str) -> None:
        self._database.run("DELETE FROM staged WHERE name = ? AND token = ?", name, token)

    def sweep(self) -> None:
        """Frees some of the ids of names that have gone quiet."""
        budget = _SWEPT_PER_COMMIT
        for (name,) in self._database.run("SELECT name FROM id_totals WHERE newest <= ? LIMIT 8", self._cutoff):
            budget -= self._forget(name, budget)
            if not budget:
                return
            self._database.run("DELETE FROM id_totals WHERE name = ?", name)

    def _forget(self, name: str, limit: int) -> int:
        database, before = self._database, self._database.changes()
        oldest = "SELECT id FROM ids WHERE name = ?1 AND time <= ?2 ORDER BY time, id LIMIT ?3"
        database.run(f"DELETE FROM ids WHERE name = ?1 AND id IN ({oldest})", name, self._cutoff, limit)
        if forgotten := database.changes() - before:
            database.run("UPDATE id_totals SET count = count - ? WHERE name = ?", forgotten, name)
        return forgotten
