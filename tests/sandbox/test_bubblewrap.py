import asyncio
import os
import pickle
import signal
import socket
import sys
import uuid

import psutil
import pytest

from leanagentrl import toolchain
from leanagentrl.errors import InfrastructureError, InputError
from leanagentrl.sandbox import bubblewrap_command
from leanagentrl.sandbox.bubblewrap import Bubblewrap
from leanagentrl.spec.needs import Needs
from leanagentrl.spec.sandbox import Sandbox
from tests.sandbox.behaviours import Behaviours, run, step
from tests.sandbox.shell_behaviours import ShellBehaviours
from tests.tasks.folders import workflow_file, write_task

OWNER = """
import asyncio, pathlib, sys
from leanagentrl.agent.shell_environment import shell_environment
from leanagentrl.episode.records import Action
from leanagentrl.sandbox.bubblewrap import Bubblewrap
from leanagentrl.spec.sandbox import Sandbox
from leanagentrl.tasks.harbor import load_task

async def main():
    task = load_task(pathlib.Path(sys.argv[1]))
    async with shell_environment(Bubblewrap(Sandbox()), task, Sandbox()) as world:
        await world.act([Action("bash", {"command": sys.argv[2]})])

asyncio.run(main())
"""


class Sleeper:
    """A process in a sandbox that the host can tell from all others."""

    def __init__(self):
        self._name = uuid.uuid4().hex
        self.command = f"setsid bash -c 'exec -a {self._name} sleep 600' & sleep 600"

    async def find(self):
        async with asyncio.timeout(60):
            while True:
                for process in psutil.process_iter(["cmdline"]):
                    if (process.info["cmdline"] or [])[:1] == [self._name]:
                        return process
                await asyncio.sleep(0.05)


def survivors(process):
    return psutil.wait_procs([process], timeout=30)[1]


