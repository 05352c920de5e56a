"""Many estimators as flat rows, for Grafana, spreadsheets and Prometheus."""

import asyncio
import csv
import io
from functools import partial
from time import time
from typing import Any

import msgspec

from app.engine.engine import Engine
from app.engine.record import Record
from app.views.search import FLOAT, Filter, derived, find_heads
from estimators.queries.flat import Row
from estimators.queries.vectorised import rows_of_each, tails_of_each

MAX_ESTIMATORS = 20_000
ENTRIES_PER_QUANTITY = 100
COLUMNS = ("name", "kind", "n", "quantity", "value", "sd", "lower", "upper", "last_value", "last_tail", "age_seconds")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_AGE = b"\0"
"""Stands for the age in rows that are remembered. JSON never holds this byte."""


async def _texts(engine: Engine, wanted: Filter, level: float, most: int) -> list[bytes]:
    """Each estimator's rows, as JSON without the brackets."""
    # All are found first, so that too many are refused before any is summarised.
    steps = [heads async for heads in find_heads(engine, wanted, most, "narrow them with match= or tag=")]
    texts = []
    for heads in steps:
        await asyncio.sleep(0)
        ageless = list((await derived(engine, heads, f"table {level}", partial(_ageless, level))).values())
        await asyncio.sleep(0)
        texts += await engine.threads.run(_copying_effort(ageless), partial(_aged, ageless))
    return list(filter(None, texts))


def _copying_effort(texts: list[bytes]) -> float:
    return sum(map(len, texts)) / 1000


def _aged(ageless: list[bytes]) -> list[bytes]:
    now = time()
    return [each[FLOAT.size :].replace(_AGE, b"%.3f" % max(now - FLOAT.unpack_from(each)[0], 0.0)) for each in ageless]


def _ageless(level: float, records: dict[str, Record]) -> dict[str, bytes]:
    states = [(record.model, record.state) for record in records.values()]
    parts = zip(records.items(), rows_of_each(states, level, ENTRIES_PER_QUANTITY), tails_of_each(states), strict=True)
    return {name: _text(name, record, rows, tail) for (name, record), rows, tail in parts}


def _text(name: str, record: Record, rows: list[Row], tail: float | None) -> bytes:
    """The time of the last change, and then the rows."""
    model, state = record.model, record.state
    # Grafana wants one type in a column, so labels and vectors are left to the summary.
    last_value = state.last_value if isinstance(state.last_value, float) else None
    start, ending = (name, model.kind.name, state.n), (last_value, tail, msgspec.Raw(_AGE))
    tags = {f"tag:{key}" if key in COLUMNS else key: text for key, text in record.metadata.tags.items()}
    cells = [dict(zip(COLUMNS, start + row + ending, strict=True), **tags) for row in rows]
    return FLOAT.pack(record.updated_at) + msgspec.json.encode(cells)[1:-1]


async def table_as_json(engine: Engine, wanted: Filter, level: float) -> bytes:
    texts = await _texts(engine, wanted, level, MAX_ESTIMATORS) or [b""]
    texts[0] = b"[" + texts[0]
    texts[-1] += b"]"
    # A long join lets go of the interpreter, as no other way of copying does.
    return await engine.threads.run(_copying_effort(texts), partial(b",".join, texts))


async def table(engine: Engine, wanted: Filter, level: float, most: int = MAX_ESTIMATORS) -> list[dict[str, Any]]:
    texts = await _texts(engine, wanted, level, most)
    return await engine.threads.run(
        5 * _copying_effort(texts),
        lambda: [row for text in texts for row in msgspec.json.decode(b"[%b]" % text)],
    )


def as_csv(rows: list[dict[str, Any]]) -> str:
    columns = [*COLUMNS, *sorted({key for row in rows for key in row}.difference(COLUMNS))]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_inert, columns))
    writer.writerows([_inert(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def _inert(cell: Any) -> Any:
    """Keeps a spreadsheet from running text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
