"""`larl eval` with every part real but the model, which is scripted behind an endpoint."""

import asyncio
import json
import shutil
import subprocess

import pytest
from typer.testing import CliRunner

from leanagentrl.cli.app import app
from leanagentrl.cli.eval import evaluation_of
from leanagentrl.episode.records import SUBMIT_COMMAND
from leanagentrl.errors import InputError
from leanagentrl.report.run import run_report
from leanagentrl.run import evaluated_model
from leanagentrl.run.checks import load_tasks
from leanagentrl.run.evaluation import keyed_tasks
from leanagentrl.run.plan import Plan
from tests.support.endpoints import calling, endpoint
from tests.support.jobs import job_document, make_job
from tests.support.runs import Run, write_task
from tests.tasks.folders import daemon_task

SOURCES = {"easy": ["solved", "slow"], "hard": ["unsolved"]}
TASKS = {"train": [{"path": "absent"}], "eval": [{"path": source} for source in SOURCES]}


@pytest.fixture
def manifest(tmp_path):
    for source, names in SOURCES.items():
        for name in names:
            (write_task(tmp_path / source / name) / "instruction.md").write_text(name)
    (tmp_path / "job.yaml").write_text(json.dumps(job_document(tasks=TASKS)))
    return tmp_path / "job.yaml"


def task_of(request):
    return request["messages"][1]["content"].strip()


async def test_a_killed_evaluation_keeps_its_finished_tasks(manifest, tmp_path, monkeypatch):
    monkeypatch.setenv("LARL_MODEL_KEY", "sk-of-the-model")
    killed = asyncio.Event()

    async def answer(request):
        if task_of(request) == "slow":
            await killed.wait()
        line = "true" if task_of(request) == "unsolved" else "mkdir d; cp f d"
        return calling(line if len(request["messages"]) == 2 else SUBMIT_COMMAND)

    def start_and_kill():
        with run.started():
            run.reach(lambda: len(list(run.directory.glob("evaluation/1/*.json"))) == 2)
            run.process.kill()

    async def output(*options):
        return await asyncio.to_thread(subprocess.check_output, [*run.command, *options], text=True)

    run = Run(manifest, tmp_path / "run", command="eval")
    async with endpoint(answer) as (url, requests):
        run.command += ["--endpoint", url, "--model", "big", "-k2"]
        await asyncio.to_thread(start_and_kill)
        killed.set()
        requests.clear()
        scores = json.loads(await output("--json"))
        table = await output()

    assert sorted(map(task_of, requests)) == ["Say yes."] * 2 + ["slow"] * 4
    assert {request["authorization"] for request in requests} == {"Bearer sk-of-the-model"}
    assert (scores["tasks"], scores["failed_tasks"], scores["mean"]["value"]) == (3, [], pytest.approx(2 / 3))
    assert (scores["beta_rate"], scores["gamma_rate"]) == pytest.approx((2 / 3, 1 / 6))
    assert {name: each["mean"]["value"] for name, each in scores["by_source"].items()} == {
        "easy": 1,
        "hard": 0,
    }
    assert table.splitlines()[3].split()[:4] == ["all", "3", "0", "66.7%"]
    (row,) = run.rows()
    assert (row["evaluation"], row["eval_pass_rate"], row["attempt"]) == (scores, scores["mean"]["value"], 2)
    (batch,) = run_report(run.directory).batches
    assert len(batch.entries) == 6
    files = [path for path in run.directory.rglob("*") if path.is_file()]
    assert not any(b"sk-of-the-model" in path.read_bytes() for path in [*files, run.log])


