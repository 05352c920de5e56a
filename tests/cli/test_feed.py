import gzip
import json
import os
import pty
import shutil
import signal
import subprocess
import sys
from contextlib import closing, suppress
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from app.ingest.csv import header
from bayesd import Client
from bayesd.feeding import feed
from bayesd.feeding.journal import Journal
from bayesd.targets import Target, brief
from tests.client.fixtures import count_and_mean
from tests.servers import Bayesd, wait_until
from tests.support import fresh

FEED = [sys.executable, "-m", "bayesd", "feed"]
FORMS = {
    "a.csv": lambda values: "value,note\n" + "".join(f'{value},"two\nlines"\n\n' for value in values),
    "a.txt": lambda values: "Title\r\nvalue;other\r\n" + "\r\n".join(f"{value};0" for value in values),
    "a.jsonl": lambda values: "".join(json.dumps({"value": value}) + "\n" for value in values),
    "lines.json": lambda values: "\n".join(json.dumps({"value": value}) for value in values),
    "rows.json": lambda values: json.dumps([{"value": value} for value in values], indent=1),
    "columns": lambda values: json.dumps({"values": list(values), "weight": [1] * len(values)}),
    "data.gz": lambda values: "".join(json.dumps({"value": value}) + "\n" for value in values),
}


def save(file, values):
    data = FORMS[file](values).encode()
    Path(file).write_bytes(gzip.compress(data) if file.endswith(".gz") else data)
    return file


@pytest.fixture(params=[2**20, 150])
def any_chunks(request, monkeypatch):
    monkeypatch.setattr(feed, "BLOCK_BYTES", request.param)
    monkeypatch.setattr(feed, "_PATTERN_CHUNK_ROWS", request.param)
    monkeypatch.setattr(header, "HEAD_LENGTH", request.param)


@pytest.mark.parametrize("file", FORMS)
def test_a_file_counts_once_and_then_only_its_new_rows(bayesd, client, mean, file, any_chunks):
    assert "50 rows counted" in bayesd("feed", mean, save(file, range(50))).stdout
    assert "0 rows counted, 50 skipped" in bayesd("feed", mean, file).stdout
    assert "30 rows counted, 50 skipped" in bayesd("feed", mean, save(file, range(80))).stdout
    shutil.move(file, f"moved-{file}")
    bayesd("feed", mean, f"moved-{file}")
    assert count_and_mean(client, mean) == (80, 39.5)


def test_a_dry_run_says_what_a_feed_would_count_and_leaves_no_trace(bayesd, client, mean, any_chunks):
    bayesd("feed", mean, save("a.csv", range(50)))
    journal = Path("state/bayesd/feeds.db").read_bytes()
    assert (
        "(dry run): 30 rows counted, 50 skipped" in bayesd("feed", mean, save("a.csv", range(80)), "--dry-run").stdout
    )
    stopped = bayesd("feed", mean, save("a.csv", [*range(80), "warm"]), "--dry-run", code=1).stderr
    assert "row 81" in stopped and "are in" not in stopped
    assert client.get(mean)["n"] == 50 and Path("state/bayesd/feeds.db").read_bytes() == journal
    assert "30 rows counted, 50 skipped" in bayesd("feed", mean, save("a.csv", range(80))).stdout


def test_dedupe_knows_the_rows_that_another_sender_has_counted(bayesd, client, mean):
    client.observe(mean, [1, 2], time=[1_700_000_000.25, 1_700_000_060], dedupe="time")
    Path("a.csv").write_text("time,value\n2023-11-14T22:13:20.25Z,1\n2023-11-14T22:14:20Z,2\n2023-11-14T22:15:20Z,6\n")
    assert "1 row counted, 2 skipped" in bayesd("feed", mean, "a.csv", "--dedupe", "time").stdout
    assert count_and_mean(client, mean) == (3, 3)


