"""Each path gives the loss and the gradients of the model's own forward pass, a branch at a time."""

import copy
from unittest.mock import Mock, patch

import pytest
import torch
import torch.distributed as dist
from torch.utils.flop_counter import FlopCounterMode

from leanagentrl.errors import InputError
from leanagentrl.inference.architectures import DENSE, HYBRID
from leanagentrl.learner import attention, delta_net, head, kernels, model_folder, policy
from leanagentrl.learner.sharding import load_mapped
from leanagentrl.learner.support import choose_packing
from leanagentrl.spec.roles import Learner
from tests.support.batches import (
    FAR_FROM_THE_CLIP,
    Driver,
    plain_gradients,
    plain_loss,
    process_group,
    random_group,
)
from tests.support.models import plain_logprobs, random_model, tiny_config

pytestmark = pytest.mark.usefixtures("lone_rank")

PROBE = [5, 6, 7, 8]
WIDE = {
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "linear_num_value_heads": 4,
    "sliding_window": None,
}
YARN = {"rope_type": "yarn", "factor": 2.0, "rope_theta": 1e4, "original_max_position_embeddings": 2048}
DYNAMIC = {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}
SLIDING = {"use_sliding_window": True, "sliding_window": 4, "max_window_layers": 1}


def remembering_model(config):
    """Its recurrent state fades slowly, so that a leak would show, and its norms' weights differ."""
    model = random_model(config)
    for name, parameter in model.named_parameters():
        if name.endswith("A_log"):
            parameter.data.fill_(-4)
        elif "norm" in name:
            parameter.data += torch.randn_like(parameter) / 4
    return model


def assert_plain(model, batch, **settings):
    driver = Driver(lambda: copy.deepcopy(model), **settings)
    torch.testing.assert_close(driver.gradients(batch), plain_gradients(model, batch), rtol=1e-3, atol=2e-6)
    assert driver.trainer.probe(PROBE) == pytest.approx(
        plain_logprobs(model.eval(), PROBE).tolist(), abs=1e-4
    )
    return driver.trainer.packing


@pytest.mark.parametrize("kind", DENSE + HYBRID)
def test_every_listed_model_in_one_pass(kind, batch):
    packing = assert_plain(remembering_model(tiny_config(kind, **WIDE)), batch)
    assert packing == ("shared" if kind in DENSE else "packed")


@pytest.mark.parametrize("kind", ["llama", "qwen3_5_text"])
def test_small_passes_chunks_and_scans_with_activation_checkpointing(kind, batch, monkeypatch):
    monkeypatch.setitem(head.CHUNK_LOGITS, "cpu", 3 * 260)
    monkeypatch.setattr(delta_net, "SCAN_TOKENS", 7)
    model = remembering_model(tiny_config(kind, tie_word_embeddings=True))
    assert_plain(model, batch, microBatchTokens=60, activationCheckpointing=True, activationOffload=True)


@pytest.mark.parametrize(
    ("kind", "changes", "packing"),
    [
        ("qwen3", {"rope_parameters": YARN}, "shared"),
        ("llama", {"rope_parameters": DYNAMIC}, "padded"),
        ("mistral", {"sliding_window": 4}, "padded"),
        ("qwen3", SLIDING, "padded"),
        ("gemma2", {"final_logit_softcapping": 0.5, "attn_logit_softcapping": 0.5}, "padded"),
        ("granite", {"logits_scaling": 0.3}, "padded"),
        ("mixtral", {"num_local_experts": 4}, "padded"),
    ],
)
def test_what_the_fast_path_does_not_know_takes_the_plain_one(kind, changes, packing, batch):
    model = remembering_model(tiny_config(kind, **changes))
    assert assert_plain(model, batch, microBatchTokens=100) == packing


@pytest.mark.parametrize("kind", ["qwen3", "qwen3_5_text"])
def test_bfloat16_is_as_near_to_the_truth_as_the_plain_path_in_bfloat16(kind, tmp_path):
    batch = random_group(tmp_path / "group", 0, chance=FAR_FROM_THE_CLIP)
    model = remembering_model(tiny_config(kind, **WIDE)).bfloat16()
    truth = plain_gradients(copy.deepcopy(model).float(), batch)[1]
    ours = Driver(lambda: copy.deepcopy(model), precision="bfloat16").gradients(batch)[1]
    errors = [
        torch.cat([(each[name] - truth[name]).flatten() for name in truth]).norm()
        for each in (ours, plain_gradients(model, batch)[1])
    ]
    assert errors[0] < 2 * errors[1]


def test_activation_checkpointing_does_not_attend_twice(batch, monkeypatch):
    calls = []
    for checkpointing in (False, True):
        monkeypatch.setattr(attention, "attend", counted := Mock(wraps=kernels.attend))
        Driver(lambda: random_model(tiny_config("llama")), activationCheckpointing=checkpointing).update(
            batch
        )
        calls.append(counted.call_count)
    assert calls[0] == calls[1] > 0


