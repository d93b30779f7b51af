"""Batches of random episodes, and the method's loss written out with no fast path."""

import copy
import os
import random
from contextlib import contextmanager
from unittest import mock

import torch
import torch.distributed as dist

from leanagentrl.episode.journal import write_tokens
from leanagentrl.episode.recording import Recording
from leanagentrl.episode.trace import Trace
from leanagentrl.learner.rank import join
from leanagentrl.learner.sharding import gathered
from leanagentrl.learner.trainer import Trainer
from leanagentrl.learner.update import plan_update
from tests.support.jobs import make_job
from tests.support.models import plain_logprobs

TEMPERATURE = 0.8
FAR_FROM_THE_CLIP = (-1.0, -0.5)
"""With these as the sampler's log-probabilities, rounding cannot move a token across the clip."""
CPU = torch.device("cpu")


def random_group(path, seed, episodes=4, longest=9, chance=(-6.2, -5.4)):
    """Its episodes share a prompt, often begin a reply alike, rewrite history, and lack some advantages."""
    rng = random.Random(seed)

    def text():
        return [rng.randrange(2), *rng.choices(range(256), k=rng.randrange(longest))]

    prompt, traces = text() + text(), []
    for _ in range(episodes):
        recording, context = Recording(), prompt
        for step in range(3):
            reply = text()
            logprobs = [rng.uniform(*chance) for _ in reply]
            recording.add(context, Trace.of_reply(reply, logprobs, [0] * len(reply), step))
            context = context + reply
            context = (
                context[: rng.choice([len(context), len(context), rng.randrange(len(context))])] + text()
            )
        traces.append(recording.trace())
    advantages = [[rng.choice([0.0, rng.uniform(-1, 1), 1.0]) for _ in range(3)] for _ in traces]
    return write_tokens(path, traces, advantages)


def plain_loss(model, samples, reference=None, kl_weight=0.0):
    """Every branch by itself and whole, through the model's own forward pass."""
    terms = []
    for sample in samples:
        for branch in sample.trace().branches():
            trained = branch.sampled[1:]
            logprobs = plain_logprobs(model, branch.tokens, TEMPERATURE)[trained]
            ratio = (logprobs - logprobs.new_tensor(branch.logprobs[1:][trained])).exp()
            advantages = logprobs.new_tensor([sample.advantages[step] for step in branch.steps[1:][trained]])
            term = -torch.minimum(ratio * advantages, ratio.clamp(0.8, 1.28) * advantages)
            if kl_weight:
                drift = plain_logprobs(reference, branch.tokens, TEMPERATURE)[trained].detach() - logprobs
                term = term + kl_weight * (drift.exp() - drift - 1)
            terms.append(term)
    return torch.cat(terms).mean()


def plain_gradients(model, samples):
    """The loss, and each parameter's gradient."""
    model = copy.deepcopy(model).eval()
    loss = plain_loss(model, samples)
    loss.backward()
    return loss.item(), {name: each.grad.float() for name, each in model.named_parameters()}


@contextmanager
def process_group(device=CPU, store=None, rank=0, ranks=1):
    with mock.patch.dict(os.environ, GLOO_SOCKET_IFNAME="lo", NCCL_SOCKET_IFNAME="lo"):
        join(store or dist.HashStore(), rank, ranks, device)
        try:
            yield
        finally:
            dist.destroy_process_group()


class Driver:
    """Drives a trainer in this process, as the learner drives its ranks."""

    def __init__(self, load, device=CPU, training=None, **settings):
        self.spec = make_job(
            agent={"temperature": TEMPERATURE},
            training={"learningRate": 1e-2, **(training or {})},
            learner={"precision": "float32", **settings},
        ).spec
        self.trainer = Trainer(self.spec, load, device)

    def plan(self, samples):
        update, plans = plan_update(self.spec, samples, 0, self.trainer.capacity, must_agree=False)
        return update, plans[dist.get_rank()]

    def update(self, samples):
        return self.trainer.update(*self.plan(samples))

    def gradients(self, samples):
        update, passes = self.plan(samples)
        loss = self.trainer.accumulate(update, passes)[1] / update.sampled_tokens
        model = self.trainer.policy.model
        trained = {name: each for name, each in model.named_parameters() if each.requires_grad}
        gradients = {name: gathered(each.grad) for name, each in trained.items()}
        model.zero_grad()
        return loss, gradients

    def publish(self, folder):
        self.trainer.storage.start_publishing(folder)
        self.trainer.storage.finish(folder)
        return folder

    def save(self, checkpoint):
        self.trainer.storage.start_saving(checkpoint)
        self.trainer.storage.finish(checkpoint)
        return checkpoint
