"""A task in a sandbox: runs the agent's commands, gathers evidence and grades."""

import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from leanagentrl.agent.grading.doubt import Doubt
from leanagentrl.agent.grading.harbor import HarborGrading
from leanagentrl.agent.grading.site import Site
from leanagentrl.agent.grading.swe import SweGrading
from leanagentrl.episode.records import SHELL_TOOL, Action, Call, Ending, Evidence
from leanagentrl.sandbox.base import Opener, SandboxRuinedError
from leanagentrl.sandbox.files import TooLargeError
from leanagentrl.sandbox.plain_scripts import only_reads
from leanagentrl.sandbox.shell import Shell
from leanagentrl.spec.sandbox import Sandbox
from leanagentrl.tasks.task import RowTests, Task

logger = logging.getLogger(__name__)


@asynccontextmanager
async def shell_environment(
    sandboxes: Opener, task: Task, limits: Sandbox
) -> AsyncIterator["ShellEnvironment"]:
    site = Site(sandboxes, limits, task.name)
    try:
        environment = ShellEnvironment(site, task, limits)
        await environment.set_up()
        yield environment
    finally:
        await site.close()


class ShellEnvironment:
    def __init__(self, site: Site, task: Task, limits: Sandbox) -> None:
        self._site = site
        self._task = task
        self._checks = task.workflow.checks if task.workflow else {}
        tests = task.tests
        self.grading = (
            SweGrading(site, tests) if isinstance(tests, RowTests) else HarborGrading(site, task, tests)
        )
        self.command_seconds = limits.command_seconds
        self.seconds_left = min(limits.episode_seconds, task.seconds or limits.episode_seconds)
        self.initial_checks: dict[str, bool] = {}
        self.ending: Ending | None = None

    @property
    def shell(self) -> Shell:
        """The agent's, until `grade` is called."""
        return self._site.shell

    @property
    def doubt(self) -> Doubt | None:
        """Why the failure that `grade` gave may not be the agent's."""
        return self.grading.doubt

    async def set_up(self) -> None:
        await self._site.move_to(self._task.place, self._task.user)
        with self._site.setting_up():
            await self.grading.prepare()
            self.initial_checks = await self._run_checks()
            await self.shell.changed_files()

    async def act(self, actions: Sequence[Action]) -> Evidence:
        calls: list[Call] = []
        try:
            for action in actions:
                calls.append(await self._call(action))
            changed_files = await self.shell.changed_files()
            checks = await self._run_checks()
            if not all(map(only_reads, self._checks.values())):  # Their writes are not the next step's.
                await self.shell.changed_files()
            return Evidence(calls, checks, changed_files)
        except SandboxRuinedError as error:
            self.ending = "sandbox"
            calls += [Call(action, f"[No result: {error}]", None) for action in actions[len(calls) :]]
            return Evidence(calls, dict.fromkeys(self._checks, False))

    async def grade(self) -> bool:
        if self.ending == "sandbox":
            return False
        try:
            return await self.grading.grade()
        except SandboxRuinedError:
            self.ending = "sandbox"
        except TooLargeError as error:
            logger.warning("An episode of %s fails, as its work cannot be read: %s", self._task.name, error)
        return False

    async def _call(self, action: Action) -> Call:
        if action.tool != SHELL_TOOL:
            return Call(action, f"[There is no such tool. The only tool is {SHELL_TOOL}.]", None)
        if (command := action.command) is None:
            return Call(action, f"[The {SHELL_TOOL} tool takes one argument: command, a string.]", None)
        if self.ending == "time":
            return Call(action, "[The command was not run: the episode's time is spent.]", None)
        result = await self.shell.run(command, min(self.command_seconds, self.seconds_left))
        self.seconds_left -= result.seconds
        if self.seconds_left <= 0:
            self.ending = "time"
        return Call(action, result.output, result.exit_code)

    async def _run_checks(self) -> dict[str, bool]:
        held = await self.shell.probe(list(self._checks.values()), self.command_seconds, self._task.user)
        return dict(zip(self._checks, held, strict=True))
