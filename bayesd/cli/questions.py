"""`bayesd predict` and `compare`."""

from typing import TYPE_CHECKING, Any

import click

from bayesd.cli import plots
from bayesd.cli.calling import with_client
from bayesd.cli.parameters import (
    at_option,
    best_option,
    features_option,
    is_pattern,
    json_flag,
    level_option,
    read_cell,
)
from bayesd.cli.text import (
    UNDEFINED,
    chance,
    columns,
    compact,
    interval_cells,
    interval_heading,
    number,
    percent,
    say,
    say_json,
)

if TYPE_CHECKING:
    from bayesd.client import Client

_LAID_OUT = ("mean", "lower", "upper", "level", "quantiles", "probabilities", "notes", "log_density")


def _read_quantiles(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> list[float] | None:
    try:
        return [float(each) for text in texts for each in text.split(",")] or None
    except ValueError:
        raise click.BadParameter("give probabilities, such as 0.5,0.99") from None


@click.command(short_help="Predict an estimator's next observation.")
@click.argument("name")
@click.option("--value", help="Also say how likely this is: a number, a label, or JSON such as [1.5,null].")
@features_option
@click.option("--trials", type=float, help="For bernoulli.")
@click.option("--exposure", type=float, help="For poisson.")
@click.option("--time", help="For time_series: ISO 8601 or Unix seconds.  [default: the next reading's]")
@click.option("--quantiles", multiple=True, metavar="P,...", callback=_read_quantiles, help="Such as 0.5,0.99.")
@level_option
@at_option
@json_flag
@with_client
def predict(client: "Client", name: str, value: str | None, as_json: bool, **question: Any) -> None:
    """Predict the next observation of NAME. With --value, `tail` is the chance of one at least as extreme.

    \b
    bayesd predict signup --trials 1000
    bayesd predict oven --value 231.5 --quantiles 0.5,0.99
    bayesd predict price --x area=80,rooms=3
    """
    prediction = client.predict(name, read_cell(value) if value and value[0] in "[{" else value, **question)
    if as_json:
        return say_json(prediction)
    rows = []
    fields = [prediction["mean"], prediction["lower"], prediction["upper"]]
    size = next((len(field) for field in fields if isinstance(field, list)), None)
    for index in range(size or 1) if any(field is not None for field in fields) else ():
        mean, interval = interval_cells(*(field[index] if isinstance(field, list) else field for field in fields))
        entry = "" if size is None else f"[{index}]"
        rows += [(f"mean{entry}", mean), (f"{percent(prediction['level'])} interval{entry}", interval or UNDEFINED)]
    for share, quantile in zip(question["quantiles"] or (), prediction.get("quantiles") or (), strict=False):
        rows.append((f"{percent(share)} quantile", compact(quantile)))
    rows += [
        (field, compact(data)) for field, data in prediction.items() if field not in _LAID_OUT and data is not None
    ]
    shares = [(label, share or 0.0) for label, share in (prediction.get("probabilities") or {}).items()]
    bars = [*plots.bars(shares), ""] if shares else []
    return say(*bars, *columns(rows, "<<"), *(f"Note: {note}" for note in prediction["notes"]))


@click.command(short_help="Say which of several estimators is best.")
@click.argument("names", nargs=-1, required=True, metavar="NAME...")
@click.option("--of", metavar="QUANTITY", help="The estimate to compare.  [default: the first]")
@best_option
@click.option("--baseline", metavar="NAME", help="What lift is measured against.  [default: the first]")
@click.option("--margin", type=float, help="How far an arm must beat the baseline, for P(better).  [default: 0]")
@click.option("--split", metavar="SHARES", help="The arms' planned shares, such as 1,1, to check their sizes against.")
@features_option
@level_option
@at_option
@json_flag
@with_client
def compare(client: "Client", names: tuple[str, ...], as_json: bool, **question: Any) -> None:
    """Compare the estimators named, or those that match one pattern.

    The decision below the table stays valid however often you look. Expected loss is what choosing that one costs on
    average, against the truly best.

    \b
    bayesd compare signup.a signup.b --split 1,1
    bayesd compare 'latency.*' --best lowest
    """
    by_pattern = len(names) == 1 and is_pattern(names[0])
    listed = [name for text in names for name in text.split(",")]
    comparison = client.compare(match=names[0], **question) if by_pattern else client.compare(listed, **question)
    if as_json:
        return say_json(comparison)
    interval = interval_heading(comparison["level"])
    rows = [("name", "n", comparison["of"], interval, "P(best)", "expected loss")]
    gains = [(f"against {comparison['baseline']}", "difference", interval, "lift", interval, "P(better)")]
    for arm in comparison["arms"]:
        estimate, difference = arm["estimate"], arm["difference"]
        cells = interval_cells(estimate["value"], estimate["lower"], estimate["upper"])
        rows.append(
            (arm["name"], f"{arm['n']:,}", *cells, chance(arm["probability_best"]), number(arm["expected_loss"]))
        )
        if arm["name"] != comparison["baseline"]:
            cells = interval_cells(difference["value"], difference["lower"], difference["upper"])
            lift, *bounds = (UNDEFINED if gain is None else f"{gain:+,.1%}" for gain in arm["lift"].values())
            gains.append((arm["name"], *cells, lift, " to ".join(bounds), chance(arm["probability_better"])))
    lines = [*columns(rows, "<>><>>"), "", *columns(gains, "<><><>"), "", comparison["decision"]["reason"]]
    if split := comparison.get("split"):
        lines.append(f"The split {'fits' if split['ok'] else 'does not fit'} the plan (p = {split['p_value']:.2g}).")
    return say(*lines, *(f"Note: {note}" for note in comparison["notes"]))
