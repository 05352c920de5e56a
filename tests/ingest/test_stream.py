import gzip
import io
import json
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from app.errors import BadInput
from app.ingest import ReadOptions, limits, read_stream
from app.ingest.csv import header
from bayesd.feeding.chunks import Chunker
from bayesd.targets import Target
from tests.ingest.reading import CSV, NDJSON, flat, read
from tests.ingest.test_csv import SAVED

TYPES = {"csv": CSV, "ndjson": NDJSON, "json": ""}


def streamed(content, form, chunk_bytes, to="e", **options):
    """The rows as the service reads them from the requests of a feed."""
    rows = []
    chunker = Chunker(target := Target(options.pop("name", to), options))
    for chunk in chunker.chunks(read_stream(io.BytesIO(content), form, target.options, chunk_bytes)):
        good = np.delete(np.arange(len(chunk)), list(chunk.rejected))
        rows += [(chunk.first_row + row, bad["field"]) for row, bad in chunk.rejected.items()]
        if len(good):
            request, content_type, query = chunk.request(good, None)
            body = read(request, content_type, to=to, name=target.options.name, **query)
            rows += [(chunk.first_row + good[row], *rest) for row, *rest in flat(body)]
    return sorted(rows)


@pytest.fixture(autouse=True)
def _short_head(monkeypatch):
    """So that small files are read in several blocks."""
    monkeypatch.setattr(header, "HEAD_LENGTH", 100)


@pytest.mark.parametrize("chunk_bytes", [1, 40])
@pytest.mark.parametrize("form", ["wider", "other table", "totals", "loggers"])
def test_what_follows_the_head_streams_as_it_reads(form, chunk_bytes):
    start = "time,value\n" + "2024-04-01,0\n" * 8 + "2024-04-02,1.5\n"
    rest = {
        "wider": "Week 2\nvalue,hum,time\n2,50,2024-04-03\n",
        "other table": '\nroom,area\n"a\nb",12\n\ntime,value\n2024-04-03,2\n',
        "totals": "Subtotal,1.5\n2024-04-03,2\n,3.5\nAverage,0.35\n",
        "loggers": "time,value\nTS,Deg C\n2024-04-03,2\nEnd of file\n",
    }[form]
    assert [row[2] for row in streamed((start + rest).encode(), "csv", chunk_bytes)] == [0] * 8 + [1.5, 2]


@pytest.mark.parametrize("chunk_bytes", [1, 7, 30, 1000])
@pytest.mark.parametrize("form", SAVED)
def test_saved_files_stream_as_they_read(form, chunk_bytes):
    options = {"to": None, "value": "temp", "name": "{place}"}
    assert streamed(SAVED[form].encode(), "csv", chunk_bytes, **options) == flat(read(SAVED[form], CSV, **options))


@pytest.mark.parametrize("chunk_bytes", [1, 16, 1000])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("form", "content"),
    [
        ("csv", b"k,value\na,1\nb\n\nc,warm\nTotal,2\nd,3,4\ne,5"),
        ("csv", b"k,value\na,1\nb,2\ntotal,3\n"),
        ("csv", b"value;time\n2.5;13/02/2024\n1.234;01/02/2024\n"),
        ("csv", b"value,time\n1,0\n2,45000\n"),
        ("csv", b"value\n"),
        ("ndjson", b'\xef\xbb\xbf{"value": 1}\n{\n\n{"value": "\xff"}\n{"value": "\xc3\xbc"}\n{"value": NaN}'),
        ("ndjson", b'{"value": 1, "time": "13/02/2024"}\n{"value": 2, "time": "01/02/2024"}\n'),
        ("json", b'[{"value": 1e999}, 5, {"value": NaN}]'),
        ("json", b'{"value": 1}\n{\n{"value": 2}'),
    ],
)
def test_chunks_read_as_the_whole_does(form, content, pack, chunk_bytes):
    assert streamed(pack(content), form, chunk_bytes) == flat(read(content, TYPES[form]))


def test_long_json_is_cut_into_chunks():
    numbers = list(range(25_000))
    for document in ({"values": numbers, "weight": numbers}, [{"value": k, "weight": k} for k in numbers]):
        content = json.dumps({"in": document}).encode()
        assert streamed(content, "json", 1, rows="in") == flat(read(document))


def test_encoding():
    content = SAVED["clean"].encode("utf-16")
    assert streamed(content, "csv", 5, value="temp", encoding="utf-16") == flat(read(SAVED["clean"], CSV, value="temp"))
    with pytest.raises(BadInput, match="line 4 is not UTF-8"):
        streamed(b"value\n1\n2\n\xff\n", "csv", 2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no header"),
        (b"a,b\n1,2\n", "no column 'value'"),
        (b'value,k\n1,a\n2,"b\n3,c\n', "line 3 is never closed"),
        (b"value,time\n1,01/02/2024\n", "date_order"),
        (gzip.compress(b"value\n1\n", mtime=0)[:-4], "gzip"),
    ],
)
def test_faults_of_the_file(content, message):
    with pytest.raises(BadInput, match=message):
        streamed(content, "csv", 4)


def test_chunks_stay_within_the_limits_of_a_body():
    counts = [table.count for table in read_stream(io.BytesIO(b"value\n" + b"1\n" * 700_000), "csv", ReadOptions())]
    assert sum(counts) == 700_000 and max(counts) <= limits.MAX_NAMES


@pytest.mark.parametrize(
    ("form", "writes"), [("csv", [b"value\n1\n", b"2\n3", b"\n"]), ("ndjson", [b'{"value": 1}\n'] * 3)]
)
def test_rows_that_trickle_are_passed_on(form, writes):
    reader, writer = os.pipe()
    with os.fdopen(reader, "rb") as pipe, ThreadPoolExecutor(1) as pool, os.fdopen(writer, "wb", 0) as sender:
        sender.write(writes[0])
        tables = read_stream(pipe, form, ReadOptions())
        for data in [b"", *writes[1:]]:
            sender.write(data)
            assert pool.submit(next, tables).result(timeout=20).count == 1
