"""Offers tools over a WebSocket, on which the worker is an MCP server."""

import asyncio
import contextlib
import json
import logging
import math
import time
from collections.abc import Sequence
from typing import Any

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidHandshake, InvalidStatus

from ._errors import Unavailable, error, outage, refusal
from ._failover import Nodes, backoff
from ._tool import Call, Deferred, Tool, result_of

PING_EVERY = 15
GRACE_TIME = 10
# Lets calls that were sent before the tools were withdrawn arrive.
SETTLE_TIME = 0.25

log = logging.getLogger("wardrik")


async def serve(nodes: Nodes, tools: Sequence[Tool]) -> None:
    if not tools or len({tool.name for tool in tools}) < len(tools):
        raise error("invalid_request", "tools: give at least one, each with a name of its own")
    failures = 0
    while True:
        url, began = nodes.urls[0], time.monotonic()
        try:
            async with await _connect(nodes, url) as socket:
                await Session(socket, tools).serve()
        except Unavailable as failure:
            log.warning("the worker cannot reach %s: %s", url, failure)
        failures = 0 if time.monotonic() - began > 1 else failures + 1
        nodes.pass_over(url)
        await asyncio.sleep(backoff(failures))


async def _connect(nodes: Nodes, url: str) -> ClientConnection:
    address = "ws" + url.removeprefix("http") + "/v1/workers"
    try:
        return await connect(address, additional_headers=nodes.headers, max_size=64 << 20, ping_interval=PING_EVERY)
    except InvalidStatus as refused:
        raise refusal(refused.response.status_code, bytes(refused.response.body)) from None
    except (OSError, EOFError, InvalidHandshake) as cause:
        raise outage(cause) from cause


class Session:
    def __init__(self, socket: ClientConnection, tools: Sequence[Tool]) -> None:
        self._socket = socket
        self._tools = {tool.name: tool for tool in tools}
        self._listings = [tool.listing for tool in tools]
        self._calls: dict[Any, asyncio.Task[None]] = {}

    async def serve(self) -> None:
        """Answers the node until the connection ends, or the task is cancelled."""
        reading = asyncio.create_task(self._read())
        try:
            await asyncio.shield(reading)
        except asyncio.CancelledError:
            await self._withdraw()
            raise
        finally:
            tasks = [reading, *self._calls.values()]
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=GRACE_TIME)

    async def _withdraw(self) -> None:
        """Lets calls finish, since one that is cut off may have to wait on a person."""
        self._listings = []
        await self._write({"method": "notifications/tools/list_changed"})
        until = time.monotonic() + GRACE_TIME
        await asyncio.sleep(SETTLE_TIME)
        while self._calls and time.monotonic() < until:
            await asyncio.sleep(SETTLE_TIME)

    async def _read(self) -> None:
        with contextlib.suppress(ConnectionClosed):
            async for frame in self._socket:
                await self._handle(json.loads(frame))

    async def _handle(self, message: dict[str, Any]) -> None:
        id, params = message.get("id"), message.get("params", {})
        match message.get("method"):
            case "initialize":
                result = {
                    "protocolVersion": "2025-06-18",
                    "capabilities": {"tools": {"listChanged": True}},
                    "serverInfo": {"name": "wardrik-python", "version": "1"},
                }
                await self._write({"id": id, "result": result})
            case "ping":
                await self._write({"id": id, "result": {}})
            case "tools/list":
                await self._write({"id": id, "result": {"tools": self._listings}})
            case "tools/call":
                self._calls[id] = asyncio.create_task(self._call(id, params))
                self._calls[id].add_done_callback(lambda _: self._calls.pop(id, None))
            case "notifications/cancelled" if params["requestId"] in self._calls:
                self._calls[params["requestId"]].cancel()
            case str() if id is not None:
                await self._write({"id": id, "error": {"code": -32601, "message": "method not found"}})

    async def _call(self, id: Any, params: dict[str, Any]) -> None:
        call = self._describe(params["_meta"])
        result: dict[str, Any]
        try:
            value = await self._tools[params["name"]].run(params.get("arguments", {}), call)
            result = dict(result_of(value))
        except Deferred:
            result = {"content": [], "_meta": {"deferred": True}}
        except asyncio.CancelledError:
            call.cancelled.set()
            raise
        except Exception as failure:
            log.debug("the tool %s failed", params["name"], exc_info=True)
            result = dict(result_of(failure))
        if call.cost_usd is not None and math.isfinite(call.cost_usd):
            result.setdefault("_meta", {})["costUsd"] = call.cost_usd
        await self._write({"id": id, "result": result})

    def _describe(self, meta: dict[str, Any]) -> Call:
        loop = asyncio.get_running_loop()

        def report(done: float, total: float | None) -> None:
            params = {"progressToken": meta.get("progressToken"), "progress": done}
            if total is not None:
                params["total"] = total
            asyncio.run_coroutine_threadsafe(self._write({"method": "notifications/progress", "params": params}), loop)

        return Call(
            agent=meta["agent"]["key"],
            conversation=meta.get("conversation"),
            run=meta["run"],
            principal=meta.get("principal"),
            idempotency_key=meta["idempotencyKey"],
            _report=report,
        )

    async def _write(self, message: dict[str, Any]) -> None:
        with contextlib.suppress(ConnectionClosed):  # the reader notices
            await self._socket.send(json.dumps({"jsonrpc": "2.0", **message}))
