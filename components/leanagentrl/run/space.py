"""Whether the run directory's disk has room for what the run will write."""

import math
import shutil
from collections.abc import Iterator
from pathlib import Path

from safetensors import safe_open

from leanagentrl.errors import InputError
from leanagentrl.spec.job import JobSpec

_CHECKPOINT_BYTES = 12  # A parameter and Adam's two moments, in float32.
_REPLACED = ("checkpoints/*/*", "attempts/*/checkpoint*/*", "weights/*/*")


def check_space(root: Path, spec: JobSpec, model: Path) -> None:
    """What earlier attempts have written of the same counts as free, since this one replaces it."""
    checkpoints = min(spec.checkpoints.keep + 1, spec.training.updates)
    # Those that may be served, one that is being replaced, and one that is being written.
    versions = min(spec.training.max_staleness + 2, spec.training.updates + 1)
    shapes = list(_shapes(model))
    trained = parameters = sum(map(math.prod, shapes))
    if rank := spec.learner.lora_rank:
        trained = rank * sum(sum(shape) for shape in shapes if len(shape) == 2)
    needed = checkpoints * _CHECKPOINT_BYTES * trained
    # A processor may compute in either type, and only the learner finds out which.
    precision = spec.learner.precision or ("bfloat16" if spec.learner.gpus else "float32")
    needed += versions * (2 if precision == "bfloat16" else 4) * parameters
    room = free_bytes(root) + sum(path.stat().st_size for files in _REPLACED for path in root.glob(files))
    if room < needed:
        raise InputError(
            f"{root} has room for {gigabytes(room)}, and the run needs {gigabytes(needed)} for "
            f"{checkpoints} checkpoints and {versions} versions of the weights, and more for its episodes; "
            "make room on that disk or volume, or lower spec.checkpoints.keep"
        )


def free_bytes(folder: Path) -> int:
    return shutil.disk_usage(next(each for each in (folder, *folder.parents) if each.exists())).free


def gigabytes(size: int) -> str:
    return f"{size / 1e9:,.2f} GB"


def _shapes(model: Path) -> Iterator[list[int]]:
    for path in model.glob("*.safetensors"):
        with safe_open(path, "numpy") as file:
            yield from (file.get_slice(name).get_shape() for name in file.offset_keys())
