import gzip
import itertools
import json
import math
import random
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from app.errors import BadInput, TooLarge, UnsupportedMedia
from app.ingest import ReadOptions, inflate, limits, parse_json
from app.ingest.json import uniform
from tests.ingest.reading import CSV, NDJSON, cells, flat, read, reasons, values


@pytest.mark.parametrize(
    ("content", "content_type"),
    [
        ('{"values": [1, 2], "weight": [3, 4]}', "application/json; charset=utf-8"),
        ('[{"value": 1, "weight": 3}, {"weight": 4, "value": 2}]', "application/x-www-form-urlencoded"),
        ('\ufeff[{"Value": 1, "weight": 3}, {"Value": 2, "weight": 4}]', "application/vnd.api+json"),
        ('[{"value": 1, "weight": 3},\n{"value": 2, "weight": 4}]', NDJSON),
        ('\ufeff{"value": 1, "weight": 3}\r\n\r\n{"value": 2, "weight": 4}\r\n', NDJSON),
        ('{"value": 1, "weight": 3}\n{"value": 2, "weight": 4}', "text/plain"),
        ('{\n "value": 1,\n "weight": 3\n}\n{\n "value": 2,\n "weight": 4\n}', ""),
        ('{"value": [1, 2], "weight": [3, 4]}', ""),
    ],
)
def test_forms(content, content_type):
    body = read(content, content_type)
    assert (values(body), body.batches()["e"].rows.weight, body.count) == ([1, 2], [3, 4], 2)
    assert body.batches()["e"].rows.time is None and not body.rejected and not body.ignored


def test_cells_reach_the_kind_unjudged():
    body = read('{"values": [NaN, 1e999, -Infinity, null, "warm", [1], {"a": 1}, true, 100000000000000000000001]}')
    assert values(body) == [None, math.inf, -math.inf, None, "warm", [1], {"a": 1}, True, 10**23 + 1]


@pytest.mark.parametrize("row", [{"value": [1, 2]}, {"value": {"0": 1, "1": 2}}, {"value": [1, 2], "x": [3, 4]}])
def test_a_vector_is_one_row(row):
    assert values(read(row)) == [row["value"]]


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table", "lists"])
def test_pandas_orients(orient):
    frame = pd.DataFrame({"temp": [1.5, None, 3.5], "ts": [10, 20, 30]})
    text = json.dumps(frame.to_dict("list")) if orient == "lists" else frame.to_json(orient=orient)
    body = read(text, value="temp", time="ts")
    assert (values(body), cells(body.batches()["e"].rows.time)) == ([1.5, None, 3.5], [10, 20, 30])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("{", "malformed JSON"),
        ('[{"value": 1},\n{"value": }]', "line 2"),
        ("5", "send an object"),
        ("value\n1\n2\n", "Content-Type: text/csv"),
        ('{"values": [1, 2], "weight": [1]}', "length 2 but 'weight' has length 1"),
        ('{"values": [1, 2], "time": 5}', "'time' is 5"),
        ('{"values": 1}', "send an array"),
        ('{"values": [1], "value": 1}', "both"),
        ('{"value": "\\ud800"}', "surrogate"),
        ('{"value": 1' + "0" * 5000 + "}", "digits"),
        ('{"value": "Küche"}'.encode("latin-1"), "encoding=cp1252"),
        (gzip.compress(b"{}", mtime=0), "Content-Encoding: gzip"),
    ],
    ids=lambda item: str(item)[:30],
)
def test_refusals_name_the_cause(content, message):
    with pytest.raises(BadInput, match=message):
        read(content)


def test_bad_lines_keep_their_numbers():
    body = read(b'{"value": 1}\n{"value": \n\n7\n{"valeu": 2}\n{"value": "\xff"}\n{"value": null}', NDJSON)
    assert (values(body), body.batches()["e"].positions.tolist(), body.count) == ([1, None], [0, 5], 6)
    found = reasons(body)
    assert "malformed" in found[1] and "not an object" in found[2] and "UTF-8" in found[4]
    assert "'value' (found: 'valeu')" in found[3]


