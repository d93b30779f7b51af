"""The tasks at a path that was given to `larl tasks`, sorted into those that can be used and the rest."""

import asyncio
from dataclasses import replace
from pathlib import Path

from leanagentrl.run.checks import refused_needs
from leanagentrl.run.workflow_checks import refused_workflows
from leanagentrl.sandbox.local import local_sandboxes
from leanagentrl.spec.job import Job, JobSpec
from leanagentrl.spec.reading import read_yaml, validate
from leanagentrl.spec.sandbox import Sandbox
from leanagentrl.spec.sources import TaskSource
from leanagentrl.tasks.sources import grants_network, read_source, some_of, source_name
from leanagentrl.tasks.task import Problem, Task
from leanagentrl.toolchain import cache_dir
from leanagentrl.verifier.build import is_built
from leanagentrl.verifier.custom import read_custom
from leanagentrl.verifier.pool import LeanPool

_ANY_REGISTRY = "registry.invalid"


class Survey:
    """A manifest's tasks are held to its terms. A bare path has no job, so unless its tasks are to run, it is
    no fault of theirs that they need a network or a registry."""

    def __init__(
        self,
        path: Path,
        registry: str | None,
        offline: bool = False,
        *,
        to_run: bool = False,
        to_build: bool = False,
    ) -> None:
        self.tasks: list[Task] = []
        self.problems: list[Problem] = []
        self.notes: list[str] = []
        self.limits, self._lean = Sandbox(), None
        self._spec: JobSpec | None = None
        sources, base, network = [TaskSource(path=str(path))], Path(), not to_run
        fallback = None if to_run or to_build else _ANY_REGISTRY
        if path.suffix in (".yaml", ".yml") and not path.is_dir():
            spec, base, fallback = read_yaml(path, Job).spec, path.parent, None
            sources, self.limits, self._spec = spec.tasks.train + spec.tasks.eval, spec.sandbox, spec
            network = to_build or grants_network(spec.sandbox)
            self._lean = read_custom(spec.rewards.lean, base)
            if to_run:  # This machine can give neither.
                self.limits = self.limits.model_copy(update={"network": None, "runtime_class_name": None})
                if network:
                    self.notes.append("Sandboxes on one machine have no network, so the job's is not used.")
                network = False
        for source in sources:
            if source.game:
                self.notes.append(f"{source_name(source)} is a game, which `larl validate` checks.")
                continue
            options = {
                "registry": registry or source.registry or fallback,
                "offline": offline or source.offline,
            }
            self._read(validate(source.document() | options, TaskSource, "the options"), base, network)
        if to_run:
            self.sandboxes = local_sandboxes(self.limits)
            self._set_aside(refused_needs(self.sandboxes, self.tasks))
        unbuilt = [task.name for task in self.tasks if task.builds and _ANY_REGISTRY in task.builds[0].image]
        if unbuilt:
            self.notes.append(f"Only a Dockerfile, to be built by `larl tasks build`: {some_of(unbuilt, 5)}.")

    def as_in_a_run(self) -> list[Task]:
        """Those with no workflow of their own get the job's."""
        general = self._spec.workflow.chosen if self._spec and self._spec.workflow else None
        return [replace(task, workflow=task.workflow or general) for task in self.tasks]

    def check_workflows(self) -> None:
        async def check() -> dict[int, Problem]:
            async with LeanPool(1, self._lean) as verifier:
                return await refused_workflows(verifier, tasks)

        tasks = self.tasks
        if not self._spec and (names := [task.name for task in tasks if _needs_a_jobs_lean(task)]):
            self.notes.append(f"Give the job's manifest to check the workflows of {some_of(names, 5)}.")
            tasks = [replace(task, workflow=None) if _needs_a_jobs_lean(task) else task for task in tasks]
        if not any(task.workflow for task in tasks):
            return
        if self._lean or is_built():
            self._set_aside(asyncio.run(check()))
        else:
            self.notes.append("Lean is not installed yet. It will check the workflows when a run starts.")

    def _read(self, source: TaskSource, base: Path, network: bool) -> None:
        tasks, problems = read_source(source, base, cache_dir() / "tasks", network)
        self.tasks += tasks
        if source.skip_unusable and tasks:
            self.notes += [f"Left out: {problem}" for problem in problems]
        else:
            self.problems += problems

    def _set_aside(self, problems: dict[int, Problem]) -> None:
        self.problems += problems.values()
        self.tasks = [task for index, task in enumerate(self.tasks) if index not in problems]


def _needs_a_jobs_lean(task: Task) -> bool:
    return bool(task.workflow and any(each.lean for each in task.workflow.predicates.values()))
