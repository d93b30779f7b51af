"""Where a run's time goes, and which role holds it back: pure functions."""

import statistics
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, get_args

from msgspec import Struct

from leanagentrl.episode.stopwatch import Part
from leanagentrl.run.batch import Batch

Role = Literal["learner", "storage", "inference", "rollout", "sandbox", "judge", "verifier", "staleness"]

_IDLE = 0.1
"""A learner that waits less than this sets the pace."""
_BUSY_CPU = 0.8
_QUEUED = 0.2
"""Replicas are full if more than this of a request's time there is spent in their queues."""
_TAIL = 0.6
"""Episodes that only queue, for whatever it is, leave at most half of a batch's time to its stragglers."""

_MENDS: dict[Role, str] = {
    "learner": "add learner replicas",
    "storage": "use a faster volume, or fewer checkpoints",
    "inference": "add inference replicas",
    "rollout": "add rollout replicas",
    "sandbox": "give the sandboxes more nodes or CPUs",
    "judge": "add judge replicas, and raise judge.calls",
    "verifier": "add verifier replicas or processes",
    "staleness": "raise training.maxStaleness",
}
_PARTS: dict[str, tuple[Role, str]] = {
    "weights": ("storage", "new weights to be written and loaded"),
    "slot": ("rollout", "room among a worker's episodes"),
    "sandbox_start": ("sandbox", "sandboxes to start"),
    "sampling": ("inference", "sampling"),
    "commands": ("sandbox", "commands and tests"),
    "judge": ("judge", "the judge"),
    "lean": ("verifier", "Lean"),
}


class Spent(Struct, frozen=True):
    """Of one update, as in its row of the metrics."""

    step: int
    seconds_by_activity: dict[str, float] = {}
    batch_seconds_by_part: dict[str, float] = {}
    worker_cpu: float = 0


class Diagnosis(Struct, frozen=True):
    learner_idle: float
    bottleneck: Role
    advice: str


def batch_seconds(batch: Batch, queued: float) -> dict[str, float]:
    """What its mean episode waited for, and then `stragglers` until the batch was whole. `queued` is the
    share of sampling that was spent in the replicas' queues."""
    groups = [*batch.trained, *batch.unused]  # A place's groups run one after another.
    parts = {
        part: sum(each.seconds.get(part, 0) for each in groups) / len(batch.places) for part in get_args(Part)
    }
    parts["stragglers"] = max(0, batch.seconds - sum(parts.values()))
    parts["weights"] += batch.weights_seconds
    parts["sampling_queue"] = parts["sampling"] * queued
    parts["sampling"] -= parts["sampling_queue"]
    return {part: round(seconds, 3) for part, seconds in parts.items()}


def diagnose(updates: Sequence[Spent], *, synchronous: bool) -> Diagnosis:
    loop = _summed(each.seconds_by_activity for each in updates)
    waited, writing = loop["rollouts"], loop["publishing"] + loop["checkpoint"]
    idle = waited and waited / (waited + writing + loop["update"])
    role: Role
    if idle > (0.5 if synchronous else _IDLE):  # In turns, the longer one is the one to shorten.
        role, why = _slowest_in_rollouts(updates)
    elif writing > loop["update"]:
        role, why = "storage", "spent longer on writing weights and checkpoints than on updates"
    else:
        role, why = "learner", "sets the pace"
    advice = f"The learner waited for episodes {idle:.0%} of the time, and {why}: {_MENDS[role]}."
    return Diagnosis(round(idle, 3), role, advice)


def _slowest_in_rollouts(updates: Sequence[Spent]) -> tuple[Role, str]:
    if (cpu := statistics.fmean(each.worker_cpu for each in updates)) > _BUSY_CPU:
        return "rollout", f"the rollout workers used {cpu:.0%} of the one core that each can"
    parts = _summed(each.batch_seconds_by_part for each in updates)
    whole = parts.total() or 1
    if parts["stragglers"] > _TAIL * whole:
        return (
            "staleness",
            f"{parts['stragglers'] / whole:.0%} of a batch's time went to its slowest episodes",
        )
    parts["sampling"] += parts["sampling_queue"]
    lead = max(_PARTS, key=parts.__getitem__)
    role, what = _PARTS[lead]
    why = f"a batch waited longest ({parts[lead] / whole:.0%}) for {what}"
    # More episodes at once are of no use to a role that cannot keep up with those that there are.
    if lead == "slot" and parts["sampling_queue"] > _QUEUED * (whole - parts["slot"] - parts["stragglers"]):
        return "inference", f"{why}, which were held up in the inference replicas' queues"
    return role, why


def _summed(figures: Iterable[Mapping[str, float]]) -> Counter[str]:
    total: Counter[str] = Counter()
    for each in figures:
        total.update(each)
    return total
