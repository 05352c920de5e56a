"""A file or pipe, perhaps gzipped, as blocks of whole lines."""

import codecs
import gzip
import io
import select
import time
from collections.abc import Iterator
from typing import Any, BinaryIO

from app.errors import BadInput, TooLarge
from app.ingest.compression import GZIP_ERRORS, GZIP_MAGIC
from app.ingest.encoding import DEFAULT_ENCODING, undecodable
from app.ingest.limits import MAX_LINE_LENGTH, count_lines

_PATIENCE_SECONDS = 0.1


class Source(io.RawIOBase):
    """Reads what a file has at hand without waiting for more."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._read_some = getattr(file, "read1", file.read)
        self._held: bytes = file.read(len(GZIP_MAGIC))
        self.is_gzipped = self._held == GZIP_MAGIC
        self._bytes_read = 0

    def read(self, size: int = -1) -> bytes:
        held, self._held = self._held, b""
        data: bytes = held or self._read_some(size)
        self._bytes_read += len(data)
        return data

    def has_more_within(self, seconds: float) -> bool:
        if self._file.seekable() or self._bytes_read == len(GZIP_MAGIC):
            return True
        try:
            return seconds > 0 and bool(select.select([self._file], [], [], seconds)[0])
        except (OSError, ValueError, TypeError):  # A pipe on Windows, or an object with no descriptor.
            return False


def read_blocks(source: Source, encoding: str | None, size: int) -> Iterator[str]:
    """Text of about `size` bytes that ends where a line does; less when a pipe is slow to give more."""
    decoder = codecs.getincrementaldecoder(encoding or DEFAULT_ENCODING)()
    lines = 0
    rest = ""
    for data in _read_bytes(source, size):
        try:
            text = rest + decoder.decode(data, final=not data)
        except UnicodeError as error:
            raise undecodable(error, lines) from None
        # A CR at the very end may be half of a CRLF.
        end = (text.rfind("\n") + 1 or text.rfind("\r", 0, -1) + 1) if data else len(text)
        block, rest = text[:end], text[end:]
        if block:
            yield block if lines else block.removeprefix("\ufeff")
        lines += count_lines(block)
        if len(rest) > MAX_LINE_LENGTH:
            raise TooLarge(f"line {lines + 1} is longer than {MAX_LINE_LENGTH:,} characters: check the file's format")


def read_all(source: Source) -> bytes:
    return b"".join(_read_bytes(source, 2**20))


def _read_bytes(source: Source, size: int) -> Iterator[bytes]:
    """Pieces of the inflated file, and then an empty one."""
    file: Any = source
    read = gzip.GzipFile(fileobj=file, mode="rb").read1 if source.is_gzipped else source.read
    gathered = bytearray()
    deadline = 0.0
    try:
        while piece := read(size - len(gathered)):
            if not gathered:
                deadline = time.monotonic() + _PATIENCE_SECONDS
            gathered += piece
            if len(gathered) >= size or not source.has_more_within(deadline - time.monotonic()):
                yield bytes(gathered)
                gathered.clear()
    except GZIP_ERRORS as error:
        raise BadInput(f"the file is not intact gzip ({error}): copy or compress it again") from None
    if gathered:
        yield bytes(gathered)
    yield b""
