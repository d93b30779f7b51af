"""A rank's share of the model and the optimiser. All ranks are called together, with the same method."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed.device_mesh import init_device_mesh

from leanagentrl.errors import RunError
from leanagentrl.inference.precision import compute_type
from leanagentrl.learner.batching import MicroBatch, collate, collate_probe
from leanagentrl.learner.kernel_check import kernels_work
from leanagentrl.learner.lane import Lane
from leanagentrl.learner.lora import add_adapters
from leanagentrl.learner.loss import clipped_surrogate, kl_estimate
from leanagentrl.learner.planning import Piece
from leanagentrl.learner.policy import Policy
from leanagentrl.learner.sharding import disable_dropout, gathered, shard
from leanagentrl.learner.storage import Storage
from leanagentrl.learner.support import choose_packing
from leanagentrl.learner.update import Capacity, Update, UpdateResult
from leanagentrl.spec.job import JobSpec

# A CPU gains no speed from a longer pass, and by default keeps all of its activations.
_PASS_TOKENS = {"cuda": 16_384, "cpu": 4096}


class Trainer:
    def __init__(self, spec: JobSpec, load: Callable[[], Any], device: torch.device) -> None:
        """`load` gives the starting model. torch's process group must be up."""
        self._spec, self._device = spec, device
        settings, on_gpu = spec.learner, device.type == "cuda"
        precision = compute_type(settings.precision, device)
        mesh = init_device_mesh(device.type, (settings.ranks,))
        model = load().train()
        self.packing = choose_packing(model.config, settings, partial(kernels_work, precision, device))
        self.capacity = Capacity(self.packing, settings.micro_batch_tokens or _PASS_TOKENS[device.type])
        self._lane = Lane(settings.sequence_parallel)
        if settings.lora_rank:
            add_adapters(model, settings.lora_rank, spec.seed)
        disable_dropout(model)
        offload = on_gpu and settings.activation_offload
        recompute = on_gpu if settings.activation_checkpointing is None else settings.activation_checkpointing
        if recompute or offload:
            model.activation_checkpointing_enable(offload=offload)
        shard(model, mesh, precision)
        self.policy = Policy(model, self.packing, keeps_attention=recompute and not offload)
        self._reference = None
        if spec.training.kl_weight:
            reference = load().eval().requires_grad_(False)
            shard(reference, mesh, precision)
            self._reference = Policy(reference, self.packing)
        self._trained = [each for each in model.parameters() if each.requires_grad]
        self._optimizer = torch.optim.AdamW(self._trained, fused=True)
        self.storage = Storage(model, self._optimizer, precision)

    def update(self, update: Update, passes: Sequence[Sequence[Piece]]) -> UpdateResult:
        training = self._spec.training
        tokens, loss, entropy, kl, reference_kl, clipped, fresh, gap = self.accumulate(update, passes)
        logprob_gap = gap / fresh if fresh else None
        if update.must_agree and logprob_gap is not None and logprob_gap > training.logprob_tolerance:
            self._optimizer.zero_grad()
            raise RunError(
                f"on the same weights, the sampler's and the learner's log-probabilities differ by "
                f"{logprob_gap:.3f} nats a token, over spec.training.logprobTolerance. Check that no engine "
                "argument changes the sampling or the weights (top-p, penalties, quantisation)."
            )
        norm = float(gathered(torch.nn.utils.clip_grad_norm_(self._trained, training.max_grad_norm)))
        finite = math.isfinite(norm) and math.isfinite(loss)
        if finite:
            # Set each time, so that a resumed run follows the job and not the checkpoint.
            (group,) = self._optimizer.param_groups
            group.update(lr=update.learning_rate, weight_decay=training.weight_decay)
            self._optimizer.step()
        self._optimizer.zero_grad()
        tokens = max(tokens, 1)
        return UpdateResult(
            skipped=not finite,
            loss=loss / update.sampled_tokens,
            grad_norm=norm,
            entropy=entropy / tokens,
            kl=kl / tokens,
            reference_kl=reference_kl / tokens if self._reference else None,
            clip_fraction=clipped / tokens,
            logprob_gap=logprob_gap,
        )

    def accumulate(self, update: Update, passes: Sequence[Sequence[Piece]]) -> list[float]:
        """Adds the batch's gradient, and gives the sums that `update` reports."""
        batches = (collate(pieces, self.packing, self._lane, self._device) for pieces in passes)
        totals = torch.stack([self._pass(update, batch) for batch in batches]).sum(0)
        dist.all_reduce(totals)
        return totals.tolist()

    def probe(self, tokens: list[int]) -> list[float]:
        """The log-probability of each token but the first."""
        logprobs, _ = self.policy.score(collate_probe(tokens, self.packing, self._device), temperature=1)
        self.policy.reshard()
        return logprobs.tolist()

    def _pass(self, update: Update, batch: MicroBatch) -> Tensor:
        training, temperature = self._spec.training, self._spec.agent.temperature
        reference = self._reference.score(batch, temperature)[0] if self._reference else None

        def terms(logprobs: Tensor, which: slice) -> tuple[Tensor, Tensor, Tensor]:
            loss, clipped = clipped_surrogate(
                logprobs, batch.logprobs[which], batch.advantages[which], training
            )
            drift = torch.zeros_like(loss) if reference is None else kl_estimate(logprobs, reference[which])
            return loss + training.kl_weight * drift, drift, clipped

        # FSDP averages gradients over ranks, and the loss is a sum over the whole batch.
        weight = self._spec.learner.ranks / update.sampled_tokens
        logprobs, entropy = self.policy.score(batch, temperature, lambda *some: terms(*some)[0] * weight)
        losses, reference_kl, clipped = terms(logprobs, slice(None))
        fresh = batch.versions == update.version
        kl, gap = kl_estimate(batch.logprobs, logprobs), (logprobs - batch.logprobs).abs() * fresh
        per_token = (torch.ones_like(losses), losses, entropy, kl, reference_kl, clipped, fresh, gap)
        return torch.stack([values.sum(dtype=torch.float64) for values in per_token])
