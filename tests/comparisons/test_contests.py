"""The comparisons take too long to run here. Their tasks, jobs and arithmetic are checked."""

from dataclasses import dataclass, replace

import pytest

from benchmarks.comparisons.chores import FILE_CHORES, LOG_CHORES
from benchmarks.comparisons.contests import CONTESTS, Arm
from benchmarks.comparisons.findings import Finding
from benchmarks.comparisons.jobs import job_spec
from leanagentrl.report.curves import Row
from leanagentrl.run.trial import try_task
from leanagentrl.sandbox.local import local_sandboxes
from leanagentrl.spec.job import JobSpec
from leanagentrl.spec.sandbox import Sandbox
from leanagentrl.spec.sources import TaskSource
from leanagentrl.tasks.builtin import chore_folder
from leanagentrl.tasks.sources import read_source


@pytest.mark.parametrize("family", [FILE_CHORES, LOG_CHORES], ids=lambda family: family.name)
async def test_a_chore_is_passed_by_its_solution_alone_and_is_on_one_side(family, tmp_path):
    held_out, *others = ([tuple(chore.values()) for chore in side] for side in family.split())
    assert not set(held_out) & {chore for side in others for chore in side}
    folder = chore_folder("one", family.files, family.split()[0][:1], tmp_path)
    (task,), _ = read_source(TaskSource(path=str(folder)), tmp_path, tmp_path, False)
    tried = await try_task(local_sandboxes(Sandbox()), task, Sandbox())
    assert (tried.has_solution, tried.faults) == (True, [])


@pytest.mark.parametrize("contest", CONTESTS, ids=lambda contest: contest.name)
def test_every_arm_is_evaluated_alike_and_at_its_end(contest, tmp_path):
    specs = [JobSpec.model_validate(job_spec(contest, arm, tmp_path, tmp_path)) for arm in contest.arms]
    for spec in specs:
        assert (spec.tasks.eval, spec.agent) == (specs[0].tasks.eval, specs[0].agent)
        assert spec.training.updates % spec.evaluation.every == 0


@dataclass
class Finished:
    arm: Arm
    tokens_an_update: int
    scores: list[float]

    def rows(self):
        return [
            Row(step, 1, 0, eval_pass_rate=score, total_sampled_tokens=step * self.tokens_an_update)
            for step, score in enumerate(self.scores)
        ]


def test_a_saving_is_counted_in_tokens_within_the_common_budget():
    outcome, quick, costly = (Arm(name, name, {}) for name in ("outcome", "quick", "costly"))
    runs = [
        Finished(outcome, 1000, [0, 0.25, 0.5, 0.25]),
        Finished(outcome, 1000, [0, 0.25, 0.75, 0.5]),
        Finished(quick, 750, [0, 0.625, 0.75, 0.75, 1]),
        Finished(costly, 6000, [0, 1]),
    ]
    finding = Finding(replace(CONTESTS[0], arms=(outcome, quick, costly)), runs)
    assert (finding.budget, finding.mark) == (3000, pytest.approx(0.625, abs=0.01))
    assert finding.saving(quick) == pytest.approx(2000 / 750, rel=0.02)
    assert finding.saving(costly) is None
