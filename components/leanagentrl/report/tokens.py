"""Curves by the tokens that training has sampled. Arms whose updates differ in cost compare only so."""

from collections.abc import Mapping, Sequence

import numpy as np

from leanagentrl.report.curves import Row
from leanagentrl.run.token_totals import rebuilt_totals


def tokens_by_update(rows: Sequence[Row]) -> dict[int, float]:
    return {
        row.step: row.total_sampled_tokens or added
        for row, added in zip(rows, rebuilt_totals(rows), strict=True)
    }


def resampled(curve: Mapping[int, float], rows: Sequence[Row], gap: int) -> dict[int, float]:
    """A curve by update, at each multiple of `gap` tokens between its ends, by straight lines."""
    if not curve:
        return {}
    tokens = tokens_by_update(rows)
    known = np.array([tokens[update] for update in curve]).round() / gap
    wanted = range(int(np.ceil(known[0])), int(known[-1]) + 1)
    return dict(zip(wanted, np.interp(wanted, known, list(curve.values())).tolist(), strict=True))
