"""What a request is and how its answer is read, apart from sending it."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar
from urllib.parse import quote

import httpx

from ._errors import error, refusal

# Seconds that a node may take over a plain request, and over one that waits for calls or acts on many agents.
ANSWER_TIME = 20.0
SLOW_TIME = 180.0
# Over two of the pauses after which a node sends a comment.
LONGEST_SILENCE = 40.0

T = TypeVar("T")


@dataclass(frozen=True)
class Versioned(Generic[T]):
    """A document with its version, which if_match takes."""

    value: T
    etag: str


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: Mapping[str, Any] = field(default_factory=dict)
    header: Mapping[str, str | None] = field(default_factory=dict)
    json: Any = None
    body: str | bytes | None = None
    gives: Literal["none", "json", "text", "bytes", "events"] = "none"
    once: bool = False  # a repeat could do or answer something else
    slow: bool = False
    versioned: bool = False

    def build(self, http: httpx.Client | httpx.AsyncClient, url: str) -> httpx.Request:
        headers = {name: value for name, value in self.header.items() if value is not None}
        if self.gives == "events":
            headers["Accept"] = "text/event-stream"
        return http.build_request(
            self.method,
            url + self.path,
            params={name: value for name, value in self.query.items() if value is not None},
            headers=headers,
            json=self.json,
            content=self.body,
            timeout=httpx.Timeout(self._time_limit(), connect=5),
        )

    def _time_limit(self) -> float:
        if self.gives == "events":
            return LONGEST_SILENCE
        if self.path.endswith("/reply") and self.json is not None:
            return float(self.json.get("timeout", 600)) + ANSWER_TIME
        return SLOW_TIME if self.slow or self.gives == "bytes" or isinstance(self.body, bytes) else ANSWER_TIME

    def decode(self, response: httpx.Response) -> Any:
        if not response.is_success:
            raise refusal(response.status_code, response.content)
        value = self._value(response)
        return Versioned(value, response.headers.get("ETag", "")) if self.versioned else value

    def _value(self, response: httpx.Response) -> Any:
        match self.gives:
            case "bytes":
                return response.content
            case "text":
                return response.text
            case "json":
                try:
                    return response.json()
                except ValueError:
                    raise refusal(response.status_code, b"") from None
        return None


# A read that succeeds only on a node that is up and has a quorum.
PROBE = Request("GET", "/v1/caller")


def is_stream(response: httpx.Response) -> bool:
    return response.is_success and str(response.headers.get("Content-Type")).startswith("text/event-stream")


def segment(text: str) -> str:
    """Encodes a part of a path. Dots alone would lead to another route."""
    if text in ("", ".", ".."):
        raise error("invalid_request", f"{text!r} is not a name")
    return quote(text, safe="")


def identify(message: str | Mapping[str, Any]) -> dict[str, Any]:
    """Gives a message that has no ID one, so that it can be sent again safely."""
    fields = {"content": message} if isinstance(message, str) else message
    return {**fields, "id": fields.get("id") or "msg_" + secrets.token_hex(16)}


def next_place(page: Mapping[str, Any], place: str | None) -> str | None:
    """Where the next page begins, or None. A log's next never ends, but its page is empty only at its end."""
    ended = page["next"] == place or page.get("events") == []
    return None if ended else page["next"] or None
