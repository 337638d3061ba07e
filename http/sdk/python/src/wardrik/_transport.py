"""Sends requests to whichever node serves. _transport_async.py is the same for asyncio."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any, Self, TypeVar

import httpx

from ._errors import Unavailable, outage, refusal
from ._events import Ended, EventParser, Follower, StreamedEvent
from ._failover import Attempts, Nodes, backoff, unknown_outcome
from ._request import PROBE, Request, is_stream, next_place

T = TypeVar("T")


class Transport:
    def __init__(
        self, url: str | Sequence[str] | None = None, token: str | None = None, *, retry_for: float | None = None
    ) -> None:
        """url is one node or several, and defaults to WARDRIK_URL. token defaults to WARDRIK_TOKEN.

        retry_for is the seconds for which a request goes on trying while no node serves: 30, or 2 before any has.
        """
        self._nodes = Nodes(url, token, retry_for)
        # Each stream holds a connection, so a cap on them would make requests wait behind streams.
        self._http = httpx.Client(headers=self._nodes.headers, limits=httpx.Limits(max_connections=None))

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def call(self, request: Request) -> Any:
        """Makes a request, and reads its answer."""
        if not request.once:
            return self._failover(lambda url: self._exchange(url, request))[1]
        url, _ = self._failover(lambda url: self._exchange(url, PROBE))
        try:
            return self._exchange(url, request)
        except Unavailable as failure:
            raise unknown_outcome(url, failure) from None

    def _resume(self, follower: Follower) -> Iterator[StreamedEvent]:
        breaks = 0
        while True:
            request = follower.request()
            url, response = self._failover(lambda url: self._open(url, request))  # noqa: B023
            parser = EventParser(request.query.get("after", ""))
            try:
                with closing(response):
                    for chunk in response.iter_bytes():
                        for event in parser.feed(chunk):
                            breaks = 0
                            if follower.take(event):
                                yield event
                            if follower.done:
                                return
            except (Unavailable, httpx.TransportError) as failure:
                if isinstance(failure, Ended) and follower.finite:
                    return
            self._nodes.pass_over(url)
            time.sleep(backoff(breaks))
            breaks += 1

    def _failover(self, attempt: Callable[[str], T]) -> tuple[str, T]:
        attempts = Attempts(self._nodes)
        for url, wait in attempts:
            time.sleep(wait)
            try:
                return url, attempt(url)
            except Unavailable as failure:
                attempts.failed(url, failure)
        raise AssertionError("the attempts end only by raising")

    def _exchange(self, url: str, request: Request) -> Any:
        return request.decode(self._send(url, request))

    def _open(self, url: str, request: Request) -> httpx.Response:
        response = self._send(url, request)
        if not is_stream(response):
            raise refusal(response.status_code, response.content)
        return response

    def _send(self, url: str, request: Request) -> httpx.Response:
        try:
            response = self._http.send(request.build(self._http, url), stream=True)
            self._nodes.reached = True
            if not is_stream(response):
                with closing(response):
                    response.read()
        except httpx.TransportError as cause:
            raise outage(cause) from cause
        return response


def pages(place: str | None, read: Callable[[str | None], Mapping[str, Any]], field: str) -> Iterator[Any]:
    while True:
        page = read(place)
        yield from page[field]
        place = next_place(page, place)
        if place is None:
            return
