"""One rank of the learner, as a process: it finds the others, and then does as it is told."""

import socket
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
import torch.distributed as dist
import transformers

from leanagentrl.inference.memory import keep_freed_memory
from leanagentrl.learner.planning import Piece
from leanagentrl.learner.sharding import load_mapped
from leanagentrl.learner.storage import COLLECTIVE_TIMEOUT
from leanagentrl.learner.trainer import Trainer
from leanagentrl.learner.update import Capacity, Update, UpdateResult
from leanagentrl.spec.job import JobSpec


class Rank:
    def __init__(self, spec: JobSpec, rank: int, gpu: int | None) -> None:
        transformers.logging.disable_progress_bar()
        self._spec = spec
        self._rank = rank
        self._device = torch.device("cpu" if gpu is None else f"cuda:{gpu}")
        self._listener: int | None = None

    def listen(self, host: str) -> tuple[str, int]:
        """Opens the first rank's meeting point. Left to itself, torch would listen on every interface."""
        listener = socket.create_server((host, 0))
        port = listener.getsockname()[1]
        self._listener = listener.detach()
        return host, port

    def start(self, meeting_point: tuple[str, int], model: Path, checkpoint: Path | None) -> Capacity:
        ranks = self._spec.learner.ranks
        store = dist.TCPStore(
            *meeting_point, ranks, self._rank == 0, COLLECTIVE_TIMEOUT, master_listen_fd=self._listener
        )
        join(store, self._rank, ranks, self._device)
        if self._device.type == "cpu":
            keep_freed_memory()
        self._trainer = Trainer(self._spec, partial(load_mapped, model), self._device)
        if checkpoint:
            self._trainer.storage.load(checkpoint)
        return self._trainer.capacity

    def update(self, update: Update, passes: Sequence[Sequence[Piece]]) -> UpdateResult:
        return self._trainer.update(update, passes)

    def start_publishing(self, folder: Path, probe: list[int]) -> list[float]:
        """Gives the weights' log-probabilities of the probe."""
        logprobs = self._trainer.probe(probe)
        self._trainer.storage.start_publishing(folder)
        return logprobs

    def start_saving(self, checkpoint: Path) -> None:
        self._trainer.storage.start_saving(checkpoint)

    def finish(self, path: Path) -> None:
        self._trainer.storage.finish(path)


def join(store: dist.Store, rank: int, ranks: int, device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.set_device(device)
    backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
    dist.init_process_group(backend, store=store, rank=rank, world_size=ranks, timeout=COLLECTIVE_TIMEOUT)
