"""The figures of a batch of groups: pure functions."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, get_args

from leanagentrl.episode.journal import GroupSummary
from leanagentrl.episode.records import Ending, Episode
from leanagentrl.episode.verdicts import GroupVerdict
from leanagentrl.games.rates import game_rates
from leanagentrl.run.batch import Batch
from leanagentrl.verifier.base import RULES

JUDGING_COUNTS = (
    "unusable_plans",
    "refused_plans",
    "refused_quotes",
    "unknown_visits",
    "fallback_groups",
    "judge_calls",
    "judge_prompt_tokens",
)


def judging_counts(episodes: Sequence[Episode], group: GroupVerdict) -> dict[str, int]:
    judged = [(episode, episode.annotation) for episode in episodes if episode.annotation]
    visits = [visit for verdict in group.verdicts for visit in verdict.visits]
    return {
        "unusable_plans": sum(
            not each.plan and any(step.planning for step in each.steps) for each in episodes
        ),
        "refused_plans": sum(bool(episode.plan) and not said.plan for episode, said in judged),
        "refused_quotes": sum(bool(fact.refusal) for visit in visits for fact in visit.facts),
        "unknown_visits": sum(visit.unknown for visit in visits),
        "fallback_groups": int(group.fell_back),
        "judge_calls": sum(said.calls for _, said in judged),
        "judge_prompt_tokens": sum(said.prompt_tokens for _, said in judged),
    }


def pass_rate(groups: Sequence[GroupSummary]) -> float | None:
    return _mean(verdict.alpha == 1 for group in groups for verdict in group.verdict.verdicts)


def reward_rates(groups: Sequence[GroupSummary]) -> dict[str, Any]:
    """α over episodes, β over stages, and γ over steps. A stage that was never reached counts as failed."""
    verdicts = [verdict for group in groups for verdict in group.verdict.verdicts]
    steps = [step for verdict in verdicts for step in verdict.steps]
    by_stage = defaultdict(list)
    for verdict in verdicts:
        for stage, beta in verdict.betas:
            by_stage[stage].append(beta == 1)
    fired = Counter(rule for step in steps for rule in step.rules)
    return {
        "pass_rate": pass_rate(groups),
        "beta_rate": _mean(held for stage in by_stage.values() for held in stage),
        "gamma_rate": _mean(step.gamma < 0 for step in steps),
        "beta_rate_by_stage": {stage: _mean(held) for stage, held in by_stage.items()},
        "gamma_rate_by_rule": {rule: fired[rule] / max(1, len(steps)) for rule in (*RULES, *fired)},
        "gate_open_rate": _mean(group.verdict.gate_open for group in groups),
        **game_rates(group.verdict for group in groups),
    }


def ending_rates(groups: Sequence[GroupSummary]) -> dict[str, float]:
    endings = Counter(ending for group in groups for ending in group.endings)
    return {ending: endings[ending] / max(1, endings.total()) for ending in get_args(Ending)}


def sampled_tokens(groups: Sequence[GroupSummary]) -> int:
    """With those of their Monte Carlo rollouts."""
    games = [verdict.game for group in groups for verdict in group.verdict.verdicts if verdict.game]
    played = sum(sample.sampled_tokens for group in groups for sample in group.samples)
    return played + sum(game.rollout_tokens for game in games)


def batch_shape(batch: Batch, version: int) -> dict[str, Any]:
    """Lengths and endings are of the drawn groups, and staleness of those that `version` was trained on."""
    samples = [sample for group in batch.drawn for sample in group.samples]
    staleness = [version - min(group.versions, default=version) for group in batch.trained]
    return {
        "episode_steps": _mean(len(sample.advantages) for sample in samples),
        "episode_tokens": _mean(sample.length for sample in samples),
        "sampled_tokens": _mean(sample.sampled_tokens for sample in samples),
        "ending_rate_by_cause": ending_rates(batch.drawn),
        "drawn_signal_rate": _mean(sample.has_signal for sample in samples),
        "signal_rate": _mean(each.has_signal for group in batch.trained for each in group.samples),
        "staleness_mean": _mean(staleness),
        "staleness_max": max(staleness),
    }


def _mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return statistics.fmean(listed) if listed else None
