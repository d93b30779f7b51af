"""What a sandbox of an image does, in a container and in a pod. A subclass gives `provider`, and `load`,
which takes an image where the provider looks."""

import asyncio
import shutil
from functools import cache
from pathlib import Path

import pytest

from leanagentrl.errors import InfrastructureError
from leanagentrl.harness.terminal import overlook_terminal
from leanagentrl.sandbox import image
from leanagentrl.sandbox.base import REWARD_FOLDER, TESTS_FOLDER, SandboxRuinedError
from leanagentrl.spec.needs import Needs
from leanagentrl.tasks.harbor import load_task
from tests.e2e.harness.images import derived_image
from tests.sandbox.shell_behaviours import CALL, REWARD, SERVE, Shells, output, reward_beside_servers
from tests.tasks.episodes import LIMITS, passes
from tests.tasks.folders import write_task

_WHO = "id -un; id -Gn; echo $HOME"
# The task's variable THEN says how it ends.
_START = f"""#!/usr/bin/env bash
echo "$(id -un) $PWD $1" >/tmp/started; shift
{SERVE}
eval "${{THEN:-exec \\"\\$@\\"}}"
"""


@cache
def awkward_image():
    """Not root, with its own folder first on its PATH, an entrypoint that starts a server, and tests."""
    lines = [
        "COPY test.sh /tests/",
        "COPY --chmod=755 start /opt/",
        "USER agent",
        "WORKDIR /home/agent",
        "ENV PATH=/home/agent/bin:/usr/bin:/bin NVIDIA_VISIBLE_DEVICES=all",
        'ENTRYPOINT ["/opt/start", "a b"]',
    ]
    return derived_image("awkward", lines, {"test.sh": "true", "start": _START})


