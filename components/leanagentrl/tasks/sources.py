"""Turns a source of the manifest into its tasks, and the reasons why the others cannot run."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from leanagentrl.errors import InputError
from leanagentrl.spec.sandbox import Sandbox
from leanagentrl.spec.sources import TaskSource
from leanagentrl.tasks.builtin import builtin_folder
from leanagentrl.tasks.cache import unzipped
from leanagentrl.tasks.harbor import find_tasks, load_task
from leanagentrl.tasks.remote import git_paths, hub_paths
from leanagentrl.tasks.rows import ROW_SUFFIXES
from leanagentrl.tasks.swe import load_rows
from leanagentrl.tasks.task import Problem, Task, Terms

_SHOWN_PROBLEMS = 50
_SHOWN_NAMES = 100


def read_source(
    source: TaskSource, base: Path, cache: Path, network: bool
) -> tuple[list[Task], list[Problem]]:
    terms = Terms(source.registry, network, source.offline, source.keep_processes)
    included, excluded = _matcher(source.include or ["*"]), _matcher(source.exclude)
    names: set[str] = set()

    def wanted(name: str) -> bool:
        names.add(name)
        return included(name) and not excluded(name)

    try:
        found = [each for path in _paths(source, base, cache) for each in _read(path, cache, terms, wanted)]
    except OSError as error:
        raise InputError(f"{error.filename or source_name(source)}: {error.strerror or error}") from None
    for field, patterns in ("include", source.include), ("exclude", source.exclude):
        for pattern in patterns:
            if pattern not in names and not fnmatch.filter(names, pattern):
                raise InputError(f"{field}: no task is named {pattern}; mend the name, or remove it")
    if not found:
        raise InputError(f"{source_name(source)}: {'every task is left out' if names else 'holds no task'}")
    tasks = [each for each in found if isinstance(each, Task)]
    return tasks, [each for each in found if isinstance(each, Problem)]


def grants_network(limits: Sandbox) -> bool:
    """Ranges count, since they may lead to a mirror."""
    return bool(limits.network and (limits.network.internet or limits.network.ranges))


def source_name(source: TaskSource) -> str:
    if game := source.game:
        return source.name or game.builtin or PurePosixPath(game.path or "game").stem
    origin = (source.hub and source.hub.name) or (source.git and source.git.url) or source.path or ""
    return source.name or source.builtin or PurePosixPath(origin).name.removesuffix(".git") or origin


def describe(problems: Sequence[Problem]) -> str:
    """Each kind of problem once, with the tasks that have it."""
    kinds = defaultdict(list)
    for problem in problems:
        kinds[problem.what].append(problem)
    lines = []
    for first, *others in list(kinds.values())[:_SHOWN_PROBLEMS]:
        lines.append(str(first))
        if others:
            lines.append(f"  The same goes for {some_of([each.task for each in others])}.")
    if len(kinds) > _SHOWN_PROBLEMS:
        lines.append("There are more, which `larl tasks check` lists.")
    return "\n".join(lines)


def some_of(names: Sequence[str], shown: int = _SHOWN_NAMES) -> str:
    return ", ".join(names[:shown]) + (f" and {len(names) - shown:,} more" if len(names) > shown else "")


def _matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    exact = set(patterns)
    globs = [re.compile(fnmatch.translate(each)) for each in exact if set(each) & set("*?[")]
    return lambda name: name in exact or any(glob.match(name) for glob in globs)


def _paths(source: TaskSource, base: Path, cache: Path) -> list[Path]:
    if source.builtin:
        return [builtin_folder(source.builtin, cache)]
    if source.git:
        return git_paths(source.git, cache)
    if source.hub:
        return hub_paths(source.hub, cache)
    path = base / Path(str(source.path)).expanduser()
    # A link to a file keeps its name, whose suffix tells the format: the Hub's own cache is of such links.
    return [path.absolute() if path.is_file() else path.resolve()]


def _read(path: Path, cache: Path, terms: Terms, wanted: Callable[[str], bool]) -> Iterator[Task | Problem]:
    if path.is_file():
        if path.suffix.lower() in ROW_SUFFIXES:
            yield from load_rows(path, cache, terms, wanted)
            return
        if path.suffix.lower() != ".zip":
            raise InputError(f"{path}: expected a folder or .zip of tasks, or rows in .jsonl or .parquet")
        path = unzipped(path, cache)
    for folder in find_tasks(path):
        if wanted(folder.name):
            try:
                yield load_task(folder, terms)
            except InputError as error:
                where = str(folder) if str(error).startswith(str(folder)) else ""
                yield Problem(folder.name, where, str(error).removeprefix(where))
