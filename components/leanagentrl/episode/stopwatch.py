"""Where an episode's time goes. The code that waits says for what, wherever it is called from."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Literal

Part = Literal["weights", "slot", "sandbox_start", "sampling", "commands", "judge", "lean"]
"""A replica with weights that are new enough; one of `rollout.episodes`; and so on."""

_running: ContextVar["Stopwatch"] = ContextVar("stopwatch")


class Stopwatch:
    """Each moment goes to one part: the last to begin of those under way. None is no part."""

    def __init__(self) -> None:
        self.seconds: defaultdict[Part, float] = defaultdict(float)
        self._under_way: dict[object, Part | None] = {}
        self._since = time.monotonic()

    @contextmanager
    def running(self, rest: Part) -> Iterator[None]:
        """It hears of what this task, and those that it starts, are `spending`. Other time goes to `rest`."""
        token = _running.set(self)
        try:
            with self.on(rest):
                yield
        finally:
            _running.reset(token)

    @contextmanager
    def on(self, part: Part | None) -> Iterator[None]:
        self._settle()
        self._under_way[key := object()] = part
        try:
            yield
        finally:
            self._settle()
            del self._under_way[key]

    def _settle(self) -> None:
        now = time.monotonic()
        if part := next(reversed(self._under_way.values()), None):
            self.seconds[part] += now - self._since
        self._since = now


def spending(part: Part | None) -> AbstractContextManager[None]:
    stopwatch = _running.get(None)
    return stopwatch.on(part) if stopwatch else nullcontext()


@contextmanager
def one_of(count: int, rest: Part) -> Iterator[None]:
    """For work that runs side by side. The stopwatch gets their mean."""
    whole, own = _running.get(), Stopwatch()
    with whole.on(None), own.running(rest):
        yield
    for part, seconds in own.seconds.items():
        whole.seconds[part] += seconds / count
