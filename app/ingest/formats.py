"""Telling a body's format from its first bytes or its content type."""

from functools import lru_cache
from typing import Literal, TypeAlias

from app.errors import UnsupportedMedia
from app.ingest.float_streams import known_floats

Format: TypeAlias = Literal["csv", "ndjson", "json", "parquet", "arrow", "xlsx"]
CONTENT_TYPES: dict[Format, str] = {
    "csv": "text/csv",
    "ndjson": "application/x-ndjson",
    "json": "application/json",
    "parquet": "application/vnd.apache.parquet",
    "arrow": "application/vnd.apache.arrow.stream",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
ARROW_FILE_MAGIC = b"ARROW1\0\0"

_SUBTYPES: dict[Format, tuple[str, ...]] = {
    "json": ("", "json", "plain", "www-form-urlencoded", "octet-stream"),
    "ndjson": ("ndjson", "jsonl", "jsonlines", "json-lines"),
    # Browsers on Windows label a .csv file as Excel's.
    "csv": ("csv", "tsv", "tab-separated-values", "comma-separated-values", "vnd.ms-excel"),
    "parquet": ("vnd.apache.parquet", "parquet"),
    "arrow": ("vnd.apache.arrow.stream", "vnd.apache.arrow.file"),
    "xlsx": (CONTENT_TYPES["xlsx"].partition("/")[2],),
}
_MAGIC: dict[bytes, Format] = {
    b"PAR1\x15": "parquet",
    b"PK\x03\x04": "xlsx",
    ARROW_FILE_MAGIC: "arrow",
    b"\xff\xff\xff\xff": "arrow",
}
_MAGIC_BY_START = {magic[:4]: (magic, form) for magic, form in _MAGIC.items()}
_LZ4, _ZSTANDARD = b"\x04\x22\x4d\x18", b"\x28\xb5\x2f\xfd"


def format_of_magic(head: bytes) -> Format | None:
    magic, form = _MAGIC_BY_START.get(head[:4], (b"", None))
    return form if head.startswith(magic) else None


@lru_cache(maxsize=64)
def format_of_type(content_type: str) -> Format:
    media_type = content_type.partition(";")[0].strip().lower()
    subtype = media_type.rpartition("/")[2].rpartition("+")[2].removeprefix("x-")
    for form, subtypes in _SUBTYPES.items():
        if subtype in subtypes:
            return form
    raise UnsupportedMedia(
        f"Content-Type {media_type[:60]!r} is not read: send application/json, application/x-ndjson, text/csv, "
        "Parquet, Arrow or .xlsx as the body itself"
    )


def may_be_compressed(arrow: bytes) -> bool:
    return _LZ4 in arrow or _ZSTANDARD in arrow


def is_quick_to_read(body: bytes, content_type: str) -> bool:
    """Whether reading takes no longer than the body's length suggests. A CSV has a fixed cost, and files inflate."""
    form = format_of_magic(body) or format_of_type(content_type)
    if form == "arrow":
        return known_floats(body) is not None or not may_be_compressed(body)
    return form in ("json", "ndjson")
