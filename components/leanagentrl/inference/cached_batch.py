"""Continuous batching for dense models. A row reads only what no other row, past or present, has read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from leanagentrl.inference import slot_attention
from leanagentrl.inference.batch import Row
from leanagentrl.inference.prefix_index import PrefixIndex
from leanagentrl.inference.slot_attention import Pass, Piece

KEPT_BYTES = 2**31
KEPT_ROWS = 512
PASS_TOKENS = 2048
# A row waits a pass for another to read their common start, if that saves it this much.
_WORTH_WAITING_TOKENS = 16


@dataclass(eq=False)
class _Slot:
    row: Row
    prompt: NDArray[np.int32]
    read: int = 0


@dataclass(eq=False)
class _Kept:
    tokens: NDArray[np.int32]
    memory: torch.Tensor


class CachedBatch:
    continuous = True

    def __init__(self, model: Any) -> None:
        model.set_attn_implementation(slot_attention.NAME)
        self._model = model
        config, attention = model.config, model.model.layers[0].self_attn
        self._queries_per_key: int = attention.num_key_value_groups
        shape = (config.num_hidden_layers, 2, 0, config.num_key_value_heads, 0, attention.head_dim)
        self._memory = torch.zeros(shape, dtype=model.dtype, device=model.device)
        self._slots: list[_Slot] = []
        self._kept: list[_Kept] = []
        """What finished rows had read, oldest first."""

    def logits(self, rows: Sequence[Row]) -> torch.Tensor:
        self._free(set(rows))
        present = {slot.row for slot in self._slots}
        joining = [_Slot(row, np.array(row.tokens, np.int32)) for row in rows if row not in present]
        self._make_room(len(rows), max(map(len, rows)))
        follows = self._seat(joining)
        logits: dict[Row, torch.Tensor] = {}
        while len(logits) < len(rows):
            for slot, (leader, shared) in list(follows.items()):
                if self._slots[leader].read >= shared:
                    self._copy(self._slots.index(slot), self._memory[:, :, leader], shared)
                    del follows[slot]
            logits |= self._read(self._pieces(waiting=set(follows)))
        return torch.stack([logits[row] for row in rows])

    def _free(self, staying: set[Row]) -> None:
        """The slots in use stay side by side."""
        for index in reversed(range(len(self._slots))):
            if (slot := self._slots[index]).row not in staying:
                tokens = np.array(slot.row.tokens[: slot.read], np.int32)
                self._kept.append(_Kept(tokens, self._memory[:, :, index, :, : slot.read].clone()))
                last = self._slots.pop()
                if last is not slot:
                    self._slots[index] = last
                    self._copy(index, self._memory[:, :, len(self._slots)], last.read)
        del self._kept[:-KEPT_ROWS]
        excess = sum(each.memory.nbytes for each in self._kept) - KEPT_BYTES
        while excess > 0:
            excess -= self._kept.pop(0).memory.nbytes

    def _make_room(self, rows: int, length: int) -> None:
        old = self._memory
        layers, _, slots, heads, positions, width = old.shape
        if rows > slots or length > positions:
            self._memory = old.new_zeros(layers, 2, rows + rows // 4, heads, length + length // 4 + 16, width)
            for index, slot in enumerate(self._slots):
                self._copy(index, old[:, :, index], slot.read)

    def _seat(self, joining: Sequence[_Slot]) -> dict[_Slot, tuple[int, int]]:
        """Gives each its longest known start. Returns those that take it from a slot, with how much."""
        if not joining:
            return {}
        follows, continued = {}, set()
        seated = PrefixIndex((slot.prompt, index) for index, slot in enumerate(self._slots))
        finished = PrefixIndex((kept.tokens, kept) for kept in self._kept)
        for slot in joining:
            index, start = len(self._slots), slot.prompt[:-1]  # The last token is read, for its logits.
            self._slots.append(slot)
            if known := finished.nearest(start):
                shared, kept = known
                self._copy(index, kept.memory, shared)
                continued |= {kept} if shared == len(kept.tokens) else set()
            shared, leader = seated.nearest(start) or (0, 0)
            if shared >= slot.read + _WORTH_WAITING_TOKENS:
                follows[slot] = leader, shared
            seated.add(slot.prompt, index)
        self._kept = [each for each in self._kept if each not in continued]
        return follows

    def _copy(self, index: int, memory: torch.Tensor, length: int) -> None:
        self._memory[:, :, index, :, :length] = memory[..., :length, :]
        self._slots[index].read = length

    def _pieces(self, waiting: set[_Slot]) -> list[Piece]:
        pieces, room = [], PASS_TOKENS
        for index, slot in enumerate(self._slots):
            if slot not in waiting and (size := min(len(slot.row) - slot.read, room)):
                pieces.append(Piece(index, slot.read, slot.read + size))
                room -= size
        return pieces

    def _read(self, pieces: Sequence[Piece]) -> dict[Row, torch.Tensor]:
        """Gives the logits of the rows that it reads to their ends."""
        each = Pass(pieces, self._memory, self._queries_per_key)
        tokens: list[int] = []
        ended: dict[Row, int] = {}
        for piece, end in zip(pieces, each.ends, strict=True):
            slot = self._slots[piece.slot]
            is_new = piece.start < len(slot.prompt)
            tokens += slot.prompt[piece.start : piece.end].tolist() if is_new else slot.row.reply[-1:]
            slot.read = piece.end
            ended |= {slot.row: end - 1} if slot.read == len(slot.row) else {}
        inputs = torch.tensor([tokens], device=self._model.device)
        output = self._model.model(inputs, position_ids=each.positions[None], use_cache=False, slot_pass=each)
        logits = self._model.lm_head(output.last_hidden_state[0, list(ended.values())])
        return dict(zip(ended, logits, strict=True))
