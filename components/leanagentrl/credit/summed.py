"""The step rewards added up into one score an episode, as a trainer without step credit must take them."""

from leanagentrl.credit.baseline import Baseline
from leanagentrl.credit.stage import stage_rewards
from leanagentrl.episode.verdicts import GroupVerdict, Verdict


def summed_advantages(group: GroupVerdict, std_floor: float) -> list[list[float]]:
    scores = [summed_score(verdict) for verdict in group.verdicts]
    baseline = Baseline.of(scores, std_floor)
    return [
        [baseline.advantage(score)] * len(verdict.steps)
        for score, verdict in zip(scores, group.verdicts, strict=True)
    ]


def summed_score(verdict: Verdict) -> float:
    """α counts once, and so does what each stage adds to it."""
    return verdict.alpha + sum(reward - verdict.alpha for reward in stage_rewards(verdict).values())
