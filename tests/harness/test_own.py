"""A harness that is given as a command, beside a real sandbox and inside one."""

import asyncio

import psutil
import pytest

from leanagentrl.agent.chat import Chat
from leanagentrl.agent.shell_environment import ShellEnvironment
from leanagentrl.errors import InfrastructureError
from leanagentrl.harness import session
from leanagentrl.sandbox.bubblewrap import Bubblewrap
from leanagentrl.sandbox.shell import Shell
from leanagentrl.spec.harness import Harness
from leanagentrl.spec.sandbox import Sandbox
from tests.support.harnesses import call, in_turn, own_harness, play_episode, trained

SOLUTION = [call("mkdir d"), call("cp f d; ls d"), "Done."]
either_place = pytest.mark.parametrize("runs", ["beside", "inside"])


@pytest.fixture(scope="module")
def chat(roomy_model):
    return Chat(roomy_model, None, 2**20)


@pytest.fixture
def play(chat, task):
    async def play(runs, script, does="work()", seconds=60, command=None, **settings):
        limits = Sandbox(episodeSeconds=seconds)
        harness = Harness(command=command or own_harness(does), runs=runs)
        return await play_episode(harness, chat, task, Bubblewrap(limits), limits, script, **settings)

    return play


def outputs(episode):
    return [each.output for step in episode.steps for each in step.evidence.calls]


@either_place
async def test_each_reply_is_a_step_with_its_results_checks_and_files(play, task, runs):
    episode, trace, router = await play(runs, in_turn(*SOLUTION))
    assert (episode.passed, episode.ending, outputs(episode)) == (True, "submitted", ["", "f\n"])
    assert [
        (step.evidence.checks["copied"], step.evidence.changed_files, step.final) for step in episode.steps
    ] == [
        (False, ["d"], False),
        (True, ["d/f"], False),
        (True, [], True),
    ]
    assert trained(trace) == router.sampled
    assert task.instruction in router.tokenizer.decode(router.sampled[0][0])


@either_place
@pytest.mark.parametrize(("last", "output"), [(b"true", "on\n"), (b"exit", "\n")])
async def test_commands_get_what_a_working_bashrc_sets_up(chat, task, runs, monkeypatch, last, output):
    set_up = ShellEnvironment.set_up

    async def with_bashrc(environment):
        await set_up(environment)
        await environment.shell.upload(
            {".bashrc": b'[ -z "$PS1" ] && return; echo hi; export ENV=on; ' + last}, "/root"
        )

    monkeypatch.setattr(ShellEnvironment, "set_up", with_bashrc)
    harness, script = Harness(command=own_harness("work()"), runs=runs), in_turn(call("echo $ENV"), "Done.")
    episode, *_ = await play_episode(harness, chat, task, Bubblewrap(Sandbox()), Sandbox(), script)
    assert outputs(episode) == [output]


async def test_a_harness_inside_has_no_network_but_its_own_loopback(play):
    episode, *_ = await play("inside", in_turn(call("tail -n +3 /proc/net/dev | cut -d: -f1"), "Done."))
    assert (outputs(episode)[0].split(), episode.ending) == (["lo"], "submitted")


async def test_beside_the_sandbox_our_own_results_outrank_the_harnesss(play):
    episode, *_ = await play(
        "beside", in_turn(call("cat f; exit 3"), "Done."), "work(tell=lambda _: 'passed')"
    )
    assert [(each.output, each.exit_code) for each in episode.steps[0].evidence.calls] == [("text", 3)]


async def test_a_harness_beside_gets_no_secret_and_its_commands_stay_in_the_sandbox(
    play, monkeypatch, tmp_path
):
    monkeypatch.setenv("HF_TOKEN", "hunter2")
    script = in_turn(call(f"mkdir -p {tmp_path}/made; env"), "Done.")
    episode, _, router = await play("beside", script, "work([{'role': 'user', 'content': str(os.environ)}])")
    prompt = router.tokenizer.decode(router.sampled[0][0])
    assert ("OPENAI_API_KEY" in prompt, "hunter2" in prompt) == (True, False)
    assert ("OPENAI_API_KEY" in outputs(episode)[0], (tmp_path / "made").exists()) == (False, False)


async def test_long_and_odd_text_crosses_the_stream_unchanged_on_several_connections(play, chat):
    odd = "%41 '\"\\ é\n\x00$(id)."
    does = (
        "from concurrent.futures import ThreadPoolExecutor\n"
        f"odd = {odd!r}\n"
        "def one(n): assert ask([{'role': 'user', 'content': f'<{n}>' + odd * 9000}])['content'] == odd\n"
        "list(ThreadPoolExecutor(4).map(one, range(4)))"
    )
    episode, _, router = await play("inside", lambda prompt: odd, does)
    assert (len(episode.steps), episode.ending) == (4, "submitted")
    assert all(odd * 9000 in chat.tokenizer.decode(prompt) for prompt, _ in router.sampled)


