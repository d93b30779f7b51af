"""The step rewards added up into one score an episode, as a trainer without step credit must take them."""

import statistics

from leanagentrl.credit.baseline import Baseline
from leanagentrl.credit.stage import stage_rewards
from leanagentrl.episode.verdicts import GroupVerdict, Verdict


def summed_advantages(group: GroupVerdict, std_floor: float) -> list[list[float]]:
    # Where the judge failed, the stages add what is usual. Adding nothing would beat those that lost β.
    known = [_added_by_stages(verdict) for verdict in group.verdicts if _is_known(verdict)]
    usual = statistics.mean(known or [0.0])
    scores = [summed_score(each) if _is_known(each) else each.alpha + usual for each in group.verdicts]
    baseline = Baseline.of(scores, std_floor)
    return [
        [baseline.advantage(score)] * len(verdict.steps)
        for score, verdict in zip(scores, group.verdicts, strict=True)
    ]


def summed_score(verdict: Verdict) -> float:
    """α counts once, and so does what each stage adds to it."""
    return verdict.alpha + _added_by_stages(verdict)


def _added_by_stages(verdict: Verdict) -> float:
    return sum(reward - verdict.alpha for reward in stage_rewards(verdict).values())


def _is_known(verdict: Verdict) -> bool:
    return not any(visit.unknown for visit in verdict.visits)