def test_no_rows():
    assert [read(content).count for content in ("[]", '{"values": []}')] == [0, 0]
    assert read("[]", to=None).batches() == {}


def test_only_mapped_columns_bind():
    body = read([{"height": 170, "weight": 80, "event_id": 1, "name": "a"}], to=None, value="height")
    batch = body.batches()["a"]
    assert (batch.rows.weight, batch.event_ids, body.ignored) == (None, None, ["weight", "event_id"])


def test_a_mapped_column_that_no_row_has_is_named():
    assert "'tss'" in reasons(read({"t": 1, "ts": 5}, value="t", time="tss"))[0]
    assert read([{"t": 1, "w": 2}, {"t": 1}], value="t", weight="w").batches()["e"].rows.weight == [2, None]


def test_features():
    rows = [{"y": 1, "a": 2, "b.c": 3, "v": [4, 5]}]
    found = [cells(read(rows, value="y", x=x).batches()["e"].rows.x) for x in ("a", "a, b.c", "v")]
    assert found == [[{"a": 2}], [{"a": 2, "b.c": 3}], [[4, 5]]]


def test_telegraf_batch():
    metrics = [{"tags": {"path": "/a"}, "fields": {"ms": ms, "bytes": 1}, "timestamp": 1000} for ms in (10, 30)]
    options = {"rows": "metrics", "name": "t.{tags.path}", "value": "fields.ms", "time": "timestamp"}
    body = read({"metrics": metrics}, to=None, **options)
    assert flat(body) == [(k, "t.~2Fa", ms, 1000, None, None, {"path": "/a"}) for k, ms in enumerate((10, 30))]
    assert body.ignored == ["fields.bytes"]
    assert read((json.dumps({"metrics": metrics}) + "\n") * 2, NDJSON, to=None, **options).count == 4
    assert "rows=metrics" in reasons(read({"metrics": metrics}))[0]
    with pytest.raises(BadInput, match="finds no 'metrics'"):
        read({"data": []}, rows="metrics")


def test_names():
    body = read([{"name": name, "value": 1} for name in ("a", "a/b", None, 7, True, [], "a")], to=None)
    assert {name: batch.positions.tolist() for name, batch in body.batches().items()} == {
        "a": [0, 6],
        "7": [3],
        "true": [4],
    }
    assert list(reasons(body)) == [1, 2, 5]


def test_raw_values_that_spell_one_name_stay_in_order():
    rows = [{"p": p, "q": q, "value": k} for k, (p, q) in enumerate([("a.b", "c"), ("a", "b.c"), ("a.b", "c")])]
    assert values(read(rows, to=None, name="{p}.{q}"), "a.b.c") == [0, 1, 2]


def test_event_ids():
    body = read([{"value": 1, "event_id": cell} for cell in ("a", 7, None, "", 1.5, True, "x" * 300)])
    assert (body.batches()["e"].event_ids, list(reasons(body))) == (["a", "7", None, None], [4, 5, 6])
    rows = [{"value": 1, "a": a, "b": b} for a, b in [("x", "yz"), ("xy", "z"), ("x", "yz"), ("x", None)]]
    first, second, third, fourth = read(rows, event_id="a,b").batches()["e"].event_ids
    assert first == third != second and fourth is None


@pytest.mark.parametrize("gap", ["NA", "n/a", "NULL", "None", "nan", "-", " ", "\\N", "unknown"])
def test_a_gap_is_no_event_id(gap):
    rows = [{"value": 1, "event_id": cell} for cell in ("7", gap)]
    for body in (read(rows), read(f"value,event_id\n1,7\n1,{gap}\n", CSV)):
        assert body.batch.event_ids == ["7", None]
    assert read(rows[1]).batch.event_ids == [None]
    assert read('{"values": [1, 1], "event_id": [7.0, NaN]}').batch.event_ids == ["7", None]


