"""mini-swe-agent's `.traj.json` files. Version 2 records what it ran, whichever API the model spoke."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct, field

from leanagentrl.episode.records import shell
from leanagentrl.recorded import openai
from leanagentrl.recorded.records import Run
from leanagentrl.recorded.turns import Content, Result, Turn, exchanges, steps, text


class _Action(Struct):
    command: Any


class _Extra(Struct):
    actions: list[_Action] | None = None
    raw_output: str | None = None
    returncode: int | None = None
    interrupt_type: str | None = None
    model_response: Any = None


class _Message(Struct):
    role: str | None = None
    content: Content = None
    extra: _Extra = field(default_factory=_Extra)

    @property
    def is_step(self) -> bool:
        # A reply that did not parse is left out, and the complaint about it stands in its place.
        return self.extra.actions is not None or self.extra.interrupt_type == "FormatError"


class _File(Struct):
    messages: list[_Message]


def read(document: dict[str, Any]) -> Run:
    if document["trajectory_format"] == "mini-swe-agent-1":
        return openai.read(document.get("messages"))
    messages = msgspec.convert(document, _File).messages
    turns = [_turn(*each) for each in exchanges(messages, lambda message: message.is_step)]
    task = next((message.content for message in messages if message.role == "user"), "")
    return Run(steps(turns), text(task))


def _turn(reply: _Message, answers: Sequence[_Message]) -> Turn:
    if reply.extra.actions is None:
        return Turn(str(reply.extra.model_response or ""), [], answered=True)
    extras = (answer.extra for answer in answers)
    results = (Result(extra.raw_output, extra.returncode) for extra in extras if extra.raw_output is not None)
    calls = [(shell(str(action.command)), next(results, None)) for action in reply.extra.actions]
    return Turn(text(reply.content), calls, answered=True)
