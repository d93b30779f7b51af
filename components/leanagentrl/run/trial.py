"""Tries a task without a model: its reference solution must pass, and doing nothing must fail."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

from leanagentrl.agent.grading.doubt import Doubt
from leanagentrl.agent.shell_environment import ShellEnvironment, shell_environment
from leanagentrl.errors import InputError
from leanagentrl.sandbox.base import TESTS_FOLDER, Opener, SandboxRuinedError
from leanagentrl.sandbox.files import TooLargeError
from leanagentrl.spec.sandbox import Sandbox
from leanagentrl.spec.workflow import Workflow
from leanagentrl.tasks.task import HarborTests, RowTests, Task

_FAILS = "the reference solution fails"
_TRIES = 2
"""A server that was slow to start once is no reason to loosen the grading, or to blame the solution."""
_SHOWN_LINES = 10
_MAX_LOG_BYTES = 2**25


@dataclass(frozen=True)
class Reference:
    """How a task's reference solution fares."""

    tests: HarborTests | RowTests
    """As the task is to be graded."""
    fault: str = ""
    """Empty if it passes."""
    doubt: Doubt | None = None
    """Why the grading may be to blame for the fault."""
    checks: dict[str, bool] = field(default_factory=dict)
    """Whether each of the workflow's held after it, if it passes."""


@dataclass(frozen=True)
class Trial:
    has_solution: bool
    faults: list[str]
    notes: list[str] = field(default_factory=list)


async def try_task(sandboxes: Opener, task: Task, limits: Sandbox) -> Trial:
    faults = []
    async with shell_environment(sandboxes, task, limits) as idle:
        if await idle.grade():
            faults.append("doing nothing passes; make the tests fail until the work is done")
    if (reference := await try_reference(sandboxes, task, limits)) is None:
        return Trial(False, faults)
    faults += [reference.fault] if reference.fault else []
    way = way_of(reference, task)
    notes = [f"its solution passes only {way}, and a run grades it so"] if way else []
    for name in (name for name, held in reference.checks.items() if not held):
        if task.workflow and _holds_at_the_end(name, task.workflow):
            faults.append(f"checks.{name} fails after the reference solution; mend the workflow")
        elif not idle.initial_checks[name]:  # A later stage may have undone it.
            notes.append(f"checks.{name} holds neither before the reference solution nor after; is it right?")
    return Trial(True, faults, notes)


async def try_reference(sandboxes: Opener, task: Task, limits: Sandbox) -> Reference | None:
    """None if the task has no solution. A doubt is left only if it is shown that the task cannot be graded
    here: the solution passes as Harbor would run it, and in none of our ways."""
    best = await _in_our_ways(sandboxes, task, limits)
    if not (best and best.doubt and isinstance(task.tests, HarborTests)):
        return best
    unguarded = replace(task, tests=replace(task.tests, guarded=False))
    for _ in range(_TRIES):
        if (plain := await _solve(sandboxes, unguarded, limits)) and not plain.fault:
            why = f"{best.doubt.cause}; {best.doubt.mend}, or list the task under exclude"
            return replace(best, fault=f"it cannot be graded here: {why}. As it is, {best.fault}")
    return plain and Reference(task.tests, plain.fault)


async def _in_our_ways(sandboxes: Opener, task: Task, limits: Sandbox) -> Reference | None:
    """Under the task's own grading, and then in each way that its failure points to."""
    for _ in range(_TRIES):
        tried = await _solve(sandboxes, task, limits)
        if not (tried and tried.doubt):
            return tried
    assert tried and tried.doubt
    if not tried.doubt.other_way:
        return tried
    other = await _in_our_ways(sandboxes, replace(task, tests=tried.doubt.other_way), limits)
    return other if other and (other.doubt or not other.fault) else tried


def way_of(reference: Reference, task: Task) -> str:
    """How the grading that passes it differs from the task's own, if it does."""
    if reference.fault or reference.tests == task.tests:
        return ""
    if isinstance(reference.tests, HarborTests) and reference.tests.own_changes:
        return f"with its processes kept and the tests' own changes to {TESTS_FOLDER} allowed"
    return "with its processes kept"


async def _solve(sandboxes: Opener, task: Task, limits: Sandbox) -> Reference | None:
    async with shell_environment(sandboxes, task, limits) as solved:
        try:
            if (command := await solved.grading.solution()) is None:
                return None
            result = await solved.shell.run(command, solved.seconds_left)
        except (SandboxRuinedError, InputError) as error:
            return Reference(task.tests, f"{_FAILS}: {error}")
        checks = (await solved.act([])).checks
        if await solved.grade():
            return Reference(task.tests, checks=checks)
        printed = _ending("solution", result.output) + _ending("tests", await _tests_output(solved))
        return Reference(task.tests, _FAILS + printed, solved.doubt)


def _holds_at_the_end(check: str, workflow: Workflow) -> bool:
    exits = [stage for stage, edges in zip(workflow.stages, workflow.edges, strict=True) if not edges]
    return all(check in stage.ensures for stage in exits or workflow.stages[-1:])


async def _tests_output(environment: ShellEnvironment) -> str:
    if environment.ending == "sandbox":
        return "[The sandbox ran out of memory or disk, or stopped answering.]"
    with suppress(SandboxRuinedError, TooLargeError):
        log = await environment.shell.read(environment.grading.log, _MAX_LOG_BYTES)
        return (log or b"").decode(errors="replace")
    return ""


def _ending(writer: str, output: str) -> str:
    lines = "".join(f"\n    {line:.200}" for line in output.splitlines()[-_SHOWN_LINES:])
    return lines and f"\n  The {writer} printed:{lines}"
