"""What the harness recorded of an episode. This is the evidence that rewards are paid on."""

from typing import Any, Literal

from msgspec import Struct

from leanagentrl.episode.annotation import Annotation

SHELL_TOOL = "bash"
SUBMIT_COMMAND = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"

Ending = Literal["submitted", "steps", "tokens", "context", "time", "sandbox", "harness", "game-over"]
"""The agent said that it was done; spent its budget of steps, tokens, context or time; ruined its sandbox;
its outside harness stopped with no work handed in; or its game came to an end."""


class Action(Struct, frozen=True):
    """A tool call that the model asked for. The shell's one argument is `command`."""

    tool: str
    arguments: dict[str, Any]

    @property
    def command(self) -> str | None:
        """None unless this asks the shell to run some text."""
        command = self.arguments.get("command")
        return command if self.tool == SHELL_TOOL and isinstance(command, str) else None


def shell(command: str) -> Action:
    return Action(SHELL_TOOL, {"command": command})


class Call(Struct, frozen=True):
    """An action and its result."""

    action: Action
    output: str
    exit_code: int | None
    """None if the call gave none: it ran out of time, or the tool is unknown."""


class Evidence(Struct, frozen=True):
    calls: list[Call] = []
    checks: dict[str, bool] = {}
    """Whether each check of the task's workflow held after the calls."""
    changed_files: list[str] | None = None
    """The files under the working directory that the calls changed, or None if that was not recorded."""


class Turn(Struct, frozen=True):
    """A step of a game."""

    state: Any
    """Before the move."""
    prompt: str
    move: Any
    """None if the reply held none."""
    legal: bool


class Step(Struct, frozen=True):
    """One model reply, with its tool calls and their results."""

    reply: str
    evidence: Evidence
    final: bool = False
    """The reply handed over the work, a plan or a summary, and so was not meant to act."""
    planning: bool = False
    summary: bool = False
    """The reply sums the work up for a context that starts afresh, or serves the harness in another way."""
    turn: Turn | None = None


class Episode(Struct, frozen=True):
    steps: list[Step]
    passed: bool
    ending: Ending
    initial_checks: dict[str, bool] = {}
    """Whether each check held before the first step."""
    plan: str | None = None
    """What the agent wrote, if it wrote a usable plan."""
    annotation: Annotation | None = None
    """None if no judge was asked."""
