"""Runs the held-out tasks, in training or alone. A group that an earlier attempt finished is kept."""

import asyncio
import hashlib
import json
import logging
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from leanagentrl.concurrency import all_or_none
from leanagentrl.episode.journal import GroupSummary, read_group
from leanagentrl.run.attempt import Attempt
from leanagentrl.run.plan import Plan
from leanagentrl.run.playing import GroupRequest
from leanagentrl.run.replicas import Replicas
from leanagentrl.run.rollouts import GroupFailedError, Rollouts
from leanagentrl.run.rows import last_row
from leanagentrl.run.scores import Outcome, Scores, read_scores, scores_of
from leanagentrl.tasks.task import Task

_DECIDING = ("model", "seed", "agent", "harness", "workflow", "judge", "rewards", "sandbox", "evaluation")
"""The sections of a job that a result depends on."""
_PACING = ("every", "calls", "callSeconds", "ahead", "nodeSelector", "tolerations")
"""The fields of those that it does not depend on."""
_LOG_SECONDS = 60

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluated:
    groups: list[GroupSummary]
    scores: Scores
    fingerprint: str


class Evaluation:
    def __init__(self, plan: Plan, attempt: Attempt, rollouts: Rollouts, replicas: Replicas) -> None:
        self._plan = plan
        self._attempt = attempt
        self._rollouts = rollouts
        self._replicas = replicas
        self._left = 0
        self._logged = 0.0

    async def run(self) -> Evaluated:
        """Of the weights of the present step. No newer ones may be offered meanwhile."""
        plan, step = self._plan, self._attempt.progress.step
        # Weights that a restart rolled back had the same version, and another attempt trained them.
        trained_by = last_row(self._attempt.root)["attempt"] if step else 0
        tasks = await asyncio.to_thread(keyed_tasks, plan, trained_by)
        kept = await asyncio.to_thread(self._attempt.adopt_evaluation, step, tasks.keys())
        if kept:
            log.info("%d of the %d held-out tasks are done already", len(kept), len(tasks))
        self._left, self._logged = len(tasks) - len(kept), time.monotonic()
        left = (task for key, task in tasks.items() if key not in kept)
        self._rollouts.pulls.expect_first(needs for task in left for needs in task.every_needs)
        if self._left and not plan.job.spec.model.endpoint:
            await self._replicas.any_serving(step)
        if self._left and not step:  # No row has been printed yet.
            log.info("Running the held-out tasks")
        outcomes = await all_or_none(
            self._read(task, kept[key]) if key in kept else self._play(task, f"{step:06d}-{key}")
            for key, task in tasks.items()
        )
        groups = [outcome.group for outcome in outcomes if outcome.group]
        scores = scores_of(outcomes, plan.job.spec.evaluation.episodes_per_task)
        return Evaluated(groups, scores, fingerprint_of(sorted(tasks)))

    async def _play(self, task: Task, name: str) -> Outcome:
        spec, step = self._plan.job.spec, self._attempt.progress.step
        temperature = spec.evaluation.temperature or spec.agent.temperature
        # Under the gate, a judge would give β only for the easiest tasks and the hardest.
        request = GroupRequest(task, spec.evaluation.episodes_per_task, temperature, gated=False, oldest=step)
        try:
            outcome = Outcome(task.name, task.source, await self._rollouts.group("evaluation", name, request))
        except GroupFailedError as error:
            outcome = Outcome(task.name, task.source, None, str(error), self._rollouts.cannot_grade(task))
        self._left -= 1
        if self._left and time.monotonic() > self._logged + _LOG_SECONDS:
            self._logged = time.monotonic()
            log.info("%d of the %d held-out tasks are left", self._left, len(self._plan.eval_tasks))
        return outcome

    async def _read(self, task: Task, path: Path) -> Outcome:
        record = await asyncio.to_thread(read_group, path)
        endings = [episode.ending for episode in record.episodes]
        return Outcome(task.name, task.source, GroupSummary(record.versions, [], record.verdict, endings, 0))


def finished_evaluation(plan: Plan, root: Path) -> dict[str, Any] | None:
    """The row of an evaluation alone, if there is one of this very job that owes no task."""
    row = last_row(root)
    is_same = row.get("eval_fingerprint") == fingerprint_of(sorted(keyed_tasks(plan)))
    return row if is_same and (scores := read_scores(row)) and not scores.owed else None


def keyed_tasks(plan: Plan, trained_by: int = 0) -> dict[str, Task]:
    """The held-out tasks, each by a digest of all that its result depends on."""
    spec = plan.job.spec.document()
    sections = {name: spec.get(name) for name in _DECIDING}
    settings = {
        name: section | dict.fromkeys(_PACING) if isinstance(section, dict) else section
        for name, section in sections.items()
    }
    engine = [spec["learner"].get("precision"), *map(spec["inference"].get, ("engine", "image", "vllmArgs"))]
    files = sorted(filter(Path.is_file, plan.model.iterdir())) if isinstance(plan.model, Path) else []
    weights = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    shared = fingerprint_of([settings, engine, weights, trained_by])
    seen: Counter[str] = Counter()
    tasks = {}
    for task in plan.eval_tasks:
        workflow = task.workflow.document() if task.workflow else None
        own = fingerprint_of([shared, task.source, task.name, task.digest, workflow])
        seen[own] += 1
        tasks[fingerprint_of([own, seen[own]])] = task
    return tasks


def fingerprint_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
