"""`bayesd feed`."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from bayesd.cli.calling import Exit, Failure, failure_of, in_flags, with_client
from bayesd.cli.parameters import dedupe_option
from bayesd.cli.reading import account, reader_options, target_of
from bayesd.cli.text import inert, say, say_json

if TYPE_CHECKING:
    from app.ingest import Format
    from bayesd.client import Client
    from bayesd.feeding.feed import Feed

_REJECTED_SAID = 10
_MAX_SOURCE_LENGTH = 250


@click.command(short_help="Count the rows of files or standard input.")
@click.argument("name")
@click.argument("files", nargs=-1, metavar="[FILE]...", type=click.Path(exists=True, dir_okay=False, allow_dash=True))
@reader_options
@dedupe_option
@click.option("--dry-run", is_flag=True, help="Only say what would be counted.")
@click.option("--skip-bad", is_flag=True, help="List bad rows and go on, instead of stopping at the first.")
@click.option("--source", metavar="NAME", help="Names the input: as many rows as were counted under it are skipped.")
@click.option("--wait", default=60.0, metavar="SECONDS", show_default=True, help="For a service that goes down.")
@click.option("--json", "as_json", is_flag=True, help="Print each file's counts as JSON.")
@with_client
def feed(
    client: "Client",
    name: str,
    files: tuple[str, ...],
    form: "Format | None",
    dry_run: bool,
    skip_bad: bool,
    source: str | None,
    wait: float,
    as_json: bool,
    **options: Any,
) -> None:
    """Count the rows of CSV, JSON, JSON Lines, Parquet, Arrow or .xlsx files, or of standard input.

    NAME is an estimator, or a pattern such as 'temp.{sensor}' that builds a name from each row's columns.

    A file can be fed again at any time: after an interruption, after it has grown or rolled on, or after a bad row
    is mended. Rows that were counted are skipped. Standard input needs --source for that.

    A bad row stops the feed, and the rows before it are counted.

    \b
    bayesd feed oven readings.csv --value temp --time timestamp
    bayesd feed 'temp.{sensor}' readings.csv --value temp
    bayesd feed 'temp.{column}' rooms.xlsx --melt '*' --time date
    cat readings.csv | bayesd feed oven --value temp --source readings-2024
    """
    if source is not None and (len(files) > 1 or not 0 < len(source) <= _MAX_SOURCE_LENGTH):
        raise click.BadParameter(f"it names one input, in up to {_MAX_SOURCE_LENGTH} characters", param_hint="--source")
    if not files and sys.stdin.isatty():
        raise click.UsageError("give a FILE, pipe rows in, or give - to type them")
    from bayesd.client.counts import count_rejected
    from bayesd.feeding.feed import Feed

    target = target_of(name, options)
    target.check(client)
    client.connection.retry_seconds = wait
    rejected = 0
    for file in files or ["-"]:
        label = "standard input" if file == "-" else file
        feeding = Feed(client, target, skip_bad=skip_bad, dry_run=dry_run)
        failure = _run(feeding, None if file == "-" else Path(file), label, form, source)
        if as_json:
            say_json({"file": file, **feeding.counts})
        elif feeding.rows_done or not failure:
            _report(feeding, label)
        if failure:
            raise failure
        rejected += count_rejected(feeding.counts)
    if rejected:
        raise click.exceptions.Exit(Exit.ROWS_REJECTED)


def _run(feeding: "Feed", path: Path | None, label: str, form: "Format | None", source: str | None) -> Failure | None:
    import sqlite3

    from app.errors import ServiceError
    from bayesd.client import BayesdError
    from bayesd.feeding.formats import LOOKAHEAD_BYTES

    try:
        opened = open(path or sys.stdin.fileno(), "rb", LOOKAHEAD_BYTES, closefd=bool(path))  # noqa: SIM115
        with opened as file, _progress(label, file) as advance:
            assert isinstance(file, BufferedReader)
            feeding.run(file, path, form, source, advance)
    except (BayesdError, ServiceError, OSError, sqlite3.Error) as error:
        remedy = "Mend it, or add --skip-bad. " if getattr(error, "rejected", None) else ""
        return failure_of(error, f"{label}: ", f". {remedy}{_how_to_go_on(feeding)}".rstrip())
    except KeyboardInterrupt:
        return Failure(f"interrupted. {_how_to_go_on(feeding)}".rstrip(), Exit.INTERRUPTED)
    return None


def _how_to_go_on(feeding: "Feed") -> str:
    if feeding.is_dry_run or not feeding.rows_done:
        return ""
    done = f"Rows 1 to {feeding.rows_done:,} are in"
    if feeding.place.can_resume:
        return f"{done}; feed it again to go on from there."
    return f"{done}, and would count twice if fed again; only with --source can a pipe be resumed."


def _report(feeding: "Feed", label: str) -> None:
    from bayesd.client.counts import count_rejected

    counts = feeding.counts
    label += " (dry run)" * feeding.is_dry_run
    say(f"{label}: {account(counts)}." + (f" Not used: {', '.join(counts['ignored'])}." if counts["ignored"] else ""))
    for note in counts.get("notes", ()):
        say(in_flags(f"Note: {note}."), err=True)
    for bad in counts["rejected"][:_REJECTED_SAID]:
        say(in_flags(f"Rejected row {bad['row'] + 1:,}, {bad['field']}: {bad['reason']}"), err=True)
    if (more := count_rejected(counts) - _REJECTED_SAID) > 0:
        say(f"Rejected {more:,} more; --json lists the first 1,000.", err=True)


@contextmanager
def _progress(label: str, file: BinaryIO) -> Iterator[Callable[[int], None]]:
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich import progress
    from rich.console import Console

    parts = [progress.TextColumn("{task.description}", markup=False), progress.BarColumn()]
    parts += [progress.TaskProgressColumn(), progress.TextColumn("{task.fields[rows]:,} rows")]
    with progress.Progress(*parts, progress.TimeRemainingColumn(), console=Console(stderr=True), transient=True) as bar:
        size = os.fstat(file.fileno()).st_size or None
        task = bar.add_task(inert(label), total=size, rows=0)
        yield lambda rows: bar.update(task, completed=size and os.lseek(file.fileno(), 0, os.SEEK_CUR), rows=rows)
