"""Writes a run's checkpoint as a model folder, for `larl export` and `larl eval`."""

import logging
import pickle
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock, Timeout

from leanagentrl.errors import InputError, RunError
from leanagentrl.run.directory import PROGRESS_FILE, check_format, checkpoints, is_run
from leanagentrl.run.model_files import ModelFiles
from leanagentrl.spec.base import COMMIT_PATTERN
from leanagentrl.spec.sources import Model

log = logging.getLogger(__name__)


def find_checkpoint(run: Path, step: int | None) -> Path:
    if not is_run(run):
        raise InputError(f"{run} has no run.json, so it is not a run directory")
    check_format(run)
    kept = {int(each.name): each for each in checkpoints(run)}
    if not kept:
        raise InputError(f"{run} has no checkpoint yet; wait for the run to write one")
    if step is not None and step not in kept:
        raise InputError(f"--step {step}: {run} has checkpoints of steps {', '.join(map(str, kept))}")
    return kept[max(kept) if step is None else step]


def export_checkpoint(run: Path, out: Path, step: int | None = None, model: Path | None = None) -> int:
    """Gives the step. The folder appears whole, or not at all."""
    checkpoint = find_checkpoint(run, step)
    log.info("Writing the model of %s to %s", checkpoint, out)

    # These take seconds to import.
    from safetensors import SafetensorError
    from torch.distributed.checkpoint.api import CheckpointException

    from leanagentrl.learner.export import write_model

    named, read, precision = _settings(checkpoint)
    with _staging(out) as whole:
        origin = _origin(named, read, model)
        try:
            write_model(checkpoint, origin, whole, precision, named.chat_template)
            whole.rename(out.resolve())
        except (CheckpointException, pickle.UnpicklingError, EOFError):
            raise InputError(
                f"{checkpoint} is damaged, or the run has deleted it; try another --step"
            ) from None
        except (OSError, SafetensorError) as error:
            raise RunError(f"{checkpoint} was not exported to {out}: {error}") from None
    return int(checkpoint.name)


@contextmanager
def _staging(out: Path) -> Iterator[Path]:
    """An empty folder beside `out`. What a killed export to the same place has left there is cleared."""
    target = out.resolve()
    staging = target.parent / f".{target.name}.partial"
    lock = FileLock(staging / "lock", timeout=0)
    try:
        if target.exists() and (target.is_file() or any(target.iterdir())):
            raise InputError(f"{out} is in use; give a new or empty folder")
        lock.acquire()
        shutil.rmtree(staging / "model", ignore_errors=True)
        (staging / "model").mkdir()
    except Timeout:
        raise InputError(f"another export is writing {out}; wait for it, or give another folder") from None
    except OSError as error:
        raise InputError(f"{out} cannot be written: {error.strerror}") from None
    try:
        yield staging / "model"
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        lock.release()


def _settings(checkpoint: Path) -> tuple[Model, Path | None, str]:
    """The job's model, the folder that the run read it from, and the type that it computed in."""
    from leanagentrl.learner.storage import ORIGIN, Origin

    try:
        spec: dict[str, Any] = msgspec.json.decode((checkpoint / PROGRESS_FILE).read_bytes())["spec"]
        named = Model.model_validate(spec["model"])
        if not (checkpoint / ORIGIN).exists():
            return named, None, spec["learner"]["precision"]
        origin = msgspec.json.decode((checkpoint / ORIGIN).read_bytes(), type=Origin)
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{checkpoint} is damaged: {error}") from None
    return named, Path(origin.model), origin.precision


def _origin(named: Model, read: Path | None, given: Path | None) -> Path:
    """The folder that the run read, if it is still there. Otherwise the same commit from the Hub."""
    if given and not given.is_dir():
        raise InputError(f"--model {given}: there is no such folder")
    if folder := given or (read if read and read.is_dir() else None):
        named = Model(name=str(folder))
    elif read and re.match(COMMIT_PATTERN, read.name):
        named = Model(name=named.name, revision=read.name)
    files = ModelFiles(named, "--model" if given else "spec.model.name", Path())
    try:
        files.check()
    except InputError as error:
        raise InputError(f"{error}; or give the folder of the run's starting model with --model") from None
    origin = files.fetch_description()
    files.fetch_weights(origin)
    return origin
