"""Sandboxes that answer commands from the replays, after a delay."""

import asyncio
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from leanagentrl.episode.records import Action, Call, Evidence
from leanagentrl.run import playing, worker
from leanagentrl.spec.needs import Needs
from simulation.replays import MARK, Delays, Replay


class Sandboxes:
    ahead = 0

    def __init__(self, groups: Sequence[Sequence[Replay]], delays: Delays, roll: Path) -> None:
        self._roll = roll
        replays = [replay for group in groups for replay in group]
        self.outputs = [[each.output for each in replay.exchanges] for replay in replays]
        self.passed = [replay.passed for replay in replays]
        self.delays = delays

    @asynccontextmanager
    async def open(self, needs: Needs) -> AsyncIterator["Environment"]:
        await asyncio.sleep(self.delays.sandbox_start)
        yield Environment(self)

    def check(self, needs: Needs) -> None:
        pass

    def trouble(self) -> str:
        return ""

    async def pull_ahead(self, needs: Needs) -> None:
        pass

    async def tidy(self) -> None:
        """A worker calls it once it has started."""
        (self._roll / str(os.getpid())).touch()


class Environment:
    ending = doubt = None

    def __init__(self, world: Sandboxes) -> None:
        self._world = world
        self._passed = False
        self.initial_checks: dict[str, bool] = {}

    async def act(self, actions: Sequence[Action]) -> Evidence:
        await asyncio.sleep(self._world.delays.command)
        return Evidence(
            [Call(action, self._output(action.arguments["command"]), 0) for action in actions], {}, []
        )

    async def grade(self) -> bool:
        return self._passed

    def _output(self, command: str) -> str:
        if not (mark := MARK.search(command)):
            return ""
        number, step = int(mark[2]), int(mark[3])
        self._passed = self._world.passed[number]
        return f"{self._world.outputs[number][step]}\n{mark[0]}"


class ReplayingRolloutWorker(worker.RolloutWorker):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        # Its process is its own.
        patch.object(playing, "shell_environment", lambda turn, task, _: turn.open(task.needs)).start()

    async def trouble(self) -> str:
        await self._connect()  # So that Lean's start is in no figure.
        return await super().trouble()
