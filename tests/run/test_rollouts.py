"""The pacing of batches, with scripted workers that fail or lag on demand."""

import asyncio
from collections import Counter
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leanagentrl.concurrency import task_group
from leanagentrl.errors import InfrastructureError, RunError
from leanagentrl.run import rollouts as rollouts_module
from leanagentrl.run.attempt import Attempt
from leanagentrl.run.order import TaskOrder
from leanagentrl.run.plan import Plan
from leanagentrl.run.referee import UngradableError
from leanagentrl.run.rollouts import Rollouts
from leanagentrl.sandbox.pulls import Pulls
from leanagentrl.spec.needs import Needs
from tests.support.jobs import make_job

USES = ("", "-tests")
TASKS = [
    SimpleNamespace(
        name=f"task-{index}", every_needs=[Needs(f"task-{index}{use}") for use in USES], weight=None
    )
    for index in range(50)
]


class World:
    """Stands in for the replicas, the workers and the sandboxes."""

    def __init__(self, fault=lambda name, tried: None):
        self.version = 0
        self.fault = fault
        self.tries = Counter()
        self.pulled_at = {}

    async def pull_ahead(self, needs):
        self.pulled_at.setdefault(needs.image, self.version)

    async def any_serving(self, version):
        while self.version < version:
            await asyncio.sleep(0)

    async def run_group(self, request, path):
        name = request.task.name
        self.tries[name] += 1
        path.write_text(name)
        version = self.fault(name, self.tries[name])
        return SimpleNamespace(
            task=name,
            versions=[self.version if version is None else version],
            retried_episodes=0,
            judging={},
            has_signal=False,
        )


async def train(root, world, staleness, updates=6):
    training = {"updates": updates, "tasksPerUpdate": 2, "groupSize": 4, "maxStaleness": staleness}
    job = make_job(training=training | {"replacements": 0})
    attempt = Attempt(root, job)
    rollouts = Rollouts(Plan(job, root, TASKS, [], []), attempt, world, world, Pulls(world))
    batches = []
    async with task_group() as background:
        for update in range(updates):
            rollouts.admit(update, background)
            batches.append((await rollouts.batch(update)).trained)
            await asyncio.sleep(0.01)  # The learner steps.
            world.version += 1
    return batches, attempt.progress.counts


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(rollouts_module, "RETRY_SECONDS", 0)


@pytest.mark.parametrize("staleness", [0, 1, 3])
async def test_rollouts_run_ahead_exactly_as_far_as_the_bound(tmp_path, staleness):
    world = World()
    batches, counts = await train(tmp_path, world, staleness)
    lags = [{update - group.versions[0] for group in batch} for update, batch in enumerate(batches)]
    assert lags == [{min(update, staleness)} for update in range(6)]
    assert sum(world.tries.values()) == 12
    assert not +counts


async def test_images_are_pulled_a_batch_ahead_and_none_that_no_batch_needs(tmp_path):
    batches, _ = await train(tmp_path, world := World(), staleness=0)
    assert world.pulled_at == {
        group.task + use: max(0, update - 1)
        for update, batch in enumerate(batches)
        for group in batch
        for use in USES
    }


async def test_a_failed_or_stale_group_is_counted_and_its_task_run_again(tmp_path):
    order = [TaskOrder(TASKS, 0).task(draw).name for draw in range(12)]

    def fault(name, tried):
        if (name, tried) == (order[1], 1):
            raise InfrastructureError("a node was lost")
        return 0 if (name, tried) == (order[9], 1) else None

    batches, counts = await train(tmp_path, World(fault), staleness=1)
    assert [group.task for batch in batches for group in batch] == order
    assert batches[4][1].versions[0] >= 3
    assert +counts == {"failed_groups": 1, "rolled_back_episodes": 4, "stale_episodes": 4}

    def journalled(suffix):
        return sorted(path.read_text() for path in tmp_path.glob(f"episodes/1/*{suffix}"))

    assert (journalled(".json"), journalled(".replaced")) == (sorted(order), sorted([order[1], order[9]]))


async def test_a_task_that_cannot_be_graded_is_replaced_and_never_played_again(tmp_path, caplog):
    first = TaskOrder(TASKS, 0).task(0).name

    def fault(name, tried):
        if (name, tried) == (first, 1):
            raise UngradableError("it cannot be graded here")

    batches, counts = await train(tmp_path, world := World(fault), staleness=0, updates=len(TASKS))
    assert first not in {group.task for batch in batches for group in batch} and world.tries[first] == 1
    assert counts["abandoned_tasks"] == 2 and caplog.text.count("it cannot be graded here") == 1


async def test_a_task_that_never_runs_is_replaced_and_a_run_in_which_none_does_stops(tmp_path):
    broken = {TaskOrder(TASKS, 0).task(0).name}

    def fault(name, _):
        if name in broken:
            raise InfrastructureError("no such image")

    batches, counts = await train(tmp_path / "one", World(fault), staleness=1)
    assert [len(batch) for batch in batches] == [2] * 6
    assert +counts == {"failed_groups": 3, "rolled_back_episodes": 12, "abandoned_tasks": 1}
    broken.update(task.name for task in TASKS)
    with pytest.raises(RunError, match="no such image"):
        await train(tmp_path / "all", World(fault), staleness=1)


@given(st.integers(1, 50), st.integers(0, 1000), st.integers(0, 5))
def test_each_task_comes_once_in_an_epoch(count, seed, epoch):
    order = TaskOrder(TASKS[:count], seed)
    drawn = [order.task(epoch * count + place) for place in range(count)]
    assert sorted(drawn, key=TASKS.index) == TASKS[:count]
