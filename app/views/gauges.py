"""Estimators' values for Prometheus, read from the store at each scrape."""

from collections.abc import Iterator
from typing import Any

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from app.errors import TooLarge

MAX_ESTIMATORS = 2000
MAX_QUANTITIES = 20_000
_BY_QUANTITY = {
    "value": "The estimate.",
    "sd": "Its standard deviation.",
    "lower": "The lower end of its interval.",
    "upper": "The upper end of its interval.",
}
_BY_ESTIMATOR = {
    "n": "Accepted rows.",
    "last_value": "The newest row's value.",
    "last_tail": "The probability of a row at least as extreme as the newest.",
    "age_seconds": "Time since the last change.",
}


class _Gauges(Collector):
    def __init__(self, rows: list[dict[str, Any]]) -> None:
        self._rows = rows

    def collect(self) -> Iterator[GaugeMetricFamily]:
        one_each = list({row["name"]: row for row in self._rows}.values())
        for prefix, columns, labels, rows in (
            ("bayesd_estimate", _BY_QUANTITY, ["name", "quantity"], self._rows),
            ("bayesd_estimator", _BY_ESTIMATOR, ["name", "kind"], one_each),
        ):
            for column, description in columns.items():
                gauge = GaugeMetricFamily(f"{prefix}_{column}", description, labels=labels)
                for row in rows:
                    if row[column] is not None:
                        gauge.add_metric([row[label] for label in labels], row[column])
                yield gauge


def render(rows: list[dict[str, Any]]) -> bytes:
    """Takes the rows of a table. What is undefined has no sample."""
    if len(rows) > MAX_QUANTITIES:
        raise TooLarge(
            f"these estimators have more than {MAX_QUANTITIES:,} quantities; narrow them with match= or tag="
        )
    return generate_latest(_Gauges(rows))
