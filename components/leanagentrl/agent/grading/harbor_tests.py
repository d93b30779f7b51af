"""A Harbor task's test script, in the sandbox where it runs."""

from dataclasses import dataclass
from pathlib import Path

from leanagentrl.sandbox.base import REWARD_FOLDER, TESTS_FOLDER
from leanagentrl.sandbox.shell import Shell
from leanagentrl.tasks.reward import REWARD_FILES, is_pass
from leanagentrl.tasks.task import Script

LOG = f"{REWARD_FOLDER}/test-stdout.txt"


@dataclass(frozen=True)
class Tests:
    shell: Shell
    script: Script
    folder: Path

    async def upload(self) -> None:
        await self.shell.upload(self.folder, TESTS_FOLDER, mend_scripts=True, user=self.script.user)

    async def run(self, variables: str = "") -> bool:
        """Whether they finished in time."""
        return (await self.shell.probe([self._command(variables)], self.script.seconds, self.script.user))[0]

    async def run_beside_servers(self, variables: str) -> bool:
        script = self.script
        return await self.shell.probe_beside_servers(self._command(variables), script.seconds, script.user)

    async def reward(self) -> bool | None:
        return is_pass(*await self.shell.read_files([f"{REWARD_FOLDER}/{name}" for name in REWARD_FILES]))

    def _command(self, variables: str) -> str:
        """The reward file decides, not the exit code."""
        return f"{variables} {self.script.command} >>{LOG} 2>&1; true"
