"""Wall time from a cold process to 80% on the demo's held-out tasks, beside TRL: `python -m benchmarks.race`.

Each trainer takes the learning rate that is quickest for it on a seed that is not compared. Both are tried on
the held-out tasks by the same code, off the clock."""

import importlib
import multiprocessing
import os
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from benchmarks.measuring import report

SEEDS = (0, 1, 2)
TUNING_SEED = 3
LEARNING_RATES = (2e-5, 4e-5, 8e-5)
LIMIT_SECONDS = 480.0


def _train(trainer: str, *settings: float) -> float | None:
    seconds: float | None = importlib.import_module(f"benchmarks.race.{trainer}").train(*settings)
    return seconds


def seconds_to_goal(trainer: str, seed: int, learning_rate: float, limit: float) -> float:
    """A run that does not get there counts as doing so at the limit."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), partial(os.dup2, 2, 1)) as process:
        seconds = process.submit(_train, trainer, seed, learning_rate, limit, time.time()).result()
    print(
        f"{trainer}, seed {seed}, learning rate {learning_rate:g}: {seconds} s", file=sys.stderr, flush=True
    )
    return min(seconds or limit, limit)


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
