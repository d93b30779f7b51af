"""Keeps the parts of a status in step with each other, and says which changes are worth an event."""

from datetime import datetime
from typing import Any, NamedTuple

from leanagentrl.spec.progress import Progress
from leanagentrl.spec.status import Condition, Status
from leanagentrl_operator.causes import BACKING_OFF, PREPARING, QUEUED, STARTING, Cause

_MAX_TROUBLE = 1024
_EXPECTED = ("", STARTING, PREPARING, QUEUED, BACKING_OFF)


class Event(NamedTuple):
    type: str
    reason: str
    message: str


def timestamp(time: datetime) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ")


def changed(status: Status, cause: Cause, **more: Any) -> Status:
    return status.model_copy(update=cause._asdict() | more)


def with_progress(status: Status, progress: Progress | None) -> Status:
    if progress is None:
        return status
    # A coordinator reports 0 until it has read the run directory, and finding it again is no progress.
    last = status.progress or Progress()
    # After a restart it has no figures yet.
    news = progress.model_dump(by_alias=False, exclude_unset=True, exclude_none=True)
    news |= {key: round(value, 3) for key, value in news.items() if isinstance(value, float)}
    news |= {
        "checkpoint": max(last.checkpoint, progress.checkpoint),
        "preparing": progress.preparing and progress.preparing[:_MAX_TROUBLE],
        "trouble": progress.trouble[:_MAX_TROUBLE],
    }
    failures = 0 if progress.checkpoint > last.checkpoint else status.failures
    return status.model_copy(update={"progress": last.model_copy(update=news), "failures": failures})


def completed(status: Status, generation: int, now: datetime) -> Status:
    """Fills in all that follows from the phase and the reason."""
    time = timestamp(now)
    holds = {
        "Progressing": status.phase == "Running" and status.reason in ("", STARTING),
        **{phase: status.phase == phase for phase in ("Suspended", "Succeeded", "Failed")},
    }
    since = {(each.type, each.status): each.last_transition_time for each in status.conditions}
    conditions = []
    for kind, is_true in holds.items():
        cause = Cause(status.reason, status.message) if is_true or kind == "Progressing" else Cause()
        fields = {"type": kind, "status": str(is_true), "observedGeneration": generation}
        fields |= {"reason": cause.reason or status.phase, "message": cause.message}
        fields["lastTransitionTime"] = since.get((kind, "True" if is_true else "False"), time)
        conditions.append(Condition.model_validate(fields))
    update = {
        "conditions": conditions,
        "observed_generation": generation,
        "start_time": None if status.phase == "Suspended" else status.start_time or time,
        "completion_time": status.completion_time or (time if status.finished else None),
    }
    if status.progress and status.phase != "Running":
        update["progress"] = status.progress.model_copy(update={"preparing": None, "trouble": ""})
    return status.model_copy(update=update)


def event(before: Status, after: Status) -> Event | None:
    if after.restarts > before.restarts:
        return Event("Warning", after.reason, f"restarting from the last checkpoint: {after.last_failure}")
    if after.reason != before.reason and after.reason not in _EXPECTED:
        return Event("Warning", after.reason, after.message)
    if after.phase != before.phase:
        if after.phase == "Failed":
            return Event("Warning", after.reason, after.message)
        return Event("Normal", after.phase, f"the job went from {before.phase} to {after.phase}")
    return None
