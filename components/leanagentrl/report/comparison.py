"""The report of several runs: a curve for each arm, with a band over its seeds."""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from leanagentrl.report.arms import arms
from leanagentrl.report.content import Chart, Report, path_text
from leanagentrl.report.curves import Row
from leanagentrl.report.run import read_job, run_rows
from leanagentrl.report.tokens import resampled, tokens_by_update

Curve = Callable[[Sequence[Row]], dict[int, float]]
_FEWEST_POINTS = 20


class _Job(Struct):
    spec: dict[str, Any]


@dataclass(frozen=True)
class _Run:
    root: Path
    rows: list[Row]
    spec: dict[str, Any]


def comparison(roots: Sequence[Path], by_tokens: bool = False) -> Report:
    runs = []
    for root in {root.resolve(): root for root in roots}.values():
        rows = run_rows(root)
        runs.append(_Run(root, rows, read_job(root, rows[-1], _Job).spec))
    by_arm = {name: [runs[i] for i in own] for name, own in arms([run.spec for run in runs]).items()}
    most_tokens = max(max(tokens_by_update(run.rows).values()) for run in runs)
    gap = 10 ** int(math.log10(max(1, most_tokens / _FEWEST_POINTS)))

    def on_axis(curve: Curve) -> Curve:
        return (lambda rows: resampled(curve(rows), rows, gap)) if by_tokens else curve

    def charts(unit: Literal["share", "number"], *wanted: tuple[str, str, Curve]) -> list[Chart]:
        drawn = []
        for title, caption, curve in wanted:
            found = {name: _across(own, on_axis(curve)) for name, own in by_arm.items()}
            lines = [(name, [(at, statistics.fmean(v)) for at, v in each]) for name, each in found.items()]
            bands = {name: [(at, min(v), max(v)) for at, v in each] for name, each in found.items()}
            drawn += [Chart(title, caption, unit, lines, bands)] if any(found.values()) else []
        return drawn

    rewards = charts(
        "share",
        ("Held-out α", "Share of episodes that passed", _field("eval_pass_rate")),
        ("Training α", "Share of episodes that passed", _field("pass_rate")),
        ("Held-out oracle-valid", "Share of moves", _field("eval_valid_rate")),
        ("Training oracle-valid", "Share of moves", _field("valid_rate")),
        ("Held-out completion", "Share of a game that was done", _field("eval_completion_rate")),
        ("Training completion", "Share of a game that was done", _field("completion_rate")),
        ("β", "Share of stages met in training", _field("beta_rate")),
    )
    training = charts(
        "number",
        ("Sampled tokens", "So far, in training; Monte Carlo rollouts count", tokens_by_update),
        ("Entropy", "Of a sampled token", _field("entropy")),
        ("Steps", "Of an episode", _field("episode_steps")),
        ("Seconds", "So far", _field("seconds")),
    ) + charts("share", ("γ", "Share of training steps penalised", _field("gamma_rate")))
    headings = ["Arm", "Runs", "Seeds", "Last held-out α", "Sampled tokens by then"]
    table = [headings, *([name, *_cells(own)] for name, own in by_arm.items())]
    facts = {"Runs": str(len(runs)), "Arms": str(len(by_arm))}
    axis = ("sampled tokens", gap) if by_tokens else ("update", 1)
    return Report("Comparison", facts, [], [], rewards, training, table, axis=axis)


def _field(name: str) -> Curve:
    """Step 0 has no batch, so it has held-out figures alone."""
    return lambda rows: {
        row.step: value
        for row in rows
        if (value := getattr(row, name)) is not None and (row.step or name.startswith("eval_"))
    }


def _across(runs: Sequence[_Run], curve: Curve) -> list[tuple[int, list[float]]]:
    """Only at the updates that every run has: a mean over fewer would jump where one run ends."""
    curves = [curve(run.rows) for run in runs]
    return [(at, [each[at] for each in curves]) for at in curves[0] if all(at in each for each in curves)]


def _cells(runs: Sequence[_Run]) -> list[str]:
    named = [", ".join(path_text(run.root) for run in runs), ", ".join(str(run.spec["seed"]) for run in runs)]
    if not (held_out := _across(runs, _field("eval_pass_rate"))):
        return [*named, "none", ""]
    at, rates = held_out[-1]
    spread = f" ({min(rates):.1%} to {max(rates):.1%})" * (len(runs) > 1)
    tokens = statistics.fmean(tokens_by_update(run.rows)[at] for run in runs)
    return [*named, f"{statistics.fmean(rates):.1%}{spread} at update {at}", f"{tokens:,.0f}"]
