"""Estimators' values for Prometheus, read from the store at each scrape.

The text format is written here, because prometheus_client takes longer over a million samples than a scrape may.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from time import monotonic, time

import msgspec

from app.engine.engine import Engine
from app.views.search import Filter, matching_heads
from app.views.table import Entry, with_entries
from estimators.forgetting import At

MAX_ESTIMATORS = 50_000
MAX_CHARACTERS = 256 * 2**20
_REST_OF_A_LINE = 70
"""About what a sample holds besides an estimator's own labels."""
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


@lru_cache(maxsize=4096)
def _tag_labels(tags: tuple[tuple[str, str], ...]) -> str:
    """Tags whose keys give the same label share it, with `;` between, as in OpenTelemetry's translation."""
    labels: dict[str, str] = {}
    for key, text in sorted(tags):
        name = _label_name(key)
        labels[name] = f"{labels[name]};{text}" if name in labels else text
    return "".join([f',{name}="{_escaped(text)}"' for name, text in labels.items()])


def _samples(gauge: str, series: list[bytes], numbers: Sequence[float | None]) -> bytes:
    """A line for each number that is defined. msgspec spells numbers ten times quicker than `repr`."""
    spelt = msgspec.json.encode(numbers)[1:-1].split(b",")
    lines = [labels + number for labels, number in zip(series, spelt, strict=True) if number != b"null"]
    return b"%b%b\n" % (gauge.encode(), f"\n{gauge}".encode().join(lines)) if lines else b""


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
        quantities: dict[bytes, tuple[float | None, ...]] = {}
        estimators: dict[bytes, tuple[float | None, ...]] = {}
        for entry in entries:
            if self.is_full:
                break
            self.given += 1
            labels = f'{{name="{_escaped(entry.name)}"{_tag_labels(tuple(entry.tags.items()))}'
            # By series, since a probability may be listed twice and a series may not.
            for row in entry.rows:
                quantity = _escaped(entry.by_probability.get(row[0], row[0]))
                quantities[f'{labels},quantity="{quantity}"}} '.encode()] = row[1:]
            own = entry.n, entry.last_value, entry.last_tail, entry.age(self._now)
            estimators[f'{labels},kind="{entry.kind}"}} '.encode()] = own
            self._room -= 4 * (len(entry.rows) + 1) * (len(labels) + _REST_OF_A_LINE)
        self._write(_BY_QUANTITY, quantities)
        self._write(_BY_ESTIMATOR, estimators)

    def _write(self, gauges: Iterable[str], numbers: dict[bytes, tuple[float | None, ...]]) -> None:
        """Adds samples, from a number for each gauge by series."""
        for gauge, column in zip(gauges, zip(*numbers.values(), strict=True), strict=False):
            self._pieces[gauge].append(_samples(gauge, list(numbers), column))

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
