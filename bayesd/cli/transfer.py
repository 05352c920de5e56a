"""`bayesd dump` and `bayesd restore`, which open a store themselves and need no running service."""

import gzip
import os
import shutil
import sys
import zlib
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import BufferedIOBase
from itertools import count
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryFile
from typing import IO, TYPE_CHECKING, Any

import click

from bayesd.cli.parameters import store_options

if TYPE_CHECKING:
    from app.service import Service
    from app.settings import StoreSettings
    from app.transfer.dumps import IfExists

Binary = IO[bytes] | BufferedIOBase


def _run(settings: "type[StoreSettings]", flags: dict[str, Any], work: "Callable[[Service], Awaitable[str]]") -> None:
    import asyncio

    from app.errors import CannotStart, ServiceError
    from app.service import opened
    from estimators import EstimatorError

    async def run() -> str:
        async with opened(settings.load(**flags)) as service:
            return await work(service)

    try:
        click.echo(asyncio.run(run()), err=True)
    except (CannotStart, ServiceError, EstimatorError, OSError, EOFError, zlib.error) as error:
        raise click.ClickException(str(error)) from None


@contextmanager
def _progress(label: str, total: int | None) -> Iterator[Callable[[int], None]]:
    endless = count() if total is None else None
    bar: Any = click.progressbar(
        endless, length=total, label=label, file=sys.stderr, show_pos=True, hidden=not sys.stderr.isatty()
    )
    with bar:
        yield bar.update


@contextmanager
def _written_whole(path: str, force: bool) -> Iterator[Binary]:
    """A file to write, which appears only once it is complete."""
    if path == "-":
        yield sys.stdout.buffer
        return
    target = Path(path)
    if target.exists() and not (force and target.is_file()):
        raise click.ClickException(f"{path} exists; choose another name or, for a regular file, pass --force")
    with NamedTemporaryFile(dir=target.parent, prefix=f".{target.name}.", delete=False) as file:
        try:
            with ExitStack() as stack:
                yield stack.enter_context(gzip.GzipFile("", "wb", 3, file)) if target.suffix == ".gz" else file
            file.flush()
            os.fsync(file.fileno())
            file.close()  # Windows neither renames nor removes an open file.
            Path(file.name).replace(target)
        finally:
            with suppress(OSError):
                file.close()
            Path(file.name).unlink(missing_ok=True)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True))
@store_options
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
def dump(file: str, force: bool, **flags: Any) -> None:
    """Write a whole store to FILE: templates, rules, estimators, history, ids and source offsets.

    FILE is gzipped if it ends in .gz, and - is standard output. The service may keep running, but to move a store,
    stop its writers first.

    \b
    bayesd dump backup.jsonl.gz
    bayesd dump - | bayesd restore - --store redis://db
    """

    from app.transfer import dumps

    async def work(service: "Service") -> str:
        total = await service.store.count()
        with _written_whole(file, force) as output, _progress("Dumping", total) as advance:
            async for lines in dumps.dump(service, advance):
                output.write(lines)
        return f"Dumped {total:,} estimators from {service.store.description}."

    _run(dumps.DumpSettings, flags, work)


@click.command()
@click.argument("file", type=click.File("rb"))
@store_options
@click.option(
    "--if-exists",
    type=click.Choice(["fail", "skip", "overwrite"]),
    default="fail",
    show_default=True,
    help="What to do about names that are taken. `fail` writes nothing; `skip` also resumes an interrupted restore.",
)
def restore(file: IO[bytes], if_exists: "IfExists", **flags: Any) -> None:
    """Load what `bayesd dump` wrote into a store. FILE may be gzipped, and - is standard input.

    \b
    bayesd restore backup.jsonl.gz --store redis://db
    """

    from app.ingest.compression import GZIP_MAGIC
    from app.settings import StoreSettings
    from app.transfer import dumps

    async def work(service: "Service") -> str:
        with ExitStack() as stack:
            # It is read twice: to check all of it, and then to write.
            source = file
            if not file.seekable():
                shutil.copyfileobj(file, source := stack.enter_context(TemporaryFile()))
            source.seek(0)
            is_gzipped = source.read(2) == GZIP_MAGIC

            def lines() -> Binary:
                source.seek(0)
                return stack.enter_context(gzip.GzipFile(fileobj=source, mode="rb")) if is_gzipped else source

            with _progress("Checking", None) as advance:
                total = await dumps.check_dump(service, lines(), if_exists, advance)
            with _progress("Restoring", total) as advance:
                skipped = await dumps.restore(service, lines(), if_exists, advance)
        left = f", and skipped {skipped:,} whose names are taken" if skipped else ""
        return f"Restored {total - skipped:,} estimators to {service.store.description}{left}."

    _run(StoreSettings, flags, work)
