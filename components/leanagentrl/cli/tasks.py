"""`larl tasks`: checks tasks, and builds their images."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from leanagentrl.cli.terminal import printable
from leanagentrl.errors import InfrastructureError, InputError

if TYPE_CHECKING:
    from leanagentrl.run.survey import Survey
    from leanagentrl.tasks.task import Build, Task

tasks = typer.Typer(help="Check tasks, and build their images.", no_args_is_help=True)

Paths = Annotated[
    list[Path],
    typer.Argument(
        metavar="PATH...",
        help="A task folder, a folder or .zip of them, SWE rows in .jsonl or .parquet, or a job's manifest.",
    ),
]
Registry = Annotated[
    str | None,
    typer.Option(metavar="PREFIX", help="Where the images of tasks with only a Dockerfile are kept."),
]
AtOnce = Annotated[int, typer.Option("--jobs", metavar="N", min=1, help="Tasks to work on at once.")]


@tasks.command()
def check(
    paths: Paths,
    run: Annotated[
        bool, typer.Option("--run", help="Also see that each solution passes, and that doing nothing fails.")
    ] = False,
    registry: Registry = None,
    offline: Annotated[
        bool, typer.Option("--offline", help="Run tasks that ask for a network without.")
    ] = False,
    at_once: AtOnce = 4,
) -> None:
    """Load tasks, and say what is wrong with them."""
    from leanagentrl.run.survey import Survey

    count = faulty = unreached = 0
    for path in paths:
        survey = Survey(path, registry, offline, to_run=run)
        survey.check_workflows()
        count += len(survey.tasks) + len(survey.problems)
        faulty += len(survey.problems)
        for line in [*survey.problems, *survey.notes]:
            _say(str(line))
        outcomes = asyncio.run(_try_all(survey, at_once)) if run else []
        faulty += outcomes.count("faulty")
        unreached += outcomes.count("unreached")
    if faulty:
        raise InputError(f"{faulty:,} of {_tasks(count)} cannot be used")
    if unreached:
        raise InfrastructureError(f"{unreached:,} of {_tasks(count)} could not be tried")
    print(f"{_tasks(count)} checked, and nothing is wrong.")


@tasks.command()
def build(
    paths: Paths,
    registry: Registry = None,
    builder: Annotated[
        Literal["docker", "podman", "buildah"] | None,
        typer.Option(show_default="the first that is installed"),
    ] = None,
    again: Annotated[
        bool, typer.Option("--again", help="Also build what was pushed from here before.")
    ] = False,
    at_once: AtOnce = 4,
) -> None:
    """Build and push the images of tasks that have only a Dockerfile."""
    from leanagentrl.run.survey import Survey
    from leanagentrl.tasks.building import build_and_push, find_builder, push_mark
    from leanagentrl.toolchain import cache_dir

    cache = cache_dir() / "tasks"
    surveys = [Survey(path, registry, to_build=True) for path in paths]
    failures = [str(problem) for survey in surveys for problem in survey.problems]
    for failure in failures:
        _say(failure)
    builds = {each.image: each for survey in surveys for task in survey.tasks for each in task.builds}
    owed = [each for each in builds.values() if again or not push_mark(each, cache).exists()]
    program = find_builder(builder) if owed else ""

    def make(each: Build) -> bool:
        try:
            build_and_push(each, program, cache)
        except InputError as error:
            failures.append(str(error))
            _say(str(error))
            return False
        _say(f"{each.context}: pushed {each.image}")
        return True

    with ThreadPoolExecutor(at_once) as threads:  # A push that fails cancels the rest, as theirs would too.
        pushed = sum(threads.map(make, owed))
    print(f"Images pushed: {pushed:,} now, {len(builds) - len(owed):,} before.")
    if failures:
        raise InputError(f"{_tasks(len(failures))} could not be loaded or built")


async def _try_all(survey: Survey, at_once: int) -> Sequence[str]:
    from leanagentrl.run.trial import try_task

    slots = asyncio.Semaphore(at_once)

    async def outcome(task: Task) -> str:
        try:
            async with slots:
                trial = await try_task(survey.sandboxes, task, survey.limits)
        except InfrastructureError as error:
            _say(f"{task.where}: could not be tried: {error}")
            return "unreached"
        solution = "its solution passes" if trial.has_solution else "it has no solution to try"
        for line in [*(trial.faults or [f"doing nothing fails, and {solution}"]), *trial.notes]:
            _say(f"{task.where}: {line}")
        return "faulty" if trial.faults else "sound"

    return await asyncio.gather(*map(outcome, survey.as_in_a_run()))


def _say(text: str) -> None:
    print("\n".join(map(printable, text.split("\n"))), flush=True)


def _tasks(count: int) -> str:
    return "1 task" if count == 1 else f"{count:,} tasks"