@pytest.mark.parametrize("file", FORMS)
def test_a_bad_row_stops_the_feed_until_it_is_mended(bayesd, client, mean, file, any_chunks):
    values = list(range(60))
    (line,) = bayesd("feed", mean, save(file, [*values[:37], "warm", *values[38:]]), code=1).stderr.splitlines()
    assert "row 38 (" in line and "'warm' is not a number" in line and "Rows 1 to 37 are in" in line
    assert count_and_mean(client, mean) == (37, 18)
    assert "23 rows counted, 37 skipped" in bayesd("feed", mean, save(file, values)).stdout
    assert count_and_mean(client, mean) == (60, 29.5)


def test_a_bad_row_in_a_chunk_that_had_to_be_halved_is_mended_too(bayesd):
    rows = [f"{index}\n" for index in range(5000)]
    with Bayesd(max_body_mb=0.005) as service, Client(service.url) as client:
        client.create("a", "mean")
        for row, code in [("warm\n", 1), (rows[4000], 0)]:
            Path("a.csv").write_text("".join(["value\n", *rows[:4000], row, *rows[4001:]]))
            bayesd("feed", "a", "a.csv", "--url", service.url, code=code)
        assert count_and_mean(client, "a") == (5000, 2499.5)


@pytest.mark.parametrize("file", ["a.csv", "a.jsonl"])
def test_a_patterns_joined_chunks_stop_and_resume_at_the_right_row(bayesd, client, prefix, file, any_chunks):
    def write(values):
        line = "r,{}\n" if file == "a.csv" else '{{"room": "r", "value": {}}}\n'
        Path(file).write_text("room,value\n" * (file == "a.csv") + "".join(map(line.format, values)))

    write([*range(250), '"warm"', *range(251, 400)])
    assert "Rows 1 to 250 are in" in bayesd("feed", prefix + ".{room}", file, code=1).stderr
    write(range(400))
    assert "150 rows counted, 250 skipped" in bayesd("feed", prefix + ".{room}", file).stdout
    assert count_and_mean(client, f"{prefix}.r") == (400, 199.5)


def test_more_bad_rows_than_a_request_may_hold_are_skipped(bayesd, prefix):
    Path("a.csv").write_text("room,value\nr,1\n" + ",2\n" * 110_000)
    said = bayesd("feed", prefix + ".{room}", "a.csv", "--skip-bad", code=4).stdout
    assert "1 row counted, 110,000 rejected" in said


def test_the_earliest_bad_row_is_the_one_that_stops_it(bayesd, client, prefix):
    Path("a.csv").write_text("room,value\na,1\nb,2\nb,warm\na,4\nragged\na,5\n")
    assert "row 3 (b,warm)" in bayesd("feed", prefix + ".{room}", "a.csv", code=1).stderr
    assert [each["n"] for each in client.estimators(f"{prefix}.*")] == [1, 1]
    skipping = bayesd("feed", prefix + ".{room}", "a.csv", "--skip-bad", code=4)
    assert "2 rows counted, 2 skipped as already counted, 2 rejected" in skipping.stdout
    assert "Rejected row 3, value" in skipping.stderr and "Rejected row 5, row" in skipping.stderr


@pytest.mark.parametrize("skips", [True, False])
def test_rows_that_are_never_sent_reach_the_rejects(bayesd, client, prefix, skips):
    Path(file := f"{prefix}.csv").write_text("room,at,value\na,2024-01-01,1\nb c,soon,2\nragged\na,2024-01-02,3\n")
    bayesd("feed", prefix + ".{room}", file, "--time", "at", *["--skip-bad"] * skips, code=4 if skips else 1)
    logged = sorted((each["reason"][:10], each["name"]) for each in client.rejects() if each["source"] == file)
    assert logged == [("row 2, tim", f"{prefix}.b c"), ("row 3, row", None)][: 1 + skips]


def test_a_line_of_several_rows_is_counted_up_to_its_bad_one(bayesd, client, mean):
    Path("a.jsonl").write_text('{"m": [{"value": 1}, {"value": 2}]}\n{"m": [{"value": 3}, {"value": "warm"}]}\n')
    assert "Rows 1 to 3 are in" in bayesd("feed", mean, "a.jsonl", "--rows", "m", code=1).stderr
    assert client.get(mean)["n"] == 3


