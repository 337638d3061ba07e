"""Turns a run's replies and events into what its caller gets."""

import time
from collections.abc import Mapping
from typing import Any, cast

from ._errors import RunError
from ._events import LONGEST_WAIT
from ._request import identify
from .types import Error, Event, Reply, ReplyRequest

# Seconds that one request waits, so that a node which falls silent is soon left.
LONG_POLL = 30.0

_CANCELLED: Error = {"type": "cancelled", "message": "the run was cancelled"}
_TIMED_OUT: Error = {"type": "timeout", "message": "no answer came in time; the run goes on"}
_FAILED: Error = {"type": "failed", "message": "the run failed"}


def _run_error(cause: Error, reply: Reply | None = None) -> RunError:
    failure = RunError(cause["type"], cause["message"])
    failure.reply = reply
    return failure


class Wait:
    """Sends one message again and again until its run has ended or parked."""

    def __init__(self, message: str | Mapping[str, Any], timeout: float) -> None:
        self._message = identify(message)
        self._deadline = time.monotonic() + min(timeout, LONGEST_WAIT)

    def body(self) -> ReplyRequest:
        timeout = max(min(self._deadline - time.monotonic(), LONG_POLL), 0.001)
        return cast(ReplyRequest, {**self._message, "timeout": timeout})

    def ends_with(self, reply: Reply) -> bool:
        if reply["status"] == "failed":
            raise _run_error(reply.get("error", _FAILED), reply)
        if reply["status"] == "cancelled":
            raise _run_error(_CANCELLED, reply)
        if reply["status"] == "running" and time.monotonic() >= self._deadline:
            raise _run_error(_TIMED_OUT, reply)
        return reply["status"] != "running"


class TextWriter:
    """Turns the events of one run into the text of its messages, with a blank line between them.

    Text cannot be taken back, so when a model call is tried again, what it repeats is left out.
    If it says something else, it starts afresh.
    """

    def __init__(self) -> None:
        self._message = self._attempt = ""
        self._void = ""  # the text of an earlier attempt, for as long as this one repeats it
        self._given = 0
        self._apart = False

    def take(self, event: Event) -> str:
        """Returns the text that an event adds."""
        kind, data = event["type"], event["data"]
        if kind == "wardrik.run.failed":
            raise _run_error(data.get("error", _FAILED))
        if kind == "wardrik.run.cancelled":
            raise _run_error(_CANCELLED)
        if kind == "wardrik.message.delta":
            self._begin(data["message"]["id"])
            return self._add(data.get("delta", ""))
        if kind == "wardrik.message.completed" and data.get("status") == "ok":
            self._begin(data["message"]["id"])
            parts = data["message"].get("parts", [])
            return self._finish("".join(part.get("content", "") for part in parts if part["type"] == "text"))
        return ""

    def _begin(self, message: str) -> None:
        if message == self._message:
            return
        if self._given > 0:
            self._void = self._attempt
        self._message, self._attempt, self._given = message, "", 0

    def _add(self, delta: str) -> str:
        self._attempt += delta
        if self._void:
            if self._void.startswith(self._attempt):
                return ""
            if self._attempt.startswith(self._void):
                self._given = len(self._void)
            else:
                self._apart = True
            self._void = ""
        fresh, self._given = self._attempt[self._given :], len(self._attempt)
        if fresh and self._apart:
            self._apart = False
            return "\n\n" + fresh
        return fresh

    def _finish(self, whole: str) -> str:
        """Returns what the deltas left out: all of it, for a reader who came late."""
        rest = self._add(whole[len(self._attempt) :]) if whole.startswith(self._attempt) else ""
        self._apart = self._apart or bool(whole or self._void)
        self._message, self._attempt, self._void, self._given = "", "", "", 0
        return rest
