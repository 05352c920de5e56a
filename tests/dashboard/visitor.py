"""One browser tab on the dashboard, which notes every console error and every request to another host."""

import re
import shutil
from urllib.parse import urlencode

from playwright.sync_api import expect

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
_SET_HIDDEN = """hidden => {
    Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
}"""
_FILES = """texts => {
    const data = new DataTransfer();
    texts.forEach((text, index) => data.items.add(new File([text], `${index}.csv`)));
    return data;
}"""


def launch(playwright):
    return playwright.chromium.launch(executable_path=CHROMIUM, args=_FLAGS)


class Visitor:
    def __init__(self, browser, url, **options):
        self.url = url + "/"
        self.context = browser.new_context(**{"viewport": {"width": 1280, "height": 900}, **options})
        self.context.set_default_timeout(60_000)
        self.page = self.context.new_page()
        self.complaints, self._forgiven = [], []
        self.page.on("console", self._note_message)
        self.page.on("pageerror", lambda error: self.complaints.append(error.stack))
        self.page.on("request", self._note_request)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self.context.close()
        if not failure:
            self.check()

    def _note_message(self, message):
        if message.type in ("error", "warning"):
            self.complaints.append(f"{message.text} {message.location['url']}")

    def _note_request(self, request):
        if not request.url.startswith((self.url, "data:", "blob:")):
            self.complaints.append(f"a request to {request.url}")

    def forgive(self, *texts):
        """The browser logs each refused request, also where the refusal is what a test is about."""
        self._forgiven += texts

    def check(self):
        """Fails on any complaint that was not forgiven, and starts afresh."""
        left = [each for each in self.complaints if not any(text in each for text in self._forgiven)]
        self.complaints, self._forgiven = [], []
        assert left == [], left

    def open(self, page="", **params):
        self.page.goto(f"{self.url}#/{page}?{urlencode(params)}")
        return self.page

    def show(self, name, **params):
        self.open("estimator", name=name, **params)
        return self.arrive(name)

    def arrive(self, heading):
        """Waits for the page and its charts."""
        expect(self.page.locator("h1")).to_have_text(heading)
        self.settle()
        return self.page

    def settle(self):
        expect(self.page.locator("[aria-busy=true]")).to_have_count(0)

    def leave(self):
        self.open("nowhere")
        self.arrive("Not found")

    def card(self, title):
        return self.page.locator("section", has=self.page.get_by_role("heading", name=re.compile(f"^{title}")))

    def traces(self, title):
        return self.card(title).locator(".plot").evaluate("plot => plot.data")

    def expect_n(self, n):
        expect(self.page.locator(".n .large")).to_have_text(f"{n:,}")

    def expect_state(self, state):
        expect(self.page.locator("#connection")).to_have_text(state)

    def hide(self, is_hidden=True):
        self.page.evaluate(_SET_HIDDEN, is_hidden)

    def drop(self, *texts):
        """Drops files named 0.csv, 1.csv and so on, and gives the card that loads them."""
        self.page.dispatch_event("h1", "drop", {"dataTransfer": self.page.evaluate_handle(_FILES, list(texts))})
        return self.card("Load a file")

    def submit(self, label, text):
        """Fills in one field and presses Enter. Gives what its form says."""
        field = self.page.get_by_label(label, exact=True)
        field.fill(text)
        field.press("Enter")
        return self.page.locator("form", has=field).locator(".outcome").last
