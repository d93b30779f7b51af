"""The tokens that training has sampled, for rows of earlier releases, which have no running total."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Protocol


class Counted(Protocol):
    @property
    def trained_episodes(self) -> int: ...
    @property
    def sampled_tokens(self) -> float: ...
    @property
    def monte_carlo_tokens(self) -> float: ...


def rebuilt_totals(rows: Sequence[Counted]) -> list[float]:
    """One for each row. A row has the episodes so far, and the mean tokens of its own."""
    sizes = (after - before for before, after in pairwise([0, *(row.trained_episodes for row in rows)]))
    means = (row.sampled_tokens + row.monte_carlo_tokens for row in rows)
    return list(accumulate(size * mean for size, mean in zip(sizes, means, strict=True)))
