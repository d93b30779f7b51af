"""How much of the time that requests spend at the inference replicas is spent in their queues."""

import asyncio
import time
from collections import deque
from itertools import takewhile

from leanagentrl.inference.engine import EngineClient
from leanagentrl.run.replicas import Replicas

POLL_SECONDS = 2.0
_LEAST_POLLS, _MOST_POLLS = 15, 20_000


class Queues:
    def __init__(self) -> None:
        self._polls: deque[tuple[float, float, float]] = deque(maxlen=_MOST_POLLS)
        """Newest first: when, and how many requests were waiting and running."""

    async def watch(self, client: EngineClient, replicas: Replicas) -> None:
        """Runs until cancelled."""
        while True:
            if loads := await asyncio.gather(*map(client.requests_held, replicas.healthy)):
                waiting, running = map(sum, zip(*loads, strict=True))
                self._polls.appendleft((time.monotonic(), waiting, running))
            await asyncio.sleep(POLL_SECONDS)

    def share(self, seconds: float) -> float:
        """Of the last so many."""
        since = time.monotonic() - max(seconds, _LEAST_POLLS * POLL_SECONDS)
        polls = list(takewhile(lambda poll: poll[0] >= since, self._polls))
        waiting = sum(poll[1] for poll in polls)
        return waiting and waiting / (waiting + sum(poll[2] for poll in polls))
