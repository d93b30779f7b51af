"""From a format's replies and results to steps."""

import json
import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, TypeVar

from msgspec import Struct

from leanagentrl.episode.records import Action, Call, Evidence, Step, shell
from leanagentrl.recorded.tools import submits, translate

Content = str | list[dict[str, Any]] | None
"""Text, or a list of parts such as text and images."""

_M = TypeVar("_M")

_BLOCK = re.compile(r"```(bash|sh|shell|mswea_bash_command)[ \t\r]*\n(.*?)(\n```|\Z)", re.DOTALL)
_EXIT_CODE_FIRST = re.compile(r'(?:<returncode>|\{\s*"returncode": |Exit code:? )(-?\d{1,9})')
_EXIT_CODE_LAST = re.compile(r"\s*\(exit_code=(-?\d{1,9})\)\s*$")


class Result(Struct, frozen=True):
    output: str
    exit_code: int | None = None

    @classmethod
    def of_text(cls, text: str) -> "Result":
        """Finds the exit code where harnesses write it."""
        if last := _EXIT_CODE_LAST.search(text, max(len(text) - 32, 0)):
            return cls(text[: last.start()], int(last[1]))
        first = _EXIT_CODE_FIRST.match(text)
        return cls(text, int(first[1]) if first else None)


class Turn(Struct, frozen=True):
    reply: str
    calls: list[tuple[Action, Result | None]]
    """The usable calls, each with its result if that was recorded."""
    answered: bool
    """The harness wrote back, so it did not take the reply as final."""


def text(content: Content) -> str:
    """A part that is not text stands as its JSON, so that two different images are different results."""
    if not isinstance(content, list):
        return content or ""
    return "\n".join(
        part["text"] if isinstance(part.get("text"), str) else json.dumps(part) for part in content
    )


def fenced(reply: str, answer: str | None) -> Turn:
    """A turn of a run that has no tool calls. Beside real ones, a fenced block is only an illustration."""
    found = [
        (kind, block) for kind, block, closed in _BLOCK.findall(reply.rpartition("</think>")[2]) if closed
    ]
    # mini-swe-agent runs only the blocks of its own kind.
    blocks = [block for kind, block in found if kind.startswith("mswea")] or [block for _, block in found]
    result = None if answer is None else Result.of_text(answer)
    return Turn(reply, [(shell("\n".join(blocks)), result)] if blocks else [], answer is not None)


def exchanges(messages: Sequence[_M], is_reply: Callable[[_M], bool]) -> list[tuple[_M, Sequence[_M]]]:
    """Each reply, with the messages between it and the next."""
    starts = [index for index, message in enumerate(messages) if is_reply(message)]
    return [(messages[start], messages[start + 1 : end]) for start, end in pairwise([*starts, len(messages)])]


def steps(turns: Sequence[Turn]) -> list[Step]:
    return [step(turn, number, number == len(turns)) for number, turn in enumerate(turns, 1)]


def step(turn: Turn, number: int, last: bool) -> Step:
    # It names its step, because two unknown results must not count as the same result.
    unknown = Result(f"(no result was recorded in step {number})")
    calls = []
    for action, recorded in turn.calls:
        result = recorded or unknown
        calls.append(Call(translate(action, result.output), result.output, result.exit_code))
    final = any(submits(call.action) for call in calls) if calls else last and not turn.answered
    return Step(turn.reply, Evidence(calls), final)
