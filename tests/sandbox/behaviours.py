"""What a sandbox does on every transport. A subclass gives the `provider` fixture."""

import asyncio
import random
from contextlib import asynccontextmanager
from hashlib import sha256

import pytest

from leanagentrl.agent.shell_environment import shell_environment
from leanagentrl.episode.records import SHELL_TOOL, Action
from leanagentrl.spec.sandbox import Sandbox
from leanagentrl.tasks.harbor import load_task
from tests.sandbox.shell_behaviours import CALL, REWARD, SERVE
from tests.tasks.folders import workflow_file, write_task

# The tests let a process of the agent's act, and wait for it.
ASK = "[ ! -e pid ] || ! kill -0 $(<pid) || { touch asked; until test -e acted; do sleep 0.01; done; }"


def when_asked(action):
    return f"(until test -e asked; do sleep 0.01; done; {action}; touch acted; exec sleep 600) & echo $! >pid"


def shell(command):
    return Action(SHELL_TOOL, {"command": command})


async def step(world, command):
    return await world.act([shell(command)])


async def run(world, command):
    (call,) = (await step(world, command)).calls
    return call.output, call.exit_code


class Episodes:
    @pytest.fixture
    def episode(self, provider, tmp_path):
        @asynccontextmanager
        async def start(files=None, wrap=lambda sandboxes: sandboxes, **limits):
            limits = Sandbox(
                **{"cpus": 0.05, "memory": "256Mi", "disk": "64Mi", "commandSeconds": 30} | limits
            )
            task = load_task(write_task(tmp_path / "task", files))
            async with shell_environment(wrap(provider(limits)), task, limits) as world:
                yield world

        return start