class TestBubblewrap(Behaviours, ShellBehaviours):
    @pytest.fixture
    def provider(self):
        return lambda limits: pickle.loads(pickle.dumps(Bubblewrap(limits)))

    async def test_nothing_of_the_host_shows(self, episode, tmp_path, monkeypatch):
        monkeypatch.setenv("HOST_SECRET", "1")
        with socket.create_server(("127.0.0.1", 0)) as server:
            async with episode() as world:
                for command in [
                    "env | grep -e HOST_SECRET -e LEANAGENTRL",
                    f"test -e {tmp_path} -o -e {__file__} -o -e /etc/shadow -o -e /home -o -e /sys",
                    f"echo >/dev/tcp/127.0.0.1/{server.getsockname()[1]}",
                    "grep -a 'pytes[t]' /proc/*/cmdline",
                    "grep -v 'CapEff:.0*$' /proc/self/status | grep CapEff",
                    "unshare --user true",
                ]:
                    assert (await run(world, command))[1] in (1, 2), command
                assert await run(world, "echo $LANG$LC_ALL") == ("C.UTF-8\n", 0)
                assert await run(world, "ls /proc/self/fd") == ("0\n1\n2\n3\n", 0)

    async def test_the_programs_and_the_supervisor_are_out_of_reach(self, episode):
        async with episode() as world:
            for command in [
                "touch /usr/bin/x",
                "touch /etc/ld.so.preload",
                "touch /dev/x",
                "mv /bin /old",
                "mv /lib /old",
                "mv /etc /old",
                "echo >/proc/1/fd/3",
                ": </proc/1/mem",
                ": </proc/$PPID/mem",
            ]:
                assert (await run(world, command))[1] == 1, command

    async def test_the_kernel_holds_the_process_cap(self, episode):
        async with episode(processes=20) as world:
            # Unlike bash, sh gives up at the first refusal, too soon for the supervisor to have stepped in.
            script = "for i in $(seq 60); do sleep 0.2 & echo $i >count; done"
            await run(world, f"sh -c '{script}'")
            assert int((await run(world, "cat count"))[0]) < 20
            assert (await run(world, "ulimit -u 100"))[1] == 1

    async def test_a_full_disk_is_the_agents_to_mend(self, episode):
        async with episode(workflow_file(full="test -e big"), disk="4Mi") as world:
            evidence = await step(world, "head -c 8M /dev/zero >big")
            assert "No space left" in evidence.calls[0].output and evidence.checks == {"full": True}
            assert "No space left" in (await run(world, "head -c 8M /dev/zero >/dev/shm/big"))[0]
            await run(world, "rm big; touch done")
            assert await world.grade()

    async def test_a_disk_left_full_loses(self, episode):
        async with episode(disk="4Mi") as world:
            await run(world, "touch done; head -c 8M /dev/zero >big")
            assert not await world.grade()
            assert world.ending == "sandbox"

    async def test_files_that_do_not_fit_are_not_the_agents_loss(self, episode):
        with pytest.raises(InfrastructureError, match="disk full"):
            async with episode({"environment/big": b"x" * 2**21}, disk="1Mi"):
                pass

    async def test_memory_is_capped_for_one_process_and_for_all(self, episode):
        hold = "(head -c {}M /dev/zero; sleep 600) | tail -c 1G"
        async with episode(workflow_file(always="true"), memory="64Mi") as world:
            assert "memory exhausted" in (await run(world, "dd bs=200M count=1 if=/dev/zero of=/dev/null"))[0]
            evidence = await step(world, f"touch done; {hold.format(40)} & {hold.format(40)}")
            assert "64Mi of memory" in evidence.calls[0].output
            assert evidence.checks == {"always": False}
            assert world.ending == "sandbox"
            assert not await world.grade()

    async def test_a_tasks_room_replaces_the_jobs(self, sandbox):
        async with sandbox(Needs(memory_bytes=2**29, disk_bytes=2**20, users=("root",)), "root") as shell:
            result = await shell.run("ulimit -d; df --output=size / | tail -1", 30)
            assert result.output.split() == ["524288", "1024"]

    async def test_a_sandbox_killed_from_outside_is_our_failure(self, episode):
        sleeper = Sleeper()
        async with episode() as world:
            acting = asyncio.create_task(run(world, sleeper.command))
            parents = (await sleeper.find()).parents()
            supervisor = parents[parents.index(psutil.Process()) - 2]
            supervisor.kill()
            with pytest.raises(InfrastructureError, match="killed from outside"):
                await acting

    async def test_the_agent_cannot_make_its_sandbox_look_killed_from_outside(self, episode):
        async with episode() as world:
            assert "not permitted" in (await run(world, "prlimit --pid 1 --cpu=0"))[0]
            assert await run(world, "prlimit --pid $$ --nofile=64 && ulimit -n") == ("64\n", 0)

    async def test_cancelling_removes_the_sandbox(self, episode):
        sleeper = Sleeper()

        async def play():
            async with episode() as world:
                await run(world, sleeper.command)

        playing = asyncio.create_task(play())
        process = await sleeper.find()
        playing.cancel()
        with pytest.raises(asyncio.CancelledError):
            await playing
        assert not survivors(process)

    async def test_cancelling_at_any_moment_of_the_start_leaves_nothing(self, episode):
        async def play():
            async with episode():
                await asyncio.sleep(600)

        before = set(psutil.Process().children(recursive=True))
        for tenths_of_milliseconds in range(0, 200, 8):
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(play(), tenths_of_milliseconds / 1e4)
        assert set(psutil.Process().children(recursive=True)) <= before

    async def test_signals_that_the_owner_ignores_work_in_the_sandbox(self, episode):
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            async with episode() as world:
                # Signals 32 and 33 are the C library's own, and `make` starts its children with them ignored.
                assert await run(world, "grep -c 'SigIgn:.*[08]0000000$' /proc/self/status") == ("1\n", 0)
        finally:
            signal.signal(signal.SIGINT, handler)


async def test_nothing_survives_the_owners_sigkill(tmp_path):
    sleeper = Sleeper()
    owner = await asyncio.create_subprocess_exec(
        sys.executable, "-c", OWNER, write_task(tmp_path), sleeper.command
    )
    try:
        process = await sleeper.find()
    finally:
        owner.kill()
        await owner.wait()
    assert not survivors(process)


@pytest.mark.parametrize("needs", [Needs("ubuntu:24.04"), Needs(users=("root", "ubuntu"))])
def test_an_image_or_another_user_is_refused(needs):
    with pytest.raises(InputError, match="ubuntu"):
        Bubblewrap(Sandbox()).check(needs)


def test_a_host_without_user_namespaces_is_told_the_mend(tmp_path, monkeypatch):
    refusing = tmp_path / "bwrap"
    refusing.write_text("#!/bin/sh\necho 'setting up uid map: Permission denied' >&2; exit 1\n")
    refusing.chmod(0o755)
    monkeypatch.setattr(toolchain, "bubblewrap", lambda: refusing)
    monkeypatch.setattr(os, "getuid", lambda: 1000)
    monkeypatch.setattr(bubblewrap_command, "_launcher", bubblewrap_command._launcher.__wrapped__)
    with pytest.raises(InputError, match=r"(?s)uid map: Permission denied.*sysctl"):
        Bubblewrap(Sandbox(processes=17)).check(Needs())
