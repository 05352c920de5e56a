"""`bayesd forecast`, and what `bayesd show` prints of a time series."""

from typing import TYPE_CHECKING

import click

from bayesd.cli import plots
from bayesd.cli.calling import with_client
from bayesd.cli.parameters import json_flag, level_option, read_seconds
from bayesd.cli.text import chance, columns, interval_cells, interval_heading, say, say_json

if TYPE_CHECKING:
    from bayesd.client import Client
    from bayesd.client.replies import Crossing, Incident, SeriesPoint

_ROWS_SHOWN = 12


@click.command(short_help="Forecast a time series, or say when it will pass a bound.")
@click.argument("name")
@click.option("--horizon", metavar="SPAN", callback=read_seconds, help="How far ahead, such as 7d.  [default: a day]")
@click.option("--step", metavar="SPAN", callback=read_seconds, help="Print a row this often, such as 1h.")
@click.option("--above", type=float, help="Say when a reading will first be above this.")
@click.option("--below", type=float, help="Say when a reading will first be below this.")
@level_option
@json_flag
@with_client
def forecast(
    client: "Client",
    name: str,
    horizon: float | None,
    step: float | None,
    above: float | None,
    below: float | None,
    level: float | None,
    as_json: bool,
) -> None:
    """Forecast the time series NAME, from its newest reading on. Times are in UTC.

    \b
    bayesd forecast orders --horizon 2d --step 6h
    bayesd forecast disk.a --above 90 --horizon 4w
    """
    bound = None if above is None and below is None else f"above {above:g}" if below is None else f"below {below:g}"
    crossing = client.crossing(name, above=above, below=below, horizon=horizon) if bound else None
    points = client.forecast(name, horizon, step, level=level)
    if as_json:
        return say_json(crossing or points)
    if not points:
        return say(f"{name} has no forecast yet.", *(f"Note: {note}" for note in client.get(name)["notes"]))
    shown = points if step else points[:: -max(len(points) // _ROWS_SHOWN, 1)][::-1]
    table = [("time", "value", interval_heading(level))]
    table += [(_moment(each["time"]), *interval_cells(each["value"], each["lower"], each["upper"])) for each in shown]
    passing = ["", *_passing(crossing, f"{bound} by {_moment(points[-1]['time'])}")] if crossing else []
    return say(*_plot("forecast", points), "", *columns(table, "<><"), *passing)


def _passing(crossing: "Crossing", question: str) -> list[str]:
    lines = [f"The chance of a reading {question} is {chance(crossing['probability'])}."]
    time, earliest, latest = (_moment(crossing[key]) for key in ("time", "earliest", "latest"))
    if earliest:
        span = f"between {earliest} and {latest}" if latest else f"no sooner than {earliest}"
        lines.append(f"The first is due at {time}, and very likely {span}." if time else f"It would come {span}.")
    return lines + [f"Note: {note}" for note in crossing["notes"]]


def _moment(time: str | None) -> str:
    return (time or "")[:19].replace("T", " ").removesuffix(":00")


def _plot(title: str, points: "list[SeriesPoint]") -> list[str]:
    if len(points) < 2:
        return []
    bands = [(each["value"], each["lower"], each["upper"]) for each in points]
    return [title, *plots.band(bands), plots.axis(_moment(points[0]["time"]), _moment(points[-1]["time"]))]


def series_sections(client: "Client", name: str, incidents: "list[Incident]") -> list[list[str]]:
    """The recent readings and the forecast, each in its interval, and the incidents."""
    table = [
        (_moment(each["start"]), _moment(each["end"]) or "open", each["type"], each["reason"]) for each in incidents
    ]
    return [
        _plot("recent readings, in the interval expected of each", client.recent(name)),
        _plot("forecast", client.forecast(name)),
        columns([("incident", "until", "", ""), *table], "<<<<") if table else ["No incidents."],
    ]
