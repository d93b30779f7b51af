"""What a contest's runs show: a plot, a table, and a benchmark line for each arm."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from benchmarks.comparisons.contests import Arm, Contest
from benchmarks.comparisons.runs import Run
from benchmarks.measuring import report
from leanagentrl.report.tokens import resampled, tokens_by_update

POINTS = 100
TARGET = 2


@dataclass(frozen=True)
class Finding:
    contest: Contest
    runs: Sequence[Run]

    @cached_property
    def budget(self) -> int:
        """The tokens that every run has sampled. What a run did with more is not counted."""
        return int(min(max(tokens_by_update(run.rows()).values()) for run in self.runs)) // POINTS * POINTS

    def scores(self, arm: Arm) -> np.ndarray:
        """The held-out pass rate, by seed and by hundredth of the budget."""
        curves = []
        for rows in (run.rows() for run in self.runs if run.arm == arm):
            held_out = {row.step: row.eval_pass_rate for row in rows if row.eval_pass_rate is not None}
            curves.append(list(resampled(held_out, rows, self.budget // POINTS).values())[: POINTS + 1])
        return np.array(curves)

    @property
    def mark(self) -> float:
        """The outcome arm's best."""
        return float(self.scores(self.contest.arms[0]).mean(0).max())

    def tokens_to_mark(self, curve: np.ndarray) -> int | None:
        reached = np.flatnonzero(curve >= self.mark)
        return int(reached[0]) * self.budget // POINTS if reached.size else None

    def saving(self, arm: Arm) -> float | None:
        """The outcome arm's tokens to the mark, over this arm's. None if either is none or never."""
        theirs, ours = (
            self.tokens_to_mark(self.scores(each).mean(0)) for each in (self.contest.arms[0], arm)
        )
        return theirs / ours if theirs and ours else None


def write_findings(findings: Sequence[Finding], folder: Path) -> None:
    (folder / "tables.md").write_text("\n".join(map(_table, findings)))
    for finding in findings:
        name, outcome = finding.contest.name, finding.contest.arms[0]
        _plot(finding, folder / f"{name}.svg")
        for arm in finding.contest.arms[1:]:
            ours, theirs = (finding.tokens_to_mark(finding.scores(each).mean(0)) for each in (arm, outcome))
            title = f"{name}, {arm.label}: tokens to the outcome arm's best (0 if never)"
            report(title, ours or 0, theirs or 0, finding.saving(arm) or 0, TARGET)


def _table(finding: Finding) -> str:
    contest, rate = finding.contest, finding.runs[0].learning_rate
    start = np.mean([finding.scores(arm)[:, 0] for arm in contest.arms])
    lines = [
        f"{contest.name}: {finding.budget:,} tokens a run, at a learning rate of {rate:g}. "
        f"The start scores {start:.0%}, and the outcome arm's best is {finding.mark:.0%}.\n",
        "| arm | score at the budget (each seed) | tokens to that best (each seed, in thousands) | saving |",
        "| --- | --- | --- | --- |",
    ]
    for arm in contest.arms:
        scores, saving = finding.scores(arm), finding.saving(arm)
        mean, *seeds = map(finding.tokens_to_mark, (scores.mean(0), *scores))
        last = f"{scores[:, -1].mean():.0%} ({', '.join(f'{100 * each:.0f}' for each in scores[:, -1])})"
        each_seed = ", ".join("never" if each is None else f"{each / 1000:.0f}" for each in seeds)
        tokens = "never" if mean is None else f"{mean:,}"
        lines.append(
            f"| {arm.label} | {last} | {tokens} ({each_seed}) | {f'{saving:.1f}×' if saving else ''} |"
        )
    return "\n".join([*lines, ""])


def _plot(finding: Finding, path: Path) -> None:
    contest = finding.contest
    figure = Figure(figsize=(7, 2.8), layout="constrained")
    axes: Axes = figure.add_subplot(title=contest.name, xlabel="sampled tokens", ylabel="held-out pass rate")
    tokens = np.linspace(0, finding.budget, POINTS + 1)
    for arm in contest.arms:
        scores = finding.scores(arm)
        axes.plot(tokens, scores.mean(0), label=arm.label)
        axes.fill_between(tokens[::2], scores.min(0)[::2], scores.max(0)[::2], alpha=0.15, linewidth=0)
    axes.axhline(finding.mark, color="grey", linestyle=":", linewidth=1)
    axes.set(xlim=(0, finding.budget), ylim=(0, 1.02))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside right center", frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": contest.name}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
