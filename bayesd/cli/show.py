"""`bayesd show`."""

from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING, Any

import click

from bayesd.cli import plots
from bayesd.cli.calling import with_client
from bayesd.cli.parameters import at_option, json_flag, level_option
from bayesd.cli.series import series_sections
from bayesd.cli.text import columns, compact, interval_cells, interval_heading, number, percent, say, say_json

if TYPE_CHECKING:
    from bayesd.client import Client
    from bayesd.client.calls.base import At
    from bayesd.client.replies import Summary, TableRow

_ENTRIES_SHOWN = 12
_FACTS = ("prior", "params", "posterior", "half_life", "window", "valid", "cumulative", "tags", "expire_after")
_FACTS_OF_KINDS = ("below", "above")


@click.command(short_help="Show an estimator's estimates, with a small plot.")
@click.argument("name")
@click.option("--of", metavar="QUANTITY", help="What to plot, such as variance, coefficients[1] or predictive.")
@level_option
@at_option
@json_flag
@with_client
def show(client: "Client", name: str, of: str | None, level: float | None, at: "At", as_json: bool) -> None:
    """Show the estimator NAME: its estimates, the next observation, and a plot. Of a time series, its incidents too.

    \b
    bayesd show signup
    bayesd show oven --of variance --level 0.99
    bayesd show oven --json
    """
    summary = client.get(name, level=level, at=at)
    if as_json:
        return say_json(summary)
    rows = client.table(name, level=level, at=at)
    faded = f", total weight {number(summary['total_weight'])}" * (summary["total_weight"] != summary["n"])
    if of:
        pictures = [_density(client, name, of, at)]
    elif "incidents" in summary:
        pictures = series_sections(client, name, summary["incidents"])
    else:
        pictures = list(_plots(client, name, rows, at))
    sections = [
        [f"{name}: {summary['kind']}, n = {summary['n']:,}{faded}, updated {summary['updated_at'][:19]}Z"],
        _estimates(summary, rows),
        *pictures,
        _facts(summary),
        [f"Note: {note}" for note in summary["notes"]],
    ]
    return say(*[line for section in sections if section for line in ("", *section)][1:])


def _estimates(summary: "Summary", rows: "list[TableRow]") -> list[str]:
    table = [("", "value", "sd", interval_heading(summary["level"]), "")]
    for quantity, group in groupby(rows, lambda row: row["quantity"].partition("[")[0]):
        entries, meanings = list(group), _meanings(summary, quantity)
        for row in entries[:_ENTRIES_SHOWN]:
            value, interval = interval_cells(row["value"], row["lower"], row["upper"])
            sd = "" if row["sd"] is None else number(row["sd"])
            table.append((row["quantity"], value, sd, interval, meanings.get(row["quantity"], "")))
        if len(entries) > _ENTRIES_SHOWN:
            table.append((f"{quantity}[...]", "", "", "", "more with --json"))
    return columns(table, "<>><<") if rows else []


def _meanings(summary: Any, quantity: str) -> dict[str, str]:
    """What numbered entries stand for."""
    params = summary["params"]
    labels: list[str] = []
    if quantity == "coefficients":
        labels = summary.get("coefficient_names") or []
    elif quantity == "quantiles":
        labels = [percent(each) for each in params.get("probabilities", ())]
    elif quantity == "probabilities" and "edges" in params:
        labels = [
            f"{compact(low)} to {compact(high)}"
            for low, high in zip(params["edges"], params["edges"][1:], strict=False)
        ]
    return {f"{quantity}[{index}]": label for index, label in enumerate(labels)} | {
        "predictive": "the next observation"
    }


def _plots(client: "Client", name: str, rows: "list[TableRow]", at: "At") -> Iterator[list[str]]:
    """The first estimate's distribution and the prediction's, or else the path that the estimate took."""
    from bayesd.client import Refused

    def first_drawn(*quantities: str) -> list[str]:
        for quantity in dict.fromkeys(quantities):
            try:
                if lines := _density(client, name, quantity, at):
                    return lines
            except Refused:  # Not every quantity has a distribution.
                continue
        return []

    if not rows:
        return
    first = rows[0]["quantity"]
    estimate = [] if first.startswith("predictive") else first_drawn(first.partition("[")[0], first)
    is_predicted = any(row["quantity"].startswith("predictive") for row in rows)
    prediction = first_drawn("predictive", "predictive[0]") if is_predicted else []
    yield from (estimate, prediction) if estimate or prediction else [_path(client, name, first)]


def _density(client: "Client", name: str, quantity: str, at: "At") -> list[str]:
    curve = client.curve(name, of=quantity, points=4 * plots.WIDTH, at=at)
    points = [(point["x"], point["density"]) for point in curve if point["density"] is not None]
    if not points:
        return []
    xs, ys = zip(*points, strict=True)
    if isinstance(xs[0], str) or (len(xs) <= plots.MAX_BARS and all(type(x) is int for x in xs)):
        return [quantity, *plots.bars([(str(x), y) for x, y in points])]
    step = (xs[-1] - xs[0]) / 10
    return [quantity, *plots.area(xs, ys), plots.axis(number(xs[0], step), number(xs[-1], step))]


def _path(client: "Client", name: str, quantity: str) -> list[str]:
    history = client.history(name)
    points = [
        (each["n"], each["value"]) for each in history if each["quantity"] == quantity and each["value"] is not None
    ]
    if len(points) < 2:
        return []
    counts, values = zip(*sorted(points), strict=True)
    low, high = min(values), max(values)
    title = f"{quantity} so far, between {number(low, high - low)} and {number(high, high - low)}"
    area = plots.area(counts, values, low - (high - low) / 16)
    return [title, *area, plots.axis(f"n = {counts[0]:,}", f"n = {counts[-1]:,}")]


def _facts(summary: Any) -> list[str]:
    facts = {fact: summary[fact] for fact in ("last", *_FACTS, *_FACTS_OF_KINDS) if fact in summary}
    given = {
        fact: {key: cell for key, cell in data.items() if cell is not None} if isinstance(data, dict) else data
        for fact, data in facts.items()
    }
    return columns([(fact, compact(data, 8)) for fact, data in given.items() if data or type(data) is float], "<<")
