"""Each job's state, for Prometheus. A job that has failed, or never started, has no coordinator to scrape."""

import time
from collections.abc import Callable, Iterator
from typing import get_args

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from leanagentrl.spec.status import Phase, Status

# A TTL may delete a job in the moment that it fails, and its alert must still fire.
_REMEMBERED_SECONDS = 900


class JobStates(Collector):
    """No label holds a reason or a message, so a job has two series whatever befalls it."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._states: dict[str, tuple[Phase, bool]] = {}
        self._deleted: dict[str, float] = {}

    def note(self, name: str, status: Status) -> None:
        progresses = any((each.type, each.status) == ("Progressing", "True") for each in status.conditions)
        self._states[name] = status.phase, status.phase in ("Pending", "Running") and not progresses
        self._deleted.pop(name, None)

    def note_deleted(self, name: str) -> None:
        if self._states.get(name) == ("Failed", False):
            self._deleted.setdefault(name, self._clock())
        else:
            self._states.pop(name, None)
        self._forget_old()

    def collect(self) -> Iterator[Metric]:
        self._forget_old()
        jobs = GaugeMetricFamily("larl_operator_jobs", "The jobs in each phase.", labels=["phase"])
        phases = [phase for name, (phase, _) in self._states.items() if name not in self._deleted]
        for phase in get_args(Phase):
            jobs.add_metric([phase], phases.count(phase))
        failed = GaugeMetricFamily("larl_job_failed", "1 if the job has failed.", labels=["larl_job"])
        held_up = GaugeMetricFamily(
            "larl_job_held_up", "1 if the job should be progressing, and is not.", labels=["larl_job"]
        )
        for name, (phase, is_held_up) in self._states.items():
            failed.add_metric([name], int(phase == "Failed"))
            held_up.add_metric([name], int(is_held_up))
        yield from (jobs, failed, held_up)

    def _forget_old(self) -> None:
        for name, since in list(self._deleted.items()):
            if self._clock() - since > _REMEMBERED_SECONDS:
                del self._deleted[name], self._states[name]
