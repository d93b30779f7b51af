"""Sandboxes on this machine: the host's programs, read-only, in namespaces of their own."""

import asyncio
import io
import json
import os
import signal
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from leanagentrl.errors import InfrastructureError, InputError
from leanagentrl.sandbox.base import (
    SUPERVISOR_ARGUMENTS,
    SUPERVISOR_VARIABLE,
    SandboxRuinedError,
    Stream,
    supervisor_script,
)
from leanagentrl.sandbox.bubblewrap_command import SUPERVISOR, VARIABLES, bash_in_a_sandbox, memory_file
from leanagentrl.sandbox.child import PATIENCE_SECONDS, PREAMBLE, Child
from leanagentrl.sandbox.room import check_this_machine, fitted
from leanagentrl.sandbox.users import ROOT
from leanagentrl.spec.base import size_bytes
from leanagentrl.spec.needs import Needs
from leanagentrl.spec.sandbox import Sandbox

_MEMORY_POLL_SECONDS = 0.5
_READ_BYTES = 2**12


def beyond_bubblewrap(needs: Needs) -> str:
    """Why a task needs a container, if it does."""
    if needs.image:
        return f"the task runs in the image {needs.image}."
    return next((f"the task runs as the user {user}." for user in needs.users if user not in ROOT), "")


class Bubblewrap:
    ahead = 0  # One starts in milliseconds.

    def __init__(self, limits: Sandbox) -> None:
        self._limits = limits
        self._host_works = False

    def check(self, needs: Needs) -> None:
        if reason := beyond_bubblewrap(needs):
            raise InputError(f"bubblewrap has the host's programs and one user, but {reason}")
        check_this_machine(self._limits, needs)
        if not self._host_works:
            _check_host(self._limits)
            self._host_works = True

    def trouble(self) -> str:
        return ""

    async def pull_ahead(self, needs: Needs) -> None:
        """There are no images."""

    async def tidy(self) -> None:
        """A sandbox dies with its process."""

    @asynccontextmanager
    async def open(self, needs: Needs) -> AsyncIterator[Stream]:
        self.check(needs)
        async with AsyncExitStack() as stack:
            try:
                sandbox = _Sandbox(fitted(self._limits, needs), stack)
            except OSError as error:
                raise InfrastructureError(f"a sandbox could not be started: {error}") from error
            yield sandbox


class _Sandbox:
    def __init__(self, limits: Sandbox, stack: AsyncExitStack) -> None:
        self._ruin: str | None = None
        self._info = stack.enter_context(memory_file())
        confine = f"ulimit -u {limits.processes}; ulimit -d {size_bytes(limits.memory) // 1024}; ulimit -c 0"
        script = supervisor_script(f"{PREAMBLE}; _confine() {{ {confine}; }}")
        with bash_in_a_sandbox(limits, self._info) as (command, descriptors):
            variables = {**VARIABLES, SUPERVISOR_VARIABLE: script}
            self._child = Child([*command, *SUPERVISOR_ARGUMENTS], env=variables, pass_fds=descriptors)
        stack.enter_context(self._child)
        self._process, self.send, self.receive = self._child.process, self._child.send, self._child.receive
        stack.push_async_callback(self._child.reap)
        stack.callback(self._kill)
        stack.callback(asyncio.create_task(self._hold_memory_cap(limits.memory)).cancel)

    async def reattach(self) -> None:
        """A socket cannot drop, so there is only the question of how the sandbox ended, if it has."""
        if self._process.poll() is None:
            return
        code = self._process.returncode
        if self._ruin is None and (code < 0 or code == 128 + signal.SIGKILL):
            raise InfrastructureError("the sandbox was killed from outside")
        complaint = self._child.complaint()
        raise SandboxRuinedError(self._ruin or f"the sandbox ended with code {code}. {complaint}".strip())

    def _supervisor(self) -> int | None:
        try:
            return int(json.loads(os.pread(self._info, _READ_BYTES, 0))["child-pid"])
        except ValueError:
            return None

    def _kill(self) -> None:
        """The supervisor takes its namespace along, and bubblewrap then ends, leaving no zombie."""
        if self._process.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self._supervisor() or -self._process.pid, signal.SIGKILL)

    async def _hold_memory_cap(self, memory: str) -> None:
        """An ordinary user has no cgroup to give, and the kernel's other limit is for one process."""
        while True:
            await asyncio.sleep(_MEMORY_POLL_SECONDS)
            if (supervisor := self._supervisor()) and _private_bytes(supervisor) > size_bytes(memory):
                self._ruin = f"the sandbox went over its {memory} of memory"
                return self._kill()


def _private_bytes(supervisor: int) -> int:
    """The resident memory of a sandbox's processes, less what is shared or backed by files."""
    pages, root = 0, f"/proc/{supervisor}/root"
    with suppress(OSError):
        Path(root + SUPERVISOR).stat()  # Until its root is changed, it sees the host's processes.
        for process in filter(str.isdigit, os.listdir(f"{root}/proc")):  # noqa: PTH208 (it is often asked)
            with suppress(OSError), io.FileIO(f"{root}/proc/{process}/statm") as usage:
                _, resident, shared, *_ = usage.read(_READ_BYTES).split()
                pages += int(resident) - int(shared)
    return pages * os.sysconf("SC_PAGE_SIZE")


def _check_host(limits: Sandbox) -> None:
    if sys.platform != "linux":
        raise InputError("bubblewrap needs Linux.")
    with memory_file() as info, bash_in_a_sandbox(limits, info) as (command, descriptors):
        trial = subprocess.run(
            [*command, "-c", ":"],
            env=VARIABLES,
            pass_fds=descriptors,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=PATIENCE_SECONDS,
        )
    if trial.returncode != 0:
        complaint = trial.stderr.decode(errors="replace").strip()
        raise InputError(
            f"bubblewrap cannot make a sandbox on this machine: {complaint}\n"
            "It needs to be version 0.8 or later, with unprivileged user namespaces. On Ubuntu, run "
            "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`; elsewhere, "
            "`sudo sysctl user.max_user_namespaces=15000`. In Docker, give the container "
            "`--security-opt seccomp=unconfined --security-opt apparmor=unconfined "
            "--security-opt systempaths=unconfined`."
        )
