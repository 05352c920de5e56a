"""The OpenAPI document is free of what has made generated Go and TypeScript clients fail to compile or to run."""

import jsonschema_rs
import pytest

from app.http.generators import objects_in
from tests.operations.examples import create_every_kind
from tests.servers import Bayesd
from tests.support import ok

# The helpers that openapi-generator writes into every Go client, as NullableTime and so on.
GO_HELPERS = {"Bool", "Float32", "Float64", "Int", "Int32", "Int64", "String", "Time"}


@pytest.fixture(scope="module")
def service():
    with Bayesd() as service:
        yield service


@pytest.fixture
def document(service):
    return ok(service.http.get("/openapi.json"))


def test_an_operation_is_generated_once(document):
    operations = [part for part in objects_in(document) if "operationId" in part]
    assert {len(operation["tags"]) for operation in operations} == {1}
    assert len({operation["operationId"] for operation in operations}) == len(operations)


def test_numbers_keep_their_64_bits(document):
    numbers = [part for part in objects_in(document) if part.get("type") in ("number", "integer")]
    assert {number.get("format") for number in numbers} == {"double", "int64"}


def test_unions_are_of_the_forms_that_compile(document):
    for part in objects_in(document):
        assert len([each for each in part.get("anyOf", ()) if each != {"type": "null"}]) <= 1, part
        alternatives = part.get("oneOf", [])
        assert not {each.get("type") for each in alternatives} >= {"integer", "number"}, "1 would be both"
        for each in alternatives:
            inner = each.get("items") or each.get("additionalProperties") or {}
            assert not inner.keys() & {"anyOf", "oneOf"}, "Go would name a field ArrayOf*float64"
            assert "$ref" not in inner or inner not in alternatives, "TypeScript would import it twice"


def test_the_names_of_types_do_not_clash(document):
    schemas = document["components"]["schemas"]
    types = [part for part in objects_in(document) if part.keys() & {"properties", "oneOf"} and "title" in part]
    inline = {part["title"] for part in types if part != schemas.get(part["title"])}
    names = inline | schemas.keys()
    assert not inline & schemas.keys()
    assert not names & (GO_HELPERS | {f"New{name}" for name in names})


def test_no_default_makes_an_optional_field_required(document):
    assert not [part for part in objects_in(document["components"]["schemas"]) if "default" in part]


def test_replies_have_no_field_that_a_strict_client_refuses(service, document):
    for part in objects_in(document["components"]["schemas"]):
        if "properties" in part:
            part.setdefault("additionalProperties", False)
    names = create_every_kind(service)
    create_every_kind(service, "other.")
    paths = {path: [path] for path in ("/v1/kinds", "/v1/estimators", "/v1/table", "/readyz")}
    paths |= {f"/v1/{action}": [f"/v1/{action}?match=*bernoulli"] for action in ("compare", "pool", "rank")}
    for action in ("predict", "history", "curve", "sample", "state", "forecast", "recent", "seasons"):
        paths[f"/v1/estimators/{{name}}/{action}"] = [f"/v1/estimators/{name}/{action}" for name in names]
    for path, urls in paths.items():
        schema = document["paths"][path]["get"]["responses"]["200"]["content"]["application/json"]["schema"]
        validator = jsonschema_rs.validator_for(schema | {"components": document["components"]})
        replies = [reply.json() for reply in map(service.http.get, urls) if reply.is_success]
        assert replies, path
        assert not [error.message for reply in replies for error in validator.iter_errors(reply)], path
