"""Files that hold more than a header and its rows."""

import pytest

from app.errors import BadInput
from estimators.inputs.rows import BadCell
from tests.ingest.reading import CSV, cells, read, reasons, values

A, B = "2024-05-01,20\n2024-05-02,22\n", "2024-05-03,24\n2024-05-04,26\n"
HEAD = "time,value\n"
TOA5 = '"TOA5","Meadow",1000\n"time","RECORD","value"\n"TS","RN","Deg C"\n"","","Avg"\n'
# Each holds 20, 22, 24 and 26, from the first of May on, and nothing else to count.
FILES = {
    "wider header": f"{HEAD}{A}time,value,hum\n2024-05-03,24,50\n2024-05-04,26,51\n",
    "narrower header": f"time,hum,value\n2024-05-01,50,20\n2024-05-02,51,22\n{HEAD}{B}",
    "header that adds a field": f"{HEAD}{A}time,value,weight\n2024-05-03,24,1\n2024-05-04,26,1\n",
    "columns swapped": f"{HEAD}{A}Value,Time\n24,2024-05-03\n26,2024-05-04\n",
    "rows above the header": f"{A}{HEAD}{B}",
    "titles between": f"Week 1\n{HEAD}{A}\nWeek 2\n{HEAD}{B}",
    "other table below": f"{HEAD}{A}{B}\nHumidity\ndate,percent\n2024-05-01,50\n2024-05-02,51\n",
    "other table with no gap": f"{HEAD}{A}{B}time,hum\n2024-05-05,50\n",
    "other table that starts again": f"{HEAD}{A}{B}date,hum\n2024-05-01,50\n",
    "other table that runs on": f"{HEAD}{A}{B}Date,hum\n2024-05-05,50\n",
    "other table of numbered things": f"{HEAD}{A}{B}sensor_id,height\n7,50\n",
    "wider table below": f"{HEAD}{A}{B}id,lat,lon\n1,50,8\n",
    "table of words below": f"{HEAD}{A}{B}\nsetting,choice\nmode,fast\nunit,kelvin\n",
    "statistics below": f"{HEAD}{A}{B},\nstatistic,value\nlow,20\nhigh,26\n",
    "other table between": f"{HEAD}{A}\nroom,area\nhall,12\n\n{HEAD}{B}",
    "other table above": f"room,area\nhall,12\nroof,40\n\n{HEAD}{A}{B}",
    "dated table above": f"time,hum\n2024-05-01,50\n2024-05-02,51\n\n{HEAD}{A}{B}",
    "another header that adds and drops": "time,volts,value\n2024-05-01,3,20\n2024-05-02,3,22\n"
    "time,weight,value\n2024-05-03,1,24\n2024-05-04,1,26\n",
    "later header with a byte-order mark": f"{HEAD}{A}\ufeff{HEAD}{B}",
    "long table above": "room,area\n" + "hall,12\n" * 300 + f"\n{HEAD}{A}{B}",
    "settings above": f"setting,value\ninterval,60\n\n{HEAD}{A}{B}",
    "total and average": f"{HEAD}{A}{B}Total,92\nAverage,23\n",
    "statistics": f"{HEAD}{A}{B}\nMin:,20\nMax:,26\nStd Dev,2.58\nMittelwert,23\n",
    "sum with no label": f"{HEAD}{A}{B},92\n",
    "subtotals": f"{HEAD}{A}Week 1 Total,42\n{B}Subtotal,50\nGrand Total,92\n",
    "total of each part": f"{HEAD}{A},42\n{HEAD}{B},50\n",
    "footnotes": f"{HEAD}{A}{B}Total,92\n\nSource: the roof\n# end, at last\n",
    "figures set apart": f"{HEAD}{A}{B}\nSamples,4\nInterval,86400\n",
    "value first": "value,time\n20,2024-05-01\n22,2024-05-02\n24,2024-05-03\n26,2024-05-04\n92,\n23,Mean\n",
    "units spelt out": f"{HEAD},10^3 kelvin\n{A}{B}",
    "units": f"{HEAD}yyyy-mm-dd,°C\n{A}{B}",
    "units in brackets": f"{HEAD},[m/s]\n{A}{B}",
    "loggers' files joined": f"{TOA5}2024-05-01,0,20\n2024-05-02,1,22\n{TOA5}2024-05-03,2,24\n2024-05-04,3,26\n",
    "no header": A + B,
    "no header, semicolons": "".join(f"{day:02}.05.2024;{18 + 2 * day},0\n" for day in (1, 2, 3, 4)),
}


