"""What `feed` and `consume` share: the reader's options, and the account of what became of the rows."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from bayesd.cli.calling import Failure

if TYPE_CHECKING:
    from bayesd.client.replies import Counts
    from bayesd.targets import Target

_OPTIONS = [
    ("--value", "COLUMNS", "The values; a.b reaches into JSON, and a,b makes a vector.  [default: value]"),
    ("--x", "COLUMNS", "The features."),
    ("--features", "NAMES", "Names for the columns of --x, or else of a vector, in place of their own."),
    ("--trials", "COLUMN", "For bernoulli."),
    ("--exposure", "COLUMN", "For poisson."),
    ("--unit", "COLUMN", "For per_unit: the user, or other unit."),
    ("--weight", "COLUMN", "Each row's weight."),
    ("--time", "COLUMNS", "The time, or a date and a clock."),
    ("--replaces", "COLUMNS", "The earlier value that a row corrects."),
    ("--event-id", "COLUMNS", "Rows with the same id count once."),
    ("--rows", "PATH", "Where the rows are inside a JSON wrapper."),
    ("--sheet", "NAME", "The sheet of a workbook, where several have the columns."),
    ("--melt", "COLUMNS", "Each of these columns, or with '*' all, gives a row; {column} in NAME is its name."),
    ("--timezone", "ZONE", "Of times that state none, such as Europe/Berlin.  [default: UTC]"),
    ("--time-unit", "UNIT", "Of numeric times: s, ms, us, ns, min, h, d or excel.  [default: s]"),
    ("--date-order", "ORDER", "dmy, mdy or ymd, for dates such as 01/02/2024."),
    ("--decimal", "MARK", "point or comma, for numbers such as 1,234."),
    ("--delimiter", "NAME", "comma, semicolon, tab, pipe or space."),
    ("--header-row", "LINE", "The line of a CSV, from 1, that names the columns; 0 if none does."),
    ("--totals", "ACTION", "keep or drop rows such as a last Total or Average."),
    ("--encoding", "NAME", "Such as cp1252 or utf-16.  [default: utf-8]"),
]


def reader_options(command: Callable[..., None]) -> Callable[..., None]:
    for flag, metavar, description in reversed(_OPTIONS):
        command = click.option(flag, metavar=metavar, help=description)(command)
    formats = click.Choice(["csv", "json", "ndjson", "parquet", "arrow", "xlsx"])
    return click.option("--format", "form", type=formats, help="[default: as it appears to be]")(command)


def target_of(name: str, options: dict[str, Any]) -> "Target":
    from pydantic import ValidationError

    from app.errors import BadInput
    from bayesd.targets import Target

    try:
        return Target(name, options)
    except ValidationError as invalid:
        fault = invalid.errors()[0]
        option = str(fault["loc"][0] if fault["loc"] else "melt").replace("_", "-")
        hint = "NAME" if option == "name" else f"--{option}"
        raise click.BadParameter(fault["msg"].removeprefix("Value error, "), param_hint=hint) from None
    except BadInput as bad:
        raise Failure(str(bad)) from None


def account(counts: "Counts") -> str:
    from bayesd.client.counts import count_rejected

    others = {
        "skipped as already counted": counts["duplicates"],
        "missing": counts["missing"],
        "out of range": counts["out_of_range"],
        "rejected": count_rejected(counts),
    }
    counted = f"{counts['accepted']:,} row{'s' * (counts['accepted'] != 1)} counted"
    return ", ".join([counted, *(f"{count:,} {fate}" for fate, count in others.items() if count)])
