"""The one reader: HTTP bodies, files and broker messages become columns, grouped by estimator."""

from app.ingest.batch import Batch, Body
from app.ingest.body import Format, format_of_type, read_body
from app.ingest.compression import inflate
from app.ingest.json.text import parse_json
from app.ingest.options import ReadOptions
from app.ingest.stream import Chunk, read_stream

__all__ = [
    "Batch",
    "Body",
    "Chunk",
    "Format",
    "ReadOptions",
    "format_of_type",
    "inflate",
    "parse_json",
    "read_body",
    "read_stream",
]
