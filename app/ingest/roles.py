"""What a column looks like it holds, by its name and its first cells."""

import re
from contextlib import suppress
from typing import Any, Literal, TypeAlias

from app.ingest.dates import parse_datetime
from app.ingest.table import Cells, head
from estimators.inputs.rows import BOOLEANS, GAPS

Role: TypeAlias = Literal["time", "clock", "id", "number", "text", "empty"]

_CELLS_CONSULTED = 50
_is_number = re.compile(r"[-+−]?[$€£¥]? ?[-+−]?[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?[^\d:-]{0,15}[23]?").fullmatch
_is_clock = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[AP]M)?", re.IGNORECASE).fullmatch
_names_time = re.compile(
    r"(^|[\W_])(time|date|datum|zeit|ts|epoch|unix)(stamp|time)?($|[\W_])|_at$", re.IGNORECASE
).search
_names_id = re.compile(
    r"(?i:^(record|index|row|seq|no|nr|#|unnamed: 0|userid)$|(^|[\W_])(id|uuid|guid)$)|[a-z]I[dD]$"
).search


def role_of(name: str, cells: Cells) -> Role:
    items = head(cells, _CELLS_CONSULTED)
    texts = [text for item in items if (text := str(item).strip()).lower() not in GAPS]
    if not texts:
        return "empty"

    def mostly(test: Any) -> bool:
        return 2 * sum(map(bool, map(test, texts))) >= len(texts)

    if mostly(_is_clock):
        return "clock"
    if mostly(_is_date) or (_names_time(name) and mostly(re.compile(r"1\d{9}(\d{3})*(\.\d+)?|(19|20)\d{6}").fullmatch)):
        return "time"
    if _names_id(name):
        return "id"
    return "number" if mostly(lambda text: _is_number(text) or text.lower() in BOOLEANS or text[0] == "[") else "text"


def time_columns(roles: dict[str, Role]) -> list[str]:
    """The column that is likeliest the time, with the column of clock times that follows it, if one does."""
    names = list(roles)
    for name, following in zip(names, [*names[1:], ""], strict=False):
        if roles[name] == "time":
            return [name, following] if roles.get(following) == "clock" else [name]
    return []


def _is_date(text: str) -> bool:
    if len(text) >= 6 and re.search(r"\d[-/., ].*\d[-/., :]|[A-Za-z].*\d{4}|\d{4}-\d\d", text):
        with suppress(ValueError):
            return parse_datetime(text, None) is not None
    return False
