"""Why a failure may be the grading's doing, and not the agent's. run/referee.py settles it."""

from dataclasses import dataclass, replace

from leanagentrl.sandbox.base import REWARD_FOLDER, TESTS_FOLDER
from leanagentrl.tasks.task import Changes, HarborTests


@dataclass(frozen=True)
class Doubt:
    cause: str
    mend: str
    other_way: HarborTests | None
    """The grading that would be free of it, if there is one that has not been tried."""


def processes_ended(tests: HarborTests) -> Doubt:
    return Doubt(
        "what was left running was ended before the tests",
        "set keepProcesses to true on the task's source",
        replace(tests, keep_processes=True) if tests.keep_processes is None else None,
    )


def guard_failed(tests: HarborTests, voiding: Changes) -> Doubt:
    """`voiding` has the changes that voided a pass, if there was one."""
    if voiding:
        return Doubt(
            f"a pass was void, as {max(voiding)[0]!r:.100} changed while something was left running",
            f"have the tests write nothing under {TESTS_FOLDER}",
            None if tests.own_changes else replace(tests, own_changes=voiding),
        )
    return Doubt(
        f"something was left running, so {REWARD_FOLDER} was shut to programs with closed descriptors",
        "have test.sh write there itself",
        None,
    )
