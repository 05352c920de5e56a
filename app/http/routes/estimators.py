"""Creating, listing, changing, deleting and moving estimators."""

import math
from base64 import urlsafe_b64decode, urlsafe_b64encode
from functools import cache, partial
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from app import access
from app.engine.record import Record
from app.engine.transaction import Transaction
from app.errors import BadInput
from app.http import audit, queries
from app.http.openapi import json_body
from app.http.replies import json_response
from app.http.routes.parameters import MAX_ITEMS, Condition, Name, read_json, read_schema, service_of
from app.transfer import portable, validation
from app.views import search, sorting
from app.views.listing import listed
from app.views.summaries import Viewpoint, render
from app.writes import bulk, lifecycle
from app.writes.definition import Changes, Definition
from app.writes.preconditions import UNTAGGED
from bayesd.client import replies
from estimators import Estimator
from estimators.catalogue import describe_kinds
from estimators.queries.summary import DEFAULT_LEVEL
from estimators.schema import validate
from estimators.statistics.counts import MAX_LABELS

router = APIRouter(prefix="/v1", tags=["estimators"])
_CREATED: dict[int | str, dict[str, Any]] = {201: {"model": replies.Summary, "description": "Created."}}
_CHANGES = json_body(Changes, {"half_life": {"seconds": 3600}, "tags": {"site": "a"}}, {"valid": None})
_STATE = json_body(replies.ExportedState, Estimator("bernoulli").update(1, time=1_700_000_000).export())
_EFFORT_TO_IMPORT = 10_000.0
_MAX_PAGE_BYTES = 8 * 2**20
MAX_DEFINITION_ITEMS = 3 * MAX_LABELS + MAX_ITEMS
"""A label may be listed, and have a count in the prior."""


class ListQuery(queries.Search):
    limit: int = Field(100, ge=1, le=1000)
    cursor: str | None = None
    """The previous page's `next_cursor`."""
    sort: str | None = Field(None, examples=["-n"])
    """`name`, `n`, `value` (of the first quantity), `last_value`, `last_tail` or `age_seconds`. `-` descends."""
    count: bool = False
    """Adds `matched`, as `sort` does. Both look at every estimator that matches."""


class ByPattern(queries.Matching):
    match: str = Field(examples=["temp.*"])
    """Required, so that a slip never reaches every estimator. `*` does."""


async def _summary(request: Request, name: str, record: Record, status: int = 200) -> Response:
    threads = service_of(request).engine.threads
    return json_response(await render(threads, name, record, Viewpoint.of(record, DEFAULT_LEVEL)), status)


def _note_settings(request: Request, changes: Changes) -> None:
    audit.note(request.scope, settings=sorted(changes.model_fields_set & Changes.model_fields.keys()))


@cache
def _kinds() -> bytes:
    return msgspec.json.encode(describe_kinds())


@router.get("/kinds", response_model=list[replies.Kind])
def list_kinds() -> Response:
    """Every kind, with its schemas and an example that works as given."""
    return json_response(_kinds())


@router.get("/estimators", response_model=replies.Listing)
async def list_estimators(request: Request, query: Annotated[ListQuery, Query()]) -> Response:
    """Summaries, by name unless sorted. One of over 256 kB lacks its largest parts, which its `left_out` names."""
    engine = service_of(request).engine
    try:
        after = urlsafe_b64decode(f"{query.cursor or ''}==").decode()
        start = abs(int(after or 0)) if query.sort else 0
    except ValueError:
        raise BadInput("cursor: pass on the `next_cursor` of the previous page as it is") from None
    wanted, totals, names = query.search(), {}, list[str]()
    if query.sort:
        names, records, totals["matched"] = await sorting.sorted_page(engine, wanted, query.sort, start, query.limit)
        reached = names[-1] if names and start + len(names) < totals["matched"] else None
    else:
        records, reached = await search.page(engine, wanted, after, query.limit)
        if query.count:
            totals["matched"] = await sorting.count(engine, wanted)
    items, size = [], 0
    async for name, summary, _ in listed(engine.threads, records, query.level, query.at):
        items.append(msgspec.Raw(summary))
        size += len(summary)
        if size > _MAX_PAGE_BYTES and len(items) < len(records):
            reached = name
            break
    if query.sort and reached:
        reached = str(start + names.index(reached) + 1)
    cursor = reached and urlsafe_b64encode(reached.encode()).decode().rstrip("=")
    if not access.scope():
        totals["stored"] = await engine.store.count()
    return json_response({"items": items, "next_cursor": cursor, **totals})


