"""The one reader: HTTP bodies, files and broker messages become columns, grouped by estimator."""

from app.ingest.batch import Batch, Body
from app.ingest.body import read_body
from app.ingest.compression import inflate
from app.ingest.formats import CONTENT_TYPES, Format, is_quick_to_read
from app.ingest.json.text import parse_json
from app.ingest.options import ReadOptions
from app.ingest.stream import read_stream

__all__ = [
    "CONTENT_TYPES",
    "Batch",
    "Body",
    "Format",
    "ReadOptions",
    "inflate",
    "is_quick_to_read",
    "parse_json",
    "read_body",
    "read_stream",
]
