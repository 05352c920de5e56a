"""Logs that several names share. Each append is one block, with an entry for each member in the order of their places.

A member's row in `logs` names the shared log, and keeps the entries that came before it.
"""

from collections.abc import Collection, Iterable, Sequence

import msgspec

from app.store.base import SharedAppend
from app.store.blocks import Blocks
from app.store.sqlite.database import Database

NEWEST_STAMP = "(SELECT stamp FROM blocks WHERE key = {key} ORDER BY number DESC LIMIT 1)"
# One row of results for each log, since fetching each block would queue for the GIL.
_BLOCKS = """
    SELECT key, json_group_array(json_array(number, width, hex(block))) FROM blocks WHERE key IN ({rows}) GROUP BY key
"""
_OTHER_STAMPS = f"""
    SELECT column1, newest IS NULL FROM (SELECT *, {NEWEST_STAMP.format(key="column1")} AS newest FROM ({{rows}}))
    WHERE newest IS NOT column2
"""
_JOIN = """
    INSERT INTO logs SELECT column1, ?, ?, column2, x'' FROM ({rows}) WHERE true
    ON CONFLICT (name) DO UPDATE SET shared = excluded.shared, place = excluded.place
"""
_LEAVE = f"""
    INSERT INTO logs (name, stamp, log) {{rows}} ON CONFLICT (name) DO UPDATE
    SET stamp = {NEWEST_STAMP.format(key="logs.shared")}, log = CAST(log || excluded.log AS BLOB), shared = NULL
"""


class SharedLogs:
    """Some shared logs, as they are now."""

    def __init__(self, database: Database, keys: Iterable[bytes | None]) -> None:
        self._logs: dict[bytes, Blocks] = {}
        for key, text in database.run_on_rows(_BLOCKS, [(key,) for key in set(keys) if key]):
            _, widths, texts = zip(*sorted(msgspec.json.decode(text)), strict=True)
            blocks = list(map(bytes.fromhex, texts))
            self._logs[key] = Blocks(blocks, len(blocks[0]) // widths[0])

    def entries(self, key: bytes | None, place: int) -> bytes:
        """A member's entries. Empty for a name that shares no log."""
        return self._logs[key].entries(place) if key else b""


def keys_of(database: Database, names: Iterable[str]) -> set[bytes]:
    """The shared logs of which any of the names is a member."""
    statement = "SELECT DISTINCT shared FROM ({rows}) CROSS JOIN logs ON name = column1 WHERE shared NOT NULL"
    return {key for (key,) in database.run_on_rows(statement, list(zip(names)))}


def unshare(database: Database, keys: Collection[bytes]) -> None:
    """Ends the logs, and gives the members that are left their stamps and entries back."""
    rows = list(zip(keys))
    members = database.run_on_rows("SELECT name, shared, place FROM logs WHERE shared IN ({rows})", rows)
    blocks = SharedLogs(database, (key for _, key, _ in members))
    database.run_on_rows(_LEAVE, [(name, b"", blocks.entries(key, place)) for name, key, place in members])
    database.run_on_rows("DELETE FROM blocks WHERE key IN ({rows})", rows)


def with_other_stamps(database: Database, appends: Sequence[SharedAppend]) -> dict[bytes, bool]:
    """The keys whose logs are not at the expected stamp, each with whether that is because there is no such log."""
    return dict(database.run_on_rows(_OTHER_STAMPS, [(each.key, each.expected) for each in appends]))


def share(database: Database, append: SharedAppend) -> None:
    """Makes the names members of a new log, which must then be given its first block."""
    unshare(database, keys_of(database, append.names))
    database.run_on_rows(_JOIN, [(name, place) for place, name in enumerate(append.names)], append.expected, append.key)


def add_blocks(database: Database, appends: Sequence[SharedAppend], stamp: bytes) -> None:
    rows = [(each.key, stamp, len(each.block) // len(each.names), each.block) for each in appends]
    database.run_on_rows("INSERT INTO blocks (key, stamp, width, block) {rows}", rows)
