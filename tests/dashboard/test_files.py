"""Loading files as people save them: what the form chooses, what it says first, and what then counts."""

import pytest
from playwright.sync_api import expect

from tests.support import Remote


def load(card):
    card.get_by_role("button", name="Load").click()


def test_the_same_file_counts_once(visitor, sqlite_service):
    remote = Remote(sqlite_service, "gaussian")
    page = visitor.show(remote.name)
    text = "hall,roof\n" + "".join(f"{k},{-k}\n" for k in range(90))
    card = visitor.drop(text)
    card.get_by_label("Value column").select_option("hall")
    expect(card).to_contain_text("Would count 90 rows.")
    assert remote.n == 0
    card.get_by_role("button", name="Load").dblclick()
    expect(card).to_contain_text("Counted 90 rows. Now n = 90.")
    page.reload()
    visitor.arrive(remote.name)
    visitor.drop(text).get_by_label("Value column").select_option("hall")
    expect(card).to_contain_text("Would count 0 rows; 90 counted before.")
    expect(card.get_by_role("button", name="Load")).to_be_disabled()
    card.get_by_label("Value column").select_option("roof")
    expect(card).to_contain_text("Would count 90 rows.")


@pytest.mark.parametrize(
    "text",
    [
        "id;Datum;Wert\n1001;13.01.2024 08:00;2,5\n1002;14.01.2024 08:00;3,5\n",
        "sensor_id,measured_at,celsius\n7,2024-01-13 08:00,2.5\n7,2024-01-14 08:00,3.5\n",
        "Date,Clock,celsius\n2024-01-13,08:00,2.5\n2024-01-14,08:00,3.5\n",
        "13.01.2024 08:00;2,5\n14.01.2024 08:00;3,5\n",
    ],
    ids=["German", "measured_at", "date and clock", "no header"],
)
def test_times_and_values_are_found_and_read_on_the_devices_clock(visitor, sqlite_service, text):
    remote = Remote(sqlite_service, "gaussian_mean", params={"noise_variance": 1})
    visitor.show(remote.name)
    card = visitor.drop(text)
    expect(card).to_contain_text("Its times run from 2024-01-13 08:00:00 to 2024-01-14 08:00:00")
    load(card)
    visitor.expect_n(2)
    assert (remote["mean"], remote.get()["last"]["time"]) == (3, "2024-01-14T07:00:00Z")


def test_a_spreadsheets_export_is_settled_with_the_forms_own_controls(visitor, sqlite_service):
    remote = Remote(sqlite_service, "gaussian_mean", params={"noise_variance": 1})
    page = visitor.show(remote.name)
    visitor.forgive("422")
    text = 'Export of hall 3\r\nday;"temp; °C";weight\r\n01.02.2024;20,5;70\r\n02.02.2024;21,5;80\r\n03.02.2024;x;9\r\n'
    file = {"name": "hall.csv", "mimeType": "text/csv", "buffer": text.encode("cp1252")}
    page.locator("[type=file]").set_input_files(file)
    trial = page.locator(".trial")
    expect(trial).to_contain_text("“Encoding”")
    page.get_by_label("Encoding").select_option("cp1252")
    page.get_by_label("Value column").select_option("temp; °C")
    expect(trial).to_contain_text("“Date order”")
    expect(trial).not_to_contain_text("date_order")
    page.get_by_label("Date order").select_option("dmy")
    expect(trial).to_contain_text("Line 5, Value column: 'x' is not a number")
    page.get_by_label("Skip bad rows").check()
    load(page)
    expect(visitor.card("Load a file")).to_contain_text("Counted 2 rows; 1 rejected.")
    summary = remote.get()
    assert (remote["mean"], summary["total_weight"], summary["last"]["time"]) == (21, 2, "2024-02-01T23:00:00Z")


def test_another_encoding_keeps_the_chosen_columns(visitor, sqlite_service):
    visitor.show(Remote(sqlite_service, "gaussian").name)
    card = visitor.drop("hall,°C\n1,2\n3,4\n")
    card.get_by_label("Value column").select_option("°C")
    card.get_by_text("How to read the file").click()
    card.get_by_label("Encoding").select_option("cp1252")
    expect(card.get_by_label("Value column")).to_have_value("Â°C")


def test_files_take_turns_and_an_older_one_is_warned_of(visitor, sqlite_service):
    visitor.show(Remote(sqlite_service, "gaussian").name)
    card = visitor.drop("time,v\n2024-03-01,1\n2024-03-02,2\n", "time,v\n2024-02-01,1\n2024-02-02,2\n")
    expect(card).to_contain_text("Next: 1.csv")
    load(card)
    expect(card.locator(".warning")).to_contain_text("starts before the newest row already counted (2024-03-02")
    load(card)
    visitor.expect_n(4)


def test_a_vectors_entries_keep_their_names(visitor, sqlite_service):
    remote = Remote(sqlite_service, "mean")
    visitor.show(remote.name)
    card = visitor.drop("height,mass\n170,60\n180,80\n", "mass,height\n70,175\n90,195\n")
    for name in ("height", "mass"):
        card.get_by_label(name, exact=True).check()
    load(card)
    expect(card.get_by_label("Column for mass")).to_have_value("mass")
    load(card)
    visitor.expect_n(4)
    assert remote["mean"] == [180, 75]
    expect(visitor.card("Estimates").get_by_role("row", name="mean of mass")).to_contain_text("75")


def test_columns_are_chosen_as_features_and_then_mapped_to_them(visitor, sqlite_service):
    remote = Remote(sqlite_service, "linear_regression")
    visitor.show(remote.name)
    first = 'id,"mass, kg",price\n' + "".join(f"{k % 3},{k},{5 + 2 * k}\n" for k in range(9))
    card = visitor.drop(first, "Preis,Masse\n45,20\n65,30\n")
    card.get_by_label("Value column").select_option("price")
    card.get_by_label("mass, kg", exact=True).check()
    load(card)
    card.get_by_label("Column for mass, kg").select_option("Masse")
    card.get_by_label("Value column").select_option("Preis")
    load(card)
    visitor.expect_n(11)
    assert remote.get()["features"] == ["mass, kg"]
    assert remote["coefficients"] == pytest.approx([5, 2])


def test_an_empty_file_is_explained(visitor, sqlite_service):
    visitor.show(Remote(sqlite_service, "mean").name)
    visitor.forgive("422")
    expect(visitor.drop("").locator(".trial")).to_contain_text("empty")
