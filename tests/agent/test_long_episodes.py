"""Budgets, long output and compaction, in real sandboxes and scored by the real verifier."""

import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leanagentrl.agent.window import share_room
from leanagentrl.credit.stage import stage_advantages
from leanagentrl.episode.records import SUBMIT_COMMAND
from leanagentrl.judge.scoring import Scorer
from leanagentrl.spec.method import Rewards
from leanagentrl.spec.workflow import Workflow
from leanagentrl.verifier.pool import LeanPool
from tests.judge.repairs import fact, formal_stage
from tests.support.engines import ScriptedRouter
from tests.support.harnesses import call
from tests.support.judges import ScriptedJudge
from tests.support.models import byte_tokenizer

END = "<|im_end|>"
NOTES = "I have listed numbers.\n```bash\ntouch never\n```\n<plan>Leave the test out after all.</plan>"
PLAN = "Make a file, then test that it is there."
WORKFLOW = Workflow.model_validate(
    {
        "predicates": {"worked": {"changes": "A file was made."}, "checked": {"ran": "test"}},
        "stages": [{"name": "work", "ensures": ["worked"]}, {"name": "verify", "ensures": ["checked"]}],
    }
)
FORMAL = {
    "facts": [fact("made", "ran", "touch"), fact("tested", "ran", "test")],
    "stages": [formal_stage("make", "work", ["made"], ["try"]), formal_stage("try", "verify", ["tested"])],
}
LONG = {"actions": "command", "maxContextTokens": 4096, "maxReplyTokens": 200, "maxSteps": 40}


class Obliging(ScriptedRouter):
    """Writes its notes whenever it is asked to."""

    tokenizer, notes = byte_tokenizer(), NOTES

    async def complete(self, request):
        if "Write notes" in self.tokenizer.decode(list(request.prompt[-250:])):
            self.replies.insert(0, self.tokenizer.encode(self.notes + END))
        return await super().complete(request)


def ended(*replies):
    return [reply + END for reply in replies]


def listing(count):
    return [f"seq {1000 + index}" for index in range(count)]


async def test_the_budget_of_tokens_ends_an_episode_which_is_then_graded(play, task):
    solution = ended(*(task.folder / "solution/solve.sh").read_text().splitlines()[1:])
    budget = sum(len(reply.removesuffix(END)) + 1 for reply in solution) + 4
    replies = [*solution, *ended("echo more than is left", "ls")]
    episode, trace, *_ = await play(replies, actions="command", maxEpisodeTokens=budget)
    assert (episode.ending, episode.passed, episode.steps[-1].reply) == ("tokens", True, "echo")
    assert trace.sampled.sum() == budget
    _, group = await scored([episode], None)
    assert (episode.steps[-1].evidence.calls, group.verdicts[0].steps[-1].rules) == ([], [])


async def test_the_budget_of_time_counts_commands_and_not_the_wait_for_replies(play):
    class Queued(ScriptedRouter):
        async def complete(self, request):
            await asyncio.sleep(0 if self.requests else 2.1)
            return await super().complete(request)

    replies = ended("ls", "sleep 60", "ls")
    episode, *_ = await play(replies, router=Queued, sandbox={"episodeSeconds": 2}, actions="command")
    assert (episode.ending, [step.evidence.calls[0].exit_code == 0 for step in episode.steps]) == (
        "time",
        [True, False],
    )


@pytest.mark.parametrize("compact", [True, False])
async def test_no_result_is_long_enough_to_end_an_episode(play, compact):
    replies = ended("seq 100000; (exit 3)", SUBMIT_COMMAND)
    episode, trace, _, tokenizer = await play(
        replies, **LONG | {"maxContextTokens": 1000, "compact": compact}
    )
    text = tokenizer.decode(trace.tokens)
    assert episode.ending == "submitted"
    assert text.index("\n1\n2\n") < text.index("characters left out") < text.index("100000\n(exit_code=3)")
    assert len(episode.steps[0].evidence.calls[0].output) > 16_000


@given(st.lists(st.text("aé😀", max_size=400), max_size=5), st.integers(-10, 2000))
def test_results_share_their_room_and_short_ones_stay_whole(texts, room):
    def count(text):
        return len(text.encode())

    fitted = share_room(texts, room, count)
    assert all(
        after == text for text, after in zip(texts, fitted, strict=True) if count(text) <= room // len(texts)
    )
    if room >= len("\n[400 characters left out]\n") * 4 * len(texts):
        assert sum(map(count, fitted)) <= room


