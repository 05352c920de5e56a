import csv
import io
import math
import random

import numpy as np
import pytest

from app.errors import BadInput
from estimators.inputs.rows import BadCell
from tests.ingest.reading import CSV, cells, read, reasons, values

SAVED = {
    "clean": "place,temp\nKüche,1.5\nBad,2.5\n",
    "windows": "\ufeffplace,Temp\r\nKüche,1.5\r\n\r\nBad,2.5\r\n",
    "old mac": "place,temp\rKüche,1.5\rBad,2.5",
    "semicolons": "place;temp\nKüche;1,5\nBad;2,5\n",
    "semicolons with points": "place;temp\nKüche;1.5\nBad;2.5\n",
    "quoted decimal commas": 'place,temp\nKüche,"1,5"\nBad,"2,5"\n',
    "tabs": "place\ttemp\nKüche\t1.5\nBad\t2.5\n",
    "spaces": ' place , TEMP \n"Küche", "1.5"\n"Bad" , 2.5 ',
    "empty rows": ",\nplace,temp\n,\nKüche,1.5\n  \n , \nBad,2.5\n,\n",
    "title": "Temperatures, by room\ntemp\n\nplace,temp\nKüche,1.5\nBad,2.5\n",
    "comments": "# made by a, b, c\nplace,temp\nKüche,1.5\nBad,2.5\n",
    "sep line": "sep=;\nplace;temp\nKüche;1,5\nBad;2,5\n",
    "pandas": ",place,temp\n0,Küche,1.5\n1,Bad,2.5\n",
    "write.csv": '"","place","temp"\n"1","Küche",1.5\n"2","Bad",2.5\n',
    "write.table": '"place" "temp"\n"1" "Küche" 1.5\n"2" "Bad" 2.5\n',
    "write.table with tabs": '"place"\t"temp"\n"1"\t"Küche"\t1.5\n"2"\t"Bad"\t2.5\n',
    "delimiter after rows": "place,temp\nKüche,1.5,\nBad,2.5,\n",
    "delimiter after header": "place,temp,\nKüche,1.5\nBad,2.5\n",
    "two lines in a cell": 'place,note,temp\nKüche,"a\n""b"",\n\nc",1.5\nBad,5" disk,2.5\n',
    "files joined": "place,temp\nKüche,1.5\nplace,temp\nBad,2.5\n",
    "totals": "day,place,temp\n1,Küche,1.5\n2,Bad,2.5\nTotal,,4\n\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(form):
    body = read(SAVED[form], CSV, to=None, value="temp", name="{place}")
    assert {name: values(body, name) for name in body.batches()} == {"Küche": [1.5], "Bad": [2.5]}
    assert (body.count, body.rejected) == (2, [])


@pytest.mark.parametrize(
    ("delimiter", "texts", "want"),
    [
        (",", ["1.234", "+2", "1e3", "−4", ".5"], [1.234, 2, 1000, -4, 0.5]),
        (",", ["1,234", "1,234,567.5"], [1234, 1234567.5]),
        (",", ["1,234", "2.5"], [1234, 2.5]),
        (",", ["1,234", "0,123"], [1.234, 0.123]),
        (";", ["1,234", "2"], [1.234, 2]),
        (";", ["1.234", "2,5", "1\u202f000,5"], [1234, 2.5, 1000.5]),
        (";", ["1.234", "2.5"], [1.234, 2.5]),
        ("\t", ["1.234", "1.234,5"], [1234, 1234.5]),
        (",", ["1", "", "NA", "NaN", "#N/A", "-Inf"], [1, None, None, None, None, -math.inf]),
        (",", ["TRUE", "false"], [True, False]),
        (",", ["TRUE", "NA", "2", "[1, 2]"], [True, None, 2, [1, 2]]),
    ],
)
def test_numbers(delimiter, texts, want):
    text = f"k{delimiter}value\n" + "".join(f'k{delimiter}"{cell}"\n' for cell in texts)
    assert values(read(text, CSV)) == want


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [('k,value\na,"1,234"\n', 1234, 1.234), ("k;value\na;1.234\n", 1.234, 1234), ('value\n1.234\n"1,5"', 1.234, 1234)],
)
def test_an_ambiguous_number_asks_for_the_decimal_mark(text, point, comma):
    column = read(text, CSV).batches()["e"].rows.value
    assert column.labels()[0] in ("1,234", "1.234")
    with pytest.raises(BadInput, match=r"'1.234' is ambiguous.*decimal=point"):
        column.numbers()
    assert [values(read(text, CSV, decimal=mark))[0] for mark in ("point", "comma")] == [point, comma]


