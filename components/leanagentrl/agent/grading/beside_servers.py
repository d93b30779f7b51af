"""Runs Harbor's tests while the agent's processes go on, for a task that may be about one. The usual name
of the reward's folder is closed to them, and what they change among the tests voids the reward."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from leanagentrl.agent.grading.harbor_tests import Tests
from leanagentrl.sandbox.base import REWARD_FOLDER, TESTS_FOLDER, hidden_folder
from leanagentrl.sandbox.files import Folder
from leanagentrl.tasks.task import Changes

# So that pytest, as it is mostly run, changes no folder of the tests.
_NO_BYTECODE = "PYTHONDONTWRITEBYTECODE=1"
_PYTEST_CACHE = ".pytest_cache"


@dataclass(frozen=True)
class _Run:
    finished: bool
    passed: bool | None
    changes: Changes


async def grade_beside_servers(tests: Tests, own_changes: Changes) -> tuple[bool | None, Changes]:
    """The processes are frozen, and the folders empty. Gives the grade, and any changes that voided it."""
    decoy = hidden_folder()  # Whatever hunts for the reward's folder finds this one too.
    beside = await _watched(tests, tests.run_beside_servers, decoy)
    if not beside.finished or (beside.passed and beside.changes <= own_changes):
        return beside.passed, Changes()
    # A run with nothing alive shows which changes are the tests' own, and whether the guard made them fail.
    await tests.shell.stop_agent([TESTS_FOLDER, REWARD_FOLDER, decoy], user=tests.script.user)
    alone = await _watched(tests, tests.run, decoy)
    if beside.passed and beside.changes <= own_changes | alone.changes:
        return True, Changes()
    return alone.passed, beside.changes if beside.passed else Changes()


async def _watched(tests: Tests, run: Callable[[str], Awaitable[bool]], decoy: str) -> _Run:
    shell, user = tests.shell, tests.script.user
    await tests.upload()
    await shell.upload({_PYTEST_CACHE: Folder()}, TESTS_FOLDER, user=user)
    await shell.upload({"reward.txt": b"0\n"}, decoy, user=user)
    before = await shell.stamps([TESTS_FOLDER, decoy])
    finished = await run(_NO_BYTECODE)
    passed = await tests.reward() if finished else None
    differing = before ^ await shell.stamps([TESTS_FOLDER, decoy])
    cache = f"{TESTS_FOLDER}/{_PYTEST_CACHE}/"
    changes = {(stamp.path, stamp.of) for stamp in differing if not f"{stamp.path}/".startswith(cache)}
    return _Run(finished, passed, Changes(changes))
