"""The figures of an evaluation: pure functions."""

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from leanagentrl.episode.journal import GroupSummary
from leanagentrl.run.metrics import ending_rates, reward_rates

_Z = statistics.NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Outcome:
    """Of one held-out task."""

    task: str
    source: str
    group: GroupSummary | None
    failure: str = ""
    """Why there is no group: a failure of ours."""
    is_lasting: bool = False


class Estimate(Struct, frozen=True):
    """With its 95% confidence interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.1%} ({self.low:.1%} to {self.high:.1%})"


class Failure(Struct, frozen=True):
    task: str
    reason: str
    lasting: bool = False
    """The task cannot be graded here, so no later start tries it again."""


class Scores(Struct, frozen=True):
    episodes_per_task: int
    tasks: int
    """Those that ran. The rates are of these alone."""
    failed_tasks: list[Failure]
    retried_episodes: int
    mean: Estimate | None
    pass_at: dict[str, Estimate]
    beta_rate: float | None
    gamma_rate: float | None
    ending_rate_by_cause: dict[str, float]
    by_source: dict[str, "Scores"] = {}
    """Empty unless there are several."""
    valid_rate: float | None = None
    completion_rate: float | None = None
    """These two are of games alone."""

    @property
    def owed(self) -> list[Failure]:
        return [failure for failure in self.failed_tasks if not failure.lasting]


def scores_of(outcomes: Sequence[Outcome], episodes: int) -> Scores:
    by_source = defaultdict(list)
    for outcome in outcomes:
        by_source[outcome.source].append(outcome)
    parts = {name: _scores(own, episodes) for name, own in by_source.items() if len(by_source) > 1}
    return replace(_scores(outcomes, episodes), by_source=parts)


def read_scores(row: Mapping[str, Any]) -> Scores | None:
    return msgspec.convert(row["evaluation"], Scores) if "evaluation" in row else None


def summary(scores: Scores) -> str:
    k, parts = scores.episodes_per_task, [f"{scores.tasks} tasks"]
    parts += [f"mean@{k} {scores.mean}"] if scores.mean else []
    parts += [f"pass@{k} {scores.pass_at[str(k)]}"] if scores.mean and k > 1 else []
    parts += [f"{len(scores.failed_tasks)} more could not be run"] if scores.failed_tasks else []
    return ", ".join(parts)


def pass_at(k: int, passed: int, episodes: int) -> float:
    """The share of all sets of k of a task's episodes in which one passed, which is free of bias."""
    return 1 - math.comb(episodes - passed, k) / math.comb(episodes, k)


def estimate(scores: Sequence[float]) -> Estimate:
    """The mean of a score between 0 and 1 for each task. A task's episodes tend to agree, so it counts once.

    As in Agresti and Coull's interval, about two tasks that score 0 and two that score 1 are added. Without
    them, a few tasks that happen to score alike would give an interval of no width.
    """
    mean, added = statistics.fmean(scores), _Z**2 / 2
    count = len(scores) + 2 * added
    centre = (sum(scores) + added) / count
    squares = sum((score - centre) ** 2 for score in scores) + added * (centre**2 + (1 - centre) ** 2)
    margin = _Z * math.sqrt(squares) / count
    return Estimate(mean, max(0.0, centre - margin), min(1.0, centre + margin))


def _scores(outcomes: Sequence[Outcome], episodes: int) -> Scores:
    groups = [outcome.group for outcome in outcomes if outcome.group]
    passes = [sum(verdict.alpha == 1 for verdict in group.verdict.verdicts) for group in groups]
    ks = sorted({*(2**power for power in range(episodes.bit_length())), episodes}) if groups else []
    rates = reward_rates(groups)
    return Scores(
        episodes,
        len(groups),
        [Failure(each.task, each.failure, each.is_lasting) for each in outcomes if not each.group],
        sum(group.retried_episodes for group in groups),
        estimate([passed / episodes for passed in passes]) if groups else None,
        {str(k): estimate([pass_at(k, passed, episodes) for passed in passes]) for k in ks},
        rates["beta_rate"],
        rates["gamma_rate"],
        ending_rates(groups),
        valid_rate=rates.get("valid_rate"),
        completion_rate=rates.get("completion_rate"),
    )
