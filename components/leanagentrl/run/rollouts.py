"""Which groups run when: batches go as far ahead as the staleness bound allows."""

import asyncio
import itertools
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from leanagentrl.concurrency import all_or_none
from leanagentrl.episode.journal import GroupSummary
from leanagentrl.errors import InfrastructureError, RunError
from leanagentrl.run.attempt import Attempt, set_aside
from leanagentrl.run.batch import Batch, Place
from leanagentrl.run.order import TaskOrder
from leanagentrl.run.plan import Plan
from leanagentrl.run.playing import GroupRequest
from leanagentrl.run.referee import UngradableError
from leanagentrl.run.replacing import Replacing
from leanagentrl.run.replicas import Replicas
from leanagentrl.run.workers import Workers
from leanagentrl.sandbox.pulls import Pulls
from leanagentrl.tasks.task import Task

GROUP_TRIES = 3
RETRY_SECONDS = 5.0
SUBSTITUTES = 3

log = logging.getLogger(__name__)


class GroupFailedError(Exception):
    """Every try failed, and the message says how the last did."""


class Rollouts:
    """A batch is a fixed run of draws, and waits for its slowest group. Taking whichever groups finish first
    would drop the long episodes as stale, and so train on the short ones alone."""

    def __init__(
        self, plan: Plan, attempt: Attempt, workers: Workers, replicas: Replicas, pulls: Pulls
    ) -> None:
        self._plan = plan
        self._spec = plan.job.spec
        self._attempt = attempt
        self._workers = workers
        self._replicas = replicas
        self.pulls = pulls
        self._order = TaskOrder(plan.train_tasks, self._spec.seed)
        self._counts = attempt.progress.counts
        self._first_update, self._first_draw = attempt.progress.step, attempt.progress.draws
        self._batches: dict[int, asyncio.Task[Batch]] = {}
        self._replacing = Replacing(self._spec.training)
        self._serial = itertools.count()
        self._last_failure = ""
        self._retrying: dict[int, str] = {}
        self._ungradable: dict[int, str] = {}
        """Why, by the id of the plan's task. Another worker may not have found it out."""

    @property
    def trouble(self) -> str:
        return next(iter(self._retrying.values()), "")

    def cannot_grade(self, task: Task) -> bool:
        return id(task) in self._ungradable

    def admit(self, version: int, background: asyncio.TaskGroup) -> None:
        """Starts each batch that weights `version` may sample."""
        training = self._spec.training
        self._replacing.learner_is_at(version)
        for update in range(version, min(version + training.max_staleness + 1, training.updates)):
            if update not in self._batches:
                self._batches[update] = background.create_task(self._sample_batch(update))

    async def batch(self, version: int) -> Batch:
        """What weights `version` is trained on."""
        batch = await self._batches.pop(version)
        self._replacing.update_began()
        return batch

    async def _sample_batch(self, update: int) -> Batch:
        training, admitted = self._spec.training, time.monotonic()
        await self._replicas.any_serving(self._oldest(update))
        began = time.monotonic()
        first = self._first_draw + (update - self._first_update) * training.tasks_per_update
        batches = min(2, training.updates - update)  # This one, whose groups may queue, and the next.
        coming = range(first, first + batches * training.tasks_per_update)
        self.pulls.expect(needs for draw in coming for needs in self._order.task(draw).every_needs)
        places = await all_or_none(self._fill(update, first + i) for i in range(training.tasks_per_update))
        return Batch(places, began - admitted, time.monotonic() - began)

    async def _fill(self, update: int, draw: int) -> Place:
        """Its other tasks depend on the draw alone, so the order of the draws is as it would be without."""
        others = (self._order.substitute(draw, number) for number in itertools.count())
        drawn = await self._first_to_run(
            update, [self._order.task(draw), *itertools.islice(others, SUBSTITUTES)]
        )
        unused: list[GroupSummary] = []
        for tried, task in enumerate(others):
            if drawn.has_signal or not self._replacing.allows(update, tried):
                break
            with suppress(GroupFailedError):
                fresh = await self._training_group(update, task)
                unused.append(drawn if fresh.has_signal else fresh)
                set_aside(unused[-1].samples[0].path.with_suffix(".json"))
                if fresh.has_signal:
                    return Place(drawn, fresh, unused)
        return Place(drawn, drawn, unused)

    async def _first_to_run(self, update: int, tasks: Sequence[Task]) -> GroupSummary:
        for task in tasks:
            with suppress(GroupFailedError):
                return await self._training_group(update, task)
        raise RunError(
            f"{len(tasks)} tasks in a row could not be run; the last failure: {self._last_failure}"
        )

    async def _training_group(self, update: int, task: Task) -> GroupSummary:
        size, temperature, began = (
            self._spec.training.group_size,
            self._spec.agent.temperature,
            time.monotonic(),
        )
        request = GroupRequest(task, size, temperature, oldest=self._oldest(update))
        group = await self.group("episodes", f"{update + 1:06d}", request)
        self._replacing.group_took(time.monotonic() - began)
        return group

    def _oldest(self, update: int) -> int:
        return max(0, update - self._spec.training.max_staleness)

    async def group(self, kind: str, name: str, request: GroupRequest) -> GroupSummary:
        """A failure of ours is counted, and never scored."""
        try:
            for tried in range(GROUP_TRIES):
                if why := self._ungradable.get(id(request.task)):
                    self._last_failure = why
                    break
                await asyncio.sleep(tried * RETRY_SECONDS)
                path = self._attempt.group_path(kind, f"{name}-{next(self._serial)}")
                if group := await self._try_group(kind, path, request):
                    return group
                failure = f"a group of {request.task.name} is not used: {self._last_failure}"
                self._retrying[id(request)] = failure
                log.warning("%s", failure)
        finally:
            self._retrying.pop(id(request), None)
            for needs in request.task.every_needs:
                self.pulls.forget(needs)
        self._counts["abandoned_tasks"] += 1
        raise GroupFailedError(self._last_failure)

    async def _try_group(self, kind: str, path: Path, request: GroupRequest) -> GroupSummary | None:
        try:
            group = await self._workers.run_group(request, path)
        except InfrastructureError as error:
            self._counts["failed_groups"] += 1
            self._last_failure = str(error)
            if isinstance(error, UngradableError):
                self._ungradable[id(request.task)] = str(error)
            # Its worker may have been lost between writing it and saying so.
            if set_aside(path) and kind == "episodes":
                self._counts["rolled_back_episodes"] += request.episodes
            return None
        self._counts["retried_episodes"] += group.retried_episodes
        for name, count in group.judging.items():
            self._counts[name] += count
        # Episodes are routed so that this holds, but the bound is a promise.
        if all(version >= request.oldest for version in group.versions):
            return group
        set_aside(path)
        self._counts["stale_episodes"] += request.episodes
        self._last_failure = f"weights version {group.versions[0]} is too old"
        return None
