"""An evaluation as a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rich.console import Console

from leanagentrl.cli.terminal import printable
from leanagentrl.run.scores import Failure, Scores, read_scores

if TYPE_CHECKING:
    from leanagentrl.run.recorder import Row

_SHOWN_FAILURES = 10
_RATES = {"β": "beta_rate", "γ": "gamma_rate"}
_GAME_RATES = {"valid moves": "valid_rate", "completion": "completion_rate"}


def show_scores(row: Row, console: Console) -> None:
    if scores := read_scores(row):
        console.out("\n".join(map(printable, [*_table(scores), "", *_notes(scores)])))


def _table(whole: Scores) -> list[str]:
    k = whole.episodes_per_task
    shown = _RATES | (_GAME_RATES if whole.valid_rate is not None else {})
    rows = [["source", "tasks", "not run", f"mean@{k}", *[f"pass@{k}"] * (k > 1), *shown]]
    for source, scores in [*whole.by_source.items(), ("all", whole)]:
        estimates = [scores.mean, *[scores.pass_at.get(str(k))] * (k > 1)]
        values = (getattr(scores, name) for name in shown.values())
        rates = ["-" if rate is None else f"{rate:.1%}" for rate in values]
        counts = [str(scores.tasks), str(len(scores.failed_tasks))]
        rows.append([source, *counts, *(str(each or "-") for each in estimates), *rates])
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows]


def _notes(scores: Scores) -> list[str]:
    endings = ", ".join(f"{cause} {rate:.0%}" for cause, rate in scores.ending_rate_by_cause.items() if rate)
    notes = ["In brackets: the 95% interval over tasks.", f"Episodes ended by: {endings}."]
    if scores.retried_episodes:
        notes.append(f"Episodes that started over after a failure of ours: {scores.retried_episodes}.")
    lasting = [each for each in scores.failed_tasks if each.lasting]
    notes += _listed(
        "These were not run, and are in no rate. Run the same command to try them again:", scores.owed
    )
    return notes + _listed("These cannot be graded here, and are in no rate:", lasting)


def _listed(heading: str, failures: list[Failure]) -> list[str]:
    lines = [f"  {each.task}: {each.reason}" for each in failures[:_SHOWN_FAILURES]]
    lines += [f"  and {len(failures) - _SHOWN_FAILURES} more"] * (len(failures) > _SHOWN_FAILURES)
    return [heading, *lines] if lines else []