async def test_a_daemon_s_task_is_graded_as_it_needs_and_an_ungradable_one_is_not_owed(tmp_path):
    daemon_task(tmp_path / "tasks" / "unmarked")
    daemon_task(tmp_path / "tasks" / "ungradable", "mktemp -p /tests", {"instruction.md": "Start a server."})
    (manifest := tmp_path / "job.yaml").write_text(
        json.dumps(job_document(tasks={"eval": [{"path": "tasks"}]}))
    )

    async def answer(request):
        return calling(". answerer 42" if len(request["messages"]) == 2 else SUBMIT_COMMAND)

    async with endpoint(answer) as (url, requests):
        command = [*Run(manifest, tmp_path / "run", command="eval").command, "--endpoint", url, "--model=big"]
        scores = json.loads(await asyncio.to_thread(subprocess.check_output, [*command, "--json"]))
        requests.clear()
        table = await asyncio.to_thread(subprocess.check_output, command, text=True)
    (failure,) = scores["failed_tasks"]
    assert (scores["tasks"], scores["mean"]["value"]) == (1, 1)
    assert (failure["task"], failure["lasting"]) == ("ungradable", True)
    assert "cannot be graded here, and are in no rate" in table and "try them again" not in table
    assert len(requests) == 1  # That the endpoint answers.


def test_a_group_is_kept_only_for_the_same_task_weights_and_settings(manifest, tmp_path):
    def keys(trained_by=0, **spec):
        job = make_job(**{"tasks": {"eval": TASKS["eval"]}} | spec)
        _, tasks = load_tasks(job.spec, tmp_path, tmp_path / "cache")
        return set(keyed_tasks(Plan(job, tmp_path, [], [*tasks, tasks[0]], []), trained_by))

    before = keys()
    assert len(before) == 4
    assert keys(rollout={"replicas": 2}, evaluation={"every": 5}, sandbox={"ahead": 1}) == before
    others = [
        {"agent": {"maxSteps": 5}},
        {"evaluation": {"episodesPerTask": 2}},
        {"model": {"name": "other"}},
    ]
    others += [{"learner": {"precision": "float32"}}, {"inference": {"vllmArgs": ["--quantization=fp8"]}}]
    assert not any(keys(**spec) & before for spec in [*others, {"trained_by": 2}])
    write_task(tmp_path / "hard" / "unsolved", "echo 1 >/logs/verifier/reward.txt")
    (tmp_path / "hard" / "unsolved" / "instruction.md").write_text("unsolved")
    assert len(keys() & before) == 3
    (tmp_path / "chat_template.jinja").write_text("mended")
    assert not keys() & before


def test_an_export_outlives_its_checkpoint_and_is_never_taken_for_another_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(evaluated_model, "export_checkpoint", lambda run, out, step: out.mkdir(parents=True))
    for run in "ab":
        (tmp_path / run / "checkpoints" / "000040").mkdir(parents=True)
        (tmp_path / run / "checkpoints" / "000040" / "progress.json").write_text(run)
        (tmp_path / run / "run.json").write_text('{"format": 1}')
    folder = evaluated_model.exported(tmp_path / "a", 40, tmp_path / "eval")
    for run in "ab":
        shutil.rmtree(tmp_path / run / "checkpoints")
    assert evaluated_model.exported(tmp_path / "a", 40, tmp_path / "eval") == folder
    with pytest.raises(InputError, match="no checkpoint"):
        evaluated_model.exported(tmp_path / "b", 40, tmp_path / "eval")


def test_the_judge_stays_the_jobs_own_model_whichever_is_evaluated():
    job = make_job(tasks=TASKS, model={"name": "org/base", "revision": "v2"}, judge={"pool": {}})
    spec = evaluation_of(job, 4, {"name": "exported"}).spec
    assert (spec.model.name, spec.judge.pool.model, spec.judge.pool.revision) == (
        "exported",
        "org/base",
        "v2",
    )
    assert (spec.tasks.train, spec.evaluation.episodes_per_task) == ([], 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--endpoint http://127.0.0.1:1/v1", "go together"),
        ("--endpoint 127.0.0.1 --model big", "--endpoint: expected a URL"),
        ("--endpoint http://127.0.0.1:1/v1 --model big --checkpoint run", "give one"),
        ("--checkpoint nowhere", "nowhere"),
        ("--set spec.tasks.eval=[]", "spec.tasks.eval: name the tasks"),
        ("--set spec.model.endpoint.url=http://127.0.0.1:1/v1", "cannot be trained"),
    ],
)
def test_bad_options_are_refused_with_their_mend(manifest, options, message):
    with pytest.raises(InputError, match=message):
        CliRunner().invoke(app, ["eval", str(manifest), *options.split()], catch_exceptions=False)
