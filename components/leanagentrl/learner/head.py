"""The output layer and the loss together, a chunk of tokens at a time. No logits outlive their chunk."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

TokenLosses = Callable[[Tensor, slice], Tensor]
"""From the log-probabilities of some of the trained tokens, and which those are, to their losses."""

CHUNK_LOGITS = {"cpu": 2**24, "cuda": 2**29}


def chunked_head(
    hidden: Tensor, weight: Tensor, targets: Tensor, temperature: float, losses: TokenLosses | None
) -> tuple[Tensor, Tensor, Tensor]:
    """The summed loss, and each token's log-probability and entropy. Only the first has a gradient."""
    return _Head.apply(hidden, weight, targets, temperature, losses)  # type: ignore[no-any-return, no-untyped-call]


class _Head(torch.autograd.Function):
    """A token's loss depends on no other's, so its gradient is taken while its logits are at hand."""

    @staticmethod
    def forward(
        context: Any,
        hidden: Tensor,
        weight: Tensor,
        targets: Tensor,
        temperature: float,
        losses: TokenLosses | None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        total = hidden.new_zeros((), dtype=torch.float32)
        logprobs, entropy = (hidden.new_empty(len(targets), dtype=torch.float32) for _ in range(2))
        of_hidden = torch.empty_like(hidden)
        trains_weight = losses and context.needs_input_grad[1]
        of_weight = torch.zeros_like(weight, dtype=torch.float32) if trains_weight else None
        size = max(1, CHUNK_LOGITS[hidden.device.type] // len(weight))
        for start in range(0, len(targets), size):
            chunk = slice(start, start + size)
            chosen = targets[chunk, None]
            logits = hidden[chunk] @ weight.T
            scaled = logits if temperature == 1 else logits.float().div_(temperature)
            distribution = scaled.log_softmax(1, dtype=torch.float32)
            del scaled
            logprobs[chunk] = distribution.gather(1, chosen)[:, 0]
            chances = distribution.exp()
            entropy[chunk] = -distribution.mul_(chances).sum(1)
            del distribution
            if losses:
                with torch.enable_grad():
                    leaf = logprobs[chunk].clone().requires_grad_()
                    loss = losses(leaf, chunk).sum()
                slope = torch.autograd.grad(loss, leaf)[0][:, None] / temperature
                total += loss
                chances.scatter_add_(1, chosen, torch.full_like(slope, -1))
                of_logits = torch.mul(chances, -slope, out=logits)
                of_hidden[chunk] = of_logits @ weight
                if of_weight is not None:
                    _add_product(of_weight, of_logits.T, hidden[chunk])
        context.gradients = [of_hidden, None if of_weight is None else of_weight.to(weight.dtype)]
        context.mark_non_differentiable(logprobs, entropy)
        return total, logprobs, entropy

    @staticmethod
    def backward(context: Any, scale: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
        gradients = context.__dict__.pop("gradients")
        return *(None if each is None else each.mul_(scale) for each in gradients), None, None, None


def _add_product(total: Tensor, left: Tensor, right: Tensor) -> None:
    if left.dtype == total.dtype:
        total.addmm_(left, right)
    else:
        total += left @ right
