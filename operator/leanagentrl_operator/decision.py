"""From a job and what exists, to its status and what to change. Pure, so any pass can be repeated."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from pydantic import ValidationError

from leanagentrl.errors import InputError
from leanagentrl.manifests.children import check_templates, render
from leanagentrl.manifests.names import BAD_INPUT_EXIT, METRICS_PORT, Manifest
from leanagentrl.manifests.settings import Settings
from leanagentrl.spec.job import Job
from leanagentrl.spec.progress import Progress
from leanagentrl.spec.reading import validate
from leanagentrl.spec.status import Status
from leanagentrl_operator import backoff, causes, pods, restarts, writes
from leanagentrl_operator.causes import Cause
from leanagentrl_operator.status import changed, completed, with_progress
from leanagentrl_operator.writes import Write

POLL_SECONDS = 10
_UNHEARD = Progress(preparing=f"starting, and has not yet answered on port {METRICS_PORT}")
_DEADLINE = "DeadlineExceeded"


@dataclass(frozen=True)
class Seen:
    resource: Manifest
    children: Sequence[Manifest]
    """What carries the job's uid, but for its sandboxes, and its Secret, which the operator may not read."""
    now: datetime
    claim: Manifest | None = None
    progress: Progress | None = None


@dataclass(frozen=True)
class Decision:
    """The status is written first, so that a pod's end is on record before the pod is deleted."""

    status: Status
    writes: Sequence[Write] = ()
    again_in: float | None = None
    """The seconds until something may be due that no event announces."""


def decide(seen: Seen, settings: Settings) -> Decision:
    status = with_progress(Status.model_validate(seen.resource.get("status", {})), seen.progress)
    claim = claim_name(seen.resource, seen.children, settings)
    decision = _decide(status.model_copy(update={"claim_name": claim}), seen, settings)
    after = decision.status
    is_same_work = bool(decision.writes) and (after.phase, after.start) == (status.phase, status.start)
    # A refusal stands until the writes are let through. An upgrade is on record in its reason alone.
    if is_same_work and status.reason in causes.REFUSALS and after.reason != causes.UPGRADING:
        after = changed(after, Cause(status.reason, status.message))
    return replace(decision, status=completed(after, seen.resource["metadata"]["generation"], seen.now))


def claim_name(resource: Manifest, children: Sequence[Manifest], settings: Settings) -> str:
    """On another claim, a restart would find no run, and begin again. An earlier release recorded none."""
    named = (resource["spec"].get("storage", {}), resource.get("status", {}))
    known = (*(each.get("claimName") for each in named), *map(pods.claim, children))
    return next(filter(None, known), settings.claim_name)


def _decide(status: Status, seen: Seen, settings: Settings) -> Decision:
    spec = seen.resource["spec"]
    if status.finished:
        return _finish(status, seen)
    if outcome := _outcome(status, seen):
        return _finish(outcome, seen)
    if spec.get("suspend") or status.phase == "Suspending":  # Once begun, it is carried through.
        return _suspend(status, seen)

    seconds_left = _seconds_left(status.start_time, spec.get("activeDeadlineSeconds"), seen.now)
    if seconds_left == 0:
        cause = Cause(_DEADLINE, f"activeDeadlineSeconds ({spec['activeDeadlineSeconds']}) is spent")
        return _finish(changed(status, cause, phase="Failed"), seen)

    try:
        document = {key: value for key, value in seen.resource.items() if key != "status"}
        job = validate(document, Job, pods.name(seen.resource))
        wanted = render(job, settings.model_copy(update={"claim_name": status.claim_name}), status.start)
    except InputError as error:
        cause = causes.of_bad_spec(str(error))
        is_held = "status" in seen.resource or cause.reason == causes.OPERATOR_OUTDATED
        return Decision(changed(status, cause, phase=status.phase if is_held else "Failed"))

    decision = _run(status, job, wanted, seen)
    try:
        check_templates(job, settings)
    except InputError as error:
        if not decision.status.finished:  # A change to the chart mends it, so it is not final.
            allowed = [write for write in decision.writes if write.verb == "delete"]
            decision = Decision(changed(decision.status, Cause("NotAllowed", str(error))), allowed)
    delays = [seconds for seconds in (decision.again_in, seconds_left) if seconds is not None]
    return replace(decision, again_in=min(delays, default=None))


def coordinator(status: Status, children: Sequence[Manifest]) -> Manifest | None:
    return next(
        (pod for pod in children if pods.is_coordinator(pod) and pods.start(pod) == status.start), None
    )