def options_for(form):
    return {"date_order": "dmy"} if "semicolons" in form else {}


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("form", FILES)
def test_only_the_data_is_counted(form, line_end):
    body = read(FILES[form].replace("\n", line_end), CSV, **options_for(form))
    assert (values(body), reasons(body)) == ([20, 22, 24, 26], {})
    assert cells(body.batch.rows.time) == [1_714_521_600 + 86_400 * day for day in range(4)]
    assert bool(body.notes) == (
        not any(word in form for word in ("er header", "adds", "swapped", "above the", "titles"))
    )


@pytest.mark.parametrize("line", ["ERROR,sensor fault", "2024-05-03,warm", "restart"])
def test_a_bad_row_is_no_header(line):
    body = read(f"{HEAD}{A}{line}\n{B}", CSV)
    found = values(body)
    assert [cell for cell in found if type(cell) is float] == [20, 22, 24, 26]
    assert len(found) + len(body.rejected) == 5
    assert ["if it heads another table" in note for note in body.notes] == [True] * line.startswith("ERROR")


def test_a_second_table_of_named_rows_is_skipped():
    body = read("room,value\nhall,20\nroof,22\nsite,hum\nhall,50\nroof,51\n", CSV)
    assert values(body) == [20, 22] and "line 4" in body.notes[0]


@pytest.mark.parametrize("text", ["k,value\na,1\n\nb,warm\n\nc,2\n", "k,value\na,1\n\na,warm\nc,2\n"])
def test_a_bad_row_after_a_blank_line_is_no_header(text):
    assert values(read(text, CSV)) == [1, BadCell("'warm' is not a number"), 2]


def test_a_bad_or_missing_first_row_is_no_row_of_units():
    assert values(read("k,value\na,warm\nb,2\n", CSV)) == [BadCell("'warm' is not a number"), 2]
    assert values(read(f"{HEAD},NA\n{A}", CSV)) == [None, 20, 22]


def test_labels_have_later_headers_and_other_tables_too():
    text = "room,value\nhall,red\nroof,value\nvalue,room,door\nblue,hall,open\n\nname,role\nann,cook\n"
    assert read(text, CSV).batch.rows.value.labels() == ["red", "value", "blue"]


@pytest.mark.parametrize(
    ("text", "doubtful"),
    [
        ("k,value\na,1\nb,3\nTotal,4\nMax,3\n", [2, 3]),
        ("k,value\na,19.1\nb,20.1\nc,23.8\n,63.1\n", [3]),
        ("value\n10\n20\n31\n61\n", [3]),
        (f"{HEAD}{A},21\n", [2]),
        ("day,value\n2024-05-01,1\n2024-05-02,3\nSamples,2\n", [2]),
    ],
)
def test_a_row_that_may_sum_up_the_others_names_the_option(text, doubtful):
    found = reasons(read(text, CSV))
    assert list(found) == doubtful and all("totals=drop" in reason for reason in found.values())
    assert read(text, CSV, totals="drop").count == doubtful[0] == read(text, CSV, totals="keep").count - len(doubtful)


@pytest.mark.parametrize(
    "text", ["value\n1\n2\n3\n6\n", "k,value\nAnn,1\nBo,3\nCy,1\nMax,7\n", f"{HEAD}{A}2024-05-03,1\n,7\n"]
)
def test_rows_that_only_resemble_a_total_count(text):
    body = read(text, CSV)
    assert (len(values(body)), body.notes) == (4, [])


def test_a_sum_and_a_mean_together_are_no_chance():
    assert values(read("k,value\na,1\nb,3\nTotal,4\nAverage,2\n", CSV)) == [1, 3]


def test_parts_that_cannot_be_joined_are_not_dropped_or_pooled():
    body = read(f"{HEAD}2024-05-01,20\n" + (HEAD + B).replace(",", ";"), CSV)
    assert values(body) == [20] and len(reasons(body)) == 3
    with pytest.raises(BadInput, match="°F"):
        read(f"{HEAD},°C\n{A}{HEAD},°F\n{B}", CSV)


def test_the_numbers_that_pandas_gives_columns_are_a_header():
    assert values(read(",0\n0,19\n1,20\n", CSV, value="0")) == [19, 20]
    assert values(read(",0,1\n0,19,5\n1,20,6\n", CSV, value="1")) == [5, 6]


def test_annotations_above_a_later_header_are_no_rows():
    table = "#group,false,true\n#datatype,long,double\n,table,value\n,0,{}\n"
    assert values(read(table.format(1.5) + "\n" + table.format(2.5), CSV)) == [1.5, 2.5]


@pytest.mark.parametrize("word", ["k", " Jan"])
def test_a_multiplier_or_a_month_is_no_unit(word):
    assert [type(cell) for cell in values(read(f"value\n5{word}\n7{word}\n", CSV))] == [BadCell, BadCell]


def test_a_spreadsheets_subtotals_by_group():
    text = "region,value\nNorth,1\nNorth,2\nNorth Total,3\nSouth,5\nSouth Total,5\nGrand Total,8\n"
    assert values(read(text, CSV, totals="drop")) == [1, 2, 5]


