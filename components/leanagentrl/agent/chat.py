"""A model's chat format, applied to new messages alone so that history is never encoded again."""

from collections import deque
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import cast

import jinja2
import numpy as np
from transformers import AutoConfig, AutoTokenizer, GenerationConfig

from leanagentrl.agent.actions import action_format, first_messages
from leanagentrl.agent.conversation import DEFAULT_CONTEXT_TOKENS, Message, Reply, Tools, UnusableChatError
from leanagentrl.agent.reader import Reader
from leanagentrl.episode.records import shell
from leanagentrl.errors import InputError
from leanagentrl.spec.method import Agent

_REMEMBERED = 16
_ANY_TOOL = {"name": "look", "description": "Looks.", "parameters": {"type": "object", "properties": {}}}


class Chat:
    def __init__(self, model: Path, template: str | None, max_context_tokens: int | None = None) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(model)
        self.config = AutoConfig.from_pretrained(model)
        if template is not None:
            self.tokenizer.chat_template = template
        if not self.tokenizer.chat_template:
            raise InputError("spec.model.chatTemplate: the model has no chat template, so the job needs one")
        text_config = self.config.get_text_config()
        limit: int = getattr(text_config, "max_position_embeddings", DEFAULT_CONTEXT_TOKENS)
        self.context_tokens = max_context_tokens or min(limit, DEFAULT_CONTEXT_TOKENS)
        if self.context_tokens > limit:
            raise InputError(f"spec.agent.maxContextTokens: the model's limit is {limit}")
        has_defaults = (model / "generation_config.json").exists()
        ends = (GenerationConfig.from_pretrained(model) if has_defaults else text_config).eos_token_id
        candidates = [self.tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])]
        self.end_tokens = sorted({token for token in candidates if token is not None})
        self.count = lru_cache(_REMEMBERED)(self._count)
        """The tokens of a text."""
        self._starts: deque[list[int]] = deque(maxlen=_REMEMBERED)
        """Of made-up chats, to the end of their reply."""
        self.reader = Reader(self.tokenizer, self.config, self._tool_prompt())

    def opening(self, messages: Sequence[Message], tools: Tools) -> list[int]:
        """The tokens of the messages, up to the start of the reply to them."""
        try:
            tokens = self.tokenizer.apply_chat_template(
                list(messages),
                tools=list(tools) if tools else None,
                add_generation_prompt=True,
                return_dict=False,
                tokenizer_kwargs={"verbose": False},  # The conversation keeps to the context itself.
                # A command that prints a control token must not be able to end its own turn.
                sanitize_control_tokens=True,
            )
        except (jinja2.TemplateError, TypeError, ValueError, LookupError) as error:
            raise UnusableChatError(str(error)) from None
        return cast(list[int], tokens)

    def bridge(self, reply: Sequence[int], messages: Sequence[Message], tools: Tools) -> list[int]:
        """The tokens from the end of a sampled reply, through `messages`, to the start of the next reply.

        Two made-up chats differ in one reply and nothing else. The tokens that they end with in common
        are what the template puts after a reply. A chat that starts as an earlier one did needs no second.
        """
        first = self._made_up("0", messages, tools)
        if not (start := next((each for each in self._starts if first[: len(each)] == each), None)):
            pairs = enumerate(
                zip(reversed(first), reversed(self._made_up("1", messages, tools)), strict=False)
            )
            shared = next((count for count, (one, other) in pairs if one != other), None)
            if shared is None:
                raise UnusableChatError("it leaves the model's earlier replies out")
            self._starts.append(start := first[: len(first) - shared])
        bridge = first[len(start) :]
        return bridge[1:] if bridge and reply and self._closes_alike(reply[-1], bridge[0]) else bridge

    def text(self, tokens: Sequence[int]) -> str:
        said = [token for token in tokens if token not in self.end_tokens]
        return cast(str, self.tokenizer.decode(np.array(said, np.int32)))  # A list is checked item by item.

    def _count(self, text: str) -> int:
        options = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
        return len(self.tokenizer.encode(text, **options))

    def _made_up(self, reply: str, messages: Sequence[Message], tools: Tools) -> list[int]:
        return self.opening([_said("user", "?"), _said("assistant", reply), *messages], tools)

    def _tool_prompt(self) -> str | None:
        """What the template says when there are tools. None if it takes no notice of them."""
        question = [_said("user", "?")]
        try:
            with_tools = self.opening(question, [{"type": "function", "function": _ANY_TOOL}])
            return None if with_tools == self.opening(question, None) else self.text(with_tools)
        except UnusableChatError as error:
            raise _unusable_template(error) from None

    def _closes_alike(self, sampled: int, templated: int) -> bool:
        """Whether the model has already closed its turn as the template would."""
        if templated in self.end_tokens:
            return sampled in self.end_tokens
        return self.text([sampled]).endswith(self.text([templated]))


def check_carries_episodes(chat: Chat, settings: Agent) -> None:
    """A template that cannot carry an episode should fail now, and not in the middle of one."""
    actions = action_format(settings.actions, chat.reader.calls_tools)
    reply = Reply(0, "", "", "", [shell("ls")], 0, 0)
    try:
        chat.opening(first_messages(settings, actions, "?"), actions.tools)
        chat.bridge([], actions.observe(reply, ["?"]), actions.tools)
    except UnusableChatError as error:
        raise _unusable_template(error) from None


def _unusable_template(error: ValueError) -> InputError:
    return InputError(f"spec.model.chatTemplate: the chat template cannot be used: {error}")


def _said(role: str, content: str) -> Message:
    return {"role": role, "content": content}
