"""Work on an image that many episodes wait for."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from typing import Any, Generic, TypeVar

_T = TypeVar("_T")


class Together(Generic[_T]):
    """Those that wait together share one try, and its failure."""

    def __init__(self, work: Callable[[str], Coroutine[Any, Any, _T]]) -> None:
        self._work = work
        self._tries: dict[str, tuple[asyncio.Task[_T], float]] = {}

    async def get(self, name: str) -> _T:
        if name not in self._tries:
            self._tries[name] = asyncio.create_task(self._work(name)), time.monotonic()
            self._tries[name][0].add_done_callback(lambda _: self._forget(name))
        return await asyncio.shield(self._tries[name][0])

    def slower_than(self, seconds: float) -> list[str]:
        return [name for name, (_, since) in self._tries.items() if time.monotonic() - since > seconds]

    def _forget(self, name: str) -> None:
        finished, _ = self._tries.pop(name)
        if not finished.cancelled():
            finished.exception()  # All who waited for it may have left.
