"""Options that several commands take."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}

host_option = click.option(
    "--host", help="The address to listen on. Any but loopback needs BAYESD_TOKEN.  [default: 127.0.0.1]"
)
port_option = click.option("--port", type=int, help="[default: 8000]")
json_flag = click.option("--json", "as_json", is_flag=True, help="Print the service's JSON instead.")
at_option = click.option(
    "--at",
    type=click.Choice(["now", "newest"]),
    help="Where a window ends, or a half-life has faded to.  [default: now for a window, else the newest row]",
)
best_option = click.option("--best", type=click.Choice(["highest", "lowest"]), default="highest", show_default=True)
dedupe_option = click.option(
    "--dedupe", type=click.Choice(["time"]), help="Know a row by its estimator and time, so a repeat counts once."
)
level_option = click.option(
    "--level", type=float, metavar="P", help="The probability that an interval encloses.  [default: 0.95]"
)


def store_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options of the commands that open a store themselves."""
    for option in (
        click.option("--key-prefix", help="Starts every Redis key.  [default: bayesd]"),
        click.option("--throwaway", is_flag=True, default=None, help="Accept a Redis that may lose or evict data."),
        click.option(
            "--provider-durable", is_flag=True, default=None, help="Accept a managed Redis with no append-only file."
        ),
        click.option(
            "--store",
            metavar="URL",
            help="sqlite:///path, redis://, rediss://, redis+cluster:// or redis+sentinel://.  "
            "[default: an SQLite file in your data folder]",
        ),
        click.option(
            "--config",
            type=click.Path(path_type=Path),
            envvar="BAYESD_CONFIG",
            metavar="FILE",
            help="The settings file, in TOML. Options and variables win over it.",
        ),
    ):
        command = option(command)
    return command


def is_pattern(name: str) -> bool:
    return "*" in name or "?" in name


def read_duration(_: click.Context | None, __: click.Parameter | None, text: str | None) -> float | None:
    found = re.fullmatch(r"(\d+\.?\d*|\.\d+)([smhdw])", text or "")
    if text is not None and not found:
        raise click.BadParameter(f"write {text!r} with a unit, as in 90s, 15m, 12h, 7d or 4w")
    return float(found[1]) * _SECONDS[found[2]] if found else None


def read_seconds(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    """A duration, or plain seconds as the API takes them."""
    return read_duration(None, None, f"{text}s" if text and text[-1].isdigit() else text)


def read_cell(text: str) -> Any:
    """JSON, or else the text itself. Infinity and NaN are passed on for the service to judge."""
    import json

    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _split_pairs(texts: tuple[str, ...], separators: str) -> dict[str, str]:
    pairs = {}
    for text in texts:
        at = next((index for index, character in enumerate(text) if character in separators), 0)
        if not at:
            raise click.BadParameter(f"write {text!r} as KEY=VALUE")
        pairs[text[:at]] = text[at + 1 :]
    return pairs


def tags_option(help: str) -> Callable[[Any], Any]:
    return click.option(
        "--tag",
        "tags",
        multiple=True,
        metavar="KEY=TEXT",
        help=help,
        callback=lambda _, __, texts: _split_pairs(texts, "=:"),
    )


def read_settings(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, Any]:
    """Joins options into one object. Each is KEY=JSON, or a whole JSON object."""
    settings: dict[str, Any] = {}
    for text in texts:
        whole = read_cell(text)
        pairs = _split_pairs((text,), "=") if not isinstance(whole, dict) else {}
        settings |= {key: read_cell(cell) for key, cell in pairs.items()} or whole
    return settings


def read_features(_: click.Context, __: click.Parameter, text: str | None) -> Any:
    """1.5,20 or age=30,income=2 or JSON."""
    if text is None or text.startswith(("[", "{")):
        return text and read_cell(text)
    parts = tuple(part.strip() for part in text.split(","))
    if "=" in text:
        return _split_pairs(parts, "=")
    return list(parts) if len(parts) > 1 else text


features_option = click.option(
    "--x", metavar="FEATURES", callback=read_features, help="Such as 1.5,20 or age=30,income=2."
)
