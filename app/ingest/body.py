"""Reads one request or message, in whichever format it has."""

import io
from contextlib import suppress

from app.errors import BadInput
from app.ingest.batch import Batch, Body
from app.ingest.binding import bind
from app.ingest.encoding import decode
from app.ingest.float_streams import known_floats, remember_floats
from app.ingest.formats import Format, format_of_magic, format_of_type
from app.ingest.json.floats import listed_floats
from app.ingest.json.shapes import shape_of, shape_of_lines, shape_of_several, table_of
from app.ingest.json.text import Malformed, parse_json
from app.ingest.json.uniform import uniform_table
from app.ingest.limits import DEFAULT_MAX_BYTES
from app.ingest.options import ReadOptions
from app.ingest.preview import preview_of
from app.ingest.shortcut import read_plain
from app.ingest.table import Table
from app.pacing import then_rest
from estimators.inputs.rows import Rows

_BARE_FLOATS = {"json": listed_floats, "arrow": known_floats}


def read_body(
    body: bytes,
    *,
    content_type: str,
    options: ReadOptions,
    name: str | None,
    now: float,
    use_offsets: bool = False,
    preview: bool = False,
    with_rows: bool = True,
    max_bytes: int = DEFAULT_MAX_BYTES,
) -> Body:
    """The rows of a body, for the estimator `name`, or for those that the rows name if that is None.

    A fault of the whole body raises; a fault of one row goes to `Body.rejected`. With `use_offsets`, an unmapped
    `offset` field binds like any other. With `preview`, the result also says what the body holds, and has no rows
    without `with_rows`, or while no column is chosen for the value. `max_bytes` bounds what a file may inflate to.
    """
    form = format_of_magic(body) or format_of_type(content_type)
    if not body or body.isspace():
        raise BadInput('the body is empty: send rows, such as {"value": 1}')
    if name is not None and options.name is not None:
        raise BadInput("name= builds names for POST /v1/observations: leave it out where the URL names the estimator")
    if form in _BARE_FLOATS and name is not None and not (options.given or preview):
        if (floats := _BARE_FLOATS[form](body)) is not None:
            return Body(Batch(Rows(floats)), name, len(floats))
        if form == "arrow":
            table = _read_table(body, form, options, max_bytes)
            if list(table.present()) == ["value"]:
                remember_floats(body, table.find("value"))
            return bind(table, options, name, now, use_offsets)
    if options.encoding is not None and form in ("json", "ndjson"):
        body = decode(body, options.encoding).encode()
    if form in ("json", "ndjson") and options.rows is None and not preview and (uniform := uniform_table(body)):
        # A column that is not there is each row's fault, as the general reader reports it.
        with suppress(BadInput):
            return bind(uniform, options, name, now, use_offsets)
    if form != "json":
        table = _read_table(body, form, options, max_bytes)
    else:
        try:
            document = parse_json(body)
        except Malformed as error:
            table = table_of(shape_of_several(body, options, error))
        else:
            if not preview and (plain := read_plain(document, options, name, now)) is not None:
                return plain
            table = table_of(shape_of(document, options))
    if not preview:
        return bind(table, options, name, now, use_offsets)
    has_value = options.value or options.melt or table.find("value") is not None
    if has_value and with_rows:
        result = bind(table, options, name, now, use_offsets)
    else:
        notes = [*table.notes, *["no column is chosen for the value: name one with value=COLUMN"] * with_rows]
        result = Body(Batch(Rows([])), [] if name is None else name, 0, notes=notes)
    result.preview = preview_of(table, result.batch.rows.time, now)
    return result


def _read_table(body: bytes, form: Format, options: ReadOptions, max_bytes: int) -> Table:
    """Reads any format but JSON. Arrow and openpyxl are imported when needed, since commands must start quickly."""
    if form == "ndjson":
        return table_of(shape_of_lines(body, options))
    if form in ("arrow", "parquet"):
        from app.ingest.binary import arrow

        return (arrow.read_arrow if form == "arrow" else arrow.read_parquet)(body, options, max_bytes)
    from app.ingest.csv.reader import read_csv

    if form == "csv":
        return read_csv(then_rest(decode, body, options.encoding), options)
    from app.ingest.binary.xlsx import read_sheet

    return read_csv("".join(read_sheet(io.BytesIO(body), options, max_bytes)), options.but(delimiter="comma"))
