"""One container, from its creation to its removal, and the stream into it."""

import asyncio
import json
import logging
import secrets
import signal
import tempfile
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from leanagentrl.errors import InfrastructureError
from leanagentrl.sandbox.base import SandboxRuinedError
from leanagentrl.sandbox.child import Child
from leanagentrl.sandbox.container_engine import CALL_SECONDS, Engine
from leanagentrl.spec.base import size_bytes
from leanagentrl.toolchain import scratch_dir

DISK_POLL_SECONDS = 10.0

# It makes the container, and removes it when its input ends: however we end, and whenever. It is no child of
# ours and has a session of its own, so what kills us and our children spares it.
_KEEPER = """
engine=$1 name=$2; shift 2; exec 3<&0
{
  trap '' HUP INT TERM PIPE
  "$engine" create --name "$name" "$@" >/dev/null 3<&-; echo $?
  read -r _ <&3
  "$engine" rm --force --volumes "$name" >/dev/null 3<&-; echo removed $?
} &
"""
_MEASURING_SHARE = 0.1

log = logging.getLogger(__name__)


class Container:
    def __init__(self, engine: Engine, name: str, client: Child, folder: Path) -> None:
        """`folder` is the client's working directory."""
        self._out_of_memory = folder / "oom"  # podman's monitor writes it there, and podman 4 overlooks it.
        self._engine, self._name, self._client = engine, name, client
        self._ruin: str | None = None
        self.send, self.receive = client.send, client.receive

    async def reattach(self) -> None:
        """The client lives as long as the container, so there is only the question of how it ended."""
        if self._client.process.poll() is None:
            return
        if self._ruin:
            raise SandboxRuinedError(self._ruin)
        state = json.loads(await self._inspect("--format={{json .State}}"))
        code, complaint = state["ExitCode"], self._client.complaint()
        if state["Status"] not in ("exited", "stopped"):
            raise InfrastructureError(f"container {self._name} was lost; does it have bash 5? {complaint}")
        if state["OOMKilled"] or self._out_of_memory.exists():
            raise SandboxRuinedError("the sandbox went over its memory limit")
        # The supervisor ends with 0 only when its stream is closed.
        if code in (0, 128 + signal.SIGKILL, 255, -1):
            raise InfrastructureError(f"container {self._name} was killed from outside. {complaint}".strip())
        raise SandboxRuinedError(f"the sandbox ended with code {code}. {complaint}".strip())

    async def hold_disk_cap(self, disk: str, measuring: asyncio.Lock) -> None:
        """An engine can set a quota on few file systems. A walk of the files is dear, so they take turns."""
        pause = DISK_POLL_SECONDS
        while True:
            await asyncio.sleep(pause)
            with suppress(InfrastructureError, ValueError):
                async with measuring:
                    started = time.monotonic()
                    written = int(await self._inspect("--size", "--format={{json .SizeRw}}"))
                pause = max(DISK_POLL_SECONDS, (time.monotonic() - started) / _MEASURING_SHARE)
                if written > size_bytes(disk):
                    self._ruin = "the sandbox went over its disk limit"
                    await self._engine.call("kill", self._name)

    async def _inspect(self, *options: str) -> str:
        return await self._engine.call("container", "inspect", *options, self._name)


@asynccontextmanager
async def running(engine: Engine, arguments: Sequence[str]) -> AsyncIterator[Container]:
    name = f"larl-sandbox-{secrets.token_hex(8)}"
    clients: list[Child] = []
    async with AsyncExitStack() as stack:
        try:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="larl-", dir=scratch_dir()))
            keeper = stack.enter_context(Child(["sh", "-c", _KEEPER, "sh", engine.program, name, *arguments]))
            stack.push_async_callback(_remove, name, keeper, clients)
            async with asyncio.timeout(CALL_SECONDS):
                if not (await keeper.receive()).startswith(b"0"):
                    raise EOFError(keeper.complaint())
            start = [engine.program, "start", "--attach", "--interactive", name]
            clients.append(Child(start, cwd=folder))
        except (OSError, EOFError) as error:
            raise InfrastructureError(f"a container could not be made: {str(error) or 'timed out'}") from None
        yield Container(engine, name, clients[0], Path(folder))


async def _remove(name: str, keeper: Child, clients: Sequence[Child]) -> None:
    """The client goes last: killed while it starts the container, it could leave half of one."""
    answer = b""
    try:
        with suppress(OSError, EOFError):
            keeper.end_input()
            await keeper.reap()
            async with asyncio.timeout(CALL_SECONDS):
                while b"removed" not in answer:
                    answer += await keeper.receive()
    finally:
        for client in clients:
            with client:
                client.process.kill()
                await client.reap()
    if b"removed 0" not in answer:
        log.warning("Container %s may be left: %s", name, keeper.complaint())