def test_columns_without_a_header_are_known_by_number():
    assert values(read("1.5\n2.5\n", CSV)) == [1.5, 2.5]
    assert [values(read(text, CSV)) for text in ("yes\nno\n", "NA\n1\n")] == [[True, False], [None, 1]]
    assert values(read("a,2,5\nb,3,6\n", CSV, value="2")) == [2, 3]
    assert values(read("site,1,2\n7,3,6\n", CSV, value="2")) == [6]
    assert values(read("country,2020,2021\nDE,3,6\n", CSV, value="2021")) == [6]
    assert values(read("1,5\n2,5\n", CSV, decimal="comma")) == [1.5, 2.5]
    assert read("red\nblue\n", CSV, header_row=0).batch.rows.value.labels() == ["red", "blue"]
    for text, remedy in [
        ("a,2,5\nb,3,6\n", "number"),
        ("1,5\n2,5\n", "decimal=comma"),
        ("0\n1.5\n2.5\n", "header_row=0"),
    ]:
        with pytest.raises(BadInput, match=remedy):
            read(text, CSV)


@pytest.mark.parametrize(
    ("texts", "want"),
    [
        (["61.5 °C", "unavailable", "-2°C", "unknown"], [61.5, None, -2, None]),
        (["21,5 %", "7 %"], [21.5, 7]),
        (["$1,234.50", "-$2.25", "0"], [1234.5, -2.25, 0]),
        (["1.234,5\u00a0€", "3\u00a0€"], [1234.5, 3]),
        (["3 m3", "4e2 m3", "5 m3"], [3, 400, 5]),
        (["3 m3/h", "5 m3/h"], [3, 5]),
        (["on", "OFF", "Yes", "no"], [True, False, True, False]),
    ],
)
def test_units_and_words_in_cells(texts, want):
    assert values(read("k\tvalue\n" + "".join(f"k\t{text}\n" for text in texts), CSV)) == want


def test_units_must_agree_within_an_estimator():
    body = read("name,value\na,900 W\nb,40 %\na,1.2 kW\nb,41 %\nc,5\nc,12%\n", CSV, to=None)
    assert values(body, "b") == [40, 41]
    assert [type(cell) for cell in values(body, "a") + values(body, "c")] == [BadCell, BadCell, float, BadCell]


def test_other_columns_show_the_decimal_mark():
    assert values(read("value\tprice\n1.234\t2,5\n2.500\t3\n", CSV)) == [1234, 2500]
    assert values(read('value,price\n"1,234",2.5\n', CSV)) == [1234]
    assert values(read("value;price\n1,234;2.5\n", CSV)) == [1234]
    with pytest.raises(BadInput, match="decimal="):
        values(read('value,ids\n1.234,"1,2"\n', CSV))


def test_melt():
    text = "time,note,hall,roof\n2024-01-01,dry,20,3\n2024-01-02,wet,22,\n"
    for melt in ("*", "hall,roof"):
        body = read(text, CSV, to=None, melt=melt, name="t.{column}")
        assert (values(body, "t.hall"), values(body, "t.roof"), body.ignored) == ([20, 22], [3, None], ["note"])
        assert cells(body.batches()["t.roof"].rows.time) == [1_704_067_200, 1_704_153_600]
    rows = [{"id": 1, "a": 1, "b": 2}, {"id": 2, "a": 3}]
    for content in (rows, {"id": [1, 2], "a": [1, 3], "b": [2, None]}):
        body = read(content, melt="*", event_id="id")
        assert (values(body), len(set(body.batch.event_ids))) == ([1, 2, 3, None], 4)
    assert list(reasons(read("a,b\n1,2\n3\n", CSV, melt="a,b"))) == [2, 3]
    with pytest.raises(BadInput, match="no column 'c'"):
        read("a,b\n1,2\n", CSV, melt="a,c")


def test_a_preview_needs_no_mapping():
    text = "Export\nSensorID;Datum;Uhrzeit;Raum;Temperatur\n17;31.01.2026;10:00;Bad;2,1\n17;31.01.2026;11:00;Bad;\n"
    body = read(text, CSV, preview=True)
    found = body.preview
    assert [column["looks_like"] for column in found["columns"]] == ["id", "time", "clock", "text", "number"]
    assert (found["time"], found["value"], found["count"], body.count) == (["Datum", "Uhrzeit"], "Temperatur", 2, 0)
    text = "id;Datum;Wert\n1001;13.01.2024 08:00;2,5\n1002;14.01.2024 08:00;3,5\n1003;15.01.2024 08:00;1,5\n"
    assert read(text, CSV, preview=True).preview["value"] == "Wert"
    assert read("01.01.2026;2,1\n", CSV, preview=True).preview["rows"] == [["01.01.2026", "2,1"]]
