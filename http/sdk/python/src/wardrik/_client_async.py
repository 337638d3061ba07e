from collections.abc import AsyncIterator

from ._answer import TextWriter, Wait
from ._events import LogFollower, RunFollower, StreamedEvent
from ._operations import AsyncOperations
from ._request import segment
from ._tool import Tool
from ._worker import serve
from .types import Ask, Reply


class AsyncClient(AsyncOperations):
    """Client, for asyncio."""

    async def reply(
        self, agent: str, message: str | Ask, *, conversation: str | None = None, timeout: float = 600
    ) -> Reply:
        """Sends a message and waits for its answer.

        A run that waits on a person is no error: its status is waiting, or queued.
        One that fails, is cancelled or takes longer than timeout raises RunError.
        """
        wait = Wait(message, timeout)
        while True:
            reply = await self.agent.reply(agent, wait.body(), conversation=conversation)
            if wait.ends_with(reply):
                return reply

    async def stream(self, agent: str, message: str | Ask, *, conversation: str | None = None) -> AsyncIterator[str]:
        """Sends a message, and yields its answer's text as it is written, until the run ends or waits on a person."""
        writer = TextWriter()
        async for event in self.reply_events(agent, message, conversation=conversation):
            text = writer.take(event)
            if text:
                yield text

    def reply_events(
        self, agent: str, message: str | Ask, *, conversation: str | None = None
    ) -> AsyncIterator[StreamedEvent]:
        """Sends a message, and yields the events of its run until that ends or waits on a person."""
        return self._resume(RunFollower(agent, message, conversation))

    async def follow(
        self, agent: str, *, conversation: str | None = None, after: str | None = None, types: list[str] | None = None
    ) -> AsyncIterator[StreamedEvent]:
        """Yields a conversation's events after a cursor or, without one, from now on. It resumes on any node."""
        after = after or (await self.agent.timeline(agent, conversation=conversation, limit=1))["cursor"]
        log = LogFollower(f"/v1/agents/{segment(agent)}/events", conversation=conversation, after=after, types=types)
        async for event in self._resume(log):
            yield event

    async def follow_all(
        self,
        *,
        agents: list[str] | None = None,
        resources: list[str] | None = None,
        after: str | None = None,
        types: list[str] | None = None,
    ) -> AsyncIterator[StreamedEvent]:
        """Is follow for the stored events of many agents, in the order of their commits."""
        after = after or (await self.events.head())["cursor"]
        log = LogFollower("/v1/events", agents=agents, resources=resources, after=after, types=types)
        async for event in self._resume(log):
            yield event

    async def serve(self, *tools: Tool) -> None:
        """Offers tools to the agents that the token reaches, until the task is cancelled."""
        await serve(self._nodes, tools)
