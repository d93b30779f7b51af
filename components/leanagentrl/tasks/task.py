"""A task, as the rest of the program sees it."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from leanagentrl.spec.needs import Needs
from leanagentrl.spec.workflow import Workflow
from leanagentrl.tasks.files import folder_digest

Changes = frozenset[tuple[str, str]]
"""Paths that changed while the tests ran, each with how."""


@dataclass(frozen=True)
class Place:
    """A sandbox, and how it is set up."""

    needs: Needs
    workdir: str | None = None
    """None leaves it to the image, or to the sandbox's default if there is no image."""
    files: Path | None = None
    """The folder that is copied into the working directory, if there is one."""
    variables: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Script:
    command: str
    seconds: float
    user: str | None = None


@dataclass(frozen=True)
class Artifact:
    path: str
    exclude: tuple[str, ...] = ()


@dataclass(frozen=True)
class HarborTests:
    script: Script
    place: Place | None = None
    """None if they run in the agent's sandbox."""
    collect: tuple[Script, ...] = ()
    """What runs in the agent's sandbox first."""
    artifacts: tuple[Artifact, ...] = ()
    """What is carried to `place`."""
    keep_processes: bool | None = None
    """Whether the agent's live through them. None leaves it to the task's files."""
    own_changes: Changes = frozenset()
    """Those that they made beside the reference solution's processes."""
    guarded: bool = True
    """False runs them as Harbor does, which only a reference solution can be trusted with."""


@dataclass(frozen=True)
class RowTests:
    """Where a SWE row is. Its patches and lists of tests are too large to hold for every task."""

    place: Place
    file: Path
    offset: int
    checksum: int


@dataclass(frozen=True)
class Build:
    context: Path
    image: str
    seconds: float


@dataclass(frozen=True)
class Task:
    name: str
    folder: Path
    """For a row, the file that holds it."""
    instruction: str
    workflow: Workflow | None
    place: Place
    tests: HarborTests | RowTests
    user: str | None = None
    """The agent's. None is the image's own."""
    seconds: float | None = None
    """The time that the agent's commands may take together, if the task limits it."""
    solution_variables: dict[str, str] = field(default_factory=dict)
    builds: tuple[Build, ...] = ()
    """The images that `larl tasks build` makes for it."""
    source: str = ""
    weight: float | None = None
    """That of its whole source."""

    @property
    def needs(self) -> Needs:
        return self.place.needs

    @property
    def where(self) -> str:
        return f"{self.folder} ({self.name})" if isinstance(self.tests, RowTests) else str(self.folder)

    @property
    def every_needs(self) -> list[Needs]:
        return [place.needs for place in (self.place, self.tests.place) if place]

    @cached_property
    def digest(self) -> str:
        """It changes with whatever could change a grade, and not when the task is moved."""
        tests = self.tests
        parts: list[object] = [self.instruction, self.user, self.seconds]
        for place in filter(None, (self.place, tests.place)):
            parts += [place.needs, place.workdir, place.variables, place.files and folder_digest(place.files)]
        if isinstance(tests, RowTests):
            parts.append(tests.checksum)
        else:
            parts += [tests.script, tests.collect, tests.artifacts, folder_digest(self.folder / "tests")]
            parts += [] if tests.keep_processes is None else [tests.keep_processes]
            parts.append(folder_digest(self.folder / "solution"))  # It settles failures in doubt.
        return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Terms:
    """What a job offers the tasks of one source."""

    registry: str | None = None
    network: bool = False
    offline: bool = False
    keep_processes: bool | None = None


@dataclass(frozen=True)
class Problem:
    """Why a task cannot run. Tasks with the same trouble have the same `what`."""

    task: str
    where: str
    what: str

    def __str__(self) -> str:
        return self.where + self.what
