"""Settles a failure that may be the grading's doing, by the task's reference solution. No agent can sway
that, and it is tried once for a task, so raising a doubt is no way out of a loss."""

import asyncio
import logging
from contextlib import AbstractAsyncContextManager
from dataclasses import replace

import tenacity

from leanagentrl.agent.grading.doubt import Doubt
from leanagentrl.agent.grading.harbor import has_solution
from leanagentrl.episode.stopwatch import spending
from leanagentrl.errors import InfrastructureError
from leanagentrl.run.trial import Reference, try_reference, way_of
from leanagentrl.sandbox.base import Opener
from leanagentrl.spec.sandbox import Sandbox
from leanagentrl.tasks.task import Task

TRIAL_TRIES = 3

log = logging.getLogger(__name__)


class UngradableError(InfrastructureError):
    """The task's reference solution passes only with no guard, so another try is of no use."""


class Referee:
    def __init__(self, limits: Sandbox) -> None:
        self._limits = limits
        self._settled: dict[str, Reference | None] = {}
        self._under_way: dict[str, asyncio.Event] = {}

    def as_graded(self, task: Task) -> Task:
        """With the grading that its reference solution has shown it to need. Raises UngradableError."""
        reference = self._settled.get(_key(task))
        if reference and reference.doubt:
            raise UngradableError(f"{task.where}: {reference.fault}")
        return replace(task, tests=reference.tests) if reference else task

    def is_settling(self, task: Task) -> bool:
        return _key(task) in self._under_way

    async def settle(self, task: Task, doubt: Doubt, turn: AbstractAsyncContextManager[Opener]) -> None:
        """`turn` is entered if there is to be a trial. Hold no turn while the task `is_settling`: the trial
        that this then waits for may need it."""
        key = _key(task)
        with spending("commands"):
            while trial := self._under_way.get(key):
                await trial.wait()
            if key not in self._settled:
                self._under_way[key] = asyncio.Event()
                try:
                    self._settled[key] = await self._try(task, turn) if has_solution(task) else None
                finally:
                    self._under_way.pop(key).set()
                _tell(task, doubt, self._settled[key])

    async def _try(self, task: Task, turn: AbstractAsyncContextManager[Opener]) -> Reference | None:
        """A failure of ours starts the trial over, and not the episode that raised the doubt."""
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(InfrastructureError),
            stop=tenacity.stop_after_attempt(TRIAL_TRIES),
            reraise=True,
        )
        async with turn as sandboxes:
            return await retrying(try_reference, sandboxes, task, self._limits)


def _key(task: Task) -> str:
    """One folder may be in two sources, on different terms."""
    return repr((task.folder, task.place, task.tests))


def _tell(task: Task, doubt: Doubt, reference: Reference | None) -> None:
    if reference is None or (reference.fault and not reference.doubt):
        log.warning(
            "%s: a failure is scored, though %s. The task has no reference solution that passes, so nothing "
            "shows whether that is to blame. If it is, %s.",
            *(task.where, doubt.cause, doubt.mend),
        )
    elif way := way_of(reference, task):
        log.warning("%s: its reference solution passes only %s, and it is graded so.", task.where, way)
