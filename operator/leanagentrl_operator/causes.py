"""Why a job cannot go on, in the words that `kubectl describe` shows."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from leanagentrl.manifests.names import Manifest
from leanagentrl.spec.progress import Progress
from leanagentrl_operator import pods

_MAX_MESSAGE = 4096
_SILENT_UPDATES = 5
_SLOW_START = timedelta(minutes=10)
_UNBOUND = "VolumeUnbound"
_SELECTED_NODE = "volume.kubernetes.io/selected-node"
_LEAN_POSITION = re.compile(r"lean\S*:\d+:\d+:")


class Cause(NamedTuple):
    reason: str = ""
    message: str = ""


STARTING = "Starting"
PREPARING = "Preparing"
QUEUED = "Queued"
BACKING_OFF = "BackingOff"
DISRUPTED = "Disrupted"
UPGRADING = "Upgrading"
UPGRADED = "Upgraded"
OPERATOR_OUTDATED = "OperatorOutdated"
OUT_OF_MEMORY = "OutOfMemory"
REFUSALS = ("QuotaExceeded", "Refused")


def of_refusal(message: str) -> Cause:
    """The API server would not create a child."""
    is_quota = "exceeded quota" in message or "failed quota" in message
    return Cause("QuotaExceeded" if is_quota else "Refused", message[:_MAX_MESSAGE])


def of_bad_input(message: str) -> Cause:
    return Cause("LeanError" if _LEAN_POSITION.search(message) else "InvalidInput", message)


def of_bad_spec(message: str) -> Cause:
    """The API server refuses an unknown field, so one that it took is of a later release."""
    if fields := re.findall(r"(\S+): unknown field", message):
        problem = f"the CRD has {', '.join(fields)}, which this namespace's operator does not know"
        return Cause(OPERATOR_OUTDATED, f"{problem}; upgrade its chart")
    return of_bad_input(message)


def of_ending(pod: Manifest, container: Manifest) -> Cause:
    if pod["status"].get("reason") or not container:  # Evicted, say, which a container cannot tell.
        message = _explained(f"pod {pods.name(pod)} ended", pod["status"])
    else:
        message = _explained(f"pod {pods.name(pod)} exited {container['exitCode']}", container)
    is_memory = re.search("OOMKilled|out of memory|low on resource: memory", message)
    return Cause(OUT_OF_MEMORY if is_memory else "PodFailed", message)


def of_delay(
    children: Sequence[Manifest], claim: Manifest | None, progress: Progress | None, now: datetime
) -> Cause:
    """The most telling of all that holds a job up. A pod that is only starting says the least."""
    causes = [cause for child in children if (cause := _of_child(child, now))]
    found = [
        *(_of_claim(claim, children, causes) if claim and causes else ()),
        *causes,
        *_of_run(progress or Progress()),
    ]
    return min(found, key=lambda cause: cause.reason == STARTING, default=Cause())


def of_stopping(left: Sequence[Manifest]) -> Cause:
    """It is no trouble, so it has no reason."""
    if any(pods.is_coordinator(pod) and pods.phase(pod) == "Running" for pod in left):
        return Cause(message="the coordinator finishes its update, and saves the run")
    return Cause(message=f"waiting for pod {pods.name(left[0])} to end" if left else "")


def of_lost_quota(cause: Cause, children: Sequence[Manifest], now: datetime) -> Cause:
    """Kueue holds a group's quota until it has seen every pod end."""
    lost = next((child for child in children if child["kind"] == "Pod" and pods.is_lost(child, now)), None)
    if cause.reason != QUEUED or not lost:
        return cause
    return Cause(
        "NodeLost",
        f"pod {pods.name(lost)} cannot end, and may hold the queue's quota; delete node "
        f"{lost['spec'].get('nodeName')}, or taint it node.kubernetes.io/out-of-service",
    )


