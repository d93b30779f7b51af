"""Turns a model into FSDP2 shards."""

from pathlib import Path
from typing import Any

import torch
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.distributed.tensor import DTensor
from transformers import AutoModelForCausalLM, PreTrainedModel


def load_mapped(folder: Path) -> Any:
    """In the files' own type, in which they are mapped and not read."""
    return AutoModelForCausalLM.from_pretrained(folder, dtype="auto")


def shard(model: PreTrainedModel, mesh: DeviceMesh, precision: torch.dtype) -> None:
    """Trained shards are float32. They are widened a layer at a time, so no rank holds the whole model."""
    policy = MixedPrecisionPolicy(param_dtype=precision, reduce_dtype=torch.float32)
    layers = [each for each in model.modules() if type(each).__name__ in (model._no_split_modules or ())]
    for module in (*layers, model):
        for parameter in module.parameters():
            if not isinstance(parameter, DTensor):
                kept_as = torch.float32 if parameter.requires_grad else precision
                parameter.data = parameter.data.to(kept_as, copy=True)
        if mesh.size() == 1 and precision == torch.float32:
            module.to(mesh.device_type)  # With nothing to share or cast, FSDP would only make copies.
            continue
        # A lone rank saves little by dropping a layer's weights, and would have to cast them again.
        fully_shard(module, mesh=mesh, mp_policy=policy, reshard_after_forward=mesh.size() > 1)


def gathered(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.full_tensor() if isinstance(tensor, DTensor) else tensor


def disable_dropout(model: PreTrainedModel) -> None:
    """Training mode is needed for activation checkpointing, but the learner must compute what was sampled."""
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
        if isinstance(getattr(module, "attention_dropout", None), float):
            module.attention_dropout = 0.0  # type: ignore[assignment]
