from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from app.errors import BadInput
from tests.ingest.reading import CSV, NOW, cells, read, reasons

NOON = datetime(2024, 1, 31, 12, tzinfo=UTC).timestamp()


@pytest.fixture(params=["json", "csv"])
def read_times(request):
    def reader(times, **options):
        if request.param == "json":
            return read({"values": [1] * len(times), "time": times}, **options)
        lines = [f'1,"{"" if time is None else time}"\n' for time in times]
        return read("value,time\n" + "".join(lines), CSV, **options)

    return reader


def seconds(body):
    assert not body.rejected
    return cells(body.batches()["e"].rows.time)


@pytest.mark.parametrize(
    ("time", "options"),
    [
        *[
            (text, {})
            for text in [
                "2024-01-31T12:00:00Z",
                "2024-01-31T12:00:00.000000000Z",
                "2024-01-31 13:00:00+01",
                "2024-01-31 12:00:00 UTC",
                "2024-01-31 13:00:00 +0100",
                "20240131T120000Z",
                "2024/1/31 12:00",
                "31.01.2024 12:00",
                "1/31/24 12:00 PM",
                "Jan 31st, 2024 at 12:00 p.m.",
                "31-JAN-24 12:00",
                "Wed, 31 Jan 2024 12:00:00 GMT",
                "31/Jan/2024:05:00:00 -0700",
                NOON,
            ]
        ],
        (int(NOON) * 10**3, {"time_unit": "ms"}),
        (int(NOON) * 10**9, {"time_unit": "ns"}),
        (45322.5, {"time_unit": "excel"}),
        (45322.5416666667, {"time_unit": "excel", "timezone": "Europe/Berlin"}),
        ("2024-01-31 07:00", {"timezone": "America/New_York"}),
        ("2024-01-31 14:00", {"timezone": " 02:00"}),
        ("2024-01-31T12:00Z", {"timezone": "Asia/Tokyo"}),
    ],
)
def test_spellings(read_times, time, options):
    assert seconds(read_times([time, None], **options)) == [NOON, NOW]


@pytest.mark.parametrize(
    ("time", "reason"),
    [
        (NOON * 1000, "time_unit=ms"),
        (NOW + 301, "future"),
        (10**400, "future"),
        (-(10**400), "year 1"),
        ("2999-01-01", "timezone="),
        ("0000-01-01", "not a time"),
        ("2024-02-30", "not a time"),
        ("12:00", "not a time"),
        ("2024-01-31 12:00 EST", "not a time"),
        (True, "not a time"),
        ("2024-03-31 02:30", "was skipped"),
        ("2024-10-27 02:30", "came twice"),
    ],
    ids=lambda item: str(item)[:20],
)
def test_bad_times(read_times, time, reason):
    assert reason in reasons(read_times([time], timezone="Europe/Berlin"))[0]
    assert list(reasons(read_times([NOON, time], timezone="Europe/Berlin"))) == [1]


def test_day_and_month(read_times):
    february, january = (datetime(2024, *day, tzinfo=UTC).timestamp() for day in [(2, 1), (1, 2)])
    assert seconds(read_times(["01/02/2024", "13/02/2024"]))[0] == february
    assert seconds(read_times(["01/02/2024", "01/13/2024"]))[0] == january
    assert seconds(read_times(["01/02/2024"], date_order="mdy")) == [january]
    for text in ("24-02-01", "20240201"):
        assert seconds(read_times([text], date_order="ymd")) == [february]
    for texts in (["01/02/2024"], ["13/02/2024", "02/13/2024"], ["24-02-01"], ["20240201"]):
        with pytest.raises(BadInput, match=f"{texts[0]}.*date_order="):
            read_times(texts)


def test_a_spreadsheet_serial_is_not_taken_for_1970():
    with pytest.raises(BadInput, match="time_unit=excel"):
        read("value,time\n1,45322.5\n", CSV)
    assert seconds(read("value,time\n1,45322.5\n", CSV, time_unit="s")) == [45322.5]


def test_date_and_clock_in_two_columns():
    assert seconds(read("value;day;clock\n1;31.01.2024;12:00\n", CSV, time="day,clock")) == [NOON]


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "Australia/Lord_Howe", "America/St_Johns"])
@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d %B %Y %H:%M:%S"])
def test_local_times_are_right_or_refused(read_times, zone, form):
    start = int(NOON) + 17
    moments = [datetime.fromtimestamp(start + 3500 * step, ZoneInfo(zone)) for step in range(7000)]
    body = read_times([moment.strftime(form) for moment in moments], timezone=zone)
    unclear = set(reasons(body))
    assert cells(body.batch.rows.time) == [each.timestamp() for row, each in enumerate(moments) if row not in unclear]
    assert all(moments[row].replace(fold=0).utcoffset() != moments[row].replace(fold=1).utcoffset() for row in unclear)


