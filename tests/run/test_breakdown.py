"""The real worker, sampler, sandboxes and Lean, with one of them at a time made slow.

The stopwatch's clock jumps ahead in the slow one, so the machine's speed does not matter."""

import asyncio
import time
from types import SimpleNamespace

import pytest

from leanagentrl.episode import stopwatch
from leanagentrl.inference.engine import EngineClient
from leanagentrl.inference.server import Server
from leanagentrl.inference.wire import CompletionRequest
from leanagentrl.judge.client import JudgeAccess
from leanagentrl.run import queues as queues_module
from leanagentrl.run.batch import Batch, Place
from leanagentrl.run.breakdown import Spent, batch_seconds, diagnose
from leanagentrl.run.checks import load_tasks
from leanagentrl.run.playing import GroupRequest
from leanagentrl.run.queues import Queues
from leanagentrl.run.worker import RolloutWorker
from leanagentrl.sandbox.bubblewrap import Bubblewrap
from leanagentrl.sandbox.shell import Shell
from leanagentrl.sandbox.turns import _Early
from leanagentrl.verifier.pool import LeanPool
from tests.support.engines import SECRET, sampler_of, serve, weights_of
from tests.support.jobs import make_job
from tests.support.judges import ScriptedJudge
from tests.support.models import command_tokenizer, write_model
from tests.support.runs import write_task

WAITING = {"rollouts": 90, "update": 10}
WORKFLOW = {
    "predicates": {"seen": {"shows": "It looked."}},
    "stages": [{"name": "look", "ensures": ["seen"]}],
}


@pytest.fixture
async def world(tmp_path):
    model, judge = write_model(tmp_path / "model", command_tokenizer(["ls"])), ScriptedJudge()
    (write_task(tmp_path / "task") / "workflow.yaml").unlink()
    async with judge.serving() as judge_url, serve(sampler_of(model)) as url:
        job = make_job(
            tasks={"train": [{"path": "task"}]},
            workflow={"custom": WORKFLOW},
            judge={"endpoint": {"url": judge_url, "model": "judge"}},
            agent={"actions": "command", "maxSteps": 1, "maxReplyTokens": 1, "plan": False},
            rollout={"episodes": 1},
        )
        (task,), _ = load_tasks(job.spec, tmp_path, tmp_path / "cache")
        sandboxes, access = Bubblewrap(job.spec.sandbox), JudgeAccess([judge_url], "judge", "")
        worker = RolloutWorker(job.spec, model, SECRET, sandboxes, lambda: LeanPool(1), access)
        await worker.serve({url: weights_of(model)}, [])

        def play(episodes=1, name="group"):
            return worker.run_group(GroupRequest(task, episodes, 1.0), tmp_path / f"{name}.json")

        yield SimpleNamespace(play=play, judge=judge)
        router, scorer = await worker._connect()
        for each in (router._client, scorer.verifier, scorer.judge):
            await each.__aexit__(None, None, None)


@pytest.mark.parametrize(
    ("owner", "name", "episodes", "role", "words"),
    [
        (Server, "_sample", 1, "inference", "for sampling: add inference replicas"),
        (_Early, "_start", 1, "sandbox", "for sandboxes to start"),
        (Shell, "start", 1, "sandbox", "for sandboxes to start"),
        (Shell, "run", 1, "sandbox", "for commands and tests"),
        (Shell, "run", 5, "rollout", "for room among a worker's episodes: add rollout replicas"),
        (ScriptedJudge, "fault", 1, "judge", "add judge replicas"),
        (LeanPool, "score", 1, "verifier", "for Lean: add verifier replicas"),
    ],
)
async def test_the_role_that_is_made_slow_is_named(world, monkeypatch, owner, name, episodes, role, words):
    real, jumps = getattr(owner, name), []
    clock = SimpleNamespace(monotonic=lambda: time.monotonic() + 1000 * len(jumps))

    async def slow(*given, **named):
        jumps.append(None)
        return await answer if (answer := real(*given, **named)) else None

    monkeypatch.setattr(stopwatch, "time", clock)
    monkeypatch.setattr(owner, name, slow)
    began = clock.monotonic()
    group = await world.play(episodes)
    seconds = clock.monotonic() - began
    parts = batch_seconds(Batch([Place(group, group, [])], 0, seconds), queued=0)
    finding = diagnose([Spent(1, WAITING, parts)], synchronous=False)
    assert (finding.bottleneck, words in finding.advice) == (role, True), finding.advice
    assert sum(parts.values()) == pytest.approx(seconds, abs=0.01)
    assert 0 < group.worker_cpu <= 1