def test_one_column_of_decimal_commas():
    assert "decimal=comma" in reasons(read("value\n1,5\n2,5\n3,5\n", CSV))[0]
    assert values(read("value\n1,5\n2,5\n", CSV, decimal="comma")) == [1.5, 2.5]


def test_a_bad_cell_touches_only_its_own_estimator():
    body = read("name,value\na,1\nb,warm\na,2\nb,3\n", CSV, to=None)
    assert isinstance(body.batches()["a"].rows.value.numbers(), np.ndarray)
    assert values(body, "b") == [BadCell("'warm' is not a number"), 3]


def test_labels_stay_text():
    column = read("k,value\na,007\nb,NA\nc,\nd, x \n", CSV).batches()["e"].rows.value
    assert column.labels() == ["007", "NA", None, "x"]
    assert column[np.array([3, 0])][1:].labels() == ["007"]


def test_ragged_rows_are_bad_in_place():
    body = read("k,value\na,1\n,\nb\n\nc,2,3\nd,4\n", CSV)
    assert (values(body), body.batches()["e"].positions.tolist(), list(reasons(body))) == ([1, 4], [0, 3], [1, 2])


def test_a_ragged_row_does_not_shift_the_columns_of_an_r_table():
    body = read('"value" "k"\n"1" 1.5 7\n"2" 2.5 8\n"3" 3.5\n', CSV)
    assert (values(body), list(reasons(body))) == ([1.5, 2.5], [2])


@pytest.mark.parametrize("text", ['value,k\n1,"a\n2,b\n', 'value,k\n1,"a\n2,b\n3,"c\n4,d\n'])
def test_a_stray_quote_swallows_no_rows(text):
    with pytest.raises(BadInput, match="line 2"):
        read(text, CSV)


def test_headers_with_dots_and_commas():
    text = 'Sepal.Length,"mass, kg",Event ID\n1,2,a\n'
    assert values(read(text, CSV, value="Sepal.Length")) == [1]
    assert values(read(text, CSV, value="mass, kg")) == [2]
    batch = read(text, CSV, value='"mass, kg",Sepal.Length', event_id="event_id").batches()["e"]
    assert (cells(batch.rows.value), batch.event_ids) == ([{"mass, kg": 2, "Sepal.Length": 1}], ["a"])


def test_columns_missing_or_doubled():
    for text in ("a,b\n1,2\n", "a,b\ntemp,2\nc,3\n"):
        with pytest.raises(BadInput, match=r"'temp' \(found: 'a', 'b'\)"):
            read(text, CSV, value="temp")
    with pytest.raises(BadInput, match="2 columns"):
        read("temp,temp\n1,2\n", CSV, value="temp")
    body = read("Temp,temp,a,a\n1,2,3,4\n", CSV, value="temp")
    assert (values(body), body.ignored) == ([2], ["Temp", "a"])


def test_header_only():
    assert read("value\n", CSV).count == read("a,value", CSV).count == 0


def test_a_total_that_may_be_data():
    text = "k,value\nused,1\nfree,2\ntotal,3\n"
    assert "totals=drop" in reasons(read(text, CSV))[2]
    assert [values(read(text, CSV, totals=totals)) for totals in ("keep", "drop")] == [[1, 2, 3], [1, 2]]
    assert values(read(text + "total,4\n", CSV)) == [1, 2, 3, 4]


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 2), ("utf-16", 1)])
def test_other_encodings_must_be_named(encoding, line):
    content = "value\nKüche\n".encode(encoding)
    with pytest.raises(BadInput, match=f"line {line} is not UTF-8.*encoding={encoding}"):
        read(content, CSV)
    assert read(content, CSV, encoding=encoding).batches()["e"].rows.value.labels() == ["Küche"]


@pytest.mark.parametrize("seed", range(100))
def test_whatever_the_csv_module_writes_comes_back(seed):
    rng = random.Random(seed)
    letters = rng.sample("ab1é ,;\t\"'\n|", 5)
    rows = [(f"<{''.join(rng.choices(letters, k=4))}>", rng.gauss()) for _ in range(rng.randint(1, 30))]
    text = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
    csv.writer(text, delimiter=rng.choice(",;\t|"), quoting=quoting).writerows([("value", "weight"), *rows])
    found = read(text.getvalue(), CSV).batches()["e"].rows
    assert list(zip(found.value.labels(), cells(found.weight), strict=True)) == rows
