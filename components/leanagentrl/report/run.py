"""The report of a run directory. It only reads, so the run may be live."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from itertools import accumulate, chain
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Raw, Struct

from leanagentrl.episode.records import Episode
from leanagentrl.episode.verdicts import GroupVerdict
from leanagentrl.errors import InputError
from leanagentrl.report.content import Batch, Entry, Report, Summary, Transcript, path_text
from leanagentrl.report.curves import Row, read_rows, reward_charts, training_charts
from leanagentrl.report.time_spent import time_charts, timed_updates
from leanagentrl.run.breakdown import diagnose
from leanagentrl.run.directory import check_format

TRAINING_BATCHES = 5
EVALUATIONS = 3

T = TypeVar("T")


class _Named(Struct):
    name: str


class _Training(Struct, rename="camel"):
    updates: int
    tasks_per_update: int
    max_staleness: int


class _Tasks(Struct):
    train: list[Raw] = []


class _Spec(Struct):
    model: _Named
    tasks: _Tasks
    training: _Training


class _Job(Struct):
    metadata: _Named
    spec: _Spec


class _Workflow(Struct):
    checks: dict[str, str] = {}


class _Group(Struct):
    """A GroupRecord whose episodes, which are nearly all of its bytes, are parsed one at a time."""

    task: str
    episodes: list[Raw]
    verdict: GroupVerdict
    advantages: list[list[float]]
    instruction: str = ""
    workflow: _Workflow | None = None

    def __post_init__(self) -> None:
        if not len(self.episodes) == len(self.verdict.verdicts) == len(self.advantages):
            raise ValueError("its episodes, verdicts and advantages differ in number")

    def transcript(self, index: int) -> Transcript:
        episode = msgspec.json.decode(self.episodes[index], type=Episode)
        verdict = self.verdict.verdicts[index]
        if len(episode.steps) != len(verdict.steps):
            raise ValueError(f"episode {index} and its verdict differ in length")
        return Transcript(
            episode,
            verdict,
            self.instruction,
            self.advantages[index],
            self.verdict.gate_open,
            fell_back=self.verdict.fell_back,
            checks=self.workflow.checks if self.workflow else {},
        )


def run_rows(root: Path) -> list[Row]:
    check_format(root)
    if not (rows := read_rows(root / "metrics.jsonl")):
        raise InputError(f"{root} has no metrics yet; try again after its first evaluation or update")
    return rows


def read_job(root: Path, row: Row, kind: type[T]) -> T:
    """The job of the attempt that wrote the row."""
    return _read(root / "attempts" / str(row.attempt) / "job.json", kind)


def run_report(root: Path, updates: Sequence[int] = (), budget: int = 0) -> Report:
    """Curves of every update, and the episodes of `updates`. By default those are all, if the journal is
    within `budget` bytes, or else a few that span the run."""
    rows = run_rows(root)
    if absent := set(updates) - {row.step for row in rows}:
        raise InputError(f"--update {min(absent)}: {root} has updates {rows[0].step} to {rows[-1].step}")

    if not updates and _journal_fits(root, budget):
        updates = [row.step for row in rows]

    def chosen(among: list[Row], count: int) -> list[Row]:
        return [row for row in among if row.step in updates] if updates else _spread(among, count)

    problems: list[str] = []
    trained = chosen([row for row in rows if row.step], TRAINING_BATCHES)
    evaluated = chosen([row for row in rows if row.eval_pass_rate is not None], EVALUATIONS)
    batches = [_training_batch(root, row, problems) for row in reversed(trained)]
    batches += [_evaluation(root, row, problems) for row in reversed(evaluated)]
    job = read_job(root, rows[-1], _Job)
    facts = _facts(job, rows[-1])
    with _reading(root / "metrics.jsonl"):
        timed = timed_updates((root / "metrics.jsonl").read_bytes())
    if timed:
        facts["Bottleneck"] = diagnose(timed, synchronous=not job.spec.training.max_staleness).advice
    charts = [*training_charts(rows), *time_charts(timed)]
    return Report(job.metadata.name, facts, batches, problems, reward_charts(rows), charts)


def _facts(job: _Job, last: Row) -> dict[str, str]:
    counts = {
        "Episodes rolled back": last.rolled_back_episodes,
        "Groups that failed": last.failed_groups,
        "Updates skipped": last.skipped_updates,
        "Judge calls": last.judge_calls,
        "Judge prompt tokens": last.judge_prompt_tokens,
        "Visits unknown": last.unknown_visits,
        "Groups that fell back to α": last.fallback_groups,
    }
    training = {
        "Updates": f"{last.step} of {job.spec.training.updates}",
        "Episodes trained on": f"{last.trained_episodes:,}",
    }
    return {
        "Model": job.spec.model.name,
        **(training if job.spec.tasks.train else {}),
        "Running time": str(timedelta(seconds=round(last.seconds))),
        "Attempt": str(last.attempt),
    } | {name: f"{count:,}" for name, count in counts.items() if count}


def _journal_fits(root: Path, budget: int) -> bool:
    paths = chain(root.glob("episodes/*/*.json"), root.glob("evaluation/*/*.json"))
    return all(total <= budget for total in accumulate(path.stat().st_size for path in paths))


def _spread(rows: list[Row], count: int) -> list[Row]:
    """The first, the last, and others evenly between."""
    if len(rows) <= count:
        return rows
    return [rows[i * (len(rows) - 1) // (count - 1)] for i in range(count)]


def _training_batch(root: Path, row: Row, problems: list[str]) -> Batch:
    paths = _group_paths(root / "episodes", row.attempt, row.step)
    notes = ["This update was skipped, because its gradient was not finite."] if row.skipped else []
    if len(paths) != (used := read_job(root, row, _Job).spec.training.tasks_per_update):
        why = (
            # Release 0.1 did not set those aside.
            "The others came too late or stale and were replaced; they are counted here all the same."
            if len(paths) > used
            else "The others are missing."
        )
        notes.append(f"The update used {used} groups, and the directory has {len(paths)} for it. {why}")
    if unused := len(list(root.glob(f"episodes/{row.attempt}/{row.step:06d}-*.replaced"))):
        notes.append(
            f"These are the groups that were trained on, and {unused} more were set aside. "
            "The curves are of the groups that were drawn first."
        )
    return Batch(f"Update {row.step}, training", _entries(paths, problems), row.step, notes)


def _evaluation(root: Path, row: Row, problems: list[str]) -> Batch:
    entries = _entries(_group_paths(root / "evaluation", row.eval_attempt or row.attempt, row.step), problems)
    return Batch(f"Update {row.step}, held-out", entries, row.step, ["These episodes are never trained on."])


def _group_paths(folder: Path, attempt: int, step: int) -> list[Path]:
    """Only the attempt that wrote the row counts: what others sampled for this step was rolled back."""
    return sorted(folder.glob(f"{attempt}/{step:06d}-*.json"))


def _entries(paths: list[Path], problems: list[str]) -> list[Entry]:
    entries = []
    for path in paths:
        try:
            with _reading(path):
                entries += _group_entries(path)
        except InputError as error:
            problems.append(str(error))
    return entries


def _group_entries(path: Path) -> list[Entry]:
    """They keep no text, which is read again if it is embedded: an update's may be hundreds of megabytes."""
    group = _read(path, _Group)
    entries = []
    for index, episode in enumerate(group.episodes):
        transcript = group.transcript(index)
        summary = Summary.of(group.task, f"{path.stem} #{index}", transcript.verdict.alpha, transcript)
        entries.append(Entry(summary, partial(_transcript, path, index), len(episode)))
    return entries


def _transcript(path: Path, index: int) -> Transcript:
    return _read(path, _Group).transcript(index)


def _read(path: Path, kind: type[T]) -> T:
    with _reading(path):
        return msgspec.json.decode(path.read_bytes(), type=kind)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise InputError(f"{path_text(path)} is damaged: {error}") from None
