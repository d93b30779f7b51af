"""What may change on a job that has been applied, as CEL rules for the API server."""

from collections.abc import Iterator

from leanagentrl.spec.base import Section
from leanagentrl.spec.job import JobSpec
from leanagentrl.spec.roles import Inference, Rollout, Verifier

_AT_ANY_TIME = ("suspend", "backoffLimit", "activeDeadlineSeconds", "ttlSecondsAfterFinished")
_SCALABLE: dict[str, type[Section]] = {"rollout": Rollout, "inference": Inference, "verifier": Verifier}
_WHILE_SUSPENDED = (
    "coordinator",
    "learner",
    "queueName",
    "imagePullSecrets",
    "huggingFaceToken",
    "gitCredentials",
)

# The phase, and not the wish: until then, pods of the old size may still run.
_SUSPENDED = "has(oldSelf.status) && oldSelf.status.phase == 'Suspended'"
_SUSPEND_FIRST = "can change only while the job is suspended; set spec.suspend, and wait for that phase"
_FIXED = "cannot change; delete the job and apply it again, which resumes its run"


def change_rules() -> Iterator[dict[str, str]]:
    for name in _names(JobSpec):
        if name in _SCALABLE:
            fields = [f"{name}.{field}" for field in _names(_SCALABLE[name]) if field != "replicas"]
            yield _rule(name, f"{_SUSPENDED} || {_same(*fields)}", f"(but for replicas) {_SUSPEND_FIRST}")
        elif name in _WHILE_SUSPENDED:
            yield _rule(name, f"{_SUSPENDED} || {_same(name)}", _SUSPEND_FIRST)
        elif name not in _AT_ANY_TIME:
            yield _rule(name, _same(name), _FIXED)
    yield _rule(
        "inference.replicas",
        f"{_SUSPENDED} || !has(self.spec.queueName) || {_same('inference.replicas')}",
        f"is part of what Kueue admitted, and so {_SUSPEND_FIRST}",
    )


def _names(section: type[Section]) -> list[str]:
    return [str(field.alias) for field in section.model_fields.values()]


def _same(*paths: str) -> str:
    """Not with CEL's optional values, whose cost the API server takes for unbounded."""
    pairs = ((f"self.spec.{path}", f"oldSelf.spec.{path}") for path in paths)
    return " && ".join(f"(has({new}) ? has({old}) && {new} == {old} : !has({old}))" for new, old in pairs)


def _rule(path: str, rule: str, message: str) -> dict[str, str]:
    return {"rule": rule, "message": f"spec.{path} {message}", "fieldPath": f".spec.{path}"}
