"""The learner's ranks as Ray actors, driven as one."""

import asyncio
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from leanagentrl.episode.journal import Sample
from leanagentrl.episode.weights import Weights
from leanagentrl.errors import InputError, RunError
from leanagentrl.imports import lasting_objects
from leanagentrl.learner.update import Capacity, UpdateResult, plan_update
from leanagentrl.manifests.ray import NODE_WAIT_SECONDS
from leanagentrl.spec.job import JobSpec

START_SECONDS = 3600
CALL_SECONDS = 86_400
_WAITING = "waiting"


class RankActor:
    """It holds a rank and is not one, or the coordinator would import torch to name it."""

    def __init__(self, spec: JobSpec, rank: int) -> None:
        with lasting_objects():
            from leanagentrl.learner.rank import Rank

        self._rank = Rank(spec, rank, gpu_index(ray.get_gpu_ids(), os.environ.get("CUDA_VISIBLE_DEVICES")))

    def call(self, method: str, *arguments: object) -> object:
        return getattr(self._rank, method)(*arguments)

    def is_placed(self) -> None:
        """Ray answers once the rank has a node."""

    def meeting_point(self) -> tuple[str, int]:
        return self._rank.listen(ray.util.get_node_ip_address())


class Learner:
    def __init__(self, spec: JobSpec, actor_options: Mapping[str, Any]) -> None:
        self._spec = spec
        groups: dict[str, Any] = {"concurrency_groups": {_WAITING: 2}}
        actor = ray.remote(**groups)(RankActor).options(**actor_options)
        self._ranks: list[Any] = [actor.remote(spec, rank) for rank in range(spec.learner.ranks)]
        self._agreed = False
        self._unplaced = len(self._ranks)

    @property
    def trouble(self) -> str:
        return f"waiting for {self._unplaced} of {len(self._ranks)} learner ranks" if self._unplaced else ""

    async def start(self, model: Path, checkpoint: Path | None) -> None:
        await _together(map(self._place, self._ranks), NODE_WAIT_SECONDS)
        address = await _together([self._ranks[0].meeting_point.remote()], START_SECONDS)
        starts = (rank.call.remote("start", address, model, checkpoint) for rank in self._ranks)
        self._capacity: Capacity = await _together(starts, START_SECONDS)

    async def update(self, samples: Sequence[Sample], version: int) -> UpdateResult:
        update, plans = plan_update(self._spec, samples, version, self._capacity, must_agree=not self._agreed)
        calls = (
            rank.call.remote("update", update, plan) for rank, plan in zip(self._ranks, plans, strict=True)
        )
        result: UpdateResult = await _together(calls)
        self._agreed |= result.logprob_gap is not None and math.isfinite(result.logprob_gap)
        return result

    async def start_publishing(self, version: int, folder: Path, probe: list[int]) -> Weights:
        """Returns once the ranks hold a copy. The folder is whole only after `written`."""
        logprobs = await _together(
            rank.call.remote("start_publishing", folder, probe) for rank in self._ranks
        )
        return Weights(version, folder, probe, logprobs)

    async def start_saving(self, checkpoint: Path) -> None:
        """Likewise. One checkpoint is written at a time."""
        await _together(rank.call.remote("start_saving", checkpoint) for rank in self._ranks)

    async def written(self, path: Path) -> None:
        """Answers during an update too."""
        beside = (rank.call.options(concurrency_group=_WAITING) for rank in self._ranks)
        await _together(call.remote("finish", path) for call in beside)

    def close(self) -> None:
        for rank in self._ranks:
            ray.kill(rank)

    async def _place(self, rank: Any) -> None:
        await rank.is_placed.remote()
        self._unplaced -= 1


def gpu_index(assigned: Sequence[int | str], visible: str | None) -> int | None:
    """Ray names a rank's GPU as CUDA_VISIBLE_DEVICES does, and CUDA by its position there."""
    if not assigned:
        return None
    return visible.split(",").index(str(assigned[0])) if visible else int(assigned[0])


async def _together(calls: Iterable[Any], seconds: float = CALL_SECONDS) -> Any:
    """The first rank's answer, once all have answered. One rank's failure ends the wait for the rest."""
    try:
        async with asyncio.timeout(seconds):
            return (await asyncio.gather(*calls))[0]
    except RayTaskError as error:
        if isinstance(error.cause, RunError | InputError):
            raise error.cause from None
        raise RunError(f"the learner failed: {error}") from None
    except RayError as error:
        raise RunError(f"a learner rank was lost: {error}") from None
    except TimeoutError:
        raise RunError(f"the learner did not answer in {seconds:g} s") from None
