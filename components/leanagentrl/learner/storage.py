"""A rank's share of checkpoints and published weights. It is copied, then written in the background."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from typing import Any

import msgspec
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from safetensors import SafetensorError
from torch.distributed.checkpoint.api import CheckpointException
from torch.distributed.checkpoint.state_dict import StateDictOptions, get_state_dict, set_state_dict

from leanagentrl.durable import write_whole
from leanagentrl.errors import InputError, RunError
from leanagentrl.learner.lora import adapter_rank, is_adapter, merged
from leanagentrl.learner.model_folder import ModelFolder, write_index, write_part
from leanagentrl.learner.sharding import gathered

COLLECTIVE_TIMEOUT = timedelta(hours=1)
ORIGIN = "origin.json"


class Origin(msgspec.Struct, frozen=True):
    """What a checkpoint's run settled on when it started. Those of release 0.1 do not say."""

    model: str
    """The folder of the starting model."""
    precision: str


class Storage:
    def __init__(self, model: Any, optimizer: torch.optim.Optimizer, precision: torch.dtype) -> None:
        self._model, self._optimizer = model, optimizer
        self._files = ModelFolder(model, precision)
        self._origin = Origin(model.name_or_path, str(precision).removeprefix("torch."))
        self._lora_rank = adapter_rank((name, each.shape) for name, each in model.named_parameters())
        # A group of its own, or a checkpoint's collectives would be mixed up with an update's.
        self._group = dist.new_group(backend="gloo", timeout=COLLECTIVE_TIMEOUT)
        self._writer = ThreadPoolExecutor(1)
        self._writing: dict[Path, Callable[[], None]] = {}

    def load(self, checkpoint: Path) -> None:
        if (saved := lora_rank_of(checkpoint)) != self._lora_rank:
            mend = f"set it to {saved}" if saved else "leave it out"
            raise InputError(f"spec.learner.loraRank is not that of {checkpoint}; {mend}, or start a new run")
        state = self._state()
        dcp.load(state, checkpoint_id=checkpoint)
        set_state_dict(
            self._model,
            self._optimizer,
            model_state_dict=state["model"],
            optim_state_dict=state["optimizer"],
            options=StateDictOptions(strict=not self._lora_rank),
        )

    def start_saving(self, checkpoint: Path) -> None:
        writer = dcp.FileSystemWriter(checkpoint)
        saving: Any = dcp.async_save(self._state(), storage_writer=writer, process_group=self._group)

        def finish() -> None:
            saving.result()
            if dist.get_rank() == 0:
                write_whole(checkpoint / ORIGIN, msgspec.json.encode(self._origin))

        self._writing[checkpoint] = finish

    @torch.no_grad()
    def start_publishing(self, folder: Path) -> None:
        """The ranks take the files in turn."""
        state = self._model.state_dict()

        def whole(name: str) -> torch.Tensor:
            return gathered(state[name] if is_adapter(name) else state[name].to(self._files.dtype(name)))

        ours: dict[int, dict[str, torch.Tensor]] = {}
        for index, names in enumerate(self._files.parts):
            for name in names:
                tensor = merged(self._model, name, whole, self._files.dtype(name))
                if index % dist.get_world_size() == dist.get_rank():
                    ours.setdefault(index, {})[name] = tensor.to("cpu", copy=True)
        self._writing[folder] = self._writer.submit(self._write_weights, folder, ours).result

    def finish(self, path: Path) -> None:
        """Waits until this rank's share is written. It may be called from another thread."""
        try:
            self._writing.pop(path)()
        except CheckpointException as error:  # It is no Exception, and holds a traceback for each rank.
            cause, _ = next(iter(error.failures.values()))
            raise RunError(f"{path} cannot be written: {cause}") from None
        except (OSError, SafetensorError) as error:
            raise RunError(f"{path} cannot be written: {error}") from None

    def _write_weights(self, folder: Path, ours: dict[int, dict[str, torch.Tensor]]) -> None:
        files = self._files
        folder.mkdir(parents=True, exist_ok=True)
        for index in list(ours):
            write_part(folder, index, len(files.parts), files.stored(ours.pop(index)))
        if dist.get_rank() == 0:
            write_index(folder, [files.stored_names(names) for names in files.parts])
            files.write_description(folder)

    def _state(self) -> dict[str, Any]:
        model, optimizer = get_state_dict(self._model, self._optimizer)
        trained = {name: each for name, each in model.items() if is_adapter(name) or not self._lora_rank}
        return {"model": trained, "optimizer": optimizer}


def saved_shapes(checkpoint: Path) -> dict[str, torch.Size]:
    """Of the model's tensors in it."""
    entries: dict[str, Any] = dcp.FileSystemReader(checkpoint).read_metadata().state_dict_metadata
    return {
        name.removeprefix("model."): each.size for name, each in entries.items() if name.startswith("model.")
    }


def lora_rank_of(checkpoint: Path) -> int | None:
    return adapter_rank(saved_shapes(checkpoint).items())