def test_another_file_at_the_same_path_counts_in_full(bayesd, client, mean):
    bayesd("feed", mean, save("a.csv", [1, 5, 3]))
    assert "taken as a new file" in bayesd("feed", mean, save("a.csv", [1, 2, 7, 0])).stderr
    bayesd("feed", mean, save("a.csv", [1, 5, 3]))
    assert client.get(mean)["n"] == 7


def test_another_mapping_counts_in_full_but_a_settled_spelling_does_not(bayesd, client, mean):
    Path("a.csv").write_text("a,b\n1,10\n2,20\n")
    bayesd("feed", mean, "a.csv", "--value", "a")
    bayesd("feed", mean, "a.csv", "--value", "A", "--decimal", "point")
    bayesd("feed", mean, "a.csv", "--value", "b")
    assert count_and_mean(client, mean) == (4, 33 / 4)


def test_naming_the_times_or_the_default_column_does_not_count_a_file_again(bayesd, client, mean):
    Path("a.csv").write_text("value,at,id\n1,2024-01-31,a\n2,2024-02-01,b\n")
    for options in ([], ["--value", "value"], ["--time", "at"], ["--event-id", "id"]):
        bayesd("feed", mean, "a.csv", *options)
    assert client.get(mean)["n"] == 2


@pytest.mark.parametrize("file", ["a.csv", "rows.json"])
def test_a_skipped_bad_row_counts_once_it_is_mended(bayesd, client, mean, file):
    bayesd("feed", mean, save(file, [0, "warm", *range(2, 20)]), "--skip-bad", code=4)
    for count in (20, 20, 25):
        bayesd("feed", mean, save(file, range(count)))
    assert count_and_mean(client, mean) == (25, 12)


def test_a_changed_last_row_does_not_make_a_file_new(bayesd, client, mean):
    Path("a.csv").write_text("value\n1\n12")
    bayesd("feed", mean, "a.csv")
    Path("a.csv").write_text("value\n1\n12.5\n3\n")
    assert "row 2 has changed" in bayesd("feed", mean, "a.csv").stderr
    assert client.get(mean)["n"] == 3


def test_a_rolling_export_under_new_names_and_in_new_formats(bayesd, client, mean, any_chunks):
    frame = pd.DataFrame({"at": pd.date_range("2024-01-20", periods=160, freq="h"), "temp": np.arange(160) / 4})
    frame[:60].to_csv("1.csv", index=False)
    frame[30:90][::-1].assign(hum=50).to_csv("2.csv", sep=";", decimal=",", date_format="%d.%m.%Y %H:%M")
    frame[80:120].to_parquet("3.parquet")
    frame[100:140].to_excel("4.xlsx")
    frame[130:].to_feather("5.arrow")
    frame.to_json("6.json", orient="records", date_format="iso")
    said = bayesd("feed", mean, *sorted(Path().glob("?.*")), "--value", "temp", "--time", "at").stdout
    assert [line.split()[1] for line in said.splitlines()] == ["60", "30", "30", "20", "20", "0"]
    assert count_and_mean(client, mean) == (160, 159 / 8)


def test_options_for_the_service_reach_it(bayesd, client, mean):
    Path("a.csv").write_text("a,b\n1,2\n")
    bayesd("feed", mean, "a.csv", "--value", "a,b", "--features", "left,right")
    assert client.get(mean)["features"] == ["left", "right"]


def test_a_wide_file_with_another_table_in_it(bayesd, client, prefix):
    Path("a.csv").write_text("day,hall,roof\n2024-01-01,20,3\n2024-01-02,22,\n\nroom,area\nhall,12\n")
    for _ in range(2):
        said = bayesd("feed", prefix + ".{column}", "a.csv", "--melt", "*", "--time", "day").stderr
    assert "Note: the table at line 5" in said
    assert [count_and_mean(client, f"{prefix}.{room}") for room in ("hall", "roof")] == [(2, 21), (1, 3)]


