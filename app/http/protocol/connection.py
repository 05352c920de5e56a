"""Uvicorn's HTTP connection, bounded in memory, with problems for errors, and no waiting for stalled readers."""

from asyncio import Transport
from collections.abc import Sized

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.flow_control import FlowControl
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from app.http.protocol import stalls
from app.http.replies import Reply, problem

MAX_HEADER_BYTES = 2**20
MAX_HEADERS = 1000
_SECONDS_TO_FINISH_READING = 2
_LONGEST_COPIED = 65_536
_CLOSE = (b"connection", b"close")
_NOT_HTTP = "this is not valid HTTP; look for a control character in a header, or a URL over 64 KB"


class _Flow(FlowControl):
    """Flow control that reads no further while pipelined requests wait, so that they cannot pile up."""

    def __init__(self, transport: Transport, pipeline: Sized) -> None:
        super().__init__(transport)
        self._pipeline = pipeline

    def resume_reading(self) -> None:
        if not self._pipeline:
            super().resume_reading()


class Connection(HttpToolsProtocol):
    _unfinished: object = None
    """The scope of the latest request whose headers came in several pieces."""
    _header_bytes = 0

    def connection_made(self, transport: Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.flow = _Flow(transport, self.pipeline)

    def connection_lost(self, exc: Exception | None) -> None:
        stalls.forget(self.transport)
        if self.cycle is not None and (on_hang_up := self.cycle.scope.pop("on_hang_up", None)):  # type: ignore[typeddict-item]
            on_hang_up()
        super().connection_lost(exc)

    def pause_writing(self) -> None:
        super().pause_writing()
        stalls.watch(self.transport)

    def resume_writing(self) -> None:
        super().resume_writing()
        stalls.forget(self.transport)

    def on_message_complete(self) -> None:
        super().on_message_complete()
        # A long body pauses reading, and a hang-up would then go unnoticed until the reply.
        self.flow.resume_reading()

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        while True:
            try:
                self.parser.feed_data(data)
                break
            except HttpParserUpgrade as upgrade:
                if self.scope["method"] == "CONNECT":
                    return self._refuse(400, _NOT_HTTP)
                data = self._without_upgrade() + data[upgrade.args[0] :]
            except HttpParserError:
                return self._refuse(400, _NOT_HTTP)
        if self.cycle is None or self.cycle.scope is not self.scope:
            # The parser keeps headers of any size, before any token is checked.
            self._header_bytes = len(data) + (self._header_bytes if self._unfinished is self.scope else 0)
            self._unfinished = self.scope
            if self._header_bytes > MAX_HEADER_BYTES:
                self._refuse(431, f"the URL and headers are over {MAX_HEADER_BYTES:,} bytes; send data in the body")
            elif len(self.headers or ()) > MAX_HEADERS:
                self._refuse(431, f"the request has over {MAX_HEADERS:,} headers; send data in the body")
        return None

    def _should_upgrade(self) -> bool:
        """Makes uvicorn leave a request with `Upgrade` alone."""
        return True

    def _without_upgrade(self) -> bytes:
        """The head without `Upgrade`, for a new parser. Clients offer HTTP/2 so, and the parser drops their body."""
        first = b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, self.scope["http_version"].encode())
        lines = [b": ".join(header) for header in self.headers if header[0] != b"upgrade"]
        self.parser = HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)
        return b"\r\n".join([first, *lines, b"", b""])

    def _write(self, reply: Reply, keep_alive: bool) -> None:
        if self.transport.is_closing():
            return
        status, headers, body = reply
        lines = map(b": ".join, self.server_state.default_headers + (headers if keep_alive else [*headers, _CLOSE]))
        # Many readers may share a long body, and a copy for each would stay in memory until it was read.
        joined, apart = (body, None) if len(body) <= _LONGEST_COPIED else (b"", body)
        self.transport.write(b"%b%b\r\n\r\n%b" % (STATUS_LINE[status], b"\r\n".join(lines), joined))
        if apart:
            self.transport.write(apart)
        if not keep_alive:
            self.transport.close()

    def _refuse(self, status: int, detail: str) -> None:
        """Answers with a problem and closes, unless the sender could take that for an earlier request's answer."""
        cycle = self.cycle
        if cycle is not None and not (cycle.response_complete or cycle.more_body):
            cycle.keep_alive = False
            self.flow.pause_reading()
        elif self.pipeline:
            self.transport.close()
        else:
            self._write(problem(status, detail), keep_alive=False)

    def shutdown(self) -> None:
        super().shutdown()
        # Even closing would wait for the reader to take what is buffered.
        if self.cycle is not None and self.cycle.scope["path"] == "/v1/events":
            self.loop.call_later(_SECONDS_TO_FINISH_READING, self._cut_if_stalled)

    def _cut_if_stalled(self) -> None:
        if self not in self.connections:
            return
        if self.transport.get_write_buffer_size():
            self.transport.abort()
        else:
            self.loop.call_later(_SECONDS_TO_FINISH_READING, self._cut_if_stalled)
