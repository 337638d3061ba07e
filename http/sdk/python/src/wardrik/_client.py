import asyncio
from collections.abc import Iterator

from ._answer import TextWriter, Wait
from ._events import LogFollower, RunFollower, StreamedEvent
from ._operations import Operations
from ._request import segment
from ._tool import Tool
from ._worker import serve
from .types import Ask, Reply


class Client(Operations):
    """A client of a Wardrik cluster. It moves to another node when one fails, and no message is then doubled."""

    def reply(self, agent: str, message: str | Ask, *, conversation: str | None = None, timeout: float = 600) -> Reply:
        """Sends a message and waits for its answer.

        A run that waits on a person is no error: its status is waiting, or queued.
        One that fails, is cancelled or takes longer than timeout raises RunError.
        """
        wait = Wait(message, timeout)
        while True:
            reply = self.agent.reply(agent, wait.body(), conversation=conversation)
            if wait.ends_with(reply):
                return reply

    def stream(self, agent: str, message: str | Ask, *, conversation: str | None = None) -> Iterator[str]:
        """Sends a message, and yields its answer's text as it is written, until the run ends or waits on a person."""
        writer = TextWriter()
        for event in self.reply_events(agent, message, conversation=conversation):
            text = writer.take(event)
            if text:
                yield text

    def reply_events(
        self, agent: str, message: str | Ask, *, conversation: str | None = None
    ) -> Iterator[StreamedEvent]:
        """Sends a message, and yields the events of its run until that ends or waits on a person."""
        return self._resume(RunFollower(agent, message, conversation))

    def follow(
        self, agent: str, *, conversation: str | None = None, after: str | None = None, types: list[str] | None = None
    ) -> Iterator[StreamedEvent]:
        """Yields a conversation's events after a cursor or, without one, from now on. It resumes on any node."""
        after = after or self.agent.timeline(agent, conversation=conversation, limit=1)["cursor"]
        log = LogFollower(f"/v1/agents/{segment(agent)}/events", conversation=conversation, after=after, types=types)
        yield from self._resume(log)

    def follow_all(
        self,
        *,
        agents: list[str] | None = None,
        resources: list[str] | None = None,
        after: str | None = None,
        types: list[str] | None = None,
    ) -> Iterator[StreamedEvent]:
        """Is follow for the stored events of many agents, in the order of their commits."""
        after = after or self.events.head()["cursor"]
        log = LogFollower("/v1/events", agents=agents, resources=resources, after=after, types=types)
        yield from self._resume(log)

    def serve(self, *tools: Tool) -> None:
        """Offers tools to the agents that the token reaches, until Ctrl-C. It connects again when it loses its node."""
        asyncio.run(serve(self._nodes, tools))
