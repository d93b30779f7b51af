"""Other harnesses' tools, as the actions that the rules know."""

import re
import shlex
from typing import Any

from leanagentrl.episode.records import SUBMIT_COMMAND, Action, shell

_SHELL_TOOLS = {
    "bash",
    "bash_command",
    "exec_command",
    "execute_bash",
    "run_shell_command",
    "shell",
    "shell_command",
    "swe_agent_action",
    "terminal",
}
_WAITING_TOOLS = {"bashoutput", "sleep", "taskoutput", "wait"}
_SUBMIT_TOOLS = {"finish", "mark_task_complete", "submit", "task_complete"}
_SUBMIT_COMMAND = re.compile(rf"\s*(submit|{SUBMIT_COMMAND}|echo MINI_SWE_AGENT_FINAL_OUTPUT)(\s|;|$)")

WAIT = shell("wait")


def translate(action: Action, output: str) -> Action:
    """A shell command if the call runs one, `wait` if it waits, and otherwise the call as it is."""
    name, arguments = action.tool.lower(), action.arguments
    if name in _WAITING_TOOLS or (name == "write_stdin" and not arguments.get("chars")):
        return WAIT
    if name not in _SHELL_TOOLS:
        return action
    if isinstance(keystrokes := arguments.get("keystrokes"), str):
        return _typed(keystrokes, output)
    command = _command(arguments)
    if command is None:
        return action
    if name in ("execute_bash", "terminal") and not command:
        return WAIT  # OpenHands asks in this way for more of a running command's output.
    if arguments.get("is_input") in (True, "true"):
        return _input(command)
    if arguments.get("run_in_background") is True:
        command = f"{{ {command}\n}} &"
    if isinstance(folder := arguments.get("workdir"), str):
        command = f"cd {shlex.quote(folder)}\n{command}"
    return shell(command)


def submits(action: Action) -> bool:
    if action.command is not None:
        return _SUBMIT_COMMAND.match(action.command) is not None
    return action.tool.lower() in _SUBMIT_TOOLS


def _command(arguments: dict[str, Any]) -> str | None:
    match next((arguments[name] for name in ("command", "cmd", "raw_action") if name in arguments), None):
        case str(command) | ["bash" | "sh", "-c" | "-lc", str(command)]:
            return command
        case list(words):
            return shlex.join(map(str, words))
    return None


def _typed(keystrokes: str, screen: str) -> Action:
    """Keystrokes are a command if they end a line, unless the screen shows another program's prompt."""
    if not keystrokes.strip():
        return WAIT
    line = keystrokes.strip().partition("\n")[0]
    to_shell = f"$ {line}" in screen or f"# {line}" in screen or f" {line}" not in screen
    return shell(keystrokes) if keystrokes.endswith("\n") and to_shell else _input(keystrokes)


def _input(keystrokes: str) -> Action:
    return Action("input", {"keystrokes": keystrokes})
