"""`bayesd create`, `list` and `delete`."""

import re
import sys
from itertools import islice
from typing import TYPE_CHECKING, Any

import click

from bayesd.cli.calling import Failure, with_client
from bayesd.cli.parameters import (
    at_option,
    is_pattern,
    json_flag,
    level_option,
    read_duration,
    read_settings,
    tags_option,
)
from bayesd.cli.text import (
    NO_ESTIMATORS,
    columns,
    first_estimate,
    inert,
    interval_heading,
    say,
    say_json,
    say_table,
)

if TYPE_CHECKING:
    from bayesd.client import Client
    from bayesd.client.replies import Summary

_if_match_option = click.option("--if-match", metavar="ETAG", help="Only if it still has this ETag, quotes included.")


def _read_half_life(_: click.Context, __: click.Parameter, text: str | None) -> dict[str, float | None] | None:
    if text is None:
        return None
    if found := re.fullmatch(r"(\d+\.?\d*) ?rows", text):
        return {"observations": float(found[1])}
    try:
        return {"seconds": read_duration(None, None, text)}
    except click.BadParameter as bad:
        raise click.BadParameter(f"{bad.message}; or as in 500rows") from None


def _read_window(_: click.Context, __: click.Parameter, text: str | None) -> dict[str, float | None] | None:
    return None if text is None else {"seconds": read_duration(None, None, text)}


@click.command(short_help="Create an estimator, or a template for many.")
@click.argument("name")
@click.argument("kind")
@click.option("--match", metavar="PATTERN", help="Make a template: names that match are created by their first row.")
@click.option(
    "--prior", multiple=True, metavar="KEY=JSON", callback=read_settings, help="Repeat it, or give an object."
)
@click.option("--param", multiple=True, metavar="KEY=JSON", callback=read_settings, help="Likewise.")
@click.option("--half-life", metavar="AGE", callback=_read_half_life, help="Fade old data: 12h, 7d or 500rows.")
@click.option("--window", metavar="AGE", callback=_read_window, help="Weigh only the rows of the last, say, 5m.")
@click.option("--cumulative", is_flag=True, default=None, help="Rows are running totals: count their rises.")
@click.option("--min", "least", type=float, help="Leave out values below this.")
@click.option("--max", "most", type=float, help="Leave out values above this.")
@click.option("--clip", is_flag=True, help="Count values beyond --min or --max as that bound instead.")
@tags_option("For filtering. Repeat it for more.")
@click.option("--history", type=int, help="Points kept for plots.  [default: 256]")
@click.option("--expire-after", metavar="AGE", callback=read_duration, help="Delete it after a silence such as 30d.")
@_if_match_option
@json_flag
@with_client
def create(
    client: "Client",
    name: str,
    kind: str,
    match: str | None,
    param: Any,
    least: Any,
    most: Any,
    clip: bool,
    as_json: bool,
    **rest: Any,
) -> None:
    """Create the estimator NAME. `bayesd list --kinds` says what each KIND is for.

    If NAME already holds the same kind, prior and params, its data stays and the settings given are applied.

    \b
    bayesd create signup bernoulli --prior alpha=2 --prior beta=20
    bayesd create oven gaussian --half-life 12h --min -50 --tag site=a
    bayesd create errors bernoulli --window 5m --cumulative
    bayesd create temperatures gaussian --match 'temp.*'
    """
    valid = {bound: limit for bound, limit in (("min", least), ("max", most)) if limit is not None}
    if clip and not valid:
        raise click.UsageError("--clip needs --min or --max")
    valid |= {"clip": True} if clip else {}
    given: Any = {
        key: each for key, each in (rest | {"params": param, "valid": valid}).items() if each not in (None, {})
    }
    if match is not None:
        template = client.create_template(name, match, kind, **given)
        return (
            say_json(template) if as_json else say(f"{name} makes a {kind} estimator for each new name like {match}.")
        )
    if is_pattern(name):
        raise Failure(f"a name holds no * or ?; for a template, write `bayesd create NAME {kind} --match {name!r}`")
    summary = client.create(name, kind, **given)
    return say_json(summary) if as_json else say(f"{name} is a {kind} estimator with n = {summary['n']:,}.")


