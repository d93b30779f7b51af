"""The seam between whatever drives an episode and the model that replies in it."""

import hashlib
import json
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Protocol

import msgspec

from leanagentrl.episode.records import Action
from leanagentrl.episode.trace import Trace

Message = dict[str, Any]
"""As chat templates take it: OpenAI's form, but the arguments of a tool call are a mapping."""
Tools = list[dict[str, Any]] | None

DEFAULT_CONTEXT_TOKENS = 32_768
_MAX_DEPTH = 32


class ContextFullError(Exception):
    def __init__(self, prompt_tokens: int) -> None:
        super().__init__(f"a prompt of {prompt_tokens} tokens leaves no room for a reply")
        self.prompt_tokens = prompt_tokens


class UnusableChatError(ValueError):
    """The chat template refuses the messages."""


@dataclass(frozen=True)
class Sampling:
    temperature: float
    max_reply_tokens: int
    stop: Sequence[str] = ()


@dataclass(frozen=True)
class Reply:
    number: int
    """Its step in the trace. Replies are numbered as they finish."""
    text: str
    """All of it but the stop string and the end-of-turn token."""
    content: str
    reasoning: str
    """What stands here is a draft, even if the reply was cut off in it."""
    actions: list[Action]
    """Its tool calls. If one is malformed there are none, and their text is content."""
    prompt_tokens: int
    reply_tokens: int
    cut_off: bool = False
    stop_string: str | None = None

    @property
    def message(self) -> Message:
        message: Message = {"role": "assistant", "content": self.content}
        if self.reasoning:
            message["reasoning_content"] = self.reasoning
        if self.actions:
            message["tool_calls"] = [
                {
                    "id": f"call{self.number:03d}{index:02d}",
                    "type": "function",
                    "function": {"name": action.tool, "arguments": action.arguments},
                }
                for index, action in enumerate(self.actions)
            ]
        return message


class Conversation(Protocol):
    """One episode's exchange with the model. Calls may overlap, and a cancelled one leaves nothing behind."""

    @property
    def context_tokens(self) -> int: ...

    @property
    def calls_tools(self) -> bool: ...

    async def reply(self, messages: Sequence[Message], tools: Tools, sampling: Sampling) -> Reply:
        """`messages` is the whole history, which need not go on from that of any earlier call."""

    def count(self, messages: Sequence[Message], tools: Tools) -> int:
        """The tokens of the prompt. An endpoint estimates this, and the next."""

    def text_tokens(self, text: str) -> int: ...

    def trace(self) -> Trace: ...


def checked_actions(calls: Sequence[tuple[Any, Any]]) -> list[Action]:
    """From names and arguments. Raises ValueError for what the journal could not hold."""
    actions = [{"tool": name, "arguments": arguments} for name, arguments in calls]
    if not _nests_within(actions, _MAX_DEPTH):
        raise ValueError("the arguments nest too deeply")
    try:
        return msgspec.json.decode(msgspec.json.encode(actions), type=list[Action])
    except (TypeError, OverflowError) as error:
        raise ValueError(str(error)) from None


def split_thinking(text: str, opened: bool = False) -> tuple[str, str]:
    """Reasoning and content. `opened` says that the prompt has opened the thinking."""
    if not (opened or text.lstrip().startswith("<think>")):
        return "", text
    reasoning, _, content = text.partition("</think>")
    return reasoning.strip().removeprefix("<think>").strip(), content.strip()


def _essence(message: Message) -> Any:
    """Harnesses trim the replies that they send back, and may give the calls ids of their own."""
    if message["role"] != "assistant":
        return message["role"], message.get("content")
    functions = [call["function"] for call in message.get("tool_calls") or []]
    return [
        *(str(message.get(part) or "").strip() for part in ("content", "reasoning_content")),
        [(each["name"], each["arguments"]) for each in functions],
    ]


class Digests:
    """One for each start of a history, from the empty one on. It hashes only what the last did not have."""

    def __init__(self) -> None:
        self._history: list[Any] = []
        self._starts = [b""]

    def __call__(self, messages: Sequence[Message], tools: Tools) -> list[bytes]:
        history: list[Any] = [tools or None, *messages]
        pairs = enumerate(zip(history, self._history, strict=False))
        same = next(
            (at for at, (now, before) in pairs if now != before), min(len(history), len(self._history))
        )
        del self._history[same:], self._starts[same + 1 :]
        for each in history[same:]:
            self._starts.append(_digest(self._starts[-1], _essence(each) if self._history else each))
            self._history.append(deepcopy(each))  # The caller may change its own.
        return self._starts[1:]


def _digest(before: bytes, value: Any) -> bytes:
    return hashlib.sha256(before + json.dumps(value, sort_keys=True).encode()).digest()


def _nests_within(value: Any, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    children = value.values() if isinstance(value, dict) else value
    return depth > 0 and all(_nests_within(child, depth - 1) for child in children)
