"""When a run that has failed starts again, and when it is given up."""

from datetime import datetime, timedelta

from leanagentrl.spec.status import Status
from leanagentrl_operator.causes import DISRUPTED, UPGRADED, Cause
from leanagentrl_operator.status import changed, timestamp

_FIRST_PAUSE_SECONDS = 30
_LONGEST_PAUSE_SECONDS = 600


def after_failure(status: Status, failure: Cause, limit: int, now: datetime) -> Status:
    """One failure restarts the run at once. More in a row wait, so that an outage cannot spend the limit."""
    failures, pause = status.failures, 0
    if failure.reason not in (DISRUPTED, UPGRADED):
        if failures >= limit:
            cause = Cause(failure.reason, f"backoffLimit ({limit}) is spent: {failure.message}")
            return changed(status, cause, phase="Failed")
        pause = min(_FIRST_PAUSE_SECONDS << (failures - 1), _LONGEST_PAUSE_SECONDS) if failures else 0
        failures += 1
    return changed(
        status,
        failure,
        phase="Pending",
        restarts=status.restarts + 1,
        failures=failures,
        last_failure=failure.message,
        restart_time=timestamp(now + timedelta(seconds=pause)),
    )


def pause_left(status: Status, now: datetime) -> float:
    due = datetime.fromisoformat(status.restart_time) if status.restart_time else now
    return max(0, (due - now).total_seconds())
