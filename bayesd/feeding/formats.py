"""Telling a file's format from its name or its first line."""

import zlib
from contextlib import suppress
from io import BufferedReader
from pathlib import PurePath

from app.errors import ServiceError
from app.ingest import Format, ReadOptions, parse_json
from app.ingest.compression import GZIP_MAGIC
from app.ingest.json.shapes import shape_of

_BY_SUFFIX: dict[str, Format] = {".csv": "csv", ".tsv": "csv", ".jsonl": "ndjson", ".ndjson": "ndjson"}
LOOKAHEAD_BYTES = 2**16


def format_of(name: str, file: BufferedReader, options: ReadOptions) -> Format:
    """A .json file often holds an object a line, and is then read in constant memory too."""
    suffix = PurePath(name.lower().removesuffix(".gz")).suffix
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    head = file.peek()
    if head.startswith(GZIP_MAGIC):
        with suppress(zlib.error):
            head = zlib.decompressobj(wbits=31).decompress(head, LOOKAHEAD_BYTES)
    text = head.decode(options.encoding or "utf-8", "ignore").lstrip("\ufeff \t\r\n")
    if not text.startswith(("{", "[")):
        return "json" if suffix == ".json" else "csv"
    with suppress(ServiceError):
        first = parse_json(text.partition("\n")[0].encode())
        if type(first) is dict and (options.rows is not None or shape_of(first, options) == [first]):
            return "ndjson"
    return "json"
