"""Plays a worker's episodes: each waits for its turn, and starts over after a failure of ours."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from leanagentrl.agent.conversation import Conversation
from leanagentrl.agent.grading.doubt import Doubt
from leanagentrl.agent.policy import Policy
from leanagentrl.agent.shell_agent import ShellAgent
from leanagentrl.agent.shell_environment import shell_environment
from leanagentrl.concurrency import all_or_none
from leanagentrl.episode.records import Episode
from leanagentrl.episode.stopwatch import one_of, spending
from leanagentrl.episode.trace import Trace
from leanagentrl.errors import InfrastructureError
from leanagentrl.games import Game, player
from leanagentrl.games.position import Position
from leanagentrl.harness.agent import HarnessAgent
from leanagentrl.inference.router import Router
from leanagentrl.run.referee import Referee
from leanagentrl.sandbox.base import Opener, Sandboxes
from leanagentrl.sandbox.turns import Turns
from leanagentrl.spec.job import JobSpec
from leanagentrl.tasks.task import Task

EPISODE_TRIES = 3

_T = TypeVar("_T")
_Played = tuple[Episode, Trace, Doubt | None]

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


@dataclass
class Round:
    """A group that is being played."""

    request: GroupRequest
    router: Router
    retries: int = 0
    """How often a failure of ours has made an episode start over."""


class Playing:
    def __init__(self, spec: JobSpec, policy: Policy, sandboxes: Sandboxes) -> None:
        self._spec = spec
        self._policy = policy
        self._agent = ShellAgent(spec.agent)
        self._harness = spec.harness and HarnessAgent(spec.harness, spec.agent, spec.sandbox.output_bytes)
        self._turns = Turns(sandboxes, spec.rollout.episodes)
        self._game_slots = asyncio.Semaphore(spec.rollout.episodes)
        self._referee = Referee(spec.sandbox)

    async def shells(self, group: Round) -> tuple[list[Episode], list[Trace]]:
        """If the task proves to need another grading, all are played again. Were it only those in doubt, the
        episodes that left nothing running would count twice."""
        request = group.request
        task = self._referee.as_graded(request.task)
        played = await all_or_none(self._shell(group, task) for _ in range(request.episodes))
        episodes, traces, doubts = zip(*played, strict=True)
        if doubt := next(filter(None, doubts), None):
            await self._referee.settle(request.task, doubt, self._turns.take(task.needs))
        if self._referee.as_graded(request.task).tests == task.tests:
            return list(episodes), list(traces)
        group.retries += request.episodes
        return await self.shells(group)

    async def match(self, group: Round, game: Game, position: Position) -> player.Match:
        settings, temperature = self._spec.agent, group.request.temperature
        once = partial(player.play, game, position, settings=settings, temperature=temperature)
        with one_of(group.request.episodes, "slot"):
            async with self._game_slots:
                with spending("commands"):
                    return await self._insist(group, once)

    async def _shell(self, group: Round, task: Task) -> _Played:
        request = group.request
        # The turn is kept for a retry or a trial, which would otherwise wait behind all of the next batch.
        with one_of(request.episodes, "slot"):
            async with self._turns.take(task.needs) as turn:
                with spending("sandbox_start"):
                    once = partial(self._shell_once, turn, task, request.temperature)
                    episode, trace, doubt = await self._insist(group, once)
                if doubt and not self._referee.is_settling(request.task):
                    await self._referee.settle(request.task, doubt, nullcontext(turn))
        return episode, trace, doubt

    async def _shell_once(
        self, turn: Opener, task: Task, temperature: float, conversation: Conversation
    ) -> _Played:
        async with shell_environment(turn, task, self._spec.sandbox) as environment:
            given = task.instruction, environment, conversation, temperature
            with spending("commands"):
                if self._harness:
                    episode, trace = await self._harness.play(*given)
                else:
                    episode, trace = await self._agent.play(*given, task.workflow), conversation.trace()
            return episode, trace, environment.doubt

    async def _insist(self, group: Round, play: Callable[[Conversation], Awaitable[_T]]) -> _T:
        for tried in range(1, EPISODE_TRIES + 1):
            try:
                async with asyncio.timeout(self._spec.rollout.deadline_seconds):
                    with group.router.route(group.request.oldest) as route:
                        return await play(self._policy.conversation(route))
            except TimeoutError:
                failure = InfrastructureError("an episode took longer than spec.rollout.deadlineSeconds")
            except InfrastructureError as error:
                failure = error
            if tried < EPISODE_TRIES:
                group.retries += 1
                log.warning("An episode of %s starts over: %s", group.request.task.name, failure)
        raise failure
