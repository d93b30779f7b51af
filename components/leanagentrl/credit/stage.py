"""Stage-normalised advantages: a step's reward is compared with the group's in the same stage."""

import statistics
from collections import Counter, defaultdict

from leanagentrl.credit.baseline import Baseline
from leanagentrl.credit.outcome import outcome_advantages
from leanagentrl.episode.verdicts import GroupVerdict, Verdict, Visit


def stage_advantages(group: GroupVerdict, std_floor: float) -> list[list[float]]:
    if not group.gate_open or group.fell_back:
        return outcome_advantages(group, std_floor)
    entries = defaultdict(list)
    for verdict in group.verdicts:
        for stage, reward in stage_rewards(verdict).items():
            entries[stage].append(reward)
    baselines = {stage: Baseline.of(means, std_floor) for stage, means in entries.items()}
    return [_episode_advantages(verdict, baselines) for verdict in group.verdicts]


def stage_rewards(verdict: Verdict) -> dict[str, float]:
    """The mean in each stage, so that long episodes do not dominate."""
    rewards = defaultdict(list)
    for step in verdict.steps:
        if not (visit := verdict.visits[step.visit]).unknown:
            rewards[visit.stage].append(step.reward)
    for unvisited in verdict.unvisited:
        rewards[unvisited.stage].append(unvisited.reward)
    return {stage: statistics.mean(each) for stage, each in rewards.items()}


def _episode_advantages(verdict: Verdict, baselines: dict[str, Baseline]) -> list[float]:
    if not verdict.steps:
        return []
    passes = Counter(visit.formal or visit.stage for visit in verdict.visits if visit.beta == 1)
    passes.update(each.stage for each in verdict.unvisited if each.beta == 1)

    def advantage(visit: Visit, reward: float) -> float:
        if visit.unknown:
            return 0.0
        value = baselines[visit.stage].advantage(reward)
        # Passing visits share their credit, or looping through an easy stage would multiply it.
        return value / passes[visit.formal or visit.stage] if visit.beta == 1 and value > 0 else value

    advantages = [advantage(verdict.visits[step.visit], step.reward) for step in verdict.steps]
    # Without this, quitting early would beat trying and failing.
    for unvisited in verdict.unvisited:
        value = advantage(Visit(unvisited.stage, unvisited.beta), unvisited.reward)
        # A missed stage has no γ, so it may be above the mean of those who tried.
        advantages[unvisited.step] += value if unvisited.beta == 1 else min(value, 0)
    return advantages
