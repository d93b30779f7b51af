"""Grades a SWE row: the agent's changes to the source are made again in a fresh sandbox, and tested there."""

import asyncio
import logging
import os
from importlib.resources import files

from leanagentrl.agent.grading.site import Site
from leanagentrl.sandbox.base import LOGS_FOLDER, TESTS_FOLDER, SandboxRuinedError
from leanagentrl.tasks.rows import Row, read_row
from leanagentrl.tasks.swe_changes import source_changes
from leanagentrl.tasks.swe_grading import RowGrader
from leanagentrl.tasks.task import RowTests

TEST_SECONDS = 1800
"""As in SWE-bench's own harness."""
MAX_BYTES = 2**25

_STORE = f"{LOGS_FOLDER}/baseline"
_GIT_LOG = f"{LOGS_FOLDER}/baseline.log"
_GIT_SECONDS = 600
_FUNCTIONS = files(__package__).joinpath("repository.sh").read_text(encoding="utf-8")

logger = logging.getLogger(__name__)


class SweGrading:
    log = f"{LOGS_FOLDER}/tests.log"
    doubt = None

    def __init__(self, site: Site, tests: RowTests) -> None:
        self._site = site
        self._tests = tests

    async def prepare(self) -> None:
        with self._site.setting_up():
            if not await self._git("prepare"):
                (complaint,) = await self._site.shell.read_files([_GIT_LOG])
                raise SandboxRuinedError(
                    complaint[-500:].decode(errors="replace").strip() or "git is too slow"
                )

    async def solution(self) -> str | None:
        """Puts the reference solution in the agent's sandbox, and gives the command that runs it."""
        if not (patch := read_row(self._tests).patch):
            return None
        await self._site.shell.upload({"fix.patch": f"{patch}\n".encode()}, LOGS_FOLDER)
        return f"git apply {LOGS_FOLDER}/fix.patch || patch --batch --fuzz=5 -p1 <{LOGS_FOLDER}/fix.patch"

    async def grade(self) -> bool:
        site = self._site
        await site.shell.stop_agent([])
        patch = (
            await site.shell.read(f"{_STORE}/patch", MAX_BYTES) if await self._git("write_patch") else None
        )
        if patch is None:
            return False
        row = await asyncio.to_thread(read_row, self._tests)
        grader = await asyncio.to_thread(RowGrader, row)
        await site.move_to(self._tests.place, None)
        await self.prepare()
        if patch and not await self._apply(patch, row):
            return False
        await site.shell.upload({"eval.sh": grader.script.encode()}, TESTS_FOLDER)
        (finished,) = await site.shell.probe(
            [f"bash {TESTS_FOLDER}/eval.sh &>{self.log}; true"], TEST_SECONDS
        )
        if not finished:
            logger.warning("The tests of %s ran out of time, so the episode fails.", row.instance_id)
            return False
        await site.shell.stop_agent([])
        return await asyncio.to_thread(grader.resolved, await site.shell.read(self.log, MAX_BYTES) or b"")

    async def _apply(self, patch: bytes, row: Row) -> bool:
        shell = self._site.shell
        await shell.upload({"patch": patch}, _STORE)
        if not await self._git("list_changes"):
            return False
        fields = (await shell.read(f"{_STORE}/changes", MAX_BYTES) or b"").split(b"\0")
        statuses = dict(zip(map(os.fsdecode, fields[1::2]), fields[::2], strict=False))
        lists = {"removed": bytearray(), "written": bytearray()}
        for path in await asyncio.to_thread(source_changes, statuses, row.patch or "", row.test_patch or ""):
            lists["removed" if statuses[path] == b"D" else "written"] += os.fsencode(path) + b"\0"
        await shell.upload({name: bytes(paths) for name, paths in lists.items()}, _STORE)
        return await self._git("make_changes")

    async def _git(self, function: str) -> bool:
        return (await self._site.shell.probe([f"{_FUNCTIONS}\n{function} &>{_GIT_LOG}"], _GIT_SECONDS))[0]
