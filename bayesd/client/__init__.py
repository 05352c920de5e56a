"""The Python client. It imports neither the service nor NumPy."""

from bayesd.client.client import AsyncClient, Client
from bayesd.client.errors import (
    BadInput,
    BayesdError,
    Conflict,
    Denied,
    NotFound,
    PreconditionFailed,
    Refused,
    TooLarge,
    Unavailable,
    Undelivered,
)
from bayesd.client.writer import Writer

__all__ = [
    "AsyncClient",
    "BadInput",
    "BayesdError",
    "Client",
    "Conflict",
    "Denied",
    "NotFound",
    "PreconditionFailed",
    "Refused",
    "TooLarge",
    "Unavailable",
    "Undelivered",
    "Writer",
]
