"""Builds a trace from replies and the contexts that they were sampled under."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from leanagentrl.episode.trace import Trace, common_start

Tokens = NDArray[np.int32]


@dataclass(frozen=True)
class _Part:
    """A reply, after as much of its context as was new."""

    trace: Trace
    start: int
    """The place of its first token in the whole trace."""
    parent: int
    taken: int
    """It follows this many tokens of its parent."""
    depth: int
    """The length of the path that it follows."""


class Recording:
    """A context that goes on from an earlier one is stored once. Any other branches where it differs."""

    def __init__(self) -> None:
        self._parts = [_Part(Trace.of_context([]), start=0, parent=0, taken=0, depth=0)]

    def add(self, context: Sequence[int] | Tokens, reply: Trace, follows: int = 0) -> int:
        """Gives the reply's handle for `path`. The context begins with the path of the handle `follows`."""
        tokens = np.asarray(context, np.int32)
        depth, parent, taken = self._longest_match(tokens, follows)
        start = self._parts[-1].start + len(self._parts[-1].trace)
        trace = Trace.join([Trace.of_context(tokens[depth:].tolist()), reply])
        trace.gaps[0] = start - (self._parts[parent].start + taken)
        self._parts.append(_Part(trace, start, parent, taken, depth))
        return len(self._parts) - 1

    def path(self, handle: int) -> Tokens:
        """A reply's context, and the reply."""
        part = self._parts[handle]
        pieces = [part.trace.tokens]
        while part.depth:
            taken, part = part.taken, self._parts[part.parent]
            pieces.append(part.trace.tokens[:taken])
        return np.concatenate(pieces[::-1])

    def trace(self) -> Trace:
        return Trace.join([part.trace for part in self._parts])

    def _longest_match(self, tokens: Tokens, follows: int) -> tuple[int, int, int]:
        """How many of the tokens are stored, the part in which they end, and how far into it."""
        known = len(self._parts[follows].trace)
        best, matched = (self._parts[follows].depth + known, follows, known), {follows: known}
        for index, part in enumerate(self._parts[follows + 1 :], follows + 1):
            if matched.get(part.parent, -1) >= part.taken:
                matched[index] = count = common_start(part.trace.tokens, tokens[part.depth :])
                if count:
                    best = max(best, (part.depth + count, index, count))
        return best
