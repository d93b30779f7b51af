"""Finds and loads tasks in Harbor's directory format."""

import os
import posixpath
import re
import shlex
import tomllib
from collections.abc import Iterator
from pathlib import Path

from leanagentrl.errors import InputError
from leanagentrl.spec.reading import read_yaml, validate
from leanagentrl.spec.workflow import Workflow
from leanagentrl.tasks.config import TaskConfig
from leanagentrl.tasks.files import check_copyable, limit_depth, read_text
from leanagentrl.tasks.places import places
from leanagentrl.tasks.task import Artifact, HarborTests, Place, Script, Task, Terms

ARTIFACTS_FOLDER = "/logs/artifacts"

_REQUIRED_FILES = ("task.toml", "instruction.md", "tests/test.sh")
_SIGNS_OF_A_TASK = (*_REQUIRED_FILES, "solution/solve.sh", "environment/Dockerfile")
# Benchmarks open their instructions with a marker that finds them in training data. No model should see it.
_CANARY = re.compile(r"\A(?:[ \t]*(?:<!--.*canary.*-->|#.*canary.*)[ \t]*(?:\n|\Z))+", re.IGNORECASE)


def find_tasks(folder: Path) -> list[Path]:
    """The folder itself if it is a task, or else the tasks under it, in order. Some may not load."""
    try:
        found = list(_tasks_under(folder, ()))
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}; expected a folder of tasks") from None
    if not found:
        raise InputError(f"{folder}: holds no task; a task is a folder with {', '.join(_REQUIRED_FILES)}")
    return found


def load_task(folder: Path, terms: Terms | None = None) -> Task:
    try:
        return _load(folder.absolute(), terms or Terms())
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None


def with_variables(variables: dict[str, str], command: str) -> str:
    return "".join(f"{name}={shlex.quote(value)} " for name, value in variables.items()) + command


def _tasks_under(folder: Path, ancestors: tuple[Path, ...]) -> Iterator[Path]:
    if any((folder / sign).is_file() for sign in _SIGNS_OF_A_TASK):
        yield folder
    elif (real := folder.resolve()) not in ancestors:
        limit_depth(folder, len(ancestors))
        for child in sorted(folder.iterdir(), key=lambda path: path.name):
            if not child.name.startswith((".", "__MACOSX")) and child.is_dir():
                yield from _tasks_under(child, (*ancestors, real))


def _load(folder: Path, terms: Terms) -> Task:
    config = _read_config(_required(folder / "task.toml"))
    instruction = _CANARY.sub("", read_text(_required(folder / "instruction.md"))).strip()
    if not instruction:
        raise InputError(f"{folder / 'instruction.md'}: the file is empty; say in it what the agent must do")
    if (history := folder / "trajectory.json").exists():
        raise InputError(f"{history}: starting from a recorded history is not supported; leave the task out")
    place, tests_place, builds = places(folder, config, terms)
    if not (tests_place and tests_place.needs.holds_tests):
        check_copyable(_required(folder / "tests/test.sh").parent)
    return Task(
        name=folder.resolve().name if folder.name == ".." else folder.name,
        folder=folder,
        instruction=instruction,
        workflow=_read_workflow(folder),
        place=place,
        tests=_tests(folder, config, tests_place, terms),
        user=config.agent.user,
        seconds=config.agent.timeout_sec,
        solution_variables=config.solution.env,
        builds=builds,
    )


def _tests(folder: Path, config: TaskConfig, place: Place | None, terms: Terms) -> HarborTests:
    verifier = config.verifier
    script = Script(with_variables(verifier.env, "/tests/test.sh"), verifier.timeout_sec, verifier.user)
    collect = tuple(Script(hook.command, hook.timeout_sec, hook.user) for hook in verifier.collect)
    if not place:
        return HarborTests(script, None, collect, keep_processes=terms.keep_processes)
    artifacts = {posixpath.normpath(each.source): each.exclude for each in config.artifacts}
    if any(re.match(r"/+(tests(/|$)|$)", path) for path in artifacts):
        raise InputError(f"{folder / 'task.toml'}: artifacts: the agent's files would replace the tests")
    artifacts.setdefault(ARTIFACTS_FOLDER, ())
    return HarborTests(script, place, collect, tuple(Artifact(*each) for each in artifacts.items()))


def _required(path: Path) -> Path:
    if not path.is_file():
        raise InputError(f"{path}: no such file; a task needs {', '.join(_REQUIRED_FILES)}")
    return path


def _read_config(path: Path) -> TaskConfig:
    try:
        config = validate(tomllib.loads(read_text(path)), TaskConfig, str(path))
    except RecursionError:
        raise InputError(f"{path}: nested too deeply") from None
    except ValueError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None
    for field, asked, need in config.unsupported():
        if asked:
            raise InputError(
                f"{path}: {field}: the task needs {need}, which is not supported; "
                "leave the task out, or remove the field if it runs without"
            )
    return config


def _read_workflow(folder: Path) -> Workflow | None:
    path = folder / "workflow.yaml"
    if not os.path.lexists(path):
        if (misnamed := folder / "workflow.yml").exists():
            raise InputError(f"{misnamed}: rename the file to workflow.yaml")
        return None
    workflow = read_yaml(path, Workflow)
    for name, script in workflow.checks.items():
        if "\0" in script:
            raise InputError(f"{path}: checks.{name}: a command cannot hold a NUL character")
    return workflow
