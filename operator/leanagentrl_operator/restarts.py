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


def upgrade(wanted: Sequence[Manifest], children: Sequence[Manifest], delay: Cause) -> Cause | None:
    """A job keeps the pods of an earlier chart for as long as it can go on with them."""
    existing = {writes.key(child): child for child in children}
    found = [(child, existing.get(writes.key(child))) for child in wanted if child["kind"] in _WORKLOADS]
    outdated = {pods.role(child) for child, old in found if old and not writes.is_current(old, child)}
    if outdated and delay.reason == causes.IMAGE_PULL:
        why = "an image of the earlier one cannot be pulled"
    elif "coordinator" in outdated and any(not old and pods.role(child) == "rollout" for child, old in found):
        why = "a new rollout pod could not join the earlier one's coordinator"
    else:
        return None
    return Cause(causes.UPGRADING, f"the run is saved and moves to the upgraded chart, since {why}")
