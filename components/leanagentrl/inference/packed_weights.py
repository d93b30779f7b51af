"""Lays weights out once for a CPU's matrix kernels, which would otherwise do so for each sampled token."""

from functools import partial

import torch

_USUAL_ROWS = 16


def pack_weights(model: torch.nn.Module) -> None:
    """The model can no longer be trained."""
    for layer in model.modules():
        if type(layer) is torch.nn.Linear and layer.weight.is_cpu and layer.weight.dtype == torch.float32:
            packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), _USUAL_ROWS)
            layer.forward = partial(_linear, packed, layer.bias)  # type: ignore[method-assign]


def _linear(weight: torch.Tensor, bias: torch.Tensor | None, inputs: torch.Tensor) -> torch.Tensor:
    output: torch.Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return output
