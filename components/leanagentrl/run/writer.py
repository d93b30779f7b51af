"""Writes weights and checkpoints while the learner goes on. One of each is under way at a time."""

import asyncio
import copy
import time
from pathlib import Path

from leanagentrl.durable import sync
from leanagentrl.episode.weights import Weights
from leanagentrl.learner.learner import Learner
from leanagentrl.run.attempt import Attempt
from leanagentrl.run.directory import Progress
from leanagentrl.run.plan import Plan
from leanagentrl.run.replicas import Replicas


class Writer:
    def __init__(
        self,
        plan: Plan,
        attempt: Attempt,
        learner: Learner,
        replicas: Replicas,
        background: asyncio.TaskGroup,
    ) -> None:
        self._probe = plan.probe
        self._settings = plan.job.spec.checkpoints
        self._staleness = plan.job.spec.training.max_staleness
        self._updates = plan.job.spec.training.updates
        self._attempt = attempt
        self._learner = learner
        self._replicas = replicas
        self._background = background
        self._offering = self._committing = background.create_task(asyncio.sleep(0))
        self._committed_at = time.monotonic()

    @property
    def checkpoint_is_due(self) -> bool:
        every = self._settings.every_seconds
        return not every or (self._committing.done() and time.monotonic() >= self._committed_at + every)

    async def publish(self) -> Weights:
        """The replicas are offered the weights once they are whole."""
        await self._offering
        version = self._attempt.progress.step
        # A replica that is further behind gets no episode, and none is still loading anything so old.
        oldest = max(self._replicas.version, version - self._staleness - 1)
        await asyncio.to_thread(self._attempt.prune_weights, oldest)
        folder = self._attempt.weights_folder(version)
        weights = await self._learner.start_publishing(version, folder, self._probe)
        self._offering = self._background.create_task(self._offer(weights))
        return weights

    async def checkpoint(self) -> None:
        await self.committed()
        progress, staged = copy.deepcopy(self._attempt.progress), self._attempt.staged_checkpoint
        await self._learner.start_saving(staged)
        self._committing = self._background.create_task(self._commit(staged, progress, self._offering))

    async def committed(self) -> None:
        await self._committing

    async def _offer(self, weights: Weights) -> None:
        await self._learner.written(weights.folder)
        self._replicas.offer(weights)

    async def _commit(self, staged: Path, progress: Progress, offering: asyncio.Task[None]) -> None:
        await self._learner.written(staged)
        await offering  # A run is complete with its last checkpoint, so its last weights come first.
        if progress.step == self._updates:
            folder = self._attempt.weights_folder(progress.step)
            for path in (*folder.iterdir(), folder, folder.parent):
                await asyncio.to_thread(sync, path)
        await asyncio.to_thread(self._attempt.commit_checkpoint, self._settings.keep, progress)
        self._committed_at = time.monotonic()
