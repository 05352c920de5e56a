"""The command line. Commands import what they need when they run, so that `--help` answers at once."""

import sys
from importlib.machinery import PathFinder
from pathlib import Path

import click

from bayesd.cli.alerts import alerts
from bayesd.cli.consume import consume
from bayesd.cli.demo import demo
from bayesd.cli.dropped import dropped
from bayesd.cli.estimators import create, delete, list_
from bayesd.cli.feed import feed
from bayesd.cli.groups import pool, rank, table
from bayesd.cli.questions import compare, predict
from bayesd.cli.series import forecast
from bayesd.cli.serve import serve
from bayesd.cli.show import show
from bayesd.cli.transfer import dump, restore


def _prefer_own_packages() -> None:
    """Moves any folder with a user's own `app` or `estimators` to the end of the path, which workers inherit."""
    home = Path(__file__).resolve().parents[2]

    def hides_ours(folder: str) -> bool:
        is_ours = Path(folder).resolve() == home
        return not is_ours and any(PathFinder.find_spec(name, [folder]) for name in ("app", "estimators"))

    sys.path.sort(key=hides_ours)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="bayesd")
def main() -> None:
    """statsd with error bars.

    \b
    bayesd serve
    bayesd create oven gaussian
    bayesd feed oven readings.csv --value temp
    bayesd show oven

    Commands find the service by BAYESD_URL and BAYESD_TOKEN. They exit with 1 if refused, 2 for a slip in the
    arguments, 3 if the service is unavailable, and 4 if bad rows were skipped.
    """
    _prefer_own_packages()


for command in (
    serve,
    create,
    feed,
    consume,
    show,
    list_,
    predict,
    forecast,
    compare,
    table,
    pool,
    rank,
    alerts,
    dropped,
    delete,
    demo,
    dump,
    restore,
):
    main.add_command(command)
