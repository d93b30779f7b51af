"""tmux for Terminus. Benchmarks' images seldom have it, and without a network it cannot install its own."""

import asyncio
import re
from pathlib import Path

from leanagentrl.sandbox.files import File
from leanagentrl.sandbox.shell import Shell
from leanagentrl.toolchain import installed

VERSION = "3.6a"
FOLDER = "/tmp/.larl-tmux"

_FINDS_TMUX = "command -v tmux"
_FILES = ("bin/tmux", "lib/libtinfo.so.6", "lib/libevent_core-2.1.so.7")
"""Beside these it needs only glibc, 2.17 or later."""
_SECONDS = 60
_OWN_PROCESSES = f"""
PATH={FOLDER}/bin:$PATH
tmux pipe-pane -t =terminus-2:
read -r server pane < <(tmux list-panes -t =terminus-2: -F '#{{pid}} #{{pane_pid}}')
[[ $(</proc/$pane/comm) == bash ]] && echo "$server $pane"
"""


def own_tmux() -> Path:
    return installed("tmux", VERSION)


async def bring_tmux(shell: Shell) -> None:
    if await shell.probe([_FINDS_TMUX], _SECONDS) != [True]:
        prefix = await asyncio.to_thread(own_tmux)
        await shell.upload({name: File(prefix / name, executable=True) for name in _FILES}, FOLDER)


async def overlook_terminal(shell: Shell) -> None:
    """Terminus's own tmux and shell would pass for something that the agent left running."""
    found = await shell.execute(_OWN_PROCESSES, _SECONDS, 64)
    if found.exit_code == 0:
        shell.harness_processes = re.findall("[0-9]+", found.output)
