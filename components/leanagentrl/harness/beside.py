"""A harness as a process of the rollout worker, whose commands we run in the sandbox."""

import asyncio
import os
import shlex
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import msgspec
from aiohttp import web

from leanagentrl.errors import InfrastructureError
from leanagentrl.gateway.server import as_json, body_of
from leanagentrl.harness.launch import INSTRUCTION, LOG, LOG_BYTES, Exit, Launch
from leanagentrl.harness.session import Session
from leanagentrl.harness.workspace import Workspace
from leanagentrl.toolchain import scratch_dir

_POLL_SECONDS = 0.1
_KILLED = (128 + signal.SIGKILL, 128 + signal.SIGTERM)


class _Command(msgspec.Struct, forbid_unknown_fields=True):
    command: str
    seconds: Annotated[float, msgspec.Meta(gt=0)] | None = None
    variables: dict[str, str] = {}
    own: bool = False
    """It is the harness's and not the model's, so its output is no evidence and is hardly cut."""


def sandbox_route(session: Session, workspace: Workspace) -> web.RouteDef:
    async def run(request: web.Request) -> web.Response:
        asked = await body_of(request, msgspec.json.Decoder(_Command).decode)
        session.refuse_if_over()
        most = min(workspace.environment.command_seconds, session.clock.left)
        seconds = max(min(asked.seconds or most, most), 0.001)
        exports = "".join(f"export {shlex.quote('='.join(each))}; " for each in asked.variables.items())
        script = exports + asked.command
        result = await session.clock.charged(
            workspace.execute(script, seconds) if asked.own else workspace.run(asked.command, script, seconds)
        )
        return as_json({"output": result.output, "exit_code": result.exit_code})

    return web.post("/sandbox", run)


async def run_beside(launch: Launch) -> Exit:
    """It has none of the worker's variables but PATH, and an empty folder for a home."""
    try:
        with tempfile.TemporaryDirectory(
            prefix="larl-harness-", dir=scratch_dir(), ignore_cleanup_errors=True
        ) as folder:
            ended = await _run(launch, Path(folder))
    except OSError as error:
        raise InfrastructureError(f"the harness could not be run: {error}") from error
    if (ended.code or 0) < 0 or ended.code in _KILLED:  # No command of the model's can reach it.
        raise InfrastructureError("the harness was killed from outside: does the worker have enough memory?")
    return ended


async def _run(launch: Launch, folder: Path) -> Exit:
    for name, text in launch.files.items():
        (folder / name).write_text(text, encoding="utf-8", errors="replace")
    own = dict.fromkeys(("HOME", "TMPDIR", "LARL_FILES"), str(folder))
    variables = {"PATH": os.environ.get("PATH", os.defpath), "LANG": "C.UTF-8"} | own | launch.variables
    with (folder / INSTRUCTION).open("rb") as instruction, (folder / LOG).open("w+b") as log:
        # Without awaiting, so that no cancellation comes between the process and its removal.
        process = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", "bash", "-c", launch.command],
            env=variables,
            cwd=folder,
            stdin=instruction,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                await asyncio.sleep(_POLL_SECONDS)
        finally:
            with suppress(ProcessLookupError):  # It is not yet reaped, so the group is still its own.
                os.killpg(process.pid, signal.SIGKILL)
            await asyncio.to_thread(process.wait)
        log.seek(max(0, log.seek(0, os.SEEK_END) - LOG_BYTES))
        return Exit(process.returncode, log.read().decode(errors="replace"))