@click.command("list", short_help="List estimators, templates or kinds.")
@click.argument("pattern", required=False)
@tags_option("Only those with this tag. Repeat it for more.")
@click.option("--silent-for", metavar="AGE", callback=read_duration, help="Only those with no row for, say, 15m.")
@click.option("--tail-below", type=float, metavar="P", help="Only those whose newest row is this unlikely.")
@click.option("--incident", is_flag=True, default=None, help="Only time series with an open incident.")
@click.option("--text", help="Only names that hold this text, in any case.")
@click.option("--sort", metavar="COLUMN", help="name, n, value, last_value, last_tail or age_seconds; -n descends.")
@click.option("--limit", type=click.IntRange(1), metavar="COUNT", help="At most so many.")
@click.option("--templates", is_flag=True, help="List the templates instead.")
@click.option("--kinds", is_flag=True, help="List the kinds instead.")
@level_option
@at_option
@json_flag
@with_client
def list_(
    client: "Client", pattern: str | None, limit: int | None, templates: bool, kinds: bool, as_json: bool, **search: Any
) -> None:
    """List the estimators, or those that match PATTERN, each with its first estimate.

    \b
    bayesd list
    bayesd list 'temp.*' --tag site=a --silent-for 15m
    bayesd list --kinds
    """
    if kinds:
        described = client.kinds()
        rows = [(each["kind"], each["use"]) for each in described]
        return say_json(described) if as_json else say(*columns(rows, "<<"))
    if templates:
        found = client.templates()
        lines = columns([("name", "match", "kind"), *((t["name"], t["match"], t["kind"]) for t in found)], "<<<")
        return say_json(found) if as_json else say(*lines)
    summaries = islice(client.estimators(pattern, page_size=min(limit or 1000, 1000), **search), limit)
    if as_json:
        return say_json(list(summaries))
    heading = ("name", "kind", "n", "estimate", "value", interval_heading(search["level"]))
    return say_table([heading, *map(_row, summaries)], "<<><><", otherwise=NO_ESTIMATORS)


def _row(summary: "Summary") -> tuple[str, ...]:
    return summary["name"], summary["kind"], f"{summary['n']:,}", *first_estimate(summary)


@click.command(short_help="Delete estimators or templates.")
@click.argument("names", nargs=-1, required=True, metavar="NAME...")
@click.option("--template", is_flag=True, help="The names are templates. Their estimators stay.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask before deleting by pattern.")
@_if_match_option
@with_client
def delete(client: "Client", names: tuple[str, ...], template: bool, yes: bool, if_match: str | None) -> None:
    """Delete estimators with their history. A NAME with * or ? is a pattern, and needs confirming.

    \b
    bayesd delete signup
    bayesd delete 'temp.*' --yes
    bayesd delete --template temperatures
    """
    if if_match is not None and (len(names) > 1 or is_pattern(names[0])):
        raise click.UsageError("--if-match is for one name")
    for name in names:
        if template:
            client.delete_template(name, if_match=if_match)
        elif is_pattern(name):
            count = sum(1 for _ in client.estimators(name))
            if not count:
                raise Failure(f"no estimator matches {name!r}")
            matching = f"{count:,} estimator{'s' * (count > 1)} matching {name}"
            if not (yes or sys.stdin.isatty()):
                raise Failure(f"add --yes to delete {matching}")
            if not yes:
                click.confirm(inert(f"Delete {matching}?"), abort=True, err=True)
            client.delete_matching(name)
            name = matching
        else:
            client.delete(name, if_match=if_match)
        say(f"Deleted {name}.")
