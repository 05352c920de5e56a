"""Operations, or appends, as one transaction."""

import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import msgspec

from app.store.base import (
    ABSENT,
    REVISION_BYTES,
    STAMP_BYTES,
    Appends,
    Attachments,
    Lease,
    Operation,
    Outcome,
    Seen,
    SharedAppend,
    Stale,
    StoreOptions,
    Wait,
)
from app.store.rules import attachments_of, creates_estimator, is_counted, joined, store_is_full, too_many_ids
from app.store.sqlite import shared_logs
from app.store.sqlite.database import Database
from app.store.sqlite.id_index import IdIndex
from app.store.sqlite.ids import Ids

_WITH_LOGS = "FROM ({rows}) LEFT JOIN logs ON logs.name = column1"
_LOG_STAMP = f"coalesce({shared_logs.NEWEST_STAMP.format(key='logs.shared')}, logs.stamp)"
_STAMP = f"coalesce({_LOG_STAMP}, (SELECT substr(head, 1, {STAMP_BYTES}) FROM heads WHERE name = column1), x'')"
_HEADS = f"SELECT column1, (SELECT head FROM heads WHERE name = column1), {_LOG_STAMP}, log, shared, place {_WITH_LOGS}"
_STALE_HEADS = f"{_HEADS} WHERE coalesce(substr({_STAMP}, 1, {REVISION_BYTES}), x'') != column2"
_STALE_STAMPS = f"SELECT column1 {_WITH_LOGS} WHERE {_STAMP} != column2"
_APPEND = """
    INSERT INTO logs (name, stamp, log) SELECT column1, ?, column2 FROM ({rows}) WHERE true
    ON CONFLICT (name) DO UPDATE SET stamp = excluded.stamp, log = CAST(log || excluded.log AS BLOB)
"""


def heads(database: Database, names: Sequence[str]) -> list[bytes]:
    with database.transaction(write=False):
        found = _joined_heads(database, database.run_on_rows(_HEADS, list(zip(names))))
    return [found[name] for name in names]


def revisions(database: Database, names: Sequence[str]) -> list[bytes]:
    return list(map(bytes.fromhex, _of_each(database, f"hex(substr({_STAMP}, 1, {REVISION_BYTES}))", names)))


def logs(database: Database, names: Sequence[str]) -> list[bytes]:
    with database.transaction(write=False):
        found = _of_each(database, "json_array(hex(log), hex(shared), place)", names)
        blocks = shared_logs.SharedLogs(database, map(bytes.fromhex, {key for _, key, _ in found}))
    return [bytes.fromhex(log) + blocks.entries(bytes.fromhex(key), place) for log, key, place in found]


def _of_each(database: Database, expression: str, names: Sequence[str]) -> list[Any]:
    # One row of results, since fetching each would queue for the GIL.
    statement = f"SELECT json_group_object(column1, {expression}) {_WITH_LOGS}"
    found: dict[str, Any] = {}
    for (text,) in database.run_on_rows(statement, list(zip(names))):
        found |= msgspec.json.decode(text)
    return [found[name] for name in names]


def check(database: Database, operations: Sequence[Operation], options: StoreOptions, index: IdIndex) -> list[Outcome]:
    """Compares revisions and ids only, which needs neither the write lock nor free disk."""
    with database.transaction(write=False):
        stale, seen = _stale_heads(database, operations), _seen(Ids(database, options, index), operations)
        return [
            _stale(database, each, stale[each.name], seen.get(each.name)) if each.name in stale else seen.get(each.name)
            for each in operations
        ]


def commit(
    database: Database, operations: Sequence[Operation], options: StoreOptions, index: IdIndex, writer: str
) -> list[Outcome]:
    with database.transaction(write=True):
        return _Commit(database, options, index, writer).run(operations)


def append(database: Database, appends: Appends, options: StoreOptions, index: IdIndex, writer: str) -> list[int]:
    """Returns the positions that were not appended to."""
    with database.transaction(write=True):
        return _Commit(database, options, index, writer).append(appends)


def _stale_heads(database: Database, operations: Sequence[Operation]) -> dict[str, bytes]:
    rows = database.run_on_rows(_STALE_HEADS, [(each.name, each.expected) for each in operations])
    return _joined_heads(database, rows)


