"""Writes docs/kinds.md from the registry, which `/v1/kinds` is made from too."""

import json
import re
import textwrap
from pathlib import Path

from estimators.catalogue import describe_kind
from estimators.kinds import FAMILIES, KINDS

PAGE = Path(__file__).resolve().parent.parent / "docs" / "kinds.md"
COMMONEST = ("time_series", "bernoulli", "quantiles", "poisson", "mean", "per_unit")
TABLE_HEAD = "| I want to estimate | Kind |\n|---|---|"
INTRODUCTION = """\
<!-- Written by scripts/write_kinds.py. Edit the kinds' modules instead. -->
# Kinds

Most people need one of these six.
"""
ABOUT_ALL = """
A kind's name and any required parameters are enough: default priors are free of units, and vectors take their length
from the first observation. Kinds differ in what they can do: take `weights`, `fade` under a half-life, `merge`,
`retract` a row, and `predict` and score the next observation. "Bishop" is his book
*Pattern Recognition and Machine Learning*.

The others answer narrower questions.
"""


def settings(place, schema):
    for name, field in schema.get("properties", {}).items():
        default = "" if field.get("default") is None else f"`{json.dumps(field['default'])}`"
        choices = ", ".join(f"`{choice}`" for choice in field.get("enum", ()))
        meaning = " ".join([*field.get("description", "").split(), *([f"One of {choices}."] if choices else [])])
        yield f"| `{place}.{name}` | {'required' if name in schema.get('required', ()) else default} | {meaning} |"


def quoted(body):
    text = json.dumps(body)
    # Lines break only between items, never inside a label.
    pieces = textwrap.wrap(re.sub(r"(?<!,) ", "\0", text), 112, break_long_words=False, break_on_hyphens=False)
    return "'" + "\n  ".join(pieces).replace("\0", " ") + "'"


def section(kind):
    name, example = kind["kind"], kind["example"]
    rows = [*settings("params", kind["params_schema"]), *settings("prior", kind["prior_schema"])]
    facts = {
        "Takes": kind["observation_schema"]["properties"],
        "Estimates": kind["estimates"],
        "Can": kind["capabilities"],
    }
    url = f"localhost:8000/v1/estimators/{name}"
    return [
        f"\n### {name}\n\n{kind['description']}\n",
        " ".join(f"{what} {', '.join(f'`{each}`' for each in listed)}." for what, listed in facts.items() if listed),
        *(["\n| Setting | Default | Meaning |\n|---|---|---|", *rows] if rows else []),
        f"\n```sh\ncurl -X PUT {url} --json {quoted(example['spec'])}",
        f"curl {url}/observations --json \\\n  {quoted(example['observations'])}\n```",
    ]


def table(kinds):
    uses = ((kind["use"], kind["kind"]) for kind in kinds)
    return [TABLE_HEAD, *(f"| {use[0].upper()}{use[1:]} | [`{name}`](#{name}) |" for use, name in uses)]


def render():
    commonest = [describe_kind(KINDS[name]) for name in COMMONEST]
    rarer = {title: [kind for kind in kinds if kind.name not in COMMONEST] for title, kinds in FAMILIES.items()}
    families = {title: list(map(describe_kind, kinds)) for title, kinds in rarer.items()}
    others = [kind for kinds in families.values() for kind in kinds]
    lines = [INTRODUCTION, *table(commonest), ABOUT_ALL, *table(others)]
    for title, kinds in ({"The commonest kinds": commonest} | families).items():
        lines += [f"\n## {title}"] * bool(kinds) + [line for kind in kinds for line in section(kind)]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
