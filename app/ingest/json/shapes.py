"""Where the rows are in a JSON document: one object, an array, columns, a wrapper, or a pandas orient."""

from contextlib import suppress
from typing import Any

from msgspec import Struct

from app.errors import BadInput
from app.ingest.json.tables import ColumnTable, RecordTable
from app.ingest.json.text import Malformed, opens_array, parse_documents, parse_json, parse_lines
from app.ingest.mapping import Mapping, match
from app.ingest.messages import show
from app.ingest.options import ReadOptions
from app.ingest.table import Table
from estimators.inputs.rows import BadCell


class Columns(Struct):
    arrays: dict[str, Any]
    value_key: str

    def __len__(self) -> int:
        return len(self.arrays[self.value_key])

    def __getitem__(self, rows: slice) -> "Columns":
        """An array of another length is left whole, so that it is refused wherever it is used."""
        count = len(self)
        arrays = {
            k: item[rows] if type(item) is list and len(item) == count else item for k, item in self.arrays.items()
        }
        return Columns(arrays, self.value_key)


Shape = list[Any] | Columns


def table_of(shape: Shape) -> Table:
    return RecordTable(shape) if isinstance(shape, list) else ColumnTable(shape.arrays, shape.value_key)


def shape_of_text(body: bytes, options: ReadOptions) -> Shape:
    try:
        return shape_of(parse_json(body), options)
    except Malformed as error:
        return shape_of_several(body, options, error)


def shape_of_several(body: bytes, options: ReadOptions, error: Malformed) -> list[Any]:
    """Reads what failed as one document as several, which is how Kafka's sinks and jq join records."""
    documents = parse_documents(body)
    if documents and all(isinstance(document, dict | BadCell) for document in documents):
        return _records_of_lines(documents, options)
    if body.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] not in (b"{", b"["):
        raise BadInput(f"{error}. If this is CSV, set Content-Type: text/csv (with curl, use --data-binary)")
    raise error


def shape_of_lines(body: bytes, options: ReadOptions) -> list[Any]:
    if opens_array(body):  # Some programs write one array, whatever the file is called.
        with suppress(Malformed):
            return list(parse_json(body))
    return _records_of_lines(parse_lines(body), options)


def shape_of(document: Any, options: ReadOptions) -> Shape:
    if options.rows is not None:
        document = _unwrap(document, options.rows)
    if type(document) is list:
        return document
    if type(document) is not dict:
        raise BadInput(f'the body is {show(document)}: send an object such as {{"value": 1}}, or an array of them')
    return _shape_of_object(document, options.mapping)


def _records_of_lines(documents: list[Any], options: ReadOptions) -> list[Any]:
    if options.rows is None:
        return documents
    records: list[Any] = []
    for document in documents:
        try:
            inner = document if type(document) is BadCell else _unwrap(document, options.rows)
        except BadInput as error:
            inner = BadCell(str(error))
        records += inner if type(inner) is list else [inner]
    return records


def _unwrap(document: Any, path: str) -> Any:
    inner = document
    for key in [path] if type(document) is dict and path in document else path.split("."):
        if type(inner) is list and key.isdecimal() and len(key) < 9 and int(key) < len(inner):
            inner = inner[int(key)]
        elif type(inner) is dict and key in inner:
            inner = inner[key]
        else:
            found = f"the keys {show(', '.join(inner))}" if type(inner) is dict else show(inner)
            raise BadInput(f"rows={path[:80]} finds no {key[:80]!r} in {found}: give the path to the array of rows")
    return inner


def _shape_of_object(document: dict[str, Any], mapping: Mapping) -> Shape:
    if "values" in document and "value" not in mapping.mapped:
        if "value" in document:
            raise BadInput("the body has both 'value' and 'values': send one row, or columns")
        if type(document["values"]) is not list:
            raise BadInput(f"'values' is {show(document['values'])}: send an array, or one row as 'value'")
        return Columns(document, "values")
    items = document.values()
    if mapping.melt and document and all(type(item) is list for item in items):
        return Columns(document, next(iter(document)))
    if keys := match(mapping.columns["value"], document) or match(mapping.parts["value"][0], document):
        # Without a mapping, an array in `value` is a vector, unless a field that cannot be one is an array too.
        could_be_row = "value" not in mapping.mapped and document.keys() <= {"value", "x", "replaces"}
        if not could_be_row and all(type(item) is list for item in items):
            return Columns(document, keys[0])
        index = document[keys[0]]
        is_frame = len(document) > 1 and _is_indexed(index)
        if is_frame and all(type(item) is dict and item.keys() == index.keys() for item in items):
            return [{key: cells[label] for key, cells in document.items()} for label in index]  # orient="columns"
    elif type(data := document.get("data")) is list:
        if document.keys() == {"schema", "data"}:
            return data  # orient="table"
        if type(names := document.get("columns")) is list and document.keys() <= {"columns", "index", "data"}:
            return _records_of_split([str(name) for name in names], data)
    elif _is_indexed(document) and all(type(item) is dict for item in items):
        is_path_into_row = mapping.parts["value"][0].partition(".")[0] in document
        return [document] if is_path_into_row else list(items)  # orient="index"
    return [document]


def _is_indexed(item: Any) -> bool:
    """Whether an object is keyed as pandas keys rows: by numbers or dates."""
    return type(item) is dict and bool(item) and all(key[:1].isdigit() for key in item)


def _records_of_split(names: list[str], data: list[Any]) -> list[Any]:
    if len(set(names)) < len(names):
        raise BadInput("'columns' has the same name twice: rename one")
    ragged = BadCell(f"the row is not an array of {len(names)} cells, one for each of 'columns'")
    return [dict(zip(names, r, strict=True)) if type(r) is list and len(r) == len(names) else ragged for r in data]
