"""Changes to the run directory. Any process may die between any two lines here."""

import shutil
from collections.abc import Container
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from leanagentrl.durable import sync, write_whole
from leanagentrl.errors import RunError
from leanagentrl.run.directory import (
    COMMITTED_MARK,
    PROGRESS_FILE,
    Progress,
    checkpoints,
    mark_as_run,
    read_progress,
)
from leanagentrl.run.rows import amend_last_row, append_row, recorded_rows, rewrite_rows
from leanagentrl.run.token_totals import rebuilt_totals
from leanagentrl.spec.job import Job

_SET_ASIDE = ".replaced"
_FATES = ("trained", "stale", "replaced")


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
        mark_as_run(root)
        self.number = self._latest_number() + 1
        self.folder = root / "attempts" / str(self.number)
        self.folder.mkdir(parents=True)
        for staged in list(root.glob("attempts/*/checkpoint*")):
            # Moved away first, so that an attempt which is still alive cannot commit half of it.
            with suppress(FileNotFoundError):
                self._remove(staged)
        # Read again, now that no earlier attempt can move it.
        self.progress = read_progress(root, job)
        self.checkpoint = checkpoints(root)[-1] if self.progress.step else None
        self.committed_step = self.progress.step
        write_whole(self.folder / "job.json", msgspec.json.format(msgspec.json.encode(job.document())))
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
        append_row(self.root, row)

    def amend_metrics(self, figures: dict[str, Any]) -> dict[str, Any]:
        """Adds to the last row, and gives it."""
        self._check_latest()
        return amend_last_row(self.root, figures)

    @property
    def staged_checkpoint(self) -> Path:
        """Never a name that was used before: on NFS, a learner's node could still take that for the folder
        that has since been committed."""
        return self._staged(self.progress.step)

    def commit_checkpoint(self, keep: int, progress: Progress | None = None) -> None:
        """Makes the checkpoint staged at `progress`, or just now, the one that a restart begins from."""
        progress = progress or self.progress
        staged = self._staged(progress.step)
        write_whole(staged / PROGRESS_FILE, msgspec.json.encode(progress))
        self._check_latest()
        staged.rename(self.root / "checkpoints" / f"{progress.step:06d}")
        sync(self.root / "checkpoints")
        (self.folder / COMMITTED_MARK).touch()
        self.committed_step = progress.step
        for old in checkpoints(self.root)[:-keep]:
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
        rows = recorded_rows(self.root) if self.progress.step else []
        rows = [(line, row) for line, row in rows if row.step <= self.progress.step]
        rewrite_rows(self.root, [line for line, _ in rows])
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
