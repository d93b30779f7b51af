"""The rows that the embedded sampler works on, and the plain way to get their next tokens' logits."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import torch

from leanagentrl.inference.wire import CompletionRequest


@dataclass(eq=False)
class Row:
    request: CompletionRequest
    reply: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)
    abandoned: bool = False

    def __len__(self) -> int:
        return len(self.request.prompt) + len(self.reply)

    @property
    def tokens(self) -> list[int]:
        return [*self.request.prompt, *self.reply]


class Batch(Protocol):
    continuous: bool
    """Whether rows may join while others are under way."""

    def logits(self, rows: Sequence[Row]) -> torch.Tensor:
        """Of each row's next token. A row of the last call has grown by one token since."""


class PaddedBatch:
    """For any model, on transformers' own cache. Rows start together, and each prompt is read anew."""

    continuous = False

    def __init__(self, model: Any) -> None:
        self._model = model
        self._places: dict[Row, int] = {}
        self._cache: Any = None

    def logits(self, rows: Sequence[Row]) -> torch.Tensor:
        if rows[0] in self._places:
            places = [self._places[row] for row in rows]
            if places != list(range(len(self._mask))):
                self._cache.reorder_cache(self._tensor(places))
            self._mask: torch.Tensor = torch.nn.functional.pad(self._mask[places], (0, 1), value=1)
            tokens, places = self._tensor([row.reply[-1:] for row in rows]), list(range(len(rows)))
        else:
            # A group's episodes start alike, so each distinct prompt is read once.
            prompts: dict[tuple[int, ...], int] = {}
            places = [prompts.setdefault(tuple(row.tokens), len(prompts)) for row in rows]
            width = max(map(len, prompts))
            tokens = self._tensor([(0,) * (width - len(prompt)) + prompt for prompt in prompts])
            self._mask = self._tensor([(0,) * (width - len(each)) + (1,) * len(each) for each in prompts])
            self._cache = None
        positions = (self._mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
        output = self._model(
            tokens,
            attention_mask=self._mask,
            position_ids=positions,
            cache=self._cache,
            use_cache=True,
            logits_to_keep=1,
        )
        self._cache, self._places = output.cache, dict(zip(rows, places, strict=True))
        logits: torch.Tensor = output.logits[places, -1]
        return logits

    def _tensor(self, values: Sequence[object]) -> torch.Tensor:
        return torch.tensor(values, device=self._model.device)
