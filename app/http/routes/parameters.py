"""What routes take from a request."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Header, Path, Request
from pydantic import BaseModel

from app.errors import BadInput, TooLarge
from app.ingest import parse_json
from app.names import check_name
from app.pacing import occurrences
from app.service import Service
from app.writes.preconditions import Precondition
from estimators.schema import validate

MAX_ITEMS = 100_000
"""Values, keys, arrays and objects in a JSON body, unless its route allows more. Each takes some 60 bytes."""
_BYTES_INTERPRETED_A_MICROSECOND = 5

Result = TypeVar("Result")
Schema = TypeVar("Schema", bound=BaseModel)


async def _name(name: Annotated[str, Path(examples=["signup"])]) -> str:
    return check_name(name)


Name = Annotated[str, Depends(_name)]


async def _precondition(
    request: Request,
    if_match: Annotated[str | None, Header(description="Change it only if it has this `ETag`.")] = None,
    if_none_match: Annotated[str | None, Header(description="With `*`, only if it does not exist.")] = None,
) -> Precondition:
    # A list may be spread over several lines, of which the parameters hold only the first.
    lines = request.headers.getlist
    return Precondition(if_match and ",".join(lines("if-match")), if_none_match and ",".join(lines("if-none-match")))


Condition = Annotated[Precondition, Depends(_precondition)]


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


def _count_items(body: bytes) -> int:
    """An upper bound, found without building any: the same marks within strings count too."""
    return sum(occurrences(body, mark) for mark in (b",", b":", b"[", b"{"))


async def read_json(
    request: Request,
    interpret: Callable[[Any], Result],
    *,
    effort: float = 0.0,
    empty: Any = None,
    max_items: float = MAX_ITEMS,
) -> Result:
    """Interprets the body as JSON whatever its content type, so that `curl -d` works.

    `empty` stands for no body, where that is allowed.
    """
    body = request.scope["body"].strip()
    if not body and empty is None:
        raise BadInput("the body is empty: send a JSON object")

    def read() -> Result:
        if len(body) > max_items and _count_items(body) > max_items:
            raise TooLarge(
                f"the body holds more than {max_items:,} values, keys, arrays and objects; send less at once"
            )
        return interpret(parse_json(body) if body else empty)

    return await service_of(request).engine.threads.run(effort + len(body) / _BYTES_INTERPRETED_A_MICROSECOND, read)


async def read_schema(request: Request, schema: type[Schema]) -> Schema:
    return await read_json(request, lambda document: validate(schema, document))