def _of_child(child: Manifest, now: datetime) -> Cause | None:
    if child["kind"] == "Deployment":
        failure = pods.condition(child, "ReplicaFailure")
        return of_refusal(failure["message"]) if failure.get("status") == "True" else None
    if child["kind"] != "Pod" or pods.is_deleted(child):
        return None
    if pods.start(child) is not None and pods.has_ended(child):
        return of_ending(child, pods.ending(child))
    if crash := pods.state(child, "terminated") or pods.state(child, "terminated", "lastState"):
        # A ReplicaSet leaves an evicted pod behind, long after it has replaced it.
        return of_ending(child, crash) if pods.phase(child) == "Running" else None
    is_waiting = pods.phase(child) == "Pending" or pods.state(child, "waiting")
    return _of_waiting(child, now) if is_waiting and not pods.has_ended(child) else None


def _of_waiting(pod: Manifest, now: datetime) -> Cause:
    scheduled = pods.condition(pod, "PodScheduled")
    detail = scheduled if scheduled.get("status") == "False" else pods.state(pod, "waiting")
    message = _explained(f"waiting for pod {pods.name(pod)}", detail)
    match detail.get("reason", "ContainerCreating"):
        case "ContainerCreating" | "PodInitializing":
            since = scheduled.get("lastTransitionTime") if scheduled.get("status") == "True" else None
            if since and now > datetime.fromisoformat(since) + _SLOW_START:
                advice = "its events say whether an image is still being pulled or a volume will not mount"
                return Cause("SlowStart", f"{message}; {advice}")
            return Cause(STARTING, message)
        case "SchedulingGated":
            return Cause(QUEUED, message)
        case "Unschedulable" | "SchedulerError" if re.search("(?i)persistentvolume|VolumeBinding", message):
            return Cause(_UNBOUND, message)
        case reason:
            return Cause("ImagePull" if "Image" in reason else reason, message)


def _of_claim(claim: Manifest, children: Sequence[Manifest], causes: Sequence[Cause]) -> Iterator[Cause]:
    """Kubernetes reports a volume that it cannot attach in events alone, so the claim is judged instead."""
    name, modes = pods.name(claim), claim["spec"]["accessModes"]
    nodes = {child["spec"].get("nodeName") for child in children if pods.claim(child) == name} - {None}
    # A class may bind only once a pod has been given a node. The scheduler then waits, and says nothing.
    is_awaited = _SELECTED_NODE in claim["metadata"].get("annotations", {}) or _UNBOUND in dict(causes)
    if claim["spec"].get("volumeMode") == "Block":
        yield Cause("VolumeMode", f"claim {name} is a Block volume; use one with a file system")
    elif "ReadWriteMany" not in modes and ("ReadWriteOnce" not in modes or len(nodes) > 1):
        yield Cause("VolumeMode", f"claim {name} is {', '.join(modes)}, but the pods need ReadWriteMany")
    elif is_awaited and claim.get("status", {}).get("phase") == "Pending":
        kind = claim["spec"].get("storageClassName")
        asked = f"{', '.join(modes)}, of {f'class {kind}' if kind else 'no class'}"
        yield Cause(_UNBOUND, f"claim {name} ({asked}) is not bound; `kubectl describe pvc {name}` says why")


def _of_run(progress: Progress) -> Iterator[Cause]:
    if progress.trouble:
        yield Cause("Waiting", progress.trouble)
    if progress.preparing:
        yield Cause(PREPARING, f"the coordinator is {progress.preparing}")
    if (updates := progress.updates_without_signal) >= _SILENT_UPDATES:
        yield Cause(
            "NoLearningSignal",
            f"no episode had an advantage in the last {updates} updates; "
            "the tasks may all be too hard or too easy for this model",
        )


def _explained(what: str, cause: Manifest) -> str:
    parts = [what, cause.get("reason"), cause.get("message", "").strip()[-_MAX_MESSAGE:]]
    return ": ".join(part for part in parts if part and part != "Error")
