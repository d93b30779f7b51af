"""What the pods of all roles share."""

from collections.abc import Mapping, Sequence

from leanagentrl.manifests.names import CACHE, DATA_VOLUME, VOLUME, Manifest, child_name
from leanagentrl.manifests.settings import Settings
from leanagentrl.spec.job import Job
from leanagentrl.spec.roles import Accelerated, Pods

Environment = Mapping[str, str | Manifest]
"""Each value is a text, or says where Kubernetes finds one."""

_USER = 1000


def container_of(
    settings: Settings, name: str, image: str, command: Sequence[str], size: Pods, environment: Environment
) -> Manifest:
    return {
        "name": name,
        "image": image,
        "imagePullPolicy": settings.images.pull_policy,
        # Kubernetes would otherwise replace $(NAME) in a user's text, with a secret if it names one.
        "command": [word.replace("$", "$$") for word in command],
        "env": [
            {"name": variable, "value" if isinstance(value, str) else "valueFrom": value}
            for variable, value in environment.items()
        ],
        "resources": _resources(size),
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }


def _resources(size: Pods) -> Manifest:
    """A pod that requests nothing would be starved and killed before any of its job's sandboxes."""
    gpus = size.gpus if isinstance(size, Accelerated) else None
    least = {"cpu": str(2 * gpus), "memory": f"{8 * gpus}Gi"} if gpus else {"cpu": "50m", "memory": "256Mi"}
    limits: Manifest = {"memory": size.memory} if size.memory else {}
    limits |= {"nvidia.com/gpu": gpus} if gpus else {}
    return {"requests": least | limits | ({"cpu": str(size.cpus)} if size.cpus else {}), "limits": limits}


def pod_of(job: Job, container: Manifest) -> Manifest:
    return {
        "containers": [container],
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "imagePullSecrets": [{"name": secret} for secret in job.spec.image_pull_secrets],
        "shareProcessNamespace": True,  # As process 1, Python would ignore SIGTERM and reap no orphans.
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": _USER,
            "runAsGroup": _USER,
            "fsGroup": _USER,
            "fsGroupChangePolicy": "OnRootMismatch",
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }


def with_storage(job: Job, settings: Settings, pod: Manifest) -> Manifest:
    claim = job.spec.storage.claim_name or settings.claim_name
    mount(pod, DATA_VOLUME, VOLUME, {"persistentVolumeClaim": {"claimName": claim}})
    mount(pod, "shared-memory", "/dev/shm", {"emptyDir": {"medium": "Memory"}})
    container = pod["containers"][0]
    container["workingDir"] = VOLUME  # Where a job's relative paths start.
    caches = {"HF_HOME": f"{CACHE}/huggingface", "LARL_CACHE": CACHE}
    container["env"] += [{"name": name, "value": folder} for name, folder in caches.items()]
    return pod


def mount(pod: Manifest, name: str, path: str, source: Manifest) -> None:
    pod.setdefault("volumes", []).append({"name": name, **source})
    pod["containers"][0].setdefault("volumeMounts", []).append({"name": name, "mountPath": path})


def own_field(field: str) -> Manifest:
    return {"fieldRef": {"fieldPath": field}}


def job_secret(job: Job, key: str) -> Manifest:
    return {"secretKeyRef": {"name": child_name(job), "key": key}}
