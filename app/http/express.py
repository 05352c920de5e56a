"""The commonest requests, a few observations, a poll and a prediction, answered straight from the commit.

A task and ASGI's messages would cost them as much as all their own work. Whatever is unusual about one, before or after
its trip to the store, sends it to the gateway with nothing changed.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from time import perf_counter, time
from typing import Any, ClassVar

import msgspec
from msgspec import Struct

from app.engine.record import Record
from app.engine.threads import INLINE_EFFORT, SLIGHT_EFFORT
from app.errors import ServiceError
from app.http import hot
from app.http.guards import Guards
from app.http.replies import Reply, json_reply, problem_of
from app.ingest import Batch, Body, parse_json
from app.service import Service
from app.views import predictions
from app.views.summaries import Viewpoint, effort_of
from app.writes import observing
from app.writes.counting import Counted
from app.writes.options import DEFAULT_OPTIONS, WriteOptions, defaults_but_for
from estimators.inputs.rows import Rows
from estimators.queries.summary import DEFAULT_LEVEL

_LONGEST_LONE = 64
_LONGEST_QUESTION = 1000
_COMMA = ord(",")
_PLAIN_JSON = (b"application/json", b"application/x-www-form-urlencoded", b"text/plain")


class _Lone(Struct, forbid_unknown_fields=True, gc=False):
    value: float | bool | str


_decode_lone = msgspec.json.Decoder(_Lone).decode
_ONE_ROW = Body(Batch(Rows([None])), "", 1)
_ONE_ACCEPTED = msgspec.json.encode(observing.describe(Counted(1), _ONE_ROW, DEFAULT_OPTIONS, "")).replace(
    b'"n":0', b'"n":%d'
)
_has_express_options = defaults_but_for(DEFAULT_OPTIONS, "now", "scope", "source", "offset", "by_time")


class ExpressRequest(ABC):
    """Waits on the engine in the place of a future."""

    __slots__ = ("_finish", "_headers", "_name", "_query", "_service", "_started")
    route: ClassVar[str]

    def __init__(self, service: Service, name: str, query: bytes, headers: dict[bytes, bytes]) -> None:
        self._service, self._name, self._query, self._headers = service, name, query, headers
        self._started = perf_counter()

    def start(self, content: bytes, finish: Callable[[Reply | None], None]) -> None:
        """`finish` gets the reply, or None if the request is for the gateway after all."""
        self._finish = finish
        try:
            is_submitted = self._submit(content)
        except Exception:
            # The gateway meets the same error, and answers and logs it.
            is_submitted = False
        if not is_submitted:
            finish(None)

    def done(self) -> bool:
        return False

    def set_result(self, outcome: Any) -> None:
        if isinstance(outcome, Exception):
            # After any other error the rows may have counted, and must not be tried again.
            reply = None if isinstance(outcome, hot.REFUSALS) else problem_of(outcome)
        else:
            try:
                reply = self._reply(outcome)
            except Exception as error:
                reply = problem_of(error)
        if reply is not None:
            self._service.metrics.request_seconds[self.route, reply[0]].append(perf_counter() - self._started)
        self._finish(reply)

    @abstractmethod
    def _submit(self, content: bytes) -> bool: ...

    @abstractmethod
    def _reply(self, outcome: Any) -> Reply | None: ...


class _Observations(ExpressRequest):
    __slots__ = ("_body", "_options")
    route = hot.OBSERVE

    def _submit(self, content: bytes) -> bool:
        upload = hot.Upload(self._name, self._query, self._headers, content)
        if upload.effort > INLINE_EFFORT or not _has_express_options(upload.write_options):
            return False
        self._body, self._options = upload.read(), upload.write_options
        if self._body.rejected:
            return False
        observing.submit(self._service.engine, self._name, self._body.batch, self._options, self)
        return True

    def _reply(self, outcome: Any) -> Reply | None:
        counted = observing.as_counted(outcome, self._body.batch)
        self._service.metrics.count_rows(counted.accepted, counted.duplicates, counted.missing, counted.out_of_range)
        return json_reply(msgspec.json.encode(observing.describe(counted, self._body, self._options, self._name)))


class _Value(_Observations):
    """Most likely `{"value": …}` and nothing more, which needs no reader."""

    __slots__ = ()

    def _submit(self, content: bytes) -> bool:
        try:
            value = None if _COMMA in content else _decode_lone(content).value
        except (msgspec.DecodeError, UnicodeDecodeError):
            value = None
        # A long numeral may be a label, which a float would round.
        if value is None or (type(value) is float and abs(value) >= 2**53):
            return super()._submit(content)
        self._options = options = WriteOptions(time(), scope=None)
        if (key := self._headers.get(b"idempotency-key")) is not None:
            hot.add_key(options, key, b"", content)
        self._body = _ONE_ROW
        observing.submit_value(self._service.engine, self._name, value, options, self)
        return True

    def _reply(self, outcome: Any) -> Reply | None:
        if type(outcome) is not int:
            return None if outcome is None else super()._reply(outcome)
        if self._body is not _ONE_ROW:
            return super()._reply(outcome)
        self._service.metrics.lone_rows += 1
        return json_reply(_ONE_ACCEPTED % outcome)


class _Poll(ExpressRequest):
    __slots__ = ()
    route = hot.SUMMARY

    def _submit(self, content: bytes) -> bool:
        record = self._service.engine.cached(self._name)
        if record is not None and record.rendered is None and effort_of(record) > SLIGHT_EFFORT:
            return False
        self._service.engine.submit(self._name, None, self)
        return True

    def _reply(self, outcome: Record) -> Reply | None:
        return hot.quick_summary(self._name, outcome, Viewpoint.of(outcome, DEFAULT_LEVEL), self._headers)


class _Prediction(ExpressRequest):
    __slots__ = ("_asked",)
    route = hot.PREDICT

    def _submit(self, content: bytes) -> bool:
        self._asked = predictions.read_questions(parse_json(content))
        record = self._service.engine.cached(self._name)
        if record is not None and not self._is_slight(record):
            return False
        self._service.engine.submit(self._name, None, self)
        return True

    def _reply(self, outcome: Record) -> Reply | None:
        if not self._is_slight(outcome):
            return None
        model = outcome.model
        state = model.as_of(outcome.state, model.moment(None, time()))
        return json_reply(msgspec.json.encode(predictions.answer(self._asked, model, state)))

    def _is_slight(self, record: Record) -> bool:
        return predictions.weight(self._asked) * effort_of(record) <= SLIGHT_EFFORT


class Ticket(Struct, gc=False):
    """The admission of a request's head."""

    sort: type[ExpressRequest]
    service: Service
    name: str
    headers: dict[bytes, bytes]
    scope: Any
    """Of the head that was admitted."""
    reaches_all: bool
    """Whether it would have been admitted for any other estimator too."""

    def start(self, content: bytes, finish: Callable[[Reply | None], None]) -> None:
        self.sort(self.service, self.name, self.scope["query_string"], self.headers).start(content, finish)

    def but(self, name: str, headers: dict[bytes, bytes]) -> "Ticket":
        """The same admission, for a head that differs only in the estimator, and in headers that no guard reads."""
        return Ticket(self.sort, self.service, name, self.headers | headers, self.scope, True)

    def gateway_scope(self) -> dict[str, Any]:
        before, slash, after = self.scope["path"].removeprefix("/v1/estimators/").partition("/")
        if before == self.name and self.headers == dict(self.scope["headers"]):
            return dict(self.scope)
        path = f"/v1/estimators/{self.name}{slash}{after}"
        return dict(self.scope, path=path, raw_path=path.encode(), headers=list(self.headers.items()))


