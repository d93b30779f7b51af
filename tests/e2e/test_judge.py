"""A job that plans, with vLLM as its judge's pool and with Lean of its own. The judge is slow, and uses
one core, so the other jobs are tested meanwhile."""

import json

import pytest

from leanagentrl.episode.journal import read_group
from tests.e2e.harness.jobs import MODEL_FOLDER, small_job
from tests.e2e.harness.programs import wait_for
from tests.inference.questions import INSTRUCTION, PLAN, WORKFLOW

NAME = "judged"
TASK = {
    "task.toml": 'version = "1.0"',
    "instruction.md": INSTRUCTION,
    "environment/notes.txt": "text",
    "tests/test.sh": "echo 0 >/logs/verifier/reward.txt",
}
RULES = """import Verifier.Episode
def custom : Verifier.Custom := { rules := [("first", fun earlier _ => earlier.isEmpty)] }
"""
# So small a model cannot plan, but it goes on with a line that it has just read six times.
PROMPTER = """
{%- for message in messages if message.role == "assistant" %}{{ message.content ~ "\\n" }}{% endfor %}
{%- set last = messages[-1].content %}
{%- set line = "<plan>PLAN</plan>" if "plan now" in last else "ls -l" if "Now carry" in last else "pwd" %}
{{- ("$ " ~ line ~ "\\n") * 6 }}$""".replace("PLAN", PLAN)
# It runs in the coordinator's pod, which has the job's secret and can reach the judge's Service.
ASK_TOO_MUCH = """
import asyncio, os, sys
from leanagentrl.inference.api import TooLongError
from leanagentrl.judge.client import Cost, JudgeClient
from leanagentrl.judge.question import Answer, Question
from leanagentrl.run.judge_pool import pool_access
from leanagentrl.spec.judge import Judge, Pool

async def ask():
    access = pool_access([sys.argv[1]], os.environ["LARL_SECRET"])
    async with JudgeClient(Judge(pool=Pool()), access) as client:
        await client.ask(Question("", {"digits": "7" * 9000}, Answer), Cost())

try:
    asyncio.run(ask())
except TooLongError as error:
    print(error)
"""


def judged_job():
    job = small_job(
        NAME,
        "spec.tasks.train=[{path: tasks/list}]",
        "spec.agent.maxSteps=4",
        "spec.agent.maxReplyTokens=24",
        "spec.agent.temperature=0.01",
        "spec.training={updates: 1, tasksPerUpdate: 1, groupSize: 2, maxStaleness: 0, replacements: 0}",
        "spec.rewards.lean={path: rules.lean}",
        "spec.backoffLimit=0",
    )
    # In float32, since not every processor has bfloat16 instructions.
    pool = {"model": MODEL_FOLDER, "engine": "vllm", "vllmArgs": ["--enforce-eager", "--dtype=float32"]}
    job["spec"]["model"]["chatTemplate"] = PROMPTER
    job["spec"] |= {"workflow": {"custom": WORKFLOW}, "judge": {"pool": pool, "callSeconds": 1800}}
    return job


@pytest.fixture(scope="session")
def volume(release):
    volume = release.cluster.volume
    for name, content in (
        {f"tasks/list/{file}": TASK[file] for file in TASK} | {"rules.lean": RULES}
    ).items():
        (volume / name).parent.mkdir(parents=True, exist_ok=True)
        (volume / name).write_text(content)
    return volume


@pytest.fixture(scope="session")
def refusal(release, volume):
    """What the judge said to a question that was too long, while the job ran."""

    def judge_is_ready(_):
        deployments = release.children(NAME, "deployments")
        ready = [each["metadata"]["name"] for each in deployments if each["status"].get("readyReplicas")]
        return next((name for name in ready if name.endswith("-judge")), None)

    release.apply(judged_job())
    release.wait_for_status(NAME, judge_is_ready, 600)
    coordinator = release.pods(NAME, "coordinator")[0]["metadata"]["name"]
    url = f"http://{judge_is_ready(None)}:8000"
    return release.kubectl("exec", coordinator, "--", "python", "-c", ASK_TOO_MUCH, url)


@pytest.fixture(scope="session")
def group(release, volume, refusal):
    release.wait_for_status(NAME, lambda status: status["phase"] == "Succeeded", 1800)
    (path,) = volume.glob(f"runs/{NAME}/episodes/1/*.json")
    return read_group(path)


def test_vllms_own_refusal_is_known_as_too_long(release, refusal):
    assert "HTTP 400" in refusal
    assert "8192" in refusal


@pytest.mark.last
def test_every_kind_of_question_gets_an_answer_that_reaches_lean(release, group):
    assert not group.verdict.fell_back
    for episode, verdict in zip(group.episodes, group.verdict.verdicts, strict=True):
        said = episode.annotation
        assert episode.plan == PLAN
        assert said.plan or said.problems
        assert all(problem.startswith("the plan was refused") for problem in said.problems)  # By Lean.
        assert len(said.labels) == 2
        assert said.findings
        assert not any(visit.unknown for visit in verdict.visits)


@pytest.mark.last
def test_the_verifier_pods_pay_with_the_jobs_own_rules(release, volume, group):
    for verdict in group.verdict.verdicts:
        assert [(step.rules, step.gamma) for step in verdict.steps[:3]] == [(["first"], -1), ([], 0), ([], 0)]
    kept = json.loads((volume / "runs" / NAME / "attempts" / "1" / "job.json").read_text())["spec"]
    assert (kept["rewards"]["lean"], kept["judge"]["contextTokens"]) == ({"source": RULES}, 8192)
    wait_for("the judge to be freed", lambda: len(release.children(NAME, "pods")) == 1, 120)


def test_a_mistake_in_the_jobs_lean_is_shown_against_its_file_and_not_retried(release, volume):
    (volume / "wrong.lean").write_text(RULES.replace("isEmpty", "isEmty"))
    release.apply(small_job("wrong-lean", "spec.rewards.lean={path: wrong.lean}"))

    status = release.wait_for_status("wrong-lean", lambda status: status.get("phase") == "Failed", 300)

    assert status["message"].startswith("/data/wrong.lean:2:")
    assert "isEmty" in status["message"]
    assert status["restarts"] == 0
