"""`bayesd table`, `pool` and `rank`."""

from typing import TYPE_CHECKING, Any

import click

from bayesd.cli.calling import with_client
from bayesd.cli.parameters import at_option, best_option, json_flag, level_option, tags_option
from bayesd.cli.text import (
    NO_ESTIMATORS,
    chance,
    compact,
    first_estimate,
    interval_cells,
    interval_heading,
    number,
    say_json,
    say_table,
)

if TYPE_CHECKING:
    from bayesd.client import Client

_pattern = click.argument("pattern", required=False)
_tags = tags_option("Only those with this tag. Repeat it for more.")


@click.command(short_help="List every estimate of many estimators, in any order.")
@_pattern
@_tags
@click.option("--of", metavar="QUANTITY", help="Only this estimate.")
@click.option("--sort", metavar="COLUMN", help="Such as value, lower, n or a tag. A - before it descends.")
@click.option("--limit", type=click.IntRange(1), metavar="COUNT", help="Only the first rows.")
@at_option
@level_option
@json_flag
@with_client
def table(client: "Client", pattern: str | None, as_json: bool, **question: Any) -> None:
    """List each estimate of the estimators that match PATTERN.

    \b
    bayesd table 'temp.*'
    bayesd table 'latency.*' --of 'quantiles[p=0.99]' --sort -value --limit 10
    """
    found = client.table(pattern, **question)
    if as_json:
        return say_json(found)
    rows: list[tuple[str, ...]] = [("name", "n", "estimate", "value", interval_heading(question["level"]))]
    rows += [
        (row["name"], f"{row['n']:,}", row["quantity"], *interval_cells(row["value"], row["lower"], row["upper"]))
        for row in found
    ]
    return say_table(rows, "<><><", otherwise=NO_ESTIMATORS)


@click.command(short_help="Summarise many estimators' rows together.")
@_pattern
@_tags
@click.option("--by", multiple=True, metavar="KEY", help="A pool for each value of this tag. Repeat it for more.")
@at_option
@level_option
@json_flag
@with_client
def pool(client: "Client", pattern: str | None, as_json: bool, **question: Any) -> None:
    """Pool the estimators that match PATTERN, and show the first estimate. Nothing is stored.

    \b
    bayesd pool 'errors.*'
    bayesd pool 'errors.*' --by site
    """
    pools = client.pool(pattern, **question)
    if as_json:
        return say_json(pools)
    by, interval = question["by"], interval_heading(question["level"])
    rows = [(*by, "estimators", "n", "estimate", "value", interval)]
    for group in pools["groups"]:
        counts = f"{group['estimators']:,}", f"{group['summary']['n']:,}"
        rows.append((*(compact(group["tags"].get(key)) for key in by), *counts, *first_estimate(group["summary"])))
    return say_table(rows, "<" * len(by) + ">><><", otherwise=NO_ESTIMATORS)


@click.command(short_help="Rank estimators, discounting luck.")
@_pattern
@_tags
@best_option
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True, metavar="COUNT", help="How many.")
@at_option
@level_option
@json_flag
@with_client
def rank(client: "Client", pattern: str | None, as_json: bool, **question: Any) -> None:
    """Rank the estimators that match PATTERN under a prior fitted to them all, so that a lucky few rows do not win.

    \b
    bayesd rank 'sales.*' --limit 10
    bayesd rank --tag site=a --best lowest
    """
    import json

    ranking = client.rank(pattern, **question)
    if as_json:
        return say_json(ranking)
    rows = [("name", "n", "raw", ranking["of"] or "", interval_heading(ranking["level"]), "P(above typical)")]
    for item in ranking["items"]:
        value, interval = interval_cells(item["value"], item["lower"], item["upper"])
        above = chance(item["probability_above_typical"])
        rows.append((item["name"], f"{item['n']:,}", number(item["raw"]), value, interval, above))
    fitted = [f"Typical: {number(ranking['typical'])}", f"Prior: {json.dumps(ranking['prior'])}"]
    notes = [f"Note: {note}" for note in ranking["notes"]]
    return say_table(rows, "<>>><>", *(fitted if ranking["prior"] else ()), *notes, otherwise=NO_ESTIMATORS)
