"""What a transport gives the shell protocol: a byte stream to a supervisor in a fresh sandbox."""

import functools
import secrets
from contextlib import AbstractAsyncContextManager
from importlib.resources import files
from typing import Protocol

from leanagentrl.spec.needs import Needs

DEFAULT_WORKDIR = "/app"
TESTS_FOLDER = "/tests"
LOGS_FOLDER = "/logs"
REWARD_FOLDER = f"{LOGS_FOLDER}/verifier"

SUPERVISOR_VARIABLE = "LEANAGENTRL_SUPERVISOR"
SUPERVISOR_ARGUMENTS = ["-c", f'eval "unset {SUPERVISOR_VARIABLE}; ${SUPERVISOR_VARIABLE}"']
"""For bash. The script travels in a variable, which keeps it out of the agent's process listings."""


def supervisor_script(preamble: str) -> str:
    """The preamble opens descriptors 3 and 4, and defines `_confine`."""
    return f"{preamble}\n{_supervisor()}"


@functools.cache
def _supervisor() -> str:
    folder = files(__package__).joinpath("supervisor")
    parts = ("processes", "shell", "files", "servers", "requests")
    return "".join(folder.joinpath(f"{part}.sh").read_text(encoding="utf-8") for part in parts)


def hidden_folder() -> str:
    return f"{LOGS_FOLDER}/.{secrets.token_hex(12)}"


def blank_folders(needs: Needs) -> list[str]:
    """Those that start empty and writable, whatever the image has there."""
    return [LOGS_FOLDER] if needs.holds_tests else [TESTS_FOLDER, LOGS_FOLDER]


class SandboxRuinedError(Exception):
    """The sandbox was brought down from within. Its episode is lost, and is not retried."""


class Stream(Protocol):
    """Each method raises EOFError if the stream was ended inside the sandbox, and ConnectionError if it
    broke on the way there."""

    async def send(self, data: bytes) -> None: ...

    async def receive(self) -> bytes: ...

    async def reattach(self) -> None:
        """Starts the stream anew. A sandbox that is gone raises SandboxRuinedError or InfrastructureError."""


class Opener(Protocol):
    def open(self, needs: Needs) -> AbstractAsyncContextManager[Stream]:
        """Starts a sandbox, and removes it on the way out."""


class Sandboxes(Opener, Protocol):
    """A provider of sandboxes. A pickled copy has its settings, and none of its sandboxes."""

    ahead: int
    """How many are worth starting before their episodes can run."""

    def check(self, needs: Needs) -> None:
        """Raises InputError if tasks with these needs cannot run here."""

    def trouble(self) -> str:
        """Why a sandbox is slow to start, or nothing if none is."""

    async def pull_ahead(self, needs: Needs) -> None:
        """Fetches the image of a group that is to come. It never fails, and may last until the group starts,
        so cancel it once the group is over."""

    async def tidy(self) -> None:
        """Removes what an earlier process left. It never fails, and may be called often."""
