"""Rules, alerts, silences and contacts."""

import secrets
from time import time
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from app import access
from app.alerts import reports
from app.alerts.alert import Alert
from app.alerts.rules import Rule, no_such_contact
from app.alerts.sending import NotDelivered, send
from app.alerts.silences import NewSilence
from app.engine.threads import is_question
from app.errors import BadInput, NotFound
from app.http import audit, queries
from app.http.openapi import json_body
from app.http.replies import json_response
from app.http.routes.parameters import Condition, Name, read_schema, service_of
from app.http.routes.templates import definition_response
from bayesd.client import replies

router = APIRouter(prefix="/v1", tags=["alerts"])


class RuleQuery(queries.Query):
    dry_run: bool = False
    """Store nothing, and answer with the alerts that the rule would fire now, but for its `for`."""


class AlertsQuery(queries.Matching):
    rule: str | None = None
    limit: int = Field(reports.DEFAULT_LIMIT, ge=1, le=100_000)


@router.get("/rules", response_model=list[replies.Rule])
async def list_rules(request: Request) -> Response:
    """The rules, in order of name."""
    described = await service_of(request).alerting.rules.all()
    return json_response([{"name": name, **rule} for name, rule in described.items()])


@router.put(
    "/rules/{name}",
    response_model=replies.Rule | replies.RuleTrial,
    responses={201: {"model": replies.Rule, "description": "Created."}},
    openapi_extra=json_body(
        Rule,
        {"match": "errors.*", "when": {"above": 0.05}, "for": 60},
        {"match": "temp.*", "tag": "site:a", "when": {"incident": True}},
        {"match": "disk.*", "when": {"above": 95, "within": 86400}},
        {"match": "temp.*", "when": {"silent_for": 900}},
    ),
)
async def put_rule(
    request: Request, name: Name, condition: Condition, query: Annotated[RuleQuery, Query()]
) -> Response:
    """Creates or replaces a rule. Alerts that are firing go on, if they also hold under the new one."""
    alerting, rule = service_of(request).alerting, await read_schema(request, Rule)
    if complaint := rule.unknown_contact(alerting.directory.contacts):
        raise BadInput(complaint)
    if query.dry_run:
        audit.note(request.scope, changed=False)
        is_question.set(True)
        return json_response(await reports.dry_run(alerting, name, rule))
    is_new = await alerting.rules.set(name, rule.describe(), condition)
    return definition_response(name, rule.describe(), 201 if is_new else 200)


@router.get("/rules/{name}", response_model=replies.Rule)
async def read_rule(request: Request, name: Name) -> Response:
    """The rule, with an `ETag`."""
    return definition_response(name, await service_of(request).alerting.rules.get(name))


@router.delete("/rules/{name}", status_code=204)
async def delete_rule(request: Request, name: Name, condition: Condition) -> None:
    """Its alerts resolve."""
    await service_of(request).alerting.rules.delete(name, condition)


@router.get("/alerts", response_model=replies.Alerts)
async def list_alerts(request: Request, query: Annotated[AlertsQuery, Query()]) -> Response:
    """Those firing and then the latest resolved, each newest first, and how each contact fares."""
    alerting = service_of(request).alerting
    return json_response(await reports.list_alerts(alerting, query.rule, query.filter(), query.limit))


@router.get("/silences", response_model=list[replies.Silence])
async def list_silences(request: Request) -> Response:
    """Those in force, the first to end first."""
    return json_response(await service_of(request).alerting.silences.described())


@router.post(
    "/silences",
    status_code=201,
    response_model=replies.Silence,
    openapi_extra=json_body(NewSilence, {"match": "temp.*", "seconds": 3600}),
)
async def add_silence(request: Request) -> Response:
    """Alerts that fire meanwhile are listed, and are told only if they are still firing when it ends."""
    alerting, silence = service_of(request).alerting, await read_schema(request, NewSilence)
    if silence.rule is not None:
        await alerting.rules.get(silence.rule)
    audit.note(request.scope, **silence.model_dump(exclude_none=True))
    return json_response(await alerting.silences.add(silence), 201)


@router.delete("/silences/{name}", status_code=204)
async def end_silence(request: Request, name: Name) -> None:
    """Ends the silence with this id."""
    await service_of(request).alerting.silences.delete(name)


@router.post("/contacts/{name}/test", response_model=replies.ContactTest)
async def test_contact(request: Request, name: Name) -> Response:
    """Sends one message of the rule `test` to a contact of the settings file, at once and only once."""
    access.require_pattern(None)
    directory, now = service_of(request).alerting.directory, time()
    if name not in directory.contacts:
        raise NotFound(no_such_contact(name, directory.contacts))
    audit.note(request.scope, changed=False)
    alert = Alert("test", "test", {}, "firing", now, now, "This is a test message from bayesd", is_brief=True)
    try:
        await send(directory.contacts[name], f"msg_{secrets.token_hex(12)}", [alert], directory.public_url)
    except NotDelivered as error:
        return json_response({"delivered": False, "error": str(error)})
    return json_response({"delivered": True, "error": None})
