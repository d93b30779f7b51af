"""When a group with no signal is worth replacing."""

import time
from collections import deque
from collections.abc import Callable

from leanagentrl.spec.method import SPARE_TIME_REPLACEMENTS, Training


class Replacing:
    """A replacement that has begun is always waited for, or the long ones would be dropped. So by default one
    begins only if it should end while the learner is still busy with earlier batches. Where the learner waits
    for the samplers, replacing gives more signal in an update, and no more in an hour."""

    def __init__(self, training: Training, clock: Callable[[], float] = time.monotonic) -> None:
        self._bound = training.replacements
        self._clock = clock
        self._group_seconds: deque[float] = deque(maxlen=2 * training.tasks_per_update)
        self._update_seconds = deque([0.0], maxlen=2)  # The first update alone is slow to no purpose.
        self._version = 0
        self._updating_since: float | None = None

    def group_took(self, seconds: float) -> None:
        self._group_seconds.append(seconds)

    def update_began(self) -> None:
        self._updating_since = self._clock()

    def learner_is_at(self, version: int) -> None:
        if self._updating_since is not None:
            self._update_seconds.append(self._clock() - self._updating_since)
        self._version, self._updating_since = version, None

    def allows(self, update: int, tried: int) -> bool:
        """Whether a place in the batch for weights `update` gets one more, after `tried` replacements."""
        if self._bound is not None:
            return tried < self._bound
        pace = min(self._update_seconds)
        done = 0 if self._updating_since is None else min(pace, self._clock() - self._updating_since)
        spare = (update - self._version) * pace - done
        return tried < SPARE_TIME_REPLACEMENTS and spare > max(self._group_seconds)
