"""The ids that have been counted. `id_totals` keeps their number per name, so that no commit has to count them.

Staged ids have a time of their own, and are hidden for as long as `staged` holds that time for their name.
"""

import math
from collections import Counter
from collections.abc import Sequence

from app.store.base import StoreOptions
from app.store.sqlite.database import Database

_SWEPT_PER_COMMIT = 2000
_VISIBLE = "time NOT IN (SELECT time FROM staged WHERE name = ?1)"
_ADD_TO_TOTALS = """
    INSERT INTO id_totals {rows}
    ON CONFLICT (name) DO UPDATE SET count = count + excluded.count, newest = excluded.newest
"""
# Near the limit, and else once in 32 ids. With their positions, the names of a scrape take turns.
_DUE_A_COUNT = """
    SELECT column1, column2 FROM (SELECT ? AS most), ({rows}) LEFT JOIN id_totals ON name = column1
    WHERE coalesce(count, 0) + column2 > most OR (count + column3) % 32 < column2
"""


class Ids:
    def __init__(self, database: Database, options: StoreOptions, now: float) -> None:
        self._database = database
        self._max_ids = options.max_ids
        self._now = now
        self._cutoff = now - options.id_seconds

    def all(self, name: str) -> list[bytes]:
        statement = f"SELECT id FROM ids WHERE name = ?1 AND time > ?2 AND {_VISIBLE} ORDER BY time, id"
        return [id_ for (id_,) in self._database.run(statement, name, self._cutoff)]

    def seen(self, name: str, ids: Sequence[bytes]) -> list[bytes]:
        # The plus keeps the planner from walking the index by time.
        statement = f"SELECT id FROM ids WHERE name = ?1 AND +time > ?2 AND {_VISIBLE} AND id IN ({{rows}})"
        return [id_ for (id_,) in self._database.run_on_rows(statement, [(id_,) for id_ in ids], name, self._cutoff)]

    def has_room(self, name: str, more: int) -> bool:
        """Frees some expired ids on the way: few enough to be quick, and more than arrive."""
        held = self._database.run("SELECT count FROM id_totals WHERE name = ?", name)
        return (held[0][0] - self._forget(name, 2 * more + 1000) if held else 0) + more <= self._max_ids

    def add(self, name: str, ids: Sequence[bytes], time: float | None = None) -> None:
        database, rows, time = self._database, [(id_,) for id_ in sorted(ids)], time or self._now
        before = database.changes()
        database.run_on_rows("INSERT OR IGNORE INTO ids SELECT ?, column1, ? FROM ({rows})", rows, name, time)
        if (added := database.changes() - before) < len(ids):
            database.run_on_rows("UPDATE ids SET time = ? WHERE name = ? AND id IN ({rows})", rows, time, name)
        database.run_on_rows(_ADD_TO_TOTALS, [(name, added, time)])

    def unable_to_add(self, rows: Sequence[tuple[str, bytes]]) -> set[str]:
        """Of names with an id each time, those that hold any of theirs, even hidden, or have no room."""
        holders = "SELECT name FROM ({rows}) CROSS JOIN ids ON name = column1 AND id = column2"
        sizes = [(*counted, at) for at, counted in enumerate(Counter(name for name, _ in rows).items())]
        due = self._database.run_on_rows(_DUE_A_COUNT, sizes, self._max_ids)
        full = {name for name, more in due if not self.has_room(name, more)}
        return full.union(name for (name,) in self._database.run_on_rows(holders, rows))

    def add_to_each(self, rows: Sequence[tuple[str, bytes]]) -> None:
        # They are all new. But a statement that could fail would first copy each page that it changes to a journal.
        statement = "INSERT OR IGNORE INTO ids SELECT column1, column2, ? FROM ({rows})"
        self._database.run_on_rows(statement, rows, self._now)
        totals = [(*counted, self._now) for counted in Counter(name for name, _ in rows).items()]
        self._database.run_on_rows(_ADD_TO_TOTALS, totals)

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
