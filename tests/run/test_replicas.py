"""Weight switches on the real embedded sampler, with faults put into its loading."""

import asyncio
import threading
import time
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForCausalLM

from leanagentrl.agent.chat import Chat
from leanagentrl.agent.conversation import Sampling
from leanagentrl.agent.token_conversation import TokenConversation
from leanagentrl.concurrency import task_group
from leanagentrl.errors import RunError
from leanagentrl.inference import prefetch
from leanagentrl.inference.engine import EngineClient
from leanagentrl.inference.router import Route, Router
from leanagentrl.inference.sampler import Sampler
from leanagentrl.inference.wire import CompletionRequest
from leanagentrl.run import replicas as replicas_module
from leanagentrl.run.replicas import Replicas
from leanagentrl.spec.method import Training
from tests.support.engines import SECRET, sampler_of, serve, weights_of
from tests.support.models import plain_logprobs

PROBE = list(range(20))


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(replicas_module, "POLL_SECONDS", 0.01)


@pytest.fixture(autouse=True)
def one_load_at_a_time(monkeypatch):
    """These replicas share a process, and transformers patches its own classes while it loads."""
    lock, load = threading.Lock(), Sampler.load

    def locked(*arguments):
        with lock:
            load(*arguments)

    monkeypatch.setattr(Sampler, "load", locked)


@pytest.fixture
def publish(tiny_model, tmp_path):
    def publish(version, scale):
        model = AutoModelForCausalLM.from_pretrained(tiny_model)
        with torch.no_grad():
            model.model.norm.weight *= scale
        model.save_pretrained(tmp_path / str(version))
        return weights_of(tmp_path / str(version), version, PROBE, plain_logprobs(model, PROBE).tolist())

    return publish


async def all_serve(replicas, version):
    async with replicas._changed:
        await replicas._changed.wait_for(lambda: replicas.version >= version)


@asynccontextmanager
async def keeping(urls, engines=None, staleness=1):
    async def discover():
        return list(urls)

    async with EngineClient(SECRET) as client, task_group() as background:
        router = Router(client)
        replicas = Replicas(engines or client, discover, router.serve, Training(maxStaleness=staleness))
        keeper = background.create_task(replicas.keep())
        yield replicas, router
        keeper.cancel()


async def test_each_token_comes_from_the_version_that_it_is_labelled_with(tiny_model, publish):
    versions = [publish(version, 1 + version) for version in range(4)]
    async with (
        serve(sampler_of(tiny_model)) as first,
        serve(sampler_of(tiny_model)) as second,
        keeping([first, second]) as (replicas, router),
    ):
        completions = []

        async def sample():
            while not any(each.version == 3 for each in completions):
                completions.append(await Route(router, 0).complete(CompletionRequest([1, 2], 8)))

        sampling = asyncio.gather(*(sample() for _ in range(4)))
        for weights in versions:
            replicas.offer(weights)
            await all_serve(replicas, weights.version)
            assert (await Route(router, 0).complete(CompletionRequest([1], 1))).version == weights.version
        await sampling

    models = [AutoModelForCausalLM.from_pretrained(weights.folder) for weights in versions]
    assert len({completion.version for completion in completions}) > 1
    for completion in completions:
        expected = plain_logprobs(models[completion.version], [1, 2, *completion.tokens])[1:]
        assert completion.logprobs == pytest.approx(expected.tolist(), abs=1e-4)


async def test_a_replica_that_was_away_gets_the_weights_again_before_it_serves(tiny_model, publish):
    sampler, weights = sampler_of(tiny_model), publish(5, 3)
    async with serve(sampler) as url, keeping(urls := [url]) as (replicas, router):
        replicas.offer(weights)
        await all_serve(replicas, 5)
        urls.clear()
        await asyncio.sleep(0.2)
        sampler.load(str(tiny_model))
        urls.append(url)
        completion = await Route(router, 0).complete(CompletionRequest([1], 8))
    expected = plain_logprobs(AutoModelForCausalLM.from_pretrained(weights.folder), [1, *completion.tokens])
    assert completion.logprobs == pytest.approx(expected.tolist(), abs=1e-4)


async def test_replicas_fetch_ahead_while_they_serve_and_then_switch_one_at_a_time(
    tiny_model, publish, monkeypatch
):
    events = []
    samplers = [sampler_of(tiny_model) for _ in range(3)]
    async with AsyncExitStack() as stack:
        urls = [await stack.enter_async_context(serve(sampler)) for sampler in samplers]
        replicas, router = await stack.enter_async_context(keeping(urls))
        replicas.offer(publish(0, 1))
        await all_serve(replicas, 0)

        def noting(event, work, folder):
            events.append((event, Path(folder).name, len(router._serving)))
            work(folder)

        monkeypatch.setattr(prefetch, "_read_weights", partial(noting, "fetch", prefetch._read_weights))
        for sampler in samplers:
            sampler.load = partial(noting, "load", sampler.load)
        replicas.offer(publish(1, 2))
        await all_serve(replicas, 1)
        while len(router._serving) < 3:  # The last one is withdrawn, and so serves nothing older.
            await asyncio.sleep(0.01)
    assert events[0] == ("fetch", "1", 3)
    assert [event for event in events if event[0] == "load"] == [("load", "1", 2)] * 3
    assert [event[:2] for event in events if event[0] == "fetch"] == [("fetch", "1")] * 3


