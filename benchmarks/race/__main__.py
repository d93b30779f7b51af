"""Wall time from a cold process to 80% on the demo's held-out tasks, beside TRL: `python -m benchmarks.race`.

Each trainer takes the learning rate that is quickest for it on a seed that is not compared. Both are tried on
the held-out tasks by the same code, off the clock."""

import os
import statistics

from benchmarks.measuring import report
from benchmarks.race.timing import seconds_to_goal

SEEDS = (0, 1, 2)
TUNING_SEED = 3
LEARNING_RATES = (2e-5, 4e-5, 8e-5)
LIMIT_SECONDS = 480.0


def mean_seconds(trainer: str) -> float:
    trials: dict[float, float] = {}
    for rate in LEARNING_RATES:  # A trial that is behind the best so far cannot win.
        trials[rate] = seconds_to_goal(
            trainer, TUNING_SEED, rate, min(trials.values(), default=LIMIT_SECONDS)
        )
    best = min(trials, key=trials.__getitem__)
    return statistics.fmean(seconds_to_goal(trainer, seed, best, LIMIT_SECONDS) for seed in SEEDS)


if __name__ == "__main__":
    os.environ["TRL_EXPERIMENTAL_SILENCE"] = "1"
    ours, theirs = mean_seconds("ours"), mean_seconds("peer")
    report("seconds to an 80% held-out pass rate, against TRL", ours, theirs, theirs / ours, 2)
