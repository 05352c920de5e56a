"""Columns that feed features or a vector's entries by name, and what a preview and the rejects say of a file."""

import pytest

from tests.support import CSV, Remote, ok, refused


def load(remote, text, **query):
    return remote.post(content=text, headers=CSV, **query)


@pytest.mark.parametrize("rows", [1, 9])
def test_a_vector_s_entries_are_matched_by_name(service, rows):
    remote = Remote(service, "mean")
    ok(load(remote, "height,mass\n" + "180,70\n" * rows, value="height,mass"))
    ok(load(remote, "Mass,Height\n" + "70,180\n" * rows, value="Mass,Height"))
    ok(load(remote, "mass,cm\n" + "70,180\n" * rows, value="mass,cm"))
    ok(load(remote, "kg,cm\n" + "70,180\n" * rows, value="kg,cm", features="mass,height"))
    ok(load(remote, "cm,kg\n" + "180,70\n" * rows, value="cm,kg"))
    ok(load(remote, "mass,height,m,h\n70,180,70,180\n", value="mass,height", replaces="m,h"))
    assert (remote.get()["features"], remote["mean"]) == (["height", "mass"], [180, 70])


def test_vectors_merge_unless_their_entries_are_in_different_orders(service):
    named, swapped, unnamed = Remote(service, "mean"), Remote(service, "mean"), Remote(service, "mean").feed([[1, 2]])
    ok(load(named, "a,b\n1,2\n", value="a,b"))
    ok(load(swapped, "a,b\n1,2\n", value="b,a"))
    assert ok(service.http.post(f"{named.url}/merge", json=unnamed.get("/state")))["n"] == 2
    assert "order" in refused(service.http.post(f"{named.url}/merge", json=swapped.get("/state")))


def test_a_column_feeds_a_feature_of_another_name(service):
    remote = Remote(service, "linear_regression", params={"features": ["mass"]})
    text = "kg,value\n" + "".join(f"{k},{5 + 2 * k}\n" for k in range(9))
    assert "features: give" in refused(load(remote, text, x="kg", features="mass,age"))
    assert ok(load(remote, text, dry_run=True, preview=True))["preview"]["count"] == 9
    ok(load(remote, text, x="kg", features="mass"))
    assert remote["coefficients"] == pytest.approx([5, 2])


@pytest.mark.parametrize(("title", "gap", "line"), [("", "", 3), ("Hall 3\n\n", "", 5), ("", "\n", None)])
def test_rejects_know_their_line_and_their_number(service, title, gap, line):
    remote = Remote(service, "mean")
    text = f"{title}time,value\n2024-01-01,1\n{gap}" + "2024-03-01,warm\n" * 30 + "\n"
    preview = ok(load(remote, text, on_error="skip", dry_run=True))["preview"]
    assert (preview["earliest"], preview["latest"]) == ("2024-01-01T00:00:00Z", "2024-03-01T00:00:00Z")
    ok(load(remote, text, on_error="skip"))
    logged = [each for each in ok(service.http.get("/v1/rejects")) if each["name"] == remote.name]
    assert (len(logged), logged[-1]["row"], logged[-1]["line"], logged[-1]["rejected_total"]) == (20, 1, line, 30)


def test_a_label_that_one_arm_has_not_seen_is_a_note(service):
    arms = [Remote(service, "categorical").feed(labels).name for labels in (["ok", "bad"] * 9, ["ok"] * 9)]
    query = {"names": ",".join(arms), "of": "probabilities[bad]"}
    comparison = ok(service.http.get("/v1/compare", params=query))
    assert [arm["estimate"]["value"] is None for arm in comparison["arms"]] == [False, True]
    assert any("has not seen that label" in note for note in comparison["notes"])
    assert "has no entry" in refused(service.http.get("/v1/compare", params=query | {"of": "probabilities[odd]"}))
