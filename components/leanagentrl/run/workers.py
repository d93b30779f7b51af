"""The rollout workers as Ray actors, seen from the coordinator. They may come and go."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from leanagentrl.concurrency import task_group
from leanagentrl.episode.journal import GroupSummary
from leanagentrl.episode.weights import Weights
from leanagentrl.errors import InfrastructureError, RunError
from leanagentrl.inference.engine import REQUEST_SECONDS
from leanagentrl.manifests.ray import NODE_WAIT_SECONDS
from leanagentrl.run.plan import Plan
from leanagentrl.run.playing import GroupRequest
from leanagentrl.run.wiring import Wiring
from leanagentrl.run.worker import RolloutWorker

POLL_SECONDS = 1.0
START_POLL_SECONDS = 0.1
ANSWER_SECONDS = 600
GATHER_SECONDS = 60
START_TRIES = 5

# Ray's own limit would let waiting groups keep `serve` out. The worker limits its episodes itself.
_UNLIMITED_CALLS = 1_000_000

log = logging.getLogger(__name__)


@dataclass
class _Worker:
    actor: Any
    groups: int = 0
    trouble: str = ""
    lost: bool = False


class Workers:
    def __init__(self, plan: Plan, wiring: Wiring) -> None:
        spec = plan.job.spec
        self._places = wiring.rollout_places
        self._arguments = (spec, plan.model, wiring.secret, wiring.sandboxes, wiring.verifier, wiring.judge)
        self._ready: dict[str, _Worker] = {}
        self._keepers: dict[str, asyncio.Task[None]] = {}
        self._failed_starts: Counter[str] = Counter()
        self._gathered = False

    @property
    def trouble(self) -> str:
        if not self._ready:
            return "waiting for a rollout worker"
        return next((worker.trouble for worker in self._ready.values() if worker.trouble), "")

    async def keep(self) -> None:
        """Keeps a worker at each place that there is, until cancelled."""
        async with task_group() as group:
            while True:
                places = await asyncio.to_thread(self._places)
                self._keepers = {place: task for place, task in self._keepers.items() if not task.done()}
                for place in places.keys() - self._keepers.keys():
                    self._keepers[place] = group.create_task(self._keep_one(place, places[place]))
                await asyncio.sleep(POLL_SECONDS)

    async def run_group(self, request: GroupRequest, path: Path) -> GroupSummary:
        worker = await self._least_busy()
        worker.groups += 1
        try:
            # The worker holds each episode to its deadline, and `keep` ends a worker that hangs.
            summary: GroupSummary = await _answer(worker, worker.actor.run_group.remote(request, path))
            return summary
        except RayTaskError as error:
            if isinstance(error.cause, InfrastructureError | RunError):
                raise error.cause from None
            raise RunError(f"a rollout worker failed on {request.task.folder}: {error}") from None
        finally:
            worker.groups -= 1

    async def serve(self, replicas: Mapping[str, Weights], drain: Sequence[str]) -> None:
        """Tells each worker which replicas to use, and waits until none has a request at `drain`.
        A new worker uses none until it is told."""

        async def tell(worker: _Worker) -> None:
            with suppress(InfrastructureError):
                await _answer(worker, worker.actor.serve.remote(replicas, drain), 2 * REQUEST_SECONDS)

        await asyncio.gather(*map(tell, self._ready.values()))

    async def _keep_one(self, place: str, options: Mapping[str, Any]) -> None:
        """Ends when the worker does. Ray fails the calls of one whose node has gone."""
        template = ray.remote(RolloutWorker).options(max_concurrency=_UNLIMITED_CALLS, **options)
        worker = _Worker(template.remote(*self._arguments))
        try:
            while True:
                worker.trouble = await _answer(worker, worker.actor.trouble.remote(), ANSWER_SECONDS)
                self._ready[place], self._failed_starts[place] = worker, 0
                await asyncio.sleep(POLL_SECONDS)
        except InfrastructureError as error:
            log.warning("%s", error)
            self._failed_starts[place] += 1
            if self._failed_starts[place] >= START_TRIES and not self._ready:
                raise RunError(f"no rollout worker can start: {error}") from None
        finally:
            self._ready.pop(place, None)
            ray.kill(worker.actor)

    async def _least_busy(self) -> _Worker:
        """Workers that are starting are waited for a little, or the first would get the whole first batch."""
        deadline = time.monotonic() + NODE_WAIT_SECONDS
        enough_waited = float("inf")
        while True:
            if alive := [worker for worker in self._ready.values() if not worker.lost]:
                enough_waited = min(enough_waited, time.monotonic() + GATHER_SECONDS)
                self._gathered |= len(alive) >= len(self._keepers) or time.monotonic() >= enough_waited
                if self._gathered:
                    return min(alive, key=lambda worker: worker.groups)
            elif time.monotonic() > deadline:
                raise RunError(f"there has been no rollout worker for {NODE_WAIT_SECONDS} s")
            await asyncio.sleep(POLL_SECONDS if self._gathered else START_POLL_SECONDS)


async def _answer(worker: _Worker, call: Awaitable[Any], seconds: float | None = None) -> Any:
    """A worker that misses one call is given up, with all that it answers later: it may not have heard that
    a replica's weights changed."""
    try:
        async with asyncio.timeout(seconds):
            answer = await call
    except RayTaskError:
        raise
    except (RayError, TimeoutError) as error:
        worker.lost = True
        ray.kill(worker.actor)
        raise InfrastructureError(f"a rollout worker was lost: {str(error) or 'it did not answer'}") from None
    if worker.lost:
        raise InfrastructureError("a rollout worker was lost")
    return answer
