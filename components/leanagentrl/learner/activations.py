"""Layers that keep fewer activations, and repeat no matrix product for it."""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

_FAMILIES = ("Llama", "Mistral", "Qwen2", "Qwen3", "Qwen3Moe")
_PLAIN_NORMS = {f"{family}RMSNorm" for family in _FAMILIES}
_GATED = {f"{family}MLP" for family in (*_FAMILIES, "Qwen3_5", "Qwen3_5Moe")}

_replayed = partial(checkpoint, use_reentrant=False, preserve_rng_state=False)


def keep_less(model: Any, is_recomputed: bool) -> None:
    """A layer that is recomputed whole keeps nothing, so its parts are not replayed once more."""
    for module in model.modules():
        if type(module).__name__ in _PLAIN_NORMS:
            module.forward = partial(_rms_norm, module)
        elif type(module).__name__ in _GATED and not is_recomputed:
            module.forward = partial(_gated, module)


def _gated(mlp: Any, hidden: Tensor) -> Tensor:
    """The replay ends once it has the input of the last product, so it leaves that product out."""

    def rest(gate: Tensor, up: Tensor) -> Any:
        return mlp.down_proj(mlp.act_fn(gate) * up)

    output: Tensor = _replayed(rest, mlp.gate_proj(hidden), mlp.up_proj(hidden))
    return output


def _rms_norm(norm: Any, hidden: Tensor) -> Tensor:
    """On a GPU it is one kernel in place of six, and keeps only its input. A CPU has no such kernel."""
    arguments = (hidden, norm.weight.shape, norm.weight, norm.variance_epsilon)
    normalise = torch.nn.functional.rms_norm
    output: Tensor = normalise(*arguments) if hidden.is_cuda else _replayed(normalise, *arguments)
    return output