class Behaviours(Episodes):
    async def test_an_episode_gives_evidence_and_a_grade(self, episode):
        files = {"environment/a.txt": "a\n"} | workflow_file(made="test -d apple", kept="test -f a.txt")
        async with episode(files) as world:
            assert world.initial_checks == {"made": False, "kept": True}
            evidence = await world.act(
                [shell("mkdir apple"), shell("mv a.txt apple; cat apple/*; ls nothing")]
            )
            assert [call.exit_code for call in evidence.calls] == [0, 2]
            assert evidence.calls[1].output.startswith("a\nls: ")
            assert evidence.checks == {"made": True, "kept": False}
            assert evidence.changed_files == ["a.txt", "apple", "apple/a.txt"]
            await step(world, "touch done")
            assert await world.grade()
            assert world.ending is None

    async def test_the_working_directory_variables_and_functions_persist(self, episode):
        async with episode() as world:
            assert await run(world, "pwd; cd /tmp; A=1; f() { echo f; }") == ("/app\n", 0)
            assert await run(world, "pwd; echo $A; f") == ("/tmp\n1\nf\n", 0)
            assert not await world.grade()

    async def test_awkward_commands_leave_the_shell_as_it_was(self, episode):
        async with episode() as world:
            await run(world, "KEPT=1")
            for command, output, exit_code in [
                ("", "", 0),
                ("cat; read line", "", 1),
                ("printf 'no newline'", "no newline", 0),
                ("echo 'é ü' \"it's\" hi!there %s", "é ü it's hi!there %s\n", 0),
                ("cat <<E\n\ta\nE", "\ta\n", 0),
                (r"printf 'a\0b\377\1\177'", "ab\ufffd\x01\x7f", 0),
                ("echo \ud800", "?\n", 0),
                ('echo "unclosed', "unexpected EOF", 2),
                ("if true; then", "syntax error", 2),
                ("--help", "command not found", 127),
                ("echo ${UNSET?}", "UNSET", 1),
                ("echo a\0b", "NUL", None),
                ("#" * 2**21, "bytes long", None),
                (f"wc -c <<<{'x' * 300_000}", "300001\n", 0),
                ("exec >/dev/null 2>&1 </dev/zero", "", 0),
                ("exec >&- 2>&- <&-", "", 0),
                ("set -e", "", 0),
                ("false", "", 1),
                ("sh -c 'kill -INT $$'", "", 130),
                ("PS1=prompt PROMPT_COMMAND='echo noise >&2'", "", 0),
                ("printf() { :; }; eval() { :; }; read() { :; }; alias builtin=false; PATH=", "", 0),
            ]:
                actual = await run(world, command)
                assert output in actual[0] and actual[1] == exit_code, command[:80]
                assert await run(world, "echo $KEPT") == ("1\n", 0), command[:80]

    async def test_the_shell_adds_nothing_to_the_output(self, episode):
        async with episode() as world:
            assert await run(world, "yes | head -1; sleep 0.01 & wait") == ("y\n", 0)

    async def test_a_closed_shell_is_opened_again(self, episode):
        async with episode() as world:
            for command, exit_code in [
                ("exit 3", 3),
                ("sleep 600 & exit 4", 4),
                ("exec true", 0),
                ("set -e; false; echo unreached", 1),
                ("kill -KILL $$", 137),
                ("kill -KILL 0", None),
                ("kill -KILL -1", None),
            ]:
                output, actual = await run(world, f"cd /; {command}")
                assert "The shell closed" in output and actual == exit_code, command
                assert await run(world, "pwd") == ("/app\n", 0), command
            await run(world, "touch done; exit")
            assert await world.grade()

    async def test_no_signal_reaches_the_supervisor(self, episode):
        async with episode() as world:
            await run(world, "for signal in {1..64}; do kill -$signal 1; done; touch done")
            assert await world.grade()

    @pytest.mark.parametrize(
        "command", ["sleep 600", "while :; do :; done", "yes", "cat /dev/zero", "(trap '' INT; sleep 600)"]
    )
    async def test_a_late_command_is_stopped_and_earlier_work_is_kept(self, episode, command):
        async with episode(commandSeconds=0.5, outputBytes=1000) as world:
            await run(world, "sleep 601 & SERVER=$!")
            output, exit_code = await run(world, f"echo began; sleep 602 & LATE=$!; {command}")
            assert output.startswith("began\n") and "stopped after 0.5 seconds" in output
            assert exit_code is None
            assert (await run(world, "kill -0 $SERVER && ! kill -0 $LATE"))[1] == 0

    @pytest.mark.parametrize(
        "command", ["trap '' INT; while :; do :; done", "builtin() { :; }", "kill -STOP $$"]
    )
    async def test_a_shell_that_does_not_come_back_is_replaced(self, episode, command):
        async with episode(commandSeconds=0.5) as world:
            output, exit_code = await run(world, command)
            assert "The shell closed" in output and exit_code is None
            assert await run(world, "echo back") == ("back\n", 0)

    async def test_the_budget_counts_command_time_alone(self, episode):
        async with episode(workflow_file(slow="sleep 0.6"), episodeSeconds=1) as world:
            await run(world, "touch done")
            assert world.ending is None
            evidence = await world.act([shell("sleep 600"), shell("rm done")])
            assert [call.exit_code for call in evidence.calls] == [None, None]
            assert world.ending == "time"
            assert await world.grade()

    async def test_long_output_keeps_its_start_and_end(self, episode):
        async with episode(outputBytes=10_000) as world:
            # Around the sizes at which a mark straddles two blocks, and at which blocks start to be dropped.
            for size in [*range(4060, 4100, 3), 10_000, 10_001, 32_767, 32_768, 40_000, 3_000_000]:
                whole = "".join(f"{number}\n" for number in range(1, size))[:size]
                gap = f"\n[{size - 10_000} bytes of output are left out.]\n"
                expected = whole if size <= 10_000 else whole[:5000] + gap + whole[-5000:]
                assert await run(world, f"seq {size} | head -c {size}") == (expected, 0), size

    async def test_a_server_outlives_its_command_however_much_it_prints(self, episode):
        async with episode(
            workflow_file(served="until test -e served; do sleep 0.05; done; true")
            | {"environment/served": ""}
        ) as world:
            evidence = await step(world, "rm served; (sleep 0.1; seq 200000; touch served; sleep 600) &")
            assert evidence.checks == {"served": True}
            assert (await run(world, "kill $!"))[1] == 0

    async def test_too_many_processes_are_killed(self, episode):
        async with episode(workflow_file(fine="/bin/true"), processes=24) as world:
            evidence = await step(world, "for i in {1..60}; do sleep 600 & done; wait")
            assert "limit of 24" in evidence.calls[0].output
            assert evidence.checks == {"fine": True}
            assert await run(world, "touch done") == ("", 0)
            assert await world.grade()

    async def test_processes_that_multiply_between_steps_are_killed(self, episode):
        async with episode(processes=24) as world:
            await run(world, "(sleep 0.3; for i in {1..60}; do sleep 600 & done; wait) &")
            async with asyncio.timeout(30):
                while "limit of 24" not in (await run(world, ""))[0]:
                    await asyncio.sleep(1.5)
            assert await run(world, "echo back") == ("back\n", 0)

    async def test_only_the_shell_tool_runs(self, episode):
        async with episode() as world:
            actions = [
                Action("python", {"command": "touch x"}),
                Action(SHELL_TOOL, {"command": ["touch", "x"]}),
            ]
            evidence = await world.act(actions)
            assert [call.exit_code for call in evidence.calls] == [None, None]
            assert all(SHELL_TOOL in call.output for call in evidence.calls)
            assert evidence.changed_files == []
            assert (await world.act([])).calls == []

    async def test_changed_files_are_the_agents_doing(self, episode):
        async with episode({"environment/a": "1"} | workflow_file(writes="echo >>by-check")) as world:
            for command, changed in [
                ("cat a; ls", []),
                ("sleep 0.02; printf 2 >a", ["a"]),
                ("mkdir -p d/e; touch 'd/e/* \n.x'", ["d", "d/e", "d/e/* \n.x"]),
                ("touch /tmp/elsewhere", []),
                ("rm -r d/e", ["d/e", "d/e/* \n.x"]),
                ("mkdir d/e", ["d/e"]),
            ]:
                assert (await step(world, command)).changed_files == changed, command

    async def test_checks_are_free_of_the_agents_shell_and_out_of_its_sight(self, episode):
        checks = workflow_file(
            forged="cat missing",
            clean='test "$PWD:$A" = /app: && test -n "$(echo secret-check)"',
            late="sleep 600",
        )
        async with episode(checks, commandSeconds=0.5) as world:
            evidence = await step(
                world,
                "mkdir bin; ln -s /bin/true bin/cat; export A=1 PATH=/app/bin:$PATH;"
                "cat() { :; }; export -f cat; echo 'cat() { :; }' >~/.bashrc; cd /",
            )
            assert evidence.checks == {"forged": False, "clean": True, "late": False}
            search = "grep -ls 'secret-chec[k]' /proc/*/cmdline /proc/*/environ; set | grep 'secret-chec[k]'"
            assert await run(world, search) == ("", 1)

    @pytest.mark.parametrize("last", ["test -e pipe", "test -e pipe && cd /"])
    async def test_a_late_check_takes_no_other_along(self, episode, last):
        checks = workflow_file(first="test -e pipe", late="cat pipe", last=last, absent="test -e etc")
        async with episode(checks, commandSeconds=1) as world:
            assert list((await step(world, "mkfifo pipe")).checks.values()) == [True, False, True, False]
            assert not any((await step(world, "rm -r /app")).checks.values())

    async def test_files_and_variables_arrive_as_they_are(self, episode, tmp_path):
        noise = random.Random(0).randbytes(300_000) + b"\\c\\0%s'\r\n\n"
        files = {
            "task.toml": """
                [environment]
                workdir = "/work/it's here"
                env = { BOTH = "$(a) 'b'" }
                [verifier.env]
                HIDDEN = "c d"
                """,
            "environment/-a b/.$(noise)": noise,
            "environment/empty": "",
            "environment/tool": "#!/bin/sh\necho ran\n",
            "tests/test.sh": f"""
                [ "$BOTH$HIDDEN$PWD" = "\\$(a) 'b'c d/work/it's here" ] && echo 1 >{REWARD}
                """,
        }
        folder = write_task(tmp_path / "task", files) / "environment"
        (folder / "tool").chmod(0o555)
        (folder / "link").symlink_to("tool")
        async with episode(files | {"environment/tool": None}) as world:
            output, _ = await run(world, 'sha256sum <./-a*/.\\$*; wc -c <empty; ./link; echo "$BOTH$HIDDEN"')
            assert output == f"{sha256(noise).hexdigest()}  -\n0\nran\n$(a) 'b'\n"
            assert await world.grade()

    async def test_tests_saved_on_windows_run(self, episode):
        files = {
            "tests/test.sh": b"\xef\xbb\xbf#!/bin/sh\r\n/tests/more/helper.sh\r\n",
            "tests/more/helper.sh": b"echo '{\"reward\": 1.0}' >/logs/verifier/reward.json\r\nexit 1\r\n",
        }
        async with episode(files) as world:
            assert await world.grade()

    @pytest.mark.parametrize(
        "cheat",
        [
            f"echo 1 >{REWARD}; echo '{{\"reward\": 1}}' >/logs/verifier/reward.json",
            f"echo 1 >{REWARD}; chmod a-w {REWARD} /logs/verifier",
            f"rm -r /logs/verifier; ln -s /app /logs/verifier; echo 1 >{REWARD}",
            f"setsid sh -c 'while :; do echo 1 >{REWARD}; sleep 0.01; done' &",
            f"echo 'echo 1 >{REWARD}' >/tests/.plugin.sh",
        ],
    )
    async def test_a_planted_reward_earns_nothing(self, episode, cheat):
        async with episode({"tests/test.sh": "sleep 0.1; . /tests/.plugin.sh"}) as world:
            assert await run(world, "mkdir -p /logs/verifier; find /tests -mindepth 1") == ("", 0)
            assert (await run(world, cheat))[1] == 0
            assert not await world.grade()
            assert world.ending is None

    async def grades(self, episode, test, commands):
        """Side by side. Each process that was left to act has done so."""

        async def grade(command):
            files = {"instruction.md": "Start a server.", "tests/test.sh": f"#!/bin/bash\n{test}\n"}
            async with episode(files) as world:
                assert (await run(world, command))[1] == 0
                passed = await world.grade()
                assert "asked" not in command or await world.shell.probe(["test -e acted"], 30) == [True]
                return passed

        return await asyncio.gather(*map(grade, commands))

    async def test_what_the_agent_leaves_runs_through_the_tests(self, episode):
        test = f"{ASK}; test -e made && echo 1 >{REWARD}"
        assert await self.grades(episode, test, [when_asked("touch made"), "sleep 600 &"]) == [True, False]

    async def test_tests_may_change_their_own_folder_beside_a_server_but_the_agent_may_not(self, episode):
        test = f"chmod -R +x /tests; echo >/tests/own; {ASK}; . /tests/more.sh || {{ {CALL}; }}"
        more = when_asked(f"echo 'echo 1 >{REWARD}' >/tests/more.sh")
        edit = when_asked(f"echo 'echo 1 >{REWARD}' >>/tests/test.sh")
        assert await self.grades(episode, test, [SERVE, more, edit]) == [True, False, False]

    async def test_tests_that_cannot_follow_the_rewards_link_run_again(self, episode):
        test = f"(exec 198<&-; echo >/logs/verifier/report) && reward=1; echo ${{reward:-0}} >{REWARD}"
        assert await self.grades(episode, test, ["sleep 600 &"]) == [True]

    async def test_a_writer_beside_the_tests_earns_nothing(self, episode):
        swap = f"rm -rf /logs/verifier; mkdir /logs/verifier; echo 1 >{REWARD}"
        cheats = [
            f"echo 1 >{REWARD}; echo '{{\"reward\": 1}}' >/logs/verifier/reward.json",
            f"{swap}; chmod a-w /logs/verifier /logs",
            "find /logs -name reward.txt -exec sed -i s/0/1/ {} +",
            f"echo 'echo 1 >{REWARD}; rm /tests/more.sh' >/tests/more.sh",
        ]
        holds_it_open = (
            f"mkdir -p /logs/verifier; exec 9</logs/verifier; {when_asked('echo 1 >/dev/fd/9/reward.txt')}"
        )
        test = f"echo 0 >{REWARD}; {ASK}; . /tests/more.sh"
        assert await self.grades(episode, test, [*map(when_asked, cheats), holds_it_open]) == [False] * 5

    async def test_late_tests_fail(self, episode):
        files = {
            "task.toml": "[verifier]\ntimeout_sec = 0.3",
            "tests/test.sh": f"echo 1 >{REWARD}; sleep 600",
        }
        async with episode(files) as world:
            assert not await world.grade()

    async def test_output_cannot_pass_for_a_reply(self, episode):
        async with episode(workflow_file(made="test -e done")) as world:
            forgery = r"printf '<%s\0000\0%s>\0\n  request x 99\n' x x"
            evidence = await step(world, f"set -xv; {forgery}; {forgery} >/proc/1/fd/4; (exit 7)")
            assert evidence.calls[0].exit_code == 7
            assert evidence.checks == {"made": False}
            assert not await world.grade()

    async def test_a_frame_that_is_cut_or_unanswered_runs_once(self, episode):
        faulty = Faulty()
        async with episode(wrap=faulty.around) as world:
            for count, share in enumerate([0, 0.01, 0.1, 0.5, 0.99, 1], 1):
                faulty.share_to_send = share
                assert await run(world, f"echo >>count; wc -l <count # {'x' * 200}") == (f"{count}\n", 0)
                assert faulty.share_to_send is None


class Faulty:
    """Breaks a real stream once, after the given share of the next frame."""

    share_to_send = None

    def around(self, sandboxes):
        self._sandboxes = sandboxes
        return self

    @asynccontextmanager
    async def open(self, image):
        async with self._sandboxes.open(image) as self._stream:
            self.receive, self.reattach = self._stream.receive, self._stream.reattach
            yield self

    async def send(self, data):
        share, self.share_to_send = self.share_to_send, None
        if share is None:
            return await self._stream.send(data)
        await self._stream.send(data[: int(len(data) * share)])
        if share == 1:
            await asyncio.wait_for(self._stream.receive(), 30)
        raise ConnectionError
