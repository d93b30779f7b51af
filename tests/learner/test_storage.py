"""Checkpoints, published weights and exports, with and without LoRA."""

import json
import shutil
import threading
from functools import partial

import pytest
import torch
import torch.distributed.checkpoint as dcp
from filelock import FileLock
from safetensors.torch import load_file
from torch.distributed.checkpoint.state_dict import get_state_dict
from transformers import AutoModelForCausalLM, AutoModelForImageTextToText, AutoTokenizer
from typer.testing import CliRunner

from leanagentrl.cli.app import app
from leanagentrl.errors import InputError, RunError
from leanagentrl.learner import export, model_folder, storage
from leanagentrl.learner.lora import add_adapters
from leanagentrl.learner.sharding import gathered, load_mapped
from leanagentrl.run.export import export_checkpoint
from tests.support.batches import Driver, plain_loss
from tests.support.models import (
    byte_tokenizer,
    plain_logprobs,
    random_model,
    tiny_config,
    write_multimodal_model,
)

pytestmark = pytest.mark.usefixtures("lone_rank")

PROBE = list(range(5, 25))
TEMPLATE = "{% for m in messages %}«{{ m.content }}»{% endfor %}"


def start(kind, folder):
    if kind == "multimodal":
        return write_multimodal_model(folder)
    random_model(tiny_config(kind, tie_word_embeddings=kind in ("llama", "gpt2"))).save_pretrained(folder)
    byte_tokenizer().save_pretrained(folder)
    return folder


def commit(driver, run, step):
    checkpoint = driver.save(run / "checkpoints" / f"{step:06d}")
    spec = driver.spec.document() | {"model": {"name": "not/../here", "chatTemplate": TEMPLATE}}
    (checkpoint / "progress.json").write_text(json.dumps({"spec": spec, "step": step}))
    (run / "run.json").write_text('{"format": 1}')
    return checkpoint


def tensors_in(folder):
    return {name: each for path in folder.glob("*.safetensors") for name, each in load_file(path).items()}


def assert_loads_as(folder, expected, kind=AutoModelForCausalLM):
    model, report = kind.from_pretrained(folder, output_loading_info=True)
    assert not any(report.values())
    assert plain_logprobs(model, PROBE).tolist() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("lora", [{}, {"loraRank": 2}])
@pytest.mark.parametrize("kind", ["llama", "qwen3_moe", "gpt2", "multimodal"])
def test_what_is_published_and_exported_is_the_trained_model(kind, lora, batch, tmp_path, monkeypatch):
    monkeypatch.setattr(model_folder, "FILE_BYTES", 40_000)
    origin, out = start(kind, tmp_path / "start"), tmp_path / "out"
    driver = Driver(partial(load_mapped, origin), **lora)
    before = driver.trainer.probe(PROBE)
    driver.update(batch)
    trained = driver.trainer.probe(PROBE)
    assert trained != pytest.approx(before, abs=0.01)
    commit(driver, tmp_path / "run", 1)
    published = driver.publish(tmp_path / "weights")

    assert export_checkpoint(tmp_path / "run", out) == 1
    assert_loads_as(published, trained)
    assert_loads_as(out, trained)
    assert len(list(out.glob("*.safetensors"))) > 1
    # vLLM loads new weights into the model that it started with, by these names.
    original, exported = tensors_in(origin), tensors_in(out)
    assert exported.keys() == original.keys()
    assert tensors_in(published).keys() == {name for name in original if ".visual." not in name}
    configs = [json.loads((each / "config.json").read_text()) for each in (out, origin)]
    assert configs[0]["architectures"] == configs[1]["architectures"]
    assert AutoTokenizer.from_pretrained(out).chat_template == TEMPLATE
    assert (out / "generation_config.json").exists()
    assert {path.stat().st_mode for path in out.iterdir()} == {(origin / "config.json").stat().st_mode}
    if kind == "multimodal":
        assert_loads_as(out, trained, AutoModelForImageTextToText)
        assert all(exported[name].equal(each) for name, each in original.items() if ".visual." in name)
        assert (out / "preprocessor_config.json").exists()


@pytest.mark.parametrize("kind", ["llama", "qwen3_5_text"])
def test_lora_gives_the_gradients_of_peft_s_own_model_and_resumes(kind, batch, tmp_path):
    load = partial(load_mapped, start(kind, tmp_path / "start"))
    first, second = (Driver(load, loraRank=2, activationCheckpointing=True) for _ in range(2))
    first.update(batch)
    checkpoint = first.save(tmp_path / "checkpoint")
    second.trainer.storage.load(checkpoint)
    plain = load()
    add_adapters(plain, 2, seed=1)
    plain.load_state_dict({n: gathered(p) for n, p in first.trainer.policy.model.state_dict().items()})
    plain_loss(plain.eval(), batch).backward()

    expected = {name: each.grad for name, each in plain.named_parameters() if "lora_" in name}
    torch.testing.assert_close(second.gradients(batch)[1], expected, rtol=1e-3, atol=1e-5)
    assert storage.saved_shapes(checkpoint).keys() == expected.keys()
    assert [first.update(batch) for _ in range(2)] == [second.update(batch) for _ in range(2)]
    for other in ({}, {"loraRank": 3}):
        with pytest.raises(InputError, match=r"spec\.learner\.loraRank .* set it to 2"):
            Driver(load, **other).trainer.storage.load(checkpoint)


