"""Chooses the estimator that a job names."""

from leanagentrl.credit.monte_carlo import monte_carlo_advantages
from leanagentrl.credit.outcome import outcome_advantages
from leanagentrl.credit.stage import stage_advantages
from leanagentrl.credit.summed import summed_advantages
from leanagentrl.credit.turn import turn_advantages
from leanagentrl.episode.verdicts import GroupVerdict
from leanagentrl.spec.method import Training


def advantages(group: GroupVerdict, training: Training) -> list[list[float]]:
    """A game's stages are its turns. Held-out games have no estimates, and are never trained on."""
    games = [(verdict.game, verdict.alpha == 1) for verdict in group.verdicts if verdict.game]
    if training.estimator == "outcome":
        return outcome_advantages(group, training.std_floor)
    if training.estimator == "summed" and not group.fell_back:
        return summed_advantages(group, training.std_floor)
    if not games:
        return stage_advantages(group, training.std_floor)
    if any(game.estimates for game, _ in games):
        return [monte_carlo_advantages(game.estimates, passed) for game, passed in games]
    return turn_advantages(group, training.std_floor)
