"""_transport.py for asyncio."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing
from typing import Any, Self, TypeVar

import httpx

from ._errors import Unavailable, outage, refusal
from ._events import Ended, EventParser, Follower, StreamedEvent
from ._failover import Attempts, Nodes, backoff, unknown_outcome
from ._request import PROBE, Request, is_stream, next_place

T = TypeVar("T")


class AsyncTransport:
    def __init__(
        self, url: str | Sequence[str] | None = None, token: str | None = None, *, retry_for: float | None = None
    ) -> None:
        """url is one node or several, and defaults to WARDRIK_URL. token defaults to WARDRIK_TOKEN.

        retry_for is the seconds for which a request goes on trying while no node serves: 30, or 2 before any has.
        """
        self._nodes = Nodes(url, token, retry_for)
        # Each stream holds a connection, so a cap on them would make requests wait behind streams.
        self._http = httpx.AsyncClient(headers=self._nodes.headers, limits=httpx.Limits(max_connections=None))

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def call(self, request: Request) -> Any:
        """Makes a request, and reads its answer."""
        if not request.once:
            return (await self._failover(lambda url: self._exchange(url, request)))[1]
        url, _ = await self._failover(lambda url: self._exchange(url, PROBE))
        try:
            return await self._exchange(url, request)
        except Unavailable as failure:
            raise unknown_outcome(url, failure) from None

    async def _resume(self, follower: Follower) -> AsyncIterator[StreamedEvent]:
        breaks = 0
        while True:
            request = follower.request()
            url, response = await self._failover(lambda url: self._open(url, request))  # noqa: B023
            parser = EventParser(request.query.get("after", ""))
            try:
                async with aclosing(response):
                    async for chunk in response.aiter_bytes():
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
            await asyncio.sleep(backoff(breaks))
            breaks += 1

    async def _failover(self, attempt: Callable[[str], Awaitable[T]]) -> tuple[str, T]:
        attempts = Attempts(self._nodes)
        for url, wait in attempts:
            await asyncio.sleep(wait)
            try:
                return url, await attempt(url)
            except Unavailable as failure:
                attempts.failed(url, failure)
        raise AssertionError("the attempts end only by raising")

    async def _exchange(self, url: str, request: Request) -> Any:
        return request.decode(await self._send(url, request))

    async def _open(self, url: str, request: Request) -> httpx.Response:
        response = await self._send(url, request)
        if not is_stream(response):
            raise refusal(response.status_code, response.content)
        return response

    async def _send(self, url: str, request: Request) -> httpx.Response:
        try:
            response = await self._http.send(request.build(self._http, url), stream=True)
            self._nodes.reached = True
            if not is_stream(response):
                async with aclosing(response):
                    await response.aread()
        except httpx.TransportError as cause:
            raise outage(cause) from cause
        return response


async def async_pages(
    place: str | None, read: Callable[[str | None], Awaitable[Mapping[str, Any]]], field: str
) -> AsyncIterator[Any]:
    while True:
        page = await read(place)
        for item in page[field]:
            yield item
        place = next_place(page, place)
        if place is None:
            return
