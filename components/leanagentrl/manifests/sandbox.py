"""The pod in which one episode runs."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from leanagentrl.manifests.names import ROLE_LABEL, Manifest
from leanagentrl.spec.job import GROUP
from leanagentrl.spec.sandbox import Sandbox

OWNER_LABEL = f"{GROUP}/owner-uid"
IMAGE_LABEL = f"{GROUP}/image"
HOLDER_LABEL = f"{GROUP}/holds-image"
"""Marks a pod that only has a node pull an image, and draws its group's sandboxes there."""
READER_LABEL = f"{GROUP}/reads-image"
"""Marks a pod that only shows how an image starts. It follows a holder, and does not relieve it."""

_NODE = "kubernetes.io/hostname"
# CUDA's images ask for all, which is granted wherever NVIDIA's runtime is the default.
NO_GPUS = {"NVIDIA_VISIBLE_DEVICES": "void"}

# A backstop for a pod that its worker failed to delete. It must outlast the model's share of any episode.
_SPARE_SECONDS = 24 * 3600
_MAX_DEADLINE_SECONDS = 2**31 - 1


@dataclass(frozen=True)
class Owner:
    """The worker's pod, or the coordinator's."""

    name: str
    uid: str
    namespace: str


def sandbox_pod(
    name: str,
    owner: Owner,
    labels: Mapping[str, str],
    image: str,
    limits: Sandbox,
    command: Sequence[str],
    variables: Mapping[str, str],
    writable_folders: Sequence[str],
    pull_secrets: Sequence[str],
    *,
    as_root: bool = False,
) -> Manifest:
    """`writable_folders` exist, empty, even if the image's user could not make them."""
    volumes = {f"folder-{index}": path for index, path in enumerate(writable_folders)}
    # All of it is reserved: a sandbox must not run out because of its neighbours, and lose for it.
    room = {"memory": limits.memory, "ephemeral-storage": limits.disk}
    # With no server to ask, a look-up fails at once, where one that is dropped would use up a command's time.
    nameservers = (limits.network and limits.network.nameservers) or ["127.0.0.1"]
    container = {
        "name": "sandbox",
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "command": [_literal(word) for word in command],
        "env": [{"name": key, "value": _literal(value)} for key, value in {**variables, **NO_GPUS}.items()],
        "resources": {"requests": {"cpu": str(limits.cpus), **room}, "limits": room},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["MKNOD", "NET_RAW"]},
            "seccompProfile": {"type": "RuntimeDefault"},
            **({"runAsUser": 0, "runAsGroup": 0} if as_root else {}),
        },
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [{"name": volume, "mountPath": path} for volume, path in volumes.items()],
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": name,
            "namespace": owner.namespace,
            "labels": {**labels, ROLE_LABEL: "sandbox", OWNER_LABEL: owner.uid},
            "ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": owner.name, "uid": owner.uid}],
        },
        "spec": {
            "activeDeadlineSeconds": min(
                math.ceil(limits.episode_seconds) + _SPARE_SECONDS, _MAX_DEADLINE_SECONDS
            ),
            "automountServiceAccountToken": False,
            "containers": [container],
            "dnsConfig": {"nameservers": nameservers},
            "dnsPolicy": "None",
            "enableServiceLinks": False,
            "hostname": "sandbox",
            "imagePullSecrets": [{"name": secret} for secret in pull_secrets],
            "nodeSelector": limits.node_selector,
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
            "tolerations": [each.document() for each in limits.tolerations],
            "volumes": [{"name": volume, "emptyDir": {}} for volume in volumes],
            **({"runtimeClassName": limits.runtime_class_name} if limits.runtime_class_name else {}),
            **_placement(labels),
        },
    }


def image_labels(image: str) -> dict[str, str]:
    """Pods that carry these favour each other's nodes."""
    return {IMAGE_LABEL: hashlib.sha256(image.encode()).hexdigest()[:32]}


def _placement(labels: Mapping[str, str]) -> Manifest:
    """The scheduler's own liking for a node with the image shrinks with the share of nodes that have it, and
    starts only after the pull. Affinity counts from the moment that the first pod is placed."""
    if HOLDER_LABEL in labels:  # They ask for next to nothing, so all would go to the emptiest node.
        spread = {"maxSkew": 1, "topologyKey": _NODE, "whenUnsatisfiable": "ScheduleAnyway"}
        holders = {"matchLabels": {HOLDER_LABEL: labels[HOLDER_LABEL]}}
        return {"topologySpreadConstraints": [spread | {"labelSelector": holders}]}
    if IMAGE_LABEL in labels:
        alike = {"labelSelector": {"matchLabels": {IMAGE_LABEL: labels[IMAGE_LABEL]}}, "topologyKey": _NODE}
        preferred = [{"weight": 100, "podAffinityTerm": alike}]
        return {"affinity": {"podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}}
    return {}


def _literal(text: str) -> str:
    """The kubelet expands `$(NAME)` and `$$` in commands and variables."""
    return text.replace("$", "$$")
