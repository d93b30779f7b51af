"""A real rollout worker, sampler, sandboxes and verifier in this process, with faults put in."""

import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from leanagentrl.agent.shell_environment import ShellEnvironment
from leanagentrl.concurrency import task_group
from leanagentrl.episode.journal import read_group
from leanagentrl.errors import InfrastructureError, RunError
from leanagentrl.inference.router import Router
from leanagentrl.run import rollouts as rollouts_module
from leanagentrl.run import worker as worker_module
from leanagentrl.run.attempt import Attempt
from leanagentrl.run.checks import load_tasks
from leanagentrl.run.coordinator import _evaluate_alone
from leanagentrl.run.evaluation import Evaluation
from leanagentrl.run.plan import Plan
from leanagentrl.run.playing import GroupRequest
from leanagentrl.run.recorder import Recorder
from leanagentrl.run.rollouts import Rollouts
from leanagentrl.run.rows import last_row
from leanagentrl.run.scores import read_scores
from leanagentrl.run.worker import RolloutWorker
from leanagentrl.sandbox.bubblewrap import Bubblewrap
from leanagentrl.sandbox.pulls import Pulls
from leanagentrl.verifier.pool import LeanPool
from tests.support.engines import SECRET, sampler_of, serve, weights_of
from tests.support.jobs import make_job
from tests.support.models import command_tokenizer, write_model
from tests.support.runs import write_task


@pytest.fixture
def world(tmp_path, monkeypatch):
    """One task is always passed, and the other never."""
    monkeypatch.setattr(rollouts_module, "RETRY_SECONDS", 0)
    model = write_model(tmp_path / "model", command_tokenizer(["ls"]))
    for name, reward in (("passed", 1), ("failed", 0)):
        write_task(tmp_path / name, f"echo {reward} >/logs/verifier/reward.txt")

    @asynccontextmanager
    async def world(**spec):
        job = make_job(
            tasks={"train": [{"path": "passed"}], "eval": [{"path": "passed"}, {"path": "failed"}]},
            agent={"actions": "command", "maxSteps": 1, "maxReplyTokens": 1},
            training={"updates": 1, "tasksPerUpdate": 1, "groupSize": 2, "estimator": "outcome"},
            **spec,
        )
        plan = Plan(job, model, *load_tasks(job.spec, tmp_path, tmp_path / "cache"), [])
        pool, clients = LeanPool(1), []
        engine_client = worker_module.EngineClient
        monkeypatch.setattr(
            worker_module, "EngineClient", lambda s: clients.append(engine_client(s)) or clients[-1]
        )
        worker = RolloutWorker(job.spec, model, SECRET, Bubblewrap(job.spec.sandbox), lambda: pool, None)
        attempt, replicas = Attempt(tmp_path / "run", job), SimpleNamespace(any_serving=asyncio.sleep)
        rollouts = Rollouts(plan, attempt, worker, replicas, Pulls(Bubblewrap(job.spec.sandbox)))

        async def batch():
            async with task_group() as background:
                rollouts.admit(0, background)
                return (await rollouts.batch(0)).trained

        async with serve(sampler_of(model)) as url:
            await worker.serve({url: weights_of(model)}, [])
            evaluation = Evaluation(plan, attempt, rollouts, replicas)
            yield SimpleNamespace(
                plan=plan,
                worker=worker,
                batch=batch,
                counts=attempt.progress.counts,
                evaluation=evaluation,
                attempt=attempt,
            )
        for each in (pool, *clients):
            await each.__aexit__(None, None, None)

    return world


def fail(monkeypatch, owner, name, when, fault=None):
    """`when` gets the number of the call, and its object."""
    real, calls = getattr(owner, name), []

    async def failing(self, *given, **named):
        calls.append(None)
        if when(len(calls), self):
            await fault() if fault else None
            raise InfrastructureError("it broke")
        return await real(self, *given, **named)

    monkeypatch.setattr(owner, name, failing)


def alphas(group):
    return [verdict.alpha for verdict in group.verdict.verdicts]


async def test_groups_of_uneven_size_that_run_together_are_each_normalised_alone(world, tmp_path):
    async with world() as run:
        requests = [
            GroupRequest(task, size, 1.0) for task, size in zip(run.plan.eval_tasks, (3, 5), strict=True)
        ]
        paths = [tmp_path / f"{request.task.name}.json" for request in requests]
        groups = await asyncio.gather(*map(run.worker.run_group, requests, paths))
    assert list(map(alphas, groups)) == [[1] * 3, [-1] * 5]
    for group, path in zip(groups, paths, strict=True):
        assert (read_group(path).task, {sample.path.stem for sample in group.samples}) == (
            path.stem,
            {path.stem},
        )
        assert [sample.advantages for sample in group.samples] == [[0]] * len(group.samples)


@pytest.mark.parametrize(
    ("owner", "name", "counted"),
    [(ShellEnvironment, "grade", "retried_episodes"), (LeanPool, "score", "failed_groups")],
)
async def test_a_failure_in_grading_or_scoring_is_retried_and_counted_and_never_scored(
    world, monkeypatch, owner, name, counted
):
    fail(monkeypatch, owner, name, lambda call, _: call == 1)
    async with world() as run:
        (group,) = await run.batch()
    assert (alphas(group), +run.counts) == ([1, 1], {counted: 1})


async def test_a_batch_does_not_wait_for_ever_on_its_last_episode(world, monkeypatch):
    fail(monkeypatch, Router, "complete", lambda call, _: call == 2, asyncio.Event().wait)
    async with world(rollout={"deadlineSeconds": 3}) as run:
        (group,) = await run.batch()
    assert (alphas(group), run.counts["retried_episodes"] > 0) == ([1, 1], True)


async def test_a_held_out_task_that_cannot_be_run_is_no_failure_of_the_model(world, monkeypatch):
    broken = {"failed"}
    fail(monkeypatch, ShellEnvironment, "set_up", lambda _, environment: environment._task.name in broken)
    async with world() as run:
        replicas = SimpleNamespace(serve_as_started=lambda _: None, version=0, probe_gap=0)
        with pytest.raises(RunError, match="1 of the 2 held-out tasks could not be run"):
            await _evaluate_alone(run.plan, replicas, run.evaluation, Recorder(run.attempt, replicas, []))
        scores = read_scores(last_row(run.attempt.root))
        assert (scores.tasks, scores.mean.value) == (1, 1)
        assert [(each.task, each.reason) for each in scores.failed_tasks] == [("failed", "it broke")]
        broken.symmetric_difference_update({"passed", "failed"})
        scores = (await run.evaluation.run()).scores
    assert (scores.tasks, scores.mean.value, scores.failed_tasks) == (2, 0.5, [])
