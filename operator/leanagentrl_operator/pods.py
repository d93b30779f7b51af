"""Reads what Kubernetes says of a pod, or of another child."""

from datetime import datetime, timedelta

from leanagentrl.manifests.names import DATA_VOLUME, RESTART_LABEL, ROLE_LABEL, Manifest

# How long after its grace period a pod may linger before its node is taken for lost.
_LINGER = timedelta(seconds=30)


def name(child: Manifest) -> str:
    return str(child["metadata"]["name"])


def role(child: Manifest) -> str | None:
    found: str | None = child["metadata"]["labels"].get(ROLE_LABEL)
    return found


def start(child: Manifest) -> int | None:
    """None for what outlives a restart."""
    label = child["metadata"]["labels"].get(RESTART_LABEL)
    return None if label is None else int(label)


def phase(pod: Manifest) -> str:
    return str(pod.get("status", {}).get("phase", "Pending"))


def claim(child: Manifest) -> str | None:
    """The one that a pod has as the job's volume."""
    volumes = (each for each in child.get("spec", {}).get("volumes", []) if each["name"] == DATA_VOLUME)
    return next((each["persistentVolumeClaim"]["claimName"] for each in volumes), None)


def is_coordinator(child: Manifest) -> bool:
    return child["kind"] == "Pod" and role(child) == "coordinator"


def is_deleted(child: Manifest) -> bool:
    return "deletionTimestamp" in child["metadata"]


def has_ended(pod: Manifest) -> bool:
    """The container of a pod that never restarts is seen to end a moment before the pod is."""
    is_final = pod["spec"].get("restartPolicy") == "Never"
    return phase(pod) in ("Succeeded", "Failed") or (is_final and bool(ending(pod)))


def is_lost(pod: Manifest, now: datetime) -> bool:
    """A pod on a lost node is marked for deletion, and never seen to end."""
    if not is_deleted(pod):
        return False
    evicted = condition(pod, "DisruptionTarget").get("reason") == "DeletionByTaintManager"
    unready = condition(pod, "Ready").get("status") == "False"
    return (evicted and unready) or now > datetime.fromisoformat(
        pod["metadata"]["deletionTimestamp"]
    ) + _LINGER


def disruption(pod: Manifest) -> str | None:
    """Why the cluster or Kueue is taking it away. An eviction by its kubelet may be the pod's own doing."""
    marks = (condition(pod, kind) for kind in ("DisruptionTarget", "TerminationTarget"))
    reasons = (mark.get("reason") for mark in marks if mark.get("status") == "True")
    return next((reason for reason in reasons if reason != "TerminationByKubelet"), None)


def is_running(pod: Manifest, now: datetime) -> bool:
    return phase(pod) == "Running" and not has_ended(pod) and not is_lost(pod, now)


def ending(pod: Manifest) -> Manifest:
    """The `exitCode`, `reason` and `message` of its main container, as far as they are known."""
    main: Manifest = next((each["state"] for each in _containers(pod) if each["name"] == role(pod)), {})
    return dict(main.get("terminated", {}))


def state(pod: Manifest, kind: str, when: str = "state") -> Manifest:
    """That of the first container which is in that state, and not ready."""
    states = (each.get(when, {}) for each in _containers(pod) if not each.get("ready"))
    return next((each[kind] for each in states if kind in each), {})


def unpulled(pod: Manifest) -> list[str]:
    """The containers whose image cannot be pulled."""
    waits = {each["name"]: each.get("state", {}).get("waiting", {}) for each in _containers(pod)}
    return [name for name, wait in waits.items() if "Image" in wait.get("reason", "")]


def condition(child: Manifest, kind: str) -> Manifest:
    return next((each for each in child.get("status", {}).get("conditions", []) if each["type"] == kind), {})


def _containers(pod: Manifest) -> list[Manifest]:
    return list(pod.get("status", {}).get("containerStatuses", []))
