"""Messages as rows that can share a request.

The reader judges each message alone, as it would a request, so that no message changes how another is read. What it
finds is written as flat JSON under the same column names, with the time, id and offset settled.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from time import time
from typing import Any, NamedTuple

import msgspec
import numpy as np

from app.errors import BadInput, ServiceError
from app.ingest import CONTENT_TYPES, Batch, Format, inflate, parse_json, read_body
from app.ingest.compression import GZIP_MAGIC
from app.ingest.encoding import decode
from app.ingest.mapping import KIND_FIELDS, NamePattern, fold
from app.names import escape
from bayesd.client.encoding import encode
from bayesd.consumers.broker import Message
from bayesd.targets import Target
from estimators.inputs.rows import BadCell, Column, ColumnSet, TextColumn

MAX_MESSAGE_BYTES = 32 * 2**20
_SETTLED = ("time", "event_id", "offset")


class Reject(NamedTuple):
    reason: str
    name: str | None
    """The estimator, where it can be told."""


class Encoded(msgspec.Struct, gc=False):
    """A message's good rows, as JSON lines."""

    message: Message
    lines: bytes
    count: int
    name: Callable[[], str | None]
    """Gives the estimator of its rows, if they have just one."""

    def reject(self, reason: str) -> Reject:
        return Reject(f"{self.message.origin}: {reason}", self.name())


