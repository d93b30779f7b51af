"""All that differs between a run on one machine and a run on a cluster."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from leanagentrl.judge.client import JudgeAccess
from leanagentrl.sandbox.base import Sandboxes
from leanagentrl.verifier.base import Verifier


@dataclass(frozen=True)
class Wiring:
    secret: str
    """Opens the inference replicas."""
    replicas: Callable[[], Awaitable[list[str]]]
    """The base URLs of the inference replicas that exist now, ready or not. It raises RunError once a replica
    that nothing will restart has ended, the judge's included."""
    sandboxes: Sandboxes
    verifier: Callable[[], Verifier]
    rollout_places: Callable[[], dict[str, dict[str, Any]]]
    """Ray's options for each rollout worker that there is room for now, by a name for its place."""
    learner_actor: dict[str, Any]
    """Ray's options for one learner rank."""
    metrics_address: tuple[str, int]
    judge: JudgeAccess | None
    free_metrics_address: Callable[[], None] = lambda: None
    """Called just before the run takes it."""
