"""The training loop. Rollouts, weight switches and checkpoints go on while the learner steps."""

import asyncio
import logging
import time
from dataclasses import dataclass

from leanagentrl.errors import RunError
from leanagentrl.learner.learner import Learner
from leanagentrl.run.attempt import Attempt
from leanagentrl.run.batch import Batch
from leanagentrl.run.directory import evaluation_is_owed
from leanagentrl.run.evaluation import Evaluation
from leanagentrl.run.plan import Plan
from leanagentrl.run.recorder import Recorder
from leanagentrl.run.replicas import Replicas
from leanagentrl.run.rollouts import Rollouts
from leanagentrl.run.writer import Writer

MAX_SKIPS_IN_A_ROW = 10

log = logging.getLogger(__name__)


@dataclass
class Loop:
    plan: Plan
    attempt: Attempt
    learner: Learner
    replicas: Replicas
    rollouts: Rollouts
    evaluation: Evaluation
    writer: Writer
    recorder: Recorder

    def __post_init__(self) -> None:
        self._stepping = asyncio.Lock()
        self._skips_in_a_row = 0

    async def train(self, background: asyncio.TaskGroup) -> None:
        job, progress = self.plan.job, self.attempt.progress
        await self.learner.start(self.plan.folder_of("inference"), self.attempt.checkpoint)
        await self._publish()
        if progress.step == 0 and self.plan.eval_tasks:
            self.recorder.record_start(await self.evaluation.run())
        elif evaluation_is_owed(self.attempt.root, job, progress.step):
            await self._evaluate()
        self.rollouts.admit(progress.step, background)

        while progress.step < job.spec.training.updates:
            with self.recorder.timing("rollouts"):
                batch = await self.rollouts.batch(progress.step)
            async with self._stepping:
                await self._update(batch)
                self.rollouts.admit(progress.step, background)
                evaluating = evaluation_is_owed(self.attempt.root, job, progress.step)
                last = progress.step == job.spec.training.updates
                if last or evaluating or self.writer.checkpoint_is_due:
                    await self._checkpoint()
            if evaluating:
                await self._evaluate()

        await self.writer.committed()
        await self.replicas.any_serving(progress.step)  # From then on, none loads anything older.
        await asyncio.to_thread(self.attempt.prune_weights, progress.step)

    async def stop_on(self, asked: asyncio.Event) -> None:
        """Lets an update that has begun finish, commits a checkpoint, and ends the run."""
        await asked.wait()
        log.info("Stopping, once the last update is in a checkpoint")
        await self._stepping.acquire()
        await self.writer.committed()
        step = self.attempt.progress.step
        if step > self.attempt.committed_step:
            await self._checkpoint()
            await self.writer.committed()
        raise RunError(f"stopped on request; the next start carries on from step {step}")

    async def _update(self, batch: Batch) -> None:
        progress, started = self.attempt.progress, time.time()
        samples = [sample for group in batch.trained for sample in group.samples]
        with self.recorder.timing("update"):
            result = await self.learner.update(samples, progress.step)
        ended = time.time()
        self._skips_in_a_row = self._skips_in_a_row + 1 if result.skipped else 0
        if self._skips_in_a_row == MAX_SKIPS_IN_A_ROW:
            raise RunError(f"the gradient was not finite in {MAX_SKIPS_IN_A_ROW} updates in a row")
        progress.step += 1
        progress.draws += len(batch.places)
        await self._publish()
        self.recorder.record_update(batch, result, (started, ended))

    async def _publish(self) -> None:
        with self.recorder.timing("publishing"):
            self.recorder.saw(await self.writer.publish())

    async def _checkpoint(self) -> None:
        with self.recorder.timing("checkpoint"):
            await self.writer.checkpoint()

    async def _evaluate(self) -> None:
        with self.recorder.timing("evaluation"):
            held_out = await self.evaluation.run()
        self.recorder.record_evaluation(held_out)