async def test_a_group_that_is_being_judged_leaves_its_room_to_the_next(world):
    asked, answer = asyncio.Queue(), asyncio.Event()

    async def hold(*_):
        asked.put_nowait(None)
        await answer.wait()

    world.judge.fault = hold
    async with asyncio.timeout(60):
        first = asyncio.create_task(world.play(name="first"))
        await asked.get()
        second = asyncio.create_task(world.play(name="second"))
        await asked.get()
        answer.set()
        await asyncio.gather(first, second)


@pytest.mark.parametrize(
    ("activity", "parts", "cpu", "synchronous", "role"),
    [
        ({"rollouts": 5, "update": 95}, {"sampling": 90}, 0, False, "learner"),
        ({"rollouts": 30, "update": 70}, {"sampling": 90}, 0, False, "inference"),
        ({"rollouts": 30, "update": 70}, {"sampling": 30}, 0, True, "learner"),
        ({"update": 30, "publishing": 20, "checkpoint": 20, "evaluation": 99}, {}, 0, False, "storage"),
        (WAITING, {"weights": 60, "sampling": 40}, 0, False, "storage"),
        (WAITING, {"sampling": 90}, 0.95, False, "rollout"),
        (WAITING, {"sampling": 20, "stragglers": 80}, 0, False, "staleness"),
        (WAITING, {"sampling": 20, "sampling_queue": 15, "commands": 30}, 0, False, "inference"),
        (WAITING, {"slot": 40, "sampling": 10, "stragglers": 50}, 0, False, "rollout"),
        (WAITING, {"slot": 40, "sampling": 5, "sampling_queue": 5, "stragglers": 50}, 0, False, "inference"),
        ({}, {}, 0, False, "learner"),
    ],
)
def test_what_holds_a_run_back(activity, parts, cpu, synchronous, role):
    assert diagnose([Spent(1, activity, parts, cpu)], synchronous=synchronous).bottleneck == role


async def test_requests_that_a_replica_has_no_room_for_are_seen_to_queue(tiny_model, monkeypatch):
    monkeypatch.setattr("leanagentrl.inference.sampler.BATCH_ROWS", 1)
    monkeypatch.setattr(queues_module, "POLL_SECONDS", 0.01)
    queues = Queues()
    async with serve(sampler_of(tiny_model)) as url, EngineClient(SECRET) as client, asyncio.timeout(60):
        calls = [asyncio.create_task(client.complete(url, CompletionRequest([1], 4000))) for _ in range(4)]
        while await client.requests_held(url) != (3, 1):
            await asyncio.sleep(0.01)
        calls.append(asyncio.create_task(queues.watch(client, SimpleNamespace(healthy=[url]))))
        while not (share := queues.share(60)):
            await asyncio.sleep(0.01)
        await client.abort_requests(url)
        assert [(await call).finish_reason for call in calls[:4]] == ["abort"] * 4
        calls[-1].cancel()
    assert share == 0.75


def test_a_places_replacements_are_no_stragglers():
    group = SimpleNamespace(seconds={"sampling": 10})
    parts = batch_seconds(Batch([Place(group, group, [group, group])] * 2, 0, 30), queued=0)
    assert (parts["sampling"], parts["stragglers"]) == (30, 0)
