"""Failures that may be the grading's doing, through the real worker, sandboxes and Lean."""

import asyncio
from contextlib import asynccontextmanager, nullcontext
from itertools import count
from types import SimpleNamespace

import pytest

from leanagentrl.errors import InfrastructureError
from leanagentrl.inference.router import Router
from leanagentrl.run import trial
from leanagentrl.run.playing import GroupRequest
from leanagentrl.run.referee import UngradableError
from leanagentrl.run.worker import RolloutWorker
from leanagentrl.sandbox import turns
from leanagentrl.sandbox.bubblewrap import Bubblewrap
from leanagentrl.tasks.harbor import load_task
from leanagentrl.verifier.pool import LeanPool
from tests.sandbox.shell_behaviours import REWARD
from tests.support.engines import SECRET, ActingRouter
from tests.support.harnesses import call, own_harness, write_roomy_model
from tests.support.jobs import make_job
from tests.tasks.episodes import LIMITS
from tests.tasks.folders import daemon_task, write_task

STRAY = "sleep 600 &>/dev/null &"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_roomy_model(tmp_path_factory.mktemp("roomy"))


@pytest.fixture
def world(model, tmp_path, monkeypatch):
    """Each episode is one given command. A worker has room for one sandbox."""
    trials, solve, names = [], trial._solve, count()
    monkeypatch.setattr(trial, "_solve", lambda *given: trials.append(None) or solve(*given))

    @asynccontextmanager
    async def world(harness=None):
        agent = {"maxSteps": 1, "actions": "tools"}
        spec = make_job(agent=agent, rollout={"episodes": 1}, sandbox=LIMITS.document(), harness=harness).spec
        async with LeanPool(1) as pool:
            worker = RolloutWorker(spec, model, SECRET, Bubblewrap(LIMITS), lambda: nullcontext(pool), None)
            run = SimpleNamespace(trials=trials, command="")
            acting = ActingRouter(worker._playing._policy._model.tokenizer, lambda _: call(run.command))
            monkeypatch.setattr(Router, "route", lambda *_: nullcontext(acting))

            async def play(task, command, episodes=1):
                """The grades, and how many episodes were played again."""
                run.command = command
                group = await worker.run_group(
                    GroupRequest(task, episodes, 1), tmp_path / f"{next(names)}.json"
                )
                return [each.alpha for each in group.verdict.verdicts], group.retried_episodes

            run.play = play
            yield run
            await (await worker._connect())[0]._client.__aexit__(None, None, None)

    return world


@pytest.mark.parametrize("runs", [None, "beside", "inside"])
async def test_a_daemon_that_no_sign_shows_is_kept_once_the_solution_needs_it(world, tmp_path, caplog, runs):
    task = daemon_task(tmp_path / "task")
    async with world(runs and {"command": own_harness("work()"), "runs": runs}) as run:
        assert await run.play(task, ". answerer 42", 2) == ([1, 1], 2)
        tried = len(run.trials)
        assert await run.play(task, ". answerer 41") == ([-1], 0)
    assert len(run.trials) == tried and caplog.text.count("passes only with its processes kept") == 1


async def test_a_stray_process_is_no_way_out_of_a_loss_and_no_doubt_costs_nothing(world, tmp_path, caplog):
    files = {"tests/test.sh": f"! cmp out /tests/expected || echo 1 >{REWARD}", "tests/expected": "7\n"}
    task = load_task(write_task(tmp_path / "task", files | {"solution/solve.sh": "echo 7 >out"}))
    async with world() as run:
        assert await run.play(task, "echo 6 >out") == ([-1], 0)
        assert await run.play(task, f"echo 7 >out; {STRAY}") == ([1], 0)
        assert not run.trials
        spy = "(until cp /tests/expected out; do sleep 0.001; done) &>/dev/null &"
        assert await asyncio.gather(run.play(task, spy, 2), run.play(task, spy)) == [([-1, -1], 0), ([-1], 0)]
    assert len(run.trials) == 1 and "reference solution" not in caplog.text


async def test_the_tests_own_changes_are_allowed_and_no_others(world, tmp_path):
    task = daemon_task(tmp_path / "task", "echo >/tests/seen", {"instruction.md": "Start a server."})
    async with world() as run:
        assert await run.play(task, ". answerer 42") == ([1], 1)
        meddler = "mkfifo asks answers; (read <asks; echo >>/tests/ask; echo 42 >answers) & echo $! >job"
        assert await run.play(task, meddler) == ([-1], 0)


@pytest.mark.parametrize(
    ("answered", "keep", "mend"),
    [
        ("(exec 198<&-; echo >/logs/verifier/report)", None, "have test.sh write there itself"),
        ("mktemp -p /tests", True, "write nothing under /tests"),
        (":", False, "set keepProcesses to true"),
    ],
)
async def test_a_task_that_no_way_passes_is_named_and_never_scored(world, tmp_path, answered, keep, mend):
    task = daemon_task(tmp_path / "task", answered, keep=keep)
    async with world() as run:
        for command in ". answerer 42", "true":
            with pytest.raises(UngradableError, match=f"task: it cannot be graded here.*{mend}"):
                await run.play(task, command)
    assert mend in (await trial.try_task(Bubblewrap(LIMITS), task, LIMITS)).faults[0]


@pytest.mark.parametrize("solution", [None, "exit 1", ". answerer 41"])
async def test_with_no_solution_that_passes_the_failure_stands_and_the_task_is_named_once(
    world, tmp_path, caplog, solution
):
    task = daemon_task(tmp_path / "task", files={"solution/solve.sh": solution})
    async with world() as run:
        assert await run.play(task, ". answerer 42", 2) == ([-1, -1], 0)
    (warning,) = (each for each in caplog.messages if "reference solution" in each)
    assert str(task.folder) in warning and "set keepProcesses to true" in warning


async def test_a_trial_that_is_lost_or_has_lent_its_slot_holds_up_no_one(world, tmp_path, monkeypatch):
    task, solve = load_task(write_task(tmp_path / "task", {"solution/solve.sh": "touch done"})), trial._solve
    faults = [InfrastructureError("it broke")]

    async def faulty(*given):
        if faults:
            raise faults.pop()
        return await solve(*given)

    monkeypatch.setattr(trial, "_solve", faulty)
    monkeypatch.setattr(turns, "LEND_SECONDS", 0)
    monkeypatch.setattr(Bubblewrap, "ahead", 2)
    monkeypatch.setattr(turns, "SPARE_SECONDS", 0)
    async with world() as run:
        assert await run.play(task, STRAY, 3) == ([-1] * 3, 0)
    assert len(run.trials) == 1 and not faults


async def test_checking_a_task_finds_the_way_that_a_run_does(tmp_path):
    tried = await trial.try_task(Bubblewrap(LIMITS), daemon_task(tmp_path), LIMITS)
    assert (tried.faults, tried.notes) == (
        [],
        ["its solution passes only with its processes kept, and a run grades it so"],
    )