def test_a_file_that_the_first_release_fed_goes_on(bayesd, client, mean):
    text, target = "value\n1\n2\n", Target(mean, {})
    client.send(mean, text.encode(), "text/csv", source=f"file:old#{target.mapping_digest}", offset=0)
    with closing(Journal(brief(mean, target.mapping_digest), "")) as journal, journal._database as database:
        cells = [journal._scope, str(Path("a.csv").resolve()), len(text), sha256(text.encode()).digest()]
        database.execute("INSERT INTO feeds VALUES (?, '', 'file:old', ?, 2, ?, '', ?)", cells)
    Path("a.csv").write_text("value\n1.0\n2.0\n")
    assert "--source file:old" in bayesd("feed", mean, "a.csv", code=1).stderr
    for more in ("3\n", "3\n4\n"):
        Path("a.csv").write_text(text + more)
        assert "1 row counted" in bayesd("feed", mean, "a.csv").stdout


def test_the_journal_is_synced_to_the_disk():
    with closing(Journal("scope", "address")) as journal:
        assert journal._database.execute("PRAGMA synchronous").fetchone() == (3,)


@pytest.mark.parametrize(("first", "second"), [([0] * 40, [0] * 55 + [1]), ([3], [3]), ([1, 0, 1], [1, 0, 1, 1])])
def test_rows_that_another_file_may_share_by_chance_are_not_skipped(bayesd, client, mean, first, second):
    bayesd("feed", mean, shutil.move(save("a.csv", first), "monday.csv"))
    assert "--source NEW-NAME" in bayesd("feed", mean, save("a.csv", second), code=1).stderr
    bayesd("feed", mean, "a.csv", "--source", "tuesday")
    bayesd("feed", mean, "a.csv", "monday.csv")
    assert client.get(mean)["n"] == len(first) + len(second)


def test_a_reset_makes_it_forget_every_file(bayesd, client, mean):
    def feed_files(*parts):
        files = [shutil.move(save("a.csv", rows), f"{rows[0]}-{len(rows)}.csv") for rows in parts]
        bayesd("feed", mean, *files)

    first, second = list(range(50)), list(range(100, 150))
    feed_files(first, second)
    client.reset(mean)
    feed_files(first + second)
    feed_files(second)
    assert client.get(mean)["n"] == 100
    client.reset(mean)
    feed_files([*first[:-1], -1], [*second[:-1], -2])
    assert client.get(mean)["n"] == 100


def test_the_source_that_a_question_names_skips_only_the_shared_rows(bayesd, client, mean):
    for name, days in [("a.csv", range(10, 20)), ("b.csv", range(25, 14, -1))]:
        Path(name).write_text("day,value\n" + "".join(f"2024-01-{day},0\n" for day in days))
    bayesd("feed", mean, "a.csv")
    source = bayesd("feed", mean, "b.csv", code=1).stderr.split("--source ")[1].split()[0]
    assert "6 rows counted, 5 skipped" in bayesd("feed", mean, "b.csv", "--source", source).stdout
    assert "0 rows counted" in bayesd("feed", mean, "b.csv").stdout


def test_without_its_journal_it_knows_the_same_file_and_a_long_one_that_grew(bayesd, client, mean):
    for values in ([1, 2], [1, 2], range(9000), range(9100)):
        bayesd("feed", mean, save("a.csv", values))
        shutil.rmtree("state")
    assert client.get(mean)["n"] == 9102
    Path("state").touch()
    assert "--source" in bayesd("feed", mean, "a.csv", code=1).stderr
    bayesd("feed", mean, "a.csv", "--source", "named")


def test_rows_that_name_their_estimators_in_several_files(bayesd, client, prefix):
    for index in (1, 2):
        Path(f"{index}.csv").write_text(f"name,value\n{prefix}.a~b,{index}\n")
    bayesd("feed", "{name}", "1.csv", "2.csv")
    assert count_and_mean(client, f"{prefix}.a~b") == (2, 1.5)