@pytest.mark.parametrize("threads", [2, 3])
def test_key_heads_that_do_and_do_not_go_round_the_threads(threads, batch, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    assert_plain(remembering_model(tiny_config("llama", **WIDE)), batch)


def test_fewer_activations_are_kept_and_no_product_is_repeated(batch, monkeypatch):
    costs = []
    for keep_less in (policy.keep_less, Mock()):
        monkeypatch.setattr(policy, "keep_less", keep_less)
        driver, kept = Driver(lambda: random_model(tiny_config("llama"))), []
        hooks = torch.autograd.graph.saved_tensors_hooks(
            lambda tensor, kept=kept: kept.append(tensor) or tensor, lambda tensor: tensor
        )
        with hooks, FlopCounterMode(display=False) as counter:
            driver.gradients(batch)
        sizes = {each.untyped_storage().data_ptr(): each.untyped_storage().nbytes() for each in kept}
        costs.append((sum(sizes.values()), counter.get_total_flops()))
    (memory, work), (plain_memory, plain_work) = costs
    assert memory < 0.8 * plain_memory
    assert work == plain_work


def test_the_kl_term_is_taken_against_the_starting_model(batch):
    model, start = (random_model(tiny_config("llama"), seed).eval() for seed in range(2))
    loads = iter([copy.deepcopy(model), copy.deepcopy(start)])
    ours = Driver(loads.__next__, training={"klWeight": 0.5}).gradients(batch)
    loss = plain_loss(model, batch, start, 0.5)
    loss.backward()
    torch.testing.assert_close(
        ours, (loss.item(), {n: p.grad for n, p in model.named_parameters()}), rtol=1e-3, atol=2e-6
    )


def test_a_block_that_is_padded_to_a_kernels_size_gives_the_same():
    torch.manual_seed(0)
    gradient, query, key, value = (torch.randn(37, heads, 8) for heads in (4, 4, 2, 2))
    results = []
    for size in (37, 48):
        output, log_sum, backward = kernels.run_kernel(kernels._cpu, size, query, key, value, True, 0.3)
        results.append((output, log_sum, *backward(gradient, query, key, value, output, log_sum)))
    torch.testing.assert_close(*results)
    sizes = {length: kernels.rounded_up(length) for length in range(kernels.CUDNN_MIN_TOKENS, 2**17)}
    assert len(set(sizes.values())) < 100
    assert all(length <= size < length * 1.07 for length, size in sizes.items())


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        (tiny_config("mistral", sliding_window=4), "it has a sliding window"),
        (tiny_config("gemma2"), "its type is gemma2"),
        (tiny_config("llama"), "divides the model's num_attention_heads, 2"),
        (tiny_config("qwen3_5_text", num_attention_heads=4), "divides the model's linear_num_key_heads, 2"),
    ],
)
def test_sequence_parallelism_is_refused_where_it_cannot_work(config, reason):
    with pytest.raises(InputError, match=rf"spec\.learner\.sequenceParallel: .*{reason}"):
        choose_packing(config, Learner(replicas=4, sequenceParallel=4))
    with pytest.raises(ValueError, match="must divide replicas × gpus, 6"):
        Learner(replicas=3, gpus=2, sequenceParallel=4)


def _as_one_of_four_ranks(rank, folder, batch):
    torch.set_num_threads(1)
    with process_group(store=dist.FileStore(str(folder / "store"), 4), rank=rank, ranks=4):
        # Two lanes of two, then one lane with fewer key heads than ranks, then a lane with nothing to do.
        for kind, changes, span, samples in [
            ("qwen3", {}, 2, batch),
            ("qwen3_5_text", {}, 2, batch),
            ("qwen3_5_text", {"linear_num_key_heads": 4, "linear_num_value_heads": 8}, 4, batch[:2]),
            ("llama", {}, 1, batch[:1]),
            ("gemma2", {"sliding_window": 4}, 1, batch[:1]),
        ]:
            model = remembering_model(tiny_config(kind, **WIDE | changes))
            settings = {"microBatchTokens": 50, "activationCheckpointing": True}
            assert_plain(model, samples, replicas=4, sequenceParallel=span, **settings)

        with patch.object(kernels, "_cpu", Mock(side_effect=RuntimeError) if rank == 2 else kernels._cpu):
            assert assert_plain(random_model(tiny_config("llama")), batch[:2], replicas=4) == "padded"

        model_folder.FILE_BYTES = 40_000
        driver = Driver(
            lambda: random_model(tiny_config("llama")), replicas=4, sequenceParallel=2, loraRank=2
        )
        driver.update(batch)
        driver.save(folder / "checkpoint")
        driver.publish(folder / "weights")


def test_ranks_that_share_the_batch_or_a_sequence(tmp_path, batch):
    # The ranks are forked from one fresh process, so that torch is imported once.
    torch.multiprocessing.set_forkserver_preload([__name__, "peft"])
    torch.multiprocessing.start_processes(
        _as_one_of_four_ranks, (tmp_path, batch), 4, start_method="forkserver"
    )

    alone, resumed = (Driver(lambda: random_model(tiny_config("llama")), loraRank=2) for _ in range(2))
    alone.update(batch)
    resumed.trainer.storage.load(tmp_path / "checkpoint")
    expected = pytest.approx(alone.trainer.probe(PROBE), abs=1e-3)
    assert resumed.trainer.probe(PROBE) == expected
    assert plain_logprobs(load_mapped(tmp_path / "weights"), PROBE).tolist() == expected
    assert len(list(tmp_path.glob("weights/*.safetensors"))) > 1
