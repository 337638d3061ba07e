import asyncio
import inspect
import re
import threading
import typing
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import pydantic
import pydantic_core

from ._errors import error
from .types import CallResult

# The node cuts a result at half of this, and says so. Far more could pass its limit on frames.
LONGEST_TEXT = 256 << 10


class Deferred(Exception):
    """What a tool raises to say that its result comes later, by agent.finish with the call's idempotency_key."""


@dataclass
class Call:
    """On whose behalf a tool runs. A tool gets it by having a parameter of this type."""

    agent: str = ""
    conversation: str | None = None
    run: str = ""
    principal: str | None = None
    """Who sent the message that the run answers."""
    idempotency_key: str = ""
    """The call's ID, which is the same each time that it is sent."""
    cancelled: threading.Event = field(default_factory=threading.Event)
    """Set when the call is cancelled, times out or loses its connection. An async tool's task is cancelled too."""
    cost_usd: float | None = None
    """What the call cost, which budgets count. It holds for a call that fails, too."""
    _report: Callable[[float, float | None], None] | None = None

    def progress(self, done: float, total: float | None = None) -> None:
        """Tells the run's readers how far the call has come."""
        if self._report:
            self._report(done, total)


class Tool:
    """A function that agents can call, as workers/NAME."""

    def __init__(self, function: Callable[..., Any], name: str, annotations: dict[str, bool]) -> None:
        if not re.fullmatch(r"[\w.-]{1,128}", name, re.ASCII):
            raise error("invalid_request", f"tool {name!r}: its name must be 1 to 128 letters, digits, dots, - or _")
        hints = typing.get_type_hints(function, include_extras=True)
        parameters = inspect.signature(function).parameters
        self.name, self._function = name, function
        self._call_parameters = [key for key in parameters if hints.get(key) is Call]
        # A field's own name could clash with one of BaseModel's, such as schema or copy, so each goes by an alias.
        self._keys = {f"field_{key}": key for key in parameters if hints.get(key) is not Call}
        fields: dict[str, Any] = {
            field: (hints.get(key, Any), _default_of(parameters[key])) for field, key in self._keys.items()
        }
        config = pydantic.ConfigDict(alias_generator=self._keys.__getitem__, extra="forbid")
        self._arguments = pydantic.create_model(name, __config__=config, **fields)
        self.listing = {
            "name": name,
            "description": inspect.getdoc(function) or "",
            "inputSchema": self._arguments.model_json_schema(),
            "annotations": annotations,
        }

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    async def run(self, arguments: Any, call: Call) -> Any:
        """Checks the arguments and calls the function, in a thread unless it is async."""
        checked = self._arguments.model_validate(arguments)
        given = {key: getattr(checked, field) for field, key in self._keys.items()}
        given.update(dict.fromkeys(self._call_parameters, call))
        if inspect.iscoroutinefunction(self._function):
            return await self._function(**given)
        # asyncio's own pool has only a few threads, and a call that waited for one would spend its timeout there.
        thread = ThreadPoolExecutor(max_workers=1)
        try:
            return await asyncio.wrap_future(thread.submit(self._function, **given))
        finally:
            thread.shutdown(wait=False)


def _default_of(parameter: inspect.Parameter) -> Any:
    return ... if parameter.default is parameter.empty else parameter.default


@typing.overload
def tool(function: Callable[..., Any], /) -> Tool: ...
@typing.overload
def tool(
    *, name: str | None = None, read_only: bool = False, idempotent: bool = False, open_world: bool = False
) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    read_only: bool = False,
    idempotent: bool = False,
    open_world: bool = False,
) -> Tool | Callable[[Callable[..., Any]], Tool]:
    """Makes a tool of a function. The model is shown its docstring, and a schema from its type hints.

    read_only says that it changes nothing, so it needs no approval by default. idempotent says that a second call
    with the same idempotency_key does no more. A tool that is neither never runs twice without a person's approval.
    open_world says that its results hold outside content, such as a web page.
    """
    annotations = {"readOnlyHint": read_only, "idempotentHint": idempotent, "openWorldHint": open_world}

    def make(function: Callable[..., Any]) -> Tool:
        return Tool(function, name or function.__name__, annotations)

    return make if function is None else make(function)


def result_of(value: Any) -> CallResult:
    """The result of a tool that returned this value, or raised this exception, for agent.finish.

    A string reaches the model as it is, and anything else as JSON.
    """
    if isinstance(value, Exception):
        return {**result_of(str(value) or type(value).__name__), "isError": True}
    text = value if isinstance(value, str) else pydantic_core.to_json(value, inf_nan_mode="null").decode()
    result: CallResult = {"content": [{"type": "text", "text": text[:LONGEST_TEXT]}]}
    if not isinstance(value, str) and text.startswith("{") and len(text) <= LONGEST_TEXT // 2:
        result["structuredContent"] = pydantic_core.from_json(text)
    return result
