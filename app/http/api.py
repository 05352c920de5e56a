"""The FastAPI application behind the gateway: every route but the hot ones, and the OpenAPI document."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from functools import cache, partial
from importlib.metadata import version

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import Lifespan

from app import dashboard
from app.engine.threads import is_question
from app.errors import ServiceError
from app.http.dialects import in_dialect
from app.http.openapi import allowed_methods, describe_api
from app.http.replies import Reply, as_response, problem, problem_of
from app.http.routes import (
    agents,
    alerts,
    decisions,
    estimators,
    groups,
    operations,
    questions,
    series,
    templates,
    views,
)
from estimators.errors import EstimatorError

_ROUTERS = [
    module.router
    for module in (estimators, questions, series, decisions, groups, views, templates, alerts, agents, operations)
]
_MANUAL_FILES = "docs-files"
_AT_ONCE = 4


def create_api(lifespan: Lifespan[FastAPI]) -> FastAPI:
    api: FastAPI = FastAPIOffline(
        title="bayesd",
        version=version("bayesd"),
        docs_url=None,
        redoc_url=None,
        static_url=f"/{_MANUAL_FILES}",
        lifespan=lifespan,
        redirect_slashes=False,
        dependencies=[Depends(_few_at_once, scope="function")],
        exception_handlers=dict.fromkeys(
            (HTTPException, RequestValidationError, ServiceError, EstimatorError, Exception), _refuse
        ),
    )
    api.state.places = defaultdict(partial(asyncio.Semaphore, _AT_ONCE))
    for router in (*_ROUTERS, dashboard.router):
        api.include_router(router)
    api.add_api_route("/docs", _manual)
    api.openapi = cache(partial(describe_api, api.version, _ROUTERS))  # type: ignore[method-assign]
    return api


async def _few_at_once(request: Request) -> AsyncIterator[None]:
    """Queues the questions about many estimators, route by route, since each holds all its rows until it ends."""
    if not is_question.get() or request.path_params:
        yield
        return
    # The service's own counters must not wait for scrapes of gauges.
    async with request.app.state.places[request.scope["path"], bool(request.scope["query_string"])]:
        yield


async def _manual() -> Response:
    """The page of Swagger UI. Its URLs are relative, so that it works under any prefix that a proxy strips."""
    return get_swagger_ui_html(
        title="API · bayesd",
        openapi_url="openapi.json",
        swagger_js_url=f"{_MANUAL_FILES}/swagger-ui-bundle.js",
        swagger_css_url=f"{_MANUAL_FILES}/swagger-ui.css",
        swagger_favicon_url=f"{_MANUAL_FILES}/favicon.png",
        swagger_ui_parameters={"validatorUrl": None},
    )


async def _refuse(request: Request, error: Exception) -> Response:
    content_type = request.headers.get("content-type", "").encode("latin-1")
    return as_response(in_dialect(request.scope["path"], content_type, _problem(request, error)))


def _problem(request: Request, error: Exception) -> Reply:
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        reason = (
            "unknown parameter" if fault["type"] == "extra_forbidden" else fault["msg"].removeprefix("Value error, ")
        )
        place, *field = fault["loc"]
        return problem(422, f"in the {place}, {'.'.join(str(step)[:60] for step in field)}: {reason}")
    if not isinstance(error, HTTPException):
        return problem_of(error)
    if methods := ", ".join(allowed_methods(request.app.openapi(), request.scope["path"])):
        return problem(405, f"this route takes {methods}", [(b"allow", methods.encode())])
    return problem(error.status_code, "there is no such route; /docs lists them")
