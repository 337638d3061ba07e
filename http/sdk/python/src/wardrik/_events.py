"""Reads server-sent events, and says where a stream that broke goes on."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, Protocol, cast

from ._errors import Unavailable, refusal
from ._request import Request, identify, segment
from .types import Event

LONGEST_LINE = 64 << 20
# Seconds: within the day for which a message's ID is remembered.
LONGEST_WAIT = 23 * 3600

_RUN_ENDS = ("wardrik.run.completed", "wardrik.run.failed", "wardrik.run.cancelled")


class StreamedEvent(Event):
    """An event, with the place just after it."""

    cursor: str


class Ended(Unavailable):
    """The node closed the stream on purpose."""


class EventParser:
    """Splits at line feeds alone, since an answer's text may hold Unicode's other line breaks."""

    def __init__(self, cursor: str) -> None:
        self._cursor = cursor
        self._unfinished = bytearray()

    def feed(self, chunk: bytes) -> Iterator[StreamedEvent]:
        *endings, rest = chunk.split(b"\n")
        for ending in endings:
            line, self._unfinished = bytes(self._unfinished) + ending, bytearray()
            if line.startswith(b"id: "):
                self._cursor = line.removeprefix(b"id: ").decode()
            elif line.startswith(b"data: "):
                yield cast(StreamedEvent, {**json.loads(line.removeprefix(b"data: ")), "cursor": self._cursor})
            elif line.startswith(b": error "):
                raise refusal(0, b'{"error": ' + line.removeprefix(b": error ") + b"}")
            elif line == b": end":
                raise Ended("unavailable", "the node ended the stream")
        self._unfinished += rest
        if len(self._unfinished) > LONGEST_LINE:
            raise refusal(200, b"")


class Follower(Protocol):
    finite: bool  # the node's ending the stream ends it for good
    done: bool

    def request(self) -> Request:
        """The stream that goes on after the last event."""

    def take(self, event: StreamedEvent) -> bool:
        """Notes an event, and reports whether the reader gets it."""


class LogFollower:
    finite = done = False

    def __init__(self, path: str, **query: Any) -> None:
        self._path, self._query = path, query

    def request(self) -> Request:
        return Request("GET", self._path, dict(self._query), gives="events")

    def take(self, event: StreamedEvent) -> bool:
        self._query["after"] = event["cursor"]
        return True


class RunFollower:
    """The reply route always starts from the message. After a break this goes on in the log, and picks the run out."""

    finite = True

    def __init__(self, agent: str, message: str | Mapping[str, Any], conversation: str | None) -> None:
        self._path, self._query = f"/v1/agents/{segment(agent)}", {"conversation": conversation}
        self._message = identify(message)
        self._after = self._run = ""
        self._in_log = self.done = False

    def request(self) -> Request:
        self._in_log = bool(self._after)
        if self._in_log:
            # With the message named, the node ends the stream if the run has parked already.
            query, header = {**self._query, "after": self._after}, {"Wardrik-Message": self._message["id"]}
            return Request("GET", self._path + "/events", query, header, gives="events")
        body = {**self._message, "timeout": LONGEST_WAIT}
        return Request("POST", self._path + "/reply", self._query, json=body, gives="events")

    def take(self, event: StreamedEvent) -> bool:
        self._after = event["cursor"]
        run = event["data"].get("run")
        if event["type"] == "wardrik.run.started" and run and self._message["id"] in run["message_ids"]:
            self._run = run["id"]
        ours = event["traceparent"].split("-")[1] == self._run
        parked = self._in_log and event["type"] == "wardrik.run.interrupted"
        self.done = parked or (ours and event["type"] in _RUN_ENDS)
        return ours or not self._in_log