class MessageReader:
    def __init__(self, target: Target, form: Format | None, level_names: Sequence[str]) -> None:
        self._form = form
        mapping = target.options.mapping
        self._pattern = NamePattern(target.text)
        columns = list(dict.fromkeys(self._pattern.columns))
        self._levels = [column for column in columns if column in level_names]
        self._name_columns = [column for column in columns if column not in level_names]
        fields = {fold(column) for parts in mapping.parts.values() for column in parts}
        if clashing := [level for level in self._levels if fold(level) in fields]:
            raise BadInput(f"{{{clashing[0]}}} is both a level of the topic and a field of the rows: rename the level")
        # Names are built by the service. Here they only carry each row's raw parts, so they must not run together.
        parts = "~~".join(f"{{{column}}}" for column in self._name_columns) or None
        self._options = target.options.but(name=parts)
        self._name = None if parts else "-"

        self._keys = {field: mapping.columns[field] for field in KIND_FIELDS if field in mapping.columns}
        self._keys |= {field: f"@{field}" if mapping.mapped else field for field in _SETTLED}
        self.query: dict[str, str] = {"time_unit": "s", "on_error": "skip"}
        """What the service needs to read the rows."""
        self._needs_own_times = target.dedupe is not None
        self.query |= {"dedupe": "time"} if self._needs_own_times else {}
        if mapping.mapped:
            sent = {field: key for field, key in self._keys.items() if field in (*mapping.columns, "time", "offset")}
            self.query |= {"offset_column" if field == "offset" else field: key for field, key in sent.items()}
        self._blank = {self._keys["event_id"]: None} if "event_id" in self.query else {}

    def read(self, message: Message) -> tuple[Encoded, list[Reject]]:
        """The good rows, and why any others are bad."""
        now = time()
        try:
            content, form = self._body(message)
            body = read_body(content, content_type=CONTENT_TYPES[form], options=self._options, name=self._name, now=now)
            batches = body.batches()
            rows = [
                row
                for name, batch in batches.items()
                for row in self._rows(batch, body.tags.get(name, {}), message, now)
            ]
        except ServiceError as error:
            nothing = Encoded(message, b"", 0, partial(self._estimator, message, None))
            return nothing, [nothing.reject(str(error))]
        rejects = [
            Reject(
                f"{message.origin}: {bad if body.count > 1 else f'{bad.field}: {bad.reason}'}",
                self._estimator(message, body.name_of(bad.row)),
            )
            for bad in body.rejected
        ]
        name = partial(self._estimator, message, next(iter(batches)) if len(batches) == 1 else None)
        return Encoded(message, b"\n".join(map(encode, rows)), len(rows), name), rejects

    def _estimator(self, message: Message, parts: str | None) -> str | None:
        """The name that the service would build from the topic's levels and a row's `parts`, if all are there."""
        known = {level: escape(message.levels.get(level, "")) for level in self._levels}
        known |= zip(self._name_columns, (parts or "").split("~~"), strict=False)
        cells = [known.get(column) for column in self._pattern.columns]
        return self._pattern.fill(*cells) if all(cells) else None

    def _body(self, message: Message) -> tuple[bytes, Format]:
        content = message.content
        if message.fault:
            raise BadInput(message.fault)
        if not isinstance(content, bytes):
            return self._as_body({self._text(field): _unpacked(self._text(cell)) for field, cell in content.items()})
        content = inflate(content, "gzip" if content.startswith(GZIP_MAGIC) else "", MAX_MESSAGE_BYTES)
        if self._form:
            return content, self._form
        text = self._text(content).strip()
        if text.startswith(("{", "[")) or not text:
            return content, "json"
        if "\n" in text or "\r" in text:
            return content, "csv"
        column = self._keys["value"]
        if self._options.decimal:
            return f"{column}\n{text}".encode(self._options.encoding or "utf-8"), "csv"
        # Only the kind knows whether 007 is a number or a label, and it reads either from text.
        return self._as_body({column: parse_json(text.encode()) if text.startswith('"') else text})

    def _text(self, data: bytes) -> str:
        return decode(data, self._options.encoding)

    def _as_body(self, row: dict[str, Any]) -> tuple[bytes, Format]:
        body, encoding = encode(row), self._options.encoding
        return body.decode().encode(encoding, "replace") if encoding else body, "json"

    def _rows(self, batch: Batch, tags: dict[str, str], message: Message, now: float) -> list[dict[str, Any]]:
        keys, count = self._keys, len(batch.rows)
        shared: dict[str, Any] = dict(zip(self._name_columns, tags.values(), strict=True))
        for level in self._levels:
            shared[level] = message.levels[level]
        # Messages of one millisecond share the broker's time, and would pass for repeats.
        default_time = None if self._needs_own_times else message.time
        shared |= self._blank | {keys["time"]: default_time, keys["offset"]: message.offset}
        columns: dict[str, Sequence[Any]] = {}
        for field in KIND_FIELDS:
            column = getattr(batch.rows, field)
            if isinstance(column, ColumnSet):
                columns |= zip(
                    column.names, (_cells(each, may_be_labels=False) for each in column.columns), strict=True
                )
            elif field == "unit" and isinstance(column, TextColumn):
                columns[keys[field]] = column.labels()
            elif column is not None:
                columns[keys[field]] = _cells(column, may_be_labels=field in ("value", "replaces"))
        if batch.rows.time is not None:
            times = _cells(batch.rows.time, may_be_labels=False)
            columns[keys["time"]] = [default_time if each == now else each for each in times]
        if batch.event_ids is not None:
            columns[keys["event_id"]] = batch.event_ids
        return [shared | {key: cells[row] for key, cells in columns.items()} for row in range(count)]


def _unpacked(text: str) -> Any:
    """A field's value. A stream's fields are all text, so a vector or an object in one is JSON."""
    if text.startswith(("{", "[")):
        with suppress(ServiceError):
            return parse_json(text.encode())
    return text


def _cells(column: Column, *, may_be_labels: bool) -> list[Any]:
    if isinstance(column, list):
        return column
    if not isinstance(column, TextColumn):
        return list(np.asarray(column).tolist())
    pairs = zip(column.labels(), _cells(column.numbers(), may_be_labels=False), strict=True)
    return [text if _stays_text(text, meaning, may_be_labels) else meaning for text, meaning in pairs]


def _stays_text(text: str | None, meaning: Any, may_be_label: bool) -> bool:
    """Whether a CSV's value goes on as text. It does unless only the reader could make it out, as with 1,5."""
    if text is None or isinstance(meaning, BadCell):
        return True
    if not may_be_label or isinstance(meaning, list | Mapping):
        return False
    with suppress(ValueError):
        return meaning != meaning or isinstance(meaning, bool) or float(text) == meaning
    return False
