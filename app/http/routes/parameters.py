"""What routes take from a request."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Path, Request
from pydantic import BaseModel

from app.errors import BadInput
from app.ingest import parse_json
from app.names import check_name
from app.service import Service
from estimators.schema import validate

_BYTES_INTERPRETED_A_MICROSECOND = 5

Result = TypeVar("Result")
Schema = TypeVar("Schema", bound=BaseModel)


async def _name(name: Annotated[str, Path(examples=["signup"])]) -> str:
    return check_name(name)


Name = Annotated[str, Depends(_name)]


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def read_json(
    request: Request, interpret: Callable[[Any], Result], *, effort: float = 0.0, empty: Any = None
) -> Result:
    """Whatever the content type, so that `curl -d` works. `empty` stands for no body, where that is allowed."""
    body = request.scope["body"].strip()
    if not body and empty is None:
        raise BadInput("the body is empty: send a JSON object")

    def read() -> Result:
        return interpret(parse_json(body) if body else empty)

    return await service_of(request).engine.threads.run(effort + len(body) / _BYTES_INTERPRETED_A_MICROSECOND, read)


async def read_schema(request: Request, schema: type[Schema]) -> Schema:
    return await read_json(request, lambda document: validate(schema, document))
