"""Which columns feed which fields."""

import csv
import re
import unicodedata
from collections.abc import Iterable

from app.errors import BadInput

KIND_FIELDS = ("value", "x", "trials", "exposure", "weight", "replaces", "unit")
"""The fields whose cells the estimator's kind judges."""
FIELDS = (*KIND_FIELDS, "time", "event_id", "offset")
MELTED_NAME = "column"
"""The column that says which column a melted row came from."""
_MAY_HAVE_SEVERAL = ("value", "x", "replaces", "time", "event_id")


def fold(column: str) -> str:
    """What is left of a column's name without its case, spacing and Unicode form."""
    if column.isalpha() and column.isascii():
        return column.lower()
    return " ".join(unicodedata.normalize("NFKC", column).casefold().replace("_", " ").split())


def match(sought: str, present: Iterable[str]) -> list[str]:
    """The columns with exactly this name, or else those that have it when folded."""
    present = list(present)
    if sought in present:
        return [sought] * present.count(sought)
    folded = fold(sought)
    return [column for column in present if fold(column) == folded]


class NamePattern:
    """Literal text with `{column}` placeholders."""

    def __init__(self, text: str) -> None:
        parts = re.split(r"\{([^{}]+)\}", text)
        literals, self.columns = parts[::2], parts[1::2]
        if any("{" in literal or "}" in literal for literal in literals):
            raise ValueError("each { needs a column and a }, as in temp.{sensor}")
        self.fill = "{}".join(literals).format
        ends = [column.rpartition(".")[2] for column in self.columns]
        self.tag_keys = [
            end if end and not end.isdecimal() and ends.count(end) == 1 else column
            for end, column in zip(ends, self.columns, strict=True)
        ]


class Mapping:
    """The columns of each field. Once any field is mapped only mapped columns bind, besides `value` and `name`."""

    def __init__(self, mapped: dict[str, str], name: str | None, melt: str | None) -> None:
        self.mapped = mapped
        self.melt = [] if melt is None else split_columns(melt)
        self.columns = {"value": "value"} | mapped if mapped else {field: field for field in FIELDS}
        self.parts = {
            field: split_columns(text) if field in _MAY_HAVE_SEVERAL else [text] for field, text in self.columns.items()
        }
        self.pattern = None if name is None else NamePattern(name)
        self.name_columns = self.pattern.columns if self.pattern else ["name"]
        self.sought = {*self.columns.values(), *self.name_columns, *self.melt}.union(*self.parts.values())
        self.folded = {fold(column) for column in self.sought}
        self.field_of = {column: field for field, column in self.columns.items()}
        self._values = {*map(fold, self.melt or [self.columns["value"], *self.parts["value"][:1]])}

    def has_value_among(self, columns: Iterable[str]) -> bool:
        return not self._values.isdisjoint(map(fold, columns))


def only_match(sought: str, present: Iterable[str]) -> str | None:
    found = match(sought, present)
    if len(found) > 1:
        raise BadInput(f"{len(found)} columns are called {sought!r}: rename all but the one to read")
    return found[0] if found else None


def split_columns(text: str) -> list[str]:
    try:
        return [part.strip() for part in next(csv.reader([text], skipinitialspace=True))] or [text]
    except csv.Error:
        return [text]
