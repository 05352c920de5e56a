"""Templates, from which first observations create estimators."""

from functools import partial

from fastapi import APIRouter, Request, Response

from app.http.openapi import json_body
from app.http.replies import json_response
from app.http.routes.estimators import MAX_DEFINITION_ITEMS, read_definition
from app.http.routes.parameters import Condition, Name, read_json, service_of
from app.writes.definition import Template
from app.writes.documents import Entries, version_of
from bayesd.client import replies

router = APIRouter(prefix="/v1/templates", tags=["templates"])


def definition_response(name: str, described: Entries, status: int = 200) -> Response:
    """A template or a rule, with its `ETag`."""
    response = json_response({"name": name, **described}, status)
    response.headers["etag"] = f'"{version_of(described)}"'
    return response


@router.get("", response_model=list[replies.Template])
async def list_templates(request: Request) -> Response:
    """The templates, in order of name."""
    described = await service_of(request).templates.all()
    return json_response([{"name": name, **template} for name, template in described.items()])


@router.put(
    "/{name}",
    response_model=replies.Template,
    responses={201: {"model": replies.Template, "description": "Created."}},
    openapi_extra=json_body(Template, {"match": "temp.*", "kind": "gaussian", "half_life": {"seconds": 86400}}),
)
async def put_template(request: Request, name: Name, condition: Condition) -> Response:
    """The pattern with the most literal characters wins, then the first by name. Estimators that exist stay."""
    template = await read_json(request, partial(read_definition, Template), max_items=MAX_DEFINITION_ITEMS)
    is_new, described = await service_of(request).templates.put(name, template, condition)
    return definition_response(name, described, 201 if is_new else 200)


@router.get("/{name}", response_model=replies.Template)
async def read_template(request: Request, name: Name) -> Response:
    """The template with its defaults written out, and an `ETag`."""
    return definition_response(name, await service_of(request).templates.get(name))


@router.delete("/{name}", status_code=204)
async def delete_template(request: Request, name: Name, condition: Condition) -> None:
    """The estimators that it created stay."""
    await service_of(request).templates.delete(name, condition)