def _joined_heads(database: Database, rows: list[Any]) -> dict[str, bytes]:
    blocks = shared_logs.SharedLogs(database, [row[4] for row in rows])
    return {
        name: joined(head, stamp, (log or b"") + blocks.entries(key, place))
        for name, head, stamp, log, key, place in rows
    }


def _stale(database: Database, operation: Operation, head: bytes, seen: Seen | None) -> Stale:
    if not head:
        return Stale(ABSENT)
    held = set(operation.held_parts)
    keys = [row for row in database.run("SELECT key FROM parts WHERE name = ?", operation.name) if row[0] not in held]
    statement = "SELECT key, part FROM parts WHERE name = ? AND key IN ({rows})"
    parts = dict(database.run_on_rows(statement, keys, operation.name))
    return Stale(head, parts, seen.ids if seen and not operation.writes else ())


def _seen(ids: Ids, operations: Sequence[Operation]) -> dict[str, Seen]:
    """For each name, those of its operation's ids that are counted already."""
    named = [
        (each.name, id_)
        for each in operations
        if (attachments := attachments_of(each)) and not attachments.wipe
        for id_ in attachments.ids
    ]
    found: defaultdict[str, list[bytes]] = defaultdict(list)
    for name, id_ in filter(ids.seen(named).__contains__, named):
        found[name].append(id_)
    return {name: Seen(some) for name, some in found.items()}


