"""A sharded model that scores micro-batches, by the fast path or the plain one."""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.distributed.fsdp import FSDPModule, register_fsdp_forward_method
from transformers import AttentionInterface

from leanagentrl.learner.activations import keep_less
from leanagentrl.learner.attention import Kept, layout_attention
from leanagentrl.learner.batching import MicroBatch
from leanagentrl.learner.delta_net import delta_net
from leanagentrl.learner.head import TokenLosses, chunked_head
from leanagentrl.learner.logprobs import logprobs_and_entropy
from leanagentrl.learner.planning import Packing

_ATTENTION = "leanagentrl"
AttentionInterface.register(_ATTENTION, layout_attention)


class Policy:
    def __init__(self, model: Any, packing: Packing, keeps_attention: bool = False) -> None:
        self.model = model
        self._keeps_attention = keeps_attention
        if packing != "padded":
            _take_fast_path(model)
        # So that the output layer's weight is gathered while the loss is taken.
        model.score_packed = self._packed
        register_fsdp_forward_method(model, "score_packed")

    def score(
        self, batch: MicroBatch, temperature: float, losses: TokenLosses | None = None
    ) -> tuple[Tensor, Tensor]:
        """The trained tokens' log-probabilities and entropy. The gradient of `losses` is accumulated."""
        with torch.set_grad_enabled(losses is not None):
            forward = self.model.score_packed if batch.layout else self._padded
            loss, logprobs, entropy = forward(batch, temperature, losses)
        if losses:
            loss.backward()
        return logprobs.detach(), entropy

    def reshard(self) -> None:
        """After a pass with no gradient, which leaves a lone rank's weights gathered."""
        for module in self.model.modules():
            if isinstance(module, FSDPModule):
                module.reshard()

    def _packed(
        self, batch: MicroBatch, temperature: float, losses: TokenLosses | None
    ) -> tuple[Tensor, ...]:
        kept = Kept() if losses and self._keeps_attention else None
        for_layers = {"layout": batch.layout, "lane": batch.lane, "kept": kept}
        output = self.model.model(batch.tokens, position_ids=batch.positions, use_cache=False, **for_layers)
        hidden = output.last_hidden_state.squeeze(0)
        return chunked_head(
            hidden[batch.places], self.model.lm_head.weight, batch.targets, temperature, losses
        )

    def _padded(self, batch: MicroBatch, temperature: float, losses: TokenLosses | None) -> tuple[Any, ...]:
        predicts = torch.zeros_like(batch.tokens, dtype=torch.bool)
        predicts.view(-1)[batch.places] = True
        logits = self.model(batch.tokens, logits_to_keep=predicts, use_cache=False).logits
        logprobs, entropy = logprobs_and_entropy(logits, batch.targets, temperature)
        return losses(logprobs, slice(None)).sum() if losses else None, logprobs, entropy


def _take_fast_path(model: Any) -> None:
    # Not by `set_attn_implementation`, which only warns where it has a doubt.
    model.config._attn_implementation = _ATTENTION
    for layer in model.model.layers:
        if not hasattr(layer, "self_attn"):
            layer.linear_attn.forward = partial(delta_net, layer.linear_attn)
    keep_less(model, model.is_activation_checkpointing)
