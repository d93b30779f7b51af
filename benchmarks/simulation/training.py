"""A whole run over the simulated parts."""

import asyncio
import json
import multiprocessing
import os
import secrets
import shutil
import socket
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from manifest import job_document

from leanagentrl.concurrency import allow_many_connections
from leanagentrl.episode.journal import Sample
from leanagentrl.episode.weights import Weights
from leanagentrl.learner.update import UpdateResult
from leanagentrl.run.local_ray import embedded_ray, loopback_environment
from leanagentrl.run.plan import make_plan
from leanagentrl.run.wiring import Wiring
from leanagentrl.spec.job import Job
from leanagentrl.verifier.pool import LeanPool
from simulation.engines import LOGPROB, serve
from simulation.replays import Delays, Replay, tokenizer_folder
from simulation.sandboxes import ReplayingRolloutWorker, Sandboxes

REPLICAS = 4
_WORKERS_READY = 2
HOST = "127.0.0.1"
_CONTEXT_TOKENS = 2**18  # So that no history is compacted, though the agent checks at each step.
_START_SECONDS = 600
_SECRET = secrets.token_hex()

Row = dict[str, Any]


class Learner:
    trouble = ""

    def __init__(self, delays: Delays, on_start: Callable[[], None], *_: object) -> None:
        self._delays, self._on_start = delays, on_start

    async def start(self, *_: object) -> None:
        await asyncio.to_thread(self._on_start)

    async def update(self, samples: Sequence[Sample], version: int) -> UpdateResult:
        await asyncio.sleep(self._delays.trained_token * sum(sample.length for sample in samples))
        return UpdateResult(**dict.fromkeys(UpdateResult.__struct_fields__, 0))

    async def start_publishing(self, version: int, folder: Path, probe: list[int]) -> Weights:
        folder.mkdir(parents=True)
        return Weights(version, folder, probe, [LOGPROB] * (len(probe) - 1))

    async def start_saving(self, checkpoint: Path) -> None:
        checkpoint.mkdir()

    async def written(self, path: Path) -> None:
        await asyncio.sleep(self._delays.weights)

    def close(self) -> None:
        pass


@contextmanager
def ray_running() -> Iterator[None]:
    os.environ.update(loopback_environment(_SECRET))
    allow_many_connections()
    with tempfile.TemporaryDirectory() as scratch, embedded_ray(_WORKERS_READY, 0, Path(scratch)):
        yield


def train(
    groups: Sequence[Sequence[Replay]],
    delays: Delays,
    training: dict[str, int],
    rollout: dict[str, int],
    on_start: Callable[[list[int]], None],
    on_row: Callable[[Row], None] = lambda _: None,
) -> list[Row]:
    """Each group is a task. Every run sees the same batches, as none of their groups is replaced.
    `on_start` gets the ids of the workers' processes."""
    from leanagentrl.run import coordinator, workers

    rows: list[Row] = []

    def watch(row: Row) -> None:
        rows.append(row)
        on_row(row)

    with tempfile.TemporaryDirectory() as name, _engines(groups, delays) as urls:

        async def replicas() -> list[str]:
            return urls

        def start() -> None:
            """Starting up is in no figure."""
            urllib.request.urlopen(f"{urls[0]}/health", timeout=_START_SECONDS).close()
            deadline = time.monotonic() + _START_SECONDS
            while len(started := list(roll.iterdir())) < len(places):
                if time.monotonic() > deadline:
                    raise RuntimeError("the rollout workers did not start")
                time.sleep(0.1)
            on_start([int(each.name) for each in started])

        (roll := Path(name, "workers")).mkdir()
        folder, sandboxes, verifier = Path(name), Sandboxes(groups, delays, roll), partial(LeanPool, 1)
        job = _write_job(folder, len(groups), training | {"replacements": 0}, rollout)
        places: dict[str, dict[str, Any]] = {str(index): {} for index in range(job.spec.rollout.replicas)}
        wiring = Wiring(_SECRET, replicas, sandboxes, verifier, places.copy, {}, (HOST, 0), None)
        plan = make_plan(job, folder, sandboxes, verifier, folder / "cache")
        with (
            patch.object(coordinator, "Learner", partial(Learner, delays, start)),
            patch.object(workers, "RolloutWorker", ReplayingRolloutWorker),
        ):
            coordinator.coordinate(plan, folder / "run", wiring, watch)
    if faults := {name: rows[-1][name] for name in ("retried_episodes", "failed_groups") if rows[-1][name]}:
        raise RuntimeError(f"the simulation is at fault: {faults}")
    return rows


@contextmanager
def _engines(groups: Sequence[Sequence[Replay]], delays: Delays) -> Iterator[list[str]]:
    sockets = [socket.create_server((HOST, 0), backlog=4096) for _ in range(REPLICAS)]
    process = multiprocessing.get_context("spawn").Process(target=serve, args=(groups, delays, sockets))
    process.start()
    try:
        yield [f"http://{HOST}:{each.getsockname()[1]}" for each in sockets]
    finally:
        process.kill()
        for each in sockets:
            each.close()


def _write_job(folder: Path, tasks: int, training: dict[str, int], rollout: dict[str, int]) -> Job:
    model = shutil.copytree(
        tokenizer_folder(), folder / "model", ignore=shutil.ignore_patterns("*.safetensors")
    )
    config = json.loads((model / "config.json").read_text()) | {"max_position_embeddings": _CONTEXT_TOKENS}
    files = {"model/config.json": json.dumps(config), "model/model.safetensors": "\2\0\0\0\0\0\0\0{}"}
    for index in range(tasks):
        task = {
            "task.toml": 'version = "1.0"',
            "instruction.md": f"Replay group {index}.",
            "tests/test.sh": ":",
        }
        files |= {f"tasks/{index}/{name}": content for name, content in task.items()}
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    spec = {
        "model": {"name": str(model)},
        "tasks": {"train": [{"path": "tasks"}]},
        "agent": {"actions": "text", "maxContextTokens": _CONTEXT_TOKENS, "maxReplyTokens": 2**15},
        "training": training,
        "rollout": rollout,
    }
    return Job.model_validate(job_document("simulated", spec))
