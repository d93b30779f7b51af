"""Finds which of many token sequences begins most like another."""

from bisect import bisect_right, insort
from collections.abc import Iterable
from operator import itemgetter
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from leanagentrl.episode.trace import common_start

T = TypeVar("T")
_Tokens = NDArray[np.int32]
_BYTES = itemgetter(0)


class PrefixIndex(Generic[T]):
    """In sorted order, the longest common start is with a neighbour."""

    def __init__(self, entries: Iterable[tuple[_Tokens, T]]) -> None:
        self._sorted = sorted(((tokens.tobytes(), tokens, value) for tokens, value in entries), key=_BYTES)

    def add(self, tokens: _Tokens, value: T) -> None:
        insort(self._sorted, (tokens.tobytes(), tokens, value), key=_BYTES)

    def nearest(self, tokens: _Tokens) -> tuple[int, T] | None:
        """How many tokens it has in common with the nearest sequence, and that one's value."""
        at = bisect_right(self._sorted, tokens.tobytes(), key=_BYTES)
        neighbours = self._sorted[max(0, at - 1) : at + 1]
        found = ((common_start(other, tokens), value) for _, other, value in neighbours)
        return max(found, key=itemgetter(0), default=None)
