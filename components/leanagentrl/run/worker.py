"""A rollout worker: it plays a group's episodes, has them scored, and journals them."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
from safetensors import SafetensorError

from leanagentrl.agent.conversation import Conversation
from leanagentrl.agent.policy import Policy
from leanagentrl.agent.shell_agent import ShellAgent
from leanagentrl.agent.shell_environment import shell_environment
from leanagentrl.concurrency import all_or_none
from leanagentrl.credit.estimators import advantages
from leanagentrl.episode.journal import GroupRecord, GroupSummary, write_group
from leanagentrl.episode.records import Episode
from leanagentrl.episode.stopwatch import Stopwatch, one_of, spending
from leanagentrl.episode.trace import Trace
from leanagentrl.episode.verdicts import GroupVerdict
from leanagentrl.episode.weights import Weights
from leanagentrl.errors import InfrastructureError, RunError
from leanagentrl.games import Game, player
from leanagentrl.games.group import play_group
from leanagentrl.games.position import Position
from leanagentrl.games.tasks import GameTask
from leanagentrl.harness.agent import HarnessAgent
from leanagentrl.imports import lasting_objects
from leanagentrl.inference.api import ApiAccess
from leanagentrl.inference.engine import EngineClient
from leanagentrl.inference.router import Router
from leanagentrl.judge.client import JudgeAccess, JudgeClient
from leanagentrl.judge.scoring import Scorer
from leanagentrl.run.metrics import judging_counts
from leanagentrl.run.own_code import spare_torch
from leanagentrl.sandbox.base import Opener, Sandboxes
from leanagentrl.sandbox.turns import Turns
from leanagentrl.spec.job import JobSpec
from leanagentrl.tasks.task import Task
from leanagentrl.verifier.base import Verifier

EPISODE_TRIES = 3

T = TypeVar("T")
_Scored = tuple[list[Episode], list[Trace], GroupVerdict, int]
"""With how often a failure of ours made an episode start over."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class GroupRequest:
    task: Task
    episodes: int
    temperature: float
    gated: bool = True
    """False decides β whatever the group's pass rate."""
    oldest: int = 0
    """The oldest weights version that may sample it."""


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
            self._policy = Policy(spec, model)
        self._agent = ShellAgent(spec.agent)
        self._harness = spec.harness and HarnessAgent(spec.harness, spec.agent, spec.sandbox.output_bytes)
        self._turns = Turns(sandboxes, spec.rollout.episodes)
        self._game_slots = asyncio.Semaphore(spec.rollout.episodes)
        self._connections: asyncio.Task[tuple[Router, Scorer]] | None = None

    async def serve(self, replicas: Mapping[str, Weights], drain: Sequence[str]) -> None:
        router, _ = await self._connect()
        await router.serve(replicas, drain)

    async def trouble(self) -> str:
        await self._sandboxes.tidy()
        return self._sandboxes.trouble()

    async def run_group(self, request: GroupRequest, path: Path) -> GroupSummary:
        _, scorer = await self._connect()
        if not request.gated:
            scorer = replace(scorer, rewards=scorer.rewards.model_copy(update={"gate": False}))
        started, cpu, task, stopwatch = time.time(), time.thread_time(), request.task, Stopwatch()
        with stopwatch.running("lean"):
            episodes, traces, verdict, retries = await (
                self._play_games(task, request, scorer.verifier)
                if isinstance(task, GameTask)
                else self._play_shells(request, scorer)
            )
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
            versions, samples, verdict, endings, retries, judging, dict(stopwatch.seconds), busy
        )

    async def _play_shells(self, request: GroupRequest, scorer: Scorer) -> _Scored:
        task = request.task

        async def play() -> tuple[Episode, Trace, int]:
            # The turn is kept between tries, or a retry would wait behind the whole of the next batch.
            with one_of(request.episodes, "slot"):
                async with self._turns.take(task.needs) as turn:
                    once = partial(self._play_once, turn, task, request.temperature)
                    with spending("sandbox_start"):
                        played, retries = await self._insist(request, once)
            return *played, retries

        played = await all_or_none(play() for _ in range(request.episodes))
        unjudged, traces, retries = map(list, zip(*played, strict=True))
        episodes, verdict = await scorer.score(unjudged, task.instruction, task.workflow)
        return list(episodes), traces, verdict, sum(retries)

    async def _play_once(
        self, turn: Opener, task: Task, temperature: float, conversation: Conversation
    ) -> tuple[Episode, Trace]:
        async with shell_environment(turn, task, self._spec.sandbox) as environment:
            with spending("commands"):
                if self._harness:
                    return await self._harness.play(task.instruction, environment, conversation, temperature)
                episode = await self._agent.play(
                    task.instruction, environment, conversation, temperature, task.workflow
                )
                return episode, conversation.trace()

    async def _play_games(self, task: GameTask, request: GroupRequest, verifier: Verifier) -> _Scored:
        retries = []

        async def play(game: Game, position: Position) -> player.Match:
            once = partial(
                player.play, game, position, settings=self._spec.agent, temperature=request.temperature
            )
            with one_of(request.episodes, "slot"):
                async with self._game_slots:
                    with spending("commands"):
                        match, failures = await self._insist(request, once)
            retries.append(failures)
            return match

        matches, verdict = await play_group(task, request.episodes, play, verifier, self._spec.training)
        return [each.episode for each in matches], [each.trace for each in matches], verdict, sum(retries)

    async def _insist(
        self, request: GroupRequest, play: Callable[[Conversation], Awaitable[T]]
    ) -> tuple[T, int]:
        """What was played, and how often a failure of ours made it start over."""
        router, _ = await self._connect()
        for retries in range(EPISODE_TRIES):
            try:
                async with asyncio.timeout(self._spec.rollout.deadline_seconds):
                    with router.route(request.oldest) as route:
                        return await play(self._policy.conversation(route)), retries
            except TimeoutError:
                failure = InfrastructureError("an episode took longer than spec.rollout.deadlineSeconds")
            except InfrastructureError as error:
                failure = error
            if retries + 1 < EPISODE_TRIES:
                log.warning("An episode of %s starts over: %s", request.task.name, failure)
        raise failure

    async def _connect(self) -> tuple[Router, Scorer]:
        """The clients need an event loop, which Ray gives only to methods. They end with the process."""

        async def connect() -> tuple[Router, Scorer]:
            settings, access = self._spec.judge, self._judge
            judge = await JudgeClient(settings, access).__aenter__() if settings and access else None
            scorer = Scorer(await self._open_verifier().__aenter__(), self._spec.rewards, judge)
            return Router(EngineClient(self._secret)), scorer

        self._connections = self._connections or asyncio.create_task(connect())
        return await asyncio.shield(self._connections)
