"""One run of one trainer, in a new process."""

import importlib
import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial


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
