"""Harbor's Terminus-2 and mini-swe-agent, as published, from the rollout worker to the learner's gradient.
A script stands in for a large model. Sandboxes, Lean and the learner are real."""

from contextlib import closing, nullcontext
from types import SimpleNamespace

import pytest
from transformers import AutoModelForCausalLM, AutoTokenizer

from leanagentrl.agent import token_conversation
from leanagentrl.episode.journal import read_group
from leanagentrl.episode.records import SUBMIT_COMMAND
from leanagentrl.harness import terminal
from leanagentrl.learner.learner import Learner
from leanagentrl.run import worker
from tests.support.engines import ActingRouter
from tests.support.harnesses import call, play_group, trained, typed
from tests.support.jobs import make_job
from tests.support.local_ray import ray_cluster  # noqa: F401

# It stops and notes each try to reach another host, which a harness would otherwise hide.
WATCH = """
import pathlib, sys
noted = pathlib.Path(__file__).with_name("hosts")
def watch(event, arguments):
    if event in ("socket.getaddrinfo", "socket.connect"):
        host = arguments[0] if event == "socket.getaddrinfo" else arguments[1][0]
        host = host.decode() if isinstance(host, bytes) else host
        with noted.open("a") as file:
            print(host, file=file)
        if host != "127.0.0.1":
            raise OSError("no network")
sys.addaudithook(watch)
"""


def block(command):
    return f"THOUGHT: not ```bash\nrm f\n``` but\n```mswea_bash_command\n{command}\n```"


class Episodes:
    """A script for each episode. Each reply is marked, so that the next prompt shows whose it is."""

    def __init__(self, *scripts):
        self.scripts = scripts
        self.started = 0
        self.done = [0] * len(scripts)

    def __call__(self, prompt):
        if "<think>#" in prompt:
            which = int(prompt.rpartition("<think>#")[2][0])
        else:
            which, self.started = self.started, self.started + 1
        self.done[which] += 1
        return f"<think>#{which}</think>{self.scripts[which][self.done[which] - 1]}"


@pytest.fixture
def play(roomy_model, task, tmp_path, monkeypatch):
    async def play(script, episodes, harness, model=None, **agent):
        router = ActingRouter(AutoTokenizer.from_pretrained(roomy_model), script, model)
        monkeypatch.setattr(
            worker, "Router", lambda client: SimpleNamespace(route=lambda oldest: nullcontext(router))
        )
        (tmp_path / "sitecustomize.py").write_text(WATCH)
        harness |= {"variables": {"PYTHONPATH": str(tmp_path)}}
        spec = make_job(harness=harness, agent=agent, learner={"precision": "float32"}).spec
        path = tmp_path / f"{harness['name']}.json"
        summary = await play_group(spec, roomy_model, task, episodes, path)
        assert set((tmp_path / "hosts").read_text().split()) == {"127.0.0.1"}
        group = read_group(path)
        assert sorted(each for sample in summary.samples for each in trained(sample.trace())) == sorted(
            router.sampled
        )
        return spec, summary, sorted(zip(group.episodes, group.verdict.verdicts, strict=True), key=passed)

    return play


def passed(played):
    return played[0].passed


def rules(verdict):
    return [step.rules for step in verdict.steps]


@pytest.mark.usefixtures("ray_cluster")
async def test_both_are_scored_step_by_step_and_give_a_gradient(play, roomy_model):
    model = AutoModelForCausalLM.from_pretrained(roomy_model)
    batches = []
    for name, say, submit in [
        ("terminus-2", typed, [typed(complete=True)] * 2),
        ("mini-swe-agent", call, [call(SUBMIT_COMMAND)]),
    ]:
        solves = [say("mkdir d"), say("cp f d; cat d/f"), *submit]
        idles = [say("mkdir d"), "I have nothing to run.", say("true"), *submit]
        spec, summary, ((bad, bad_verdict), (good, good_verdict)) = await play(
            Episodes(solves, idles), 2, {"name": name}, model
        )
        assert [(each.passed, each.ending) for each in (bad, good)] == [
            (False, "submitted"),
            (True, "submitted"),
        ]
        assert [step.evidence.changed_files for step in good.steps[:2]] == [["d"], ["d/f"]]
        assert "text" in good.steps[1].evidence.calls[0].output
        assert good_verdict.betas == [("make", 1), ("copy", 1)]
        assert bad_verdict.betas == [("make", 1), ("copy", -1)]
        assert not any(rules(good_verdict))
        assert rules(bad_verdict) == [[], ["no-action"], ["noop"], *[[]] * len(submit)]
        batches.append(summary.samples)
    with closing(Learner(spec, {"runtime_env": {"env_vars": {"CUDA_VISIBLE_DEVICES": ""}}})) as learner:
        await learner.start(roomy_model, None)
        results = [await learner.update(batch, version) for version, batch in enumerate(batches)]
    assert results[0].logprob_gap < 1e-4
    assert all(result.grad_norm > 0 for result in results)


@pytest.mark.parametrize(
    ("lines", "context_tokens", "words"), [(1500, 9000, 0), (1, 40_000, 13_000)], ids=["refused", "foreseen"]
)
async def test_terminus_hands_over_at_a_full_context_and_its_summaries_are_not_penalised(
    play, monkeypatch, lines, context_tokens, words
):
    monkeypatch.setattr(token_conversation, "PIECE_TOKENS", context_tokens)
    monkeypatch.setattr(terminal, "_FINDS_TMUX", "false")  # As in an image that has none.
    first = typed(f"mkdir d; seq {lines}; readlink /proc/$PPID/exe") + " 1" * words
    work = iter([first, typed("cp f d"), *[typed(complete=True)] * 2])
    asides = ("You are about to hand off", "You are picking up", "The next agent has")

    def script(prompt):
        last = prompt.rpartition("<|im_start|>user\n")[2]
        return f"Notes, in its usual form: {typed('rm f')}" if last.startswith(asides) else next(work)

    budgets = {"maxContextTokens": context_tokens, "maxReplyTokens": context_tokens}
    _, summary, ((episode, verdict),) = await play(script, 1, {"name": "terminus-2"}, **budgets)
    assert [step.summary for step in episode.steps] == [False, True, True, True, False, False, False]
    assert (episode.passed, episode.ending, any(rules(verdict))) == (True, "submitted", False)
    assert f"{lines}\n{terminal.FOLDER}/bin/tmux" in episode.steps[0].evidence.calls[0].output
    assert len(summary.samples[0].trace().branches()) > 1


async def test_mini_swe_agent_reads_commands_from_text_for_a_model_without_tools(play):
    script = Episodes([block("mkdir d; cp f d; exit 3"), *["Hm."] * 3])
    *_, ((episode, verdict),) = await play(script, 1, {"name": "mini-swe-agent"}, actions="text")
    (ran,) = episode.steps[0].evidence.calls
    assert (ran.action.arguments, ran.exit_code) == ({"command": "mkdir d; cp f d; exit 3"}, 3)
    assert (episode.passed, episode.ending, rules(verdict)) == (True, "harness", [[], *[["no-action"]] * 3])
