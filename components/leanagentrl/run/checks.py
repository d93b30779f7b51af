"""The checks of a job that need no model and no Ray. `larl validate` stops after these."""

import asyncio
import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from leanagentrl.errors import InputError
from leanagentrl.games.checks import check_method_suits, check_oracles
from leanagentrl.games.tasks import game_tasks
from leanagentrl.run.workflow_checks import refused_workflows
from leanagentrl.sandbox.base import Sandboxes
from leanagentrl.spec.job import JobSpec
from leanagentrl.spec.method import PLAN_TRIES
from leanagentrl.spec.needs import Needs
from leanagentrl.spec.sources import TaskSource
from leanagentrl.spec.workflow import Workflow
from leanagentrl.tasks.sources import describe, grants_network, read_source, some_of, source_name
from leanagentrl.tasks.task import Problem, RowTests, Task
from leanagentrl.verifier.base import Verifier

_LEAVE_OUT = "To leave tasks out, list them under exclude on their source, or set its skipUnusable."

log = logging.getLogger(__name__)


def load_tasks(spec: JobSpec, base: Path, tasks_cache: Path) -> tuple[list[Task], list[Task]]:
    """The tasks to train on, and the held-out ones. Those with no workflow of their own get the job's."""
    general = spec.workflow.chosen if spec.workflow else None
    refusals: list[str] = []
    check_method_suits(spec)

    def load(field: str, sources: Sequence[TaskSource]) -> Iterator[Task]:
        names = Counter(map(source_name, sources))
        for index, source in enumerate(sources):
            where, name = f"spec.tasks.{field}[{index}]", source_name(source)
            try:
                tasks, problems = (
                    (game_tasks(source.game, base, held_out=field == "eval"), [])
                    if source.game
                    else read_source(source, base, tasks_cache, grants_network(spec.sandbox))
                )
            except InputError as error:
                refusals.append(f"{where}: {error}")
                continue
            if problems and tasks and source.skip_unusable:
                log.warning(
                    "%s: %d left out, which cannot run:\n%s", where, len(problems), describe(problems)
                )
            elif problems:
                refusals.append(f"{where}: {describe(problems)}" + (f"\n{_LEAVE_OUT}" if tasks else ""))
            label = name if names[name] == 1 else f"{name}[{index}]"
            for task in tasks:
                yield replace(task, workflow=task.workflow or general, source=label, weight=source.weight)

    train, held_out = list(load("train", spec.tasks.train)), list(load("eval", spec.tasks.eval))
    if refusals:
        raise InputError("\n".join(refusals))
    if seen := _seen_in_training(train, held_out):
        log.warning(
            "spec.tasks: train and eval overlap, so the evaluation flatters the model. These held-out tasks "
            "have the instruction or the instance_id of a training task: %s",
            some_of(seen, 20),
        )
    return train, held_out


def _seen_in_training(train: Sequence[Task], held_out: Sequence[Task]) -> list[str]:
    def marks(task: Task) -> set[int]:
        words = tuple(task.instruction.split())
        return {hash(words), hash(task.name.lower())} if isinstance(task.tests, RowTests) else {hash(words)}

    trained = {mark for task in train for mark in marks(task)} if held_out else set()
    return [task.name for task in held_out if marks(task) & trained]


def refused_needs(sandboxes: Sandboxes, tasks: Sequence[Task]) -> dict[int, Problem]:
    """By the task's place in the list."""
    asking: dict[Needs, list[int]] = defaultdict(list)
    for index, task in enumerate(tasks):
        for needs in task.every_needs:
            asking[needs].append(index)
    problems: dict[int, Problem] = {}
    for needs, indices in asking.items():
        try:
            sandboxes.check(needs)
        except InputError as error:
            problems |= {each: Problem(tasks[each].name, tasks[each].where, f": {error}") for each in indices}
    return problems


def check_needs(sandboxes: Sandboxes, tasks: Sequence[Task]) -> None:
    if problems := list(refused_needs(sandboxes, tasks).values()) or _unbuilt(tasks):
        raise InputError(describe(problems))


def _unbuilt(tasks: Sequence[Task]) -> list[Problem]:
    if not (images := {build.image for task in tasks for build in task.builds}):
        return []
    from leanagentrl.tasks.registry import missing_images  # `larl validate` need not load a web client.

    missing = missing_images(images)
    what = ": its image is not in the registry; run `larl tasks build`, or list the task under exclude"
    return [
        Problem(task.name, task.where, what)
        for task in tasks
        if any(build.image in missing for build in task.builds)
    ]


def check_judge_is_named(spec: JobSpec, tasks: Sequence[Task]) -> None:
    agent, plans = spec.agent, spec.agent.plan and not spec.harness
    for source, workflow in _workflows(spec, tasks).items():
        if spec.rewards.need_judge(workflow) and not spec.judge:
            raise InputError(
                f"spec.judge: {source} needs a judge; give spec.judge.endpoint, or `pool: {{}}` for "
                "the frozen base model, or set spec.rewards.beta to false"
            )
        if workflow.judged and plans and agent.max_steps <= agent.plan_steps + PLAN_TRIES:
            raise InputError(
                f"spec.agent.maxSteps: planning may take {agent.plan_steps + PLAN_TRIES} steps, and leave "
                "none for the work; raise maxSteps, lower maxPlanSteps, or set plan to false"
            )


def check_with_lean(spec: JobSpec, tasks: Sequence[Task], open_verifier: Callable[[], Verifier]) -> None:
    async def check() -> None:
        async with open_verifier() as verifier:
            if problems := await verifier.check_weights(spec.rewards):
                raise InputError(f"spec.rewards: {'; '.join(problems)}")
            if general and (problems := await verifier.check_workflow(general)):
                raise InputError(f"spec.workflow: {'; '.join(problems)}")
            if refused := await refused_workflows(
                verifier, [each for each in tasks if each.workflow is not general]
            ):
                raise InputError(describe(list(refused.values())))
            await check_oracles(tasks, verifier)

    general = spec.workflow.chosen if spec.workflow else None
    asyncio.run(check())


def _workflows(spec: JobSpec, tasks: Sequence[Task]) -> dict[str, Workflow]:
    """Each by where it was written."""
    general = spec.workflow.chosen if spec.workflow else None
    own = {
        str(task.folder / "workflow.yaml"): task.workflow
        for task in tasks
        if task.workflow and task.workflow is not general
    }
    return ({"spec.workflow": general} if general else {}) | own
