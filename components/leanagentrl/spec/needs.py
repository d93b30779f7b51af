"""What a task asks of a sandbox. Where it asks nothing, `spec.sandbox` decides."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Needs:
    image: str | None = None
    cpus: float | None = None
    memory_bytes: int | None = None
    disk_bytes: int | None = None
    offline: bool = False
    """It gets no network, even if the job grants one."""
    users: tuple[str, ...] = ()
    """Those that commands will run as, beside the image's own."""
    holds_tests: bool = False
    """Its image has the tests in /tests, which is otherwise empty at first."""


def qualified(name: str) -> str:
    """A short name is Docker Hub's, as it is to docker and Kubernetes. podman would ask, or refuse."""
    host, slash, _ = name.partition("/")
    return name if slash and (host == "localhost" or "." in host or ":" in host) else f"docker.io/{name}"