def _outcome(status: Status, seen: Seen) -> Status | None:
    """A run's own last word, which no restart would change."""
    if not (pod := coordinator(status, seen.children)):
        return None
    ending = pods.ending(pod)
    # At a restart the same input was taken before, so the volume or a service is more likely at fault.
    if ending.get("exitCode") == BAD_INPUT_EXIT and not status.restarts:
        return changed(status, causes.of_bad_input(ending.get("message", "")), phase="Failed")
    if ending.get("exitCode") != 0:
        return None
    with suppress(ValidationError):  # It ended between two polls, and left its last figures.
        status = with_progress(status, Progress.model_validate_json(ending.get("message", "")))
    spec = seen.resource["spec"]
    last = spec["training"]["updates"] if spec["tasks"].get("train") else 0
    progress = (status.progress or Progress()).model_copy(update={"step": last, "checkpoint": last})
    return changed(status, Cause(), phase="Succeeded", progress=progress)


def _run(status: Status, job: Job, wanted: Sequence[Manifest], seen: Seen) -> Decision:
    head = coordinator(status, seen.children)
    if head and pods.is_deleted(head) and pods.is_running(head, seen.now):  # Its node is being drained, say.
        cause = Cause("Checkpointing", f"pod {pods.name(head)} was deleted, and is saving the run")
        saving = status if status.reason == causes.UPGRADING else changed(status, cause)
        return Decision(saving, again_in=POLL_SECONDS)

    group = restarts.group_of(wanted, seen.children)
    if failure := restarts.failure(status, group, head):
        status = backoff.after_failure(status, failure, job.spec.backoff_limit, seen.now)
        if status.finished:
            return _finish(status, seen)
        return Decision(status, writes.to_restart(seen.children), backoff.pause_left(status, seen.now))
    if pause := backoff.pause_left(status, seen.now):
        cause = Cause(causes.BACKING_OFF, f"restarting at {status.restart_time}: {status.last_failure}")
        return Decision(changed(status, cause), writes.to_restart(seen.children), pause)

    current = [child for child in seen.children if pods.start(child) in (None, status.start)]
    if head and (upgrade := restarts.upgrade(wanted, current)):
        return Decision(changed(status, upgrade), [Write("delete", head)], POLL_SECONDS)

    todo = writes.to_run(wanted, seen.children, seen.now)
    has_started = all(pod and pods.phase(pod) == "Running" for pod in group.values())
    if has_started and status.phase != "Running" and not seen.progress:
        status = with_progress(status, _UNHEARD)
    cause = causes.of_delay(current, seen.claim, status.progress if has_started else None, seen.now)
    cause = causes.of_lost_quota(cause, seen.children, seen.now)
    if not has_started and any(write.verb == "create" for write in todo):
        cause = Cause(causes.STARTING, "creating pods")
    status = changed(status, cause, phase="Running" if has_started else "Pending")
    return Decision(status, todo, POLL_SECONDS if head and pods.phase(head) == "Running" else None)


def _suspend(status: Status, seen: Seen) -> Decision:
    todo = writes.to_stop(seen.children, seen.now, checkpoint=True, keep_log=False)
    left = [pod for pod in seen.children if pod["kind"] == "Pod" and not pods.is_lost(pod, seen.now)]
    left = [pod for pod in left if not pods.has_ended(pod)]
    if todo or left:
        return Decision(changed(status, causes.of_stopping(left), phase="Suspending"), todo, POLL_SECONDS)
    suspensions = status.suspensions + (status.phase != "Suspended")
    return Decision(changed(status, Cause(), phase="Suspended", suspensions=suspensions))


def _finish(status: Status, seen: Seen) -> Decision:
    """A coordinator that has ended holds nothing, and stays for its log."""
    todo = writes.to_stop(seen.children, seen.now, checkpoint=status.reason == _DEADLINE, keep_log=True)
    if todo or any(pods.is_coordinator(pod) and pods.is_running(pod, seen.now) for pod in seen.children):
        return Decision(status, todo, POLL_SECONDS)
    left = _seconds_left(
        status.completion_time, seen.resource["spec"].get("ttlSecondsAfterFinished"), seen.now
    )
    return (
        Decision(status, [Write("delete", seen.resource)]) if left == 0 else Decision(status, again_in=left)
    )


def _seconds_left(since: str | None, allowed: int | None, now: datetime) -> float | None:
    if since is None or allowed is None:
        return None
    return max(0, allowed - (now - datetime.fromisoformat(since)).total_seconds())
