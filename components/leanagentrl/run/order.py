"""The order of the tasks. It is a function of the seed, so a checkpoint needs only a position in it."""

import math
import random
from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache

from leanagentrl.tasks.task import Task

_HALF = Fraction(1, 2)


class TaskOrder:
    """Sources with weights take turns, and each goes through epochs of its own. The rest count as one."""

    def __init__(self, tasks: Sequence[Task], seed: int) -> None:
        self._seed = seed
        pools: dict[tuple[str, float], list[Task]] = defaultdict(list)
        for task in tasks:
            pools[(f"{seed}/{task.source}", task.weight) if task.weight else (str(seed), 1)].append(task)
        self._pools = [(key, pool) for (key, _), pool in pools.items()]
        self._weights = [Fraction(weight) for _, weight in pools]

    def task(self, draw: int) -> Task:
        """Each task comes once in an epoch."""
        source, turn = _whose_turn(self._weights, draw)
        key, pool = self._pools[source]
        epoch, place = divmod(turn, len(pool))
        return pool[_shuffled(len(pool), f"{key}/{epoch}")[place]]

    def substitute(self, draw: int, number: int) -> Task:
        """A task to take the place of one that cannot be run or gave no signal, and keep the mix."""
        _, pool = self._pools[_whose_turn(self._weights, draw)[0]]
        return random.Random(f"{self._seed}/{draw}/{number}").choice(pool)


def _whose_turn(weights: Sequence[Fraction], draw: int) -> tuple[int, int]:
    """The source of a draw, and how many draws it has had before.

    A source's turn k is due at the time (k + 1/2) / weight, so every batch is close to the mix. This
    starts at a time a little before the draw's, and steps forward."""
    time = max(0, draw - len(weights)) / sum(weights, Fraction())
    turns = [math.floor(time * weight + _HALF) for weight in weights]
    while True:
        source = min(range(len(weights)), key=lambda each: (turns[each] + _HALF) / weights[each])
        if sum(turns) == draw:
            return source, turns[source]
        turns[source] += 1


@lru_cache(maxsize=128)
def _shuffled(count: int, key: str) -> list[int]:
    return random.Random(key).sample(range(count), count)
