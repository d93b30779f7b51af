"""The names, labels, paths and ports by which the parts of a job find each other."""

from typing import Any, Literal

from leanagentrl.spec.job import GROUP, Job

Manifest = dict[str, Any]
Role = Literal["coordinator", "rollout", "learner", "inference", "judge", "verifier", "sandbox"]

JOB_LABEL = f"{GROUP}/job"
UID_LABEL = f"{GROUP}/job-uid"
ROLE_LABEL = f"{GROUP}/role"
RESTART_LABEL = f"{GROUP}/restart"

VOLUME = "/data"
DATA_VOLUME = "data"
"""Its name in a pod."""
CACHE = f"{VOLUME}/cache"
JOB_FILE = "/etc/leanagentrl/job.json"
RAY_PORT = 6379
SERVICE_PORT = 8000
METRICS_PORT = 9090
SECRET_VARIABLE = "LARL_SECRET"
BAD_INPUT_EXIT = 2

_UID_CHARACTERS = 5


def child_name(job: Job, *parts: str | int) -> str:
    """With a piece of the uid, so that no name is shared with an earlier job or a user's own object."""
    return "-".join(map(str, [job.metadata.name, _uid(job)[:_UID_CHARACTERS], *parts]))


def job_file_name(job: Job, restart: int) -> str:
    """The ConfigMap with the job as it was when this restart began."""
    return child_name(job, restart)


def labels(job: Job, role: Role | None = None) -> dict[str, str]:
    return {JOB_LABEL: job.metadata.name, UID_LABEL: _uid(job)} | ({ROLE_LABEL: role} if role else {})


def child(job: Job, api_version: str, kind: str, name: str, role: Role | None = None) -> Manifest:
    """The head of an object that the job owns."""
    metadata: Manifest = {"name": name, "labels": labels(job, role)}
    if job.metadata.namespace:
        metadata["namespace"] = job.metadata.namespace
    if job.metadata.uid:
        owner = {"apiVersion": job.api_version, "kind": job.kind, "name": job.metadata.name}
        metadata["ownerReferences"] = [{**owner, "uid": job.metadata.uid, "controller": True}]
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata}


def lean_copy(job: Job) -> str:
    """Where the coordinator leaves the job's own Lean for the verifier pods."""
    return f"{job_folder(job)}.lean"


def job_folder(job: Job) -> str:
    return f"{CACHE}/jobs/{_uid(job)}"


def model_link(job: Job, role: Role) -> str:
    """Where the coordinator leaves a link to the model of the role's engines, once all of it is there."""
    return f"{job_folder(job)}/{role}"


def _uid(job: Job) -> str:
    return job.metadata.uid or "xxxxx"  # A job has none until it is applied.
