"""The manual's examples run as written, and print what it says that they print."""

import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from tests.estimators.support import leaves
from tests.servers import Bayesd
from tests.servers.service import environment

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


def run(command, service):
    settings = environment({"url": service.url})
    done = subprocess.run(command, capture_output=True, text=True, env=settings, cwd=service.folder, check=False)
    assert done.returncode == 0, done.stdout[-1000:] + done.stderr
    return done.stdout


def run_curls(page, service):
    """The replies, in order."""
    script = "".join(block for block in blocks(page, "sh") if block.startswith("curl"))
    strict = 'curl() { command curl --silent --fail-with-body --noproxy "*" "$@"; echo; }\n'
    output = run(["sh", "-ec", strict + script.replace("localhost:8000", f"localhost:{service.port}")], service)
    return [json.loads(line) for line in output.splitlines()]


def test_the_readme_gets_a_newcomer_to_the_posterior_that_it_shows():
    with Bayesd() as service:
        found = dict(leaves(run_curls("README.md", service)[-1]))
        for path, shown in leaves(json.loads(blocks("README.md", "json")[0])):
            assert found[path] == (pytest.approx(shown, abs=0.005) if isinstance(shown, float) else shown)
        assert run([sys.executable, "-c", "".join(blocks("README.md", "python"))], service)


@pytest.mark.parametrize("page", [f"docs/{name}.md" for name in ("alerts", "api", "groups", "kinds", "time-series")])
def test_requests_succeed(page):
    with Bayesd() as service:
        counted = [reply for reply in run_curls(page, service) if "accepted" in reply]
    assert counted and all(reply["accepted"] and not reply["rejected"] for reply in counted)


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/guides/*.md")), ids=lambda page: page.stem)
def test_guides_print_what_they_show(page):
    with Bayesd() as service:
        assert run([sys.executable, "-c", "".join(blocks(page, "python"))], service) == "".join(blocks(page, "text"))


def test_the_library_page_runs(capsys):
    exec("".join(blocks("docs/library.md", "python")), {})
    assert float(capsys.readouterr().out.split()[-1]) == pytest.approx(0.975, abs=0.001)


def test_the_page_of_kinds_is_up_to_date():
    script = runpy.run_path(str(ROOT / "scripts/write_kinds.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["render"](), "run scripts/write_kinds.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
