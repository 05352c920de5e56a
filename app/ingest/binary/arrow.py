"""Arrow IPC, as a stream or as a file (Feather), and Parquet."""

import struct
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from app.errors import BadInput
from app.ingest.binary.table import Allowance, ArrowTable, readable
from app.ingest.formats import ARROW_FILE_MAGIC, may_be_compressed
from app.ingest.limits import MAX_ROWS, check_limit
from app.ingest.options import ReadOptions

_IPC_OPTIONS = pa.ipc.IpcReadOptions(use_threads=False)
_ROWS_BETWEEN_CHECKS = 8192
_CELLS_A_PART = 1_000_000
_ROWS_A_PART = 100_000


def read_arrow(body: bytes, options: ReadOptions, max_bytes: int) -> ArrowTable:
    allowance = Allowance(max_bytes)
    # A file is a stream between a prefix and a footer.
    stream = pa.py_buffer(body)[8:] if body.startswith(ARROW_FILE_MAGIC) else pa.py_buffer(body)
    with readable("Arrow"):
        if may_be_compressed(body):
            for message in pa.ipc.MessageReader.open_stream(stream):
                allowance.spend(_inflated_size(message))
        batches = list(pa.ipc.RecordBatchStreamReader(stream, options=_IPC_OPTIONS))
        for batch in batches:
            batch.validate()
        if len(batches) == 1:
            return ArrowTable(batch.schema.names, batch.num_rows, batch.column, options, Allowance(max_bytes))
        return _table_of(
            pa.Table.from_batches(batches, None if batches else pa.schema([])), options, Allowance(max_bytes)
        )


def read_parquet(body: bytes, options: ReadOptions, max_bytes: int) -> ArrowTable:
    with readable("Parquet"):
        metadata = pq.read_metadata(pa.BufferReader(body))
        leaves = [metadata.schema.column(index) for index in range(metadata.num_columns)]
        # Text stays in its dictionary until it is known how large it would be without.
        texts = [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY"]
        file = pq.ParquetFile(pa.BufferReader(body), metadata=metadata, read_dictionary=texts)
        names = file.schema_arrow.names
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    declared, loaded, count = Allowance(max_bytes), Allowance(max_bytes), sum(group.num_rows for group in groups)

    def load(index: int) -> pa.Array:
        name = names[index]
        for at, leaf in enumerate(leaves):
            if leaf.path == name or leaf.path.startswith(f"{name}."):
                for chunk in (group.column(at) for group in groups):
                    declared.spend(max(chunk.total_uncompressed_size, chunk.num_values * max(leaf.length, 1)))
        pieces, rows = [], 0
        for batch in file.iter_batches(_ROWS_BETWEEN_CHECKS, columns=[name], use_threads=False):
            pieces.append(piece := batch.column(name))
            loaded.spend((piece.indices if pa.types.is_dictionary(piece.type) else piece).nbytes)
            check_limit(rows := rows + len(piece), MAX_ROWS, "rows")
        if rows != count:
            raise BadInput(f"the body is not intact Parquet: {name[:80]!r} has {rows:,} of its {count:,} rows")
        return pa.chunked_array(pieces, None if pieces else pa.null()).combine_chunks()

    return ArrowTable(names, count, load, options, Allowance(max_bytes))


def read_parts(file: Any, form: str, options: ReadOptions) -> Iterator[ArrowTable]:
    """A local file of any size, as tables of a few rows. Parquet must be seekable."""
    with readable(form.title()):
        if form == "parquet":
            batches = pq.ParquetFile(file).iter_batches(_ROWS_A_PART)
        else:
            if file.peek(8).startswith(ARROW_FILE_MAGIC):
                file.read(8)
            batches = pa.ipc.open_stream(file)
        for batch in batches:
            rows = min(_ROWS_A_PART, _CELLS_A_PART // max(batch.num_columns, 1))
            for start in range(0, batch.num_rows, rows):
                yield _table_of(pa.table(batch[start : start + rows]), options, Allowance(2**31))


def _table_of(table: pa.Table, options: ReadOptions, allowance: Allowance) -> ArrowTable:
    return ArrowTable(table.column_names, len(table), lambda at: table.column(at).combine_chunks(), options, allowance)


def _inflated_size(message: pa.ipc.Message) -> int:
    """The size that a message's compressed buffers declare. Arrow would allocate that without asking.

    The layout is that of Message.fbs in the Arrow format, which pyarrow does not expose.
    """
    if message.type not in ("record batch", "dictionary"):
        return 0
    data = message.metadata.to_pybytes()

    def number(form: str, at: int) -> int:
        return int(struct.unpack_from(form, data, at)[0])

    def child(table: int, field: int) -> int:
        """Where a flatbuffer table's field points, or 0 if it is absent."""
        slots = table - number("<i", table)
        at = number("<H", slots + 4 + 2 * field) if 4 + 2 * field < number("<H", slots) else 0
        return at and table + at + number("<I", table + at)

    try:
        batch = child(number("<I", 0), 2)
        batch = child(batch, 1) if message.type == "dictionary" else batch
        if not (buffers := child(batch, 2)):
            return 0
        spans = struct.iter_unpack("<qq", data[buffers + 4 : buffers + 4 + 16 * number("<I", buffers)])
        # Before version 5, compression was declared in the custom metadata.
        if not child(batch, 3) and b"experimental_compression" not in data:
            return 0
        body = message.body
        return sum(max(struct.unpack_from("<q", body, start)[0], size) for start, size in spans if size)
    except struct.error as error:
        raise ValueError(str(error)) from None
