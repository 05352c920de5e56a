"""A connection that offers each request to `express` before it starts an ASGI task for it."""

from asyncio import TimerHandle, Transport
from collections.abc import Callable
from typing import Any

from uvicorn.protocols.http.httptools_impl import RequestResponseCycle

from app.http.express import Ticket
from app.http.guards import Guards
from app.http.protocol import heads
from app.http.protocol.connection import Connection
from app.http.replies import Reply

_END_OF_HEAD = b"\r\n\r\n"
_LONGEST_HEAD = 1024


class ExpressConnection(Connection):
    _arriving: Ticket | None = None
    """Admitted, and waiting for the end of its body."""
    _generation = 0
    """Of the guards that admitted it."""
    _express_cycle: RequestResponseCycle
    _express_ticket: Ticket
    _express_body: bytes
    _spare: RequestResponseCycle | None = None
    """The cycle of an express request that has been answered. Nothing else has used it, so a repeat can."""
    _unparsed: tuple[bytes, bytes] | None = None
    """While the parser reads them, what may be the head and the body of one whole request."""
    _answered = 0
    _idle_check: TimerHandle

    def connection_made(self, transport: Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._admit: Callable[[Any], Ticket | None] = self.app_state["admit_express"]
        self._guards: Guards = self.app_state["guards"]
        self._check_idle(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._idle_check.cancel()
        self._arriving = None
        if self.cycle is not None:
            # It points back here, and would keep the connection and its last body until a collection.
            self.cycle.on_response = lambda: None
        super().connection_lost(exc)

    def _check_idle(self, idle_at_last_check: object) -> None:
        """Uvicorn sets a timer after each reply, which express requests cannot afford."""
        cycle = self.cycle
        is_idle = cycle is None or cycle.response_complete or self._arriving
        idle = (cycle, self._answered) if is_idle else None
        if idle and idle == idle_at_last_check:
            self.transport.close()
        else:
            self._idle_check = self.loop.call_later(self.timeout_keep_alive, self._check_idle, idle)

    def data_received(self, data: bytes) -> None:
        cycle, end = self._spare, data.find(_END_OF_HEAD, 0, _LONGEST_HEAD)
        # The parser starts a new scope at the first byte of a request, so the old one means that none has begun.
        if cycle is None or cycle.scope is not self.scope or end < 0 or self.flow.write_paused:
            return super().data_received(data)
        head, body = data[:end], data[end + len(_END_OF_HEAD) :]
        if (known := heads.recall(head, self._guards.generation)) and known[1] == len(body):
            cycle.response_started = cycle.response_complete = False
            self._spare, self._express_ticket, self._express_body = None, known[0], body
            return known[0].start(body, self._finish)
        self._unparsed = head, body
        super().data_received(data)
        self._unparsed = None
        return None

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        """Uvicorn calls this once a request's headers are in, and all before it on the connection are answered."""
        if cycle.more_body and not (cycle.waiting_for_100_continue or self.flow.write_paused):
            self._arriving, self._express_cycle = self._admit(cycle.scope), cycle
            self._generation = self._guards.generation
        if self._arriving is None:
            super()._start_asgi_task(cycle, app)
        elif self.flow.read_paused:
            self.flow.resume_reading()

    def on_message_complete(self) -> None:
        ticket, self._arriving = self._arriving, None
        if ticket is None:
            return super().on_message_complete()
        cycle, body = self.cycle, bytes(self.cycle.body)
        cycle.more_body, self._express_ticket, self._express_body = False, ticket, body
        if self._unparsed and self._unparsed[1] == body and cycle.keep_alive:
            heads.remember(self._unparsed[0], (ticket, len(body), self._generation))
        return ticket.start(body, self._finish)

    def _finish(self, reply: Reply | None) -> None:
        cycle = self._express_cycle
        if reply is None:
            return self._hand_to_gateway(cycle, self._express_ticket.gateway_scope(), self._express_body)
        cycle.response_started = cycle.response_complete = True
        self._spare, self._answered = cycle, self._answered + 1
        self._write(reply, cycle.keep_alive)
        if self.pipeline:
            self.on_response_complete()
        return None

    def _hand_to_gateway(self, cycle: RequestResponseCycle, scope: Any, body: bytes) -> None:
        async def receive() -> Any:
            """Uvicorn's own would drop the body of a sender that has not waited for the reply."""
            return {"type": "http.request", "body": body, "more_body": False}

        cycle.default_headers = self.server_state.default_headers
        super()._start_asgi_task(cycle, lambda _scope, _receive, send: self.app(scope, receive, send))
