"""What holds on every page: tokens, users' text, the security policy, themes, phones and path prefixes."""

import re
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.dashboard.visitor import Visitor
from tests.servers import Bayesd
from tests.support import Remote, fresh, refused

MARKUP = ["<b>bold", '<a href="#x">a', "%{x} &lt;", "$x$ <br>", "__proto__"]


def test_the_token_is_asked_for_and_stays_out_of_links(browser):
    with Bayesd(token="to-write", read_token="to-read") as service, Visitor(browser, service.url) as visitor:
        remote = Remote(service, "poisson")
        urls = []
        visitor.page.on("request", lambda request: urls.append(request.url))
        page = visitor.open("estimator", name=remote.name)
        dialog = page.get_by_role("dialog")

        def answer(token):
            dialog.get_by_label("Token").fill(token)
            page.keyboard.press("Enter")

        answer("wrong")
        expect(dialog).to_contain_text("That token was not accepted.")
        answer("to-read")
        visitor.arrive(remote.name)
        remote.feed([3])
        visitor.expect_n(1)
        page.get_by_label("Value", exact=True).fill("2")
        page.keyboard.press("Enter")
        expect(dialog).to_contain_text("this token may only read")
        answer("to-write")
        visitor.expect_n(2)
        assert not re.search("to-read|to-write", " ".join([*urls, page.url, page.content()]))
        assert page.evaluate("localStorage.length") == 0
        page.get_by_role("button", name="Token").click()
        page.get_by_role("button", name="Forget the token").click()
        expect(page.locator("h1")).to_have_count(0)
        expect(dialog).to_be_visible()
        page.keyboard.press("Escape")
        visitor.arrive("This page cannot be shown")
        visitor.forgive("401", "403")


def test_a_mistyped_or_dismissed_token_loses_nothing(browser):
    with Bayesd(token="to-write", read_token="to-read") as service, Visitor(browser, service.url) as visitor:
        visitor.forgive("401", "403")
        remote = Remote(service, "poisson")
        page = visitor.open("estimator", name=remote.name)
        dialog = page.get_by_role("dialog")
        dialog.get_by_role("button", name="Cancel").click()
        visitor.arrive("This page cannot be shown")
        page.get_by_role("button", name="Token").click()
        dialog.get_by_label("Token").fill("to-read")
        page.keyboard.press("Enter")
        visitor.arrive(remote.name)

        outcome = visitor.submit("Value", "2")
        dialog.get_by_label("Token").fill("to-wirte")
        page.keyboard.press("Enter")
        expect(dialog).to_contain_text("That token was not accepted.")
        dialog.get_by_role("button", name="Cancel").click()
        expect(outcome).to_have_class(re.compile("error"))
        remote.feed([3])
        visitor.expect_n(1)
        page.reload()
        visitor.expect_n(1)
        visitor.expect_state("Live")


def test_names_tags_and_labels_stay_text(visitor, sqlite_service):
    prefix = fresh()
    names = [f"<i>&amp;#'%2F+ü{arm}.{prefix}" for arm in "ab"]
    for name in names:
        Remote(sqlite_service, "categorical", quote(name), tags={"<u>k": "<img src=x>"}).feed(MARKUP * 3)
    page = visitor.open(q=prefix)
    expect(page.locator("a.name")).to_have_text(names)
    expect(page.locator(".about .chip").first).to_have_text("<u>k:<img src=x>")
    page.locator("a.name").first.click()
    visitor.arrive(names[0])
    bars = visitor.card("Next label")
    assert sorted(bars.locator(".ytick").all_text_contents()) == sorted([*MARKUP, "(a new label)"])
    for index, label in enumerate(bars.locator(".ytick").all_text_contents()[:5]):
        bars.locator(".point").nth(index).hover(force=True)
        expect(bars.locator(".hovertext .line").first).to_have_text(label)
    expect(page.locator("main :is(b, i, u, img), main svg a")).to_have_count(0)
    visitor.open("compare", names=",".join(names))
    visitor.arrive("Compare")
    expect(visitor.card("Posteriors").get_by_role("listitem")).to_have_text(names)
    expect(visitor.card("Lift").locator(".ytick")).to_contain_text("'%2F+üb")


