"""`bayesd alerts`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from bayesd.cli.calling import Exit, Failure, with_client
from bayesd.cli.parameters import json_flag, read_seconds, read_settings, tags_option
from bayesd.cli.text import compact, say, say_json, say_table

if TYPE_CHECKING:
    from bayesd.client import Client, replies

_RULE_COLUMNS = ("match", "tag", "when", "for", "notify")
_tags = tags_option("Only estimators with this tag. Repeat it for more.")


def _say_rows(heading: tuple[str, ...], rows: Sequence[tuple[str, ...]], otherwise: str) -> None:
    say_table([heading, *rows], "<" * len(heading), otherwise=otherwise)


def _say_alerts(items: "list[replies.Alert]", firing: int, otherwise: str) -> None:
    rows = [
        (each["status"] + ", silenced" * each["silenced"], each["rule"], f"{each['since'][:19]}Z", each["reason"])
        for each in items
    ]
    _say_rows(("status", "rule", "since", "reason"), rows, otherwise)
    if firing > len(items):
        say(f"{firing - len(items):,} more are firing.")


class _ListsByDefault(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_command = bool(args) and args[0] in (*self.commands, *ctx.help_option_names)
        return super().parse_args(ctx, args if is_command else ["list", *args])


@click.group(cls=_ListsByDefault, short_help="List alerts, and manage rules, silences and contacts.")
def alerts() -> None:
    """Without a command, list the alerts.

    \b
    bayesd alerts
    bayesd alerts add failing 'errors.*' above=0.05 --notify oncall
    bayesd alerts test oncall
    bayesd alerts silence 2h --match 'freezer.*'
    """


@alerts.command("list")
@click.argument("match", metavar="[PATTERN]", required=False)
@click.option("--rule", metavar="NAME", help="Only this rule's.")
@_tags
@click.option("--limit", type=click.IntRange(1), metavar="COUNT", help="Only the first.")
@json_flag
@with_client
def list_alerts(client: "Client", as_json: bool, **wanted: Any) -> None:
    """List those firing, then the latest resolved."""
    found = client.alerts(**wanted)
    if as_json:
        say_json(found)
        return
    _say_alerts(found["items"], found["firing"], "No alerts.")
    for each in found["contacts"]:
        if each["error"]:
            say(f"The contact {each['name']} is failing: {each['error']}. Messages waiting: {each['waiting']:,}.")
        if each["dropped"]:
            say(f"Messages to {each['name']} that were dropped: {each['dropped']:,}. The service's log says which.")


@alerts.command()
@json_flag
@with_client
def rules(client: "Client", as_json: bool) -> None:
    """List the rules."""
    found = client.rules()
    rows = [(each["name"], *(compact(dict(each).get(key)) for key in _RULE_COLUMNS)) for each in found]
    say_json(found) if as_json else _say_rows(("name", *_RULE_COLUMNS), rows, "No rules.")


@alerts.command(short_help="Create or replace a rule.")
@click.argument("name")
@click.argument("pattern")
@click.argument("when", metavar="KEY=VALUE...", nargs=-1, required=True, callback=read_settings)
@_tags
@click.option("--for", "for_seconds", default="0", metavar="TIME", callback=read_seconds, help="How long it must hold.")
@click.option("--notify", multiple=True, metavar="CONTACT", help="Of the settings file. Repeat it for more.")
@click.option("--dry-run", is_flag=True, help="Only show what would fire now.")
@with_client
def add(client: "Client", name: str, pattern: str, when: dict[str, Any], dry_run: bool, **options: Any) -> None:
    """Create or replace the rule NAME, for the estimators that match PATTERN.

    \b
    bayesd alerts add odd 'temp.*' incident=true --notify oncall
    bayesd alerts add filling 'disk.*' above=95 within=86400 --dry-run
    """
    if dry_run:
        trial = client.try_rule(pattern, when, **options)
        _say_alerts(trial["items"], trial["firing"], f"None of {trial['estimators']:,} estimators would fire now.")
        for note in trial["notes"]:
            say(f"Note: {note}")
    else:
        client.create_rule(name, pattern, when, **options)
        say(f"The rule {name} is in force.")


@alerts.command()
@click.argument("name")
@with_client
def remove(client: "Client", name: str) -> None:
    """Delete a rule, which resolves its alerts."""
    client.delete_rule(name)
    say(f"Deleted the rule {name}.")


@alerts.command(short_help="Tell nobody of new alerts for a time.")
@click.argument("seconds", metavar="TIME", callback=read_seconds)
@click.option("--rule", metavar="NAME", help="Only this rule's.")
@click.option("--match", metavar="PATTERN", help="Only these estimators'.")
@with_client
def silence(client: "Client", **silence: Any) -> None:
    """Tell nobody of new alerts for TIME, such as 90, 30m, 2h or 1d."""
    made = client.silence(**silence)
    say(f"Silenced until {made['until'][:19]}Z. To end it sooner: bayesd alerts unsilence {made['id']}")


@alerts.command()
@json_flag
@with_client
def silences(client: "Client", as_json: bool) -> None:
    """List the silences."""
    found = client.silences()
    rows = [(each["id"], compact(each["rule"]), compact(each["match"]), f"{each['until'][:19]}Z") for each in found]
    say_json(found) if as_json else _say_rows(("id", "rule", "match", "until"), rows, "No silences.")


@alerts.command()
@click.argument("id")
@with_client
def unsilence(client: "Client", id: str) -> None:
    """End a silence."""
    client.end_silence(id)
    say(f"Ended the silence {id}.")


@alerts.command()
@click.argument("contact")
@with_client
def test(client: "Client", contact: str) -> None:
    """Send a test message to a contact."""
    if error := client.test_contact(contact)["error"]:
        raise Failure(f"{contact} did not take the message: {error}", Exit.REFUSED)
    say(f"{contact} took the test message.")
