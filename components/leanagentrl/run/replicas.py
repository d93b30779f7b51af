"""Keeps the inference replicas on the newest weights. One serves only once it is shown to hold them."""

import asyncio
import logging
import math
import secrets
import statistics
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from leanagentrl.concurrency import all_or_none, task_group
from leanagentrl.episode.weights import Weights
from leanagentrl.errors import InfrastructureError, RunError
from leanagentrl.inference.engine import EngineClient
from leanagentrl.spec.method import Training

POLL_SECONDS = 2.0
OUTAGE_SECONDS = 3600
LOAD_TRIES = 3
MAX_WAVES = 8
# Below this many nats, a change in the learner's probe may be lost in a replica's rounding.
_VISIBLE_CHANGE = 1e-3

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Held:
    weights: Weights
    probe_logprobs: list[float]
    """The replica's own."""

    @property
    def gap(self) -> float:
        return distance(self.probe_logprobs, self.weights.probe_logprobs) if self.probe_logprobs else 0.0


class Replicas:
    def __init__(
        self,
        client: EngineClient,
        discover: Callable[[], Awaitable[list[str]]],
        announce: Callable[[Mapping[str, Weights], Sequence[str]], Awaitable[None]],
        training: Training,
    ) -> None:
        self._client = client
        self._discover = discover
        self._announce = announce
        self._tolerance = training.logprob_tolerance
        # In a synchronous run nothing is sampled during a switch.
        self._max_waves = MAX_WAVES if training.max_staleness else 1
        self._held: dict[str, Held] = {}
        self._healthy: list[str] = []
        self._failures: Counter[str] = Counter()
        self._newest: Weights | None = None
        self._frozen = False
        self._wake = asyncio.Event()
        self._changed = asyncio.Condition()
        self.version = -1
        """No replica serves an older version than this, or ever will."""
        self.probe_gap = 0.0

    @property
    def trouble(self) -> str:
        return "waiting for an inference replica" if self._newest and not self._healthy else ""

    def offer(self, weights: Weights) -> None:
        self._newest = weights
        self._wake.set()

    def serve_as_started(self, model: Path) -> None:
        """For a run with no learner, in which no replica is ever given other weights."""
        self._frozen = True
        self.offer(Weights(0, model, [], []))

    async def serving(self, version: int) -> None:
        async with self._changed:
            await self._changed.wait_for(lambda: self.version >= version)

    async def keep(self) -> None:
        """Runs until cancelled. Health is watched apart, so that a long switch cannot hide a restart."""
        await self._wake.wait()
        await all_or_none([self._watch_health(), self._follow_newest()])

    async def _watch_health(self) -> None:
        last_ready = time.monotonic()
        urls: list[str] = []
        while True:
            with suppress(InfrastructureError):  # A failed look-up says nothing of the replicas.
                urls = await self._discover()
            health = await asyncio.gather(*map(self._client.is_healthy, urls))
            self._healthy = [url for url, alive in zip(urls, health, strict=True) if alive]
            # A replica that was away may have restarted on the base weights.
            self._held = {url: held for url, held in self._held.items() if url in self._healthy}
            self._failures = Counter({url: self._failures[url] for url in self._healthy})
            self._wake.set()
            if self._healthy:
                last_ready = time.monotonic()
            elif time.monotonic() - last_ready > OUTAGE_SECONDS:
                raise RunError(f"no inference replica has been ready for {OUTAGE_SECONDS} s")
            await asyncio.sleep(POLL_SECONDS if self._healthy else POLL_SECONDS / 10)

    async def _follow_newest(self) -> None:
        """Replicas switch in turn, while the others go on serving."""
        while True:
            await self._wake.wait()
            self._wake.clear()
            if self._frozen and self._newest:
                self._held = dict.fromkeys(self._healthy, Held(self._newest, []))
            await self._publish()
            if (weights := self._newest) and (
                behind := [u for u in self._healthy if self._needs(u, weights)]
            ):
                await self._prefetch(behind, weights)
                for wave in waves(behind, self._held.keys(), self._max_waves):
                    before = {url: self._held.pop(url, None) for url in wave if url in self._healthy}
                    await self._publish(drain=list(before))
                    await all_or_none(self._switch(url, weights, held) for url, held in before.items())
                await self._publish()

    async def _prefetch(self, urls: Sequence[str], weights: Weights) -> None:
        """The slow read of the shared volume happens while they still serve."""
        async with task_group() as group:
            fetches = [group.create_task(self._client.prefetch(url, weights.folder)) for url in urls]
            while (await asyncio.wait(fetches, timeout=POLL_SECONDS))[1]:
                await self._publish()  # A new worker needs to hear.

    def _needs(self, url: str, weights: Weights) -> bool:
        """One that keeps failing to load is left alone until it restarts."""
        holds = url in self._held and self._held[url].weights == weights
        return not holds and self._failures[url] < LOAD_TRIES

    async def _switch(self, url: str, weights: Weights, before: Held | None) -> None:
        try:
            await self._client.load_weights(url, weights.folder)
            held = Held(weights, await self._client.prompt_logprobs(url, weights.probe, secrets.token_hex(8)))
        except InfrastructureError as error:
            self._failures[url] += 1
            if min((self._failures[each] for each in self._healthy), default=0) >= LOAD_TRIES:
                raise RunError(f"no replica can load weights version {weights.version}: {error}") from None
            log.warning("A replica did not load weights version %d: %s", weights.version, error)
            return
        if problem := self._doubt(held, before):
            raise RunError(
                f"{url} does not hold weights version {weights.version} after loading it: {problem}"
            )
        self._failures.pop(url, None)
        self._held[url] = held

    def _doubt(self, held: Held, before: Held | None) -> str | None:
        expected = held.weights.probe_logprobs
        # Rounding errors grow with the size of the log-probabilities.
        allowed = self._tolerance * max(1.0, -statistics.fmean(expected))
        if not held.gap <= allowed:
            return f"it differs from the learner by {held.gap:.3f} nats a token on a probe text"
        moved = before and distance(expected, before.weights.probe_logprobs) > _VISIBLE_CHANGE
        if before and moved and held.probe_logprobs == before.probe_logprobs:
            return "it answers a probe text exactly as it did before"
        return None

    async def _publish(self, drain: Sequence[str] = ()) -> None:
        await self._announce({url: held.weights for url, held in self._held.items()}, drain)
        async with self._changed:
            if self._held:
                self.version = min(held.weights.version for held in self._held.values())
                self.probe_gap = max(held.gap for held in self._held.values())
                self._changed.notify_all()


def waves(behind: Sequence[str], serving: Container[str], most: int) -> list[list[str]]:
    """Those that serve nothing come first. The others go one at a time, or as few as make `most` waves:
    the next batch waits for the last of them."""
    idle, busy = [url for url in behind if url not in serving], [url for url in behind if url in serving]
    size = math.ceil(len(busy) / most) or 1
    return ([idle] if idle else []) + [busy[start : start + size] for start in range(0, len(busy), size)]


def distance(first: Sequence[float], second: Sequence[float]) -> float:
    return statistics.fmean(abs(one - other) for one, other in zip(first, second, strict=True))
