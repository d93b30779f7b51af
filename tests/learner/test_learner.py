"""The FSDP2 learner on real Ray actors, against a plain single-process update."""

import asyncio
import math
import os
import random
from contextlib import asynccontextmanager, closing
from types import SimpleNamespace

import pytest
import torch
from msgspec.structs import asdict
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM

from leanagentrl.episode.journal import GroupRecord, write_group
from leanagentrl.episode.trace import Trace
from leanagentrl.episode.verdicts import GroupVerdict
from leanagentrl.errors import RunError
from leanagentrl.learner.learner import Learner
from tests.support.batches import TEMPERATURE, plain_loss
from tests.support.jobs import make_job
from tests.support.local_ray import ray_cluster  # noqa: F401
from tests.support.models import plain_logprobs

pytestmark = pytest.mark.usefixtures("ray_cluster")

RATE = 1e-3
PROBE = [5, 6, 7, 8]


def journal(model_folder, path, seed, sampled_at=TEMPERATURE, advantages=None):
    """Five episodes of two steps and unequal lengths, with the model's true log-probabilities."""
    model = AutoModelForCausalLM.from_pretrained(model_folder)
    rng = random.Random(seed)
    traces = []
    for _ in range(5):
        lengths = [rng.randint(2, 12) for _ in range(4)]
        tokens = rng.choices(range(256), k=sum(lengths))
        logprobs = [0.0, *plain_logprobs(model, tokens, sampled_at).tolist()]
        parts, start = [], 0
        for index, length in enumerate(lengths):
            span = slice(start, start + length)
            reply = Trace.of_reply(tokens[span], logprobs[span], [0] * length, index // 2)
            parts.append(reply if index % 2 else Trace.of_context(tokens[span]))
            start += length
        traces.append(Trace.join(parts))
    advantages = advantages or [[0.0, 0.0], *([rng.uniform(-1, 1), rng.uniform(-1, 1)] for _ in range(4))]
    return write_group(path, GroupRecord("task", 0, 0, [0], [], GroupVerdict(True, []), advantages), traces)


def plain_training(model_folder, batches, kl_weight):
    """The method's loss written out episode by episode, with no sharding, padding or skipping."""
    model, reference = (AutoModelForCausalLM.from_pretrained(model_folder) for _ in range(2))
    optimizer = torch.optim.AdamW(model.parameters(), lr=RATE, weight_decay=0)
    norms = []
    for batch in batches:
        optimizer.zero_grad()
        plain_loss(model, batch, reference, kl_weight).backward()
        norms.append(torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0).item())
        optimizer.step()
    return model, norms


@asynccontextmanager
async def learner_of(model, checkpoint=None, kl_weight=0.0, **settings):
    """On GPUs, if there is one for each rank."""
    spec = make_job(
        agent={"temperature": TEMPERATURE},
        training={"learningRate": RATE, "klWeight": kl_weight},
        learner={"precision": "float32", **settings},
    ).spec
    on_gpu = spec.learner.ranks <= torch.cuda.device_count()
    actor = {"num_gpus": 1} if on_gpu else {"runtime_env": {"env_vars": {"CUDA_VISIBLE_DEVICES": ""}}}
    with closing(Learner(spec, actor)) as learner:
        await learner.start(model, checkpoint)
        yield learner


async def assert_holds(learner, expected, folder):
    weights = await learner.start_publishing(0, folder, PROBE)
    await learner.written(folder)
    published = AutoModelForCausalLM.from_pretrained(folder)
    # Adam divides by the gradient's size, so a weight whose gradient is all rounding may move a little.
    torch.testing.assert_close(published.state_dict(), expected.state_dict(), atol=RATE / 20, rtol=0)
    assert weights.probe_logprobs == pytest.approx(plain_logprobs(published, PROBE).tolist(), abs=1e-5)


@pytest.mark.parametrize(("model_name", "kl_weight"), [("tiny_model", 0.0), ("hybrid_model", 0.5)])
async def test_two_ranks_one_rank_and_a_resume_all_give_the_plain_update(
    request, tmp_path, model_name, kl_weight
):
    model = request.getfixturevalue(model_name)
    batches = [journal(model, tmp_path / f"{seed}.json", seed) for seed in range(3)]
    # Fewer episodes than ranks, so that one rank has nothing to do.
    batches.insert(1, batches[0][1:2])
    expected, norms = plain_training(model, batches, kl_weight)

    split = {"replicas": 2, "microBatchTokens": 60, "activationCheckpointing": True}
    async with learner_of(model, kl_weight=kl_weight, **split) as two_ranks:
        results = []
        for version, batch in enumerate(batches):
            if version == 2:
                await two_ranks.start_publishing(version, tmp_path / "midway", PROBE)
                await two_ranks.start_saving(tmp_path / "checkpoint")
            results.append(await two_ranks.update(batch, version))
        for name in ("midway", "checkpoint"):
            await two_ranks.written(tmp_path / name)
        assert [result.grad_norm for result in results] == pytest.approx(norms, rel=1e-3)
        assert results[0].logprob_gap < 1e-5
        assert (results[-1].reference_kl is not None) == bool(kl_weight)
        await assert_holds(two_ranks, expected, tmp_path / "two")

    async with learner_of(model, tmp_path / "checkpoint", kl_weight) as one_rank:
        resumed = [await one_rank.update(batches[version], version) for version in (2, 3)]
        assert [result.grad_norm for result in resumed] == pytest.approx(norms[2:], rel=1e-3)
        assert [result.loss for result in resumed] == pytest.approx([r.loss for r in results[2:]], abs=1e-4)
        await assert_holds(one_rank, expected, tmp_path / "one")


def held_up_by(pipe, sample):
    """Its tokens cannot be read until somebody has written to the pipe."""
    trace = sample.trace()
    return SimpleNamespace(**asdict(sample), trace=lambda: pipe.read_bytes() or trace)


async def test_bad_batches_leave_the_weights_alone_and_an_update_does_not_hold_up_a_write(
    tiny_model, tmp_path
):
    good = journal(tiny_model, tmp_path / "good.json", 0)
    infinite = journal(tiny_model, tmp_path / "infinite.json", 1, advantages=[[math.inf, 1.0]] * 5)
    cold = journal(tiny_model, tmp_path / "cold.json", 2, sampled_at=0.3)
    unknown = journal(tiny_model, tmp_path / "unknown.json", 3, sampled_at=math.nan)
    async with learner_of(tiny_model) as learner:
        assert (await learner.update(unknown, 0)).skipped  # It shows no agreement, so the check stays on.
        with pytest.raises(RunError, match="log-probabilities differ"):
            await learner.update(cold, 0)
        assert (await learner.update(infinite, 0)).skipped
        await learner.start_publishing(1, tmp_path / "skipped", PROBE)
        os.mkfifo(gate := tmp_path / "gate")
        held_up = asyncio.create_task(learner.update([held_up_by(gate, infinite[0])], 1))
        await asyncio.sleep(0)
        await asyncio.wait_for(learner.written(tmp_path / "skipped"), 60)
        assert not held_up.done()
        await asyncio.to_thread(gate.write_bytes, b"")
        assert (await held_up).skipped
        before, after = (load_file(each / "model.safetensors") for each in (tiny_model, tmp_path / "skipped"))
        torch.testing.assert_close(after, before, atol=0, rtol=0)

        assert not (await learner.update(good, 1)).skipped
        await assert_holds(learner, plain_training(tiny_model, [good], 0)[0], tmp_path / "after")
