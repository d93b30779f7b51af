"""Caps a worker's episodes and sandboxes, and starts sandboxes before the episodes that will use them."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Self

from leanagentrl.episode.stopwatch import spending
from leanagentrl.sandbox.base import Opener, Sandboxes, Stream
from leanagentrl.spec.needs import Needs

SPARE_SECONDS = 600.0
"""Less than a pod may take to start, since another worker's may be waiting for the room."""
LEND_SECONDS = 60.0
"""After waiting this long for another sandbox, an episode lets others run: they may be holding the room."""


class Turns:
    """At most `running` episodes run, and `sandboxes.ahead` more have a sandbox ready.

    While every task has the same needs, a place that no episode is waiting for gets a spare sandbox."""

    def __init__(self, sandboxes: Sandboxes, running: int) -> None:
        self._sandboxes = sandboxes
        self._capacity = running + sandboxes.ahead
        self._places = asyncio.Semaphore(self._capacity)
        self._slots = asyncio.Semaphore(running)
        self._episodes = 0
        self._waiting_again = 0
        self._kinds: set[Needs] = set()
        self._spares: dict[_Early, asyncio.Task[None]] = {}
        """Each with the task that will remove it."""

    @asynccontextmanager
    async def take(self, needs: Needs) -> AsyncIterator[Opener]:
        """Waits for an episode's turn. A sandbox with these needs has started, and it may open others
        after that one, one at a time."""
        self._kinds.add(needs)
        self._episodes += 1
        try:
            async with self._places:
                early = await self._spare(needs) or _Early(self._sandboxes, needs)
                try:
                    # In this order, or on a full cluster the episodes with slots could wait for ever for the
                    # room of those without.
                    with spending("sandbox_start"):
                        await asyncio.wait([early.start])
                    async with _Turn(early, self._slots, self._another) as turn:
                        yield turn
                finally:
                    await early.remove()
        finally:
            self._episodes -= 1
        unclaimed = self._episodes + len(self._spares) < self._capacity and not self._waiting_again
        if unclaimed and self._sandboxes.ahead and len(self._kinds) == 1:
            spare = _Early(self._sandboxes, needs)
            self._spares[spare] = asyncio.create_task(self._expire(spare))

    async def _another(self, needs: Needs) -> "_Early":
        """No spare may keep the room for which an episode is waiting."""
        while self._spares:
            if spare := await self._spare(needs):
                return spare
        early = _Early(self._sandboxes, needs)
        self._waiting_again += 1
        early.start.add_done_callback(self._waits_no_more)
        return early

    def _waits_no_more(self, _: object) -> None:
        self._waiting_again -= 1

    async def _spare(self, needs: Needs) -> "_Early | None":
        if not self._spares:
            return None
        spare = max(self._spares, key=lambda each: each.start.done())
        self._spares.pop(spare).cancel()
        if spare.needs == needs and not (spare.start.done() and spare.start.exception()):
            return spare
        await spare.remove()
        return None

    async def _expire(self, spare: "_Early") -> None:
        await asyncio.sleep(SPARE_SECONDS)
        del self._spares[spare]
        await spare.remove()


class _Early:
    """A sandbox that starts in the background."""

    def __init__(self, sandboxes: Sandboxes, needs: Needs) -> None:
        self._sandboxes, self.needs = sandboxes, needs
        self._stack = AsyncExitStack()
        self.start = asyncio.create_task(self._start())

    async def remove(self) -> None:
        async with self._stack:
            self.start.cancel()
            await asyncio.gather(self.start, return_exceptions=True)

    async def _start(self) -> Stream:
        return await self._stack.enter_async_context(self._sandboxes.open(self.needs))


class _Turn:
    def __init__(
        self, first: _Early, slots: asyncio.Semaphore, another: Callable[[Needs], Awaitable[_Early]]
    ) -> None:
        self._slots, self._another = slots, another
        self._unused: _Early | None = first
        self._has_slot = False

    async def __aenter__(self) -> Self:
        await self._take_slot()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._give_slot()

    @asynccontextmanager
    async def open(self, needs: Needs) -> AsyncIterator[Stream]:
        sandbox, self._unused = self._unused, None
        if sandbox and sandbox.needs != needs:
            await sandbox.remove()
        if not sandbox or sandbox.needs != needs:
            sandbox = await self._another(needs)
        try:
            with spending("sandbox_start"):
                started, _ = await asyncio.wait([sandbox.start], timeout=LEND_SECONDS)
                if not started:
                    self._give_slot()
                    await asyncio.wait([sandbox.start])
            await self._take_slot()
            yield sandbox.start.result()
        finally:
            await sandbox.remove()

    async def _take_slot(self) -> None:
        self._has_slot = self._has_slot or await self._slots.acquire()

    def _give_slot(self) -> None:
        if self._has_slot:
            self._has_slot = False
            self._slots.release()
