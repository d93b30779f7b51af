"""Wires a run on a cluster. The coordinator's pod is the Ray head, and the others join it."""

import argparse
import asyncio
import json
import logging
import os
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from leanagentrl.errors import InfrastructureError, InputError, RunError
from leanagentrl.manifests import names
from leanagentrl.manifests.engines import engines
from leanagentrl.manifests.ray import NODE_WAIT_SECONDS, OBJECT_STORE_BYTES
from leanagentrl.run.directory import is_complete
from leanagentrl.run.judge_pool import pool_access
from leanagentrl.run.plan import Plan, fetch_weights, make_plan, with_lean_inline
from leanagentrl.run.preparation import Preparation
from leanagentrl.run.rows import last_row
from leanagentrl.run.wiring import Wiring
from leanagentrl.sandbox.pod import PodSandboxes
from leanagentrl.spec.job import Job
from leanagentrl.spec.progress import Progress
from leanagentrl.verifier.client import RemoteVerifier
from leanagentrl.verifier.handover import hand_over

_TERMINATION_LOG = Path("/dev/termination-log")
# Kubernetes keeps the end of a longer message, but Lean's first error is the one to read.
_TERMINATION_BYTES = 4000
_METRICS_ADDRESS = ("0.0.0.0", names.METRICS_PORT)
_RAY_START_SECONDS = 300
# Roles are placed by resources of their own.
_RAY_START = ["ray", "start", "--num-cpus=0", f"--object-store-memory={OBJECT_STORE_BYTES}"]


def lead(job: Job, sandbox_image: str) -> None:
    volume, secret = Path(names.VOLUME), os.environ[names.SECRET_VARIABLE]
    directory = _directory(job)
    if is_complete(directory, job):
        return
    labels = names.labels(job, "sandbox")
    sandboxes = PodSandboxes(job.spec.sandbox, sandbox_image, labels, job.spec.image_pull_secrets)
    preparation = Preparation(_METRICS_ADDRESS, "compiling spec.rewards.lean", sandboxes.trouble)
    job = with_lean_inline(job, hand_over(job.spec.rewards.lean, volume, Path(names.lean_copy(job))))
    preparation.begin("fetching and checking the tasks and the model")
    verifier = partial(RemoteVerifier, _url(names.child_name(job, "verifier")), secret)
    # An evaluation that is applied anew is of the model as it then is.
    pinned_in = directory if job.spec.tasks.train else Path(names.job_folder(job))
    plan = make_plan(job, volume, sandboxes, verifier, Path(names.CACHE, "tasks"), pinned_in)
    if any(task.every_needs for task in plan.train_tasks + plan.eval_tasks):
        preparation.begin("testing from a sandbox that the cluster enforces NetworkPolicy")
        asyncio.run(sandboxes.check_isolation())
    preparation.begin("downloading weights")
    fetch_weights(plan, volume, pinned_in)
    _link_models(plan)
    preparation.begin("starting Ray")

    # These take seconds to import, and neither a worker nor a mistake in the job should wait for that.
    import ray

    from leanagentrl.run.coordinator import coordinate

    head = ["--head", f"--port={names.RAY_PORT}", "--num-gpus=0", "--include-dashboard=false"]
    subprocess.run([*_RAY_START, *head], check=True, timeout=_RAY_START_SECONDS, stdout=subprocess.DEVNULL)
    ray.init(address="auto", logging_level=logging.ERROR)
    pool = pool_access([_url(names.child_name(job, "judge"))], secret)
    wiring = Wiring(
        secret,
        partial(_pod_urls, names.child_name(job, "inference")),
        sandboxes,
        verifier,
        _rollout_nodes,
        learner_actor={
            "num_cpus": 0,
            "num_gpus": min(1, job.spec.learner.gpus or 0),
            "resources": {"learner": 1},
        },
        metrics_address=_METRICS_ADDRESS,
        judge=pool if plan.judge_model else plan.endpoint,
        free_metrics_address=preparation.close,
    )
    preparation.begin("waiting for the judge's pool" if plan.judge_model else "opening the run directory")
    coordinate(plan, directory, wiring)


def join(job: Job, role: str, head: str) -> NoReturn:
    """Becomes a Ray node with room for this pod's actors: one a GPU, or else one."""
    gpus = (job.spec.learner.gpus or 0) if role == "learner" else 0
    actors = gpus or 1
    if cpus := getattr(job.spec, role).cpus:
        os.environ["OMP_NUM_THREADS"] = str(max(1, int(cpus / actors)))
    _wait_for(head)
    room = [f"--num-gpus={gpus}", f"--resources={json.dumps({role: actors})}"]
    os.execvp("ray", [*_RAY_START, f"--address={head}:{names.RAY_PORT}", *room, "--block"])


@retry(
    retry=retry_if_exception_type(OSError),
    wait=wait_fixed(1),
    stop=stop_after_delay(NODE_WAIT_SECONDS),
    reraise=True,
)
def _wait_for(head: str) -> None:
    socket.create_connection((head, names.RAY_PORT), timeout=5).close()


def _directory(job: Job) -> Path:
    return Path(names.VOLUME, "runs", job.metadata.name)


def _link_models(plan: Plan) -> None:
    """The engines' pods wait for these, so one that starts late has the same files as the first."""
    for engine in engines(plan.job.spec):
        link = Path(names.model_link(plan.job, engine.role))
        link.parent.mkdir(parents=True, exist_ok=True)
        (unfinished := link.with_suffix(".part")).unlink(missing_ok=True)
        unfinished.symlink_to(plan.folder_of(engine.role))
        unfinished.replace(link)


def _rollout_nodes() -> dict[str, dict[str, Any]]:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    nodes = [node["NodeID"] for node in ray.nodes() if node["Alive"] and "rollout" in node["Resources"]]
    return {
        node: {"num_cpus": 0, "scheduling_strategy": NodeAffinitySchedulingStrategy(node, soft=False)}
        for node in nodes
    }


async def _pod_urls(headless_service: str) -> list[str]:
    try:
        records = await asyncio.get_running_loop().getaddrinfo(headless_service, None)
    except socket.gaierror as error:
        if error.errno in (socket.EAI_NONAME, socket.EAI_NODATA):  # The Service has no pods yet.
            return []
        raise InfrastructureError(f"cannot look up {headless_service}: {error}") from None
    return sorted({_url(str(address[0])) for *_, address in records})


def _url(host: str) -> str:
    return f"http://[{host}]:{names.SERVICE_PORT}" if ":" in host else f"http://{host}:{names.SERVICE_PORT}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    roles = parser.add_subparsers(dest="role", required=True)
    roles.add_parser("coordinator").add_argument("--sandbox-image", required=True)
    for role in ("rollout", "learner"):
        roles.add_parser(role).add_argument("--head", required=True)
    options = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("leanagentrl").setLevel(logging.INFO)

    job = Job.model_validate_json(Path(names.JOB_FILE).read_bytes())
    if options.role != "coordinator":
        join(job, options.role, options.head)
    try:
        lead(job, options.sandbox_image)
    except (InputError, InfrastructureError, RunError) as error:
        print(error, file=sys.stderr)
        # The operator copies it to the job's status.
        _TERMINATION_LOG.write_bytes(str(error).encode(errors="replace")[:_TERMINATION_BYTES])
        sys.exit(names.BAD_INPUT_EXIT if isinstance(error, InputError) else 1)
    # The operator's last poll came before the last figures.
    _TERMINATION_LOG.write_text(Progress.of(last_row(_directory(job))).model_dump_json(exclude_none=True))


if __name__ == "__main__":
    main()
