"""Steps as the judge sees them: calls and results, and never the agent's replies."""

import json
from dataclasses import dataclass, replace
from typing import Any

from leanagentrl.episode.records import Call, Step
from leanagentrl.judge.question import shortened

BRIEF_COMMAND = 400
BRIEF_OUTPUT = 200
_SHOWN_FILES = 12
# Halves share this much, so that a line which is cut in one is whole in the other.
_OVERLAP = 120


def command_of(call: Call) -> str:
    action = call.action
    if action.command is not None:
        return action.command
    return f"{action.tool} {json.dumps(action.arguments, ensure_ascii=False)}"


def brief(index: int, step: Step) -> dict[str, Any]:
    """Enough to tell what the step is for."""
    calls = step.evidence.calls
    return {
        "step": index,
        "command": shortened("\n".join(map(command_of, calls)), BRIEF_COMMAND),
        "output": shortened("\n".join(call.output for call in calls), BRIEF_OUTPUT),
    }


@dataclass(frozen=True)
class Exhibit:
    """One call in full, or a part of one that is too long for a question."""

    step: int
    command: str
    output: str
    exit_code: int | None
    changed_files: list[str]
    partial: bool = False

    def shown(self) -> dict[str, Any]:
        shown = {"step": self.step, "command": self.command, "output": self.output, "exit": self.exit_code}
        rare = {"changed_files": self.changed_files, "partial": self.partial}
        return shown | {key: value for key, value in rare.items() if value}

    def split(self) -> list["Exhibit"]:
        """Smaller exhibits that together have all of it, or none if it is as small as can be."""
        part, named = replace(self, partial=True), shortened(self.command, BRIEF_COMMAND // 2)
        if self.output and len(self.command) > BRIEF_COMMAND:
            return [replace(part, output=""), replace(part, command=named)]
        if self.output:
            return [replace(part, output=half) for half in _halves(self.output)]
        return [replace(part, command=half) for half in _halves(self.command)]


def exhibits(index: int, step: Step) -> list[Exhibit]:
    files = step.evidence.changed_files or []
    more = [f"[and {len(files) - _SHOWN_FILES} more]"] if len(files) > _SHOWN_FILES else []
    named = [shortened(path, 80) for path in files[:_SHOWN_FILES]] + more
    return [
        Exhibit(index, command_of(call), call.output, call.exit_code, named) for call in step.evidence.calls
    ]


def _halves(text: str) -> list[str]:
    middle = len(text) // 2
    return [text[: middle + _OVERLAP], text[middle - _OVERLAP :]] if middle > 2 * _OVERLAP else []
