"""Every kind's page, from its creation in the form to a prediction."""

import csv
import io
import json

import pytest
from playwright.sync_api import expect

from estimators.catalogue import describe_kinds
from tests.support import Remote, fresh

KINDS = {kind["kind"]: kind for kind in describe_kinds()}
every_kind = pytest.mark.parametrize("kind", KINDS)


def first_row(example):
    return {"value" if field == "values" else field: column[0] for field, column in example["observations"].items()}


def typed(cell):
    return ", ".join(map(str, cell)) if isinstance(cell, list) else cell if isinstance(cell, str) else json.dumps(cell)


def fill_in(card, row, features):
    for field, cell in row.items():
        if field == "x" and features:
            cells = cell if isinstance(cell, dict) else dict(zip(features, listed(cell), strict=True))
            for feature, entry in cells.items():
                card.get_by_label(feature, exact=True).fill(typed(entry))
        else:
            card.get_by_label(field, exact=field == "x").fill(typed(cell))


def listed(cell):
    return list(cell.values()) if isinstance(cell, dict) else cell if isinstance(cell, list) else [cell]


def as_csv(row, features):
    columns = {}
    for field, cell in row.items():
        names = features if field == "x" and features else [field]
        if field == "value" and isinstance(cell, list):
            names = [f"entry {index}" for index in range(len(cell))]
        columns |= zip(names, listed(cell), strict=True)
    text = io.StringIO()
    csv.writer(text).writerows([columns, columns.values(), columns.values()])
    return text.getvalue()


@every_kind
def test_create_look_send_load_and_predict(visitor, sqlite_service, kind):
    example, remote = KINDS[kind]["example"], Remote(sqlite_service)
    n, row = len(example["observations"]["values"]), first_row(example)
    row.pop("time", None)  # Dated now, it is the newest.
    page = visitor.open("new")
    page.locator(f"[name=kind][value={kind}]").check()
    page.get_by_label("Name", exact=True).fill(remote.name)
    page.get_by_label("Start with this kind's example").check()
    page.get_by_role("button", name="Create").click()
    visitor.arrive(remote.name)
    visitor.expect_n(n)
    summary = remote.get()
    by_api = Remote(sqlite_service, **example["spec"]).get()
    assert (summary["prior"], summary["params"]) == (by_api["prior"], by_api["params"])

    expect(page.locator(".panel .nothing:visible")).to_have_count(0)
    assert page.locator(".plot .main-svg").count() >= page.locator(".panel").count() > 0
    menu = page.get_by_label("Quantity").first
    ids = menu.evaluate("menu => [...menu.options].map(({ value }) => value)") if menu.count() else []
    for quantity in list({each.partition("[")[0]: each for each in ids}.values())[1:]:
        menu.select_option(quantity)
        visitor.settle()
        expect(page.locator(".panel .nothing:visible")).to_have_count(0)

    features = summary.get("features") or list(summary.get("feature_moments", {}))
    sending = visitor.card("Send a value")
    fill_in(sending, row, features)
    sending.get_by_role("button", name="Send").click()
    expect(sending.get_by_role("status")).to_contain_text("Counted 1 row.")
    visitor.expect_n(n + 1)
    assert remote.get()["last"]["value"] == row["value"]

    visitor.drop(as_csv(row, features)).get_by_role("button", name="Load").click()
    visitor.expect_n(n + 3)
    assert remote.get()["last"]["value"] == row["value"]

    asking = visitor.card("Ask for a prediction")
    if "predict" in KINDS[kind]["capabilities"]:
        fill_in(asking, row, features)
        asking.get_by_role("button", name="Predict").click()
        expect(asking.get_by_role("status").locator("strong").first).to_be_visible()
    else:
        expect(asking).to_have_count(0)


@every_kind
def test_pages_with_no_data_one_row_and_constant_data(visitor, sqlite_service, kind):
    example, prefix = KINDS[kind]["example"], fresh()
    for n in (0, 1, 30):
        remote = Remote(sqlite_service, name=f"{prefix}.{n}", **example["spec"])
        assert remote.post([first_row(example)] * n).is_success
        page = visitor.show(remote.name)
        visitor.expect_n(n)
        assert_all_spelt(page)
    page = visitor.open(q=prefix)
    expect(page.locator("tbody tr")).to_have_count(3)
    assert_all_spelt(page)


def assert_all_spelt(page):
    text = page.locator("main").inner_text()
    assert [word for word in ("NaN", "undefined", "[object", "Infinity", "Loading") if word in text] == []
