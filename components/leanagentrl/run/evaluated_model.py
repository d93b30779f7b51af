"""The model folder of a checkpoint that `larl eval` is given."""

import hashlib
from pathlib import Path

from leanagentrl.errors import InputError
from leanagentrl.run.directory import PROGRESS_FILE
from leanagentrl.run.export import export_checkpoint, find_checkpoint


def run_and_step(path: Path) -> tuple[Path, int]:
    if path.parent.name == "checkpoints" and path.name.isdecimal():
        return path.parents[1], int(path.name)
    return path, int(find_checkpoint(path, None).name)


def exported(run: Path, step: int, directory: Path) -> Path:
    """Named after what the checkpoint holds, so that another of the same step is never taken for it."""
    start = f"model-{_digest(bytes(run))}-{step}"
    earlier = list(directory.glob(f"{start}-*"))
    if len(earlier) == 1 and not (run / "checkpoints" / f"{step:06d}").exists():
        return earlier[0]  # The run has gone on, and deleted it.
    checkpoint = find_checkpoint(run, step)
    folder = directory / f"{start}-{_digest((checkpoint / PROGRESS_FILE).read_bytes())}"
    if not folder.exists():
        try:
            export_checkpoint(run, folder, step)
        except InputError as error:
            raise InputError(
                f"`larl export` cannot write the model: {error}. Once it has, evaluate its folder with "
                "--set spec.model.name=FOLDER"
            ) from None
    return folder


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:8]
