"""What graders and harnesses ask of a sandbox on every transport. A subclass gives the `provider` fixture."""

import asyncio
import random
from contextlib import asynccontextmanager

import pytest

from leanagentrl.sandbox.base import REWARD_FOLDER, TESTS_FOLDER
from leanagentrl.sandbox.files import File, Folder, Link, TooLargeError
from leanagentrl.sandbox.shell import Shell
from leanagentrl.spec.needs import Needs
from leanagentrl.spec.sandbox import Sandbox

REWARD = f"{REWARD_FOLDER}/reward.txt"
SERVE = """perl -MIO::Socket::INET -e '
    $server = IO::Socket::INET->new(LocalAddr => "127.0.0.1:8000", Listen => 5, ReuseAddr => 1);
    print {$server->accept} "served\\n" while 1' &
until (read </dev/tcp/127.0.0.1/8000) 2>/dev/null; do sleep 0.02; done
"""
CALL = f"read </dev/tcp/127.0.0.1/8000; if [[ $REPLY == served ]]; then echo 1; else echo 0; fi >{REWARD}"


async def output(shell, command):
    return (await shell.run(command, 60)).output


async def reward_beside_servers(shell, test, user=None):
    assert await shell.stop_agent([TESTS_FOLDER, REWARD_FOLDER], user=user, keep_servers=True)
    await shell.upload(
        {"test.sh": f"#!/bin/bash\n{test}".encode()}, TESTS_FOLDER, mend_scripts=True, user=user
    )
    assert await shell.stamps([TESTS_FOLDER])
    assert await shell.probe_beside_servers("/tests/test.sh; true", 30, user)
    return b"".join(await shell.read_files([REWARD])).strip()


class Shells:
    @pytest.fixture
    def sandbox(self, provider):
        @asynccontextmanager
        async def start(needs=None, user=None, workdir="/app", **limits):
            limits = Sandbox(**{"cpus": 0.05, "memory": "256Mi", "disk": "64Mi"} | limits)
            async with provider(limits).open(needs or Needs()) as stream:
                shell = Shell(stream, limits)
                await shell.start(workdir, {"TASK": "a b"}, user)
                yield shell

        return start


class ShellBehaviours(Shells):
    async def test_files_come_out_whole_and_go_back_in(self, sandbox):
        noise = random.Random(0).randbytes(900_000)
        files = {
            "app/out": Folder(),
            "app/out/-a b": File(noise),
            "app/out/empty": Folder(),
            "app/out/link": Link("tool"),
            "app/out/tool": File(b"", executable=True),
        }
        async with sandbox() as shell:
            await shell.upload(files | {"app/out/a.pyc": b"", "app/new/one": b"1", "app/other": b""}, "/")
            await shell.run("ln -s /tests/answer out/peek; mkfifo out/pipe", 30)
            paths = ["/app/out/", "/app/new/one", "/app/absent"]
            assert await shell.download(paths, 10**6, exclude=["*.pyc"]) == files | {
                "app/new/one": File(b"1")
            }
            assert await shell.read("/app/out/-a b", len(noise)) == noise
            assert [await shell.read(f"/app/{name}", 9) for name in ("out/pipe", "absent")] == [None, None]
            for too_large in (
                shell.read("/app/out/-a b", len(noise) - 1),
                shell.read("/app/out/-a b", 9),
                shell.download(paths, 10**5),
            ):
                with pytest.raises(TooLargeError):
                    await too_large
            assert await shell.read("/app/other", 0) == b""
            assert await shell.download(["/absent"], 9, exclude=["*"]) == {}

    async def test_a_script_has_a_bash_of_its_own_and_may_leave_a_job(self, sandbox):
        async with sandbox() as shell:
            await shell.run("cd /; export MINE=1", 30)
            script = (
                f'echo "$PWD $TASK$MINE"; cat; echo e >&2; sleep 600 & echo $! >job; exit 3 #{"x" * 200_000}'
            )
            result = await shell.execute(script, 30, 100)
            assert (result.output, result.exit_code) == ("/app a b\ne\n", 3)
            late = await shell.execute("trap '' INT; echo began; sleep 600", 0.5, 100)
            assert late.output.startswith("began\n[The command was stopped") and late.exit_code is None
            assert (
                await shell.execute("kill -0 $(<job) && printf %01000000d 0", 30, 2**21)
            ).output == "0" * 10**6
            assert await output(shell, "echo $MINE") == "1\n"

    async def test_output_may_be_larger_than_the_sandboxs_memory_and_disk(self, sandbox):
        async with sandbox(memory="48Mi", disk="8Mi", outputBytes=100) as shell:
            result = await shell.run("head -c 50M /dev/urandom; echo end", 300)
            assert "are left out" in result.output and result.output.endswith("end\n")

    async def test_callers_queue_and_a_cancelled_one_harms_no_other(self, sandbox):
        async with sandbox() as shell:
            for seconds in (0, 0.002, 0.05):
                with pytest.raises(TimeoutError):
                    async with asyncio.timeout(seconds):
                        await shell.execute(f"sleep 0.2; printf %0400000d 0 #{'x' * 400_000}", 30, 2**20)
                results = await asyncio.gather(
                    *(shell.run(f"echo {n} #{'x' * 300_000}", 30) for n in range(2))
                )
                assert [each.output for each in results] == ["0\n", "1\n"]

    async def test_a_new_shell_reads_bashrc_unless_that_ends_it(self, sandbox):
        async with sandbox() as shell:
            bashrc = "[ -z \"$PS1\" ] && return; echo noise; CONDA=on; alias rm='rm -i'"
            await shell.upload({".bashrc": bashrc.encode()}, "/root")
            assert await output(shell, "touch x; rm x; ls; echo $CONDA") == "on\n"
            assert await shell.probe(['test -z "$CONDA"'], 30) == [True]
            await shell.run("echo exit >~/.bashrc; exit", 30)
            assert await output(shell, "echo back") == "back\n"