async def test_a_full_context_is_summed_up_and_the_episode_goes_on_in_a_new_branch(play, task):
    commands = ["cd /tmp", *listing(10), "pwd", SUBMIT_COMMAND]
    episode, trace, requests, tokenizer = await play(ended(*commands), router=Obliging, **LONG)
    summaries = [index for index, step in enumerate(episode.steps) if step.summary]
    assert (episode.ending, len(summaries) > 1) == ("submitted", True)
    calls = [each for step in episode.steps for each in step.evidence.calls]
    assert [each.action.arguments["command"] for each in calls] == commands
    assert calls[-2].output.strip() == "/tmp"

    branches = trace.branches()
    assert len(branches) == len(summaries) + 1
    assert max(map(len, branches)) <= 4096
    for step, request in enumerate(requests):
        (branch,) = (each for each in branches if step in each.steps)
        places = (branch.steps == step).nonzero()[0]
        assert branch.tokens[: places[0]].tolist() == request.prompt
        assert tokenizer.decode(branch.tokens[places]) == episode.steps[step].reply + END
    fresh = tokenizer.decode(requests[summaries[0] + 1].prompt)
    assert (task.instruction in fresh, NOTES in fresh, "exit_code" in fresh) == (True, True, False)

    episode, *_ = await play(ended(*listing(30)), router=Obliging, compact=False, **LONG)
    assert (episode.ending, any(step.summary for step in episode.steps)) == ("context", False)


async def test_an_agent_that_answers_with_a_call_and_no_notes_keeps_its_last_commands(play):
    class Heedless(Obliging):
        notes = call("touch never")

    replies = ended(*map(call, [*listing(5), SUBMIT_COMMAND]))
    settings = LONG | {"actions": "tools", "maxReplyTokens": 500}
    episode, _, requests, tokenizer = await play(replies, router=Heedless, **settings)
    index = next(index for index, step in enumerate(episode.steps) if step.summary)
    (last,) = episode.steps[index - 1].evidence.calls
    command = last.action.arguments["command"]
    recalled = tokenizer.decode(requests[index + 1].prompt).partition("Your last commands:")[2]
    assert (episode.ending, episode.steps[index].evidence.calls) == ("submitted", [])
    assert f"$ {command}\n1\n2\n" in recalled
    assert f"{command.split()[1]}\n(exit_code=0)" in recalled


async def test_there_is_no_summary_if_a_fresh_context_would_be_as_full(play):
    settings = LONG | {"systemPrompt": "a" * 3500}
    episode, *_ = await play(ended(*listing(30)), router=Obliging, **settings)
    assert (episode.ending, any(step.summary for step in episode.steps)) == ("context", False)


class Judge(ScriptedJudge):
    """It would give a summary the next stage."""

    def formalise(self, data):
        return FORMAL

    def label(self, step, data):
        return "try" if step["command"].startswith("test") or not step["command"] else "make"

    def quote(self, claim, evidence):
        return "touch the-file-that-was-promised"


async def scored(episodes, workflow, judge=None):
    judge = judge or Judge()
    async with LeanPool(1) as pool, judge.client() as client:
        return await Scorer(pool, Rewards(), client).score(episodes, "Do it.", workflow)


@pytest.mark.parametrize("explored", [0, 6])
async def test_planning_again_takes_back_no_promise_and_costs_nothing(play, explored):
    work = ["touch the-file-that-was-promised", *listing(12)[explored:]]
    start = [*listing(explored), f"<plan>{PLAN}</plan>", *work]
    settings = LONG | {"router": Obliging, "workflow": WORKFLOW, "maxPlanSteps": 8}
    kept, _, requests, tokenizer = await play(ended(*start, "test -e .", SUBMIT_COMMAND), **settings)
    broken, *_ = await play(ended(*start, SUBMIT_COMMAND), **settings)
    assert PLAN in tokenizer.decode(requests[-1].prompt)
    marks = [step.planning for step in kept.steps]
    assert marks == sorted(marks, reverse=True)
    assert any(step.summary and step.planning for step in kept.steps) == (explored == 6)

    judge = Judge()
    episodes, group = await scored([kept, broken], WORKFLOW, judge)
    assert [asked["plan"] for asked in judge.asked("formalise")] == [PLAN, PLAN]
    assert [each.annotation.problems for each in episodes] == [[], []]
    assert [verdict.betas for verdict in group.verdicts] == [
        [("work", 1), ("verify", 1)],
        [("work", 1), ("verify", -1)],
    ]
    steps, advantages = group.verdicts[0].steps, stage_advantages(group, 0.5)[0]
    summaries = [index for index, step in enumerate(kept.steps) if step.summary]
    assert summaries
    for index in summaries:
        assert (steps[index].gamma, steps[index].visit) == (0, steps[index - 1].visit)
        assert advantages[index] == advantages[index - 1]


async def test_to_read_again_what_a_summary_cleared_is_not_penalised(play):
    looks = [f"cat /proc/filesystems /proc/filesystems | head -n {1000 + index}" for index in range(16)]
    episode, *_ = await play(
        ended("ls /", "pwd", "ls /", *looks, "ls /", SUBMIT_COMMAND), router=Obliging, **LONG
    )
    _, group = await scored([episode], None)
    assert any(step.summary for step in episode.steps)
    assert {index: step.rules for index, step in enumerate(group.verdicts[0].steps) if step.rules} == {
        2: ["rerun"]
    }
