"""The routes that carry the load, as plain functions: FastAPI's work for a request costs more than its commit."""

from binascii import hexlify
from collections.abc import Iterator
from functools import lru_cache, partial
from hashlib import sha256
from time import time
from typing import Any
from urllib.parse import parse_qsl

import msgspec

from app.engine.record import Record
from app.engine.threads import INLINE_EFFORT, SLIGHT_EFFORT
from app.errors import BadInput, NotFound, TooLarge, UnsupportedMedia
from app.http.queries import ObserveQuery, SummaryQuery, parse_query
from app.http.replies import JSON_TYPE, Reply, json_reply
from app.ingest import Body, is_quick_to_read, read_body
from app.ingest.limits import DEFAULT_MAX_BYTES
from app.names import check_name
from app.service import Service
from app.views.encoding import encode_in_steps
from app.views.summaries import Viewpoint, effort_of, render, render_now, rendered_at
from app.writes import observing
from app.writes.options import WriteOptions
from app.writes.preconditions import Precondition
from app.writes.rejects import KEPT_PER_REQUEST, Reject, record_rejects
from estimators.errors import BadRow, EstimatorError
from estimators.queries.summary import DEFAULT_LEVEL

MAX_KEY_LENGTH = 1000
CONDITIONS = frozenset([b"if-match", b"if-none-match"])
_BYTES_READ_A_MICROSECOND = 50
REFUSALS = (BadInput, NotFound, TooLarge, UnsupportedMedia, EstimatorError)
"""The errors that are the request's own fault. After one, nothing has changed."""

SUMMARY = "GET /v1/estimators/{name}"
OBSERVE = "POST /v1/estimators/{name}/observations"
PREDICT = "POST /v1/estimators/{name}/predict"
OBSERVE_MANY = "POST /v1/observations"
CHOOSE = "POST /v1/choose"
COMPARE = "GET /v1/compare"
HISTORY = "GET /v1/estimators/{name}/history"
_ESTIMATORS = "/v1/estimators/"
_LONGEST_CACHED_PATH = 250
_ROUTES_BY_ACTION = {("POST", "observations"): OBSERVE, ("POST", "predict"): PREDICT, ("GET", "history"): HISTORY}
_ROUTES_BY_NAME = {route: route for route in (OBSERVE_MANY, CHOOSE, COMPARE)}


def route_of(method: str, path: str) -> tuple[str | None, str | None]:
    """The route and the estimator's name, or None for what FastAPI serves."""
    return (_find_route if len(path) <= _LONGEST_CACHED_PATH else _find_route.__wrapped__)(method, path)


@lru_cache(maxsize=8192)
def _find_route(method: str, path: str) -> tuple[str | None, str | None]:
    if not path.startswith(_ESTIMATORS):
        return _ROUTES_BY_NAME.get(f"{method} {path}"), None
    name, slash, action = path[len(_ESTIMATORS) :].partition("/")
    if route := _ROUTES_BY_ACTION.get((method, action)):
        return route, check_name(name)
    if name and not slash and method in ("GET", "HEAD"):
        return SUMMARY, check_name(name)
    return None, None


async def summary(service: Service, name: str, query: bytes, headers: dict[bytes, bytes]) -> Reply:
    asked = parse_query(SummaryQuery, query)
    record = await service.engine.read(name)
    viewpoint = Viewpoint.of(record, asked.level, asked.at)
    if reply := quick_summary(name, record, viewpoint, headers):
        return reply
    return _summary_reply(await render(service.engine.threads, name, record, viewpoint), _etag(record, viewpoint))


def quick_summary(name: str, record: Record, viewpoint: Viewpoint, headers: dict[bytes, bytes]) -> Reply | None:
    """The reply to a poll, or None if the summary would take more than a slight effort to work out."""
    tag, known = _etag(record, viewpoint), headers.get(b"if-none-match")
    if known is not None and (tag in known or known == b"*"):
        return 304, [(b"etag", tag)], b""
    body = rendered_at(record, viewpoint)
    if body is None and effort_of(record) <= SLIGHT_EFFORT:
        body = render_now(name, record, viewpoint)
    return None if body is None else _summary_reply(body, tag)


def _etag(record: Record, viewpoint: Viewpoint) -> bytes:
    """The revision in hex and then, each after a hyphen, whatever else tells this summary from others."""
    tag = hexlify(record.revision)
    if viewpoint.level != DEFAULT_LEVEL:
        tag += b"-%r" % viewpoint.level
    return b'"%b"' % tag if viewpoint.until is None else b'"%b-t%r"' % (tag, viewpoint.until)


