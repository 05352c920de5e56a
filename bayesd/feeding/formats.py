"""What a file's first bytes say: its format, and a name for its content."""

import zlib
from contextlib import suppress
from hashlib import file_digest
from io import BufferedReader
from pathlib import PurePath

from app.errors import ServiceError
from app.ingest import Format, ReadOptions, parse_json
from app.ingest.compression import GZIP_MAGIC
from app.ingest.formats import format_of_magic
from app.ingest.json.shapes import shape_of

_BY_SUFFIX: dict[str, Format] = {".csv": "csv", ".tsv": "csv", ".jsonl": "ndjson", ".ndjson": "ndjson"}
LOOKAHEAD_BYTES = 2**16


def format_of(name: str, file: BufferedReader, options: ReadOptions) -> Format:
    """Tells a file's format. A .json file often holds an object a line, and is then read in constant memory too."""
    suffix = PurePath(name.lower().removesuffix(".gz")).suffix
    if form := format_of_magic(file.peek()) or _BY_SUFFIX.get(suffix):
        return form
    text = _inflated(file.peek(), LOOKAHEAD_BYTES).decode(options.encoding or "utf-8", "ignore").lstrip("\ufeff \t\r\n")
    if not text.startswith(("{", "[")):
        return "json" if suffix == ".json" else "csv"
    with suppress(ServiceError):
        first = parse_json(text.partition("\n")[0].encode())
        if type(first) is dict and (options.rows is not None or shape_of(first, options) == [first]):
            return "ndjson"
    return "json"


def head_of(file: BufferedReader, form: Format) -> bytes:
    """The first 64 kB of a text, however its lines end, or the digest of a binary file.

    JSON gets an empty line in place of a header, since sources were so named when all files were compared as text.
    """
    if form in ("parquet", "arrow", "xlsx"):
        head = file_digest(file, "sha256").digest()
    else:
        head = _inflated(file.read(2 * LOOKAHEAD_BYTES), 2 * LOOKAHEAD_BYTES).removeprefix(b"\xef\xbb\xbf")
        head = b"\n" * (form != "csv") + head.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    file.seek(0)
    return head[:LOOKAHEAD_BYTES]


def _inflated(head: bytes, most_bytes: int) -> bytes:
    if head.startswith(GZIP_MAGIC):
        with suppress(zlib.error):
            return zlib.decompressobj(wbits=31).decompress(head, most_bytes)
    return head
