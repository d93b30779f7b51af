"""Supervised training on demonstrations, in one process, for a model too weak to explore."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random

import jinja2
import torch
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence
from torch.optim.lr_scheduler import LambdaLR
from transformers import AutoModelForCausalLM

from leanagentrl.agent.chat import Chat
from leanagentrl.errors import InputError, RunError
from leanagentrl.games.demonstrations import Demonstration

_MAX_GRAD_NORM = 1.0
_COOLING_SHARE = 0.25
_PASS_TOKENS = 2048
_NO_TARGET = -100


@dataclass(frozen=True)
class Example:
    context: list[int]
    reply: list[int]

    def __len__(self) -> int:
        return len(self.context) + len(self.reply)


def encode(chat: Chat, demonstration: Demonstration, stops: Sequence[str]) -> Example:
    """The context is the one that a run samples under, and the reply ends where a sampled one would."""
    messages, tools = demonstration.messages, demonstration.tools
    render = partial(chat.tokenizer.apply_chat_template, tools=list(tools) if tools else None, tokenize=False)
    try:
        before, after = str(render(messages[:-1], add_generation_prompt=True)), str(render(messages))
    except (jinja2.TemplateError, TypeError, ValueError, LookupError) as error:
        raise InputError(f"spec.model.chatTemplate refuses a demonstration: {error}") from None
    if after == before or not after.startswith(before):
        raise InputError("spec.model.chatTemplate: it must write a reply straight after the prompt for it")
    text = after.removeprefix(before)
    stopped = [text[: text.index(stop) + len(stop)] for stop in stops if stop in text]
    reply = chat.tokenizer.encode(min(stopped, key=len, default=text), add_special_tokens=False)
    reply += [] if stopped else chat.end_tokens[:1]
    reply = reply[: next((at + 1 for at, token in enumerate(reply) if token in chat.end_tokens), None)]
    example = Example(chat.opening(messages[:-1], tools), reply)
    if len(example) > chat.context_tokens:
        raise InputError(
            f"spec.agent.maxContextTokens: a demonstration has {len(example):,} tokens; raise it"
        )
    return example


class Imitator:
    def __init__(self, folder: Path, learning_rate: float, seed: int) -> None:
        torch.manual_seed(seed)
        self._random = Random(seed)
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        self._model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).to(self._device)
        self._optimizer = torch.optim.AdamW(
            self._model.parameters(), learning_rate, weight_decay=0, fused=True
        )

    def train(self, examples: Sequence[Example], updates: int, batch_size: int) -> Iterator[float]:
        """Gives each update's loss, in nats a token of the replies."""
        waiting: list[Example] = []
        # The rate falls to nothing at the end, or the model would keep the noise of its last batches.
        schedule = LambdaLR(self._optimizer, lambda done: min(1, (1 - done / updates) / _COOLING_SHARE))
        for _ in range(updates):
            while len(waiting) < batch_size:
                waiting = self._random.sample(examples, len(examples)) + waiting
            batch = [waiting.pop() for _ in range(batch_size)]
            tokens = sum(len(example.reply) for example in batch)
            loss = sum(self._accumulate(rows, tokens) for rows in _passes(batch))
            if not torch.nn.utils.clip_grad_norm_(self._model.parameters(), _MAX_GRAD_NORM).isfinite():
                raise RunError("the gradient is not finite; lower --learning-rate")
            self._optimizer.step()
            schedule.step()
            self._optimizer.zero_grad()
            yield loss

    def save(self, chat: Chat, output: Path) -> None:
        """The folder appears whole, or not at all."""
        with tempfile.TemporaryDirectory(dir=output.parent) as scratch:
            staged = Path(scratch, "model")
            self._model.save_pretrained(staged)
            chat.tokenizer.save_pretrained(staged)
            staged.rename(output)

    def _accumulate(self, rows: Sequence[Example], batch_tokens: int) -> float:
        """Rows are padded on the right, where no causal model can see it."""
        first = min(len(row.context) for row in rows)
        inputs = self._padded([(row.context + row.reply)[:-1] for row in rows], 0)
        targets = self._padded(
            [[_NO_TARGET] * (len(row.context) - first) + row.reply for row in rows], _NO_TARGET
        )
        logits = self._model(inputs, logits_to_keep=targets.shape[1], use_cache=False).logits
        loss = cross_entropy(
            logits.flatten(0, 1), targets.flatten(), ignore_index=_NO_TARGET, reduction="sum"
        )
        (loss / batch_tokens).backward()
        return loss.item() / batch_tokens

    def _padded(self, rows: Sequence[list[int]], filler: int) -> torch.Tensor:
        tensors = [torch.tensor(row) for row in rows]
        return pad_sequence(tensors, batch_first=True, padding_value=filler).to(self._device)


def _passes(batch: Sequence[Example]) -> Iterator[list[Example]]:
    """Examples of a like length share a pass."""
    left = sorted(batch, key=len, reverse=True)
    while left:
        count = max(1, _PASS_TOKENS // len(left[0]))
        yield left[:count]
        del left[:count]
