"""What the service refuses. Each error carries its HTTP status, and a message that names cause and remedy."""

from typing import ClassVar


class ServiceError(Exception):
    status: ClassVar[int]


class Unauthorized(ServiceError):
    status = 401


class Forbidden(ServiceError):
    status = 403


class NotFound(ServiceError):
    status = 404


class Conflict(ServiceError):
    """The name is taken by another model. Never contention: shippers drop their data on 409."""

    status = 409


class PreconditionFailed(ServiceError):
    status = 412


class TooLarge(ServiceError):
    status = 413


class UnsupportedMedia(ServiceError):
    status = 415


class BadInput(ServiceError):
    status = 422


class Unavailable(ServiceError):
    """The store is down or the service is overloaded. A write that ends so may have counted."""

    status = 503


class UnknownFormat(Unavailable):
    """Stored data from a later release. It is left as it is, and senders should retry once the service is upgraded."""


def without_frames(error: Exception) -> Exception:
    """The error without its traceback, whose frames hold the whole request in a cycle that is rarely collected."""
    error.__traceback__ = error.__context__ = None
    return error


class CannotStart(Exception):
    """A setting or a store that the service will not run with."""
