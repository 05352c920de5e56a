"""Estimators' values for Prometheus, read from the store at each scrape.

The text format is written here, because prometheus_client takes longer over a million samples than a scrape may.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from time import monotonic, time

from app.engine.engine import Engine
from app.views.search import Filter, matching_heads
from app.views.table import Entry, with_entries
from estimators.forgetting import At

MAX_ESTIMATORS = 50_000
MAX_CHARACTERS = 256 * 2**20
_ESTIMATORS_A_STEP = 200
_COUNTING_SECONDS = 1.0
_BY_QUANTITY = {
    "bayesd_estimate_value": "The estimate.",
    "bayesd_estimate_sd": "Its standard deviation.",
    "bayesd_estimate_lower": "The lower end of its interval.",
    "bayesd_estimate_upper": "The upper end of its interval.",
}
_BY_ESTIMATOR = {
    "bayesd_estimator_n": "Accepted rows.",
    "bayesd_estimator_last_value": "The newest row's value.",
    "bayesd_estimator_last_tail": "The probability of a row at least as extreme as the newest.",
    "bayesd_estimator_age_seconds": "Time since a row was last counted.",
}
_LEFT_OUT = "bayesd_estimators_left_out"
_GAUGES = _BY_QUANTITY | _BY_ESTIMATOR | {_LEFT_OUT: "Estimators that match, and did not fit in this scrape."}
_RESERVED = re.compile(r"(name|kind|quantity|le|quantile)\Z|__|[0-9]")


@lru_cache(maxsize=1024)
def _label_name(key: str) -> str:
    name = re.sub(r"[^a-zA-Z0-9_]", "_", key)
    return f"tag_{name}" if _RESERVED.match(name) else name


def _escaped(text: str) -> str:
    return text.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")


def _labels(entry: Entry) -> str:
    """Tags whose keys give the same label share it, with `;` between, as in OpenTelemetry's translation."""
    labels = {"name": entry.name}
    for key, text in sorted(entry.tags.items()):
        name = _label_name(key)
        labels[name] = f"{labels[name]};{text}" if name in labels else text
    return ",".join([f'{name}="{_escaped(text)}"' for name, text in labels.items()])


class _Scrape:
    """The samples so far, by gauge, since the format wants each gauge's samples together."""

    def __init__(self) -> None:
        self._pieces: dict[str, list[bytes]] = {gauge: [] for gauge in _GAUGES}
        self._room, self._now = MAX_CHARACTERS, time()
        self.given = 0

    @property
    def is_full(self) -> bool:
        return self.given >= MAX_ESTIMATORS or self._room <= 0

    def add(self, entries: Iterable[Entry]) -> None:
        """What is undefined has no sample."""
        lines: dict[str, list[str]] = {gauge: [] for gauge in _GAUGES}
        for entry in entries:
            if self.is_full:
                break
            self.given += 1
            labels, renamed = _labels(entry), entry.by_probability
            # By name, since a probability may be listed twice and a series may not.
            quantities = {renamed.get(row[0], row[0]): row[1:] for row in entry.rows}
            own = (entry.n, entry.last_value, entry.last_tail, entry.age(self._now))
            for gauges, series, numbers in (
                *((_BY_QUANTITY, f'{labels},quantity="{_escaped(name)}"', row) for name, row in quantities.items()),
                (_BY_ESTIMATOR, f'{labels},kind="{entry.kind}"', own),
            ):
                for gauge, number in zip(gauges, numbers, strict=True):
                    if number is not None:
                        line = f"{gauge}{{{series}}} {number!r}\n"
                        lines[gauge].append(line)
                        self._room -= len(line)
        for gauge, samples in lines.items():
            self._pieces[gauge].append("".join(samples).encode())

    def text(self, left_out: int) -> Iterator[bytes]:
        self._pieces[_LEFT_OUT] = [f"{_LEFT_OUT} {left_out}\n".encode()]
        for gauge, description in _GAUGES.items():
            yield f"# HELP {gauge} {description}\n# TYPE {gauge} gauge\n".encode()
            yield from filter(None, self._pieces.pop(gauge))


async def scrape(engine: Engine, wanted: Filter, level: float, at: At, seconds: float) -> Iterator[bytes]:
    """The gauges of the first estimators by name, as many as the limits and `seconds` allow, in pieces.

    A scrape that failed would resolve every alert, so those that do not fit are only counted.
    """
    found, left_out = _Scrape(), 0
    deadline = monotonic() + seconds
    async for heads, _ in matching_heads(engine, wanted):
        names = list(heads)
        for start in range(0, len(names), _ESTIMATORS_A_STEP):
            step = {name: heads[name] for name in names[start : start + _ESTIMATORS_A_STEP]}
            before = found.given
            if not found.is_full and (monotonic() < deadline or not before):
                await with_entries(engine, step, level, at, found.add)
                if not found.is_full:
                    continue
                deadline = min(deadline, monotonic())
            left_out += len(step) - (found.given - before)
        if left_out and monotonic() > deadline + _COUNTING_SECONDS:
            break
    return found.text(left_out)
