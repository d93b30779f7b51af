"""Keeps the inference replicas on the newest weights. One serves only once it is shown to hold them."""

import asyncio
import logging
import secrets
import statistics
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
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
FETCH_AHEAD = 4
"""Replicas that read the weights before their turn. More would only slow the volume for the first."""
DRAIN_SECONDS = 1.0
"""Replies that end within this are not cut short, and so have their context read once."""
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
        self._max_staleness = training.max_staleness
        self._held: dict[str, Held] = {}
        self.healthy: list[str] = []
        self._failures: Counter[str] = Counter()
        self._resting: set[str] = set()
        """Those that failed to load since their health was last seen."""
        self._fetches: dict[tuple[str, int], asyncio.Task[None]] = {}
        self._newest_served = -1
        self._newest: Weights | None = None
        self._frozen = False
        self._wake = asyncio.Event()
        self._changed = asyncio.Condition()
        self.version = -1
        """No replica serves an older version than this, or ever will."""
        self.probe_gap = 0.0

    @property
    def trouble(self) -> str:
        return "waiting for an inference replica" if self._newest and not self._able else ""

    def offer(self, weights: Weights) -> None:
        self._newest = weights
        self._wake.set()

    def serve_as_started(self, model: Path) -> None:
        """For a run with no learner, in which no replica is ever given other weights."""
        self._frozen = True
        self.offer(Weights(0, model, [], []))

    async def any_serving(self, version: int) -> None:
        async with self._changed:
            await self._changed.wait_for(lambda: self._newest_served >= version)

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
            self.healthy = [url for url, alive in zip(urls, health, strict=True) if alive]
            # A replica that was away may have restarted on the base weights.
            self._held = {url: held for url, held in self._held.items() if url in self.healthy}
            self._failures = Counter({url: self._failures[url] for url in self.healthy})
            self._resting.clear()
            self._wake.set()
            if self._able:
                last_ready = time.monotonic()
            elif time.monotonic() - last_ready > OUTAGE_SECONDS:
                raise RunError(f"no inference replica has been ready for {OUTAGE_SECONDS} s")
            await asyncio.sleep(POLL_SECONDS if self.healthy else POLL_SECONDS / 10)

    async def _follow_newest(self) -> None:
        """Replicas switch in turn, each to the weights that are newest by then, while the others serve."""
        async with task_group() as background:
            while True:
                await self._wake.wait()
                self._wake.clear()
                if self._frozen and self._newest:
                    self._held = dict.fromkeys(self.healthy, Held(self._newest, []))
                await self._publish()
                while (weights := self._newest) and (line := self._behind(weights)):
                    # One that is too old for any batch keeps no episode waiting.
                    oldest = max(0, weights.version - self._max_staleness)
                    idle = [url for url in line if self._version_of(url) < oldest]
                    turn = idle or line[:1]
                    fetches = [
                        self._fetch(url, weights, background) for url in line[: len(turn) + FETCH_AHEAD]
                    ]
                    while (await asyncio.wait(fetches[: len(turn)], timeout=POLL_SECONDS))[1]:
                        await self._publish()  # A new worker needs to hear.
                    before = {url: self._held.pop(url, None) for url in turn if url in self.healthy}
                    await self._drain(list(before), background)
                    await all_or_none(self._switch(url, weights, held) for url, held in before.items())
                    await self._publish()

    @property
    def _able(self) -> list[str]:
        """One that keeps failing to load is left alone until it restarts."""
        return [url for url in self.healthy if self._failures[url] < LOAD_TRIES]

    def _version_of(self, url: str) -> int:
        return self._held[url].weights.version if url in self._held else -1

    def _behind(self, weights: Weights) -> list[str]:
        """The furthest first."""
        ready = (url for url in self._able if url not in self._resting)
        return sorted((url for url in ready if self._version_of(url) < weights.version), key=self._version_of)

    def _fetch(self, url: str, weights: Weights, background: asyncio.TaskGroup) -> asyncio.Task[None]:
        """The slow read of the shared volume happens while the replica still serves."""
        self._fetches = {key: task for key, task in self._fetches.items() if key[1] == weights.version}
        if (key := (url, weights.version)) not in self._fetches:
            self._fetches[key] = background.create_task(self._client.prefetch(url, weights.folder))
        return self._fetches[key]

    async def _drain(self, urls: Sequence[str], background: asyncio.TaskGroup) -> None:
        """Replies are cut short, and go on under the new weights. A request may arrive after an abort."""
        drained = background.create_task(self._publish(drain=urls))
        while (await asyncio.wait([drained], timeout=DRAIN_SECONDS))[1]:
            await all_or_none(map(self._client.abort_requests, urls))

    async def _switch(self, url: str, weights: Weights, before: Held | None) -> None:
        try:
            await self._client.load_weights(url, weights.folder)
            held = Held(weights, await self._client.prompt_logprobs(url, weights.probe, secrets.token_hex(8)))
        except InfrastructureError as error:
            self._failures[url] += 1
            self._resting.add(url)
            if self.healthy and not self._able:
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
                versions = [held.weights.version for held in self._held.values()]
                self.version, self._newest_served = min(versions), max(versions)
                self.probe_gap = max(held.gap for held in self._held.values())
                self._changed.notify_all()


def distance(first: Sequence[float], second: Sequence[float]) -> float:
    return statistics.fmean(abs(one - other) for one, other in zip(first, second, strict=True))
