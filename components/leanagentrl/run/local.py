"""Wires a run on one machine: embedded Ray, bubblewrap, child processes for inference and Lean.

Ray reads its settings as it is imported, so what imports it waits until they are in the environment."""

from __future__ import annotations

import logging
import os
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from leanagentrl.errors import InputError
from leanagentrl.imports import lasting_objects
from leanagentrl.manifests.engines import engines
from leanagentrl.run.directory import is_complete, read_progress
from leanagentrl.run.interrupts import stopping_promptly
from leanagentrl.run.judge_pool import pool_access
from leanagentrl.run.local_engines import HOST, LocalEngines, check_engines
from leanagentrl.run.local_ray import embedded_ray, loopback_environment
from leanagentrl.run.own_code import spare_torch
from leanagentrl.run.placement import place
from leanagentrl.run.plan import fetch_weights, make_plan
from leanagentrl.run.sweeper import swept_folder
from leanagentrl.run.wiring import Wiring
from leanagentrl.sandbox.local import local_sandboxes
from leanagentrl.spec.job import Job
from leanagentrl.toolchain import SCRATCH_VARIABLE, cache_dir
from leanagentrl.verifier.custom import read_custom
from leanagentrl.verifier.pool import LeanPool

if TYPE_CHECKING:
    from leanagentrl.run.recorder import Watcher

_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")  # NVIDIA's, AMD's, and either under WSL.

log = logging.getLogger(__name__)


def run_locally(
    job: Job, base: Path, directory: Path, metrics_port: int, watcher: Watcher, started: Callable[[int], None]
) -> None:
    """`started` is told the step that the run goes on from, once its processes are launched."""
    spec = job.spec
    if is_complete(directory, job):
        return
    check_engines(spec)
    secret = secrets.token_hex(32)
    os.environ.update(loopback_environment(secret))
    ranks = spec.learner.ranks if spec.tasks.train else 0
    samplers = sum(engine.settings.replicas for engine in engines(spec))
    at_once = ranks + samplers if spec.training.max_staleness else max(ranks, samplers)
    threads = len(os.sched_getaffinity(0)) // max(1, at_once)
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, threads)))
    sandboxes = local_sandboxes(spec.sandbox)
    verifier = partial(LeanPool, spec.verifier.processes, read_custom(spec.rewards.lean, base))
    # An evaluation starts over on a model that has changed.
    pinned_in = directory if spec.tasks.train else None
    with ExitStack() as stack:
        with stopping_promptly():
            scratch = stack.enter_context(swept_folder(SCRATCH_VARIABLE))
            spare_torch(spec)
            plan = make_plan(job, base, sandboxes, verifier, cache_dir() / "tasks", pinned_in)
            with lasting_objects():
                from leanagentrl.run.coordinator import coordinate
                from leanagentrl.run.evaluation import finished_evaluation

            if not spec.tasks.train and (row := finished_evaluation(plan, directory)):
                log.info("The evaluation in %s is complete", directory)
                watcher(row)
                return
            placement = place(spec, gpus := _count_gpus())
            stack.enter_context(_sole_user_of(directory))
            fetch_weights(plan, base, pinned_in)
            replicas = stack.enter_context(closing(LocalEngines(secret, directory / "logs", scratch)))
            for engine in engines(spec):
                for its_gpus in placement.replicas[engine.role]:
                    replicas.start(engine, plan.folder_of(engine.role), _showing(its_gpus))
            log.info("Starting Ray and the job's processes")
            stack.enter_context(embedded_ray(ranks + spec.rollout.replicas, len(placement.learner), scratch))

        # An actor with variables of its own cannot take one of the processes that Ray has ready.
        on_the_cpu = {"runtime_env": {"env_vars": _showing([])}} if gpus else {}
        wiring = Wiring(
            secret,
            replicas.inference_urls,
            sandboxes,
            verifier,
            lambda: {str(index): {} for index in range(spec.rollout.replicas)},
            {"num_gpus": 1} if placement.learner else on_the_cpu,
            (HOST, metrics_port),
            pool_access(replicas.urls("judge"), secret) if plan.judge_model else plan.endpoint,
        )
        started(read_progress(directory, job).step)
        coordinate(plan, directory, wiring, watcher)


def _count_gpus() -> int:
    if not any(Path(driver).exists() for driver in _GPU_DRIVERS):
        return 0
    import torch  # It takes seconds, and the coordinator has no other use for it.

    return torch.cuda.device_count()


def _showing(gpus: Sequence[int]) -> dict[str, str]:
    """The environment in which a process sees these of our GPUs alone."""
    ours = os.environ.get("CUDA_VISIBLE_DEVICES")
    return {"CUDA_VISIBLE_DEVICES": ",".join(ours.split(",")[gpu] if ours else str(gpu) for gpu in gpus)}


@contextmanager
def _sole_user_of(directory: Path) -> Iterator[None]:
    lock = FileLock(directory / "lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"another `larl run` is using {directory}") from None
    except OSError as error:
        raise InputError(f"{directory} cannot be the run directory: {error.strerror}") from None
    try:
        yield
    finally:
        lock.release()
