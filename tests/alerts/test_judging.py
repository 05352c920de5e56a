"""Conditions and queues, apart from a running service."""

import math

import numpy as np
import pytest
from scipy import optimize, stats

from app.alerts import outbox
from app.alerts.alert import Alert, advance
from app.alerts.conditions import Subject, examine
from app.alerts.rules import Rule
from app.alerts.storage import Reader, Superseded, Writer
from app.alerts.table import AlertTable
from app.configuration import Configuration
from app.engine.record import Metadata, Record
from app.errors import CannotStart
from app.service import opened
from app.settings import StoreSettings
from estimators.model import Model, encode_specification
from estimators.schema import validate
from tests.alerts.support import freezer


class Watched:
    """One estimator under one rule, on a clock of the test's own."""

    def __init__(self, when, kind, wait=0.0, **settings):
        self.rule = validate(Rule, {"match": "*", "when": when, "for": wait})
        model = Model.decode(encode_specification({"kind": kind, **settings}))
        self.record, self.alert, self.told = Record.new(model, Metadata({}, 0, None), 0.0), None, []

    def add(self, value, time, committed=None, trials=None):
        self.record.state = self.record.model.observe(self.record.state, value, trials, None, time)
        self.record.counted_at = committed or time

    def look(self, now):
        [finding] = examine(self.rule, [Subject("a", self.record, self.alert)], now, 0.0)
        step = advance("r", "a", {}, self.alert, finding, self.rule.for_, now)
        is_new = step.kept and step.kept is not self.alert and step.kept.status == "firing"
        self.told += ["resolved"] * bool(step.ended) + ["brief"] * len(step.missed) + ["firing"] * bool(is_new)
        self.alert = step.kept
        return step.due


def test_a_probability_that_hovers_at_the_confidence_fires_once():
    watched, errors, sides = Watched({"above": 0.05}, "bernoulli"), 0, [False]
    for step in range(1, 400):
        errors += not sides[-1]
        watched.add(int(not sides[-1]), float(step), trials=5)
        sides.append(stats.beta.sf(0.05, 1 + errors, 1 + 5 * step - errors) >= 0.95)
        watched.look(float(step))
    assert np.count_nonzero(np.diff(sides)) > 100 and watched.told == ["firing"]


@pytest.mark.parametrize("bound", [0.6, 0.88])
def test_a_fading_estimate_is_looked_at_seldom_and_resolves_on_time(bound):
    """Under the lower bound its weight runs out first, and under the higher its probability."""
    watched, now, looks = Watched({"above": bound}, "bernoulli", half_life={"seconds": 86400}), 0.0, 0
    for _ in range(1000):
        watched.add(9, 0.0, trials=10)
    while watched.told != ["firing", "resolved"] and looks < 50:
        resolved_at, now, looks = now, watched.look(now), looks + 1

    def margin(time):
        share = 2 ** (-time / 86400)
        return stats.beta.sf(bound, 1 + 9000 * share, 1 + 1000 * share) - 0.475

    expected = min(optimize.brentq(margin, 0, 3e6), 86400 * math.log2(1000))
    assert resolved_at == pytest.approx(expected, abs=2)


def test_a_backfill_in_parts_pages_nobody_unless_it_ends_in_an_incident():
    values, times = freezer(200, ago=86400, faults={100: -12.0, 199: -9.0})
    watched, now = Watched({"incident": True}, "time_series"), times[-1] + 86400
    for value, time in zip(values, times, strict=True):
        watched.add(value, time, now := now + 0.1)
        due = watched.look(now)
    assert not watched.told and due == now + 5
    watched.look(due)
    assert watched.told == ["firing"]


@pytest.mark.parametrize("rows_between_looks", [1, 7, 100])
def test_each_incident_is_told_once_however_seldom_the_looks(rows_between_looks):
    values, times = freezer(500, step=1, faults={150: -12.0, 290: -25.0, 430: -3.0})
    watched = Watched({"incident": True}, "time_series")
    for number, (value, time) in enumerate(zip(values, times, strict=True), 1):
        watched.add(value, time)
        if number % rows_between_looks == 0:
            watched.look(time)
    assert watched.told.count("firing") == watched.told.count("resolved") == 3 - watched.told.count("brief")


@pytest.mark.parametrize(("odd_rows", "expected"), [(1, []), (6, ["firing", "resolved"])])
def test_for_passes_over_a_glitch_although_its_incident_stays_open_longer(odd_rows, expected):
    values, times = freezer(400, step=15, faults={300 + row: -12.0 for row in range(odd_rows)})
    watched = Watched({"incident": True}, "time_series", wait=60.0)
    for value, time in zip(values, times, strict=True):
        watched.add(value, time)
        watched.look(time)
    assert watched.told == expected


def alert(name, status="firing"):
    return Alert("r", str(name), {}, status, 0.0, 0.0, f"{name} is odd")


def test_messages_keep_each_estimators_changes_in_order():
    changes = [alert("a", "resolved"), alert("b"), alert("a"), alert("b", "resolved"), alert("c", "resolved")]
    grouped = [[(each.name, each.status[0]) for each in message] for message in outbox.in_messages(changes)]
    assert grouped == [[("a", "r"), ("c", "r")], [("b", "f"), ("a", "f")], [("b", "r")]]


@pytest.mark.anyio
async def test_the_store_holds_a_bounded_queue_many_alerts_and_one_judge(store_url, caplog):
    async with opened(StoreSettings(store=store_url, store_timeout=30)) as service:
        stored, late = [await Writer.load(service.store) for _ in range(2)]
        table, reader = AlertTable(stored), Reader(service.store)
        for changes in ({name: alert(name) for name in range(20_000)}, dict.fromkeys(range(100, 1100))):
            async with stored.changing():
                for name, change in changes.items():
                    table.put(("r", str(name)), change)
                    if name < 700 or change is None:
                        outbox.enqueue(stored, "dead", [alert(name)])
                table.save()
            pages, _ = await reader.alerts()
            assert {each for page in pages for each in [(a.rule, a.name) for a in page]} == table.alerts.keys()
        again = await Writer.load(service.store)
        assert AlertTable(again).alerts == table.alerts and again.index.firing == {"r": 19_000}
        assert again.parts.keys() == again.index.all_keys()
        assert (len(again.index.queues["dead"].messages), again.index.queues["dead"].dropped) == (1000, 700)
        assert "its queue is full" in caplog.text and "699 is odd" in caplog.text
        with pytest.raises(Superseded):
            async with late.changing():
                pass


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ('[rules.r]\nmatch = "*"\nwhen = {above = 1}\nnotify = ["nobody"]', "rules.r.notify"),
        ('[rules.r]\nmatch = "*"\nwhen = {over = 1}', "rules.r.when"),
        ('[contacts.c]\ntype = "mail"\nurl = "http://127.0.0.1/s3cr3t"', "contacts.c.type"),
        ('[contacts.c]\ntype = "slack"\nurl = "s3cr3t"', "contacts.c.url"),
        ('[contacts.c]\ntype = "webhook"\nurl = "http://127.0.0.1"\nsecret = "s3cr3t!"', "contacts.c.secret"),
        ('public_url = "example.org"', "public_url"),
    ],
)
def test_a_bad_file_names_the_key_and_no_secret(tmp_path, text, key):
    (tmp_path / "bayesd.toml").write_text(text)
    with pytest.raises(CannotStart, match=key) as raised:
        Configuration.load(tmp_path / "bayesd.toml")
    assert "s3cr3t" not in str(raised.value)
