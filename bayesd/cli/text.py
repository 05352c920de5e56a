"""Text that is safe for a terminal, and numbers that are easy to read."""

import math
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import click

# Controls, line separators, the overrides of writing direction, and halves of surrogate pairs.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
UNDEFINED = "-"
NO_ESTIMATORS = "No estimators found."


def inert(text: str) -> str:
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text)


def say(*lines: str, err: bool = False) -> None:
    encoding = (sys.stderr if err else sys.stdout).encoding or "utf-8"
    text = "\n".join(inert(line).rstrip() for line in lines)
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding), err=err)


def say_table(rows: Sequence[Sequence[str]], alignment: str, *after: str, otherwise: str) -> None:
    """Prints a heading with its rows or, if there is only the heading, `otherwise` on standard error."""
    say(*columns(rows, alignment), *after) if len(rows) > 1 else say(otherwise, err=True)


def prints_unicode() -> bool:
    return (sys.stdout.encoding or "").lower().startswith("utf")


def say_json(data: Any) -> None:
    import json

    text = json.dumps(data, indent=2, ensure_ascii=False)
    is_safe = prints_unicode() and not _ACTIVE.search(text.replace("\n", ""))
    click.echo(text if is_safe else json.dumps(data, indent=2))


def number(value: float | None, spread: float | None = None) -> str:
    """Four digits, or as many more as show two of `spread`."""
    if value is None:
        return UNDEFINED
    if value == round(value) and abs(value) < 1e15:
        return f"{round(value):,}"
    size = math.floor(math.log10(abs(value)))
    digits = min(max(4, size - math.floor(math.log10(spread)) + 2), 15) if spread and spread < math.inf else 4
    return f"{value:,.{max(digits - size - 1, 0)}f}" if -5 <= size < 15 else f"{value:.{digits - 1}e}"


def interval_cells(value: float | None, lower: float | None, upper: float | None) -> tuple[str, str]:
    if lower is None and upper is None:
        return compact(value), ""
    spread = None if lower is None or upper is None else abs(upper - lower) / 4
    return number(value, spread), f"{number(lower, spread)} to {number(upper, spread)}"


def percent(share: float) -> str:
    return f"{share * 100:.10g}%"


def interval_heading(level: float | None) -> str:
    """The heading of a column of intervals. A level of None is the service's default."""
    return f"{percent(level or 0.95)} interval"


def chance(probability: float | None) -> str:
    """A probability as a percentage that is never rounded to a certainty."""
    if probability is None:
        return UNDEFINED
    return "<0.1%" if probability < 0.001 else ">99.9%" if probability > 0.999 else f"{probability:.1%}"


def first_estimate(summary: Mapping[str, Any]) -> tuple[str, str, str]:
    """The name, value and interval of a summary's first estimate: of its likeliest label, or its first entry."""
    for quantity, estimate in summary["estimates"].items():
        cells = [estimate["value"], estimate["lower"], estimate["upper"]]
        while isinstance(first := cells[0], dict | list) and first:
            key: Any = max(first, key=lambda label: first[label] or 0) if isinstance(first, dict) else 0
            quantity, cells = f"{quantity}[{key}]", [cell and cell[key] for cell in cells]
        return quantity, *(interval_cells(*cells) if first not in ({}, []) else (UNDEFINED, ""))
    return "", "", ""


def compact(data: Any, room: int = 6) -> str:
    """Any JSON on one line, with long arrays and objects cut short."""
    if type(data) in (int, float):
        return f"{data:.0f}" if data % 1 == 0 and abs(data) < 1e15 else f"{data:.7g}"
    if not isinstance(data, dict | list):
        return UNDEFINED if data is None else str(data)
    keys = list(data)[:room] if isinstance(data, dict) else range(min(len(data), room))
    parts = [f"{f'{key} ' if isinstance(data, dict) else ''}{_nested(data[key], room)}" for key in keys]
    return ", ".join(parts + [f"and {len(data) - room:,} more"] * (len(data) > room))


def _nested(data: Any, room: int) -> str:
    return f"[{compact(data, room)}]" if isinstance(data, dict | list) else compact(data, room)


def columns(rows: Iterable[Sequence[str]], alignment: str) -> list[str]:
    """`alignment` has < or > for each column. Nothing is cut to fit, since a cut name or number misleads."""
    from rich.cells import cell_len

    cells = [list(map(inert, row)) for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def pad(cell: str, width: int, side: str) -> str:
        return cell + " " * (width - cell_len(cell)) if side == "<" else " " * (width - cell_len(cell)) + cell

    return ["  ".join(map(pad, row, widths, alignment)) for row in cells]
