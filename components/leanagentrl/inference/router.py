"""Sends a rollout worker's requests to the replicas that serve, and knows which weights answered."""

import asyncio
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from msgspec.structs import replace

from leanagentrl.episode.stopwatch import spending
from leanagentrl.episode.weights import Weights
from leanagentrl.errors import InfrastructureError
from leanagentrl.inference.engine import EngineClient
from leanagentrl.inference.wire import ABORTED, CompletionRequest

REPLICA_WAIT_SECONDS = 1800
SWITCH_WAIT_SECONDS = 60
"""An episode waits for its own replica's switch. Any other would read its whole context, and then, after a
switch of its own, read it again."""
SENDS = 3
# An episode gives up its cache only if its replica has this many more episodes than the emptiest.
_CROWDED_TIMES, _CROWDED_PLUS = 1.25, 2


@dataclass(frozen=True)
class Completion:
    tokens: list[int]
    """A switch of weights may cut them short, even to none."""
    logprobs: list[float]
    version: int
    stopped: bool
    """It ended on a stop token or string, and not for want of room."""


@dataclass(eq=False)
class Route:
    """One episode's way to the replicas."""

    router: "Router"
    oldest: int
    """The oldest weights version that may answer."""
    replica: str | None = None
    """The one that holds its cache."""

    async def complete(self, request: CompletionRequest) -> Completion:
        return await self.router.complete(request, self)


class Router:
    """Weights change only on a replica that `serve` has withdrawn, so a request has exactly one version."""

    def __init__(self, client: EngineClient) -> None:
        self._client = client
        self._serving: dict[str, Weights] = {}
        self._switching: Sequence[str] = ()
        self._episodes: defaultdict[str | None, set[Route]] = defaultdict(set)
        self._in_flight: Counter[str] = Counter()
        self._announced = asyncio.Condition()
        self._answered = asyncio.Event()

    @contextmanager
    def route(self, oldest: int = 0) -> Iterator[Route]:
        route = Route(self, oldest)
        try:
            yield route
        finally:
            self._episodes[route.replica].discard(route)

    async def serve(self, replicas: Mapping[str, Weights], drain: Sequence[str] = ()) -> None:
        """Uses these replicas from now on. Returns once those in `drain` have answered all requests."""
        async with self._announced:
            self._serving, self._switching = dict(replicas), drain
            self._announced.notify_all()
        while any(self._in_flight[url] for url in drain):
            self._answered.clear()
            await self._answered.wait()

    async def complete(self, request: CompletionRequest, route: Route) -> Completion:
        """A request that a replica fails has changed nothing, so it is sent again and the episode goes on."""
        for _ in range(SENDS - 1):
            url, weights = await self._take_replica(route)
            with suppress(InfrastructureError):
                return await self._send(request, url, weights)
        return await self._send(request, *await self._take_replica(route))

    async def _send(self, request: CompletionRequest, url: str, weights: Weights) -> Completion:
        try:
            with spending("sampling"):
                # The salt keeps new weights away from the prefix cache of older ones.
                choice = await self._client.complete(url, replace(request, cache_salt=weights.folder.name))
        except InfrastructureError:
            # It may come back with the base weights. Only the coordinator can vouch for it again.
            self._serving.pop(url, None)
            raise
        finally:
            self._in_flight[url] -= 1
            self._answered.set()
        tokens, logprobs, ending = choice.token_ids, choice.logprobs.token_logprobs, choice.finish_reason
        is_sound = url in self._switching if ending == ABORTED else tokens and ending in ("stop", "length")
        if not is_sound or len(tokens) != len(logprobs):
            raise InfrastructureError(f"{url} gave an incomplete reply ({ending})")
        return Completion(tokens, logprobs, weights.version, ending == "stop")

    async def _take_replica(self, route: Route) -> tuple[str, Weights]:
        with spending("weights"):
            with suppress(TimeoutError):
                async with asyncio.timeout(SWITCH_WAIT_SECONDS), self._announced:
                    await self._announced.wait_for(lambda: route.replica not in self._switching)
            try:
                async with asyncio.timeout(REPLICA_WAIT_SECONDS), self._announced:
                    url = self._seat(route, await self._announced.wait_for(lambda: self._new_enough(route)))
                    self._in_flight[url] += 1
                    return url, self._serving[url]
            except TimeoutError:
                raise InfrastructureError(
                    f"no inference replica served version {route.oldest} for {REPLICA_WAIT_SECONDS} s"
                ) from None

    def _new_enough(self, route: Route) -> list[str]:
        return [url for url, weights in self._serving.items() if weights.version >= route.oldest]

    def _seat(self, route: Route, urls: Sequence[str]) -> str:
        self._episodes[route.replica].discard(route)
        loads = {url: len(self._episodes[url]) for url in urls}
        least = min(loads.values())
        if route.replica not in loads or loads[route.replica] > _CROWDED_TIMES * least + _CROWDED_PLUS:
            # At random, or every worker would fill the same one first.
            route.replica = random.choice([url for url in urls if loads[url] == least])
        self._episodes[route.replica].add(route)
        return route.replica
