import json

from .types import Reply


class WardrikError(Exception):
    """A refusal by the API. Its type is the API's word for it, and its status is 0 if no node gave one."""

    def __init__(self, type: str, message: str, status: int = 0) -> None:
        super().__init__(type, message, status)
        self.type, self.message, self.status = type, message, status

    def __str__(self) -> str:
        return self.message


class InvalidRequest(WardrikError):
    """The request is wrong, and the message says where."""


class Unauthorized(WardrikError):
    """The token is unknown, revoked or expired."""


class Forbidden(WardrikError):
    """The token lacks a role."""


class NotFound(WardrikError):
    """There is no such thing within the token's reach."""


class Conflict(WardrikError):
    """The request does not fit the present state."""


class RateLimited(WardrikError):
    """A queue is full."""


class NotSupported(WardrikError):
    """The request has a key that this release does not know."""


class Unavailable(WardrikError):
    """No node could serve the request. A write may still take effect."""


class RunError(WardrikError):
    """A run that failed, was cancelled or outlasted the wait for it."""

    reply: Reply | None = None


_CLASSES: dict[str, type[WardrikError]] = {
    "invalid_request": InvalidRequest,
    "unauthorized": Unauthorized,
    "forbidden": Forbidden,
    "not_found": NotFound,
    "conflict": Conflict,
    "rate_limited": RateLimited,
    "not_supported": NotSupported,
    "unavailable": Unavailable,
}


def error(kind: str, message: str, status: int = 0) -> WardrikError:
    return _CLASSES.get(kind, WardrikError)(kind, message, status)


def refusal(status: int, body: bytes) -> WardrikError:
    """Reads the error in a response's body. A proxy in between may answer with a page of its own."""
    try:
        told = json.loads(body)["error"]
        return error(told["type"], told["message"], status)
    except (ValueError, KeyError, TypeError):
        kind = "unavailable" if status in (502, 503, 504) else "internal"
        return error(kind, f"the server answered {status}, and not as Wardrik does", status)


def outage(cause: Exception | str) -> Unavailable:
    return Unavailable("unavailable", str(cause) or type(cause).__name__)