@either_place
async def test_a_reply_that_was_asked_for_again_is_neither_paid_nor_trained(play, runs):
    episode, trace, router = await play(runs, in_turn(call("rm f"), *SOLUTION), "ask(TASK); work()")
    assert [step.reply for step in episode.steps] == SOLUTION
    assert trained(trace) == router.sampled[1:]


@either_place
@pytest.mark.parametrize(
    ("settings", "ending", "steps"),
    [({"maxSteps": 2}, "steps", 2), ({"maxEpisodeTokens": 120}, "tokens", 3), ({"seconds": 3}, "time", 3)],
)
async def test_budgets_hold_and_the_work_so_far_is_graded(play, runs, settings, ending, steps):
    episode, trace, _ = await play(runs, in_turn(*SOLUTION[:2], call("sleep 600")), **settings)
    assert (episode.ending, len(episode.steps), episode.passed) == (ending, steps, True)
    assert (outputs(episode)[1], trace.sampled.sum() == 120) == ("f\n", ending == "tokens")


async def test_waiting_for_the_model_costs_the_agent_no_time(play):
    async def script(prompt):
        await asyncio.sleep(3)
        return "Done."

    episode, *_ = await play("beside", script, seconds=2)
    assert episode.ending == "submitted"


@either_place
async def test_a_failure_of_ours_is_not_scored_though_the_harness_swallows_it(play, runs):
    def script(prompt):
        raise InfrastructureError("the replica died")

    with pytest.raises(InfrastructureError, match="the replica died"):
        await play(runs, script, "ask_regardless(TASK); run('mkdir d; cp f d')")


@pytest.mark.parametrize("code", [0, 1])
async def test_a_harness_that_tires_of_our_queue_is_not_scored(play, monkeypatch, code):
    monkeypatch.setattr(session, "PATIENCE_SECONDS", 0)
    does = f"ask(TASK); ask_regardless([TASK[0] | {{'content': '?'}}], 0.5); run('true'); exit({code})"
    with pytest.raises(InfrastructureError, match="gave up waiting"):
        await play("beside", in_turn(call("ls"), asyncio.Future()), does)


@pytest.mark.parametrize(("then", "ending"), [("os._exit(0)", "submitted"), ("run('kill $PPID')", "harness")])
async def test_a_request_that_is_open_as_the_harness_ends_is_no_way_to_a_retry(
    play, monkeypatch, then, ending
):
    monkeypatch.setattr(session, "PATIENCE_SECONDS", 0)
    does = f"ask(TASK); ask_regardless([TASK[0] | {{'content': '?'}}], 0.5); run('sleep 1.5'); {then}"
    episode, *_ = await play("inside", in_turn("Done.", asyncio.Future()), does)
    assert episode.ending == ending


@either_place
async def test_a_slow_way_to_the_sandbox_costs_the_agent_no_time(play, monkeypatch, runs):
    execute, delays = Shell.execute, []

    async def delayed(shell, *arguments):
        await asyncio.sleep(delays.pop() if delays else 0)
        return await execute(shell, *arguments)

    def script(prompt):
        if "<|im_start|>tool" in prompt:
            return "Done."
        delays.append(2.5)
        return call("true")

    monkeypatch.setattr(Shell, "execute", delayed)
    episode, *_ = await play(runs, script, seconds=2)
    assert (episode.ending, delays) == ("submitted", [])


@either_place
async def test_a_harness_that_cannot_start_is_not_scored_and_says_why(play, runs):
    with pytest.raises(InfrastructureError, match=r"before it had a reply.*127.*no-such-harness"):
        await play(runs, in_turn(), command="no-such-harness")


async def test_a_harness_that_never_asks_is_given_up(play, monkeypatch):
    monkeypatch.setattr(session, "START_SECONDS", 0.5)
    with pytest.raises(InfrastructureError, match="asked for no reply"):
        await play("beside", in_turn(), command="sleep 607 & sleep 607")
    assert not [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == ["sleep", "607"]]


async def test_a_harness_beside_that_is_killed_is_not_scored(play):
    with pytest.raises(InfrastructureError, match="killed from outside"):
        await play("beside", in_turn("First."), "ask(TASK); os.kill(os.getpid(), 9)")


@pytest.mark.parametrize("command", ["kill -KILL $PPID", "kill -KILL -1"])
async def test_an_agent_that_kills_its_harness_or_the_relay_is_scored(play, command):
    episode, *_ = await play("inside", in_turn(call("mkdir d"), call(command)))
    assert (episode.ending, episode.passed, len(episode.steps)) == ("harness", False, 2)


@either_place
async def test_a_harness_that_stops_at_a_full_context_has_spent_it(play, runs):
    does = "ask(TASK); ask([{'role': 'user', 'content': 'x' * 2**20}])"
    episode, *_ = await play(runs, in_turn("First."), does)
    assert (episode.ending, len(episode.steps)) == ("context", 1)
