"""Builds the roles of a run from its wiring, and runs the loop over them."""

import asyncio
import logging
import signal
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

from leanagentrl.concurrency import task_group
from leanagentrl.errors import RunError
from leanagentrl.inference.engine import EngineClient
from leanagentrl.learner.learner import Learner
from leanagentrl.run.attempt import Attempt
from leanagentrl.run.evaluation import Evaluation
from leanagentrl.run.judge_pool import wait_for_pool
from leanagentrl.run.loop import Loop
from leanagentrl.run.plan import Plan, with_spec
from leanagentrl.run.prometheus import serve_metrics
from leanagentrl.run.recorder import Recorder, Row, Watcher
from leanagentrl.run.replicas import Replicas
from leanagentrl.run.rollouts import Rollouts
from leanagentrl.run.scores import read_scores, summary
from leanagentrl.run.space import check_space, free_bytes, gigabytes
from leanagentrl.run.wiring import Wiring
from leanagentrl.run.workers import Workers
from leanagentrl.run.writer import Writer
from leanagentrl.sandbox.pulls import Pulls

_LOGGED = ("seconds", "pass_rate", "beta_rate", "gamma_rate")
_TROUBLE_POLL_SECONDS = 1
_NEARLY_FULL_BYTES = 2**28

log = logging.getLogger(__name__)


def log_row(row: Row) -> None:
    if row["step"] and "eval_attempt" not in row:
        figures = (f"{name} {row[name]:.2f}" for name in _LOGGED if row.get(name) is not None)
        log.info("Step %d: %s", row["step"], ", ".join(figures))
    if scores := read_scores(row):
        log.info("Step %d, held out: %s", row["step"], summary(scores))


def coordinate(plan: Plan, directory: Path, wiring: Wiring, watcher: Watcher = log_row) -> None:
    """Trains to the last update, or only evaluates, from where the directory left off. Ray must be up."""
    if trains := plan.job.spec.tasks.train:
        check_space(directory, plan.job.spec, plan.folder_of("inference"))
    if (judge := plan.job.spec.judge) and judge.pool and wiring.judge:
        judge = asyncio.run(wait_for_pool(judge, wiring.judge, wiring.replicas))
        plan = replace(plan, job=with_spec(plan.job, judge=judge))
    try:
        attempt = Attempt(directory, plan.job)
    except OSError as error:
        raise RunError(f"{_disk_state(directory)}the run in {directory} cannot start: {error}") from error
    if attempt.checkpoint:
        log.info("Resuming from the checkpoint of step %d", attempt.progress.step)
    try:
        asyncio.run(_run(plan, attempt, wiring, watcher))
    except OSError as error:
        raise RunError(f"{_disk_state(directory)}the run in {directory} cannot go on: {error}") from error
    except RunError as error:
        raise RunError(f"{_disk_state(directory)}{error}") from None
    finally:
        attempt.discard_staged_checkpoint()
    if trains:
        log.info("Done. The trained weights are in %s", attempt.weights_folder(attempt.progress.step))


async def _run(plan: Plan, attempt: Attempt, wiring: Wiring, watcher: Watcher) -> None:
    spec = plan.job.spec
    wiring.free_metrics_address()
    with (
        _sigterm() as terminated,
        serve_metrics(*wiring.metrics_address) as prometheus,
        ExitStack() as stack,
    ):
        learner = (
            stack.enter_context(closing(Learner(spec, wiring.learner_actor))) if spec.tasks.train else None
        )
        async with EngineClient(wiring.secret) as client, task_group() as background:
            workers = Workers(plan, wiring)
            replicas = Replicas(client, wiring.replicas, workers.serve, spec.training)
            rollouts = Rollouts(plan, attempt, workers, replicas, Pulls(wiring.sandboxes))
            recorder = Recorder(attempt, replicas, [prometheus, watcher])
            prometheus.follow(recorder.now)
            evaluation = Evaluation(plan, attempt, rollouts, replicas)

            async def report_trouble() -> None:
                while True:
                    parts = (learner, replicas, workers, rollouts)
                    recorder.trouble = next((part.trouble for part in parts if part and part.trouble), "")
                    await asyncio.sleep(_TROUBLE_POLL_SECONDS)

            watches = (
                workers.keep(),
                replicas.keep(),
                recorder.queues.watch(client, replicas),
                report_trouble(),
            )
            running = [background.create_task(each) for each in watches]
            if learner:
                writer = Writer(plan, attempt, learner, replicas, background)
                loop = Loop(plan, attempt, learner, replicas, rollouts, evaluation, writer, recorder)
                running.append(background.create_task(loop.stop_on(terminated)))
                await loop.train(background)
            else:
                running.append(background.create_task(_stop_on(terminated)))
                await _evaluate_alone(plan, replicas, evaluation, recorder)
            for task in running:
                task.cancel()


async def _evaluate_alone(plan: Plan, replicas: Replicas, evaluation: Evaluation, recorder: Recorder) -> None:
    if isinstance(plan.model, Path):
        replicas.serve_as_started(plan.model)
    with recorder.timing("evaluation"):
        held_out = await evaluation.run()
    if not held_out.groups:
        raise RunError(f"no held-out task could be run: {held_out.scores.failed_tasks[-1].reason}")
    recorder.record_start(held_out)
    if failed := held_out.scores.owed:  # A job that succeeded would never try them again.
        raise RunError(
            f"{len(failed)} of the {len(plan.eval_tasks)} held-out tasks could not be run, and the next "
            f"start runs those alone; the last failure: {failed[-1].reason}"
        )


async def _stop_on(asked: asyncio.Event) -> None:
    await asked.wait()
    raise RunError("stopped on request; the next start keeps the tasks that are done")


@contextmanager
def _sigterm() -> Iterator[asyncio.Event]:
    """Not by asyncio's own handler, which could not put back the one before."""
    arrived, loop = asyncio.Event(), asyncio.get_running_loop()
    before = signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(arrived.set))
    try:
        yield arrived
    finally:
        signal.signal(signal.SIGTERM, before)


def _disk_state(directory: Path) -> str:
    """torch tells of a full disk in words that do not name it."""
    free = free_bytes(directory)
    return f"the disk of {directory} has {gigabytes(free)} free: " if free < _NEARLY_FULL_BYTES else ""