def test_an_adapter_far_smaller_than_bfloat16_s_steps_is_published_and_exported(tiny_model, batch, tmp_path):
    driver = Driver(
        partial(load_mapped, tiny_model), training={"learningRate": 1e-5}, precision="bfloat16", loraRank=2
    )
    start = {name: each.bfloat16() for name, each in tensors_in(tiny_model).items()}
    torch.testing.assert_close(tensors_in(driver.publish(tmp_path / "0")), start, rtol=0, atol=0)
    driver.update(batch)
    published = tensors_in(driver.publish(tmp_path / "1"))
    commit(driver, tmp_path / "run", 1)
    export_checkpoint(tmp_path / "run", tmp_path / "out")
    torch.testing.assert_close(tensors_in(tmp_path / "out"), published, rtol=0, atol=0)

    arrived = meant = 0
    for name, layer in driver.trainer.policy.model.named_modules():
        if hasattr(layer, "lora_A"):
            change = layer.get_delta_weight("default").full_tensor().detach()
            arrived += ((published[f"{name}.weight"].float() - start[f"{name}.weight"]) * change).sum()
            meant += change.square().sum()
    assert float(arrived / meant) == pytest.approx(1, abs=0.15)


def test_a_checkpoint_of_release_0_1_resumes_and_exports(tiny_model, batch, tmp_path):
    model = load_mapped(tiny_model)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2, weight_decay=0, fused=True)
    driver = Driver(partial(load_mapped, tiny_model), training={"maxGradNorm": 1e9})
    checkpoint = commit(driver, tmp_path / "run", 1)
    (checkpoint / storage.ORIGIN).unlink()
    probes = []
    for step in range(2):
        optimizer.zero_grad()
        plain_loss(model, batch).backward()
        optimizer.step()
        probes.append(plain_logprobs(model, PROBE).tolist())
        if step == 0:
            state = dict(zip(("model", "optimizer"), get_state_dict(model, optimizer), strict=True))
            dcp.save(state, checkpoint_id=checkpoint)

    driver.trainer.storage.load(checkpoint)
    driver.update(batch)
    assert driver.trainer.probe(PROBE) == pytest.approx(probes[1], abs=1e-3)
    with pytest.raises(InputError, match="with --model"):
        export_checkpoint(tmp_path / "run", tmp_path / "out")
    export_checkpoint(tmp_path / "run", tmp_path / "out", model=tiny_model)
    assert_loads_as(tmp_path / "out", probes[0])


def test_an_update_runs_while_the_weights_before_it_are_written(tiny_model, batch, tmp_path, monkeypatch):
    updated = threading.Event()

    def hold_back(owner, name):
        write = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *arguments: updated.wait(60) and write(*arguments))

    hold_back(storage, "write_part")
    hold_back(dcp.FileSystemWriter, "write_data")
    first, second = (Driver(partial(load_mapped, tiny_model)) for _ in range(2))
    first.update(batch)
    before = first.trainer.probe(PROBE)
    first.trainer.storage.start_publishing(tmp_path / "weights")
    first.trainer.storage.start_saving(tmp_path / "checkpoint")
    results = [first.update(batch) for _ in range(2)]
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
    updated.set()
    first.trainer.storage.finish(tmp_path / "weights")
    first.trainer.storage.finish(tmp_path / "checkpoint")

    assert_loads_as(tmp_path / "weights", before)
    second.trainer.storage.load(tmp_path / "checkpoint")
    assert [second.update(batch) for _ in range(2)] == results


def test_a_write_that_fails_in_the_background_is_told(tiny_model, tmp_path):
    driver = Driver(partial(load_mapped, tiny_model))
    (tmp_path / "file").touch()
    for write in (driver.save, driver.publish):
        with pytest.raises(RunError, match="cannot be written"):
            write(tmp_path / "file" / "folder")


def test_an_export_takes_the_step_asked_for_or_says_what_is_wrong(
    tiny_model, hybrid_model, batch, tmp_path, monkeypatch
):
    run, out = tmp_path / "run", tmp_path / "exports" / "out"
    with pytest.raises(InputError, match="not a run directory"):
        export_checkpoint(run, out)
    driver = Driver(partial(load_mapped, tiny_model), precision="bfloat16")
    commit(driver, run, 3)
    driver.update(batch)
    newest = commit(driver, run, 7)

    def refused(error, words, **options):
        with pytest.raises(error, match=words):
            export_checkpoint(run, out, **options)
        assert not list(out.parent.glob("*"))

    refused(InputError, "checkpoints of steps 3, 7", step=5)
    refused(InputError, "was not trained from", model=hybrid_model)
    refused(InputError, "no such folder", model=tmp_path / "away")
    with monkeypatch.context() as patch:
        patch.setattr(export, "write_index", lambda *_: shutil.copy(newest / ".metadata", "/dev/full"))
        refused(RunError, "No space left")
    next(newest.glob("*.distcp")).write_bytes(b"")
    refused(InputError, "is damaged")
    (newest / ".metadata").write_bytes(b"")
    refused(InputError, "is damaged")

    killed = out.parent / ".out.partial"
    (killed / "model").mkdir(parents=True)
    (killed / "model" / "half.safetensors").touch()
    with FileLock(killed / "lock"), pytest.raises(InputError, match="another export"):
        export_checkpoint(run, out, step=3)
    result = CliRunner().invoke(app, ["export", str(run), str(out), "--step", "3"])
    assert result.output == f"Wrote the weights of step 3 to {out}.\n"
    assert list(out.parent.iterdir()) == [out]
    expected = {name: each.bfloat16() for name, each in tensors_in(tiny_model).items()}
    torch.testing.assert_close(tensors_in(out), expected, rtol=0, atol=0)
    assert load_mapped(out).dtype == torch.bfloat16
    with pytest.raises(InputError, match="is in use"):
        export_checkpoint(run, out, step=3)
