"""Batched sampling with transformers, for machines without vLLM."""

from collections import deque
from collections.abc import Sequence
from typing import Any

import torch
from llguidance import LLMatcher
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedModel

from leanagentrl.inference.architectures import DENSE, obstacle
from leanagentrl.inference.batch import Batch, PaddedBatch, Row
from leanagentrl.inference.cached_batch import CachedBatch
from leanagentrl.inference.packed_weights import pack_weights
from leanagentrl.inference.precision import compute_type
from leanagentrl.inference.wire import Choice, CompletionRequest, Logprobs, PromptLogprob

BATCH_TOKENS = 65_536
BATCH_ROWS = 256


class GuidedRequest(CompletionRequest, frozen=True, kw_only=True):
    """Its reply has only tokens that the matcher allows, and ends when the matcher's grammar does."""

    matcher: LLMatcher


class Sampler:
    def __init__(self, model: str, precision: str | None, seed: int) -> None:
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._dtype = compute_type(precision, self._device)
        self._generator = torch.Generator(self._device).manual_seed(seed)
        self.tokenizer: Any = AutoTokenizer.from_pretrained(model)
        self._model: PreTrainedModel | None = None
        self._batch: Batch | None = None
        self._waiting: deque[Row] = deque()
        self._running: list[Row] = []
        self.load(model)

    def load(self, model: str) -> None:
        self._model = self._batch = None  # Two copies may not fit, and the cache is of the old weights.
        loading: Any = AutoModelForCausalLM.from_pretrained(
            model, dtype=self._dtype, output_loading_info=True
        )
        loaded, report = loading
        if report["missing_keys"]:
            raise ValueError(f"{model} lacks weights, such as {min(report['missing_keys'])}")
        self._model = loaded.to(self._device)
        pack_weights(loaded)
        self.config = loaded.config.get_text_config()

    @property
    def is_busy(self) -> bool:
        return bool(self._running or self._waiting)

    def submit(self, request: CompletionRequest) -> Row:
        """Any thread may call it. A request that the model cannot take must not fail the others."""
        if not (request.prompt and 0 <= min(request.prompt) <= max(request.prompt) < self.config.vocab_size):
            raise ValueError("the prompt is empty, or has a token that the model lacks")
        if request.temperature <= 0:
            raise ValueError("the temperature must be above 0")
        self._waiting.append(row := Row(request))
        return row

    @torch.inference_mode()
    def step(self) -> dict[Row, Choice | Exception]:
        """Samples a token for every row that there is room for, and gives the rows that have ended."""
        rows = self._admit()
        try:
            endings = self._sample(rows) if rows else {}
            ended: dict[Row, Choice | Exception] = {
                row: Choice(row.reply, Logprobs(row.logprobs), ending, self._prompt_logprobs(row.request))
                for row, ending in endings.items()
                if ending
            }
        except Exception as error:
            self._batch, ended = None, dict.fromkeys(rows, error)
        self._running = [row for row in rows if row not in ended]
        return ended

    def _admit(self) -> list[Row]:
        rows = [row for row in self._running if not row.abandoned]
        is_open = not (rows and self._batch and not self._batch.continuous)
        width = max((_most_tokens(row) for row in rows), default=0)
        while is_open and self._waiting:
            width = max(width, _most_tokens(self._waiting[0]))
            if rows and (len(rows) == BATCH_ROWS or width * (len(rows) + 1) > BATCH_TOKENS):
                break
            if not (row := self._waiting.popleft()).abandoned:
                rows.append(row)
        return rows

    def _sample(self, rows: Sequence[Row]) -> dict[Row, str | None]:
        assert self._model is not None, "the last weights failed to load"
        if self._batch is None:
            is_fast = self.config.model_type in DENSE and not obstacle(self.config)
            self._batch = (CachedBatch if is_fast else PaddedBatch)(self._model)
        logits = self._batch.logits(rows).float()
        for index, row in enumerate(rows):
            if isinstance(row.request, GuidedRequest):
                logits[index, self._forbidden(row.request.matcher)[: logits.shape[1]]] = -torch.inf
        distribution = logits.div_(self._tensor([[row.request.temperature] for row in rows])).log_softmax(-1)
        # torch.multinomial draws a number for every token of the vocabulary, which is as slow as the model.
        sums = distribution.exp().cumsum(1, dtype=torch.float64)
        if not sums[:, -1].isfinite().all():
            raise RuntimeError("the model's logits are not finite")
        draws = torch.rand(len(rows), 1, dtype=sums.dtype, device=self._device, generator=self._generator)
        chosen = torch.searchsorted(sums, (1 - draws) * sums[:, -1:])
        logprobs = distribution.gather(1, chosen)
        for row, [token], [logprob] in zip(rows, chosen.tolist(), logprobs.tolist(), strict=True):
            row.reply.append(token)
            row.logprobs.append(logprob)
        return {row: self._ending(row.request, row.reply) for row in rows}

    def _forbidden(self, matcher: LLMatcher) -> torch.Tensor:
        return (
            torch.frombuffer(bytearray(matcher.compute_logit_bias()), dtype=torch.uint8).to(self._device) == 0
        )

    def _ending(self, request: CompletionRequest, reply: list[int]) -> str | None:
        if isinstance(request, GuidedRequest):
            request.matcher.consume_token(reply[-1])
            if request.matcher.is_stopped():
                return "stop"
        if reply[-1] in request.stop_token_ids:
            return "stop"
        if request.stop:
            # A token is at least a byte, so a stop string that just ended lies in this many of them.
            tail = self.tokenizer.decode(reply[-max(len(stop.encode()) for stop in request.stop) :])
            if any(stop in tail for stop in request.stop):
                return "stop"
        return "length" if len(reply) >= request.max_tokens else None

    def _prompt_logprobs(self, request: CompletionRequest) -> list[dict[int, PromptLogprob] | None] | None:
        if request.prompt_logprobs is None:
            return None
        assert self._model is not None
        tokens = self._tensor(request.prompt)
        logits = self._model(tokens[None], use_cache=False).logits[0, :-1].float()
        values = logits.log_softmax(-1).gather(1, tokens[1:, None])[:, 0].tolist()
        return [None, *({t: PromptLogprob(v)} for t, v in zip(request.prompt[1:], values, strict=True))]

    def _tensor(self, values: Sequence[object]) -> torch.Tensor:
        return torch.tensor(values, device=self._device)


def _most_tokens(row: Row) -> int:
    return len(row.request.prompt) + row.request.max_tokens
