"""SWE-agent's `.traj` files. Each of its tools is a shell command, and it records no exit codes."""

from typing import Any

import msgspec
from msgspec import Struct, field

from leanagentrl.episode.records import shell
from leanagentrl.recorded.records import Run
from leanagentrl.recorded.turns import Content, Result, Turn, steps, text


class _Step(Struct):
    action: str
    observation: str | None = None
    response: str = ""


class _Message(Struct):
    role: str
    content: Content = None
    is_demo: bool = False


class _Info(Struct):
    exit_status: str | int | None = None


class _File(Struct):
    trajectory: list[_Step]
    history: list[_Message] = []
    info: _Info = field(default_factory=_Info)


def read(document: dict[str, Any]) -> Run:
    file = msgspec.convert(document, _File)
    recorded = file.trajectory
    if recorded and not recorded[-1].action and "exit_" in str(file.info.exit_status):
        recorded = recorded[:-1]  # The harness's own note of why it stopped.
    task = next((each.content for each in file.history if each.role == "user" and not each.is_demo), "")
    return Run(steps([_turn(step) for step in recorded]), text(task))


def _turn(step: _Step) -> Turn:
    result = None if step.observation is None else Result(step.observation)
    return Turn(step.response, [(shell(step.action), result)] if step.action else [], answered=True)
