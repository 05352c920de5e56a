"""What a feed needs of a chunk besides sending it: its rows as text, cutting it in two, and joining two."""

import io
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from time import time

from msgspec.json import Encoder
from msgspec.structs import replace

from app.errors import BadInput, ServiceError
from app.ingest import Chunk, ReadOptions, read_body, read_stream
from app.ingest.body import CONTENT_TYPES
from app.ingest.json.shapes import Columns, Shape, encode_shape, shape_of_text
from estimators.inputs.fields import Labels

_CSV, _JSON = CONTENT_TYPES["csv"], CONTENT_TYPES["json"]
_VALUES_TO_JUDGE_BY = 20_000
_LINES = Encoder(enc_hook=lambda bad: bad.reason)


def text_of(chunk: Chunk) -> bytes:
    """The texts of a file's chunks, joined, are the same wherever it is cut and however its lines end.

    They make a line for the header, which is empty if there is none, and then the rows.
    """
    header = _header(chunk)
    if chunk.content_type == _JSON:
        rows = _shape(chunk)
        if isinstance(rows, Columns):
            columns = [cells for cells in rows.arrays.values() if type(cells) is list and len(cells) == len(rows)]
            rows = list(zip(*columns, strict=True))
        text = _LINES.encode_lines(rows)
    else:
        text = chunk.body[len(header) :]
    if not chunk.first_row:
        text = (header or b"\n") + text
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def without_header(text: bytes) -> bytes:
    """Of a text that starts where its file does."""
    return text.partition(b"\n")[2]


def first_values(chunk: Chunk) -> list[object]:
    """The cells of its value column, as far as they can be read."""
    options = ReadOptions.model_validate(chunk.query).but(name=None)
    with suppress(ServiceError, KeyError):
        body = read_body(chunk.body, content_type=chunk.content_type, options=options, name="", now=time())
        return Labels().cells(body.batches()[""].rows[:_VALUES_TO_JUDGE_BY].value)
    return []


def cut(chunk: Chunk, row: int) -> tuple[Chunk, Chunk]:
    """The rows before this one, which may be none, and the rest. A line that holds several rows stays whole."""
    if chunk.content_type == _JSON:
        shape = _shape(chunk)
        before, after = encode_shape(shape[:row]), encode_shape(shape[row:])
    else:
        header = _header(chunk)
        lines = chunk.body[len(header) :].splitlines(keepends=True)

        @cache
        def rows_in(count: int) -> int:
            return sum(_row_counts(header + b"".join(lines[:count]), chunk))

        end = bisect_left(range(len(lines)), row, key=rows_in) if row else 0
        end -= rows_in(end) > row
        row, before, after = rows_in(end), header + b"".join(lines[:end]), header + b"".join(lines[end:])
    # Only a file's last row can be its total.
    query = chunk.query | ({"totals": "keep"} if chunk.content_type == _CSV else {})
    rest = replace(chunk, body=after, first_row=chunk.first_row + row, count=chunk.count - row)
    return replace(chunk, body=before, count=row, query=query), rest


def joined(chunks: Iterator[Chunk], most_bytes: int) -> Iterator[Chunk]:
    """Makes one of neighbours that are read alike."""
    held = next(chunks, None)
    if held is None:
        return
    try:
        for chunk in chunks:
            if (
                chunk.content_type == _JSON
                or chunk.query != held.query
                or len(held.body) + len(chunk.body) > most_bytes
            ):
                yield held
                held = chunk
            else:
                body = held.body + chunk.body[len(_header(chunk)) :]
                held = replace(held, body=body, count=held.count + chunk.count, bytes_read=chunk.bytes_read)
    except ServiceError:
        yield held  # The rows before a fault of the file still count.
        raise
    yield held


def first_line(chunk: Chunk) -> str:
    if chunk.content_type == _JSON:
        return encode_shape(_shape(chunk)[:1])[1:-1].decode()
    lines = chunk.body[len(_header(chunk)) :].splitlines()
    return next((line for line in lines if line.strip(b' \t,;|"')), b"").decode(errors="replace")


def _header(chunk: Chunk) -> bytes:
    """The reader writes one above each chunk, and ends it with CRLF."""
    return chunk.body[: chunk.body.index(b"\r\n") + 2] if chunk.content_type == _CSV else b""


def _row_counts(body: bytes, chunk: Chunk) -> Iterator[int]:
    options = ReadOptions.model_validate(chunk.query | {"totals": "keep"})
    # A body that ends inside a quoted cell gives its whole rows first.
    with suppress(BadInput):
        for each in read_stream(io.BytesIO(body), "csv" if chunk.content_type == _CSV else "ndjson", options):
            yield each.count


def _shape(chunk: Chunk) -> Shape:
    return shape_of_text(chunk.body, ReadOptions.model_validate(chunk.query))
