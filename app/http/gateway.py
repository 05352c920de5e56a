"""The ASGI application: the guards, limits, error mapping and metrics of every request but the express ones."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from time import perf_counter
from typing import Any

from fastapi import FastAPI, Request, Response
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope, Send

from app import access, log
from app.configuration import Configuration, reload_on_hangup
from app.engine.threads import is_question
from app.errors import Unavailable
from app.http import audit, express, hot
from app.http.api import create_api
from app.http.bodies import SMALL_BYTES, Bodies, small_body
from app.http.dialects import in_dialect
from app.http.guards import Guards, needs
from app.http.queries import AtMoment, parse_query
from app.http.replies import Reply, problem_of
from app.http.routes.decisions import CompareQuery, choose, compare
from app.http.routes.questions import HistoryQuery, history, predict_from_body
from app.protocols.receiver import Receiver
from app.protocols.statsd_listener import listening
from app.service import Service
from app.settings import MEGABYTE


class Gateway:
    service: Service

    def __init__(self, configuration: Configuration) -> None:
        self._initial = configuration
        self._guards = Guards(configuration)
        self._refusals = log.Refusals()
        self._api = create_api(self._lifespan)

    @asynccontextmanager
    async def _lifespan(self, api: FastAPI) -> AsyncIterator[dict[str, Any]]:
        settings = self._initial.settings
        self.service = api.state.service = Service(settings, settings.max_waiting)
        threads = self.service.engine.threads
        self._writes, self._questions = Bodies(threads, largest_at_once=3), Bodies(threads, largest_at_once=1)
        self._configure(self._initial)
        receiver = api.state.receiver = Receiver(self.service, settings)
        api.state.bodies = self._writes
        async with (
            reload_on_hangup(self._initial, self._configure),
            self.service.running(),
            receiver.running(),
            listening(self.service, receiver, settings),
        ):
            yield {"admit_express": self._admit_express, "guards": self._guards}
        self._refusals.flush()

    def _configure(self, configuration: Configuration) -> None:
        log.configure(configuration.settings.log_format)
        self._guards.configure(configuration)
        self._writes.max_bytes = self._questions.max_bytes = int(configuration.settings.max_body_mb * MEGABYTE)
        self._max_express_bytes = min(SMALL_BYTES, self._writes.max_bytes)
        self.service.configure(configuration)

    def _admit_express(self, scope: Scope) -> express.Ticket | None:
        return express.admit(self.service, self._guards, self._max_express_bytes, scope)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._api(scope, receive, send)
        started = perf_counter()
        method, path, query, headers = scope["method"], scope["path"], scope["query_string"], dict(scope["headers"])
        service, route, name, reply, asks = self.service, None, None, None, False
        try:
            access.caller.set(self._guards.check(scope, headers))
            route, name = hot.route_of(method, path)
            is_question.set(asks := needs(method, path)[0] == "read")
            bodies = self._questions if asks else self._writes
            if asks and (task := asyncio.current_task()):
                # The connection takes this and calls it. A write goes on, since its sender need not wait for the reply.
                scope["on_hang_up"] = task.cancel
            if service.not_open and path.startswith("/v1") and path != "/v1/kinds":
                raise Unavailable(service.not_open)
            if route is hot.SUMMARY:
                reply = await hot.summary(service, name or "", query, headers)
            else:
                # Before receiving, where the sender may be waiting for 100 Continue.
                if len(declared := headers.get(b"content-length", b"").lstrip(b"0")) > 3:
                    bodies.check_size(int(declared))
                first = await receive()
                body = small_body(headers, first)
                if body is None:
                    async with bodies.hold(headers, first, receive) as body:
                        reply = await self._serve(route, name, scope, headers, body, receive, send)
                else:
                    reply = await self._serve(route, name, scope, headers, body, receive, send)
        except ClientDisconnect:
            return None
        except asyncio.CancelledError:
            # The error's message cannot tell a hang-up, since a stream's own cancellation may replace it.
            if not asks or "on_hang_up" in scope:
                raise
            if "status" not in scope:
                return None
        except Exception as error:
            # FastAPI answers and logs an unexpected error, and then raises it again.
            reply = (
                None if "status" in scope else in_dialect(path, headers.get(b"content-type", b""), problem_of(error))
            )
            if reply and route in (hot.OBSERVE, hot.OBSERVE_MANY):
                await hot.log_refusal(service, error, name, query)
        finally:
            scope.pop("on_hang_up", None)
        if reply is not None:
            scope["status"], reply_headers, content = reply
            self._log(scope, headers, route)
            await send({"type": "http.response.start", "status": reply[0], "headers": reply_headers})
            await send({"type": "http.response.body", "body": content})
        service.metrics.request_seconds[route or _route_of(scope), scope["status"]].append(perf_counter() - started)
        return None

    def _log(self, scope: Scope, headers: dict[bytes, bytes], route: str | None) -> None:
        if scope["status"] in (401, 403):
            audit.log_refusal(self._refusals, scope, self._guards.identify(scope, headers))
        elif route is None and "body" in scope:
            audit.log_change(scope, access.caller.get())

    def _serve(
        self,
        route: str | None,
        name: str | None,
        scope: Scope,
        headers: dict[bytes, bytes],
        body: bytes,
        receive: Receive,
        send: Send,
    ) -> Awaitable[Reply | None]:
        if route is hot.OBSERVE or route is hot.OBSERVE_MANY:
            return hot.observe(self.service, name, scope["query_string"], headers, body, self._writes.max_bytes)
        scope["body"], scope["app"] = body, self._api
        if route is None:
            return self._through_fastapi(scope, headers, receive, send)
        # These are FastAPI's routes, called directly: they are asked on every page view, and need none of its work.
        if route is hot.COMPARE:
            return _as_reply(compare(Request(scope), parse_query(CompareQuery, scope["query_string"])))
        if name is None:
            return _as_reply(choose(Request(scope)))
        if route is hot.HISTORY:
            return _as_reply(history(Request(scope), name, parse_query(HistoryQuery, scope["query_string"])))
        return _as_reply(predict_from_body(Request(scope), name, parse_query(AtMoment, scope["query_string"])))

    async def _through_fastapi(self, scope: Scope, headers: dict[bytes, bytes], receive: Receive, send: Send) -> None:
        async def send_noting_status(message: Message) -> None:
            if message["type"] == "http.response.start":
                scope["status"] = message["status"]
                self._log(scope, headers, None)
            await send(message)

        await self._api(scope, receive, send_noting_status)


async def _as_reply(answering: Awaitable[Response]) -> Reply:
    response = await answering
    return response.status_code, response.raw_headers, bytes(response.body)


def _route_of(scope: Scope) -> str:
    """The route's label in the metrics. Never the raw path or method, which would let anyone add series without end."""
    route = scope.get("route")
    return f"{scope['method']} {route.path}" if scope["method"] in getattr(route, "methods", ()) and route else "other"
