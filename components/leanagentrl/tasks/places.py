"""The sandboxes that a Harbor task describes: their images, resources and files."""

from dataclasses import replace
from pathlib import Path

from leanagentrl.errors import InputError
from leanagentrl.spec.needs import Needs
from leanagentrl.tasks.config import Environment, TaskConfig
from leanagentrl.tasks.files import check_copyable, folder_digest
from leanagentrl.tasks.network import offline_sandboxes
from leanagentrl.tasks.task import Build, Place, Terms

_COMPOSE_FILES = {"docker-compose.yaml", "docker-compose.yml", "compose.yaml", "compose.yml"}


def places(folder: Path, config: TaskConfig, terms: Terms) -> tuple[Place, Place | None, tuple[Build, ...]]:
    """The agent's sandbox, that of the tests if they have their own, and the images to build for them."""
    builds: list[Build] = []

    def image_of(context: Path, names: set[str], table: Environment, named: str | None) -> str | None:
        for name in sorted(names & _COMPOSE_FILES):
            raise InputError(f"{context / name}: several containers are not supported; leave the task out")
        if named or "Dockerfile" not in names:
            return named
        builds.append(Build(context, _built_image(context, terms), table.build_timeout_sec))
        return builds[-1].image

    verifier, context = config.verifier, folder / "environment"
    names = _names_in(context)
    image = image_of(context, names, config.environment, config.environment.docker_image)
    files = context if names and "Dockerfile" not in names else None
    if files:
        check_copyable(files)
    offline, tests_offline = offline_sandboxes(folder, config, terms)
    users = [config.agent.user, *(hook.user for hook in verifier.collect)]
    users += [] if verifier.separate else [verifier.user]
    agent = _place(config.environment, image, files, offline, users)
    if not verifier.separate:
        return agent, None, tuple(builds)
    table, context = verifier.environment or config.environment, folder / "tests"
    own = image_of(context, _names_in(context), table, table.docker_image if verifier.environment else None)
    tests = _place(table, own or image, None if own else files, tests_offline, [verifier.user])
    return agent, replace(tests, needs=replace(tests.needs, holds_tests=bool(own))), tuple(builds)


def _place(
    table: Environment, image: str | None, files: Path | None, offline: bool, users: list[str | None]
) -> Place:
    memory, disk = table.memory_mb or table.memory, table.storage_mb or table.storage
    named = tuple(sorted(set(filter(None, users))))
    needs = Needs(image, table.cpus, memory and memory << 20, disk and disk << 20, offline, named)
    return Place(needs, table.workdir, files, table.env)


def _names_in(folder: Path) -> set[str]:
    return {path.name for path in folder.iterdir()} if folder.exists() else set()


def _built_image(context: Path, terms: Terms) -> str:
    """One repository holds them all, so that they share layers and a registry needs no setting up."""
    if not terms.registry:
        raise InputError(
            f"{context / 'Dockerfile'}: the task names no image; give its source a registry, "
            "and run `larl tasks build`"
        )
    return f"{terms.registry.rstrip('/')}/tasks:{folder_digest(context)[:32]}"
