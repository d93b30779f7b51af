"""The run directory, which is the truth about a run. Any process may die between any two lines here."""

import logging
import os
import shutil
from collections import Counter
from collections.abc import Container
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from leanagentrl.errors import InputError, RunError
from leanagentrl.run.token_totals import rebuilt_totals
from leanagentrl.spec.job import Job

FORMAT = 1
_CONTENTS = ("attempts", "checkpoints", "episodes", "evaluation", "weights", "metrics.jsonl")
_SET_ASIDE = ".replaced"
_FATES = ("trained", "stale", "replaced")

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


class _Row(Struct):
    step: int
    eval_pass_rate: float | None = None
    evaluation: dict[str, Any] = {}
    trained_episodes: int = 0
    sampled_tokens: float = 0
    monte_carlo_tokens: float = 0


def check_format(root: Path) -> None:
    if (version := _read(root / "run.json", _Marker).format) != FORMAT:
        raise InputError(f"{root} has format {version}, and this release reads format {FORMAT}; upgrade it")


def read_progress(root: Path, job: Job) -> Progress:
    """Where a run in `root` would start from. It changes nothing, and refuses what is not this job's run."""
    spec = job.spec.document()
    if not (root / "run.json").exists():
        if root.is_file() or any((root / name).exists() for name in _CONTENTS):
            raise InputError(f"{root} holds other files, and is not a run directory; choose another")
        return Progress(spec)
    check_format(root)
    if not job.spec.tasks.train and (_checkpoints(root) or any(root.glob("episodes/*/*"))):
        raise InputError(f"{root} holds a training run; give the evaluation a directory of its own")
    if not (checkpoints := _checkpoints(root)):
        return Progress(spec)
    progress = _read(checkpoints[-1] / "progress.json", Progress)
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
    """The last one is owed until every task has run."""
    last = step == job.spec.training.updates
    return evaluation_is_due(job, step) and any(
        row.step == step and (row.eval_pass_rate is None or (last and row.evaluation.get("failed_tasks")))
        for _, row in _rows(root)
    )


def last_row(root: Path) -> dict[str, Any]:
    """Empty if there is none."""
    rows = _rows(root)
    return msgspec.json.decode(rows[-1][0], type=dict[str, Any]) if rows else {}


def set_aside(group: Path) -> bool:
    """Marks a group as one that is never used. False if it was not journalled."""
    try:
        group.rename(group.with_suffix(_SET_ASIDE))
    except FileNotFoundError:
        return False
    return True