@router.patch("/estimators", response_model=replies.Changed, openapi_extra=_CHANGES)
async def change_matching(request: Request, query: Annotated[ByPattern, Query()], condition: Condition) -> Response:
    """Changes the settings of every estimator that matches, or of none if one cannot take them."""
    condition.require("a pattern", UNTAGGED)
    changes = await read_schema(request, Changes)
    _note_settings(request, changes)
    changed = await bulk.change_settings(service_of(request).engine, query.filter(), changes)
    audit.note(request.scope, count=changed)
    return json_response({"changed": changed})


@router.delete("/estimators", status_code=204)
async def delete_matching(request: Request, query: Annotated[ByPattern, Query()], condition: Condition) -> None:
    """Deletes every estimator that matches."""
    condition.require("a pattern", UNTAGGED)
    audit.note(request.scope, count=await bulk.delete(service_of(request).engine, query.filter()))


def read_definition(schema: type[Definition], document: Any) -> Any:
    definition = validate(schema, document)
    _ = definition.model
    return definition


@router.put(
    "/estimators/{name}",
    response_model=replies.Summary,
    responses=_CREATED,
    openapi_extra=json_body(Definition, {"kind": "bernoulli"}, {"kind": "gaussian", "half_life": {"seconds": 3600}}),
)
async def create_estimator(request: Request, name: Name, condition: Condition) -> Response:
    """Creates an estimator. One with the same kind, prior and params keeps its data, and takes the settings given."""
    definition = await read_json(request, partial(read_definition, Definition), max_items=MAX_DEFINITION_ITEMS)

    def define(transaction: Transaction) -> tuple[bool, Record]:
        before = transaction.record and transaction.record.copy()
        is_new, record = lifecycle.define(definition, transaction)
        # Programs PUT their estimators at every start, which is worth no line in the log.
        is_same = before is None or (before.model.encoded, before.metadata) == (record.model.encoded, record.metadata)
        audit.note(request.scope, changed=not is_same)
        return is_new, record

    _note_settings(request, definition)
    is_new, record = await service_of(request).engine.change(name, condition.guarding(define, creates=True))
    return await _summary(request, name, record, 201 if is_new else 200)


@router.patch("/estimators/{name}", response_model=replies.Summary, openapi_extra=_CHANGES)
async def change_estimator(request: Request, name: Name, condition: Condition) -> Response:
    """Changes settings from now on, and keeps the data."""
    changes = await read_schema(request, Changes)
    _note_settings(request, changes)
    job = condition.guarding(partial(lifecycle.change_settings, changes))
    return await _summary(request, name, await service_of(request).engine.change(name, job))


@router.delete("/estimators/{name}", status_code=204)
async def delete_estimator(request: Request, name: Name, condition: Condition) -> None:
    """Deletes the estimator with its history."""
    await service_of(request).engine.change(name, condition.guarding(lifecycle.delete))


@router.post("/estimators/{name}/reset", response_model=replies.Summary)
async def reset_estimator(request: Request, name: Name, condition: Condition) -> Response:
    """Goes back to the prior, and forgets history, ids and sources too."""
    job = condition.guarding(lifecycle.reset)
    return await _summary(request, name, await service_of(request).engine.change(name, job))


@router.get("/estimators/{name}/state", response_model=replies.ExportedState)
async def export_state(request: Request, name: Name) -> Response:
    """The whole estimator as versioned JSON."""
    return json_response(await portable.export(service_of(request).engine, name))


@router.put("/estimators/{name}/state", response_model=replies.Summary, status_code=201, openapi_extra=_STATE)
async def restore_state(request: Request, name: Name, condition: Condition) -> Response:
    """Restores an exported state, bit for bit, under a free name."""
    imported = await read_json(request, validation.read_state, effort=_EFFORT_TO_IMPORT, max_items=math.inf)
    job = condition.guarding(partial(portable.restore, imported, False), creates=True)
    record = await service_of(request).engine.change(name, job)
    return await _summary(request, name, record, 201)


@router.post("/estimators/{name}/merge", response_model=replies.Summary, openapi_extra=_STATE)
async def merge_state(request: Request, name: Name, condition: Condition) -> Response:
    """Pools an exported state's data, and counts the prior once. The same state sent twice counts once."""
    imported = await read_json(request, validation.read_state, effort=_EFFORT_TO_IMPORT, max_items=math.inf)
    job = condition.guarding(partial(portable.merge, imported))
    return await _summary(request, name, await service_of(request).engine.change(name, job))