def test_a_path_indexes_arrays():
    rows = [{"values": [k, 2 * k], "dsnames": ["rx", "tx"], "host": "a"} for k in (1, 2)]
    body = read(rows, to=None, value="values.1", name="{host}.{dsnames.1}")
    assert (values(body, "a.tx"), body.tags["a.tx"]) == ([2, 4], {"host": "a", "dsnames.1": "tx"})
    assert values(read(rows[0], value="values.0")) == [1]
    assert values(read({"results": [{"points": rows}]}, rows="results.0.points", value="values.0")) == [1, 2]
    assert list(reasons(read([*rows, {"values": [3]}], value="values.1"))) == [2]


@pytest.mark.parametrize("item", ["0", "NaN", '"é"', '{"value":1.5}'])
def test_long_malformed_json_is_refused_before_anything_is_built(item):
    content = ('{"values":\n[' + f"{item}," * 600_000 + "1.5," * 300_000 + "oops]}").encode()
    tracemalloc.start()
    with pytest.raises(BadInput, match=r"line 2, .*oops"):
        read(content)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * len(content)
    assert len(parse_json(content.replace(b"oops", b"-Infinity"))["values"]) == 900_001


def test_offsets_bind_only_when_asked():
    rows = [{"value": 1, "offset": offset} for offset in (2**63 - 1, -1, 2**63, None, 1.5, "4")]
    assert (read(rows).batches()["e"].offsets, read(rows).ignored) == (None, ["offset"])
    for body in (read(rows, use_offsets=True), read(rows, offset_column="offset")):
        assert (body.batches()["e"].offsets.tolist(), list(reasons(body))) == ([2**63 - 1, 4], [1, 2, 3, 4])


def test_one_object_reads_as_an_array_of_it():
    rng = random.Random(1)
    pool = [1, 2.5, None, "a", "", "2024-01-31", 1.7e12, True, "a/b", "13/01/2024"]
    keys = ["value", "weight", "time", "Time", "event_id", "name", "offset", "other"]
    mappings = [{}, {"value": "other"}, {"time": "time", "event_id": "other"}, {"x": "other"}]
    for _, options, to in itertools.product(range(300), mappings, ["e", None]):
        row = {key: rng.choice(pool) for key in keys if rng.random() < (0.9 if key == "value" else 0.4)}
        one, array = read(row, to=to, **options), read([row], to=to, **options)
        assert (flat(one), list(one.ignored)) == (flat(array), array.ignored), row


@pytest.mark.parametrize("count", [3_000, 120_000])
def test_all_formats_fan_out_alike(count):
    rng = random.Random(count)
    rows = [{"name": f"s{rng.randrange(300)}", "value": rng.gauss(), "time": k} for k in range(count)]
    want = [(k, row["name"], row["value"], k, None, None, None) for k, row in enumerate(rows)]
    frame = pd.DataFrame(rows)
    assert flat(read(rows, to=None)) == want
    assert flat(read("\n".join(map(json.dumps, rows)), NDJSON, to=None)) == want
    assert flat(read(frame.rename(columns={"value": "values"}).to_dict("list"), to=None)) == want
    assert flat(read(frame.to_csv(), CSV, to=None)) == want


def test_nesting_is_limited_but_brackets_in_text_are_not():
    assert parse_json(b"[" * 64 + b" " * 100 + b"]" * 64)
    for depth in (65, 100_000):
        with pytest.raises(TooLarge, match="nested"):
            parse_json(b"[" * depth + b"]" * depth)
    labels = ['\\"[[[' * 100, "\\", "[" * 100]
    assert parse_json(json.dumps(labels).encode()) == labels
    assert "nested" in reasons(read('{"value": 1}\n{"value": ' + "[" * 99 + "]" * 99 + "}", NDJSON))[1]


def test_limits():
    with pytest.raises(TooLarge, match="rows"):
        read({"values": [0] * (limits.MAX_ROWS + 1)})
    with pytest.raises(TooLarge, match="names"):
        read({"values": [0] * (limits.MAX_NAMES + 1), "name": list(range(limits.MAX_NAMES + 1))}, to=None)
    with pytest.raises(BadInput, match="rows are bad"):
        read([{}] * (limits.MAX_BAD_ROWS + 1))


