"""Why a run must start again: one of its pods has failed, or the chart has changed under it."""

from collections.abc import Sequence

from leanagentrl.manifests.names import Manifest
from leanagentrl.spec.status import Status
from leanagentrl_operator import causes, pods, writes
from leanagentrl_operator.causes import Cause

Group = dict[str, Manifest | None]
"""The pods that live and die together, by name, with None for one that is absent."""

# The others follow the one that was taken away, or ran out of memory.
_FIRST_CAUSES = {causes.DISRUPTED: 2, causes.OUT_OF_MEMORY: 1}
_WORKLOADS = ("Pod", "Deployment")
# These are made again under a running coordinator, and must be of its release.
_JOINING = ("rollout", "inference", "judge")


def group_of(wanted: Sequence[Manifest], children: Sequence[Manifest]) -> Group:
    existing = {writes.key(child): child for child in children}
    members = (child for child in wanted if child["kind"] == "Pod" and pods.role(child) != "rollout")
    return {pods.name(pod): existing.get(writes.key(pod)) for pod in members}


def failure(status: Status, group: Group, head: Manifest | None) -> Cause | None:
    if status.reason == causes.UPGRADING and (not head or pods.is_deleted(head)):
        return Cause(causes.UPGRADED, status.message)
    found = []
    for name, pod in group.items():
        if pod and (disruption := pods.disruption(pod)) and (pods.is_deleted(pod) or pods.has_ended(pod)):
            found.append(Cause(causes.DISRUPTED, f"pod {name} was taken away: {disruption}"))
        elif pods.is_deleted(pod) if pod else status.phase == "Running":
            found.append(Cause("PodDeleted", f"pod {name} was deleted"))
        elif pod and pods.has_ended(pod):
            found.append(causes.of_ending(pod, pods.ending(pod)))
    return max(found, key=lambda cause: _FIRST_CAUSES.get(cause.reason, 0), default=None)


def upgrade(wanted: Sequence[Manifest], children: Sequence[Manifest]) -> Cause | None:
    """A job keeps the pods of an earlier chart for as long as it can go on with them."""
    existing = {writes.key(child): child for child in children}
    found = [(child, existing.get(writes.key(child))) for child in wanted if child["kind"] in _WORKLOADS]
    outdated = {pods.role(child): child for child, old in found if old and not writes.is_current(old, child)}
    absent = [role for child, old in found if not old and (role := pods.role(child)) in _JOINING]
    if absent and "coordinator" in outdated:
        why = f"a new {absent[0]} pod could not work with the earlier one's coordinator"
    elif any(_mends_a_pull(child, children) for child in outdated.values()):
        why = "an image of the earlier one cannot be pulled"
    else:
        return None
    return Cause(causes.UPGRADING, f"the run is saved and moves to the upgraded chart, since {why}")


def _mends_a_pull(wanted: Manifest, children: Sequence[Manifest]) -> bool:
    """Whether the role is held up by an image that the chart now names or pulls otherwise."""
    role, spec = pods.role(wanted), wanted["spec"].get("template", wanted)["spec"]
    own = [pod for pod in children if pod["kind"] == "Pod" and pods.role(pod) == role]
    if role != "learner" and any(pods.phase(pod) == "Running" for pod in own):  # The run can go on.
        return False
    return any(_pull(spec, name) != _pull(pod["spec"], name) for pod in own for name in pods.unpulled(pod))


def _pull(spec: Manifest, container: str) -> object:
    own = [
        (each["image"], each["imagePullPolicy"]) for each in spec["containers"] if each["name"] == container
    ]
    return own, spec.get("imagePullSecrets", [])
