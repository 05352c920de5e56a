"""Changes to the OpenAPI document that keep its meaning, and without which generated clients fail."""

import json
from collections.abc import Iterator
from typing import Any

# Generated code names types after titles. These would clash with a reply's type, or with a helper in Go.
_TITLES = {
    "Rule": "RuleDefinition",
    "Template": "TemplateDefinition",
    "NewSilence": "SilenceDefinition",
    "Time": "Timestamp",
}


def suit_generators(document: dict[str, Any]) -> None:
    schemas = document["components"]["schemas"]
    for part in list(objects_in(document)):
        if "operationId" in part:
            # An operation is written once for each tag, and the copies clash. A route's own tag comes last.
            part["tags"] = part["tags"][-1:]
        if part.get("type") in ("number", "integer"):
            # Otherwise Go takes 32 bits, which round a Unix time to minutes.
            part["format"] = "double" if part["type"] == "number" else "int64"
        if sum(each != {"type": "null"} for each in part.get("anyOf", ())) > 1:
            # TypeScript would merge an `anyOf` into one object, which needs the fields of all.
            part["oneOf"] = part.pop("anyOf")
            _name_items_apart(part["oneOf"], schemas)
        title = part.get("title")
        if isinstance(title, str) and ("oneOf" in part or "properties" in part) and part is not schemas.get(title):
            part["title"] = _TITLES.get(title, title)
    for part in objects_in(schemas):
        # TypeScript would require a named schema's field if it has a default.
        if (default := part.pop("default", None)) is not None:
            part["description"] = f"{part.get('description', '')} By default {json.dumps(default)}.".lstrip()


def _name_items_apart(alternatives: list[dict[str, Any]], schemas: dict[str, Any]) -> None:
    """Gives an array's items their own name, since TypeScript would import one thing or an array of it twice."""
    for array in alternatives:
        if array.get("items") in alternatives and (reference := array["items"].get("$ref")):
            name = reference.rpartition("/")[2]
            schemas[f"{name}Item"] = {**schemas[name], "title": f"{name}Item"}
            array["items"] = {"$ref": f"{reference}Item"}


def objects_in(part: Any) -> Iterator[dict[str, Any]]:
    """Every object of a JSON document, at any depth."""
    if isinstance(part, dict):
        yield part
    for each in part.values() if isinstance(part, dict) else part if isinstance(part, list) else ():
        yield from objects_in(each)