class Fleet:
    """Stands in for many engines. Each load waits for the test."""

    def __init__(self):
        self.loads = asyncio.Queue()

    async def is_healthy(self, url):
        return True

    async def prefetch(self, url, folder):
        pass

    async def load_weights(self, url, folder):
        if int(folder.name):
            self.loads.put_nowait((url, int(folder.name), done := asyncio.Event()))
            await done.wait()

    async def prompt_logprobs(self, url, tokens, salt):
        return [-1.0]


def plain_weights(version):
    return weights_of(Path(str(version)), version, [1, 2], [-1.0])


async def test_forty_replicas_switch_singly_to_the_newest_weights_and_a_batch_waits_for_the_first():
    fleet, urls = Fleet(), [f"replica-{index}" for index in range(40)]
    async with keeping(urls, fleet, staleness=2) as (replicas, router):
        replicas.offer(plain_weights(0))
        await all_serve(replicas, 0)
        replicas.offer(plain_weights(1))
        loaded = []
        for turn in range(43):
            url, version, done = await fleet.loads.get()
            loaded.append((url, version))
            assert (router._serving.keys(), fleet.loads.empty()) == (set(urls) - {url}, True)
            if turn == 1:
                await replicas.any_serving(1)
                assert replicas.version == 0
            if turn == 2:
                replicas.offer(plain_weights(2))
            done.set()
        await all_serve(replicas, 2)
    assert loaded == [*((url, 1) for url in urls[:3]), *((url, 2) for url in urls[3:] + urls[:3])]


async def test_replicas_that_are_too_old_for_any_batch_load_together():
    fleet, urls = Fleet(), [f"replica-{index}" for index in range(5)]
    async with keeping(urls, fleet) as (replicas, router):
        replicas.offer(plain_weights(0))
        await all_serve(replicas, 0)
        replicas.offer(plain_weights(1))
        *_, done = await fleet.loads.get()
        replicas.offer(plain_weights(2))
        done.set()
        together = [await fleet.loads.get() for _ in urls[1:]]
        assert [(url, version) for url, version, _ in together] == [(url, 2) for url in urls[1:]]
        assert list(router._serving) == urls[:1]


async def test_a_switch_cuts_a_reply_short_which_goes_on_under_the_new_weights(
    tiny_model, publish, monkeypatch
):
    monkeypatch.setattr(replicas_module, "DRAIN_SECONDS", 0.01)
    sampler, versions = sampler_of(tiny_model), [publish(0, 1), publish(1, 3)]
    step, begun = sampler.step, threading.Event()

    def slow_step():
        begun.set()
        time.sleep(0.05)  # So the whole piece would take half a minute.
        return step()

    chat = Chat(tiny_model, None)
    chat.end_tokens = []
    async with serve(sampler) as url, keeping([url]) as (replicas, router):
        replicas.offer(versions[0])
        await all_serve(replicas, 0)
        sampler.step = slow_step
        conversation = TokenConversation(chat, Route(router, 0))
        asking = conversation.reply([{"role": "user", "content": "go"}], None, Sampling(1, 400))
        reply = asyncio.create_task(asking)
        await asyncio.to_thread(begun.wait)
        replicas.offer(versions[1])
        await all_serve(replicas, 1)
        sampler.step = step
        assert (await reply).reply_tokens == 400
    trace = conversation.trace()
    for weights in versions:
        model = AutoModelForCausalLM.from_pretrained(weights.folder)
        own = trace.versions[1:] == weights.version
        assert own.any()
        expected = plain_logprobs(model, trace.tokens.tolist())[own].tolist()
        assert trace.logprobs[1:][own].tolist() == pytest.approx(expected, abs=1e-4)


def ignore(_folder):
    pass


def fail(_folder):
    raise OSError("no such file")


@pytest.mark.parametrize(
    ("load", "scale", "message"),
    [
        (ignore, 5, "differs from the learner"),
        (ignore, 1.02, "exactly as it did before"),
        (fail, 2, "no such file"),
    ],
)
async def test_weights_that_do_not_take_effect_stop_the_run(tiny_model, publish, load, scale, message):
    sampler = sampler_of(tiny_model)
    with pytest.raises(RunError, match=message):
        async with serve(sampler) as url, keeping([url]) as (replicas, _):
            replicas.offer(publish(0, 1))
            await all_serve(replicas, 0)
            sampler.load = load
            replicas.offer(publish(1, scale))
            await all_serve(replicas, 1)


async def test_one_replica_that_cannot_load_is_left_out(tiny_model, publish):
    broken = sampler_of(tiny_model)
    broken.load = fail
    async with (
        serve(broken) as bad,
        serve(sampler_of(tiny_model)) as good,
        keeping([bad, good]) as (replicas, router),
    ):
        for version in range(2 * replicas_module.LOAD_TRIES):
            replicas.offer(publish(version, 1 + version))
            await all_serve(replicas, version)
            await (route := Route(router, 0, bad)).complete(CompletionRequest([1], 1))
            assert route.replica == good


async def test_a_run_whose_only_replica_is_left_out_says_so_and_stops(tiny_model, publish, monkeypatch):
    broken = sampler_of(tiny_model)
    broken.load = fail
    with pytest.raises(RunError, match="no inference replica has been ready"):
        async with (
            serve(broken) as bad,
            serve(sampler_of(tiny_model)) as good,
            keeping(urls := [bad, good]) as (replicas, _),
        ):
            replicas.offer(publish(0, 1))
            while bad in replicas._able or not replicas.healthy:
                await asyncio.sleep(0.01)
            urls.remove(good)
            while not replicas.trouble:
                await asyncio.sleep(0.01)
            monkeypatch.setattr(replicas_module, "OUTAGE_SECONDS", 0)
            await asyncio.Future()
