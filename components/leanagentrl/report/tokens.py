"""Curves by the tokens that training has sampled. Arms whose updates differ in cost compare only so."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise

import numpy as np

from leanagentrl.report.curves import Row


def tokens_by_update(rows: Sequence[Row]) -> dict[int, float]:
    """Rows of earlier releases have no running total."""
    spent = (
        (row.trained_episodes - before.trained_episodes) * (row.sampled_tokens + row.monte_carlo_tokens)
        for before, row in pairwise([Row(0, 0, 0), *rows])
    )
    return {
        row.step: row.total_sampled_tokens or added
        for row, added in zip(rows, accumulate(spent), strict=True)
    }


def resampled(curve: Mapping[int, float], rows: Sequence[Row], gap: int) -> dict[int, float]:
    """A curve by update, at each multiple of `gap` tokens between its ends, by straight lines."""
    if not curve:
        return {}
    tokens = tokens_by_update(rows)
    known = np.array([tokens[update] for update in curve]).round() / gap
    wanted = range(int(np.ceil(known[0])), int(known[-1]) + 1)
    return dict(zip(wanted, np.interp(wanted, known, list(curve.values())).tolist(), strict=True))
