"""Reads one request or message, in whichever format its content type names."""

from functools import lru_cache
from typing import Literal, TypeAlias

from app.errors import BadInput, UnsupportedMedia
from app.ingest.batch import Body
from app.ingest.binding import bind
from app.ingest.encoding import decode
from app.ingest.json.shapes import shape_of, shape_of_lines, shape_of_several, table_of
from app.ingest.json.text import Malformed, parse_json
from app.ingest.options import ReadOptions
from app.ingest.shortcut import read_plain
from app.ingest.table import Table
from estimators.pacing import then_rest

Format: TypeAlias = Literal["csv", "ndjson", "json"]
CONTENT_TYPES: dict[Format, str] = {"csv": "text/csv", "ndjson": "application/x-ndjson", "json": "application/json"}

_SUBTYPES: dict[Format, tuple[str, ...]] = {
    "json": ("", "json", "plain", "www-form-urlencoded", "octet-stream"),
    "ndjson": ("ndjson", "jsonl", "jsonlines", "json-lines"),
    # Browsers on Windows label a .csv file as Excel's.
    "csv": ("csv", "tsv", "tab-separated-values", "comma-separated-values", "vnd.ms-excel"),
}


def read_body(
    body: bytes,
    *,
    content_type: str,
    options: ReadOptions,
    name: str | None,
    now: float,
    use_offsets: bool = False,
) -> Body:
    """The rows of a body, for the estimator `name`, or for those that the rows name if that is None.

    A fault of the whole body raises; a fault of one row goes to `Body.rejected`. With `use_offsets`, an unmapped
    `offset` field binds like any other.
    """
    form = format_of_type(content_type)
    if not body or body.isspace():
        raise BadInput('the body is empty: send rows, such as {"value": 1}')
    if name is not None and options.name is not None:
        raise BadInput("name= builds names for POST /v1/observations: leave it out where the URL names the estimator")
    table: Table
    if form == "csv":
        from app.ingest.csv.table import read_csv

        table = read_csv(then_rest(decode, body, options.encoding), options)
    else:
        if options.encoding is not None:
            body = decode(body, options.encoding).encode()
        if form == "ndjson":
            table = table_of(shape_of_lines(body, options))
        else:
            try:
                document = parse_json(body)
            except Malformed as error:
                table = table_of(shape_of_several(body, options, error))
            else:
                if (plain := read_plain(document, body, options, name, now)) is not None:
                    return plain
                table = table_of(shape_of(document, options))
    return bind(table, options, name, now, use_offsets)


@lru_cache(maxsize=64)
def format_of_type(content_type: str) -> Format:
    media_type = content_type.partition(";")[0].strip().lower()
    subtype = media_type.rpartition("/")[2].rpartition("+")[2].removeprefix("x-")
    for form, subtypes in _SUBTYPES.items():
        if subtype in subtypes:
            return form
    raise UnsupportedMedia(
        f"Content-Type {media_type[:60]!r} is not read: send application/json, application/x-ndjson or text/csv "
        "as the body itself"
    )
