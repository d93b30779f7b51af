"""Groups with no signal: what replaces them, when, and how they are counted."""

from types import SimpleNamespace

import pytest

from leanagentrl.concurrency import task_group
from leanagentrl.episode.journal import GroupSummary, Sample
from leanagentrl.episode.verdicts import GameVerdict, GroupVerdict, StepVerdict, Verdict
from leanagentrl.errors import InfrastructureError
from leanagentrl.learner.update import UpdateResult
from leanagentrl.run import rollouts as rollouts_module
from leanagentrl.run.attempt import Attempt
from leanagentrl.run.order import TaskOrder
from leanagentrl.run.plan import Plan
from leanagentrl.run.recorder import Recorder
from leanagentrl.run.replacing import Replacing
from leanagentrl.run.rollouts import Rollouts
from leanagentrl.sandbox.pulls import Pulls
from leanagentrl.spec.method import Training
from tests.support.jobs import make_job

TASKS = [SimpleNamespace(name=index, every_needs=[], weight=None) for index in range(12)]
RESULT = UpdateResult(**dict.fromkeys(UpdateResult.__struct_fields__, 0))
SAMPLED, ROLLED_OUT = 5, 2


class World:
    """One episode of two passes in the tasks that teach, and none in the others."""

    version = probe_gap = 0

    def __init__(self, teaching, working=lambda _: True):
        self.teaching, self.working = teaching, working
        self.played = []

    async def any_serving(self, version):
        pass

    async def run_group(self, request, path):
        name = request.task.name
        if not self.working(name):
            raise InfrastructureError("no such image")
        self.played.append(name)
        path.write_text(str(name))
        teaches = name in self.teaching
        samples = [Sample(path.with_suffix(".safetensors"), 0, 9, SAMPLED, [teaches * a]) for a in (1, -1)]
        steps, game = [StepVerdict(0, 0, [], 0)], GameVerdict(0, [], ROLLED_OUT)
        verdicts = [Verdict(alpha, [], steps, game=game) for alpha in (1 if teaches else -1, -1)]
        return GroupSummary([request.oldest], samples, GroupVerdict(False, verdicts), [], 0)


async def train(root, world, replacements, stop=4, checkpoint=None):
    """Gives the rows. Four updates are one epoch."""
    training = {"updates": 4, "tasksPerUpdate": 3, "groupSize": 2, "replacements": replacements}
    attempt, rows = Attempt(root, job := make_job(training=training)), []
    rollouts = Rollouts(Plan(job, root, TASKS, [], []), attempt, world, world, Pulls(world))
    recorder, progress = Recorder(attempt, world, [rows.append]), attempt.progress
    async with task_group() as background:
        while progress.step < stop:
            rollouts.admit(progress.step, background)
            batch = await rollouts.batch(progress.step)
            progress.step += 1
            progress.draws += len(batch.places)
            recorder.record_update(batch, RESULT, (0, 0))
            if progress.step == checkpoint:
                attempt.staged_checkpoint.mkdir()
                attempt.commit_checkpoint(1)
    return rows


def journalled(root, suffix):
    return sorted(int(path.read_text()) for path in root.glob(f"episodes/*/*{suffix}"))


async def test_replacing_fills_the_batch_with_signal_and_leaves_the_rates_as_they_were(tmp_path):
    plain = await train(tmp_path / "plain", World(range(4)), 0)
    rows = await train(tmp_path, world := World(range(4)), 64)
    assert [row["signal_rate"] for row in rows] == [1] * 4
    assert [(row["pass_rate"], row["drawn_signal_rate"]) for row in rows] == [
        (row["pass_rate"], row["signal_rate"]) for row in plain
    ]
    trained, replaced = journalled(tmp_path, ".json"), journalled(tmp_path, ".replaced")
    assert (len(trained), max(trained) < 4 <= min(replaced)) == (12, True)
    assert sorted(trained + replaced) == sorted(world.played)
    assert (rows[-1]["trained_episodes"], rows[-1]["replaced_episodes"]) == (24, 2 * len(replaced))
    assert rows[-1]["total_sampled_tokens"] == 2 * len(world.played) * (SAMPLED + ROLLED_OUT)
    assert (plain[-1]["replaced_episodes"], plain[-1]["total_sampled_tokens"]) == (0, 24 * 7)


@pytest.mark.parametrize(("replacements", "played"), [(0, 12), (2, 36)])
async def test_where_nothing_has_signal_the_bound_holds_and_the_drawn_groups_stay(
    tmp_path, replacements, played
):
    await train(tmp_path, world := World([]), replacements)
    assert (len(world.played), journalled(tmp_path, ".json")) == (played, list(range(12)))


async def test_a_replacement_that_cannot_be_run_leaves_the_drawn_group(tmp_path, monkeypatch):
    monkeypatch.setattr(rollouts_module, "RETRY_SECONDS", 0)
    drawn = [TaskOrder(TASKS, 0).task(draw).name for draw in range(6)]
    (row,) = await train(tmp_path, World([], drawn.__contains__), 3, stop=1)
    assert journalled(tmp_path, ".json") == sorted(drawn)
    assert row["abandoned_tasks"] > 0


async def test_a_resumed_run_draws_and_counts_as_if_it_had_not_stopped(tmp_path):
    whole = await train(tmp_path / "whole", World(range(4)), 2)
    await train(tmp_path, World(range(4)), 2, stop=2, checkpoint=1)
    rows = await train(tmp_path, World(range(4)), 2)
    names = ("step", "pass_rate", "signal_rate", "replaced_episodes", "total_sampled_tokens")
    assert [[row[name] for name in names] for row in rows] == [[row[n] for n in names] for row in whole[1:]]
    groups = len(journalled(tmp_path, ".json") + journalled(tmp_path, ".replaced"))
    assert 2 * groups == sum(rows[-1][f"{fate}_episodes"] for fate in ("trained", "replaced", "rolled_back"))


@pytest.mark.parametrize(
    ("updates", "under_way", "ahead", "tried", "allowed"),
    [
        ([60, 60], 20, 1, 0, True),
        ([60, 60], 20, 1, 3, False),
        ([60, 60], 40, 1, 0, False),  # The learner would wait for it.
        ([60, 60], 500, 2, 0, True),
        ([60, 60], None, 0, 0, False),  # It is waiting for this batch.
        ([60, 1], 0, 1, 0, False),  # A run that has solved its tasks has little to train on.
        ([60], 0, 1, 0, False),
    ],
)
def test_by_default_a_group_is_replaced_only_while_the_learner_is_busy(
    updates, under_way, ahead, tried, allowed
):
    now = [0]
    replacing = Replacing(Training(), lambda: now[0])
    for version, seconds in enumerate(updates, 1):
        replacing.update_began()
        now[0] += seconds
        replacing.learner_is_at(version)
    if under_way is not None:
        replacing.update_began()
        now[0] += under_way
    for seconds in (30, 5):
        replacing.group_took(seconds)
    assert replacing.allows(len(updates) + ahead, tried) == allowed
