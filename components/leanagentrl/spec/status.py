"""What the operator says of a job."""

from typing import Literal

from pydantic import Field

from leanagentrl.spec.progress import Observed, Progress

Phase = Literal["Pending", "Running", "Suspending", "Suspended", "Succeeded", "Failed"]

_TIME = Field(default=None, json_schema_extra={"format": "date-time"})


class Condition(Observed):
    type: str
    """`Progressing`, `Suspended`, `Succeeded` or `Failed`."""
    status: Literal["True", "False"]
    """Whether it holds."""
    reason: str
    """The cause, in one word."""
    message: str = ""
    """The cause, in full."""
    observed_generation: int
    """The generation of the spec that it was judged by."""
    last_transition_time: str | None = _TIME
    """When `status` last changed."""


class Status(Observed):
    """What the operator last saw of the job."""

    phase: Phase = "Pending"
    """`Pending` until the coordinator and the learner have started. `Succeeded` and `Failed` are final."""
    reason: str = ""
    """What holds the job up, or why it failed, in one word."""
    message: str = ""
    """What the job is waiting for, or why it failed."""
    conditions: list[Condition] = Field(
        default=[],
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]},
    )
    """The same, in the form that `kubectl wait` reads."""
    observed_generation: int = 0
    """The generation of the spec that the operator has acted on."""
    progress: Progress | None = None
    """What the coordinator last reported."""
    restarts: int = 0
    """How often a failure or an upgrade has restarted the run from its last checkpoint."""
    failures: int = 0
    """The restarts since the run last reached a new checkpoint, which `backoffLimit` bounds."""
    last_failure: str = ""
    """The cause of the last restart."""
    restart_time: str | None = _TIME
    """When the last restart's pods are due."""
    suspensions: int = 0
    """How often the job has been suspended."""
    claim_name: str | None = None
    """The claim that holds the run. A job stays on it, whatever the chart names later."""
    start_time: str | None = _TIME
    """When the job was applied, or last resumed."""
    completion_time: str | None = _TIME
    """When the job succeeded or failed."""

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def start(self) -> int:
        """The number in the names and labels of the pods that should run now."""
        return self.restarts + self.suspensions