@pytest.mark.parametrize("step", [60, 600, 3600])
@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("span", [(-7200, 7200), (-10_800, -1700), (1700, 14_400)], ids=["across", "to", "from"])
def test_rows_in_order_settle_autumns_repeated_hour(step, direction, span):
    change = 1_729_990_800
    times = [change + at for at in range(-14_400, 14_400, step) if span[0] <= at < span[1]][::direction]
    walls = [datetime.fromtimestamp(time, ZoneInfo("Europe/Berlin")).strftime("%d.%m.%Y %H:%M") for time in times]
    for template in ("{0},a,1\n", "{0},a,1\n{0},b,2\n"):
        text = "time,name,value\n" + "".join(map(template.format, walls))
        assert cells(read(text, CSV, to=None, timezone="Europe/Berlin").batches()["a"].rows.time) == times
        assert seconds(read(text, CSV, timezone="Europe/Berlin"))[:: template.count("\n")] == times


def test_two_digit_years(read_times):
    for texts in (["24/07/21"], ["24.07.20 21:00", "24.07.21 21:00"], ["10/11/12", "11/11/12"]):
        with pytest.raises(BadInput, match="date_order"):
            read_times(texts)
    assert seconds(read_times(["31/01/24 12:00"])) == [NOON]  # 2031 has not come.
    assert seconds(read_times(["24/01/20 12:00", "24/01/31 12:00"]))[1] == NOON


@pytest.mark.parametrize("form", ["%d/%m/%Y %H:%M", "%m/%d/%y %H:%M", "%y-%m-%d %H:%M"])
def test_readings_that_run_through_midnight_show_the_order(read_times, form):
    times = [NOON + 2 * 86_400 + 3600 * hour for hour in range(30)]
    assert seconds(read_times([datetime.fromtimestamp(time, UTC).strftime(form) for time in times])) == times


@pytest.mark.parametrize(
    ("above", "heading", "time"),
    [
        ("", "Date Time, GMT-05:00", "2024-01-31 07:00"),
        ("Time zone: Europe/Berlin\n", "at", "2024-01-31 13:00"),
        ("Time zone: Europe/Berlin\n", "at (UTC)", "2024-01-31 12:00"),
        ("# All times are UTC-05:00\n", "at", "2024-01-31 07:00"),
        ("Time zone: UTC\n", "at", "2024-01-31 12:00"),
        ("", "time_min", int(NOON)),
        ("", "Date (yy/mm/dd)", "24/01/31 12:00"),
        ("", "time_ms", int(NOON) * 1000),
        ("", "at", "2024-01-30 24:00:00 -12:00"),
    ],
)
def test_what_the_file_says_of_its_times(above, heading, time):
    assert seconds(read(f'{above}"{heading}",value\n{time},1\n', CSV, time=heading)) == [NOON]
    if not above:
        assert seconds(read({heading: time, "value": 1}, time=heading)) == [NOON]


@pytest.mark.parametrize(("heading", "unit"), [("t (min)", 60), ("hours", 3600), ("elapsed_days", 86_400), ("day", 1)])
def test_a_heading_gives_the_unit_of_elapsed_time(heading, unit):
    assert seconds(read(f"{heading},value\n3,1\n", CSV, time=heading)) == pytest.approx([3 * unit])


@pytest.mark.parametrize(("above", "heading"), [("", "at (EST)"), ("", "at_CET"), ("Time zone: Eastern\n", "at")])
def test_a_zone_that_cannot_be_looked_up_is_not_taken_for_utc(above, heading):
    text = f"{above}{heading},value\n2024-01-31 07:00,1\n"
    with pytest.raises(BadInput, match="timezone="):
        read(text, CSV, time=heading)
    assert seconds(read(text, CSV, time=heading, timezone="-05:00")) == [NOON]


def test_an_estimators_only_row_with_a_blank_time_takes_the_files_time():
    body = read("name,time,value\na,2024-01-31 12:00,1\nb,,2\n", CSV, to=None)
    assert cells(body.batches()["b"].rows.time) == [NOON]


def test_a_zone_that_other_cells_show():
    text = "time,tz,value\n2024-01-31 13:00,Europe/Berlin,1\n"
    assert seconds(read(text, CSV)) == [NOON]
    with pytest.raises(BadInput, match="timezone="):
        read(text + "2024-01-31 13:00,Asia/Tokyo,1\n", CSV)
    text = "time,value\n2024-01-31 13:00+01:00,1\n2024-01-31 13:00,1\n"
    assert "timezone=" in reasons(read(text, CSV))[1]
    assert seconds(read(text, CSV, timezone="+01:00")) == [NOON, NOON]


def test_dates_without_separators_are_not_taken_for_unix_times():
    assert seconds(read("year,value\n1971,1\n", CSV, time="year")) == [365 * 86_400]
    with pytest.raises(BadInput, match="date_order=ymd"):
        read("time,value\n240131,1\n", CSV)
    assert seconds(read("time,value\n240131,1\n", CSV, date_order="ymd")) == [NOON - 43_200]
    for text in ("202401311200", "20240131120000"):
        with pytest.raises(BadInput, match="date_order=ymd"):
            read(f"time,value\n{text},1\n", CSV)
        assert seconds(read(f"time,value\n{text},1\n", CSV, date_order="ymd")) == [NOON]
