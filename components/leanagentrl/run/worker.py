"""A rollout worker: it has a group's episodes played and scored, and journals them."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from safetensors import SafetensorError

from leanagentrl.agent.policy import Policy
from leanagentrl.credit.estimators import advantages
from leanagentrl.episode.journal import GroupRecord, GroupSummary, write_group
from leanagentrl.episode.records import Episode
from leanagentrl.episode.stopwatch import Stopwatch
from leanagentrl.episode.trace import Trace
from leanagentrl.episode.verdicts import GroupVerdict
from leanagentrl.episode.weights import Weights
from leanagentrl.errors import RunError
from leanagentrl.games.group import play_group
from leanagentrl.games.tasks import GameTask
from leanagentrl.imports import lasting_objects
from leanagentrl.inference.api import ApiAccess
from leanagentrl.inference.engine import EngineClient
from leanagentrl.inference.router import Router
from leanagentrl.judge.client import JudgeAccess, JudgeClient
from leanagentrl.judge.scoring import Scorer
from leanagentrl.run.metrics import judging_counts
from leanagentrl.run.own_code import spare_torch
from leanagentrl.run.playing import GroupRequest, Playing, Round
from leanagentrl.sandbox.base import Sandboxes
from leanagentrl.spec.job import JobSpec
from leanagentrl.verifier.base import Verifier


class RolloutWorker:
    def __init__(
        self,
        spec: JobSpec,
        model: Path | ApiAccess,
        secret: str,
        sandboxes: Sandboxes,
        verifier: Callable[[], Verifier],
        judge: JudgeAccess | None,
    ) -> None:
        self._spec = spec
        self._secret = secret
        self._sandboxes = sandboxes
        self._open_verifier = verifier
        self._judge = judge
        with lasting_objects():
            spare_torch(spec)
            self._playing = Playing(spec, Policy(spec, model), sandboxes)
        self._connections: asyncio.Task[tuple[Router, Scorer]] | None = None

    async def serve(self, replicas: Mapping[str, Weights], drain: Sequence[str]) -> None:
        router, _ = await self._connect()
        await router.serve(replicas, drain)

    async def trouble(self) -> str:
        await self._sandboxes.tidy()
        return self._sandboxes.trouble()

    async def run_group(self, request: GroupRequest, path: Path) -> GroupSummary:
        router, scorer = await self._connect()
        group = Round(request, router)
        if not request.gated:
            scorer = replace(scorer, rewards=scorer.rewards.model_copy(update={"gate": False}))
        started, cpu, task, stopwatch = time.time(), time.thread_time(), request.task, Stopwatch()
        with stopwatch.running("lean"):
            episodes, traces, verdict = await self._play(group, scorer)
        busy = (time.thread_time() - cpu) / (time.time() - started)
        versions = np.unique(np.concatenate([trace.versions[trace.sampled] for trace in traces])).tolist()
        record = GroupRecord(
            task.name,
            started,
            time.time(),
            versions,
            episodes,
            verdict,
            advantages(verdict, self._spec.training),
            task.instruction,
            task.workflow.document() if task.workflow else None,
            scorer.rewards.document(),
            task.game.document() if isinstance(task, GameTask) else None,
        )
        try:
            samples = await asyncio.to_thread(write_group, path, record, traces)
        except (OSError, SafetensorError) as error:  # No other task would fare better.
            raise RunError(f"{path} cannot be written: {error}") from None
        endings, judging = [episode.ending for episode in episodes], judging_counts(episodes, verdict)
        return GroupSummary(
            versions, samples, verdict, endings, group.retries, judging, dict(stopwatch.seconds), busy
        )

    async def _play(self, group: Round, scorer: Scorer) -> tuple[list[Episode], list[Trace], GroupVerdict]:
        task, size = group.request.task, group.request.episodes
        if isinstance(task, GameTask):
            play = partial(self._playing.match, group)
            matches, verdict = await play_group(task, size, play, scorer.verifier, self._spec.training)
            return [each.episode for each in matches], [each.trace for each in matches], verdict
        unjudged, traces = await self._playing.shells(group)
        episodes, verdict = await scorer.score(unjudged, task.instruction, task.workflow)
        return list(episodes), traces, verdict

    async def _connect(self) -> tuple[Router, Scorer]:
        """The clients need an event loop, which Ray gives only to methods. They end with the process."""

        async def connect() -> tuple[Router, Scorer]:
            settings, access = self._spec.judge, self._judge
            judge = await JudgeClient(settings, access).__aenter__() if settings and access else None
            scorer = Scorer(await self._open_verifier().__aenter__(), self._spec.rewards, judge)
            return Router(EngineClient(self._secret)), scorer

        self._connections = self._connections or asyncio.create_task(connect())
        return await asyncio.shield(self._connections)
