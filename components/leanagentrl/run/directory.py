"""The run directory is the truth about a run. This says where the run in one stands."""

import logging
from collections import Counter
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, field

from leanagentrl.durable import write_whole
from leanagentrl.errors import InputError
from leanagentrl.run.rows import METRICS_FILE, recorded_rows
from leanagentrl.spec.job import Job

FORMAT = 1
PROGRESS_FILE = "progress.json"
COMMITTED_MARK = "committed"
"""In the folder of an attempt that has committed a checkpoint."""

_MARKER_FILE = "run.json"
_CONTENTS = ("attempts", "checkpoints", "episodes", "evaluation", "weights", METRICS_FILE)

T = TypeVar("T")

log = logging.getLogger(__name__)


class Progress(Struct):
    """What a checkpoint commits beside the model and the optimiser."""

    spec: dict[str, Any]
    step: int = 0
    draws: int = 0
    """The position in the order of tasks."""
    seconds: float = 0.0
    counts: dict[str, int] = field(default_factory=Counter)


class _Marker(Struct):
    format: int


def is_run(path: Path) -> bool:
    return (path / _MARKER_FILE).is_file()


def mark_as_run(root: Path) -> None:
    write_whole(root / _MARKER_FILE, msgspec.json.encode(_Marker(FORMAT)))


def check_format(root: Path) -> None:
    if (version := _read(root / _MARKER_FILE, _Marker).format) != FORMAT:
        raise InputError(f"{root} has format {version}, and this release reads format {FORMAT}; upgrade it")


def checkpoints(root: Path) -> list[Path]:
    """The committed ones, oldest first."""
    folders = (folder for folder in root.glob("checkpoints/*") if folder.name.isdecimal())
    return sorted(folders, key=lambda folder: int(folder.name))


def read_progress(root: Path, job: Job) -> Progress:
    """Where a run in `root` would start from. It changes nothing, and refuses what is not this job's run."""
    spec = job.spec.document()
    if not is_run(root):
        if root.is_file() or any((root / name).exists() for name in _CONTENTS):
            raise InputError(f"{root} holds other files, and is not a run directory; choose another")
        return Progress(spec)
    check_format(root)
    has_committed, kept = any(root.glob(f"attempts/*/{COMMITTED_MARK}")), checkpoints(root)
    if not job.spec.tasks.train and (kept or any(root.glob("episodes/*/*"))):
        raise InputError(f"{root} holds a training run; give the evaluation a directory of its own")
    if has_committed and not kept:
        raise InputError(
            f"the checkpoints of {root} have been removed, and starting again there would erase its trained "
            "weights and its metrics; put a checkpoint back, or give this job another run directory"
        )
    if not kept:
        return Progress(spec)
    progress = _read(kept[-1] / PROGRESS_FILE, Progress)
    before, now = _identity(progress.spec), _identity(spec)
    if changed := next((name for name in now if now[name] != before[name]), None):
        raise InputError(
            f"{root} holds a run with spec.{changed} {before[changed]}, not {now[changed]}; "
            "give this job a run directory of its own"
        )
    return Progress(spec, progress.step, progress.draws, progress.seconds, Counter(progress.counts))


def is_complete(root: Path, job: Job) -> bool:
    """If so, it says so in the log."""
    step = read_progress(root, job).step
    if complete := step >= job.spec.training.updates and not evaluation_is_owed(root, job, step):
        log.info(
            "The run in %s is complete. Raise spec.training.updates to go on, or use another directory", root
        )
    return complete


def evaluation_is_due(job: Job, step: int) -> bool:
    """Whether the held-out tasks are to be run after this update."""
    every = job.spec.evaluation.every
    return bool(job.spec.tasks.eval and (step == job.spec.training.updates or (every and step % every == 0)))


def evaluation_is_owed(root: Path, job: Job, step: int) -> bool:
    """The last one is owed until every task has run that can."""

    def owes_tasks(scores: dict[str, Any]) -> bool:
        failures = scores.get("failed_tasks", ()) if step == job.spec.training.updates else ()
        return not all(each.get("lasting") for each in failures)

    return evaluation_is_due(job, step) and any(
        row.step == step and (row.eval_pass_rate is None or owes_tasks(row.evaluation))
        for _, row in recorded_rows(root)
    )


def _identity(spec: dict[str, Any]) -> dict[str, Any]:
    """The settings whose change makes another run, and not the same one continued."""
    model = spec["model"]
    return {"model.name": model["name"], "model.revision": model.get("revision"), "seed": spec["seed"]}


def _read(path: Path, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"{path} is damaged: {error}") from None
