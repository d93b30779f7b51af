"""The images on this machine. Each is pulled once, however many episodes and workers wait for it."""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import dataclass

from filelock import AsyncFileLock

from leanagentrl.errors import InfrastructureError, InputError
from leanagentrl.sandbox.container_engine import Engine
from leanagentrl.sandbox.image import Start
from leanagentrl.sandbox.together import Together
from leanagentrl.spec.needs import qualified
from leanagentrl.toolchain import cache_dir

PULL_SECONDS = 3600

_SLOW_SECONDS = 30
_PART = r"[a-z0-9][a-z0-9._-]*"
# podman would take `dir:/etc` for a folder of this machine.
_REFERENCE = re.compile(
    rf"([A-Za-z0-9][A-Za-z0-9.-]*(:[0-9]+)?/)?{_PART}(/{_PART})*(:\w[\w.-]*)?(@sha256:[0-9a-f]{{64}})?",
    re.ASCII,
)


@dataclass(frozen=True)
class Image:
    id: str
    start: Start


def check_reference(name: str) -> None:
    if not _REFERENCE.fullmatch(name):
        raise InputError(f"{name!r} is not the name of an image; write one such as ubuntu:24.04")


class Images:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._fetches = Together(self._fetch)
        self.get = self._fetches.get

    def trouble(self) -> str:
        return next((f"pulling {name}" for name in self._fetches.slower_than(_SLOW_SECONDS)), "")

    async def _fetch(self, name: str) -> Image:
        lock = cache_dir() / "pulls" / hashlib.sha256(name.encode()).hexdigest()
        try:
            async with AsyncFileLock(lock, timeout=PULL_SECONDS):
                with suppress(InfrastructureError):
                    return await self._inspect(name)
                await self._engine.call("pull", "--quiet", qualified(name), seconds=PULL_SECONDS)
                return await self._inspect(qualified(name))
        except OSError as error:
            raise InfrastructureError(f"{name} could not be pulled: {error}") from error

    async def _inspect(self, name: str) -> Image:
        (found,) = json.loads(await self._engine.call("image", "inspect", name))
        config = found["Config"]
        return Image(found["Id"], Start(config.get("User") or "", tuple(config.get("Entrypoint") or ())))
