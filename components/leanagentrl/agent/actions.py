"""The ways in which a model can ask for a command, and how each is answered."""

import re
from collections.abc import Sequence
from typing import ClassVar

from leanagentrl.agent.conversation import Message, Reply, Tools
from leanagentrl.episode.records import SHELL_TOOL, SUBMIT_COMMAND, Action, Call, shell
from leanagentrl.errors import InputError
from leanagentrl.spec.method import Agent

_ROLE = "You solve the user's task in a Linux shell, whose working directory and variables persist."
_SUBMIT = f"When the task is done, run exactly: {SUBMIT_COMMAND}"
_BLOCK = re.compile(r"^```(?:bash|sh|shell)?[ \t]*\n(.*?)\n?^```[ \t]*$", re.DOTALL | re.MULTILINE)


class CommandActions:
    """The whole reply is the command."""

    instruction = "Reply with one shell command and nothing else."
    tools: ClassVar[Tools] = None

    @property
    def system_prompt(self) -> str:
        return f"{_ROLE} {self.instruction} {_SUBMIT}"

    def parse(self, reply: Reply) -> list[Action]:
        return [shell(reply.content.strip())]

    def observe(self, reply: Reply, results: Sequence[str]) -> list[Message]:
        """The messages that answer a step."""
        told = "\n\n".join(results) or f"No command was run. {self.instruction} {_SUBMIT}"
        return [{"role": "user", "content": told}]


class TextActions(CommandActions):
    """Commands stand in fenced blocks."""

    instruction = "Think briefly, then give a command in a block that opens with ```bash and closes with ```."

    def parse(self, reply: Reply) -> list[Action]:
        return [shell(command) for command in _BLOCK.findall(reply.content)]


class ToolActions(CommandActions):
    """Commands are the model's native tool calls."""

    instruction = f"Call the {SHELL_TOOL} tool to run a command."
    tools: ClassVar[Tools] = [
        {
            "type": "function",
            "function": {
                "name": SHELL_TOOL,
                "description": "Runs a shell command, and gives its output and exit code.",
                "parameters": {
                    "type": "object",
                    "properties": {"command": {"type": "string", "description": "The command to run."}},
                    "required": ["command"],
                },
            },
        }
    ]

    def parse(self, reply: Reply) -> list[Action]:
        return reply.actions

    def observe(self, reply: Reply, results: Sequence[str]) -> list[Message]:
        calls = reply.message.get("tool_calls", [])
        return [
            {"role": "tool", "name": call["function"]["name"], "tool_call_id": call["id"], "content": result}
            for call, result in zip(calls, results, strict=True)
        ] or super().observe(reply, results)


def action_format(actions: str | None, calls_tools: bool) -> CommandActions:
    if actions in ("tools", None) and calls_tools:
        return ToolActions()
    if actions == "tools":
        raise InputError(
            "spec.agent.actions: the chat template has no tool calls in a known form; "
            "set spec.agent.actions to text"
        )
    return CommandActions() if actions == "command" else TextActions()


def first_messages(settings: Agent, actions: CommandActions, task: str) -> list[Message]:
    system = actions.system_prompt if settings.system_prompt is None else settings.system_prompt
    asked = {"role": "user", "content": task}
    return [{"role": "system", "content": system}, asked] if system else [asked]


def result_of(call: Call) -> str:
    status = "" if call.exit_code is None else f"(exit_code={call.exit_code})"
    return f"{call.output.rstrip()}\n{status}".strip()
