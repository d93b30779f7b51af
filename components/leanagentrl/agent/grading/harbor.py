"""Runs a Harbor task's tests, in the agent's sandbox or in one of their own."""

import logging
import posixpath

from leanagentrl.agent.grading.beside_servers import grade_beside_servers
from leanagentrl.agent.grading.doubt import Doubt, guard_failed, processes_ended
from leanagentrl.agent.grading.harbor_tests import LOG, Tests
from leanagentrl.agent.grading.site import Site
from leanagentrl.sandbox.base import LOGS_FOLDER, REWARD_FOLDER, TESTS_FOLDER, SandboxRuinedError
from leanagentrl.sandbox.files import Entry, Folder
from leanagentrl.tasks.files import check_readable
from leanagentrl.tasks.harbor import ARTIFACTS_FOLDER, with_variables
from leanagentrl.tasks.processes import is_about_processes
from leanagentrl.tasks.task import HarborTests, Place, Task

MAX_ARTIFACT_BYTES = 2**28
_SOLUTION_FOLDER = f"{LOGS_FOLDER}/solution"
_CHORE_SECONDS = 60

logger = logging.getLogger(__name__)


def has_solution(task: Task) -> bool:
    return (task.folder / "solution" / "solve.sh").is_file()


class HarborGrading:
    log = LOG
    doubt: Doubt | None = None
    """Of a failure, once it is graded."""

    def __init__(self, site: Site, task: Task, tests: HarborTests) -> None:
        self._site = site
        self._task = task
        self._tests = tests

    @property
    def _keeps_processes(self) -> bool:
        if self._tests.keep_processes is not None:
            return self._tests.keep_processes
        return self._site.shell.has_entrypoint or is_about_processes(self._task)

    async def prepare(self) -> None:
        for script in (*self._tests.collect, *([] if self._tests.place else [self._tests.script])):
            if script.user:  # One that the image lacks must not be blamed on the agent later.
                await self._site.shell.probe([], 0, script.user)
        if self._tests.place and await self._site.shell.probe(["type tar base64"], _CHORE_SECONDS) != [True]:
            raise SandboxRuinedError("it needs tar and base64, to carry artifacts to the tests")
        if self._task.needs.image or self._tests.place:  # Harbor's agents may count on these.
            folders = f"{ARTIFACTS_FOLDER} {LOGS_FOLDER}/agent {REWARD_FOLDER}"
            await self._site.shell.probe([f"mkdir -p {folders}"], _CHORE_SECONDS, self._task.user)

    async def solution(self) -> str | None:
        """Puts the reference solution in the agent's sandbox, and gives the command that runs it."""
        if not has_solution(self._task):
            return None
        shell, user, folder = self._site.shell, self._task.user, self._task.folder / "solution"
        check_readable(folder)
        # Scripts name their files under /solution, which only root can make.
        is_root_open = (await shell.probe(["mkdir -p /solution"], _CHORE_SECONDS))[0]
        target = "/solution" if is_root_open else _SOLUTION_FOLDER
        await shell.upload(folder, target, mend_scripts=True, user=user)
        variables = {"DEBIAN_FRONTEND": "noninteractive"} | self._task.solution_variables
        return with_variables(variables, f"{target}/solve.sh")

    async def grade(self) -> bool:
        for hook in self._tests.collect:
            await self._site.shell.probe([hook.command], hook.seconds, hook.user)
        if self._tests.place:
            await self._carry_artifacts(self._tests.place)
        passed, doubt = await self._run_tests()
        self.doubt = None if passed else doubt
        if passed is None:
            logger.warning("The tests of %s gave no reward in time, so the episode fails.", self._task.name)
        return bool(passed)

    async def _carry_artifacts(self, place: Place) -> None:
        site, user = self._site, self._tests.script.user
        await site.shell.stop_agent([])
        files: dict[str, Entry] = {}
        folders = []
        for artifact in self._tests.artifacts:
            path = posixpath.join(site.workdir, artifact.path).removesuffix("/.")
            files |= await site.shell.download([path], MAX_ARTIFACT_BYTES, exclude=artifact.exclude)
            if isinstance(files.get(path.lstrip("/")), Folder):
                folders.append(path)
        await site.move_to(place, user)
        await site.shell.empty(folders, user)  # What the agent removed stays removed.
        await site.shell.upload(files, "/", user=user)

    async def _run_tests(self) -> tuple[bool | None, Doubt | None]:
        shell, script, place = self._site.shell, self._tests.script, self._tests.place
        tests = Tests(shell, script, self._task.folder / "tests")
        is_in_image = place is not None and place.needs.holds_tests
        folders = [REWARD_FOLDER] if is_in_image else [TESTS_FOLDER, REWARD_FOLDER]
        is_trusted = place or not self._tests.guarded  # In a place of their own, only its services run.
        left = not is_trusted and await shell.something_runs()
        if is_trusted:
            await shell.empty(folders, script.user)
        elif await shell.stop_agent(folders, user=script.user, keep_servers=left and self._keeps_processes):
            passed, voiding = await grade_beside_servers(tests, self._tests.own_changes)
            return passed, guard_failed(self._tests, voiding)
        if is_in_image:
            await shell.probe([f"chmod +x {TESTS_FOLDER}/test.sh"], _CHORE_SECONDS)
        else:
            await tests.upload()
        passed = await tests.reward() if await tests.run() else None
        return passed, processes_ended(self._tests) if left else None