class _Commit:
    def __init__(self, database: Database, options: StoreOptions, index: IdIndex, writer: str) -> None:
        self._database = database
        self._options = options
        self._writer = writer
        self._now = time.time()
        self._estimators = database.estimators()
        self._ids = Ids(database, options, index)
        self._leases = {row[0]: row[1:] for row in database.run("SELECT name, writer, since, until FROM leases")}
        self._heads: list[tuple[str, bytes]] = []
        self._points: list[tuple[str, int, bytes]] = []
        self._dropped_points: list[tuple[str, int]] = []
        self._tags: list[tuple[bytes, str]] = []
        self._expiry: list[tuple[str, float]] = []

    def run(self, operations: Sequence[Operation]) -> list[Outcome]:
        database, estimators_before = self._database, self._estimators
        stale, seen = _stale_heads(database, operations), _seen(self._ids, operations)
        written = [each.name for each in operations if each.head is not None and each.name not in stale]
        shared = shared_logs.keys_of(database, written)
        outcomes = [self._carry_out(each, stale.get(each.name), seen.get(each.name)) for each in operations]
        database.run_on_rows("DELETE FROM logs WHERE name IN ({rows})", [row[:1] for row in self._heads])
        shared_logs.unshare(database, shared)
        database.run_on_rows(
            "INSERT INTO heads {rows} ON CONFLICT (name) DO UPDATE SET head = excluded.head", self._heads
        )
        dropped = "SELECT points.rowid FROM ({rows}) CROSS JOIN points ON name = column1 AND key = column2"
        database.run_on_rows(f"DELETE FROM points WHERE rowid IN ({dropped})", self._dropped_points)
        database.run_on_rows("INSERT OR REPLACE INTO points {rows}", self._points)
        database.run_on_rows("INSERT OR IGNORE INTO tags {rows}", self._tags)
        database.run_on_rows("INSERT OR REPLACE INTO expiry {rows}", self._expiry)
        if self._estimators != estimators_before:
            database.run("UPDATE totals SET estimators = ?", self._estimators)
        if self._leases:
            database.run("DELETE FROM leases WHERE until <= ?", self._now)
        self._ids.sweep()
        return outcomes

    def append(self, appends: Appends) -> list[int]:
        ids = list(zip(appends.id_names, appends.ids, strict=True))
        refused = self._ids.unable_to_append(appends.id_names, ids)
        refused.update(name for name in self._leases if self._must_wait(name, None))
        self._append_to_each(appends, refused)
        failures = [at for at, name in enumerate(appends.names) if name in refused] if refused else []
        other_stamps, accepted = shared_logs.with_other_stamps(self._database, appends.shared), []
        for at, each in enumerate(appends.shared, len(appends.names)):
            is_free = not refused or refused.isdisjoint(each.names)
            if is_free and (each.key not in other_stamps or (other_stamps[each.key] and self._share(each))):
                accepted.append(each)
            else:
                failures.append(at)
                refused.update(each.names)
        shared_logs.add_blocks(self._database, accepted, appends.stamp)
        self._ids.appended.add([row for row in ids if row[0] not in refused] if refused else ids, appends.id_suffix)
        return failures

    def _share(self, append: SharedAppend) -> bool:
        if self._database.run_on_rows(_STALE_STAMPS, [(name, append.expected) for name in append.names]):
            return False
        shared_logs.share(self._database, append)
        return True

    def _append_to_each(self, appends: Appends, refused: set[str]) -> None:
        """Adds to `refused` the names that are at other stamps."""
        database, names = self._database, appends.names
        shared_logs.unshare(database, shared_logs.keys_of(database, names))
        stale = database.run_on_rows(_STALE_STAMPS, list(zip(names, appends.expected, strict=True)))
        refused.update(name for (name,) in stale)
        rows = list(zip(names, appends.entries, strict=True))
        database.run_on_rows(
            _APPEND, [row for row in rows if row[0] not in refused] if refused else rows, appends.stamp
        )

    def _carry_out(self, operation: Operation, stale_head: bytes | None, seen: Seen | None) -> Outcome:
        name, head, attachments = operation.name, operation.head, attachments_of(operation)
        if name in self._leases and operation.writes and self._must_wait(name, operation.lease):
            return Wait()
        if stale_head is not None:
            self._reserve(operation)
            return _stale(self._database, operation, stale_head, seen)
        if seen or not operation.writes:
            return seen
        if attachments and (refusal := self._refusal_of_ids(name, attachments)):
            return refusal
        if head is None:
            assert attachments is not None
            self._ids.stage(name, attachments.ids, attachments.staging)
            self._reserve(operation)
            return None
        if creates_estimator(operation):
            if self._estimators >= self._options.max_estimators:
                return store_is_full(self._options)
            self._estimators += 1
        if head:
            self._heads.append((name, head))
        elif operation.expected:
            self._delete(name, "heads", "logs")
            self._estimators -= is_counted(name)
        if attachments:
            self._attach(name, attachments)
        if name in self._leases:
            self._delete(name, "leases")
        return None

    def _must_wait(self, name: str, lease: Lease | None) -> bool:
        writer, since, until = self._leases[name]
        return writer != self._writer and until > self._now and not (lease and lease.since < since)

    def _reserve(self, operation: Operation) -> None:
        if (lease := operation.lease) and operation.writes:
            row = (operation.name, self._writer, lease.since, self._now + lease.seconds)
            self._database.run("INSERT OR REPLACE INTO leases VALUES (?, ?, ?, ?)", *row)

    def _refusal_of_ids(self, name: str, attachments: Attachments) -> Outcome:
        if attachments.ids and not attachments.wipe and not self._ids.has_room(name, len(attachments.ids)):
            return too_many_ids(self._options)
        if attachments.staged and self._ids.count_staged(name, attachments.staging) != attachments.staged:
            return Wait()
        return None

    def _delete(self, name: str, *tables: str) -> None:
        for table in tables:
            self._database.run(f"DELETE FROM {table} WHERE name = ?", name)

    def _attach(self, name: str, attachments: Attachments) -> None:
        database = self._database
        if attachments.wipe:
            self._delete(name, "parts", "points", "ids", "id_totals", "staged")
            self._ids.appended.wipe(name)
        for table, key, keys in (
            ("parts", "key", attachments.dropped_parts),
            ("tags", "tag", attachments.dropped_tags),
        ):
            if keys:
                database.run_on_rows(
                    f"DELETE FROM {table} WHERE name = ? AND {key} IN ({{rows}})", list(zip(keys)), name
                )
        database.run_on_rows(
            "INSERT OR REPLACE INTO parts {rows}", [(name, *part) for part in attachments.parts.items()]
        )
        self._dropped_points += [(name, number) for number in attachments.dropped_points]
        self._points += [(name, *point) for point in attachments.points.items()]
        self._tags += [(tag, name) for tag in attachments.tags]
        if attachments.ids:
            self._ids.add(name, attachments.ids)
        if attachments.staged:
            self._ids.reveal(name, attachments.staging)
        if attachments.expires_at:
            self._expiry.append((name, attachments.expires_at))
        elif attachments.expires_at is not None:
            self._delete(name, "expiry")