def _summary_reply(body: bytes, tag: bytes) -> Reply:
    return 200, [JSON_TYPE, (b"content-length", b"%d" % len(body)), (b"etag", tag)], body


class Upload:
    """A request with observations. `name` is None where the rows name their estimators."""

    __slots__ = ("_content", "_content_type", "_key", "_name", "_options", "_query", "effort", "write_options")

    def __init__(self, name: str | None, query: bytes, headers: dict[bytes, bytes], content: bytes) -> None:
        self._name, self._query, self._content, self._key = name, query, content, headers.get(b"idempotency-key")
        self._options = options = parse_query(ObserveQuery, query)
        self._content_type = headers.get(b"content-type", b"").decode("latin-1")
        skip_bad = name is None if options.on_error is None else options.on_error == "skip"
        self.write_options = WriteOptions(
            time(),
            skip_bad,
            options.score,
            options.source,
            options.offset,
            dry_run=options.dry_run,
            by_time=options.dedupe == "time",
        )
        if not CONDITIONS.isdisjoint(headers):
            self.write_options.precondition = Precondition(
                *(headers.get(each, b"").decode("latin-1") or None for each in sorted(CONDITIONS))
            )
        self.effort = len(content) / _BYTES_READ_A_MICROSECOND
        if not is_quick_to_read(content, self._content_type):
            self.effort += INLINE_EFFORT

    def read(self, max_bytes: int = DEFAULT_MAX_BYTES) -> Body:
        write_options = self.write_options
        if self._key is not None:
            add_key(write_options, self._key, self._query, self._content)
        return read_body(
            self._content,
            content_type=self._content_type,
            options=self._options,
            name=self._name,
            now=write_options.now,
            use_offsets=write_options.source is not None and write_options.offset is None,
            preview=write_options.dry_run,
            with_rows=not self._options.preview,
            max_bytes=max_bytes,
        )


async def observe(
    service: Service, name: str | None, query: bytes, headers: dict[bytes, bytes], content: bytes, max_bytes: int
) -> Reply:
    engine, upload = service.engine, Upload(name, query, headers, content)
    body, write_options = await engine.threads.run(upload.effort, partial(upload.read, max_bytes)), upload.write_options
    counted = await observing.observe(engine, service.templates, body, write_options, name)
    if not write_options.dry_run:
        service.metrics.count_rows(counted.accepted, counted.duplicates, counted.missing, counted.out_of_range)
        if counted.rejected:
            await _log_rows(service, counted.rejected, body, write_options.source)

    def describe() -> dict[str, Any]:
        reply = observing.describe(counted, body, write_options, name)
        return reply if body.preview is None else reply | {"preview": body.preview}

    if write_options.score:
        return json_reply(await engine.threads.run(body.count / 3, lambda: encode_in_steps(describe())))
    return json_reply(msgspec.json.encode(describe()))


def add_key(options: WriteOptions, header: bytes, query: bytes, content: bytes) -> None:
    """Gives the options a request's Idempotency-Key. The draft standard quotes it, and most senders do not."""
    options.key = header.strip(b'"')
    if not 0 < len(options.key) <= MAX_KEY_LENGTH:
        raise BadInput(f"Idempotency-Key: it must have 1 to {MAX_KEY_LENGTH:,} characters")
    digest = sha256(b"&".join(sorted(query.split(b"&"))) + b"\n")
    digest.update(content)
    options.fingerprint = digest.digest()


async def log_refusal(service: Service, error: Exception, name: str | None, query: bytes) -> None:
    """Logs a request of which nothing was counted, unless its sender has no access or will retry a 503."""
    given = dict(parse_qsl(query.decode("latin-1")))
    source = given.get("source")
    if given.get("dry_run", "").lower() in ("true", "1"):
        return
    if isinstance(error, observing.RowsRefused):
        await _log_rows(service, error.rejected, error.body, source)
    elif isinstance(error, REFUSALS):
        await record_rejects(service.store, [Reject(str(error), name, source=source)])


async def _log_rows(service: Service, rejected: list[BadRow], body: Body, source: str | None) -> None:
    service.metrics.rows["rejected"] += len(rejected)
    first, total = body.first_line, len(rejected) if len(rejected) > KEPT_PER_REQUEST else None
    rejects: Iterator[Reject] = (
        Reject(bad.reason, body.name_of(bad.row), bad.row, bad.field, source, first and first + bad.row, total)
        for bad in rejected
    )
    await record_rejects(service.store, rejects)
