"""Whether a task may be about something that the agent leaves running. Harbor's format does not say.

Such a task fails if the agent's processes are killed before its tests. In any other they could only serve to
cheat, by reading the tests as they arrive. So they are killed only if the instruction, the reference solution
and the tests are all without a sign of one. run/referee.py finds the tasks that these signs miss."""

import re
from pathlib import Path

from leanagentrl.errors import InfrastructureError
from leanagentrl.tasks.task import Task

_ASKED_FOR = re.compile(
    r"\b(background|daemon|running|serv(e|ing|ice)|listen|ports?\b|cron|watch|monitor|start|launch|boot)",
    re.I,
)
_STARTED = re.compile(
    rb"(?<![&>|<])&(?![&>\d])|nohup|setsid|disown|daemon|tmux|screen|service|systemctl|\bstart\b|Popen|coproc"
)
# A test can only reach a process, look for it, or wait for what it does.
_LOOKED_FOR = re.compile(
    rb"localhost|127\.0\.0\.1|0\.0\.0\.0|socket|\.sock\b|fifo"
    rb"|/proc/|pgrep|psutil|\bpid|\bps\b|\bkill\b|tmux"
    rb"|sleep|\bpoll|inotify",
    re.I,
)
_READ_BYTES = 2**18


def is_about_processes(task: Task) -> bool:
    try:
        return bool(
            _ASKED_FOR.search(task.instruction)
            or _scripts_have(task.folder / "solution", _STARTED)
            or _scripts_have(task.folder / "tests", _LOOKED_FOR)
        )
    except OSError as error:
        raise InfrastructureError(f"the files of {task.name} cannot be read: {error}") from None


def _scripts_have(folder: Path, sign: re.Pattern[bytes]) -> bool:
    for path in folder.rglob("*"):
        if path.suffix in (".sh", ".py") and path.is_file():
            with path.open("rb") as file:
                if sign.search(file.read(_READ_BYTES)):
                    return True
    return False
