import io
import random
import zipfile
from datetime import date, datetime, time
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from app.errors import BadInput, TooLarge
from app.ingest import CONTENT_TYPES
from tests.ingest.reading import CSV, cells, flat, read, values


def as_stream(table, file, **options):
    with pa.ipc.new_stream(file, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=max(2, len(table) // 2))


WRITERS = {
    "parquet": pq.write_table,
    "stream": as_stream,
    "zstd stream": lambda table, file: as_stream(table, file, compression="zstd"),
    "feather": lambda table, file: as_file(table, file),
}


def as_file(table, file):
    with pa.ipc.new_file(file, table.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
        writer.write_table(table)


def saved(form, columns):
    file = io.BytesIO()
    WRITERS[form](pa.table(columns), file)
    return file.getvalue()


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize("form", [*WRITERS, "xlsx"])
def test_a_frame_reads_as_its_csv_does(form):
    times = pd.date_range("2024-01-01", periods=5, freq="h")
    frame = pd.DataFrame({"time": times, "room": list("abaab"), "value": [1.125, None, 3, 4, 5], "event_id": range(5)})
    if form == "xlsx":
        frame.to_excel(file := io.BytesIO())
    content = file.getvalue() if form == "xlsx" else saved(form, frame.astype({"room": "category"}))
    options = {"to": None, "name": "{room}", "timezone": "Europe/Berlin"}
    for content_type in ("", CONTENT_TYPES.get(form, CONTENT_TYPES["arrow"])):
        assert flat(read(content, content_type, **options)) == flat(read(frame.to_csv(), CSV, **options))


@pytest.mark.parametrize("form", ["parquet", "stream"])
def test_types(form):
    content = saved(
        form,
        {
            "zoned": pa.array([0, 3600], pa.timestamp("s", "Asia/Tokyo")),
            "day": [date(1970, 1, 2), None],
            "money": [Decimal("1.10"), None],
            "flag": [True, None],
            "big": [2**62 + 1, None],
            "took": pa.array([1500, 250], pa.duration("ms")),
            "vector": [[1.0, 2.0], [3.0]],
            "fields": [{"ms": 5}, None],
            "text": pa.array(["7", "NA"], pa.string_view()),
        },
    )
    wanted = {"money": [1.1, None], "flag": [True, None], "took": [1.5, 0.25], "vector": [[1, 2], [3]]}
    for column, want in (wanted | {"vector.1": [2, None], "fields.ms": [5, None], "text": [7, None]}).items():
        assert values(read(content, value=column)) == want
    batch = read(content, value="took", time="zoned", event_id="big", timezone="Europe/Berlin").batch
    assert (cells(batch.rows.time), batch.event_ids) == ([0, 3600], [str(2**62 + 1), None])
    assert list(read(saved(form, {"name": [7, 8], "value": [1, 2]}), to=None).batches()) == ["7", "8"]
    assert read(content, value="took", time="day").batch.rows.time[0] == 86_400


def test_batches_of_floats_are_not_copied_nor_mistaken_for_each_other():
    for column in ([1.0, 2.0], [3.0, 4.0], [5, 6], [7.0, None], [None, 8.0], [9.0, 10.0]):
        content = saved("stream", {"value": column})
        assert values(read(content)) == column
    assert np.shares_memory(read(content).batch.rows.value, np.frombuffer(content, np.uint8))
    with pytest.raises(BadInput, match="no column 'value'"):
        read(saved("stream", {"other": [1.0, 2.0]}))


@pytest.mark.parametrize("form", WRITERS)
def test_what_inflates_too_far_is_refused(form):
    repeated = pa.DictionaryArray.from_arrays(np.zeros(5000, np.int32), ["x" * 50_000])
    nested = pa.array([1])
    for _ in range(30):
        nested = pa.StructArray.from_arrays([nested], ["a"])
    bombs = [repeated, pa.nulls(2_000_001), pa.ListArray.from_arrays([0, 300_000], pa.nulls(300_000))]
    for bomb in bombs + [np.zeros(200_000)] * (form != "stream"):
        with pytest.raises(TooLarge):
            read(saved(form, {"value": bomb}), max_bytes=1_000_000)
    assert values(read(saved(form, {"value": nested}), value="value" + ".a" * 30)) == [1]


@pytest.mark.parametrize("form", [*WRITERS, "xlsx"])
def test_a_damaged_file_gives_rows_or_a_clear_error(form):
    columns = {"value": [1.5, None, 3], "name": ["a", "b", "a"], "x": [[1], [2], []]}
    content = workbook(data=[["value"], [1]]) if form == "xlsx" else saved(form, columns)
    rng, refused = random.Random(0), 0
    for _ in range(40 if form == "xlsx" else 300):
        damaged = bytearray(content[: rng.choice([len(content), rng.randrange(9, len(content))])])
        damaged[rng.randrange(8, len(damaged))] = rng.choice([0, 127, 255])
        try:
            flat(read(bytes(damaged), to="e" if form == "xlsx" else None))
        except (BadInput, TooLarge):
            refused += 1
    assert refused > 10


def test_a_sheet_as_people_lay_it_out():
    rows = [["Readings"], [], [None, "Day", "Clock", "Temp", "Remark"], [None, None, None, "°C"]]
    rows += [[None, datetime(2024, 1, 31), time(12), 1.234], [None, datetime(2024, 1, 31), time(13), 2, "a, b\nc"]]
    content = workbook(about=[["Made by hand"]], data=[*rows, [None, "Total", None, 3.234]])
    body = read(content, value="temp", time="day,clock")
    assert (values(body), cells(body.batch.rows.time)) == ([1.234, 2], [1_706_702_400, 1_706_706_000])


def test_sheets_with_the_same_columns_need_a_choice():
    content = workbook(raw=[["value"], [1]], clean=[["value"], [2]])
    with pytest.raises(BadInput, match=r"'raw', 'clean'.*sheet="):
        read(content)
    assert values(read(content, sheet="Clean")) == [2]


@pytest.mark.parametrize(
    ("xml", "error"),
    [
        ("<a>" * 100 + "</a>" * 100, "nested"),
        ("<a>" + " " * 2_000_000 + "</a>", "inflating"),
        ("<!DOCTYPE a><a/>", "type"),
    ],
    ids=["nested", "long", "doctype"],
)
def test_a_workbooks_xml_is_bounded(xml, error):
    with zipfile.ZipFile(file := io.BytesIO(workbook(data=[["value"], [1]])), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/extra.xml", xml)
    with pytest.raises((BadInput, TooLarge), match=error):
        read(file.getvalue(), max_bytes=1_000_000)
