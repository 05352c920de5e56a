"""The request heads that were admitted before, so that they need not be parsed again.

A sensor or a poller sends the same request line and headers every time. A gateway sends the same but for the
estimator's name, a fresh key and a trace id, so heads are also remembered with those left out.
"""

import re
from collections.abc import Hashable
from typing import TypeAlias

from app.http.express import Ticket

Admission: TypeAlias = tuple[Ticket, int, int]
"""The ticket, the body's length and the guards' generation."""

_MOST_HEADS = 4096
# Only characters that any parser reads alike, and that need no decoding.
_NAME = re.compile(rb"(POST|GET) /v1/estimators/(\w[\w.:;=@+-]{0,199})(?=(?:/observations|/predict)?[ ?])")
_FRESH_HEADER = re.compile(rb"\r\n((?i:idempotency-key|traceparent|x-request-id)): ([!-~]{1,200})(?=\r\n|\Z)")

_admitted: dict[Hashable, Admission] = {}
_seen_once: set[int] = set()


def _shape(head: bytes) -> tuple[Hashable, str, dict[bytes, bytes]] | None:
    """What stays the same of a head, then its name and the headers that change."""
    if not (named := _NAME.match(head)):
        return None
    parts = _FRESH_HEADER.split(head[named.end() :])
    values = parts[2::3]
    del parts[2::3]
    return (named[1], *parts), named[2].decode(), dict(zip(map(bytes.lower, parts[1::2]), values, strict=True))


def recall(head: bytes, generation: int) -> Admission | None:
    """The admission that holds for the head, unless the guards have changed since."""
    if (known := _admitted.get(head)) and known[2] == generation:
        return known
    if (shape := _shape(head)) and (known := _admitted.get(shape[0])) and known[2] == generation:
        known = known[0].but(shape[1], shape[2]), known[1], generation
        _keep_if_repeated(head, known)
        return known
    return None


def remember(head: bytes, admission: Admission) -> None:
    _keep_if_repeated(head, admission)
    ticket = admission[0]
    # With a header twice, the one that counts might not be the one left out.
    if ticket.reaches_all and len(ticket.headers) == len(ticket.scope["headers"]) and (shape := _shape(head)):
        _keep_if_repeated(shape[0], admission)


def _keep_if_repeated(key: Hashable, admission: Admission) -> None:
    """Keeps only what has come before, so that heads which never repeat push no others out."""
    if (digest := hash(key)) in _seen_once:
        if len(_admitted) == _MOST_HEADS:
            _admitted.clear()
        _admitted[key] = admission
    else:
        if len(_seen_once) == _MOST_HEADS:
            _seen_once.clear()
        _seen_once.add(digest)
