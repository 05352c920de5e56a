"""Gzip and Snappy, with a cap on what they may inflate to."""

import gzip
import io
import zlib

import cramjam

from app.errors import BadInput, TooLarge, UnsupportedMedia

GZIP_MAGIC = b"\x1f\x8b"
GZIP_ERRORS = (gzip.BadGzipFile, EOFError, zlib.error)


def inflate(body: bytes, content_encoding: str, max_bytes: int) -> bytes:
    """The body without its Content-Encoding, which may be empty, `identity`, `gzip` or `snappy`."""
    coding = content_encoding and content_encoding.strip().lower()
    if coding in ("gzip", "x-gzip"):
        try:
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(max_bytes + 1)
        except GZIP_ERRORS as error:
            raise BadInput(
                f"the body is not intact gzip ({error}): send all of it, or leave out Content-Encoding"
            ) from None
    elif coding == "snappy":
        try:
            _check_size(cramjam.snappy.decompress_raw_len(body), max_bytes)
            body = bytes(cramjam.snappy.decompress_raw(body))
        except cramjam.DecompressionError as error:
            raise BadInput(f"the body is not intact Snappy ({error}): use its block format, with no framing") from None
    elif coding not in ("", "identity"):
        raise UnsupportedMedia(f"Content-Encoding {coding[:40]!r} is not read: use gzip, snappy, or no compression")
    _check_size(len(body), max_bytes)
    return body


def _check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise TooLarge(f"the body is over {max_bytes:,} bytes, counted after inflating: send it in smaller parts")