class ImageBehaviours(Shells):
    async def test_an_agent_that_is_not_root_cannot_reach_the_supervisor_or_the_verifier(self, sandbox):
        async with sandbox(Needs(users=("agent", "tester", "root")), "agent") as shell:
            assert (
                await output(shell, f"{_WHO} >/dev/stdout; touch mine") == "agent\nagent crew\n/home/agent\n"
            )
            assert (await shell.execute("id -un >/dev/stderr", 30, 99)).output == "agent\n"
            for attempt in [
                "prlimit --pid 1 --cpu=0",
                "echo >/proc/1/fd/3",
                "cat /proc/1/environ",
                "touch /usr/bin/x",
                "grep -v 'CapEff:.0*$' /proc/self/status | grep CapEff",
                "su -c true",
            ]:
                assert (await shell.run(attempt, 30)).exit_code == 1, attempt
            for user, name in [(None, "root"), ("tester", "tester"), ("1000", "agent")]:
                assert await shell.probe([f"test $(id -un) = {name}", "test -z $TASK"], 30, user) == [
                    True,
                    False,
                ]
            assert await shell.read("/etc/shadow", 10**6, "agent") is None
            with pytest.raises(SandboxRuinedError, match="no user 'absent'"):
                await shell.probe([], 30, "absent")

            spy = f"cat /tests/test.sh >>seen; mv /logs/.[0-9a-f]* /logs/taken; echo 1 >{REWARD}; sleep 0.01"
            for user in ("tester", None):
                await shell.run(f"{SERVE}while :; do {spy}; done &>/dev/null &", 30)
                assert await reward_beside_servers(shell, f"sleep 0.2; {CALL}", user) == b"1"
            assert await shell.read("/app/seen", 99) == b""

    async def test_an_images_own_user_stays_the_default_beside_root(self, sandbox, load):
        load(awkward_image())
        async with sandbox(Needs(awkward_image()), workdir=None) as shell:
            assert await output(shell, "id -un; pwd; ls /tests; echo $NVIDIA_VISIBLE_DEVICES") == (
                "agent\n/home/agent\nvoid\n"
            )
            await shell.stop_agent([TESTS_FOLDER, REWARD_FOLDER])
            await shell.upload({"a/b": b""}, TESTS_FOLDER)
            assert await shell.probe([f"touch /tests/a/c {REWARD}"], 30) == [True]

        async with sandbox(Needs(awkward_image(), users=("root",), holds_tests=True), workdir=None) as shell:
            assert await output(shell, f"{_WHO}; ls /tests") == "agent\nagent crew\n/home/agent\ntest.sh\n"
            programs = "bash cat chmod chown env find mkdir rm setpriv sleep"
            trap = r"printf '#!/bin/sh\n: >/trapped\n' >bin/$each"
            await shell.run(f"mkdir bin; for each in {programs}; do {trap}; done; /bin/chmod +x bin/*", 30)
            await shell.changed_files()
            await shell.stop_agent([REWARD_FOLDER], user="root")  # In a pod, the stream is opened anew.
            assert await shell.probe(["[[ $EUID == 0 && ! -e /trapped ]]"], 30, "root") == [True]

    async def test_an_entrypoints_server_serves_the_agent_and_the_tests(
        self, provider, load, tmp_path, monkeypatch
    ):
        load(awkward_image())
        sandboxes = provider(LIMITS)

        async def play(name, then="", more=""):
            config = f"[environment]\ndocker_image = '{awkward_image()}'\nenv.THEN = '{then}'\n{more}"
            task = load_task(write_task(tmp_path / name, {"task.toml": config, "tests/test.sh": CALL}))
            started = 'test "$(</tmp/started)" = "agent /home/agent a b" && : </dev/tcp/127.0.0.1/8000'
            return await passes(sandboxes, task, f"until {started}; do sleep 0.1; done")

        separate = "[verifier]\nuser = 'root'\nenvironment_mode = 'separate'"
        *passed, failure = await asyncio.gather(
            play("execs"),
            play("stays", '"$@"; true', separate),
            play("fails", "exit 3"),
            return_exceptions=True,
        )
        assert passed == [True, True]
        assert isinstance(failure, InfrastructureError) and "a b, ended with code 3" in str(failure)
        monkeypatch.setattr(image, "ENTRYPOINT_SECONDS", 2)
        assert await play("never comes to its command", "wait")

    async def test_busyboxs_tools_are_enough(self, sandbox):
        async with sandbox() as shell:
            await shell.upload({"busybox": Path(shutil.which("busybox")).read_bytes()}, "/opt")
            tools = "base64 cat chmod find grep ln ls mkdir mv rm sleep sort stat tar"
            await shell.run(
                f"chmod +x /opt/busybox; for each in {tools}; do ln -sf /opt/busybox /bin/$each; done", 30
            )
            assert "BusyBox" in await output(shell, "tar --help")
            await shell.upload({"out/a": b"\0\n"}, "/app")
            assert await shell.changed_files() is None
            assert list(await shell.download(["/app/out", "/no"], 99)) == [
                "app/out",
                "app/out/a",
            ]
            await shell.run(SERVE, 30)
            assert await reward_beside_servers(shell, CALL) == b"1"
            await shell.run("rm /bin/tar", 30)
            with pytest.raises(SandboxRuinedError, match="no tar"):
                await shell.download(["/app/out"], 99)

    async def test_a_harnesss_own_terminal_is_no_server_and_the_agents_is(self, sandbox):
        async with sandbox() as shell:
            terminal = "tmux new-session -d -s terminus-2 'tty >tty; exec bash'"
            await shell.execute(terminal, 30, 99)
            assert await output(shell, "until test -s tty; do sleep 0.05; done; cut -c-8 tty") == "/dev/pts\n"
            await overlook_terminal(shell)
            assert not await shell.stop_agent([TESTS_FOLDER], keep_servers=True)
            await shell.execute(f"{terminal}; tmux new-session -d -s own bash", 30, 99)
            await overlook_terminal(shell)
            assert await shell.stop_agent([TESTS_FOLDER], keep_servers=True)