def admit(service: Service, guards: Guards, max_bytes: int, scope: Any) -> Ticket | None:
    """Judges by the request line and the headers alone, so a ticket holds for every request with the same ones."""
    method, query, headers = scope["method"], scope["query_string"], dict(scope["headers"])
    # A store that has once been opened stays so.
    if service.not_open or b"transfer-encoding" in headers or b"content-encoding" in headers:
        return None
    try:
        reaches_all = guards.check(scope, headers).pattern is None
        route, name = hot.route_of(method, scope["path"])
    except ServiceError:
        return None
    if name is None:
        return None
    length = headers.get(b"content-length", b"")
    size = int(length) if 0 < len(length) < 9 else math.inf
    if route is hot.PREDICT and size <= min(_LONGEST_QUESTION, max_bytes) and not query:
        return Ticket(_Prediction, service, name, headers, scope, reaches_all)
    if route is hot.OBSERVE and size <= max_bytes:
        is_json = headers.get(b"content-type", b"text/plain") in _PLAIN_JSON
        may_be_lone = size <= _LONGEST_LONE and is_json and not query and hot.CONDITIONS.isdisjoint(headers)
        return Ticket(_Value if may_be_lone else _Observations, service, name, headers, scope, reaches_all)
    is_poll = route is hot.SUMMARY and method == "GET" and not (length or query)
    return Ticket(_Poll, service, name, headers, scope, reaches_all) if is_poll else None