def test_inflate():
    packed = gzip.compress(b"ab") + gzip.compress(b"cd")
    assert inflate(packed, "GZIP", 4) == inflate(b"abcd", "identity", 4) == b"abcd"
    for error, arguments in [
        (TooLarge, (packed, "gzip", 3)),
        (TooLarge, (b"abcd", "", 3)),
        (BadInput, (packed[:-3], "gzip", 9)),
        (BadInput, (b"abcd", "gzip", 9)),
        (UnsupportedMedia, (packed, "zstd", 9)),
    ]:
        with pytest.raises(error):
            inflate(*arguments)


def test_other_content_types_are_refused():
    with pytest.raises(UnsupportedMedia):
        read("{}", "multipart/form-data; boundary=x")


@pytest.mark.parametrize(
    "options",
    [{"valeu": "a"}, {"value": ""}, {"name": "a{"}, {"timezone": "../x"}, {"timezone": "Europe"}, {"encoding": "zlib"}],
)
def test_bad_options(options):
    with pytest.raises(ValidationError):
        ReadOptions(**options)


def test_arrow_is_not_imported_until_needed():
    check = "import sys, app.ingest; sys.exit('pyarrow' in sys.modules or 'fastapi' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_long_members_are_read_in_parts_to_the_same_result():
    numbers = [index / 7 if index % 1000 else None for index in range(300_000)]
    document = {"values": numbers, "labels": ["a,]" * 4] * 200_000, "rows": [{"v": [1, 2]}] * 200_000, "n": 1}
    assert parse_json(json.dumps(document).encode()) == document


@pytest.mark.parametrize("form", ["[{}]", "{}"])
@pytest.mark.parametrize("note", ["a", "},{", "}\n{"])
def test_uniform_rows_are_read_in_parts_as_they_would_be_whole(monkeypatch, form, note):
    monkeypatch.setattr(uniform, "_BYTES_AT_ONCE", 500)
    rows = [json.dumps({"value": number, "note": note * bool(number)}) for number in range(400)]
    text = form.format((",\n" if "[" in form else "\r\n").join(rows)) + "\n"
    assert values(read(text)) == list(range(400))
    assert note != "a" or uniform.uniform_table(text.encode()).count == 400


@pytest.mark.parametrize(("item", "count"), [(b'{"a":{"a":1}}', 900_000), (b'"ab"', 4_000_000), (b"[1]", 3_200_000)])
def test_json_that_would_fill_memory_is_refused_unparsed(item, count):
    with pytest.raises(TooLarge, match="once parsed"):
        read(b"[%b]" % b",".join([item] * count))


@pytest.mark.parametrize("count", [100, 40_000])
def test_a_list_of_numbers_is_read_to_the_last_bit(count):
    rng = np.random.default_rng(count)
    numbers = [*(rng.normal(size=count) * 10.0 ** rng.integers(-320, 12, count)).tolist(), 7, -0.0, 5e-324]
    for text in (json.dumps({"values": numbers}), json.dumps({"values": numbers}, indent=1) + "\r\n"):
        assert read(text).batch.rows.value.tobytes() == np.array(numbers).tobytes()


@pytest.mark.parametrize("count", [100, 70_000])
@pytest.mark.parametrize("odd", [None, True, "2", [1, 2], [], {"a": 1}, 2**53 + 1, -(2**63), 10**30])
def test_an_odd_cell_in_a_list_of_numbers_stays_as_it_was_sent(count, odd):
    found = values(read({"values": [1.5] * count + [odd, 1.5]}))
    assert (len(found), found[-2], type(found[-2])) == (count + 2, odd, type(odd))


@pytest.mark.parametrize("ending", [",]}", ",,1]}", "]", "]}}", ",01]}", "]\f}", '],"a":1]}', " 1]}"])
def test_a_list_of_numbers_must_be_well_formed_wherever_it_is_cut(ending):
    for count in (200, *range(2**16 - 1, 2**16 + 3)):
        with pytest.raises(BadInput, match="malformed"):
            read('{"values":[' + ",".join(["1.5"] * count) + ending)
