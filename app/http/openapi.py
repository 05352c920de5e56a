"""The OpenAPI document, with the hot routes and with bodies that FastAPI does not read itself."""

import re
from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query
from fastapi.openapi.utils import get_openapi
from pydantic import TypeAdapter

from app.http.dialects import AGENTS_PATHS
from app.http.generators import suit_generators
from app.http.queries import ObserveQuery, SummaryQuery
from app.http.replies import PROBLEM_TYPE
from app.http.routes.parameters import Name
from app.http.schemas import Columns, Row
from app.ingest import CONTENT_TYPES
from bayesd.client.replies import Counts, Problem, Summary

_PROBLEMS = {
    "400": "Not valid HTTP.",
    "401": "A token is needed.",
    "403": "The token, Host or Origin may not do this.",
    "404": "There is nothing of that name.",
    "409": "The name is taken by another model, or the settings file defines it.",
    "412": "`If-Match` or `If-None-Match` does not hold, and nothing was changed.",
    "413": "Over a limit.",
    "415": "A content type or encoding that is not read.",
    "422": "Bad input, or a question that the kind cannot answer.",
    "503": "Overload or a store outage. Try again after `Retry-After` seconds.",
}
_AGENTS_REFUSALS = {
    "4XX": {"description": "A refusal, in the form of the sender's own protocol."},
    "503": {"description": _PROBLEMS["503"]},
}
_REFERENCE = "#/components/schemas/{model}"


def json_body(shape: Any, *examples: Any, required: bool = True, also: dict[str, str] | None = None) -> dict[str, Any]:
    """Describes a request body, for a route's `openapi_extra`. Rows have `also`: an example of each type of text."""
    schema = TypeAdapter(shape).json_schema(ref_template=_REFERENCE)
    named = {f"example {number}": {"value": example} for number, example in enumerate(examples, 1)}
    others: dict[str, Any] = {
        media_type: {"schema": {"type": "string"}, "example": text} for media_type, text in (also or {}).items()
    }
    files = [CONTENT_TYPES[form] for form in ("parquet", "arrow", "xlsx") if also]
    others |= {media_type: {"schema": {"type": "string", "format": "binary"}} for media_type in files}
    content = {"application/json": {"schema": schema, "examples": named}, **others}
    return {"requestBody": {"required": required, "content": content}}


def _hot_routes() -> APIRouter:
    """Descriptions of the routes that `hot` serves without FastAPI."""
    router = APIRouter()
    rows = Row | list[Row] | Columns
    key = Header(description="A retry with the same key and body counts once.")

    @router.get(
        "/v1/estimators/{name}",
        response_model=Summary,
        responses={304: {"description": "Unchanged."}},
        tags=["estimators"],
    )
    def read_estimator(
        name: Name, query: Annotated[SummaryQuery, Query()], if_none_match: Annotated[str | None, Header()] = None
    ) -> None:
        """The summary, with an `ETag`. It reflects every write that any worker has acknowledged."""

    one = {"text/csv": "value\n1\n0\n", "application/x-ndjson": '{"value": 1}\n{"value": 0}\n'}

    @router.post(
        "/v1/estimators/{name}/observations",
        response_model=Counts,
        tags=["observations"],
        openapi_extra=json_body(rows, {"value": 1}, {"values": [1, 1, 0]}, [{"value": 3, "trials": 10}], also=one),
    )
    def observe(
        name: Name, query: Annotated[ObserveQuery, Query()], idempotency_key: Annotated[str | None, key] = None
    ) -> None:
        """Counts one row, rows or columns, and answers once that is committed. The body may be gzipped."""

    many = {"text/csv": "name,value\nsignup,1\n", "application/x-ndjson": '{"name": "signup", "value": 1}\n'}

    @router.post(
        "/v1/observations",
        response_model=Counts,
        tags=["observations"],
        openapi_extra=json_body(rows, [{"name": "signup", "value": 1}], also=many),
    )
    def observe_many(
        query: Annotated[ObserveQuery, Query()], idempotency_key: Annotated[str | None, key] = None
    ) -> None:
        """Counts rows into the estimators that they name. Each estimator commits on its own."""

    return router


def describe_api(version: str, routers: Sequence[APIRouter]) -> dict[str, Any]:
    routes = [route for router in (_hot_routes(), *routers) for route in router.routes]
    document = get_openapi(title="bayesd", version=version, summary="statsd with error bars", routes=routes)
    # Beside this document, wherever a proxy has put it.
    document["servers"] = [{"url": "./"}]
    schemas = document["components"]["schemas"]
    for name in ("HTTPValidationError", "ValidationError"):
        del schemas[name]
    problem = TypeAdapter(Problem).json_schema(ref_template=_REFERENCE)
    schemas.update(problem.pop("$defs"), Problem=problem)
    content = {PROBLEM_TYPE: {"schema": {"$ref": _REFERENCE.format(model="Problem")}}}
    document["components"]["responses"] = {
        status: {"description": meaning, "content": content} for status, meaning in _PROBLEMS.items()
    }
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"token": []}, {}]
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            if path in AGENTS_PATHS:
                operation["responses"].pop("422", None)
                operation["responses"] |= _AGENTS_REFUSALS
                continue
            body = operation.get("requestBody", {}).get("content", {}).get("application/json")
            if body:
                schemas.update(body["schema"].get("$defs", {}))
                body["schema"] = {key: part for key, part in body["schema"].items() if key != "$defs"}
            for status in _statuses(path, method, has_body=bool(body)):
                operation["responses"][status] = {"$ref": f"#/components/responses/{status}"}
    suit_generators(document)
    return document


def _statuses(path: str, method: str, *, has_body: bool) -> list[str]:
    if path in ("/healthz", "/readyz"):
        return ["403", "503"]
    return [
        status
        for status in _PROBLEMS
        if (status != "409" or method in ("put", "delete"))
        and (status != "412" or method != "get")
        and (status != "415" or has_body)
    ]


def allowed_methods(document: dict[str, Any], path: str) -> list[str]:
    for template, operations in document["paths"].items():
        if re.fullmatch(template.replace("{name}", "[^/]+"), path):
            return [method.upper() for method in operations]
    return []
