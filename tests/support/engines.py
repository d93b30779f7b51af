"""Inference engines for tests: the real embedded sampler on loopback, and a scripted large model."""

import inspect
from contextlib import asynccontextmanager

import msgspec
import torch
from aiohttp.test_utils import TestServer

from leanagentrl.episode.weights import Weights
from leanagentrl.inference.engine import encode
from leanagentrl.inference.router import Completion
from leanagentrl.inference.sampler import Sampler
from leanagentrl.inference.server import Server
from leanagentrl.inference.wire import CompletionRequest
from tests.support.models import plain_logprobs

SECRET = "secret"


@asynccontextmanager
async def serve(sampler):
    async with TestServer(Server(sampler, SECRET).application(), host="127.0.0.1") as server:
        yield str(server.make_url("")).rstrip("/")


def sampler_of(model, precision="float32"):
    return Sampler(str(model), precision, seed=0)


def weights_of(folder, version=0, probe=(), probe_logprobs=()):
    return Weights(version, folder, list(probe), list(probe_logprobs))


def as_received(request):
    return msgspec.json.decode(encode(request), type=CompletionRequest)


class ScriptedRouter:
    """Plays replies that a tiny model never would. Each piece comes from a newer weights version."""

    def __init__(self, replies):
        self.replies = [list(reply) for reply in replies]
        self.requests = []

    async def complete(self, request):
        self.requests.append(request := as_received(request))
        piece, rest = self.replies[0][: request.max_tokens], self.replies[0][request.max_tokens :]
        self.replies[:1] = [rest] if rest else []
        return Completion(piece, [-0.5] * len(piece), len(self.requests), not rest)


class ActingRouter:
    """Plays a large model whose reply depends on the prompt. `script` goes from text to text or token ids,
    and may be async. With a `model`, the log-probabilities are that model's."""

    def __init__(self, tokenizer, script, model=None):
        self.tokenizer, self.script, self.model = tokenizer, script, model
        self.requests = []
        self.sampled = []

    async def complete(self, request):
        self.requests.append(request := as_received(request))
        reply = self.script(self.tokenizer.decode(request.prompt))
        reply = await reply if inspect.isawaitable(reply) else reply
        whole = [*(self.tokenizer.encode(reply) if isinstance(reply, str) else reply)]
        whole.append(self.tokenizer.eos_token_id)
        piece = whole[: request.max_tokens]
        logprobs = [-0.5] * len(piece)
        if self.model:
            with torch.no_grad():
                logprobs = plain_logprobs(self.model, request.prompt + piece)[-len(piece) :].tolist()
        self.sampled.append((request.prompt, piece))
        return Completion(piece, logprobs, 0, piece == whole)
