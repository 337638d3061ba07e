"""The client and worker for Wardrik, a clustered runtime for durable AI agents."""

from ._client import Client
from ._client_async import AsyncClient
from ._errors import (
    Conflict,
    Forbidden,
    InvalidRequest,
    NotFound,
    NotSupported,
    RateLimited,
    RunError,
    Unauthorized,
    Unavailable,
    WardrikError,
)
from ._events import StreamedEvent
from ._request import Versioned
from ._tool import Call, Deferred, Tool, result_of, tool

__all__ = [
    "AsyncClient",
    "Call",
    "Client",
    "Conflict",
    "Deferred",
    "Forbidden",
    "InvalidRequest",
    "NotFound",
    "NotSupported",
    "RateLimited",
    "RunError",
    "StreamedEvent",
    "Tool",
    "Unauthorized",
    "Unavailable",
    "Versioned",
    "WardrikError",
    "result_of",
    "tool",
]