@pytest.mark.parametrize(
    ("content", "options", "code", "expected"),
    [
        (b"a,b\n1,2\n", [], 1, "--value=COLUMN"),
        (b'value\n"1,234"\n', [], 1, "--decimal=comma"),
        (b"value,t\n1,01/02/2024\n", ["--time", "t"], 1, "--date-order"),
        (b"value,n\n1,K\xfcche\n", [], 1, "--encoding"),
        (b"", [], 1, "--header-row"),
        (b"value\n1\n", ["--format", "json"], 1, "--format csv"),
        (b"\x1f\x8bnot gzip", [], 1, "gzip"),
        (b"value\n1\n", ["--timezone", "Mars"], 2, "--timezone"),
    ],
)
def test_faults_of_a_whole_file_name_their_flag(bayesd, mean, content, options, code, expected):
    Path("a.csv").write_bytes(content)
    assert expected in bayesd("feed", mean, "a.csv", *options, code=code).stderr


def test_a_target_that_can_take_no_row(bayesd):
    assert "bayesd create" in bayesd("feed", fresh(), save("a.csv", [1]), code=1).stderr
    assert "--match" in bayesd("feed", fresh() + ".{note}", "a.csv", "--skip-bad", code=1).stderr


def test_standard_input_resumes_only_with_a_source(client, mean, relay):
    for options, rows in [([], 2), ([], 2), (["--source", "s"], 2), (["--source", "s"], 3)]:
        relay.faults = ["lose"]
        text = FORMS["a.jsonl" if options else "a.csv"](range(rows))
        subprocess.run(
            [*FEED, mean, "--url", relay.url, *options], input=text.encode(), check=True, capture_output=True
        )
    assert client.get(mean)["n"] == 7


def test_rows_that_trickle_in_are_counted_at_once(client, mean):
    with subprocess.Popen([*FEED, mean], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, bufsize=0) as process:
        process.stdin.write(b"value\n")
        for count in (1, 2):
            process.stdin.write(b"5\n")
            wait_until(lambda count=count: client.get(mean)["n"] == count, "the row")
    assert process.returncode == 0


@pytest.fixture
def long_file():
    padding = "x" * (3 * feed.BLOCK_BYTES // 60_000)
    Path("long.csv").write_text("value,padding\n" + "".join(f"{index},{padding}\n" for index in range(60_000)))
    return "long.csv"


@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGKILL])
def test_a_feed_that_is_interrupted_between_commit_and_reply(bayesd, client, mean, relay, long_file, sign):
    relay.faults = [None, "hold"]
    with subprocess.Popen(
        [*FEED, mean, long_file, "--url", relay.url], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert relay.holding.wait(60)
        process.send_signal(sign)
        _, error = process.communicate()
    assert sign == signal.SIGKILL or (process.returncode == 130 and b"feed it again" in error)
    counted = client.get(mean)["n"]
    assert 0 < counted < 60_000
    assert f"{counted:,} skipped" in bayesd("feed", mean, long_file).stdout
    assert count_and_mean(client, mean) == (60_000, 29_999.5)


def test_a_service_with_a_small_limit_that_restarts(store_url, long_file):
    with Bayesd(store_url, max_body_mb=0.3) as service, Client(service.url) as client:
        client.create("a", "mean")
        with subprocess.Popen([*FEED, "a", long_file, "--url", service.url], stdout=subprocess.DEVNULL) as process:
            wait_until(lambda: client.get("a")["n"], "the first rows")
            service.kill()
            service.start()
        assert (process.returncode, *count_and_mean(client, "a")) == (0, 60_000, 29_999.5)


def test_feeding_does_not_wait_for_scipy():
    code = "import sys, bayesd.feeding.feed, bayesd.consumers.consumer; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_terminal_gets_a_progress_bar(mean, long_file):
    reader, writer = pty.openpty()
    shown = b""
    with subprocess.Popen(
        [*FEED, mean, long_file], stdout=subprocess.DEVNULL, stderr=writer, env=os.environ | {"TERM": "xterm"}
    ):
        os.close(writer)
        with suppress(OSError):
            while piece := os.read(reader, 4096):
                shown += piece
    os.close(reader)
    assert b"100%" in shown and b"60,000 rows" in shown
