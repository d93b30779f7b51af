import asyncio
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest

from leanagentrl.errors import InfrastructureError
from leanagentrl.inference import router as router_module
from leanagentrl.inference.router import SENDS, Route, Router
from leanagentrl.inference.wire import Choice, CompletionRequest, Logprobs
from tests.support.engines import weights_of

REQUEST = CompletionRequest([1], 1)
OLD, NEW = weights_of(Path("old"), 3), weights_of(Path("new"), 4)
ANSWER = Choice([7], Logprobs([-1.0]), "length")


class HeldEngines:
    """Answers each request when the test says so."""

    def __init__(self):
        self.calls = asyncio.Queue()

    async def complete(self, url, request):
        answer = asyncio.get_running_loop().create_future()
        await self.calls.put((url, request.cache_salt, answer))
        return await answer


async def test_a_request_has_the_version_and_the_cache_of_the_weights_that_answered_it():
    engines = HeldEngines()
    router = Router(engines)
    await router.serve({"a": OLD})
    before = asyncio.create_task(Route(router, 0).complete(REQUEST))
    _, old_salt, answer = await engines.calls.get()

    draining = asyncio.create_task(router.serve({}, drain=["a"]))
    during = asyncio.create_task(Route(router, 0).complete(REQUEST))
    done, _ = await asyncio.wait([draining, during], timeout=0.05)
    assert not done
    assert engines.calls.empty()

    answer.set_result(ANSWER)
    await draining
    await router.serve({"a": NEW})
    _, new_salt, answer = await engines.calls.get()
    answer.set_result(ANSWER)
    assert ((await before).version, (await during).version) == (3, 4)
    assert old_salt != new_salt


async def test_a_request_that_fails_is_sent_to_another_replica():
    engines = HeldEngines()
    router = Router(engines)
    await router.serve({"a": OLD, "b": NEW})
    failing, other = (asyncio.create_task(Route(router, 0, url).complete(REQUEST)) for url in "ab")
    (first, _, answer), (second, _, _) = await engines.calls.get(), await engines.calls.get()
    answer.set_exception(InfrastructureError("gone"))
    third, salt, answer = await engines.calls.get()
    answer.set_result(ANSWER)
    assert (first, second, third) == ("a", "b", "b")
    assert ((await failing).version, salt) == (NEW.version, "new")
    other.cancel()


@pytest.mark.parametrize(
    "choice", [Choice([7], Logprobs([-1.0]), "abort"), Choice([7], Logprobs([]), "stop")]
)
async def test_a_reply_that_is_broken_every_time_is_our_failure(choice):
    engines = HeldEngines()
    router = Router(engines)
    await router.serve({"a": OLD})
    call = asyncio.create_task(Route(router, 0).complete(REQUEST))
    for _ in range(SENDS):
        (await engines.calls.get())[2].set_result(choice)
    with pytest.raises(InfrastructureError):
        await call


class Engines:
    """Answers at once."""

    async def complete(self, url, request):
        return ANSWER


async def seats(routes):
    for route in routes:
        await route.complete(REQUEST)
    return [route.replica for route in routes]


async def test_episodes_are_spread_evenly_and_keep_their_replicas_through_a_switch():
    router, urls = Router(Engines()), "abc"
    await router.serve(serving := dict.fromkeys(urls, OLD))
    routes = [Route(router, 0) for _ in range(30)]
    before = await seats(routes)
    assert Counter(before) == dict.fromkeys(urls, 10)
    for url in urls:
        del serving[url]
        await router.serve(serving, drain=[url])
        calls = {asyncio.create_task(route.complete(REQUEST)): route for route in routes}
        _, waiting = await asyncio.wait(calls, timeout=0.02)
        assert [calls[call].replica for call in waiting] == [url] * 10
        await router.serve(serving := serving | {url: NEW})
        assert {(await call).version for call in waiting} == {NEW.version}
    assert await seats(routes) == before


@pytest.mark.parametrize("fails", [True, False])
async def test_an_episode_leaves_a_replica_whose_switch_fails_or_hangs(monkeypatch, fails):
    monkeypatch.setattr(router_module, "SWITCH_WAIT_SECONDS", 60 if fails else 0.01)
    router = Router(Engines())
    await router.serve({"b": OLD}, drain=["a"])
    call = asyncio.create_task(seats([Route(router, 0, "a")]))
    await asyncio.sleep(0)
    if fails:
        await router.serve({"b": OLD})
    assert await asyncio.wait_for(call, 30) == ["b"]


async def test_episodes_use_only_replicas_that_are_new_enough_and_spread_as_more_are():
    router = Router(Engines())
    await router.serve({"a": NEW, "b": OLD})
    with ExitStack() as stack:
        routes = [stack.enter_context(router.route(NEW.version)) for _ in range(40)]
        assert set(await seats(routes)) == {"a"}
        await router.serve({"a": NEW, "b": NEW})
        spread = await seats(routes)
        assert 16 <= spread.count("b") <= 20
        assert await seats(routes) == spread
    assert Counter(await seats([Route(router, 0) for _ in range(4)])) == {"a": 2, "b": 2}