class Attempt:
    """One start of a run. Once a later one has begun, this one can commit nothing."""

    def __init__(self, root: Path, job: Job) -> None:
        self.root = root
        read_progress(root, job)
        root.mkdir(parents=True, exist_ok=True)
        _replace(root / "run.json", msgspec.json.encode(_Marker(FORMAT)))
        self.number = self._latest_number() + 1
        self.folder = root / "attempts" / str(self.number)
        self.folder.mkdir(parents=True)
        for staged in list(root.glob("attempts/*/checkpoint*")):
            # Moved away first, so that an attempt which is still alive cannot commit half of it.
            with suppress(FileNotFoundError):
                self._remove(staged)
        # Read again, now that no earlier attempt can move it.
        self.progress = read_progress(root, job)
        self.checkpoint = _checkpoints(root)[-1] if self.progress.step else None
        self.committed_step = self.progress.step
        _replace(self.folder / "job.json", msgspec.json.format(msgspec.json.encode(job.document())))
        self._roll_back()
        for name in ("checkpoints", "weights", f"episodes/{self.number}", f"evaluation/{self.number}"):
            (root / name).mkdir(parents=True, exist_ok=True)

    def group_path(self, kind: str, name: str) -> Path:
        return self.root / kind / str(self.number) / f"{name}.json"

    def adopt_evaluation(self, step: int, keys: Container[str]) -> dict[str, Path]:
        """Makes the groups named STEP-KEY-* that earlier attempts finished its own, and gives them by key."""
        self._check_latest()
        adopted = {}
        for earlier in sorted(self.root.glob(f"evaluation/*/{step:06d}-*-*.json")):
            key = earlier.stem.split("-")[1]
            if key in keys and key not in adopted:
                adopted[key] = path = self.group_path("evaluation", earlier.stem)
                with suppress(FileNotFoundError):  # An attempt that died here has moved the tokens.
                    earlier.with_suffix(".safetensors").rename(path.with_suffix(".safetensors"))
                earlier.rename(path)
        return adopted

    def weights_folder(self, version: int) -> Path:
        return self.root / "weights" / f"{version:06d}-attempt-{self.number}"

    def prune_weights(self, oldest_in_use: int) -> None:
        self._check_latest()
        for folder in (self.root / "weights").glob("*-attempt-*"):
            version = int(folder.name.partition("-")[0])
            if version < oldest_in_use or folder != self.weights_folder(version):
                # A network file system keeps a folder while a replica has its file open. It goes next time.
                shutil.rmtree(folder, ignore_errors=True)

    def append_metrics(self, row: dict[str, Any]) -> None:
        self._check_latest()
        with (self.root / "metrics.jsonl").open("ab") as file:
            file.write(msgspec.json.encode(row) + b"\n")
            file.flush()
            os.fsync(file.fileno())

    def amend_metrics(self, figures: dict[str, Any]) -> dict[str, Any]:
        """Adds to the last row, and gives it."""
        self._check_latest()
        *earlier, last = (line for line, _ in _rows(self.root))
        row: dict[str, Any] = msgspec.json.decode(last) | figures
        _write_rows(self.root, [*earlier, msgspec.json.encode(row)])
        return row

    @property
    def staged_checkpoint(self) -> Path:
        """Never a name that was used before: on NFS, a learner's node could still take that for the folder
        that has since been committed."""
        return self._staged(self.progress.step)

    def commit_checkpoint(self, keep: int, progress: Progress | None = None) -> None:
        """Makes the checkpoint staged at `progress`, or just now, the one that a restart begins from."""
        progress = progress or self.progress
        staged = self._staged(progress.step)
        _replace(staged / "progress.json", msgspec.json.encode(progress))
        self._check_latest()
        staged.rename(self.root / "checkpoints" / f"{progress.step:06d}")
        _sync_folder(self.root / "checkpoints")
        self.committed_step = progress.step
        for old in _checkpoints(self.root)[:-keep]:
            # Moved away first, so that a half-deleted checkpoint is never taken for a whole one.
            self._remove(old)

    def discard_staged_checkpoint(self) -> None:
        for staged in self.folder.glob("checkpoint*"):
            shutil.rmtree(staged, ignore_errors=True)

    def _staged(self, step: int) -> Path:
        return self.folder / f"checkpoint-{step:06d}"

    def _remove(self, checkpoint: Path) -> None:
        shutil.rmtree(checkpoint.rename(self.folder / "checkpoint-removed"))

    def _roll_back(self) -> None:
        """Undoes what earlier attempts did after the checkpoint, and counts the episodes that this loses."""
        rows = _rows(self.root) if self.progress.step else []
        rows = [(line, row) for line, row in rows if row.step <= self.progress.step]
        _write_rows(self.root, [line for line, _ in rows])
        journalled = 0
        for earlier in self.root.glob("attempts/*/job.json"):
            files = self.root.glob(f"episodes/{earlier.parent.name}/*")
            if groups := sum(file.suffix in (".json", _SET_ASIDE) for file in files):
                journalled += (
                    groups * msgspec.json.decode(earlier.read_bytes())["spec"]["training"]["groupSize"]
                )
        counts = self.progress.counts
        counts["rolled_back_episodes"] = journalled - sum(counts[f"{fate}_episodes"] for fate in _FATES)
        if rows and "total_sampled_tokens" not in counts:  # Release 0.1 did not count them.
            counts["total_sampled_tokens"] = round(rebuilt_totals([row for _, row in rows])[-1])

    def _latest_number(self) -> int:
        return max((int(folder.name) for folder in self.root.glob("attempts/[0-9]*")), default=0)

    def _check_latest(self) -> None:
        if self._latest_number() != self.number:
            raise RunError(f"a later attempt has taken over {self.root}")


def _identity(spec: dict[str, Any]) -> dict[str, Any]:
    """The settings whose change makes another run, and not the same one continued."""
    model = spec["model"]
    return {"model.name": model["name"], "model.revision": model.get("revision"), "seed": spec["seed"]}


def _checkpoints(root: Path) -> list[Path]:
    folders = (folder for folder in root.glob("checkpoints/*") if folder.name.isdecimal())
    return sorted(folders, key=lambda folder: int(folder.name))


def _rows(root: Path) -> list[tuple[bytes, _Row]]:
    metrics = root / "metrics.jsonl"
    # What follows the last newline was cut off in the middle.
    lines = metrics.read_bytes().split(b"\n")[:-1] if metrics.exists() else []
    return [(line, msgspec.json.decode(line, type=_Row)) for line in lines]


def _write_rows(root: Path, lines: list[bytes]) -> None:
    _replace(root / "metrics.jsonl", b"".join(line + b"\n" for line in lines))


def _read(path: Path, kind: type[Any]) -> Any:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"{path} is damaged: {error}") from None


def _replace(path: Path, content: bytes) -> None:
    partial = path.with_suffix(".partial")
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
    _sync_folder(path.parent)


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