def test_feature_names_stay_text(visitor, sqlite_service):
    rows = [[k, k * k % 7] for k in range(20)]
    remote = Remote(sqlite_service, "knn_classifier", params={"features": MARKUP[1:3]}).feed(MARKUP * 4, x=rows)
    visitor.show(remote.name)
    expect(visitor.card("Likeliest label").locator(".xtitle, .ytitle")).to_have_text(MARKUP[1:3])


def test_the_policy_allows_only_the_service_itself(sqlite_service):
    policy = sqlite_service.http.get("/").headers["content-security-policy"]
    sources = {directive.split()[0]: directive.split()[1:] for directive in policy.split(";")}
    assert sources["default-src"] == sources["frame-ancestors"] == sources["base-uri"] == ["'none'"]
    assert all(re.fullmatch("'(none|self|sha256-.+)'", source) for each in sources.values() for source in each)


def test_files_are_compressed_and_kept_by_version(sqlite_service):
    http = sqlite_service.http
    folder = re.search(r"static/\w+", http.get("/").text)[0]
    script = http.get(f"/{folder}/plotly.min.js")
    assert "plotly.js v" in script.text[:100]
    assert script.num_bytes_downloaded < len(script.content) / 2
    assert "immutable" in script.headers["cache-control"]
    assert "content-encoding" not in http.get(f"/{folder}/main.js", headers={"accept-encoding": ""}).headers
    assert http.get("/static/older/main.js").headers["cache-control"] == "no-store"
    refused(http.get(f"/{folder}/files.py"), 404)


@pytest.fixture
def proxied(browser, sqlite_service):
    """The route stands for a proxy that strips the prefix. A request outside it is a complaint."""
    with Visitor(browser, f"{sqlite_service.url}/tools/bayesd") as visitor:
        visitor.page.route("**/*", lambda route: route.continue_(url=route.request.url.replace("/tools/bayesd", "")))
        yield visitor
        visitor.page.unroute_all(behavior="ignoreErrors")


@pytest.mark.parametrize("way", ["visitor", "proxied"])
def test_the_api_manual_works_and_loads_nothing_from_elsewhere(request, way):
    visitor = request.getfixturevalue(way)
    page = visitor.open()
    page.get_by_role("link", name="API", exact=True).click()
    page.get_by_text("Is Alive").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".request-url pre")).to_have_text(f"{visitor.url}healthz")
    expect(page.locator(".live-responses-table")).to_contain_text('"status": "ok"')


def test_behind_a_path_prefix(proxied, sqlite_service):
    remote = Remote(sqlite_service, "gaussian").feed([1, 2, 4])
    proxied.open(q=remote.name).get_by_role("link", name=remote.name).click()
    page = proxied.arrive(remote.name)
    expect(page.get_by_text("curl")).to_contain_text(f"/tools/bayesd{remote.url}")
    remote.feed([3])
    proxied.expect_n(4)


@pytest.fixture
def phone(browser, sqlite_service):
    options = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "color_scheme": "dark"}
    with Visitor(browser, sqlite_service.url, **options) as visitor:
        yield visitor


def test_a_dark_phone(phone, sqlite_service):
    prefix = fresh()
    names = [f"{prefix}.{letter * 80}" for letter in "ab"]
    for name in names:
        Remote(sqlite_service, "gaussian", name, tags={"note": "long" * 50}).feed([-1100.5, -1200, -1400, -1300])
    page = phone.page
    for heading, place, params in (
        ("Estimators", "", {"q": prefix}),
        ("Compare", "compare", {"names": ",".join(names)}),
        ("New estimator", "new", {}),
        ("Rejects", "rejects", {}),
        ("Alerts", "alerts", {}),
        ("Templates", "templates", {}),
        ("Group", "group", {"match": f"{prefix}.*"}),
        (names[0], "estimator", {"name": names[0]}),
    ):
        phone.open(place, **params)
        phone.arrive(heading)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, heading
        unnamed = r"^\s*- (button|textbox|combobox|checkbox|radio|link|searchbox)(:.*| \[.*)?$"
        assert re.findall(unnamed, page.locator("body").aria_snapshot(), re.MULTILINE) == []

    assert page.locator(".estimates").evaluate("table => table.scrollWidth <= table.clientWidth")
    dark = phone.traces("Posterior")[1]["line"]["color"]
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 24)")
    page.get_by_label("Dark theme").click()
    phone.settle()
    assert phone.traces("Posterior")[1]["line"]["color"] != dark
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 247, 249)")
